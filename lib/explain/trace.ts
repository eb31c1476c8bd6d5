/**
 * One step of an emulated wave, for people.
 *
 * @module
 */

import { registersOf } from "../analysis/scalar_set.ts";
import type { Instruction } from "../emulate/instruction.ts";
import type { Wave } from "../emulate/wave.ts";
import { encodingsOf } from "../isa/encodings.ts";
import { printInstruction } from "../isa/print.ts";
import { SCC } from "../isa/registers.ts";
import { ScalarEffect } from "../isa/types.ts";
import { hex } from "../support/text.ts";

export interface TraceStep {
  readonly workgroup: readonly number[];
  readonly wave: number;
  readonly address: number;
  readonly text: string;
  /** The scalar registers that the instruction is about to read, which are what decide a branch. */
  readonly reads: Readonly<Record<string, number>>;
}

const TEXT_WIDTH = 56;

/** For `LaunchOptions.trace`, which is called before the instruction runs. */
export function traceStep(wave: Wave, { address, words }: Instruction): TraceStep {
  const { isa } = wave.program;
  const table = encodingsOf(isa);
  const encoding = table.find(words, 0, words.length);
  const reads = registersOf(table.scalarSets, table.scalarStarts[encoding] + ScalarEffect.Reads)
    .map((register) => [isa.registers.nameOf(register), register === SCC ? wave.scc : wave.sgprs[register] >>> 0]);
  const text = printInstruction(isa, words, 0, { bankMode: wave.banks });
  return { workgroup: wave.workgroup.id, wave: wave.index, address, text, reads: Object.fromEntries(reads) };
}

/** One line of `hotswap exec --trace`. */
export function describeStep({ workgroup, wave, address, text, reads }: TraceStep): string {
  const values = Object.entries(reads).map(([name, value]) => `${name}=${hex(value)}`).join(" ");
  const line = `${workgroup.join()}/${wave} ${hex(address).padStart(7)}  `;
  return values === "" ? line + text : `${line}${text.padEnd(TEXT_WIDTH)} ; ${values}`;
}
