/**
 * Reading code, and what a rewrite does to it. Each function gives data, which a `describe` function turns into lines
 * that are safe for a terminal.
 *
 * @module
 */

import { placeName } from "../container/place.ts";
import { type CountedListing, withCounts } from "../explain/counts.ts";
import type { Diff } from "../explain/diff.ts";
import type { Explanation } from "../explain/explain.ts";
import { type Listing, listObject } from "../explain/listing.ts";
import { provenanceOf } from "../object/provenance.ts";
import { readCodeObject } from "../object/read.ts";
import type { CodeObject } from "../object/types.ts";
import type { Profile } from "../profile/format.ts";
import { InputError } from "../support/errors.ts";
import { namesMatching } from "../support/kernel_names.ts";
import { printable } from "../support/text.ts";
import { objectIn, pairIn } from "./members.ts";
import { checkOptions, planOptionsOf } from "./options.ts";
import type { PlanOptions, Plans } from "./plans.ts";
import { about, type FileSource, type ReadFile, readOneObject } from "./sources.ts";

export type { Change } from "../explain/changes.ts";
export type { CountedEntry, Counts } from "../explain/counts.ts";
export { describeChange, describeEntry, describeExplanation, describeValue } from "../explain/describe.ts";
export type { ChangedValue } from "../explain/diff.ts";
export type { ListingEntry } from "../explain/listing.ts";
export type { CountedListing, Diff, Explanation, Listing };

/** The part of a file that a function is about. */
export interface CodeChoice {
  /** Only these kernels and what they call, or these device functions: a name or a glob, as `namesMatching` takes. */
  readonly kernel?: string;
  /** Of a container, the object with this path. The default is the one that `open` takes. */
  readonly member?: string;
}

export interface DisasmOptions extends CodeChoice {
  /** A profile of the object, whose counts its instructions get. */
  readonly profile?: Profile;
}

/** Whether an object has something that the option `kernel` can name. It decodes nothing. */
export function hasFunction(object: FileSource, pattern: string): boolean {
  const { kernels, symbols } = readCodeObject(readOneObject(object).bytes);
  const functions = symbols.filter(({ kind, section }) => kind === "function" && section !== 0);
  return namesMatching(pattern, [...kernels, ...functions].map(({ name }) => name)).length > 0;
}

/** Whether an object says that hotswap made it. */
export function isRewritten(object: FileSource): boolean {
  return provenanceOf(readCodeObject(readOneObject(object).bytes)) !== undefined;
}

/**
 * Lists an object's code in LLVM's syntax. It follows control flow, so padding and data are gaps, and a `stop` says
 * where decoding could not go on.
 *
 * ```ts
 * import { disasm, open } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const { code } = await disasm(await open("fixtures/kernels/launch.O2.co"), { kernel: "saxpy" });
 * const instructions = [...code].filter((entry) => entry.kind === "instruction");
 * assert.deepEqual(instructions[0].labels, ["saxpy"]);
 * assert.equal(instructions.at(-1)!.text, "s_endpgm");
 * ```
 *
 * @throws {InputError} If hotswap cannot decode the object's processor, or there is no such kernel.
 */
export async function disasm(source: FileSource, options: DisasmOptions = {}): Promise<CountedListing> {
  checkOptions(options, ["kernel", "member", "profile"]);
  const { bytes, member } = await objectIn(source, options.member);
  const object = readCodeObject(bytes);
  const listing = await listObject(object, options.kernel, member);
  if (options.profile === undefined) return listing;
  return withCounts(listing, await (await import("../profile/hot_code.ts")).hotCodeOf(object, options.profile));
}

/**
 * What a rewrite changed, site by site. It checks nothing; `verify` does. Of two containers, it takes the one object
 * that changed, unless `member` names one.
 *
 * ```ts
 * import { diff, open, rewrite } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const object = await open("fixtures/kernels/lds.O2.co");
 * const { bytes } = await rewrite(object);
 * const { changes } = await diff(object, bytes!, { kernel: "tiled_product" });
 * const split = changes.find(({ sites }) => sites[0].passes.includes("ds-2addr"))!;
 * assert.match(split.sites[0].instruction!, /^ds_store_2addr_/);
 * assert.match(split.body[0].text, /^ds_store_b32/);
 * ```
 *
 * @throws {InputError} If `rewritten` was not made from `old`; `compare` takes any two.
 */
export async function diff(old: FileSource, rewritten: FileSource, options: CodeChoice = {}): Promise<Diff> {
  checkOptions(options, ["kernel", "member"]);
  const [before, after] = await pairIn(old, rewritten, options.member);
  const { diffObjects } = await import("../explain/diff.ts");
  return diffObjects(readOld(before), readCodeObject(after.bytes), options.kernel);
}

function readOld(old: ReadFile): CodeObject {
  try {
    return readCodeObject(old.bytes);
  } catch (error) {
    throw about(`its source ${placeName(old)}`.trimEnd(), error);
  }
}

/** With `plans`, or any option of `rewrite`, a rewritten object counts as a source. */
export interface ExplainOptions extends CodeChoice, PlanOptions {
  /** From `loadPlans`, in place of the options of `rewrite`. */
  readonly plans?: Plans;
  /** Only this address, such as a faulting wave's PC. */
  readonly at?: number | bigint;
  /** Where the runtime loaded the object. It is taken from `at`. */
  readonly loadBase?: number | bigint;
}

/**
 * For a source: which rule and pass apply at each site, which registers they borrow and why those are free, or why a
 * site is refused. For a rewritten object: what was changed, or where the address `at` came from.
 *
 * ```ts
 * import { explain, open, rewrite } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const object = await open("fixtures/kernels/lds.O2.co");
 * const forecast = await explain(object, { kernel: "tiled_product" });
 * assert.ok(forecast.kind === "source" && forecast.status === "rewritten");
 *
 * const [{ sites: [site], body: [added] }] = forecast.changes;
 * const traced = await explain((await rewrite(object)).bytes!, { at: added.address });
 * assert.ok("origin" in traced && traced.original === site.instruction);
 * ```
 *
 * @throws {InputError} For a mistake in the recipe or the options, or an address that is not code.
 */
export async function explain(source: FileSource, options: ExplainOptions = {}): Promise<Explanation> {
  const planOptions = planOptionsOf(options, ["kernel", "member", "at", "loadBase", "plans"]);
  const hasPlanOptions = Object.values(planOptions).some((value) => value !== undefined);
  const { kernel, at, loadBase } = options;
  if (loadBase !== undefined && at === undefined) throw new InputError("The option loadBase needs at");
  if (kernel !== undefined && at !== undefined) throw new InputError("Give either kernel or at, not both");
  if (options.plans !== undefined && hasPlanOptions) {
    throw new InputError("Give either plans or their options, not both");
  }

  const loadOwn = async (): Promise<Plans> => await (await import("./plans.ts")).loadPlans(planOptions);
  const given = options.plans ?? (hasPlanOptions ? await loadOwn() : undefined);
  const { bytes, path, member } = await objectIn(source, options.member, given?.processors);
  const object = readCodeObject(bytes);
  const { addressInObject, explainRewritten } = await import("../explain/explain.ts");
  const provenance = given === undefined ? provenanceOf(object) : undefined;
  const address = at === undefined
    ? undefined
    : addressInObject(object, addressOf(at), addressOf(loadBase ?? 0), provenance);
  if (provenance !== undefined) return explainRewritten(object, provenance, { kernel, address });
  const [{ forecast }, plans] = await Promise.all([import("../explain/forecast.ts"), given ?? loadOwn()]);
  return { kind: "source", ...await forecast(object, plans, { path, member }, { kernel, address }) };
}

function addressOf(given: number | bigint): bigint {
  if (typeof given === "bigint" || Number.isSafeInteger(given)) return BigInt(given);
  throw new InputError(printable(`An address must be a bigint or a safe integer, not ${given}`));
}
