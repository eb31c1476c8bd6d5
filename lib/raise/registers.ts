/**
 * The register file. A write only records which value a register holds; a read of one that the block has not written
 * makes a phi, whose inputs are looked up once every block exists.
 *
 * @module
 */

import { SCC } from "../isa/registers.ts";
import type { Builder } from "./ir/builder.ts";
import type { Block, Value } from "./ir/graph.ts";

/** Scalar registers have their operand codes. These hold state of the raiser's own. */
export const HAS_SIGNALLED = 128;
export const RESUME_POINT = 129;
export const ROUND = 130;
/** The bits of MODE that change results. */
export const MODE = 131;
/** Two words: where the function that is returning goes. */
export const RETURN_ADDRESS = 132;
export const FIRST_VGPR = 256;

export class RegisterFile {
  readonly #held = new Map<Block, Map<number, Value>>();
  readonly #unfilled: [phi: Value, register: number][] = [];

  /** In `entry`, a register that was not written holds zero. */
  constructor(readonly b: Builder, readonly entry: Block) {}

  read(register: number, block: Block = this.b.block): Value {
    const held = this.#heldBy(block);
    let value = held.get(register);
    if (value !== undefined) return value;
    const type = register === SCC || register === HAS_SIGNALLED ? "i1" : "i32";
    if (block === this.entry) return this.b.number(type, 0);
    held.set(register, value = this.b.phi(block, type));
    this.#unfilled.push([value, register]);
    return value;
  }

  write(register: number, value: Value): void {
    this.#heldBy(this.b.block).set(register, value);
  }

  /** Gives the phis their inputs. No block or edge may be added afterwards. */
  seal(): void {
    while (this.#unfilled.length > 0) {
      const [phi, register] = this.#unfilled.pop()!;
      for (let from of phi.block!.predecessors) {
        // A block with one way in needs no phi of its own.
        const passed: Block[] = [];
        for (; from.predecessors.length === 1 && !this.#heldBy(from).has(register); from = from.predecessors[0]) {
          passed.push(from);
        }
        const value = this.read(register, from);
        for (const block of passed) this.#heldBy(block).set(register, value);
        phi.args.push(value);
      }
    }
    this.#held.clear();
  }

  #heldBy(block: Block): Map<number, Value> {
    let held = this.#held.get(block);
    if (held === undefined) this.#held.set(block, held = new Map());
    return held;
  }
}
