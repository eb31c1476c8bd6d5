/**
 * The code that the engine adds on CDNA.
 *
 * The hardware keeps a scalar write behind a VALU's use of the register, and any scalar ALU instruction ends a clause
 * that XNACK may replay. So a jump waits only for scalar loads. The wait states of a loan are left to the hazard pass.
 *
 * @module
 */

import { encode } from "../../isa/encode.ts";
import { ILLEGAL_WORD } from "../../isa/gfx9/cdna.ts";
import { LITERAL32, scalarName, SCC, tupleName } from "../../isa/registers.ts";
import { inlineCode, withBranchTarget } from "../../isa/scalar_operands.ts";
import type { Code, Isa } from "../../isa/types.ts";
import { type Emitter, type VgprLoan, Wait } from "../target.ts";

/** Its bits in `s_waitcnt`. */
export const LGKM_COUNT = 0x0f00;
const NO_WAIT = 0xcf7f;
const WIDEST_ACCESS = 4;

export function emitter(isa: Isa): Emitter {
  const [nop, branch, endProgram] = ["s_nop", "s_branch", "s_endpgm"].map((name) => encode(isa, name)[0]);
  const [scalarWait] = encode(isa, "s_waitcnt", { simm16: NO_WAIT & ~LGKM_COUNT });
  const wait = (waits: number): number[] => waits & Wait.ScalarMemory ? [scalarWait] : [];
  const inPlace = (name: string, register: number, src1: number): number =>
    encode(isa, name, { sdst: register, src0: register, src1 })[0];
  const add = (pair: number, amount: number): number[] => [
    inPlace("s_add_u32", pair, LITERAL32),
    amount,
    inPlace("s_addc_u32", pair + 1, inlineCode(amount < 0 ? -1 : 0)),
  ];
  return {
    nop,
    endProgram,
    fill: ILLEGAL_WORD,
    padding: [0, nop, ILLEGAL_WORD],
    end: { alignment: 64, bytes: 1024 },
    branch: (from, to) => withBranchTarget(branch, from, to),
    wait,
    farJump: {
      acceptsVcc: true,
      clobbers: [SCC],
      bytes: (waits) => 4 * wait(waits).length + 20,
      words(from, to, pair, waits) {
        const before = wait(waits);
        return before.concat(
          encode(isa, "s_getpc_b64", { sdst: pair }),
          add(pair, to - (from + 4 * before.length + 4)),
          encode(isa, "s_setpc_b64", { src0: pair }),
        );
      },
    },
    addToAddress: { clobbers: [SCC], bytes: 12, words: add },
    // Every instruction that inverts EXEC destroys SCC.
    needsPairForAllLanes: true,
    vgprLoan,
  };
}

function vgprLoan({ first, count, spill, parkedIn, pair }: VgprLoan): { setup: Code; cleanup: Code } {
  const saves: string[] = [];
  const restores: string[] = [];
  for (let n = 0; parkedIn !== undefined && n < count; n++) {
    saves.push(`v_accvgpr_write_b32 a${parkedIn + n}, v${first + n}`);
    restores.push(`v_accvgpr_read_b32 v${first + n}, a${parkedIn + n}`);
  }
  for (let done = 0; spill !== undefined && done < count; done += WIDEST_ACCESS) {
    const words = Math.min(count - done, WIDEST_ACCESS);
    const [width, registers] = [words === 1 ? "dword" : `dwordx${words}`, tupleName("v", first + done, words)];
    const address = `${spill.base === undefined ? "off" : scalarName(spill.base)} offset:${spill.offset + 4 * done}`;
    saves.push(`scratch_store_${width} off, ${registers}, ${address}`);
    restores.push(`scratch_load_${width} ${registers}, off, ${address}`);
  }
  // A wait for zero leaves every counted wait as strong as it was.
  if (spill !== undefined) restores.push("s_waitcnt vmcnt(0)");
  if (pair === undefined) return { setup: saves, cleanup: restores };
  const mask = scalarName(pair, 2);
  const inAllLanes = (code: Code): Code => [
    `s_mov_b64 ${mask}, exec`,
    "s_mov_b64 exec, -1",
    code,
    `s_mov_b64 exec, ${mask}`,
  ];
  return { setup: inAllLanes(saves), cleanup: inAllLanes(restores) };
}
