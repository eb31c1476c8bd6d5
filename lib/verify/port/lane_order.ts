/**
 * If lanes of one instruction store to the same byte, the hardware may keep any. The emulator keeps the last; this
 * makes it the first, by repeating the instruction's stores backwards before the next instruction runs.
 *
 * @module
 */

import type { Memory } from "../../emulate/memory.ts";
import type { Opcode } from "../../isa/types.ts";

export class LaneOrder {
  #stores: Parameters<Memory["store"]>[] = [];
  #isNoting = false;

  readonly note = (...store: Parameters<Memory["store"]>): void => {
    if (this.#isNoting) this.#stores.push(store);
  };

  before(memory: Memory, { name }: Opcode): void {
    this.#isNoting = false;
    for (const store of this.#stores.splice(0).reverse()) memory.store(...store);
    // An atomic update builds on the one before it.
    this.#isNoting = !name.includes("atomic");
  }
}
