/**
 * `tensor-multicast`
 *
 * Trigger: every `tensor_load_to_lds`. The low half of the first SGPR of its second descriptor group is a multicast
 * mask, and a mask that is not zero hangs A0.
 * Rewrite: clear the mask just for the load. Descriptors are reused, so the register is saved and restored unless it is
 * dead. A scalar write needs a wait before a tensor instruction reads it. The restore needs none before it, as the
 * engine replays from its own copy.
 * Source: rocjitsu, which has the waits; comgr has none.
 * Doubt: some comgr branches hold that the load must keep its address. Both released tools move it.
 *
 * @module
 */

import { type Instruction, memoize } from "../instruction.ts";
import {
  type Code,
  eachSite,
  type Loan,
  type NamedPass,
  type Objection,
  type Outcome,
  type PassContext,
  refuseAs,
} from "../pass.ts";
import { REBUILD } from "./_advice.ts";
import { AluWait, drains, INLINE_ZERO } from "./_encoding.ts";

const LOAD = "tensor_load_to_lds";
const LAST_GROUP_START = 98;
const GROUP_WORDS = 8;
const SETTLE = "s_wait_alu depctr_sa_sdst(0)";

function isWait({ name }: Instruction): boolean {
  return name === "s_wait_alu" || name === "s_wait_idle";
}

/** Whether an instruction is `s_pack_hh_b32_b16 R, 0, R`. */
export function clearsLowHalf(instruction: Instruction | undefined, register: number): boolean {
  return instruction?.name === "s_pack_hh_b32_b16" && instruction.field("sdst") === register &&
    instruction.field("src0") === INLINE_ZERO && instruction.field("src1") === register;
}

/** The whole byte, whose top bit LLVM ignores and the hardware may not. */
export function maskRegister(load: Instruction): number {
  return load.word(2) >> 8 & 0xff;
}

/** How much of the fix already stands before the load. */
function guardOf(load: Instruction): "none" | "clear" | "clear-and-wait" {
  let isSettled = false;
  let before = load.previous;
  for (; before !== undefined && isWait(before); before = before.previous) {
    isSettled ||= before.name === "s_wait_idle" || drains(before, AluWait.ScalarResults);
  }
  return !clearsLowHalf(before, maskRegister(load)) ? "none" : isSettled ? "clear-and-wait" : "clear";
}

const sharesMaskRegister = memoize((load): boolean => {
  const register = maskRegister(load);
  return Object.values(load.operands).some(({ name, kind, first, count }) =>
    name !== "vaddr1" && kind === "scalar" && register >= first && register < first + count
  );
});

/** A load whose second group is a copy, in which the mask can change alone. */
export interface CopiedLoad {
  readonly kind: "copy";
  readonly loan: Loan;
  readonly copy: Code;
  readonly load: Code;
}

/** Undefined unless the mask's register is part of another group too. */
export function withOwnMask(site: Instruction, context: PassContext): CopiedLoad | Objection | undefined {
  const group = maskRegister(site);
  if (!sharesMaskRegister(site)) return undefined;
  const loan = context.borrowSgprs(site, GROUP_WORDS);
  if (loan.kind === "refusal") return loan;
  const copy = Array.from({ length: GROUP_WORDS }, (_, n) => `s_mov_b32 s${loan.first + n}, s${group + n}`);
  const load = site.words();
  load[2] = load[2] & ~0xff00 | loan.first << 8;
  return { kind: "copy", loan, copy, load };
}

function clearMask(site: Instruction, context: PassContext): Outcome | undefined {
  const guard = guardOf(site);
  if (guard !== "none") return guard === "clear" ? { kind: "edit", site, before: SETTLE } : undefined;
  const register = maskRegister(site);
  if (register > LAST_GROUP_START) {
    return refuseAs(site, "operand-out-of-range", "its second descriptor group does not lie in s0 to s105", REBUILD);
  }
  const copied = withOwnMask(site, context);
  if (copied?.kind === "refusal") return copied;
  const mask = `s${copied?.loan.first ?? register}`;
  const clear = [`s_pack_hh_b32_b16 ${mask}, 0, ${mask}`, SETTLE];
  if (copied) return { kind: "edit", site, replace: [copied.copy, clear, copied.load], borrowed: [copied.loan] };
  if (!site.isLiveAfter(register)) return { kind: "edit", site, before: clear };

  const loan = context.borrowSgprs(site, 1);
  if (loan.kind === "refusal") return loan;
  const saved = loan.name;
  return {
    kind: "edit",
    site,
    before: [`s_mov_b32 ${saved}, ${mask}`, clear],
    after: [`s_mov_b32 ${mask}, ${saved}`, SETTLE],
    borrowed: [loan],
  };
}

export const tensorMulticast: NamedPass = {
  name: "tensor-multicast",
  summary: "clears the multicast mask of tensor loads, which hangs A0",
  role: "erratum",
  matches: (opcode) => opcode.name === LOAD,
  mustTouch: continuesTensorGuard,
  plan: eachSite(clearMask),
};

/** A guard counts only while nothing comes between it and its load. */
function continuesTensorGuard(previous: Instruction, instruction: Instruction): boolean {
  if (!isWait(previous) && previous.name !== "s_pack_hh_b32_b16") return false;
  let load: Instruction | undefined = instruction;
  while (load !== undefined && isWait(load)) load = load.next;
  return load?.name === LOAD && guardOf(load) !== "none";
}
