/**
 * Finds the kernel, the pass and the site at which a bad recipe makes a test fail that passes under a good one.
 *
 * @module
 */

import type { Plan } from "../rewrite/plan.ts";
import { listSuspects, mixture, type Subject, type Suspect } from "./mixture.ts";
import { narrow, type Outcome } from "./narrow.ts";

export type { Outcome, Subject, Suspect };

/** One thing to test: a plan for each object. */
export interface Candidate {
  readonly purpose: "good" | "bad" | "search" | "avoidance";
  /** The sites that follow the bad recipe, out of `suspectCount`. */
  readonly chosen: readonly Suspect[];
  readonly suspectCount: number;
  planFor(subject: Subject): Plan;
}

export type Bisection =
  /** `not-by-site`: the outcomes differ, though the recipes treat no site differently. */
  | { readonly status: "good-fails" | "bad-passes" | "untestable" | "not-by-site" }
  | {
    readonly status: "found";
    /** The test fails if these follow the bad recipe. */
    readonly sites: readonly Suspect[];
    /** False if some of them may be innocent, since the candidates that would tell were skipped. */
    readonly isExact: boolean;
    /** How many more sites were still bad, of which it needs some. 0 unless it needs very many. */
    readonly others: number;
    readonly failing: Candidate;
    /** The test of the bad recipe with only `sites` made good. If it fails, there is a second fault. */
    readonly avoidance: Outcome;
  };

/**
 * `judge` rewrites and tests a candidate, and skips one that is refused. No candidate is judged twice.
 *
 * @throws {InputError} If a recipe refuses an object.
 */
export async function findCulprits(
  subjects: readonly Subject[],
  judge: (candidate: Candidate) => Promise<Outcome>,
): Promise<Bisection> {
  const suspects = subjects.flatMap(listSuspects);
  const numbers = new Map(suspects.map((suspect, n) => [suspect, n]));
  const totals = Map.groupBy(suspects, ({ subject }) => subject);
  const candidateOf = (purpose: Candidate["purpose"], chosen: readonly Suspect[]): Candidate => {
    const bySubject = Map.groupBy(chosen, ({ subject }) => subject);
    const planFor = (subject: Subject): Plan => {
      const own = bySubject.get(subject);
      if (purpose === "bad" || (own !== undefined && own.length === totals.get(subject)!.length)) return subject.bad;
      return own === undefined ? subject.good : mixture(subject, own);
    };
    return { purpose, chosen, suspectCount: suspects.length, planFor };
  };
  const outcomes = new Map<string, Outcome>();
  const test = async (chosen: readonly Suspect[], purpose: Candidate["purpose"] = "search"): Promise<Outcome> => {
    const key = Uint32Array.from(chosen, (suspect) => numbers.get(suspect)!).sort().join();
    if (purpose === "bad" || !outcomes.has(key)) outcomes.set(key, await judge(candidateOf(purpose, chosen)));
    return outcomes.get(key)!;
  };

  const good = await test([], "good");
  if (good !== "pass") return { status: good === "fail" ? "good-fails" : "untestable" };
  const bad = await test(suspects, "bad");
  if (bad !== "fail") return { status: bad === "pass" ? "bad-passes" : "untestable" };
  if (suspects.length === 0) return { status: "not-by-site" };

  const kernelOf = ({ subject, kernel }: Suspect): string => JSON.stringify([subject.member, kernel]);
  const levels = [kernelOf, (site: Suspect) => kernelOf(site) + site.pass, (site: Suspect) => site];
  const { needed, isExact, others } = await narrow(suspects, levels, test);
  const culprits = new Set(needed);
  return {
    status: "found",
    sites: suspects.filter((suspect) => culprits.has(suspect)),
    isExact,
    others: others.length,
    failing: candidateOf("search", [...needed, ...others]),
    avoidance: await test(suspects.filter((suspect) => !culprits.has(suspect)), "avoidance"),
  };
}
