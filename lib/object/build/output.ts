/**
 * Writes little-endian fields, one after another.
 *
 * @module
 */

/** Bytes, 32-bit words, or a number of zero bytes. */
export type Contents = Uint8Array | Uint32Array | readonly number[] | number;

export class Output {
  readonly view: DataView;
  at: number = 0;

  constructor(readonly bytes: Uint8Array) {
    this.view = new DataView(bytes.buffer);
  }

  seek(at: number): this {
    this.at = at;
    return this;
  }

  put(size: 1 | 2 | 4 | 8, ...values: number[]): this {
    for (const value of values) {
      if (size === 8) this.view.setBigInt64(this.at, BigInt(value), true);
      else if (size === 4) this.view.setUint32(this.at, value, true);
      else if (size === 2) this.view.setUint16(this.at, value, true);
      else this.view.setUint8(this.at, value);
      this.at += size;
    }
    return this;
  }

  copy(contents: Contents): this {
    if (typeof contents !== "number") {
      const array = ArrayBuffer.isView(contents) ? contents : Uint32Array.from(contents);
      this.bytes.set(new Uint8Array(array.buffer, array.byteOffset, array.byteLength), this.at);
    }
    return this.seek(this.at + sizeOf(contents));
  }
}

export function sizeOf(contents: Contents = 0): number {
  return typeof contents === "number"
    ? contents
    : ArrayBuffer.isView(contents)
    ? contents.byteLength
    : contents.length * 4;
}
