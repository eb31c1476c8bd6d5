/**
 * The rules that a run has broken. None of them stops a wave.
 *
 * @module
 */

import { hex } from "../../support/text.ts";
import type { Instruction } from "../instruction.ts";

export interface Hazard {
  /** Its name in the processor's table of hazards. */
  readonly rule: string;
  /** What goes wrong, as a phrase about the instruction. */
  readonly reason: string;
  /** The address in the object of the instruction that came too soon. */
  readonly address: number;
  readonly instruction: string;
  /** The instruction that was still at work, and the wave that ran it. Absent if the cause is no instruction. */
  readonly first?: { readonly address: number; readonly instruction: string; readonly wave: number };
  /** The first wave that broke the rule here. */
  readonly workgroup: readonly number[];
  readonly wave: number;
}

export interface WavePlace {
  readonly workgroup: { readonly id: readonly number[] };
  readonly index: number;
}

export interface Cause {
  readonly instruction: Instruction;
  readonly wave: number;
}

export class HazardLog {
  /** One for each rule and address, in the order in which they were met. */
  readonly hazards: Hazard[] = [];
  readonly #addresses = new Map<string, Set<number>>();

  add(rule: string, reason: string, { address, opcode }: Instruction, wave: WavePlace, cause: Cause | undefined): void {
    const known = this.#addresses.get(rule) ?? new Set();
    if (known.has(address)) return;
    this.#addresses.set(rule, known.add(address));
    const first = cause &&
      {
        first: { address: cause.instruction.address, instruction: cause.instruction.opcode.mnemonic, wave: cause.wave },
      };
    const place = { workgroup: wave.workgroup.id, wave: wave.index };
    this.hazards.push({ rule, reason, address, instruction: opcode.mnemonic, ...first, ...place });
  }
}

/** One line: `RULE at 0x1640 (MNEMONIC) in wave 1 of workgroup 2,0,0: it REASON; it follows 0x163c (MNEMONIC)`. */
export function describeHazard({ rule, reason, address, instruction, first, workgroup, wave }: Hazard): string {
  const elsewhere = first && first.wave !== wave ? ` in wave ${first.wave}` : "";
  const cause = first ? `; it follows ${hex(first.address)} (${first.instruction})${elsewhere}` : "";
  return `${rule} at ${
    hex(address)
  } (${instruction}) in wave ${wave} of workgroup ${workgroup.join()}: it ${reason}${cause}`;
}
