/**
 * `memory-fence`
 *
 * Trigger: a release to the device or the system with no `global_wb`, and an acquire from either whose `global_inv` has
 * the scope of a cluster. Both are enough on B0, which has no non-coherent (MTYPE NC) memory. A0 has.
 * Rewrite: a write-back before each store or atomic that may publish a release, and a wider invalidate. The code does not
 * say which accesses are relaxed, so in doubt there is a fence.
 * Source: LLVM's fences for gfx1250 before it had the feature `no-mtype-nc`, which gfx1250-strict lacks.
 * Doubt: the code that LLVM makes with that feature is known only from a third party's account of it.
 * The emulator has no caches, so the tests compare the order of fences with LLVM's. That the waves of one cluster share
 * the cache that is written back is unconfirmed.
 *
 * @module
 */

import type { Instruction } from "../instruction.ts";
import { eachSite, type NamedPass, type Outcome, type PassContext } from "../pass.ts";
import { Kind, kindOf, regionOf, Scope } from "./_ordering.ts";

const SITES: ReadonlySet<Kind> = new Set([Kind.Store, Kind.Atomic, Kind.Copy, Kind.Invalidate, Kind.Call]);
const SCOPE_BITS = 3 << 18;
const SCALAR_ENCODING = 0b10;

function writeBack(site: Instruction, scope: number, context: PassContext): Outcome | undefined {
  if (!regionOf(context).needsWriteBack(site)) return undefined;
  const flush = `global_wb scope:${scope === Scope.System ? "SCOPE_SYS" : "SCOPE_DEV"}`;
  // An atomic must not be replayed along with an earlier instruction.
  return { kind: "edit", site, before: ["s_wait_storecnt 0", flush, "s_wait_storecnt 0", "s_wait_xcnt 0"] };
}

function widen(site: Instruction, context: PassContext): Outcome | undefined {
  const scope = regionOf(context).acquireScope();
  if (scope === Scope.Cluster) return undefined;
  // A later load may overtake an invalidate that goes beyond the cluster.
  const waits = site.next?.name === "s_wait_loadcnt" && (site.next.word(0) & 0xffff) === 0;
  return { kind: "edit", site, replace: [site.with({ scope }), waits ? [] : "s_wait_loadcnt 0"] };
}

export const memoryFence: NamedPass = {
  name: "memory-fence",
  summary: "restores the cache write-backs and invalidates that code for B0 leaves out",
  role: "erratum",
  matches: (opcode) => SITES.has(kindOf(opcode)),
  mayApply: (words) => words[0] >>> 30 === SCALAR_ENCODING || (words[1] & SCOPE_BITS) !== 0,
  plan: eachSite((site, context) => {
    if (site.is("salu")) {
      return context.object.hasImports ? writeBack(site, Scope.System, context) : undefined;
    }
    const scope = site.field("scope");
    if (site.name === "global_inv") return scope === Scope.Cluster ? widen(site, context) : undefined;
    return scope >= Scope.Device ? writeBack(site, scope, context) : undefined;
  }),
};
