/**
 * Passes that fill any kernel with new branches, and keep its meaning.
 *
 * @module
 */

import { userPass } from "../../lib/recipe/user_pass.ts";
import { eachSite } from "../../lib/passes/pass.ts";

const OPPOSITES = { scc0: "scc1", scc1: "scc0", vccz: "vccnz", vccnz: "vccz", execz: "execnz", execnz: "execz" };
const conditionOf = ({ name }) => name.replace("s_cbranch_", "");

/** Turns each conditional branch into the opposite one, round a jump. A signed long branch makes an address with one. */
export const flipBranches = userPass("flip", {
  changes: ["flow"],
  matches: (opcode) => conditionOf(opcode) in OPPOSITES,
  plan: eachSite((site) => {
    if (site.isAdded) return undefined;
    const [next, taken = next] = site.successors;
    for (let at = site; at !== undefined; at = at.previous) if (/^s_get_?pc/.test(at.name)) return undefined;
    const replace = `s_cbranch_${OPPOSITES[conditionOf(site)]} next\ns_branch taken`;
    return { kind: "edit", site, replace, targets: { next, taken } };
  }),
});

/** Puts a skip after each wait, and skips each plain vector move where no lane is on. */
export const addSkips = userPass("skip", {
  matches: ({ name }) => /^(v_mov_b32|s_wait(cnt|_dscnt))$/.test(name),
  plan: eachSite((site) =>
    site.name === "v_mov_b32"
      ? { kind: "edit", site, before: "s_cbranch_execz skip", after: "skip:" }
      : { kind: "edit", site, after: "s_cbranch_scc0 skip\ns_nop 0\nskip:" }
  ),
});
