/**
 * The kinds of GFX12 instruction that the rules speak of, and the waits.
 *
 * @module
 */

import { atomicReturns, findOperand, operandHalf } from "../../fields.ts";
import { Role } from "../../roles.ts";
import type { Question, Subject } from "../../rules/types.ts";
import { Trait } from "../../types.ts";

export const GUIDES = "the ISA guides, 5.7";
export const WAIT_INSERTER = "LLVM's SIInsertWaitcnts";

const RETURNS: Question = (_, words, at) => Number(atomicReturns(words, at));
const RESULT_HALF: Question = (opcode, words, at) => operandHalf(findOperand(opcode, "vdst")!, words, at);

export const isValu = (it: Subject): boolean => it.is(Trait.Valu);
export const isMatrix = (it: Subject): boolean => it.is(Trait.Matrix);
export const isSparse = ({ name }: Subject): boolean => name.startsWith("v_swmmac");
export const isFlat = ({ opcode }: Subject): boolean => opcode.format === "VFLAT";
export const isAtomic = (it: Subject): boolean => it.is(Trait.Vmem) && it.name.includes("_atomic_");
export const isCacheControl = ({ name }: Subject): boolean => /^global_(inv|wb|wbinv)$/.test(name);
export const isAsyncLoad = ({ name }: Subject): boolean => name.includes("_async_to_lds_");
export const isAsyncStore = ({ name }: Subject): boolean => name.includes("_async_from_lds_");
export const isAsyncArrival = ({ name }: Subject): boolean => name === "ds_atomic_async_barrier_arrive_b64";
export const isCopyToLds = (it: Subject): boolean => isAsyncLoad(it) || it.name === "tensor_load_to_lds";
export const isCopyFromLds = (it: Subject): boolean => isAsyncStore(it) || it.name === "tensor_store_from_lds";
export const isCopy = (it: Subject): boolean => isCopyToLds(it) || isCopyFromLds(it);

/** An access to memory by a vector instruction: no prefetch, and no control of a cache. */
export const isVectorAccess = (it: Subject): boolean => it.is(Trait.Vmem) && it.is(Trait.Loads | Trait.Stores);

/** Into VGPRs. */
export function isVectorLoad(it: Subject): boolean {
  return it.is(Trait.Vmem) && (isAtomic(it) ? it.ask(RETURNS) === 1 : it.is(Trait.Loads) && !isCopy(it));
}

export const isVectorStore = (it: Subject): boolean => isVectorAccess(it) && !isVectorLoad(it) && !isCopy(it);

/** Those that DScnt counts. */
export function usesLds(it: Subject): boolean {
  return it.is(Trait.Lds) ? it.name !== "ds_nop" && !isAsyncArrival(it) : isFlat(it) && isVectorAccess(it);
}

/** Tags for the halves of a VGPR. */
export const Half = { Both: 0, Low: 1, High: 2 } as const;

/** The half that a memory instruction's data is in. */
export function dataHalf({ name }: Subject): number {
  if (name.includes("d16_hi")) return Half.High;
  return /_d16(_[biu]\d+|_format_x)?$|_store_b(8|16)$/.test(name) ? Half.Low : Half.Both;
}

/** The half that a VALU writes. */
export function resultHalf(it: Subject): number {
  if (/^v_fma_mix(lo|hi)/.test(it.name)) return it.name.includes("mixhi") ? Half.High : Half.Low;
  if (findOperand(it.opcode, "vdst")?.half === undefined) return Half.Both;
  return it.ask(RESULT_HALF) ? Half.High : Half.Low;
}

export const HardwareRegister = {
  Mode: 1,
  Status: 2,
  StatePriv: 4,
  ExceptionsPriv: 17,
  ExceptionsUser: 18,
  ScratchBaseLow: 20,
  ScratchBaseHigh: 21,
  SchedulingMode: 26,
  XnackState: 33,
  XnackMask: 34,
} as const;

/** These processors take the older `s_waitcnt` for `s_wait_idle`. */
export const waitsForIdle = ({ role, name }: Subject): boolean => role === Role.WaitIdle || name === "s_waitcnt";

/** The count that an instruction waits for on a memory counter, such as `loadcnt`. */
export function counterWait(it: Subject, counter: string): number | undefined {
  if (waitsForIdle(it)) return 0;
  const position = it.name.startsWith("s_wait_") ? it.name.split("_").slice(2).reverse().indexOf(counter) : -1;
  return position < 0 ? undefined : it.field("simm16") >> 8 * position & 0x3f;
}

/** The fields of `s_wait_alu`. */
const ALU_FIELDS = {
  va_vdst: { shift: 12, most: 15 },
  va_sdst: { shift: 9, most: 7 },
  vm_vsrc: { shift: 2, most: 7 },
  va_vcc: { shift: 1, most: 1 },
  sa_sdst: { shift: 0, most: 1 },
} as const;
export type AluCounter = keyof typeof ALU_FIELDS;

export function aluWait(it: Subject, counter: AluCounter): number | undefined {
  if (waitsForIdle(it)) return 0;
  if (it.role !== Role.WaitAlu) return undefined;
  const { shift, most } = ALU_FIELDS[counter];
  const count = it.field("simm16") >> shift & most;
  return count === most ? undefined : count;
}

export function aluWaitText(counter: AluCounter, count: number = 0): string {
  return `s_wait_alu depctr_${counter}(${count})`;
}

export function repeated(line: string): (times: number) => string {
  return (times) => Array(times).fill(line).join("\n");
}

/** The lesser of the counts that are waited for. */
export function either(...counts: readonly (number | undefined)[]): number | undefined {
  const least = Math.min(...counts.map((count) => count ?? Infinity));
  return least === Infinity ? undefined : least;
}
