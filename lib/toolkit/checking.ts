/**
 * Finds and mends missing waits and wait states.
 *
 * @module
 */

import type { FixSettings } from "../batch/fixing_plans.ts";
import type { CheckRun, CheckRunOptions } from "../batch/run_check.ts";
import type { BatchOptions, RunResult } from "../batch/types.ts";
import { identify, isContainer } from "../container/identify.ts";
import type { RuleChoice } from "../hazard/check.ts";
import { allRuleTables } from "../isa/rules/tables.ts";
import type { Certainty, Stepping } from "../isa/rules/types.ts";
import { type Choices, FAR_JUMPS, PLACEMENTS, SGPR_POLICIES } from "../layout/choices.ts";
import { definedOnly } from "../recipe/model.ts";
import { oneOf } from "../recipe/overrides.ts";
import type { CheckFinding, CheckResult } from "../report/hazards.ts";
import { isSameBytes } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { PROCESSORS, targetsOf } from "../target/targets.ts";
import { findPairs } from "./finding.ts";
import { host } from "./host.ts";
import { objectIn } from "./members.ts";
import { BATCH_OPTIONS, checkOptions, pathsIn } from "./options.ts";
import type { RewriteResult } from "./rewriting.ts";
import { type FileSource, readSource } from "./sources.ts";

export type { SourceLine } from "../object/dwarf/source_lines.ts";
export { type CheckEntry, countFindings, type RuleTotal, type SourceLocation } from "../report/hazards.ts";
export type { CheckFinding, CheckResult, CheckRun, RuleChoice };

export interface CheckOptions extends RuleChoice {
  /** Of a container, the object with this path. The default is its only one for the `PROCESSORS`. */
  readonly member?: string;
}

/** The options of `hotswap check`, and a callback in place of its printing. */
export interface CheckFilesOptions extends RuleChoice, CheckRunOptions {}

export interface FixOptions extends RuleChoice, Partial<Choices> {
  /** Whether the output is also run beside its source in the emulator, and refused if they differ. */
  readonly execute?: boolean;
}

/** The options of `hotswap check --fix`, and the callbacks of `rewriteFiles`. */
export interface FixFilesOptions extends FixOptions, Omit<BatchOptions, "requireA0" | "cache"> {}

export interface FixResult extends Omit<RewriteResult, "recipeWarnings"> {
  /** By rule, how many findings are gone. */
  readonly mended: Readonly<Record<string, number>>;
  /** Those that are left, at the output's addresses. Empty if there is no output. */
  readonly findings: readonly (CheckFinding & { readonly member?: string })[];
}

export interface HazardRule {
  readonly processor: string;
  readonly name: string;
  readonly certainty: Certainty;
  /** What goes wrong, as a phrase about the second instruction. */
  readonly summary: string;
  readonly source: string;
  /** Whether code that works breaks it all the time, so that it is checked only with `all`, or by name. */
  readonly isRoutine: boolean;
  /** If it holds for only one stepping. */
  readonly stepping?: Stepping;
}

const STEPPINGS: readonly Stepping[] = ["a0", "b0"];
const RULE_OPTIONS = ["stepping", "rules", "skip", "all"] as const;
const FIX_OPTIONS = [...RULE_OPTIONS, "placement", "farJump", "sgprPolicy", "execute"] as const;
const RUN_OPTIONS: readonly (keyof CheckRunOptions)[] = [
  "jobs",
  "exclude",
  "warningsAsErrors",
  "baseline",
  "writeBaseline",
  "sarif",
  "onEntry",
  "onWarning",
  "stdout",
];

/**
 * The rules of each of the `PROCESSORS`. Routine ones are listed even without `all`.
 *
 * @throws {InputError} For a name that is no rule's.
 */
export function hazardRules(options: RuleChoice = {}): HazardRule[] {
  checkOptions(options, RULE_OPTIONS);
  const { stepping, rules, skip } = ruleChoiceOf(options);
  return everyRule().filter((rule) =>
    (rules?.includes(rule.name) ?? true) && !skip?.includes(rule.name) &&
    (stepping === undefined || (rule.stepping ?? stepping) === stepping)
  );
}

/**
 * Finds the missing waits and wait states of one object.
 *
 * ```ts
 * import { check } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const { findings, refusals } = await check("fixtures/kernels/lds.O2.co");
 * assert.deepEqual([...findings.filter(({ severity }) => severity === "error"), ...refusals], []);
 * ```
 *
 * @throws {InputError} For a mistake in the options, or an object for none of the `PROCESSORS`.
 */
export async function check(source: FileSource, options: CheckOptions = {}): Promise<CheckResult> {
  checkOptions(options, [...RULE_OPTIONS, "member"]);
  const choice = ruleChoiceOf(options);
  const { bytes } = await objectIn(source, options.member, PROCESSORS);
  return (await import("../batch/check_job.ts")).checkObject(bytes, choice);
}

/**
 * Does what `hotswap check` does, to code objects, containers, folders and `-`. One that fails does not stop the others.
 *
 * ```ts
 * import { checkFiles } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const { severity, totals } = await checkFiles("fixtures/containers/libboth.so", { rules: ["load-result"] });
 * assert.deepEqual([severity, totals], ["done", []]);
 * ```
 *
 * @throws {InputError} For a mistake in the options, a damaged baseline, or an output that cannot be written.
 */
export async function checkFiles(
  inputs: string | readonly string[],
  options: CheckFilesOptions = {},
): Promise<CheckRun> {
  checkOptions(options, [...RULE_OPTIONS, ...RUN_OPTIONS]);
  const setup = { choice: ruleChoiceOf(options), rules: everyRule(), workerUrl: host.current?.url };
  const { runCheck } = await import("../batch/run_check.ts");
  return await runCheck(pathsIn(inputs), { ...options, exclude: [options.exclude ?? []].flat() }, setup);
}

/**
 * Mends what `check` finds in an object or a container, and verifies the output. It runs no erratum's pass. A rule that
 * depends on addresses is mended only if `rules` names it. A refusal is a result, not an error.
 *
 * ```ts
 * import { check, fix } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const options = { rules: ["first-valu"] };
 * const { bytes, mended } = await fix("fixtures/kernels/lds.O2.co", options);
 * assert.ok(mended["first-valu"] > 0);
 * assert.equal((await check(bytes!, options)).status, "clean");
 * ```
 *
 * @throws {InputError} For a mistake in the options, or an object for none of the `PROCESSORS`.
 */
export async function fix(source: FileSource, options: FixOptions = {}): Promise<FixResult> {
  checkOptions(options, FIX_OPTIONS);
  const [settings, { execute }] = [fixSettingsOf(options), options];
  const { bytes, path } = readSource(source);
  const plans = new (await import("../batch/fixing_plans.ts")).FixingPlans(settings);
  const result = isContainer(identify(bytes).kind)
    ? await (await import("../batch/in_memory.ts")).rewriteContainer(bytes, path, plans, execute)
    : await (await import("../rewrite/rewrite.ts")).rewriteObject(bytes, plans.planFor(), { execute });
  const { compareHazards } = await import("../batch/check_job.ts");
  const mended: Record<string, number> = {};
  const findings: FixResult["findings"][] = [];
  for await (const [before, { member, bytes: after }] of result.bytes ? findPairs(bytes, result.bytes) : []) {
    if (!plans.isFor(before.processor)) continue;
    const own = compareHazards(isSameBytes(before.bytes, after) ? after : before.bytes, after, settings.fixes);
    for (const [rule, count] of Object.entries(own.mended)) mended[rule] = (mended[rule] ?? 0) + count;
    findings.push(member === undefined ? own.findings : own.findings.map((finding) => ({ ...finding, member })));
  }
  return { ...result, mended, findings: findings.flat() };
}

/**
 * Does what `hotswap check --fix` does, with the outputs of `rewriteFiles`. Each entry also has `mended` and the
 * `findings` that are left. An error among those fails its file, which is written all the same.
 *
 * @throws {InputError} For a mistake in the options, or outputs that would overwrite inputs.
 */
export async function fixFiles(inputs: string | readonly string[], options: FixFilesOptions): Promise<RunResult> {
  checkOptions(options, [...FIX_OPTIONS, ...BATCH_OPTIONS.filter((name) => name !== "requireA0" && name !== "cache")]);
  const [planOptions, url] = [fixSettingsOf(options), host.current?.url];
  const [{ runBatch }, { FixingPlans }] = await Promise.all([
    import("../batch/run_batch.ts"),
    import("../batch/fixing_plans.ts"),
  ]);
  return await runBatch(pathsIn(inputs), { ...options, exclude: [options.exclude ?? []].flat() }, {
    plans: new FixingPlans(planOptions),
    recipe: undefined,
    workers: url === undefined ? undefined : { url, planOptions },
  });
}

function everyRule(): HazardRule[] {
  const tables = allRuleTables();
  return PROCESSORS.flatMap((processor) => {
    const [{ isa }] = targetsOf(processor);
    const rules = STEPPINGS.flatMap((stepping) =>
      tables.filter((each) => each.processor === isa.processor && each.stepping === stepping)
        .flatMap(({ table }) => table.rules.map((rule) => ({ ...rule, stepping })))
    );
    return Array.from(Map.groupBy(rules, ({ name }) => name).values(), (versions) => {
      const [{ name, certainty, summary, source, isRoutine = false, stepping }] = versions;
      const only = versions.length < STEPPINGS.length ? stepping : undefined;
      return { processor, name, certainty, summary, source, isRoutine, stepping: only };
    });
  });
}

/** In one spelling and order, since an output records a hash of it. */
function ruleChoiceOf(options: RuleChoice): RuleChoice {
  const namesIn = (given: readonly string[] | undefined): string[] | undefined => {
    if (given === undefined) return undefined;
    const known = [...new Set(everyRule().map(({ name }) => name))];
    return [...new Set([given].flat().map((name) => oneOf("rule", name, known)))].sort();
  };
  const [rules, skip] = [namesIn(options.rules), namesIn(options.skip)];
  if (rules?.length === 0) throw new InputError("The list of rules is empty, so nothing would be checked");
  const contested = rules?.find((name) => skip?.includes(name));
  if (contested !== undefined) throw new InputError(`The rule ${contested} is both named and skipped`);
  const stepping = options.stepping === undefined ? undefined : oneOf("stepping", options.stepping, STEPPINGS);
  return { stepping, rules, skip: skip?.length ? skip : undefined, all: options.all || undefined };
}

function fixSettingsOf(options: FixOptions): FixSettings {
  const { placement, farJump, sgprPolicy } = options;
  return {
    fixes: ruleChoiceOf(options),
    choices: definedOnly({
      placement: placement && oneOf("placement", placement, PLACEMENTS),
      farJump: farJump && oneOf("far jump", farJump, FAR_JUMPS),
      sgprPolicy: sgprPolicy && oneOf("SGPR policy", sgprPolicy, SGPR_POLICIES),
    }),
  };
}
