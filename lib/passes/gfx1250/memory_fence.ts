/**
 * `memory-fence`
 *
 * Trigger: a release to the device or the system with no `global_wb`, and an acquire from either whose `global_inv` has
 * the scope of a cluster. Both are enough on B0, which has no non-coherent (MTYPE NC) memory. A0 has.
 * Rewrite: a write-back before each store or atomic that may publish a release, and a wider invalidate. The code does not
 * say which accesses are relaxed, so in doubt there is a fence.
 * Source: LLVM's fences for gfx1250 before it had the feature `no-mtype-nc`, which gfx1250-strict lacks.
 * Doubt: the code that LLVM makes with that feature is known only from a third party's account of it.
 *
 * @module
 */

import type { Instruction } from "../../analysis/instruction.ts";
import { fieldOf, writeField } from "../../isa/fields.ts";
import { Trait } from "../../isa/types.ts";
import { hasImports, Kind, kindOf, regionOf, Scope, scopeAt } from "./_ordering.ts";
import { eachSite, type Outcome, type Pass, type PassContext } from "../pass.ts";

const SITES: ReadonlySet<Kind> = new Set([Kind.Store, Kind.Atomic, Kind.Copy, Kind.Invalidate, Kind.Call]);
const SCOPE_BITS = 3 << 18;
const SCALAR_ENCODING = 0b10;

function writeBack(site: Instruction, scope: number, context: PassContext): Outcome | undefined {
  if (!regionOf(site.program, context.companions()).needsWriteBack(site.index)) return undefined;
  const flush = `global_wb scope:${scope === Scope.System ? "SCOPE_SYS" : "SCOPE_DEV"}`;
  // An atomic must not be replayed along with an earlier instruction.
  return { kind: "edit", site, before: ["s_wait_storecnt 0", flush, "s_wait_storecnt 0", "s_wait_xcnt 0"] };
}

function widen(site: Instruction, context: PassContext): Outcome | undefined {
  const scope = regionOf(site.program, context.companions()).acquireScope();
  if (scope === Scope.Cluster) return undefined;
  const invalidate = site.words();
  writeField(fieldOf(site.opcode, "scope"), invalidate, 0, scope);
  // A later load may overtake an invalidate that goes beyond the cluster.
  const waits = site.next?.name === "s_wait_loadcnt" && (site.next.word(0) & 0xffff) === 0;
  return { kind: "edit", site, replace: [invalidate, waits ? [] : "s_wait_loadcnt 0"] };
}

export const memoryFence: Pass = {
  name: "memory-fence",
  summary: "restores the cache write-backs and invalidates that code for B0 leaves out",
  role: "erratum",
  matches: (opcode) => SITES.has(kindOf(opcode)),
  mayApply: (words, at) => words[at] >>> 30 === SCALAR_ENCODING || (words[at + 1] & SCOPE_BITS) !== 0,
  plan: eachSite((site, context) => {
    if (site.opcode.traits & Trait.Salu) {
      return hasImports(site.program) ? writeBack(site, Scope.System, context) : undefined;
    }
    const scope = scopeAt(site.program, site.index);
    if (site.name === "global_inv") return scope === Scope.Cluster ? widen(site, context) : undefined;
    return scope >= Scope.Device ? writeBack(site, scope, context) : undefined;
  }),
};
