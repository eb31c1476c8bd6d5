/**
 * What a rewrite changed, site by site, read from the rewritten object alone.
 *
 * @module
 */

import { SCC } from "../isa/registers.ts";
import { Role } from "../isa/roles.ts";
import { Flow, Trait } from "../isa/types.ts";
import type { Provenance } from "../object/provenance.ts";
import { BUILT_IN_PASSES } from "../passes/list.ts";
import type { CodeView } from "./code_view.ts";
import { Originals, originAt } from "./origins.ts";
import { type Path, Paths, type PathStart, type Step, stepsOf } from "./paths.ts";
import { FIRST_AGPR, isGeneral, registerNames, type RegisterUses, registerUses } from "./registers.ts";

export interface ChangedSite {
  /** In the source. */
  readonly address: number;
  /** The source's instruction. Undefined if the provenance does not hold it. */
  readonly instruction: string | undefined;
  /** Whether that instruction is still among the new ones. */
  readonly isKept: boolean;
  readonly passes: readonly string[];
}

export interface Borrowing {
  readonly registers: string;
  /**
   * `scratch`: added code writes them, and the original instruction does not name them. `written` is the same for a
   * user's pass, where that may be the purpose.
   */
  readonly use: "scratch" | "written" | "jump in" | "jump back";
  /** The new address of the instruction after which the code must do without their old value. */
  readonly until: number;
  /** The source address of the site whose scratch they are. */
  readonly site?: number;
  /** Set if the added code saves them first and restores them last, so that nothing does without them. */
  readonly isRestored?: true;
}

/** One site, or one trampoline with all of its sites. A trampoline with none only makes room for other routes. */
export interface Change extends Path {
  readonly kernel: string;
  /** In the source. */
  readonly address: number;
  /** A trampoline is named by its way in: one `branch`, a chain of `islands`, `set-pc`, or a branch to a `gateway`. */
  readonly placement: "in-place" | "relocated" | "branch" | "islands" | "set-pc" | "gateway";
  readonly sites: readonly ChangedSite[];
  readonly borrowed: readonly Borrowing[];
}

export class Changes {
  readonly paths: Paths;
  readonly #originals: Originals;

  /** `view` is the rewritten object. */
  constructor(readonly view: CodeView, readonly provenance: Provenance) {
    this.paths = new Paths(view, provenance);
    this.#originals = new Originals(view.program.table, provenance);
  }

  /** In the source's order. `isWanted` is asked about the new address at which each starts. */
  all(isWanted: (address: number) => boolean = () => true): Generator<Change> {
    return this.from(this.paths.starts.filter(({ address }) => isWanted(address)));
  }

  *from(starts: readonly PathStart[]): Generator<Change> {
    for (const [start, path] of this.paths.from(starts)) yield this.#describe(start, path);
  }

  /** The change that has an instruction at a new address. */
  holding(address: number): Change | undefined {
    const origin = originAt(this.provenance, address);
    if (origin.kind === "fill") return undefined;
    // The way out by a taken branch may lead anywhere.
    const others = origin.kind === "route" ? this.paths.starts.filter(({ isTrampoline }) => isTrampoline) : [];
    for (const [start, path] of this.paths.from([...this.paths.startsNear(origin.source), ...others])) {
      if (stepsOf(path).some((step) => step.address === address)) return this.#describe(start, path);
    }
    return undefined;
  }

  #describe(start: PathStart, path: Path): Change {
    const sites: ChangedSite[] = [];
    const borrowed = this.#borrowedBy(path.entry, "jump in");
    const bySource = Map.groupBy(path.body, ({ origin }) => origin.kind === "fill" ? -1 : origin.source);
    for (const [address, steps] of bySource) {
      const passes = new Set(steps.flatMap(({ origin }) => origin.kind === "added" ? origin.pass : []));
      if (passes.size === 0) continue;
      const kept = steps.find(({ origin }) => origin.kind === "original");
      const instruction = kept?.text ?? this.#originals.text(address, this.#bankModeAt(steps[0].address));
      sites.push({ address, instruction, isKept: kept !== undefined, passes: [...passes] });
      borrowed.push(...this.#scratchOf(address, steps));
    }
    for (const exit of path.exits) borrowed.push(...this.#borrowedBy(exit, "jump back"));
    const kernel = this.view.ownerAt(start.address);
    return { kernel, address: start.source, placement: this.#placementOf(start, path), sites, ...path, borrowed };
  }

  #placementOf({ address, source, isTrampoline }: PathStart, { entry }: Path): Change["placement"] {
    if (!isTrampoline) return address === source ? "in-place" : "relocated";
    const flows = entry.map((step) => this.view.flowAt(step.address));
    const branches = flows.filter((flow) => flow === Flow.Branch).length;
    if (flows.includes(Flow.IndirectJump)) return branches > 0 ? "gateway" : "set-pc";
    return branches > 1 ? "islands" : "branch";
  }

  #borrowedBy(route: readonly Step[], use: Borrowing["use"]): Borrowing[] {
    const written = route.flatMap((step) => this.#usesAt(step.address).writes)
      .filter((register) => isGeneral(register) || register === SCC);
    return registerNames(written).map((registers) => ({ registers, use, until: route.at(-1)!.address }));
  }

  #scratchOf(site: number, steps: readonly Step[]): Borrowing[] {
    const encoding = this.#originals.encodingAt(site);
    if (encoding === undefined) return [];
    const { reads, writes } = registerUses(this.view.program.table, encoding, this.#bankModeAt(steps[0].address));
    const named = new Set([...reads, ...writes]);
    const byUse = Map.groupBy(
      steps.filter(({ origin }) => origin.kind === "added"),
      ({ origin }) =>
        BUILT_IN_PASSES.some(({ name }) => "pass" in origin && name === origin.pass) ? "scratch" : "written",
    );
    return [...byUse].flatMap(([use, added]) => {
      const written = new Set(added.flatMap((step) => this.#usesAt(step.address).writes));
      const own = [...written].filter((register) => isGeneral(register) && !named.has(register));
      const restored = this.#restoredBy(added);
      const loans = (registers: number[], more: Pick<Borrowing, "isRestored">): Borrowing[] =>
        registerNames(registers).map((registers) => ({ registers, use, until: steps.at(-1)!.address, site, ...more }));
      return [
        ...loans(own.filter((register) => !restored.has(register)), {}),
        ...loans(own.filter((register) => restored.has(register)), { isRestored: true }),
      ];
    });
  }

  /** The registers that are copied to memory, a lane or an AGPR before any write, and whose last write is such a copy back. */
  #restoredBy(steps: readonly Step[]): Set<number> {
    const { isa, table } = this.view.program;
    const [changed, saved, restored] = [new Set<number>(), new Set<number>(), new Set<number>()];
    const isAgpr = (register: number): boolean => register >= FIRST_AGPR;
    for (const { address } of steps) {
      const { traits, role } = isa.opcode(table.ids[this.view.encodingAt(address)]);
      const { reads, writes } = this.#usesAt(address);
      const saves = traits & Trait.Stores || role === Role.WriteLane || writes.some(isAgpr);
      const restores = traits & Trait.Loads || role === Role.ReadLane || reads.some(isAgpr);
      for (const register of saves ? reads : []) if (!changed.has(register)) saved.add(register);
      for (const register of writes) {
        changed.add(register);
        if (restores && saved.has(register)) restored.add(register);
        else restored.delete(register);
      }
    }
    return restored;
  }

  #bankModeAt(address: number): number {
    const index = this.view.indexAt(address);
    return index < 0 ? 0 : this.view.bankModeOf(index);
  }

  #usesAt(address: number): RegisterUses {
    return registerUses(this.view.program.table, this.view.encodingAt(address), this.#bankModeAt(address));
  }
}
