/**
 * The memories that a wave reaches. An address is two unsigned 32-bit halves, so that all 64 bits count without the
 * cost of big integers.
 *
 * @module
 */

export type AccessSize = 1 | 2 | 4;

/** Global memory uses both halves of an address. In LDS `high` is 0, and in scratch memory it is the lane. */
export interface Memory {
  /** The little-endian value, or undefined if the memory has no such bytes. Bits above `size` must be 0. */
  load(high: number, low: number, size: AccessSize): number | undefined;
  /** Stores the low `size` bytes of `value`. Gives false if they may not be written. */
  store(high: number, low: number, size: AccessSize, value: number): boolean;
}

/** The byte that fills registers and memory which nothing has written. As a float or an address it stands out. */
export const UNSET_BYTE = 0xdb;

/** The high halves of the flat addresses that reach LDS and scratch memory. */
export const LDS_APERTURE = 0x10000000;
export const SCRATCH_APERTURE = 0x20000000;

function loadFrom(view: DataView, at: number, size: AccessSize): number {
  return size === 4 ? view.getUint32(at, true) : size === 2 ? view.getUint16(at, true) : view.getUint8(at);
}

function storeTo(view: DataView, at: number, size: AccessSize, value: number): true {
  if (size === 4) view.setUint32(at, value, true);
  else if (size === 2) view.setUint16(at, value, true);
  else view.setUint8(at, value);
  return true;
}

/** Equal blocks, chosen by `high`: one for a workgroup's LDS, or one per lane for a wave's scratch memory. */
export class BlockMemory implements Memory {
  readonly #blocks: DataView[] = [];

  constructor(readonly size: number) {}

  #block(high: number): DataView {
    return this.#blocks[high] ??= new DataView(new Uint8Array(this.size).fill(UNSET_BYTE).buffer);
  }

  load(high: number, low: number, size: AccessSize): number | undefined {
    return low + size <= this.size ? loadFrom(this.#block(high), low, size) : undefined;
  }

  store(high: number, low: number, size: AccessSize, value: number): boolean {
    return low + size <= this.size && storeTo(this.#block(high), low, size, value);
  }
}

interface Region {
  readonly start: number;
  readonly end: number;
  view: DataView;
  readonly writable: boolean;
  /** Whether its bytes must be copied before the first store. */
  isShared: boolean;
}

/** Global memory made of the caller's arrays, with nothing between them. */
export class RegionMemory implements Memory {
  readonly #regions: Region[] = [];

  map(start: number, bytes: Uint8Array, writable: boolean): void {
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.#regions.push({ start, end: start + bytes.length, view, writable, isShared: false });
  }

  /** Maps a writable copy, which costs nothing until it is written to. */
  mapCopy(start: number, bytes: Uint8Array): void {
    this.map(start, bytes, true);
    this.#regions.at(-1)!.isShared = true;
  }

  #find(address: number, size: number): Region | undefined {
    const regions = this.#regions;
    // The newest are the launch's buffers, which see the most use.
    for (let i = regions.length - 1; i >= 0; i--) {
      if (address >= regions[i].start && address + size <= regions[i].end) return regions[i];
    }
  }

  load(high: number, low: number, size: AccessSize): number | undefined {
    const address = high * 2 ** 32 + low;
    const region = this.#find(address, size);
    return region && loadFrom(region.view, address - region.start, size);
  }

  store(high: number, low: number, size: AccessSize, value: number): boolean {
    const address = high * 2 ** 32 + low;
    const region = this.#find(address, size);
    if (region === undefined || !region.writable) return false;
    if (region.isShared) {
      const { buffer, byteOffset, byteLength } = region.view;
      region.view = new DataView(buffer.slice(byteOffset, byteOffset + byteLength));
      region.isShared = false;
    }
    return storeTo(region.view, address - region.start, size, value);
  }
}
