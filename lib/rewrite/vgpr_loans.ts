/**
 * The code around a loan of VGPRs: waits until nothing else uses them, and a spill if they are live.
 *
 * @module
 */

import type { Instruction } from "../analysis/instruction.ts";
import { scalarName } from "../isa/registers.ts";
import { STACK_POINTER } from "../layout/stack_frames.ts";
import type { LentVgprs } from "../layout/vgpr_policy.ts";
import { inAllLanes, READERS_WAIT, transcendentalGap, VectorCode, vgprName } from "../passes/_vector_code.ts";
import type { Code, Loan } from "../passes/pass.ts";

/** A load may land in a register that nobody reads. Waits for zero leave every counted wait as strong as it was. */
const LOADS_WAIT = "s_wait_loadcnt_dscnt 0";
const WIDEST_ACCESS = 4;

export function vgprLoan(
  site: Instruction,
  lent: Exclude<LentVgprs, { source: "none" }>,
  count: number,
  allLanes: boolean,
): Loan {
  const { first, source } = lent;
  const loan = { kind: "loan", file: "vgpr", first, count, source } as const;
  // Other loans leave nothing outstanding, and a running WMMA is left to the hazard pass.
  if (source === "unnamed" || source === "growth") return { ...loan, setup: [], cleanup: READERS_WAIT };
  const settle = [LOADS_WAIT, READERS_WAIT, transcendentalGap(site)];
  if (lent.source !== "spill") return { ...loan, setup: settle, cleanup: READERS_WAIT };

  const base = lent.isOnStack ? scalarName(STACK_POINTER) : "off";
  const stores: Code[] = [];
  const loads: Code[] = [];
  for (let done = 0; done < count; done += WIDEST_ACCESS) {
    const words = Math.min(count - done, WIDEST_ACCESS);
    const registers = vgprName(first + done, words);
    const offset = lent.offset + 4 * done;
    stores.push(`scratch_store_b${32 * words} off, ${registers}, ${base} offset:${offset}`);
    loads.push(`scratch_load_b${32 * words} ${registers}, off, ${base} offset:${offset}`);
  }
  loads.push("s_wait_loadcnt 0");
  const inLanes = (code: Code): Code => allLanes ? inAllLanes(code) : code;
  const save = new VectorCode(site.bankMode).select(undefined, undefined, first).add(inLanes(stores)).finish();
  const restore = new VectorCode(site.bankMode).select(first).add(inLanes(loads)).finish();
  return {
    ...loan,
    setup: [settle, save, READERS_WAIT],
    cleanup: [READERS_WAIT, "s_wait_storecnt 0", restore],
    spillEnd: lent.offset + 4 * count,
  };
}
