/**
 * The two searches for a borrowed VGPR: forward for a read of what added code left in it, and backward for a load that
 * may still land in it.
 *
 * A write changes only the active lanes. So it ends the forward search only under the EXEC that the added write had,
 * or with every lane on. Under another EXEC it merely covers the damage, until EXEC changes again.
 *
 * @module
 */

import { EXEC_LO } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { Access, effectAccess, effectCount, Trait } from "../../isa/types.ts";
import { FIRST_VGPR } from "../passes.ts";
import { mayOverlap, modeAfter, physical, UNKNOWN_BANK, VGPR_SPACE } from "../program/banks.ts";
import { Fact } from "../program/encodings.ts";
import { Block, type Graph, SHOWS_EVERYTHING } from "../program/graph.ts";
import { type Listing, Mark } from "../program/listing.ts";
import type { Obligations } from "../program/obligations.ts";
import { execHalves, inlineSource, scalarResult, scalarSource } from "../program/operands.ts";
import { Drain, VectorMode } from "../program/rules.ts";
import { agprBaseIn } from "../program/vector_file.ts";
import { modesActingOn } from "../program/vector_modes.ts";
import { isFreeOnReturn } from "../resources/callees.ts";
import type { NamedRegisters } from "./named.ts";
import { Frontier, PagedMarks } from "./search.ts";

/** Every damaged lane is active. */
const ACTIVE = 0;
/** A damaged lane may be active or not. */
const EXPOSED = 1;
/** Only inactive lanes are still damaged. */
const COVERED = 2;
const GONE = -1;
const SEEN = -2;
/** The states of the backward search are those of these that a wait has drained. */
const COUNTERS = Drain.Load | Drain.Lds;
/** During a detour of EXEC, the forward state has the one from before it above these bits, plus 1. */
const INNER_BITS = 2;
const STATES = 16;

/** Beside `Access` bits: the operand is certainly this register. */
const CERTAIN = 8;

export class VectorUses {
  readonly #graph: Graph;
  readonly #named: NamedRegisters;
  readonly #obligations: Obligations;
  readonly #frontier = new Frontier();
  readonly #safe = new PagedMarks(VGPR_SPACE * STATES);
  readonly #quiet = new PagedMarks(VGPR_SPACE * STATES);
  /** Where the last scan of a block found what it looked for. */
  #found = 0;

  constructor(graph: Graph, named: NamedRegisters, obligations: Obligations) {
    this.#graph = graph;
    this.#named = named;
    this.#obligations = obligations;
  }

  /** The positions on a path from `from` to a reader, or to a call or return; undefined if there is none. */
  findRead(register: number, from: number, isExposed: boolean): number[] | undefined {
    const graph = this.#graph;
    const path = this.#search(
      this.#safe,
      register,
      from,
      isExposed ? EXPOSED : ACTIVE,
      (block, state, isFirst, visit) => {
        state = this.#scanForward(register, isFirst ? from : graph.first(block), block, state);
        if (state < 0) return state === SEEN;
        const isShown = graph.facts[block] & SHOWS_EVERYTHING && this.#named.hasVgpr(register);
        if (isShown && !(graph.facts[block] & Block.Leaves && isFreeOnReturn(graph, block, register))) {
          this.#found = graph.last(block);
          return true;
        }
        if (graph.facts[block] & Block.Falls) visit(block + 1, state);
        if (graph.taken[block] >= 0) visit(graph.taken[block], state);
        return false;
      },
    );
    return path && (path.at(-1) === this.#found ? path : [...path, this.#found]);
  }

  /** The positions on a path from a load that may not have landed to `at`; undefined if there is none. */
  findLoad(register: number, at: number): number[] | undefined {
    const graph = this.#graph;
    const path = this.#search(this.#quiet, register, at, 0, (block, state, isFirst, visit) => {
      state = this.#scanBackward(register, block, isFirst ? at : graph.last(block) + 1, state);
      if (state < 0) return state === SEEN;
      if (graph.isFallenInto(block) && !(graph.facts[block - 1] & Block.Calls)) visit(block - 1, state);
      for (let jumper = graph.firstJumper(block); jumper >= 0; jumper = graph.nextJumper(jumper)) visit(jumper, state);
      return false;
    });
    return path && [this.#found, ...path.slice(0, -1).reverse(), ...(path.length === 1 ? [at] : [])];
  }

  /** `expand` looks into one block, and gives true to end the search there. */
  #search(
    marks: PagedMarks,
    register: number,
    from: number,
    state: number,
    expand: (block: number, state: number, isFirst: boolean, visit: (block: number, state: number) => void) => boolean,
  ): number[] | undefined {
    const frontier = this.#frontier;
    frontier.count = 0;
    frontier.add(this.#graph.blockOf(from) * STATES + state, -1);
    let index = 0;
    const visit = (block: number, state: number): void => {
      if (marks.claim(register * STATES + state, block)) frontier.add(block * STATES + state, index);
    };
    for (; index < frontier.count; index++) {
      const item = frontier.items[index];
      if (!expand(Math.floor(item / STATES), item % STATES, index === 0, visit)) continue;
      for (const visited of frontier.items.slice(1, frontier.count)) {
        marks.release(register * STATES + visited % STATES, Math.floor(visited / STATES));
      }
      return frontier.pathTo(index).map((step, place) =>
        place === 0 ? from : this.#graph.first(Math.floor(step / STATES))
      );
    }
    return undefined;
  }

  #scanForward(register: number, from: number, block: number, state: number): number {
    const { listing } = this.#graph;
    const { isa } = listing;
    const { execDetours, unparks } = this.#obligations;
    const agprBase = agprBaseIn(this.#graph, block);
    let mode = this.#graph.modeAt(from);
    let outer = state >> INNER_BITS;
    state -= outer << INNER_BITS;
    for (let at = from, last = this.#graph.last(block); at <= last; at = listing.next(at)) {
      const traits = isa.traits[listing.id(at)];
      const access = traits & Trait.CrossLane && unparks.has(at) ? 0 : this.#access(register, at, mode, agprBase);
      const readsAny = traits & Trait.IndexedVgpr && this.#named.hasVgpr(register);
      if (readsAny || (access & Access.Read && (state !== COVERED || traits & Trait.CrossLane))) {
        this.#found = at;
        return SEEN;
      }
      if ((access & ~Access.Read) === (Access.Write | CERTAIN) && !(traits & Trait.IndexedVgpr)) {
        if (state === ACTIVE || traits & Trait.Matrix) return GONE;
        state = COVERED;
      }
      mode = modeAfter(listing, mode, at);
      if (!(listing.facts(at) & Fact.WritesExec)) continue;
      // With EXEC back as it was, no lane is damaged that was not before.
      if (execDetours.get(at) === true) outer = state + 1;
      else if (outer !== 0 && execDetours.has(at)) {
        [state, outer] = [outer - 1, 0];
        continue;
      }
      if (activatesAll(listing, at)) state = ACTIVE;
      else if (!onlyDeactivates(listing, at) || state === ACTIVE) state = EXPOSED;
    }
    return outer << INNER_BITS | state;
  }

  /** Whatever touched the register last has waited for any earlier load, or the source was wrong already. */
  #scanBackward(register: number, block: number, end: number, state: number): number {
    const { listing } = this.#graph;
    const { isa } = listing;
    const agprBase = agprBaseIn(this.#graph, block);
    let mode = this.#graph.modeOnEntry(block);
    let drained = 0;
    let needed = -1;
    for (let at = this.#graph.first(block); at < end; at = listing.next(at)) {
      const access = this.#access(register, at, mode, agprBase);
      const traits = isa.traits[listing.id(at)];
      if (access & CERTAIN) {
        needed = access & Access.Write && traits & Trait.Loads ? listing.rules.countersOf(listing.id(at)) : 0;
        drained = 0;
        this.#found = at;
      }
      drained |= listing.drains(at) & COUNTERS;
      mode = modeAfter(listing, mode, at);
    }
    state |= drained;
    if (needed >= 0) return needed & ~state ? SEEN : GONE;
    return state === COUNTERS ? GONE : state;
  }

  #access(register: number, at: number, mode: number, agprBase: number): number {
    const { isa, table: { vectorStarts, vectorEffects }, encodingAt, marks } = this.#graph.listing;
    if (marks[at] & Mark.Preserves && this.#obligations.preserved.get(at)!.includes(FIRST_VGPR + register)) return 0;
    const modes = modesActingOn(this.#graph, at, isa.traits[this.#graph.listing.id(at)]);
    let access = 0;
    for (let index = vectorStarts[encodingAt[at]]; index < vectorStarts[encodingAt[at] + 1]; index++) {
      const effect = vectorEffects[index];
      const first = physical(effect, mode, agprBase);
      const isInReach = modes & VectorMode.Indexed && register > first && this.#named.hasVgpr(register);
      if (!isInReach && !mayOverlap(first, effectCount(effect), register, 1)) continue;
      access |= first < UNKNOWN_BANK && modes === 0
        ? effectAccess(effect) | CERTAIN
        : effectAccess(effect) & Access.Read;
    }
    // It keeps the other lanes, so whatever reads those is still found.
    return marks[at] & Mark.Added && isa.roles[this.#graph.listing.id(at)] === Role.WriteLane
      ? access & ~Access.Read
      : access;
  }
}

/** These two are for an instruction that writes EXEC. */
function activatesAll(listing: Listing, at: number): boolean {
  const { isa, code: { words } } = listing;
  const role = listing.role(at);
  const isWhole = role === Role.Move64 || (role === Role.Move32 && execHalves(isa) === 1);
  return isWhole && scalarResult(isa, words[at]) === EXEC_LO && inlineSource(words[at], 0) === -1;
}

function onlyDeactivates(listing: Listing, at: number): boolean {
  const { isa, rules, code: { words } } = listing;
  if (listing.role(at) !== Role.And) return rules.narrowsExec(listing.id(at));
  return [0, 1].some((index) => scalarSource(isa, words[at], index) === scalarResult(isa, words[at]));
}
