"""Makes and reads archives with Python's own libraries, which share nothing with hotswap."""

import base64
import csv
import hashlib
import io
import json
import os
import sys
import tarfile
import zipfile


class Pipe(io.RawIOBase):
    """Cannot seek, so that zipfile puts each entry's sizes after its data."""

    def write(self, data):
        return sys.stdout.buffer.write(data)


def make(form, files):
    """A file is [name, base64], or in a tar archive [name, {"link" or "hard": target}]."""
    output = io.BytesIO()
    if form.startswith("zip"):
        method = {"zip-stored": zipfile.ZIP_STORED, "zip-bzip2": zipfile.ZIP_BZIP2}.get(form, zipfile.ZIP_DEFLATED)
        with zipfile.ZipFile(Pipe() if form == "zip-piped" else output, "w") as archive:
            archive.comment = b"a comment"
            for name, data in files:
                info = zipfile.ZipInfo(name, (2020, 2, 3, 4, 5, 6))
                info.external_attr = 0o100750 << 16
                if form == "zip64":
                    info.compress_type = method
                    with archive.open(info, "w", force_zip64=True) as entry:
                        entry.write(base64.b64decode(data))
                elif form == "zip-aligned":
                    # As PyTorch pads.
                    size = -(output.tell() + 30 + len(name) + 4) % 64
                    info.extra = b"FB" + size.to_bytes(2, "little") + b"Z" * size
                    archive.writestr(info, base64.b64decode(data), zipfile.ZIP_STORED)
                else:
                    # Not hotswap's level, so that an entry that was packed again shows.
                    archive.writestr(info, base64.b64decode(data), method, 1)
            if form == "zip-gaps":
                # As after an update in place: the data of entries that the directory no longer lists.
                archive.filelist = [info for info in archive.filelist if not info.filename.startswith("dead")]
            if form == "zip64":
                zipfile.ZIP64_LIMIT = zipfile.ZIP_FILECOUNT_LIMIT = 0
    else:
        style = tarfile.PAX_FORMAT if form == "tar-pax" else tarfile.GNU_FORMAT
        with tarfile.open(fileobj=output, mode="w", format=style) as archive:
            for name, data in files:
                info = tarfile.TarInfo(name)
                info.mode, info.uid, info.uname, info.mtime = 0o750, 1234, "builder", 1e9 + 0.5
                if isinstance(data, dict):
                    info.type = tarfile.SYMTYPE if "link" in data else tarfile.LNKTYPE
                    info.linkname, data = data.get("link") or data["hard"], ""
                contents = base64.b64decode(data)
                info.size = len(contents)
                archive.addfile(info, io.BytesIO(contents))
            end = archive.offset
        # The end mark, without the zeros that would fill a tape's record.
        output.truncate(end + 2 * tarfile.BLOCKSIZE)
    sys.stdout.buffer.write(output.getvalue())


def entries(data):
    """Each entry's name, attributes, contents, and the bytes that the archive has for it."""
    if data.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        infos = archive.infolist()
        for info, end in zip(infos, [info.header_offset for info in infos[1:]] + [archive.start_dir]):
            attributes = [info.date_time, info.external_attr, info.compress_type, archive.comment]
            yield info.filename, attributes, archive.read(info), data[info.header_offset:end]
    else:
        archive = tarfile.open(fileobj=io.BytesIO(data))
        for info in archive.getmembers():
            contents = archive.extractfile(info).read() if info.isfile() else b""
            archive.fileobj.seek(info.offset)
            stored = archive.fileobj.read(info.offset_data + info.size - info.offset)
            yield info.name, [info.mode, info.uid, info.uname, info.mtime, info.type, info.linkname], contents, stored


def stale_rows(record):
    """The paths in an unpacked RECORD whose hash or size is wrong."""
    with open(record, newline="", encoding="utf-8") as file:
        for path, digest, size in csv.reader(file):
            if digest:
                with open(os.path.join(os.path.dirname(record), "..", path), "rb") as listed:
                    data = listed.read()
                actual = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
                if (digest, size) != (f"sha256={actual}", str(len(data))):
                    yield path


if sys.argv[1] == "make":
    make(sys.argv[2], json.load(sys.stdin))
elif sys.argv[1] == "read":
    print(json.dumps(list(entries(sys.stdin.buffer.read())), default=lambda data: base64.b64encode(data).decode()))
else:
    print(json.dumps(list(stale_rows(sys.argv[2]))))
