/**
 * Runs passes until their loans hold. A register is lent as dead on the graph of the moment, and a branch that the same
 * or a later pass adds may skip the write that killed it. The passes then run again, and such a site gets no dead ones.
 *
 * @module
 */

import { agprBase } from "../analysis/agprs.ts";
import type { DecodedObject } from "../analysis/decode.ts";
import { Instruction } from "../analysis/instruction.ts";
import { scalarLiveness } from "../analysis/liveness.ts";
import { outstandingUses, waitsFor } from "../analysis/outstanding.ts";
import type { Program } from "../analysis/program.ts";
import { emptySet, hasAnyOf } from "../analysis/scalar_set.ts";
import { vectorLiveness, writesExec } from "../analysis/vector_liveness.ts";
import { Role } from "../isa/roles.ts";
import type { Loan, NamedPass } from "../passes/pass.ts";
import { Pipeline } from "./pipeline.ts";
import type { Plan } from "./plan.ts";

export function runPasses(decoded: DecodedObject, plan: Plan, passes: readonly NamedPass[]): Pipeline {
  const unsafe = new Set<number>();
  for (;;) {
    const pipeline = new Pipeline(decoded, plan);
    pipeline.resources.sitesWithoutDead = unsafe;
    pipeline.run(passes);
    const { program, records, refusals } = pipeline;
    if (program.graph === program.source.graph || refusals.length > 0) return pipeline;
    const stale = records.flatMap(({ loans }) => [...loans]).filter(([origin, loans]) =>
      !unsafe.has(origin) && loans.some((loan) => isStale(program, origin, loan))
    );
    if (stale.length === 0) return pipeline;
    for (const [origin] of stale) unsafe.add(origin);
    program.release();
  }
}

function isStale(program: Program, origin: number, loan: Loan): boolean {
  const { file, first, count, source, parkedIn, helper } = loan;
  if (helper !== undefined && isStale(program, origin, helper)) return true;
  if (source !== "dead" && parkedIn === undefined) return false;
  const [start, end] = [program.indexOfOrigin(origin), program.indexAtOrBefore(origin) + 1];
  const site = Array.from({ length: end - start }, (_, n) => new Instruction(program, start + n));
  const onward = site.flatMap(({ successors }) => successors).filter(({ index }) => index <= start || index >= end);
  if (file === "sgpr") {
    const use = site.find(({ index }) => program.namesScalar(index, first, count));
    if (use !== undefined && waitsFor(outstandingUses(program).before(use.index), first, count) !== 0) return true;
    return onward.some(({ index }) => hasAnyOf(scalarLiveness(program).before(index, emptySet()), first, count));
  }
  const allLanes = site.some(({ index, role }) => role === Role.WriteLane || writesExec(program, index));
  const register = parkedIn === undefined ? first : agprBase(program, site[0].block) + parkedIn;
  return onward.some(({ index }) => hasAnyOf(vectorLiveness(program).before(index, allLanes), register, count));
}
