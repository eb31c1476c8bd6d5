/**
 * Explains what a recipe does to a source object, by rewriting it and reading the result.
 *
 * @module
 */

import { SCC } from "../isa/registers.ts";
import type { Choices } from "../layout/choices.ts";
import { provenanceOf } from "../object/provenance.ts";
import { readCodeObject } from "../object/read.ts";
import type { CodeObject } from "../object/types.ts";
import { CLOSING_PASSES } from "../passes/list.ts";
import type { ObjectOrigin } from "../recipe/model.ts";
import type { Plans } from "../recipe/plans.ts";
import { CHOICE_KEYS } from "../recipe/resolution.ts";
import type { ObjectResolver } from "../recipe/resolver.ts";
import { functionPlans } from "../rewrite/plan.ts";
import type { BorrowedRegisters, Finding, RewriteResult, SiteRecord, Warning } from "../rewrite/result.ts";
import { rewriteObject } from "../rewrite/rewrite.ts";
import { InputError } from "../support/errors.ts";
import type { Refusal } from "../support/refusal.ts";
import { hex } from "../support/text.ts";
import { type Borrowing, type Change, Changes } from "./changes.ts";
import { CodeView, type Line } from "./code_view.ts";
import { addressFilter } from "./diff.ts";
import { fateOf, type PathEnd } from "./fate.ts";
import { registerNames, registersNamed } from "./registers.ts";

/** Why a pass runs at a site, or does not. */
export interface Ruling {
  readonly pass: string;
  readonly summary: string;
  /** The recipe or rule that turned it on or off. Undefined if none names it. */
  readonly by: string | undefined;
  /** Empty where it does not run. `by` is undefined for a default. */
  readonly settings: readonly { readonly key: keyof Choices; readonly value: string; readonly by?: string }[];
}

export interface JustifiedLoan extends Borrowing {
  /** Why the engine held them to be free. Undefined if the pass names them itself. */
  readonly source: BorrowedRegisters["source"] | undefined;
  /** For registers that are `dead` or have no `source`, where their old value would have ended. */
  readonly fate: readonly PathEnd[];
}

export interface ExplainedChange extends Change {
  readonly rulings: readonly Ruling[];
  readonly borrowed: readonly JustifiedLoan[];
}

export interface ExplainedRefusal extends Refusal {
  readonly ruling: Ruling | undefined;
  /** The reads that keep a register from being free, where that is the cause. */
  readonly obstacles: readonly PathEnd[];
}

export interface Forecast {
  readonly recipe: string;
  /** Of the whole object, whatever part of it was asked about. */
  readonly status: RewriteResult["status"];
  /** The instruction that was asked about. */
  readonly instruction: Line | undefined;
  readonly changes: readonly ExplainedChange[];
  readonly refusals: readonly ExplainedRefusal[];
  /** Errata that the recipe leaves. */
  readonly remaining: readonly (Finding & { readonly ruling: Ruling })[];
  readonly warnings: readonly Warning[];
}

export interface Question {
  readonly kernel?: string;
  readonly address?: number;
}

/** @throws {InputError} If the question names no kernel, or no reachable instruction. */
export async function forecast(
  object: CodeObject,
  plans: Plans,
  origin: ObjectOrigin,
  { kernel, address }: Question = {},
): Promise<Forecast> {
  const source = new CodeView(object);
  const isInKernel = addressFilter(source, kernel);
  const index = address === undefined ? -1 : source.indexAt(address);
  const instruction = address === undefined ? undefined : index < 0 ? stopAt(source, address) : source.lineOf(index);
  const isWanted = (place: { address: number }): boolean =>
    instruction === undefined ? isInKernel(place.address) : place.address === instruction.address;

  const result = await rewriteObject(object.bytes, plans.planFor(origin));
  const rulingAt = rulings(source, plans, origin);
  const named = new Set(kernel === undefined ? [] : source.entriesNamed(kernel).map(({ name }) => name));
  const refusals = result.refusals.filter((refusal) => isWanted(refusal) || named.has(refusal.kernel));
  return {
    recipe: plans.recipe.name,
    status: result.status,
    instruction,
    changes: explainChanges(result, object, instruction?.address, isWanted, rulingAt),
    // A refusal anywhere refuses the part that was asked about too.
    refusals: (refusals.length > 0 ? refusals : result.refusals).map((refusal) => ({
      ...refusal,
      ruling: refusal.pass === undefined ? undefined : rulingAt(refusal.pass, refusal.address),
      obstacles: obstaclesOf(source, refusal),
    })),
    remaining: result.remaining.filter(isWanted).map((site) => ({
      ...site,
      ruling: rulingAt(site.pass, site.address),
    })),
    warnings: result.warnings.filter(isWanted),
  };
}

function stopAt(source: CodeView, address: number): Line {
  const word = source.program.space.wordAt(address);
  if (source.decoded.stops.some((stop) => stop.word === word)) return source.lineAt(address);
  throw new InputError(`No path reaches ${hex(address)}, so it is padding or data, and no pass looks at it`);
}

type RulingAt = (pass: string, address: number) => Ruling;

function rulings(source: CodeView, plans: Plans, origin: ObjectOrigin): RulingAt {
  const { program, decoded } = source;
  const planFor = functionPlans(plans.planFor(origin), decoded);
  let resolver: ObjectResolver | undefined;
  return (name, address) => {
    const pass = [...plans.passes, ...CLOSING_PASSES].find((each) => each.name === name);
    const ruling = { pass: name, summary: pass?.summary ?? "", by: undefined, settings: [] };
    const index = source.indexAt(address);
    if (index < 0 || CLOSING_PASSES.includes(pass!)) return ruling;
    const code = program.functionOf(program.blockOf(index));
    resolver ??= plans.resolverFor(decoded, origin);
    const resolutions = resolver.resolve(code, address);
    const choices = pass && planFor(code).choicesAt(pass, address);
    // Several kernels may run the function; the one that counts is the one whose answer won.
    const runs = resolutions.map(({ runs }) => runs.get(name)).find((each) => each?.value === (choices !== undefined));
    const settings = choices === undefined ? [] : CHOICE_KEYS.map((key) => {
      const decisions = resolutions.map(({ general, particular }) => particular.get(name)?.[key] ?? general[key]);
      return { key, value: choices[key], by: decisions.find((each) => each?.value === choices[key])?.by.source };
    });
    return { ...ruling, by: runs?.by.source, settings };
  };
}

function explainChanges(
  { bytes, sites }: RewriteResult,
  source: CodeObject,
  at: number | undefined,
  isWanted: (place: { address: number }) => boolean,
  rulingAt: RulingAt,
): ExplainedChange[] {
  if (bytes === undefined || bytes === source.bytes) return [];
  const rewritten = readCodeObject(bytes);
  const changes = new Changes(new CodeView(rewritten), provenanceOf(rewritten)!);
  const records = Map.groupBy(sites, ({ address }) => address);
  const explained: ExplainedChange[] = [];
  const { paths } = changes;
  const starts = at === undefined
    ? paths.starts.filter(({ source }) => isWanted({ address: source }))
    : paths.startsNear(at);
  for (const change of changes.from(starts)) {
    if (!change.body.some(({ origin }) => "source" in origin && isWanted({ address: origin.source }))) continue;
    const ofChange = change.sites.flatMap(({ address }) => records.get(address) ?? []);
    const all = change.sites.flatMap(({ address, passes }) => passes.map((pass) => rulingAt(pass, address)));
    explained.push({
      ...change,
      rulings: [...new Map(all.map((ruling) => [JSON.stringify(ruling), ruling])).values()],
      borrowed: change.borrowed.flatMap((loan) => justify(changes, loan, ofChange)),
    });
  }
  return explained;
}

/** The bytes show which registers are written; only the engine knows on what grounds, and they may differ in a run. */
function justify({ view, provenance }: Changes, loan: Borrowing, records: readonly SiteRecord[]): JustifiedLoan[] {
  const written = registersNamed(loan.registers);
  const isJump = loan.site === undefined;
  const lent = records.filter(({ address }) => isJump || address === loan.site).flatMap(({ borrowed }) => borrowed)
    .filter(({ use, registers }) =>
      (use === "jump") === isJump && registersNamed(registers).some((n) => written.includes(n))
    );
  const fate = (registers: number[]): PathEnd[] =>
    loan.isRestored ? [] : fateOf(view, registers, loan.until, provenance);
  const grounds = new Map(lent.map(({ registers, source }) => [registers, source]));
  const justified = [...grounds].map(([registers, source]): JustifiedLoan => {
    const used = registersNamed(registers).filter((register) => written.includes(register));
    return {
      ...loan,
      registers,
      use: isJump ? loan.use : "scratch",
      source,
      fate: source === "dead" ? fate(used) : [],
    };
  });
  const covered = [...grounds.keys()].flatMap(registersNamed);
  const others = registerNames(written.filter((register) => !covered.includes(register)))
    .map((registers) => ({ ...loan, registers, source: undefined, fate: fate(registersNamed(registers)) }));
  return [...justified, ...others];
}

/** For a site that found no free register, the search stops at the pair that would have been tried first. */
function obstaclesOf(source: CodeView, { code, address }: Refusal): PathEnd[] {
  const { sgprCount } = source.program.isa.registers;
  const wanted = code === "scc-live" ? [SCC] : code === "no-scratch-sgpr" ? [sgprCount - 2, sgprCount - 1] : [];
  return fateOf(source, wanted, address).filter(({ kind }) => kind === "read" || kind === "leaves");
}
