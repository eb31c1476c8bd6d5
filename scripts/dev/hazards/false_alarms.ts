/**
 * Explains the errors that `check` finds in compiled code. Each must be a known fault of LLVM 22.
 *
 * @module
 */

import { decodeObject } from "../../../lib/analysis/decode.ts";
import type { Program } from "../../../lib/analysis/program.ts";
import { findHazards, type HazardFinding } from "../../../lib/hazard/check.ts";
import { readCodeObject } from "../../../lib/object/read.ts";
import { additionsTo, machineOf, textOf } from "./compiled.ts";
import { paddingOf } from "./oracle.ts";

export const FALSE_ALARM = "FALSE ALARM";

interface Alarm {
  readonly finding: HazardFinding;
  readonly program: Program;
  readonly indexOf: (address: number) => number;
}

/** The instructions from the cause to the finding. */
function pathText({ finding: { path }, program, indexOf }: Alarm): string[] {
  const indexes = path.map(indexOf);
  return indexes.flatMap((from, n) => {
    const isJump = n + 1 === indexes.length ||
      program.graph.taken[program.blockOf(from)] === program.blockOf(indexes[n + 1]) &&
        program.blockStarts[program.blockOf(from) + 1] === from + 1;
    return Array.from({ length: isJump ? 1 : indexes[n + 1] - from }, (_, step) => textOf(program, from + step));
  });
}

function isAddedByLlvm({ finding: { address, mend }, program, indexOf }: Alarm): boolean {
  if (mend === undefined || !("before" in mend)) return false;
  const index = indexOf(address);
  const [additions] = additionsTo(machineOf(program), [[program, program.functionOf(program.blockOf(index))]]);
  const added = additions?.find((each) => each.index === index)?.padding ?? {};
  return Object.keys(paddingOf(mend.before.split("\n"))).every((key) => key in added);
}

/** `tests/hazard/differences.ts` shows each but the last on two or three instructions. */
const FAULTS_OF_LLVM: Readonly<Record<string, (alarm: Alarm) => boolean>> = {
  "LLVM 22 overlooks a VOPD, where it pads for either half alone": ({ finding: { rule, instruction } }) =>
    /^(transcendental|wmma)-gap$/.test(rule) && instruction.startsWith("v_dual_"),
  "LLVM 22 does not wait for a VALU's sources (llvm/llvm-project#201619)": ({ finding }) =>
    finding.rule === "expert-valu-source",
  "LLVM 22 leaves no gap after a wide store with an SGPR offset (llvm/llvm-project#197267)": ({ finding }) =>
    finding.rule === "store-data-offset",
  "LLVM 22 takes a wait on another counter for vm_vsrc": (alarm) =>
    alarm.finding.rule === "expert-memory-source" &&
    pathText(alarm).some((line) => /^s_wait_(load|store|ds)cnt/.test(line)),
  "LLVM 22's own passes add the same wait when they see the finished code": isAddedByLlvm,
};

/** Each error, with the fault of LLVM that explains it or else `FALSE_ALARM`. */
export function explainErrors(bytes: Uint8Array): { finding: HazardFinding; verdict: string }[] {
  const decoded = decodeObject(readCodeObject(bytes));
  const { program } = decoded;
  const errors = findHazards(decoded).filter(({ severity }) => severity === "error");
  const addresses = Array.from({ length: program.length }, (_, index) => program.addressOf(index));
  const indexOf = (address: number): number => addresses.indexOf(address);
  return errors.map((finding) => ({
    finding,
    verdict: Object.keys(FAULTS_OF_LLVM).find((fault) => FAULTS_OF_LLVM[fault]({ finding, program, indexOf })) ??
      FALSE_ALARM,
  }));
}
