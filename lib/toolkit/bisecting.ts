/**
 * Finding the site that makes a test fail.
 *
 * @module
 */

import type { Candidate, Outcome, Suspect } from "../bisect/bisect.ts";
import type { Candidates } from "../bisect/candidates.ts";
import type { Change } from "../explain/changes.ts";
import { InputError } from "../support/errors.ts";
import type { Refusal } from "../support/refusal.ts";
import { printable } from "../support/text.ts";
import { diff } from "./debugging.ts";
import { checkOptions } from "./options.ts";
import { loadPlans, type PlanOptions } from "./plans.ts";
import { type FileSource, readSource } from "./sources.ts";

/** `skip`: the test cannot tell. */
export type TestOutcome = Outcome;

/** A site that the two recipes treat differently. */
export interface BisectSite {
  /** The object's path inside a container. */
  readonly member: string | undefined;
  readonly kernel: string;
  readonly pass: string;
  /** In the source. */
  readonly address: number;
  readonly instruction: string;
}

/** What a candidate is. It follows the bad recipe at `sites`, out of `siteCount`, and the good one elsewhere. */
export interface Trial {
  /** `avoidance` is the last: the bad recipe, but for the sites that were found. */
  readonly purpose: "good" | "bad" | "search" | "avoidance";
  readonly sites: readonly BisectSite[];
  readonly siteCount: number;
}

export interface BisectOptions {
  /** The recipes under which the test passes and fails. One may be left to its default, the built-in recipe. */
  readonly good?: PlanOptions["recipe"];
  readonly bad?: PlanOptions["recipe"];
  /** Judges a candidate, which is a file of the source's kind. If it throws, so does `bisect`. */
  test(candidate: Uint8Array, trial: Trial): TestOutcome | Promise<TestOutcome>;
  /** Hears of a candidate that is skipped because its rewrite is refused. */
  onRefused?(refusal: Refusal, trial: Trial): void;
}

export interface Culprits {
  readonly status: "found";
  /** The test fails if these follow the bad recipe. A site has no `change` if the fault is to leave it alone. */
  readonly sites: readonly (BisectSite & { readonly change: Change | undefined })[];
  /** False if some of them may be innocent, since the candidates that would tell were skipped. */
  readonly isExact: boolean;
  /** How many more sites were still bad, of which the failure needs some. 0 unless it needs more than three. */
  readonly others: number;
  /** The test of `recipe`. If it fails, there is a second fault. */
  readonly avoidance: TestOutcome;
  /** In YAML, the bad recipe but for `sites`. Undefined if `bad` was a value, which no recipe can extend. */
  readonly recipe: string | undefined;
}

export type BisectResult =
  | Culprits
  /** `not-by-site`: the outcomes differ, though the recipes treat no site differently. */
  | { readonly status: "good-fails" | "bad-passes" | "untestable" | "not-by-site" };

const OUTCOMES: readonly TestOutcome[] = ["pass", "fail", "skip"];

/**
 * Finds the kernel, pass and site at which a bad recipe makes a test fail that passes under a good one. In a
 * container, it searches every object that the recipes are for.
 *
 * ```ts
 * import { bisect, open, scan } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * // The bad recipe lacks a fix, and the test minds that in one kernel.
 * const result = await bisect(await open("fixtures/kernels/lds.O2.co"), {
 *   bad: { version: 1, extends: "gfx1250-b0-to-a0", skip: ["ds-2addr"] },
 *   test: (bytes) => scan(bytes).sites.some(({ kernel }) => kernel === "tiled_product") ? "fail" : "pass",
 * });
 * assert.ok(result.status === "found");
 * assert.deepEqual(result.sites.map(({ kernel, pass }) => [kernel, pass]), [["tiled_product", "ds-2addr"]]);
 * ```
 *
 * @throws {InputError} For a mistake in a recipe, or if one of them refuses the source.
 */
export async function bisect(source: FileSource, options: BisectOptions): Promise<BisectResult> {
  checkOptions(options, ["good", "bad", "test", "onRefused"]);
  const { good, bad, test, onRefused } = options;
  if (typeof test !== "function") throw new InputError("The option test must be a function");
  if (good === bad) throw new InputError("Give two different recipes, as good, bad or both");
  const [{ findCulprits }, { Candidates }, { avoidingRecipe }] = await Promise.all([
    import("../bisect/bisect.ts"),
    import("../bisect/candidates.ts"),
    import("../bisect/avoidance.ts"),
  ]);
  const plans = { good: await loadPlans({ recipe: good }), bad: await loadPlans({ recipe: bad }) };
  const { bytes, path, member } = readSource(source);
  const candidates = await Candidates.open(bytes, { path, member }, plans.good, plans.bad);

  const result = await findCulprits(candidates.subjects, async (candidate) => {
    const trial = {
      purpose: candidate.purpose,
      sites: candidate.chosen.map(siteOf),
      siteCount: candidate.suspectCount,
    };
    const built = await candidates.build(candidate);
    if (!(built instanceof Uint8Array)) {
      onRefused?.(built, trial);
      return "skip";
    }
    // The test gets a copy, since the source and the rewrites at both ends are used again.
    const outcome = await test(new Uint8Array(built), trial);
    if (OUTCOMES.includes(outcome)) return outcome;
    throw new InputError(printable(`The test must give "pass", "fail" or "skip", not ${String(outcome)}`));
  });
  if (result.status !== "found") return result;
  const { status, sites, isExact, others, avoidance, failing } = result;
  const recipe = typeof bad === "object" ? undefined : avoidingRecipe(sites, bad);
  return { status, sites: await withChanges(sites, failing, candidates), isExact, others, avoidance, recipe };
}

function siteOf({ subject: { member }, kernel, pass, address, instruction }: Suspect): BisectSite {
  return { member, kernel, pass, address, instruction };
}

async function withChanges(
  suspects: readonly Suspect[],
  failing: Candidate,
  candidates: Candidates,
): Promise<Culprits["sites"]> {
  const sites = [];
  for (const [subject, own] of Map.groupBy(suspects, ({ subject }) => subject)) {
    const { bytes } = await candidates.rewrite(subject, failing.planFor(subject));
    const { changes } = await diff(subject.object.bytes, bytes!);
    const changeAt = new Map(changes.flatMap((change) => change.sites.map(({ address }) => [address, change])));
    for (const suspect of own) sites.push({ ...siteOf(suspect), change: changeAt.get(suspect.address) });
  }
  return sites;
}
