/**
 * The compressed offload bundle (`CCOB`): a header, then one zlib or zstd stream that holds a whole bundle.
 *
 * @module
 */

import { getU64, set64, viewOf } from "../object/elf.ts";
import { type ByteSource, isSameBytes, partOf } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { hex } from "../support/text.ts";
import type { Codecs, Method } from "./codecs.ts";

interface Fields {
  /** The width of both sizes. */
  readonly width: 4 | 8;
  readonly totalSize: number | undefined;
  readonly expandedSize: number;
  readonly hash: number;
}

const FIELDS: Readonly<Record<number, Fields>> = {
  1: { width: 4, totalSize: undefined, expandedSize: 8, hash: 12 },
  2: { width: 4, totalSize: 8, expandedSize: 12, hash: 16 },
  3: { width: 8, totalSize: 8, expandedSize: 16, hash: 24 },
};
const METHODS: readonly Method[] = ["zlib", "zstd"];
const COMMON_HEADER_SIZE = 8;
const HASH_SIZE = 8;
const LONGEST_HEADER_SIZE = 32;

/** Past this size, the slow levels cost more time than fitting in place is worth. */
const LARGEST_TO_SQUEEZE = 4 * 2 ** 20;

export class CompressedBundle {
  readonly version: number;
  readonly method: Method;
  readonly expandedSize: number;
  readonly #fields: Fields;
  readonly #header: Uint8Array;
  readonly #stream: ByteSource;
  readonly #codecs: Codecs;
  #isChecked = false;

  /** Reads the header alone. `source` may go on after the bundle. */
  constructor(source: ByteSource, codecs: Codecs) {
    const bytes = source.subarray(0, LONGEST_HEADER_SIZE);
    const truncated = (end: number): InputError =>
      new InputError(`Truncated compressed bundle: it needs ${hex(end)} bytes, and has ${hex(source.length)}`);
    if (bytes.length < COMMON_HEADER_SIZE) throw truncated(COMMON_HEADER_SIZE);
    const view = viewOf(bytes);
    const [version, method] = [view.getUint16(4, true), view.getUint16(6, true)];
    if (!(version in FIELDS)) {
      throw new InputError(`Compressed bundle version ${version} is not supported, only 1 to 3`);
    }
    if (!(method in METHODS)) throw new InputError(`Compression method ${method} is not supported, only zlib and zstd`);
    const fields = FIELDS[version];
    const headerSize = fields.hash + HASH_SIZE;
    if (bytes.length < headerSize) throw truncated(headerSize);
    const size = (at: number): number => fields.width === 8 ? getU64(view, at) : view.getUint32(at, true);
    const end = fields.totalSize === undefined ? source.length : size(fields.totalSize);
    if (end > source.length) throw truncated(end);
    if (end < headerSize) throw new InputError(`Broken compressed bundle: its size, ${end}, leaves out its header`);
    this.expandedSize = size(fields.expandedSize);
    this.version = version;
    this.#fields = fields;
    this.method = METHODS[method];
    this.#header = bytes.subarray(0, headerSize);
    this.#stream = partOf(source, headerSize, end);
    this.#codecs = codecs;
  }

  /**
   * Also gives the size in the file, which in version 1 only the end of the stream tells.
   *
   * @throws {InputError} If the stream is broken, or what it holds does not match the hash.
   */
  expand(): { bundle: Uint8Array; storedSize: number } {
    const { bytes, consumed } = this.#codecs.decompress(this.method, this.#stream, this.expandedSize, "a bundle");
    if (!this.#isChecked) {
      const hash = this.#codecs.md5(bytes).subarray(0, HASH_SIZE);
      if (!isSameBytes(hash, this.#header.subarray(this.#fields.hash))) {
        throw new InputError("Damaged compressed bundle: its contents do not match its hash; restore the file");
      }
      this.#isChecked = true;
    }
    const streamSize = this.#fields.totalSize === undefined ? consumed : this.#stream.length;
    if (this.#stream.subarray(consumed, streamSize).some((byte) => byte !== 0)) {
      throw new InputError("Broken compressed bundle: other data follows its stream");
    }
    return { bundle: bytes, storedSize: this.#header.length + streamSize };
  }

  /** Compresses `bundle` with this version and method, and tries harder if that may make it fit in `room` bytes. */
  withContents(bundle: Uint8Array, room: number): Uint8Array {
    const { width, totalSize, expandedSize, hash } = this.#fields;
    const headerSize = this.#header.length;
    let stream = this.#codecs.compress(this.method, bundle);
    if (headerSize + stream.length > room && bundle.length <= LARGEST_TO_SQUEEZE) {
      const squeezed = this.#codecs.compress(this.method, bundle, "most");
      if (squeezed.length < stream.length) stream = squeezed;
    }
    const output = new Uint8Array(headerSize + stream.length);
    const setSize = (at: number, size: number): void => {
      if (width === 8) set64(viewOf(output), at, size);
      else if (size < 2 ** 32) viewOf(output).setUint32(at, size, true);
      else throw new InputError("The rewritten bundle exceeds 4 GiB, the most that its compressed format can hold");
    };
    output.set(this.#header);
    if (totalSize !== undefined) setSize(totalSize, output.length);
    setSize(expandedSize, bundle.length);
    output.set(this.#codecs.md5(bundle).subarray(0, HASH_SIZE), hash);
    output.set(stream, headerSize);
    return output;
  }
}
