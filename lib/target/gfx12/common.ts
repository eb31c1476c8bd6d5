/**
 * What the GFX12 families have in common: padding, branches, waits and the code around a loan of VGPRs.
 *
 * @module
 */

import { encode } from "../../isa/encode.ts";
import { AluWait, drains } from "../../isa/gfx12/wave_control.ts";
import { BANK_SIZE, BankSlot, scalarName, tupleName } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { withBranchTarget } from "../../isa/scalar_operands.ts";
import type { Code, Isa } from "../../isa/types.ts";
import { type Emitter, type Target, type VgprLoan, Wait } from "../target.ts";

/** `s_wait_alu` with no counter drained. */
const NO_ALU_WAIT = 0xff9f;
const MSG_DEALLOC_VGPRS = 3;
const WIDEST_ACCESS = 4;

export const GFX12: Pick<Target, "extraSgprs" | "spillLimit" | "waitsOf" | "releasesVgprs"> = {
  // Compilers count VCC.
  extraSgprs: { most: 2, least: (namesVcc) => namesVcc ? 2 : 0 },
  // A scratch instruction's offset is a signed 24-bit number.
  spillLimit: 1 << 23,
  waitsOf(role, word) {
    if (role === Role.WaitIdle) return Wait.All;
    if (role === Role.WaitAlu) return drains(word, AluWait.VectorUseOfScalars) ? Wait.VectorAlu : 0;
    if ((word & 0xffff) !== 0) return 0;
    return role === Role.WaitScalarMemory ? Wait.ScalarMemory : role === Role.WaitReplay ? Wait.Replay : 0;
  },
  releasesVgprs: (role, word) => role === Role.SendMessage && (word & 0xff) === MSG_DEALLOC_VGPRS,
};

/** An `s_wait_alu` that drains these counters. */
export function aluWait(isa: Isa, counters: number): number {
  return encode(isa, "s_wait_alu", { simm16: NO_ALU_WAIT & ~counters })[0];
}

/** How a family reaches its VGPRs. */
export interface VectorAccess {
  /** The wait after which no memory instruction can be replayed, if any can. */
  readonly replayWait?: string;
  /** Runs `code` with an operand's bank selected. */
  inBank(mode: number, slot: BankSlot, bank: number, code: Code): Code;
}

export function commonEmitter(isa: Isa, access: VectorAccess): Omit<Emitter, "farJump" | "addToAddress"> {
  const [nop, fill, branch] = ["s_nop", "s_code_end", "s_branch"].map((name) => encode(isa, name)[0]);
  const waitWords = [
    [Wait.ScalarMemory, encode(isa, "s_wait_kmcnt")[0]],
    ...access.replayWait === undefined ? [] : [[Wait.Replay, encode(isa, access.replayWait)[0]]],
    [Wait.VectorAlu, aluWait(isa, AluWait.VectorUseOfScalars)],
  ];
  return {
    nop,
    endProgram: encode(isa, "s_endpgm")[0],
    fill,
    padding: [0, nop, fill],
    end: { alignment: 128, bytes: 384 },
    branch: (from, to) => withBranchTarget(branch, from, to),
    wait(waits) {
      const words: number[] = [];
      for (let n = 0; n < waitWords.length; n++) if (waits & waitWords[n][0]) words.push(waitWords[n][1]);
      return words;
    },
    vgprLoan: (loan) => vgprLoan(loan, access),
  };
}

function vgprLoan(loan: VgprLoan, { replayWait, inBank }: VectorAccess): { setup: Code; cleanup: Code } {
  const { first, count, spill, mode } = loan;
  const endReplays = replayWait === undefined ? [] : `${replayWait} 0`;
  // Afterwards no VALU is running, and no memory instruction can still read a VGPR.
  const readersWait = [endReplays, "s_wait_alu depctr_va_vdst(0) depctr_vm_vsrc(0)"];
  // Other loans leave nothing outstanding, and a running WMMA is left to the hazard pass.
  if (!loan.isNamed) return { setup: [], cleanup: readersWait };
  // A load may land in a register that nobody reads. Waits for zero leave every counted wait as strong as it was.
  const settle = ["s_wait_loadcnt_dscnt 0", readersWait, loan.mayFollowTranscendental ? "v_nop" : []];
  if (spill === undefined) return { setup: settle, cleanup: readersWait };

  const base = spill.base === undefined ? "off" : scalarName(spill.base);
  const stores: Code[] = [];
  const loads: Code[] = [];
  for (let done = 0; done < count; done += WIDEST_ACCESS) {
    const words = Math.min(count - done, WIDEST_ACCESS);
    const registers = tupleName("v", (first + done) % BANK_SIZE, words);
    const offset = spill.offset + 4 * done;
    stores.push(`scratch_store_b${32 * words} off, ${registers}, ${base} offset:${offset}`);
    loads.push(`scratch_load_b${32 * words} ${registers}, off, ${base} offset:${offset}`);
  }
  loads.push("s_wait_loadcnt 0");
  // Unlike `s_not_b32`, this leaves SCC alone; unlike setting every lane, it needs no SGPR. A replay reads EXEC.
  const invertExec = [endReplays, "s_sub_nc_u64 exec, -1, exec"];
  const inLanes = (code: Code): Code => spill.allLanes ? [code, invertExec, code, invertExec] : code;
  const bank = Math.floor(first / BANK_SIZE);
  return {
    setup: [settle, inBank(mode, BankSlot.Src1, bank, inLanes(stores)), readersWait],
    cleanup: [readersWait, "s_wait_storecnt 0", inBank(mode, BankSlot.Dst, bank, inLanes(loads))],
  };
}
