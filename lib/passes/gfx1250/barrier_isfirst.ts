/**
 * `barrier-isfirst`
 *
 * Trigger: `s_barrier_signal_isfirst -3`. On A0 its SCC result is unreliable for the cluster barrier, and for no other.
 * Rewrite: `s_barrier_signal -3`, if nothing reads that result. Otherwise there is no way to elect a wave.
 * Source: rocjitsu refuses it. comgr swaps the opcode for every barrier, after which all waves or none are elected.
 *
 * @module
 */

import { eachSite, type NamedPass, refuseAs } from "../pass.ts";

const CLUSTER_BARRIER = -3n;
const OPCODE_MASK = 0xff << 8;
const SIGNAL_OPCODE = 0x4e << 8;

export const barrierIsfirst: NamedPass = {
  name: "barrier-isfirst",
  summary: "drops the unreliable result of signalling the cluster barrier",
  role: "erratum",
  matches: (opcode) => opcode.name === "s_barrier_signal_isfirst",
  plan: eachSite((site) => {
    const id = site.operands.src0.value;
    if (id === undefined || BigInt.asIntN(32, id) !== CLUSTER_BARRIER) return undefined;
    if (!site.isLiveAfter("scc")) {
      const replace = site.words();
      replace[0] = replace[0] & ~OPCODE_MASK | SIGNAL_OPCODE;
      return { kind: "edit", site, replace };
    }
    return refuseAs(
      site,
      "scc-live",
      "its result may be read, and A0 gets it wrong for the cluster barrier",
      "Elect the wave another way, such as with the workgroup barrier or an atomic, and rebuild the kernel.",
    );
  }),
};
