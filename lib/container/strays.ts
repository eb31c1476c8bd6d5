/**
 * Finds GPU code that lies somewhere in a file, outside the containers that hotswap opens.
 *
 * Code objects and compressed bundles are found by their headers at any offset; a plain bundle or a kpack archive shows
 * through its members. A zstd, gzip or zlib stream, or the entry of a ZIP file, is expanded only if it starts like something that holds GPU code,
 * since files are full of compressed pictures and debug data. Code that cannot be read has no processor, and the caller
 * must take it for any.
 *
 * @module
 */

import { Header, viewOf } from "../object/elf.ts";
import { sniffProcessor } from "../object/read.ts";
import { type ByteSource, partOf } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { hex } from "../support/text.ts";
import { type Codecs, type Expanded, expansionBudget, type Format } from "./codecs.ts";
import { gzipHeaderSize } from "./compression/gzip_header.ts";
import { CompressedBundle } from "./compressed_bundle.ts";
import {
  BUNDLE_MAGIC,
  COMPRESSED_BUNDLE_MAGIC,
  hasMagic,
  HEAD_SIZE,
  holdsMagic,
  identify,
  isArchive,
  ZIP_MAGIC,
  ZSTD_MAGIC,
} from "./identify.ts";
import type { StrayCode } from "./types.ts";

/** For each processor, enough to show what kind of file it is. */
const MOST_STRAYS = 4096;
const CHUNK_SIZE = 16 * 2 ** 20;
const DEEPEST = 3;

/** A stream that declares no size is expanded only up to this one. */
const LARGEST_STREAM = 256 * 2 ** 20;

const OBJECT_MAGIC = "\x7fELF\x02\x01\x01";
const EM_X86_64 = 62;
const EM_AARCH64 = 183;

/** Offsets in the header of a ZIP entry. The lengths of its name and its extra fields are its last two fields. */
const ZipHeader = { version: 4, flags: 6, method: 8, lengths: 26, size: 30 } as const;
const ZIP_ENCRYPTED = 1;
const ZIP_DEFLATED = 8;

/** Deflate, and then Deflate64, bzip2, LZMA, xz, PPMd and AES. zstd shows by its own magic. */
const ZIP_METHODS = [ZIP_DEFLATED, 9, 12, 14, 95, 98, 99];

interface Signature {
  readonly kind: "object" | "bundle" | "zstd" | "gzip" | "zlib" | "zip";
  readonly magic: string;
  /** Looks further, where the magic is too short to mean much. */
  readonly fits?: (bytes: Uint8Array, at: number) => boolean;
}

const SIGNATURES: readonly Signature[] = [
  { kind: "object", magic: OBJECT_MAGIC },
  { kind: "bundle", magic: COMPRESSED_BUNDLE_MAGIC, fits: isBundleHeader },
  { kind: "zstd", magic: ZSTD_MAGIC, fits: isZstdFrame },
  { kind: "zip", magic: ZIP_MAGIC, fits: isPackedZipEntry },
  { kind: "gzip", magic: "\x1f\x8b\x08" },
  ...["\x78\x01", "\x78\x5e", "\x78\x9c", "\x78\xda"].map((magic) => ({ kind: "zlib" as const, magic, fits: isCoded })),
];

/** By its first two bytes, each signature's index plus one. */
const BY_START = new Uint8Array(2 ** 16);
SIGNATURES.forEach(({ magic }, index) => BY_START[magic.charCodeAt(0) << 8 | magic.charCodeAt(1)] = index + 1);

/** How many bytes a signature may look at. */
const SIGNATURE_SIZE = 64;

/** The stream follows a header of one of these sizes, whatever the version is called. */
function isBundleHeader(bytes: Uint8Array, at: number): boolean {
  const isStream = (start: number): boolean => hasMagic(bytes, ZSTD_MAGIC, start) || isZlibHeader(bytes, start);
  return bytes[at + 5] === 0 && bytes[at + 7] === 0 && [20, 24, 32].some((size) => isStream(at + size));
}

/** A ZIP file may follow a script or a program, as in a zipapp. A stored entry hides nothing. */
function isPackedZipEntry(bytes: Uint8Array, at: number): boolean {
  if (at + ZipHeader.size > bytes.length) return false;
  const [version, method] = [ZipHeader.version, ZipHeader.method].map((field) =>
    viewOf(bytes).getUint16(at + field, true)
  );
  return version >= 10 && version <= 63 && ZIP_METHODS.includes(method);
}

/** RFC 8878: the frame header's reserved bit is clear, and the first block has a known type and at most 128 KiB. */
function isZstdFrame(bytes: Uint8Array, at: number): boolean {
  const flags = bytes[at + 4];
  const isSingleSegment = (flags & 0x20) !== 0;
  const [windowSize, dictionarySize] = [isSingleSegment ? 0 : 1, [0, 1, 2, 4][flags & 3]];
  const lengthSize = [isSingleSegment ? 1 : 0, 2, 4, 8][flags >> 6];
  const block = at + 5 + windowSize + dictionarySize + lengthSize;
  const header = bytes[block] | bytes[block + 1] << 8 | bytes[block + 2] << 16;
  const [type, size] = [header >> 1 & 3, header >> 3];
  return (flags & 8) === 0 && type !== 3 && size <= 2 ** 17;
}

/** RFC 1950: deflate, with any window, and a right check value. */
function isZlibHeader(bytes: Uint8Array, at: number): boolean {
  return (bytes[at] & 0x8f) === 8 && (bytes[at] << 8 | bytes[at + 1]) % 31 === 0;
}

/** Whether a zlib stream's first block has Huffman codes. A stored block hides nothing, and x86 code often mimics one. */
function isCoded(bytes: Uint8Array, at: number): boolean {
  const type = bytes[at + 2] >> 1 & 3;
  return type === 1 || type === 2;
}

/** The first offset from `start` where two bytes begin a signature, or else the end. */
function nextStart(bytes: Uint8Array, start: number): number {
  let pair = bytes[start];
  for (let at = start + 1; at < bytes.length; at++) {
    pair = (pair << 8 | bytes[at]) & 0xffff;
    if (BY_START[pair] !== 0) return at - 1;
  }
  return bytes.length;
}

function read(source: ByteSource, offset: number, length: number): Uint8Array {
  return source.subarray(offset, offset + length);
}

/** Each place where a signature fits, in order. */
function* candidatesIn(source: ByteSource): Generator<{ offset: number; kind: Signature["kind"] }> {
  for (let start = 0; start < source.length; start += CHUNK_SIZE) {
    const chunk = read(source, start, CHUNK_SIZE + SIGNATURE_SIZE);
    for (let at = nextStart(chunk, 0); at < Math.min(chunk.length, CHUNK_SIZE); at = nextStart(chunk, at + 1)) {
      const { kind, magic, fits } = SIGNATURES[BY_START[chunk[at] << 8 | chunk[at + 1]] - 1];
      if (hasMagic(chunk, magic, at) && (fits?.(chunk, at) ?? true)) yield { offset: start + at, kind };
    }
  }
}

/** Whether expanded data that starts with `head` is worth a search. */
function mayHoldCode(head: Uint8Array): boolean {
  const { kind } = identify(head);
  if (kind === "host-elf") return [EM_X86_64, EM_AARCH64].includes(viewOf(head).getUint16(Header.machine, true));
  if (kind !== "other") return kind !== "bitcode";
  return [OBJECT_MAGIC, BUNDLE_MAGIC, COMPRESSED_BUNDLE_MAGIC].some((magic) => holdsMagic(head, magic));
}

interface Finding {
  readonly what: string;
  readonly processors: readonly (string | undefined)[];
  /** How many bytes need no more searching. */
  readonly size?: number;
}

/** Searches the parts of one file. They share a limit on what is expanded. */
export class StraySearch {
  readonly strays: StrayCode[] = [];
  readonly #counts = new Map<string | undefined, number>();
  readonly #spend: (size: number, what: string) => void;

  constructor(private readonly codecs: Codecs, fileSize: number) {
    this.#spend = expansionBudget(fileSize);
  }

  /** `source` lies at `base`. `place` ends each description. */
  search(source: ByteSource, base: number = 0, place: string = ""): void {
    for (const { offset, what, processors } of this.#findingsIn(source, 0)) {
      for (const processor of processors) {
        const count = this.#counts.get(processor) ?? 0;
        if (count === MOST_STRAYS) continue;
        this.#counts.set(processor, count + 1);
        const subject = processor === undefined ? what : `${what} for ${processor}`;
        const description = `${subject} at offset ${hex(base + offset)}${place}`;
        this.strays.push({ offset: base + offset, processor, description });
      }
    }
  }

  *#findingsIn(source: ByteSource, depth: number): Generator<Finding & { offset: number }> {
    let searched = 0;
    for (const { offset, kind } of candidatesIn(source)) {
      if (offset < searched) continue;
      const finding = this.#examine(kind, source, offset, depth);
      if (finding === undefined) continue;
      searched = offset + (finding.size ?? 0);
      yield { ...finding, offset };
    }
  }

  #examine(kind: Signature["kind"], source: ByteSource, offset: number, depth: number): Finding | undefined {
    if (kind === "object") {
      const processor = sniffProcessor(read(source, offset, HEAD_SIZE));
      return processor === undefined ? undefined : { what: "a code object", processors: [processor] };
    }
    if (kind === "bundle") {
      return this.#open("a compressed bundle", depth, () => {
        const compressed = new CompressedBundle(partOf(source, offset), this.codecs);
        this.#spend(compressed.expandedSize, "a bundle");
        const { bundle, storedSize } = compressed.expand();
        return { bytes: bundle, consumed: storedSize };
      });
    }
    const rest = partOf(source, offset);
    if (kind === "zip") return this.#examineZipEntry(rest, depth);
    return kind === "gzip"
      ? this.#examineStream("gzip-compressed data", "deflate", partOf(rest, gzipHeaderSize(rest)), depth)
      : this.#examineStream(`${kind}-compressed data`, kind, rest, depth);
  }

  #examineZipEntry(entry: ByteSource, depth: number): Finding | undefined {
    const what = "a ZIP entry", header = viewOf(read(entry, 0, ZipHeader.size));
    const field = (offset: number): number => header.getUint16(offset, true);
    if (field(ZipHeader.method) !== ZIP_DEFLATED || field(ZipHeader.flags) & ZIP_ENCRYPTED) {
      return { what, processors: [undefined] };
    }
    const start = ZipHeader.size + field(ZipHeader.lengths) + field(ZipHeader.lengths + 2);
    return this.#examineStream(what, "deflate", partOf(entry, start), depth);
  }

  #examineStream(what: string, format: Format, stream: ByteSource, depth: number): Finding | undefined {
    if (!mayHoldCode(this.codecs.peek(format, stream, HEAD_SIZE))) return undefined;
    return this.#open(what, depth, () => this.#expandStream(format, stream));
  }

  #expandStream(format: Format, stream: ByteSource): Expanded {
    this.#spend(0, "a stream");
    const expanded = this.codecs.decompressPart(format, stream, LARGEST_STREAM);
    this.#spend(expanded.bytes.length, "a stream");
    return expanded;
  }

  #open(what: string, depth: number, expand: () => Expanded): Finding {
    const unknown = { what, processors: [undefined] };
    if (depth === DEEPEST) return unknown;
    let expanded: Expanded;
    try {
      expanded = expand();
    } catch (error) {
      if (error instanceof InputError) return unknown;
      throw error;
    }
    const { bytes, consumed } = expanded;
    const { kind } = identify(bytes);
    if (kind === "closed-archive" || isArchive(kind)) return unknown;
    const processors = new Set<string | undefined>();
    for (const inner of this.#findingsIn(bytes, depth + 1)) {
      for (const processor of inner.processors) processors.add(processor);
    }
    return { what, processors: [...processors], size: consumed };
  }
}
