/**
 * Runs a plan's passes in order, each on the program that the last one left. A refusal does not stop the others, so
 * that the user hears of every obstacle at once.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import type { CodeFunction } from "../analysis/graph.ts";
import type { Instruction } from "../analysis/instruction.ts";
import type { Program } from "../analysis/program.ts";
import { type Damage, damageIn, erratumShortfalls, requestedShortfalls } from "../hazard/mend.ts";
import type { Choices, SgprPolicy } from "../layout/choices.ts";
import { SgprLender } from "../layout/sgpr_policy.ts";
import { hazards } from "../passes/hazards.ts";
import { hints } from "../passes/hints.ts";
import { BUILT_IN_PASSES, CLOSING_PASSES } from "../passes/list.ts";
import { type Loan, type NamedPass, refuseAs } from "../passes/pass.ts";
import type { Refusal } from "../support/refusal.ts";
import { type MustTouch, touchingFor } from "./adjacency.ts";
import { keepingBanks, restatedSwitches } from "./banks.ts";
import { relabelled } from "./code_buffer.ts";
import { FunctionContext } from "./context.ts";
import { usesOfReleasedVgprs } from "./deallocation.ts";
import { Editor } from "./editor.ts";
import { withSafeExits } from "./exits.ts";
import { locateSite, refusalOf } from "./findings.ts";
import { Growth } from "./growth.ts";
import { lostWaitObjection, mendsFor } from "./mends.ts";
import { askPass, type Edit, inOneShape, type Objection, type Outcome } from "./outcomes.ts";
import { type FunctionPlan, functionPlans, type Plan } from "./plan.ts";
import { Resources } from "./resources.ts";
import type { Warning } from "./result.ts";
import { type RecordedSequence, sequenceOf, withRemovals } from "./sequences.ts";
import { mayHaveSites, sitesByFunction } from "./sites.ts";
import { type Borrow, keepingVectorModes } from "./vector_modes.ts";

/** What one pass changed. */
export interface PassRecord {
  readonly pass: NamedPass;
  /** The source word of each edit. */
  readonly origins: number[];
  /** If it is a user's, those at which it replaced an instruction. */
  readonly replaced: Set<number>;
  readonly loans: Map<number, readonly Loan[]>;
  readonly sequences: RecordedSequence[];
}

/** The outcomes for each function in turn. Each is asked for only when the loans of those before it have been taken. */
type Batches = Iterable<readonly Outcome[]>;

export class Pipeline {
  program: Program;
  /** The rules that the program breaks through no fault of a pass. */
  suspects: Damage["suspects"] = { rules: [], areSeen: true };
  /** A record's position is the number that its added instructions carry. */
  readonly records: PassRecord[] = [];
  readonly refusals: Refusal[] = [];
  readonly warnings: Warning[] = [];
  /** Passes that saw all their sites, because the plan runs them everywhere. */
  readonly complete = new Set<NamedPass>();
  readonly lender: SgprLender;
  readonly resources: Resources;
  readonly planFor: (code: CodeFunction) => FunctionPlan;
  /** The addresses of the sites that `#checkReleases` has refused. Later passes are not to blame for them. */
  readonly #refusedUses = new Set<number>();
  readonly #totalGrowth: Growth;

  constructor(readonly decoded: DecodedObject, readonly plan: Plan) {
    this.program = decoded.program;
    this.lender = new SgprLender(decoded, plan.ownCallers);
    this.resources = new Resources(decoded, this.lender);
    this.planFor = functionPlans(plan, decoded);
    this.#totalGrowth = new Growth(this.planFor);
  }

  run(passes: readonly NamedPass[]): void {
    for (const pass of passes) this.resources.declare(pass);
    const mustTouch = touchingFor(this.program.target, passes);
    let { graph } = this.program;
    for (const pass of passes) {
      if (pass.role === "erratum" && graph !== (graph = this.program.graph)) this.#waitOnNewWays(mustTouch);
      this.#runPass(pass);
    }
    this.#closeHazards(mustTouch);
    if (this.records.length === 0) return;
    this.#runPass(hints);
    this.#checkGrowth(this.#totalGrowth);
  }

  choicesAt(code: CodeFunction, pass: NamedPass, address: number): Choices | undefined {
    const plan = this.planFor(code);
    return CLOSING_PASSES.includes(pass) ? plan.choices : plan.choicesAt(pass, address);
  }

  #runPass(pass: NamedPass): void {
    this.complete.add(pass);
    const input = this.program;
    if (pass.mends === undefined && !mayHaveSites(input, pass)) return;
    const restates = isUsers({ pass }) && !pass.isVerbatim;
    this.#record(pass, [
      (program) => pass.mends === undefined ? [] : this.#erratumMends(program, pass, pass.mends),
      (program) => this.#planAll(program, pass),
      (program) => restates && program !== input ? byFunction(restatedSwitches(program)) : [],
    ]);
  }

  #erratumMends(program: Program, pass: NamedPass, rules: readonly string[]): Batches {
    const isSelected = (index: number): boolean =>
      this.choicesAt(program.functionOf(program.blockOf(index)), pass, program.addressOf(index)) !== undefined;
    const shortfalls = erratumShortfalls(program, rules, isSelected);
    if (shortfalls.some(({ isWanted }) => !isWanted)) this.complete.delete(pass);
    return byFunction(mendsFor(program, shortfalls));
  }

  /** By the number that its instructions carry. The pass that is running has no record yet. */
  readonly #changesWaits = (pass: number): boolean => changesWaits(this.records[pass]?.pass ?? hazards);

  /** How far the users' passes so far all answer for the order of accesses. */
  #excused(): "nothing" | "order" | "races" {
    const users = this.records.filter(isUsers);
    const allDeclare = (...states: string[]): boolean =>
      users.length > 0 && users.every(({ pass }) => states.some((state) => pass.changes?.includes(state)));
    return allDeclare("races") ? "races" : allDeclare("order", "races") ? "order" : "nothing";
  }

  /** A wait for memory accesses can be an erratum's trigger, so those that new branches need come before its pass. */
  #waitOnNewWays(mustTouch: MustTouch): void {
    this.#record(hazards, [(program) => {
      const { shortfalls } = damageIn(program, new Map(), true, this.#excused(), this.#changesWaits);
      const waits = shortfalls.filter(({ check }) => check.rule.certainty === "addresses");
      return byFunction(mendsFor(program, waits, mustTouch));
    }]);
  }

  #closeHazards(mustTouch: MustTouch): void {
    const { fixes } = this.plan;
    const users = this.records.filter(isUsers);
    const replacersAt = (origin: number): NamedPass[] =>
      users.filter(({ replaced }) => replaced.has(origin)).map(({ pass }) => pass);
    // A pass's declaration covers only what it takes out itself.
    const usersSites = new Map(
      users.flatMap(({ origins }) => origins).map((origin) => {
        const replacers = replacersAt(origin);
        return [origin, replacers.length > 0 && replacers.every(changesWaits)];
      }),
    );
    this.#record(hazards, [
      (program) =>
        fixes ? byFunction(mendsFor(program, requestedShortfalls(this.decoded, program, fixes), mustTouch)) : [],
      (program) => {
        const { shortfalls, lostWaits, suspects } = damageIn(
          program,
          usersSites,
          program !== this.decoded.program,
          this.#excused(),
          this.#changesWaits,
        );
        this.suspects = suspects;
        for (const [site, shortfall] of lostWaits) {
          const origin = program.originOf(site);
          const pass = replacersAt(origin).findLast((each) => !changesWaits(each)) ??
            users.find(({ origins }) => origins.includes(origin))!.pass;
          this.refusals.push(refusalOf(lostWaitObjection(program, site, shortfall), pass));
        }
        return byFunction(mendsFor(program, shortfalls, mustTouch));
      },
    ]);
  }

  /** Runs the rounds of a pass, each on the program that the last one left. */
  #record(pass: NamedPass, rounds: readonly ((program: Program) => Batches)[]): void {
    const input = this.program;
    const record: PassRecord = { pass, origins: [], replaced: new Set(), loans: new Map(), sequences: [] };
    const growth = new Growth(this.planFor, pass);
    for (const round of rounds) {
      const { program } = this;
      let editor: Editor | undefined;
      for (const batch of round(program)) {
        const edits = this.#editsOf(pass, batch);
        if (edits.length === 0) continue;
        this.#take(edits, editor ??= new Editor(program, this.decoded.additions, pass.changes), record, growth);
      }
      if (editor === undefined) continue;
      program.forgetLargeAnalyses();
      const inherited = BUILT_IN_PASSES.includes(pass) ? this.records.map(isUsers) : [];
      this.program = editor.finish(this.records.length, (earlier) => inherited[earlier], program !== program.source);
    }
    if (this.program === input) return;
    const { origins } = record;
    const isAscending = origins.every((origin, n) => n === 0 || origins[n - 1] < origin);
    this.records.push(isAscending ? record : { ...record, origins: [...new Set(origins)] });
    this.#checkReleases(pass);
    this.#checkGrowth(growth);
  }

  *#planAll(program: Program, pass: NamedPass): Batches {
    for (const [code, sites] of sitesByFunction(program, pass)) yield this.#plan(pass, code, sites);
  }

  /** Asks a pass about those of its sites in one function at which the plan runs it. */
  #plan(pass: NamedPass, code: CodeFunction, matched: readonly Instruction[]): Outcome[] {
    const choicesAt = ({ address }: Instruction): Choices | undefined => this.choicesAt(code, pass, address);
    const sites = matched.filter(choicesAt);
    if (sites.length < matched.length) this.complete.delete(pass);
    if (sites.length === 0 && matched.length > 0) return [];
    const outcomes = askPass(pass, sites, this.#contextFor(pass, code));
    // A pass that picks its own sites is held to the plan here. Any other may edit its sites' neighbours.
    return pass.matches === undefined ? outcomes.filter(({ site }) => choicesAt(site)) : outcomes;
  }

  #contextFor(pass: NamedPass, code: CodeFunction): FunctionContext {
    const policyAt = ({ address }: Instruction): SgprPolicy =>
      (this.choicesAt(code, pass, address) ?? this.planFor(code).choices).sgprPolicy;
    const runsAt = ({ address }: Instruction): boolean => this.choicesAt(code, pass, address) !== undefined;
    return new FunctionContext(this.program, code, this.resources, { name: pass.name, policyAt, runsAt });
  }

  #take(edits: readonly Edit[], editor: Editor, record: PassRecord, growth: Growth): void {
    const { pass, origins, loans } = record;
    const code = this.program.sourceFunctionOf(edits[0].site.block);
    const isUsersPass = isUsers(record);
    const keepsBanks = isUsersPass && !pass.isVerbatim;
    const { changes = [] } = pass;
    const borrow: Borrow = (site, held) => this.#contextFor(pass, code).borrowSgprs(site, 1, held);
    for (const edit of edits) {
      let banked = keepsBanks ? keepingBanks(edit) : edit;
      if (isUsersPass && banked.kind === "edit") banked = withSafeExits(banked, changes);
      const kept = banked.kind === "edit" && !pass.isVerbatim ? keepingVectorModes(banked, borrow) : banked;
      const objection = kept.kind === "edit" ? editor.add(kept) : kept;
      if (objection !== undefined) {
        this.refusals.push(refusalOf(objection, pass));
        continue;
      }
      growth.noteEdit(edit.site);
      this.#totalGrowth.noteEdit(edit.site);
      const origin = this.program.originOf(edit.site.index);
      if (origins.length === 0 || origins[origins.length - 1] !== origin) origins.push(origin);
      if (isUsersPass && edit.replace !== undefined) record.replaced.add(origin);
      const sequence = sequenceOf(edit);
      if (sequence !== undefined) record.sequences.push(sequence);
      const borrowed = kept.kind === "edit" ? kept.borrowed : undefined;
      if (borrowed === undefined || borrowed.length === 0) continue;
      loans.set(origin, loans.get(origin)?.concat(borrowed) ?? borrowed);
      for (const loan of borrowed) this.resources.cover(code, loan);
    }
    for (const { site, allocates } of code.isCallable && pass.changes?.length ? edits : []) {
      const objection = this.resources.exposedObjection({ ...pass, changes: allocates ?? pass.changes }, site);
      if (objection === undefined) continue;
      this.refusals.push(refusalOf(objection, pass));
      break;
    }
    const needingAll = changes.length === 0 ? undefined : edits.find(({ allocates }) => allocates === undefined);
    for (const { site, allocates } of edits.filter((edit) => edit === needingAll || edit.allocates?.length)) {
      const shortage = this.resources.coverDeclared({ ...pass, changes: allocates ?? pass.changes }, site);
      if (shortage !== undefined) this.refusals.push(refusalOf(shortage, pass));
    }
  }

  /** Notes refusals and warnings, and gives the edits in order, one for each instruction. */
  #editsOf(pass: NamedPass, given: readonly Outcome[]): Edit[] {
    const outcomes = withRemovals(given.map((outcome) => outcome.kind === "edit" ? inOneShape(outcome) : outcome));
    if (outcomes.some(({ site }, n) => n > 0 && site.index < outcomes[n - 1].site.index)) {
      outcomes.sort((a, b) => a.site.index - b.site.index);
    }
    const edits: Edit[] = [];
    for (let n = 0; n < outcomes.length; n++) {
      let outcome = outcomes[n];
      if (outcome.kind === "edit" && edits.length > 0 && edits[edits.length - 1].site.index === outcome.site.index) {
        outcome = merge(edits.pop()!, withOwnLabels(outcome, n));
      }
      if (outcome.kind === "edit") edits.push(outcome);
      else if (outcome.kind === "refusal") this.refusals.push(refusalOf(outcome, pass));
      else this.warnings.push({ ...locateSite(outcome.site), pass: pass.name, message: outcome.message });
    }
    return edits;
  }

  #checkReleases(pass: NamedPass): void {
    for (const objection of usesOfReleasedVgprs(this.program)) {
      if (!this.#refusedUses.has(objection.site.address)) this.refusals.push(refusalOf(objection, pass));
      this.#refusedUses.add(objection.site.address);
    }
  }

  #checkGrowth(growth: Growth): void {
    for (const refusal of growth.refusalsFor(this.program)) this.refusals.push(refusal);
  }
}

function isUsers({ pass }: Pick<PassRecord, "pass">): boolean {
  return !BUILT_IN_PASSES.includes(pass) && !CLOSING_PASSES.includes(pass);
}

function changesWaits({ changes }: NamedPass): boolean {
  return changes?.includes("waits") === true;
}

function byFunction(edits: readonly Edit[]): Batches {
  return edits.length === 0 ? [] : Map.groupBy(edits, ({ site }) => site.program.functionOf(site.block)).values();
}

/** Keeps the labels of an edit apart from those of another at the same instruction. */
function withOwnLabels(edit: Edit, number: number): Edit {
  const own = (name: string): string => `${name}$${number}`;
  const [before, replace, after] = [edit.before, edit.replace, edit.after].map((code) =>
    relabelled(edit.site.program.isa, code, ({ name }) => own(name))
  );
  const targets = edit.targets && Object.fromEntries(Object.entries(edit.targets).map(([name, to]) => [own(name), to]));
  return { ...edit, before, replace, after, targets };
}

function merge(first: Edit, second: Edit): Edit | Objection {
  if (first.replace !== undefined && second.replace !== undefined) {
    return refuseAs(first.site, "unsupported-edit", "the pass replaces it twice", "Change the pass.");
  }
  if (first.borrowed?.length && second.borrowed?.length) {
    return refuseAs(first.site, "unsupported-edit", "two edits of it borrow registers", "Make them one edit.");
  }
  return {
    kind: "edit",
    site: first.site,
    before: [first.before ?? [], second.before ?? []],
    replace: first.replace ?? second.replace,
    after: [first.after ?? [], second.after ?? []],
    absorbs: first.absorbs ?? second.absorbs,
    allocates: first.allocates && second.allocates && [...first.allocates, ...second.allocates],
    dead: first.dead ?? second.dead,
    borrowed: first.borrowed?.length ? first.borrowed : second.borrowed,
    targets: first.targets && second.targets
      ? { ...first.targets, ...second.targets }
      : first.targets ?? second.targets,
  };
}
