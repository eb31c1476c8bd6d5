/**
 * Where the lanes of a memory instruction point, and the loads and stores made there.
 *
 * @module
 */

import { counted, hex } from "../support/text.ts";
import { Stop } from "./fault.ts";
import type { AccessSize, Memory } from "./memory.ts";
import { MOST_LANES } from "./operands.ts";
import type { Wave } from "./wave.ts";

export const Space = { Global: 0, Lds: 1, Scratch: 2 } as const;
export type Space = typeof Space[keyof typeof Space];

const SPACE_NAMES = ["global", "LDS", "scratch"];

function memoryOf(wave: Wave, space: Space): Memory {
  return space === Space.Global ? wave.global : space === Space.Lds ? wave.lds : wave.scratch;
}

/** Past the end of LDS, loads give 0 and stores are dropped. Kernels rely on that to mask a lane. */
export function isInLds(wave: Wave, address: number): boolean {
  return wave.lds.load(0, address, 1) !== undefined;
}

/** Keeps the bytes that lie before the end of LDS. */
export function storeToLds({ lds }: Wave, address: number, size: AccessSize, value: number): void {
  if (lds.store(0, address, size, value)) return;
  for (let byte = 0; byte < size - 1; byte++) if (!lds.store(0, address + byte, 1, value >>> 8 * byte)) return;
}

/** An address for each lane. One is made for each use, and reused by every instruction. */
export class Addresses {
  readonly #space = new Uint8Array(MOST_LANES);
  readonly #high = new Uint32Array(MOST_LANES);
  readonly #low = new Uint32Array(MOST_LANES);
  readonly #room = new Float64Array(MOST_LANES);

  /**
   * `low` may be negative or over 32 bits: in global memory it carries into `high`, and elsewhere it wraps. Beyond
   * `room` bytes, loads give 0 and stores are dropped.
   */
  set(lane: number, space: Space, high: number, low: number, room: number = Infinity): void {
    this.#space[lane] = space;
    this.#high[lane] = space === Space.Global ? high + Math.floor(low / 2 ** 32) : high;
    this.#low[lane] = low;
    this.#room[lane] = room;
  }

  isLds(lane: number): boolean {
    return this.#space[lane] === Space.Lds;
  }

  /** False where an atomic is dropped: past the end of a buffer, or of LDS. */
  hasCell(wave: Wave, lane: number, offset: number, bytes: number): boolean {
    if (this.#space[lane] === Space.Lds) return isInLds(wave, this.#low[lane] + offset >>> 0);
    return offset + bytes <= this.#room[lane];
  }

  load(wave: Wave, lane: number, offset: number, size: AccessSize): number {
    if (offset + size > this.#room[lane]) return 0;
    const space = this.#space[lane] as Space, low = this.#low[lane] + offset, high = this.#highOf(lane, low);
    const value = memoryOf(wave, space).load(high, low >>> 0, size);
    return value ?? (space === Space.Lds ? 0 : this.#stray(lane, low, "reads", size));
  }

  store(wave: Wave, lane: number, offset: number, size: AccessSize, value: number): void {
    if (offset + size > this.#room[lane]) return;
    const space = this.#space[lane] as Space, low = this.#low[lane] + offset, high = this.#highOf(lane, low);
    if (space === Space.Lds) storeToLds(wave, low >>> 0, size, value);
    else if (!memoryOf(wave, space).store(high, low >>> 0, size, value)) this.#stray(lane, low, "writes", size);
  }

  /** Other waves may read what an atomic leaves in LDS as a signal. */
  announceUpdate({ watcher }: Wave, lane: number, offset: number): void {
    if (this.isLds(lane)) watcher?.copies.updatesCell(this.#low[lane] + offset >>> 0);
  }

  requireAlignment(lane: number, size: number): void {
    if (this.#low[lane] % size === 0) return;
    throw new Stop(
      "stray-access",
      `an atomic of ${size} bytes is misaligned at ${this.#describe(lane, this.#low[lane])}`,
    );
  }

  #highOf(lane: number, low: number): number {
    return low > 0xffffffff && this.#space[lane] === Space.Global ? this.#high[lane] + 1 >>> 0 : this.#high[lane];
  }

  #describe(lane: number, low: number): string {
    const high = this.#space[lane] === Space.Global ? this.#highOf(lane, low) : 0;
    return `${SPACE_NAMES[this.#space[lane]]} address ${hex(BigInt(high) << 32n | BigInt(low >>> 0))}`;
  }

  #stray(lane: number, low: number, verb: "reads" | "writes", size: number): never {
    const limit = verb === "reads" ? "has no memory" : "has no memory that it may write";
    throw new Stop(
      "stray-access",
      `lane ${lane} ${verb} ${counted(size, "byte")} at ${this.#describe(lane, low)}, where it ${limit}`,
    );
  }
}

/** Sets the address of each of `lanes`. */
export type Locate = (wave: Wave, lanes: readonly number[], addresses: Addresses) => void;
