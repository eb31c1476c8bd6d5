/**
 * Checks a rewrite by running it in the emulator, with no need for launch arguments: each site and each route from
 * random states, then whole kernels. It sees what the static verifier cannot, such as a wrong offset, and it does not
 * repeat what that one shows, so run both.
 *
 * @module
 */

import { readCodeObject } from "../../object/read.ts";
import { InputError } from "../../support/errors.ts";
import { kernelToLaunch } from "../../support/kernel_names.ts";
import { correspond } from "../correspond.ts";
import { checkData } from "../data/check.ts";
import { rulesFor } from "../families.ts";
import { passRules } from "../passes.ts";
import { MAX_VIOLATIONS } from "../program/findings.ts";
import { Obligations } from "../program/obligations.ts";
import { checkSites } from "../sites/check.ts";
import { KernelRunner } from "./kernel_runner.ts";
import { StepRunner } from "./step_runner.ts";
import { routesOf, sitesOf } from "./steps.ts";
import type { ExecutionNote, ExecutionOptions, ExecutionVerdict, NotRun, Outcome } from "./types.ts";
import { WatchedProgram } from "./watched_memory.ts";

export { describeNote, type ExecutionNote, type ExecutionOptions, type ExecutionVerdict, type Tally } from "./types.ts";

const ADVICE = "To compare a kernel, give verify a launch on which it ends and stores its results: " +
  "--kernel, --groups, --group-size and --arg, as for exec. A long one may need a larger --step-budget.";

/** @throws {InputError} If a file or its provenance cannot be read, an option is out of range, or `launch` is bad. */
export function verifyByExecution(
  oldBytes: Uint8Array,
  newBytes: Uint8Array,
  { seed = 1, states = 3, stepBudget, stepping = "b0", declaredChanges, launch }: ExecutionOptions = {},
): ExecutionVerdict {
  if (!Number.isInteger(states) || states < 1) throw new InputError(`Cannot run each site from ${states} states`);
  if (!Number.isInteger(seed)) throw new InputError(`The seed must be an integer, not ${seed}`);
  if (stepBudget !== undefined && !(stepBudget > 0)) {
    throw new InputError(`The step budget must be positive, not ${stepBudget}`);
  }
  const [oldObject, object] = [readCodeObject(oldBytes), readCodeObject(newBytes)];
  const rules = rulesFor(oldObject);
  const launched = launch && kernelToLaunch(launch.kernel, oldObject.kernels);
  const { findings, kernels, listing, graph } = correspond(rules, oldObject, object);
  const failures: ExecutionNote[] = [];
  const notRun: NotRun[] = [];
  const tallies = {
    site: { total: 0, executed: 0 },
    route: { total: 0, executed: 0 },
    kernel: { total: 0, executed: 0 },
  };
  const record = (outcome: Outcome, place: Omit<ExecutionNote, "reason"> & { subject: keyof typeof tallies }): void => {
    tallies[place.subject].total++;
    if (outcome.kind === "not-run" || outcome.kind === "not-compared") {
      notRun.push({ ...place, reason: outcome.reason, isRequired: outcome.kind === "not-run" });
    } else tallies[place.subject].executed++;
    if (outcome.kind === "different" && failures.length < MAX_VIOLATIONS) {
      failures.push({ ...place, reason: outcome.reason });
    }
  };

  if (graph === undefined) {
    const { kernel, address, oldAddress, message } = findings.violations.at(-1)!;
    failures.push({ subject: "object", kernel, address, oldAddress, reason: `no site was run, because ${message}` });
  }
  let runner: KernelRunner | undefined;
  if (listing !== undefined && oldObject.codeSections.length > 0) {
    const { old, code } = listing;
    const oldProgram = new WatchedProgram(oldObject);
    const programs = { old: oldProgram, rewritten: new WatchedProgram(object, oldProgram.base) };
    const declared = listing.pieces.passes.map((name) => passRules(name, declaredChanges, rules.builtIn.get(name)));
    const passes = graph === undefined ? declared : checkData(graph, declared);
    if (graph !== undefined) {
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
    runner = new KernelRunner({ listing, passes, ...programs, stepping }, seed, stepBudget);
    for (const pair of kernels) {
      const outcome = pair.old === launched ? runner.runGiven(pair, launch!) : runner.runInvented(pair);
      record(outcome, { subject: "kernel", kernel: pair.kernel.name, address: undefined, oldAddress: undefined });
    }
  }
  const isPartial = notRun.some(({ isRequired }) => isRequired);
  return {
    status: failures.length > 0 ? "failed" : isPartial ? "incomplete" : "passed",
    failures,
    notRun,
    advice: notRun.some(({ subject }) => subject === "kernel") ? ADVICE : undefined,
    sites: tallies.site,
    routes: tallies.route,
    kernels: tallies.kernel,
    kernelInstructions: runner?.comparer.instructions ?? 0,
    wordsCompared: runner?.comparer.words ?? 0,
    ldsWordsCompared: runner?.comparer.ldsWords ?? 0,
  };
}
