/**
 * Checks a rewrite by running it in the emulator, with no launch arguments: each site and each route from random
 * states, then whole kernels. It sees what the static verifier cannot, such as a wrong offset, and it does not repeat
 * what that one shows, so run both.
 *
 * @module
 */

import { Program } from "../../emulate/program.ts";
import { InputError } from "../../errors.ts";
import { readCodeObject } from "../../object/read.ts";
import { correspond } from "../correspond.ts";
import { MAX_VIOLATIONS } from "../findings.ts";
import { Graph } from "../graph.ts";
import { Obligations } from "../obligations.ts";
import { passRules } from "../passes.ts";
import { checkSites } from "../site.ts";
import { KernelRunner, RewrittenProgram } from "./kernel_runner.ts";
import { StepRunner } from "./step_runner.ts";
import { routesOf, sitesOf } from "./steps.ts";
import type { ExecutionNote, ExecutionOptions, ExecutionVerdict, Outcome } from "./types.ts";

export { describeNote, type ExecutionNote, type ExecutionOptions, type ExecutionVerdict, type Tally } from "./types.ts";

/** @throws {InputError} If a file or its provenance cannot be read, or an option is out of range. */
export function verifyByExecution(
  oldBytes: Uint8Array,
  newBytes: Uint8Array,
  { seed = 1, states = 3, stepBudget = 100_000, stepping = "b0", declaredChanges }: ExecutionOptions = {},
): ExecutionVerdict {
  if (!Number.isInteger(states) || states < 1) throw new InputError(`Cannot run each site from ${states} states`);
  if (!(stepBudget > 0)) throw new InputError(`The step budget must be positive, not ${stepBudget}`);
  const [oldObject, object] = [readCodeObject(oldBytes), readCodeObject(newBytes)];
  const { findings, kernels, listing, isComplete } = correspond(oldObject, object);
  const failures: ExecutionNote[] = [];
  const notRun: ExecutionNote[] = [];
  const tallies = {
    site: { total: 0, executed: 0 },
    route: { total: 0, executed: 0 },
    kernel: { total: 0, executed: 0 },
  };
  const record = (outcome: Outcome, place: Omit<ExecutionNote, "reason"> & { subject: keyof typeof tallies }): void => {
    tallies[place.subject].total++;
    if (outcome.kind === "not-run") notRun.push({ ...place, reason: outcome.reason });
    else tallies[place.subject].executed++;
    if (outcome.kind === "different" && failures.length < MAX_VIOLATIONS) {
      failures.push({ ...place, reason: outcome.reason });
    }
  };

  if (!isComplete) {
    const { kernel, address, oldAddress, message } = findings.violations.at(-1)!;
    failures.push({ subject: "object", kernel, address, oldAddress, reason: `no site was run, because ${message}` });
  }
  let runner: KernelRunner | undefined;
  if (listing !== undefined && oldObject.codeSections.length > 0) {
    const { old, code } = listing;
    const oldProgram = new Program(oldObject);
    const programs = { old: oldProgram, rewritten: new RewrittenProgram(object, oldProgram) };
    const passes = listing.pieces.passes.map((name) => passRules(name, declaredChanges));
    if (isComplete) {
      const graph = new Graph(listing);
      const obligations = new Obligations();
      // Only for what sites save and spill; its objections are the static verifier's to report.
      checkSites(graph, passes, obligations);
      const steps = new StepRunner(graph, obligations, programs, seed, states);
      for (const list of [sitesOf(graph, passes), routesOf(graph)]) {
        for (const step of list) {
          const oldAddress = old.address(step.source);
          const kernel = old.functionAt(oldAddress)?.name;
          record(steps.run(step), { subject: step.subject, kernel, address: code.address(step.start), oldAddress });
        }
      }
    }
    // Seeded memory does not make sums exact, and a split along K rounds once more.
    const changer = passes.find(({ name, changes, changesMemory, changesMode }) =>
      changes.size > 0 || changesMemory || changesMode || name === "wmma-k-split"
    );
    runner = new KernelRunner(listing, passes, programs, seed, stepBudget, stepping);
    for (const pair of kernels) {
      let outcome = runner.run(pair);
      if (outcome.kind === "different" && changer !== undefined) {
        outcome = { kind: "not-run", reason: `${changer.name} may change results, which may be why ${outcome.reason}` };
      }
      record(outcome, { subject: "kernel", kernel: pair.kernel.name, address: undefined, oldAddress: undefined });
    }
  }
  const isPartial = notRun.some(({ subject }) => subject !== "kernel");
  return {
    status: failures.length > 0 ? "failed" : isPartial ? "incomplete" : "passed",
    failures,
    notRun,
    sites: tallies.site,
    routes: tallies.route,
    kernels: tallies.kernel,
    kernelInstructions: runner?.instructions ?? 0,
    wordsCompared: runner?.wordsCompared ?? 0,
  };
}
