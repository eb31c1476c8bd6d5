/**
 * `cluster-load`
 *
 * Trigger: every `cluster_load_*`. Its workgroup mask is in M0[15:0], and A0 routes multicast wrongly.
 * Rewrite: without an SGPR base, the matching `global_load_*`; only the opcode field changes. With one, the original
 * runs with the mask cleared, and M0 is put back after a wait, since a replay may read it again.
 * Source: comgr, which has no wait. rocjitsu clears M0 in both forms.
 * Doubt: changing the opcode of the SGPR form would probably do too, but has not shipped.
 *
 * @module
 */

import type { Instruction } from "../instruction.ts";
import { eachSite, type NamedPass, type Outcome, type PassContext } from "../pass.ts";
import { M0 } from "./_encoding.ts";
import { clearsLowHalf } from "./tensor_multicast.ts";

const OPCODE_MASK = 0xff << 14;

function unicast(site: Instruction, context: PassContext): Outcome | undefined {
  if (site.operands.saddr.kind !== "scalar") {
    const [global] = context.encode(site.name.replace("cluster", "global"));
    const replace = site.words();
    replace[0] = replace[0] & ~OPCODE_MASK | global & OPCODE_MASK;
    return { kind: "edit", site, replace };
  }
  if (clearsLowHalf(site.previous, M0)) return undefined;
  const loan = context.borrowSgprs(site, 1);
  if (loan.kind === "refusal") return loan;
  const saved = loan.name;
  return {
    kind: "edit",
    site,
    before: [`s_mov_b32 ${saved}, m0`, "s_pack_hh_b32_b16 m0, 0, m0"],
    after: ["s_wait_xcnt 0", `s_mov_b32 m0, ${saved}`],
    borrowed: [loan],
  };
}

export const clusterLoad: NamedPass = {
  name: "cluster-load",
  summary: "keeps cluster loads from multicasting, which A0 routes wrongly",
  role: "erratum",
  matches: (opcode) => opcode.name.startsWith("cluster_load"),
  mustTouch: (previous) => clearsLowHalf(previous, M0),
  plan: eachSite(unicast),
};
