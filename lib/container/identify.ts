/**
 * Recognises files by their content.
 *
 * @module
 */

import { ET_DYN, Header, HEADER_SIZE, isElf, isElf64LittleEndian, viewOf } from "../object/elf.ts";
import { sniffProcessor } from "../object/read.ts";
import type { ByteSource } from "../support/bytes.ts";
import type { ArchiveKind, ContainerKind, Identity } from "./types.ts";

/** `identify()` looks at no more than this many bytes. */
export const HEAD_SIZE = 512;

export const BUNDLE_MAGIC = "__CLANG_OFFLOAD_BUNDLE__";
export const COMPRESSED_BUNDLE_MAGIC = "CCOB";
export const ZIP_MAGIC = "PK\x03\x04";
export const ZSTD_MAGIC = "\x28\xb5\x2f\xfd";

type Signature = readonly [
  kind: Exclude<Identity["kind"], "code-object">,
  description: string,
  magic: string,
  offset?: number,
];

const SIGNATURES: readonly Signature[] = [
  ["bundle", "an offload bundle", BUNDLE_MAGIC],
  ["compressed-bundle", "a compressed offload bundle", COMPRESSED_BUNDLE_MAGIC],
  ["kpack", "a kpack archive", "KPAK"],
  ["bitcode", "LLVM bitcode", "BC\xc0\xde"],
  ["bitcode", "LLVM bitcode", "\xde\xc0\x17\x0b"],
  ["bitcode", "SPIR-V", "\x03\x02\x23\x07"],
  ["zip", "a ZIP file or wheel", ZIP_MAGIC],
  ["tar", "a tar archive", "ustar", 257],
  ["ar", "a static library or Debian package", "!<arch>\n"],
  ["gzip", "a gzip file", "\x1f\x8b\x08"],
  ["closed-archive", "an xz file", "\xfd7zXZ\0"],
  ["closed-archive", "a zstd file", ZSTD_MAGIC],
  ["closed-archive", "a bzip2 file", "1AY&SY", 4],
  ["closed-archive", "an LZ4 file", "\x04\x22\x4d\x18"],
  ["closed-archive", "an LZ4 file", "\x02\x21\x4c\x18"],
  ["closed-archive", "an lzip file", "LZIP\x01"],
  ["closed-archive", "an lzop file", "\x89LZO\0"],
  ["closed-archive", "a file of the program compress", "\x1f\x9d\x90"],
  ["closed-archive", "a RAR archive", "Rar!\x1a\x07"],
  ["closed-archive", "a 7-Zip archive", "7z\xbc\xaf\x27\x1c"],
  ["closed-archive", "an RPM package", "\xed\xab\xee\xdb"],
  ["closed-archive", "a cpio archive", "070701"],
  ["closed-archive", "a SquashFS image", "hsqs"],
  ["closed-archive", "an AOTriton kernel archive", "AKS2"],
  ["closed-archive", "an SQLite database", "SQLite format 3\0"],
  ["closed-archive", "an LLVM offload binary", "\x10\xff\x10\xad"],
];

/** `magic` has one character for each byte. */
export function hasMagic(bytes: Uint8Array, magic: string, offset: number = 0): boolean {
  for (let i = 0; i < magic.length; i++) if (bytes[offset + i] !== magic.charCodeAt(i)) return false;
  return true;
}

export function holdsMagic(bytes: Uint8Array, magic: string): boolean {
  return bytes.some((_, at) => hasMagic(bytes, magic, at));
}

/** Says what a file is, given all of it or its first `HEAD_SIZE` bytes. Never throws. */
export function identify(file: ByteSource): Identity {
  const head = file.subarray(0, HEAD_SIZE);
  const processor = sniffProcessor(head);
  if (processor !== undefined) {
    const isLinked = viewOf(head).getUint16(Header.type, true) === ET_DYN;
    const description = `${isLinked ? "a code object" : "an unlinked object file"} for ${processor}`;
    return { kind: "code-object", processor, isLinked, description };
  }
  if (isElf(head)) {
    return isElf64LittleEndian(head) && head.length >= HEADER_SIZE
      ? { kind: "host-elf", description: "a host ELF file" }
      : { kind: "other", description: "an ELF file that is cut short, or is not 64-bit little-endian" };
  }
  for (const [kind, description, magic, offset] of SIGNATURES) {
    if (hasMagic(head, magic, offset)) return { kind, description };
  }
  if (isLzma(head)) return { kind: "closed-archive", description: "an LZMA file" };
  if (hasMagic(head, "MZ") && head.length >= 64) {
    const signature = viewOf(head).getUint32(60, true);
    if (signature + 4 <= HEAD_SIZE && hasMagic(head, "PE\0\0", signature)) {
      return { kind: "windows-program", description: "a Windows program or library" };
    }
  }
  return { kind: "other", description: head.length === 0 ? "empty" : "not a code object or a container of them" };
}

/** It has no magic, but the usual properties, a dictionary of a power of two, and a size that is unknown or plausible. */
function isLzma(head: Uint8Array): boolean {
  if (head.length < 14 || !hasMagic(head, "\x5d\0\0") || head[13] !== 0) return false;
  const [dictionary, size] = [viewOf(head).getUint32(1, true), viewOf(head).getBigInt64(5, true)];
  return Number.isInteger(Math.log2(dictionary)) && (size === -1n || size > 0n && size < 1n << 40n);
}

export function isArchive(kind: Identity["kind"]): kind is ArchiveKind {
  return kind === "zip" || kind === "tar" || kind === "ar" || kind === "gzip";
}

/** Whether a file of this kind can be opened, and have its members replaced. */
export function isContainer(kind: Identity["kind"]): kind is ContainerKind | ArchiveKind {
  return kind === "bundle" || kind === "compressed-bundle" || kind === "host-elf" || kind === "kpack" ||
    isArchive(kind);
}
