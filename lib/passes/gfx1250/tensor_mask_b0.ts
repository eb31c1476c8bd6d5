/**
 * `tensor-mask-b0`, opt-in, for code that stays on B0
 *
 * Trigger: every `tensor_load_to_lds`. B0 can multicast, but the mask must be clear in a wave that is in no cluster.
 * Rewrite: that of `tensor-multicast` if the metadata rules out clusters. Otherwise the wave reads its cluster ID, and
 * clears the mask if that is 0.
 * Source: comgr's strict mode.
 *
 * @module
 */

import type { Instruction } from "../instruction.ts";
import { eachSite, type Loan, type NamedPass, type Outcome, type PassContext, type PassKernel } from "../pass.ts";
import { clearsLowHalf, maskRegister, tensorMulticast, withOwnMask } from "./tensor_multicast.ts";

const SETTLE = "s_wait_alu depctr_sa_sdst(0)";

function isNeverInCluster({ clusterDims }: PassKernel): boolean {
  return clusterDims !== undefined && [0, 1].some((size) => clusterDims.every((each) => each === size));
}

function selectMask(mask: string, saved: string): string[] {
  return [
    `s_getreg_b32 ${saved}, hwreg(HW_REG_IB_STS2, 6, 4)`,
    `s_cmp_eq_u32 ${saved}, 0`,
    `s_mov_b32 ${saved}, ${mask}`,
    `s_pack_hh_b32_b16 ${mask}, 0, ${mask}`,
    `s_cselect_b32 ${mask}, ${mask}, ${saved}`,
  ];
}

/** The last instruction before `load` that is neither a wait nor the restoring of SCC. */
function lastStep(load: Instruction): Instruction | undefined {
  let step = load.previous;
  while (step !== undefined && /^s_(wait_alu|wait_idle|cmp_lg_u32)$/.test(step.name)) step = step.previous;
  return step;
}

function endsSelection(step: Instruction | undefined, register: number): boolean {
  if (step?.name !== "s_cselect_b32" || step.operands.src1.kind !== "scalar") return false;
  return selectMask(`s${register}`, step.operands.src1.registers[0]).toReversed().every((line) => {
    const isSame = step?.text() === line;
    step = step?.previous;
    return isSame;
  });
}

function guard(site: Instruction, context: PassContext): Outcome | undefined {
  const register = maskRegister(site);
  const step = lastStep(site);
  if (endsSelection(step, register)) return undefined;
  const [unconditional] = tensorMulticast.plan([site], context);
  const owners = context.isExposed(site) ? [] : context.owners();
  const alwaysClears = clearsLowHalf(step, register) || (owners.length > 0 && owners.every(isNeverInCluster));
  if (alwaysClears || unconditional?.kind !== "edit") return unconditional;

  const copied = withOwnMask(site, context);
  if (copied?.kind === "refusal") return copied;
  const held = copied ? [copied.loan] : [];
  const borrowed: Loan[] = [];
  while (borrowed.length < (site.isLiveAfter("scc") ? 2 : 1)) {
    const loan = context.borrowSgprs(site, 1, [...held, ...borrowed]);
    if (loan.kind === "refusal") return loan;
    borrowed.push(loan);
  }
  const mask = `s${copied?.loan.first ?? register}`;
  const [saved, savedScc] = borrowed.map(({ name }) => name);
  const select = selectMask(mask, saved);
  const isSccLate = context.mayBeLoading(site, "scc");
  return {
    kind: "edit",
    site,
    before: [
      copied?.copy ?? [],
      isSccLate ? "s_wait_kmcnt 0" : [],
      borrowed.length === 1 ? select : [`s_cselect_b32 ${savedScc}, 1, 0`, select, `s_cmp_lg_u32 ${savedScc}, 0`],
      SETTLE,
    ],
    replace: copied?.load,
    after: !copied && site.isLiveAfter(register) ? [`s_mov_b32 ${mask}, ${saved}`, SETTLE] : [],
    borrowed: [...held, ...borrowed],
  };
}

export const tensorMaskB0: NamedPass = {
  name: "tensor-mask-b0",
  summary: "clears the multicast mask of tensor loads in waves that are in no cluster, for B0",
  role: "opt-in",
  matches: tensorMulticast.matches,
  plan: eachSite(guard),
};
