/**
 * Runs a site that branches along each of its paths, as if each were a straight-line site of its own.
 *
 * A path is dropped where it comes to a label in a state that another has brought there, up to the names of the values.
 * There are finitely many such states, so every trip round a loop is covered. Conditions are not looked at: a branch
 * may always go either way.
 *
 * @module
 */

import { Role } from "../../isa/roles.ts";
import { Flow } from "../../isa/types.ts";
import { modeAfter } from "../program/banks.ts";
import { authorsOf, type BranchingSite, newWaysOf } from "../program/branching.ts";
import { Fact } from "../program/encodings.ts";
import { branchBytes } from "../program/operands.ts";
import { checkReplacement } from "./replacement.ts";
import type { SiteRun } from "./run.ts";
import { AWAITS, Usage } from "./state.ts";

/** Over all the paths of one site. */
const MOST_STEPS = 1 << 18;
/** As the instruction that comes next: there is none. */
const NOWHERE = 0;

/** What the check of a straight-line site is made of. */
export interface PathCheck {
  /** False if the site cannot be run. */
  begin(): boolean;
  step(at: number): void;
  /** Gives the registers that the path has saved and put back. `onward` is the first instruction after it. */
  finish(onward: number): readonly number[] | undefined;
}

/** Gives the registers whose old value no path uses, and that some path saves. */
export function checkPaths(run: SiteRun, site: BranchingSite, check: PathCheck): number[] {
  return new Paths(run, site, check).checkAll();
}

class Paths {
  /** Of each path that is yet to run, whether it takes its first few conditional branches. */
  readonly #pending: boolean[][] = [[]];
  readonly #seen = new Set<string>();
  readonly #labels: ReadonlySet<number>;
  readonly #saved = new Set<number>();
  readonly #used = new Set<number>();
  /** By position, the part that a lane read or a write of EXEC has played, on all paths. */
  readonly #parts = new Map<number, Set<string>>();
  /** Whether the code after the site needs the banks that its instruction sets, even on a path that skips it. */
  readonly #mustSetBanks: boolean;
  #hasRunKept = false;
  #steps = 0;

  constructor(private readonly run: SiteRun, private readonly site: BranchingSite, private readonly check: PathCheck) {
    this.#labels = new Set([...site.branches.values()].filter(({ source }) => source === 0).map(({ to }) => to));
    this.#mustSetBanks = (run.listing.facts(site.kept) & Fact.SetsBanks) !== 0 &&
      !authorsOf(run.listing.pieces, site, run.passes).some(({ changesMode }) => changesMode);
  }

  checkAll(): number[] {
    const { run } = this;
    const { violations } = run.listing.findings;
    const known = violations.length;
    for (let choices; violations.length === known && (choices = this.#pending.pop()) && this.check.begin();) {
      if (this.#steps > MOST_STEPS) run.fail("this site has too many paths to check; spread its code over several");
      else this.#follow(choices);
    }
    // The searches for reads may count on these only if they hold on every path.
    const { unparks, execDetours } = run.obligations;
    for (const [at, parts] of this.#parts) {
      if (parts.size === 1) continue;
      if (run.listing.role(at) === Role.ReadLane) unparks.delete(at);
      else for (const other of this.#parts.keys()) execDetours.delete(other);
    }
    return [...this.#saved].filter((register) => !this.#used.has(register));
  }

  #follow(choices: boolean[]): void {
    const { run, site } = this;
    const { listing, listing: { isa, code } } = run;
    let made = 0;
    this.#hasRunKept = false;
    for (let at = site.start; this.#steps++ <= MOST_STEPS;) {
      if (made === choices.length && this.#labels.has(at) && !this.#isNewAt(at)) return this.#stop();
      const flow = isa.flow[run.listing.id(at)];
      if (flow !== Flow.Next) this.#endReplacement(at);
      this.#step(at);
      if (at === site.kept && at === site.last && flow !== Flow.Next) return this.#leave(at);
      if (flow === Flow.End) return this.#stop();
      if (flow === Flow.ConditionalBranch && made === choices.length) {
        this.#pending.push([...choices, true]);
        choices.push(false);
      }
      if (flow === Flow.Branch || (flow === Flow.ConditionalBranch && choices[made++])) {
        const branch = site.branches.get(at);
        if (branch === undefined) return this.#leave(code.position(code.address(at) + branchBytes(code.words[at])));
        if (branch.source !== 0) return this.#leave(branch.to, this.#isNewWay(at, false));
        at = branch.to;
      } else if (at === site.last) return this.#leave(site.end, this.#isNewWay(at, true));
      else at = listing.next(at);
    }
    this.#pending.push([]);
  }

  #isNewWay(from: number, isFall: boolean): boolean {
    return newWaysOf(this.site).some(({ at, falls }) => at === from && falls === isFall);
  }

  #isNewAt(at: number): boolean {
    return this.#seen.size < this.#seen.add(`${at} ${this.#hasRunKept} ${this.run.describe()}`).size;
  }

  #step(at: number): void {
    const { run } = this;
    const { listing, obligations: { unparks } } = run;
    const wasInDetour = run.isInDetour;
    unparks.delete(at);
    // The source's instruction may set other modes of the field that was saved with the banks.
    if (at === this.site.kept) run.savedBanks.clear();
    this.#hasRunKept ||= at === this.site.kept;
    this.check.step(at);
    run.hasReplaced ||= at !== this.site.kept && run.rules === run.replacer;
    if (listing.role(at) !== Role.ReadLane && !(listing.facts(at) & Fact.WritesExec)) return;
    const part = listing.role(at) === Role.ReadLane ? `${unparks.has(at)}` : `${wasInDetour} ${run.isInDetour}`;
    this.#parts.set(at, (this.#parts.get(at) ?? new Set<string>()).add(part));
  }

  /** A built-in replacement is straight-line, and must be whole each time that a path runs it. */
  #endReplacement(onward: number): void {
    const { run, run: { state } } = this;
    if (!run.hasReplaced) return;
    checkReplacement(run, onward);
    run.hasReplaced = false;
    run.effects = run.effectTraits = 0;
    state.settle(Usage.Result);
  }

  /** Which banks a new way needs is not for the site to say. */
  #leave(onward: number, isNewWay: boolean = false): void {
    const { run, run: { state } } = this;
    if (isNewWay) run.expectedMode = run.mode;
    else if (!this.#hasRunKept && this.#mustSetBanks) {
      run.expectedMode = modeAfter(run.listing, run.mode, this.site.kept);
    }
    this.#endReplacement(onward);
    for (const register of this.check.finish(onward) ?? []) this.#saved.add(register);
    for (const register of state.listed.subarray(0, state.listedCount)) {
      if (state.usage[register] & Usage.Used) this.#used.add(register);
    }
  }

  /** Ends a path after which no code runs. It need put nothing back, but what it has used must be there. */
  #stop(): void {
    const { run } = this;
    for (const spill of run.spills.values()) spill.isReloaded = true;
    run.state.settle(AWAITS);
    run.suspended = 0;
    run.descriptorIsFresh = run.hasReplaced = false;
    this.#leave(NOWHERE, true);
  }
}
