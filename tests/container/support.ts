import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import zlib from "node:zlib";
import { encode } from "@msgpack/msgpack";
import { buildObject } from "../../lib/object/build.ts";
import { Random } from "../../lib/support/random.ts";
import { llvm } from "../support/llvm.ts";

export const GFX1250 = "hipv4-amdgcn-amd-amdhsa--gfx1250";
export const GFX942 = "hipv4-amdgcn-amd-amdhsa--gfx942";
export const HOST = "host-x86_64-unknown-linux-gnu-";

export function fixturePath(name) {
  return `${import.meta.dirname}/../../fixtures/containers/${name}`;
}

export function fixture(name) {
  return Deno.readFileSync(fixturePath(name));
}

/** A code object of `words` words that do not compress. */
export function noisyObject(words, processor = "gfx1250") {
  const code = new Random(words).words(words);
  return buildObject({ processor, code, kernels: [{ name: "k" }] });
}

export function join(...parts) {
  return new Uint8Array(Buffer.concat(parts.map((part) => Buffer.from(part))));
}

export function integer(size, value) {
  return new Uint8Array(BigUint64Array.of(BigInt(value)).buffer, 0, size);
}

export function makeBundle(entries, alignment = 4096) {
  let end = entries.reduce((end, [id]) => end + 24 + id.length, 32);
  const [table, payloads] = [[], []];
  for (const [id, bytes] of entries) {
    const offset = Math.ceil(end / alignment) * alignment;
    table.push(integer(8, offset), integer(8, bytes.length), integer(8, id.length), id);
    payloads.push(new Uint8Array(offset - end), bytes);
    end = offset + bytes.length;
  }
  return join("__CLANG_OFFLOAD_BUNDLE__", integer(8, entries.length), ...table, ...payloads);
}

export function compressBundle(bundle, version, method, declaredSize = bundle.length) {
  const stream = method === "zlib"
    ? zlib.deflateSync(bundle)
    : zlib.zstdCompressSync(bundle, { pledgedSrcSize: bundle.length });
  const width = version === 3 ? 8 : 4;
  const total = version === 1 ? [] : integer(width, 16 + 2 * width + stream.length);
  const hash = createHash("md5").update(bundle).digest().subarray(0, 8);
  const methodNumber = integer(2, method === "zlib" ? 0 : 1);
  return join("CCOB", integer(2, version), methodNumber, total, integer(width, declaredSize), hash, stream);
}

/** `entries` are [binary, architecture, bytes]. `edit` may change the table of contents. */
export function makeKpack(entries, scheme, edit = (_toc) => {}) {
  const toc = {
    format_version: 1,
    group_name: "test",
    gfx_arches: [...new Set(entries.map((entry) => entry[1]))],
    toc: {},
  };
  entries.forEach(([binary, architecture, bytes], ordinal) => {
    (toc.toc[binary] ??= {})[architecture] = { type: "hsaco", ordinal, original_size: bytes.length };
  });
  let area;
  if (scheme === "none") {
    let end = 64;
    toc.blobs = entries.map(([, , bytes]) => ({ offset: (end += bytes.length) - bytes.length, size: bytes.length }));
    area = join(...entries.map((entry) => entry[2]));
  } else {
    const frames = entries.map((entry) => zlib.zstdCompressSync(entry[2]));
    area = join(integer(4, frames.length), ...frames.flatMap((frame) => [integer(4, frame.length), frame]));
    Object.assign(toc, { zstd_offset: 64, zstd_size: area.length });
  }
  toc.compression_scheme = scheme;
  edit(toc);
  return join("KPAK", integer(4, 1), integer(8, 64 + area.length), new Uint8Array(48), area, encode(toc));
}

export async function inFolder(body) {
  const folder = Deno.makeTempDirSync();
  try {
    await body(folder);
  } finally {
    Deno.removeSync(folder, { recursive: true });
  }
}

export function mustRun(tool, args) {
  const { code, stdout, stderr } = llvm(tool, args);
  assert.equal(code, 0, stderr);
  return stdout;
}

/** One entry of a bundle, plain or compressed, as LLVM finds it. */
export function unbundle(folder, bundle, id) {
  Deno.writeFileSync(`${folder}/bundle`, bundle);
  const files = [`-input=${folder}/bundle`, `-output=${folder}/entry`];
  mustRun("clang-offload-bundler", ["-type=o", "-unbundle", `-targets=${id}`, ...files]);
  return Deno.readFileSync(`${folder}/entry`);
}

export function assertSameBytes(actual, expected, message = "the bytes differ") {
  assert.ok(Buffer.compare(actual, expected) === 0, message);
}
