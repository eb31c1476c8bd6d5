/**
 * Looks for a jump or call whose target is the result of arithmetic, as when an offset is added to a return address or
 * to a pointer from a table. Such a jump may land on any instruction, so every one must still be entered where it was.
 *
 * @module
 */

import { ALL_LANES, isScalarPlace, isStackPlace, lanesBefore, type MemoryAccess } from "../../isa/data_flow.ts";
import { Role } from "../../isa/roles.ts";
import { Flow, Trait } from "../../isa/types.ts";
import { Block } from "../program/graph.ts";
import { Mark } from "../program/listing.ts";
import { scalarSource } from "../program/operands.ts";
import { type Lanes, unseenLanes, type Values } from "./values.ts";

interface Held extends Lanes {
  /** `vector` once the value has been each thread's own, and `computed` behind arithmetic on such a value. */
  readonly way: "scalar" | "vector" | "computed";
}

/** Just before the instruction at `at`, or at the end of the block. */
interface Point extends Held {
  readonly block: number;
  readonly at: number;
}

export interface JumpTargets {
  readonly areComputed: boolean;
  /** Whether one may come from memory other than a known word of the stack frame. */
  readonly areLoaded: boolean;
}

/** `sums` has the old positions of the additions whose result `References` checks. */
export function findJumpTargets(values: Values, sums: ReadonlySet<number>): JumpTargets {
  const { graph, listing: { isa, code } } = values;
  const targets: Point[] = [];
  for (let block = 0; block < graph.count; block++) {
    const at = graph.last(block);
    const flow = isa.flow[values.listing.id(at)];
    if (flow !== Flow.IndirectCall && (flow !== Flow.IndirectJump || graph.taken[block] >= 0)) continue;
    targets.push({ block, at, place: scalarSource(isa, code.words[at], 0), lanes: ALL_LANES, way: "scalar" as const });
  }
  const search = new Definitions(values, sums);
  search.follow(targets, (entry, held) => (values.callers.get(entry) ?? []).map((call) => search.endOf(call, held)));
  return { areComputed: search.foundArithmetic, areLoaded: search.foundLoad };
}

function isPerThread({ place, lanes }: Lanes): boolean {
  return !isScalarPlace(place) && lanes === ALL_LANES;
}

class Definitions {
  foundArithmetic = false;
  foundLoad = false;
  /** For a place at the returns of a function, the places at its entry that it may be a copy of. */
  readonly #inputs = new Map<string, Held[]>();
  /** By the origin of their address, the words that stores write. */
  #stores: Map<string, Point[]> | undefined;

  constructor(readonly values: Values, readonly sums: ReadonlySet<number>) {}

  endOf(block: number, { place, lanes, way }: Held): Point {
    return { block, at: this.values.end(block), place, lanes, way };
  }

  /** `atEntry` says where the search goes on from the start of a function. */
  follow(points: Point[], atEntry: (entry: number, held: Held) => Point[]): void {
    const { listing, graph } = this.values;
    this.#walkBack(points, (at, { block, place, way }, source) => {
      const { moves, access } = this.values.flowAt(at);
      if (source === "loaded") {
        this.foundLoad = true;
        if (way !== "computed") return this.#storesRead(at, place);
        this.foundArithmetic ||= access !== undefined && access.loaded.length > 1 &&
          access.loaded.indexOf(place) % 2 === 0;
        return [];
      }
      const makesAddress = (listing.isa.traits[listing.id(at)] & Trait.ReadsPc) !== 0 ||
        (listing.marks[at] & Mark.Route) !== 0 || this.sums.has(listing.pieces.originOf(at));
      // A VGPR may hold a leftover on a path that no thread takes, so what is behind one must start from an address.
      this.foundArithmetic ||= way === (makesAddress ? "computed" : "scalar");
      return makesAddress ? [] : moves.filter(({ to }) => to === place)
        .map(({ from }) => ({ block, at, place: from, lanes: ALL_LANES, way: "computed" }));
    }, (block, held) => {
      const isEntry = graph.facts[block] & Block.StartsFunction && !isStackPlace(held.place);
      const earlier = this.#waysInto(block, held).flatMap((before) => this.#beforeCall(before, held));
      return isEntry ? earlier.concat(atEntry(block, held)) : earlier;
    });
  }

  /** Follows copies backwards. The callbacks give further points, at a definition and at the start of a block. */
  #walkBack(
    pending: Point[],
    atDefinition: (at: number, point: Point, source: "loaded" | "other") => readonly Point[],
    atStart: (block: number, held: Held) => readonly Point[],
  ): void {
    const { values } = this;
    const seen = new Map<string, number>();
    for (let point; (point = pending.pop()) !== undefined && !this.foundArithmetic;) {
      const { block, place } = point;
      const way = point.way === "scalar" && isPerThread(point) ? "vector" : point.way;
      let lanes = unseenLanes(seen, `${block} ${point.at} ${place} ${way}`, point.lanes);
      for (let at = point.at; lanes !== 0 && at > values.graph.first(block);) {
        const flow = values.flowThrough(at = values.listing.previous(at), place);
        const write = flow?.writes.find((each) => each.place === place);
        if (write === undefined) continue;
        if (write.source !== "moved") pending.push(...atDefinition(at, { ...point, way }, write.source));
        else {
          for (const move of flow!.moves) {
            if (move.to === place) pending.push({ block, at, place: move.from, lanes: lanesBefore(move, lanes), way });
          }
        }
        lanes &= ~write.kills;
      }
      if (lanes !== 0) { for (const next of atStart(block, { place, lanes, way })) pending.push(next); }
    }
  }

  /** A loop that ends by testing EXEC may go round for other threads, so a thread's value does not come that way. */
  #waysInto(block: number, held: Held): number[] {
    const { graph, listing } = this.values;
    const source = (at: number): number => listing.pieces.originOf(at);
    return this.values.predecessors(block).filter((before) =>
      !isPerThread(held) || listing.role(graph.last(before)) !== Role.BranchIfExec ||
      source(graph.last(before)) < source(graph.first(block))
    );
  }

  /** Where a value that leaves a block was before any callee ran. What an unknown callee returns is not followed. */
  #beforeCall(block: number, held: Held): Point[] {
    const isCallers = isStackPlace(held.place) || held.lanes !== ALL_LANES;
    if (isCallers || !(this.values.graph.facts[block] & Block.Calls)) return [this.endOf(block, held)];
    return (this.values.callees.get(block) ?? []).flatMap((entry) => this.#inputsOf(entry, held))
      .map((input) => this.endOf(block, input));
  }

  #inputsOf(entry: number, held: Held): readonly Held[] {
    const key = `${entry} ${held.place} ${held.way}`;
    const known = this.#inputs.get(key);
    if (known !== undefined) return known;
    const inputs: Held[] = [];
    this.#inputs.set(key, inputs);
    this.follow(this.values.exitsOf(entry).map((exit) => this.endOf(exit, held)), (block, input) => {
      if (block === entry) inputs.push(input);
      return [];
    });
    return inputs;
  }

  #storesRead(at: number, place: number): readonly Point[] {
    const { access } = this.values.flowAt(at);
    if (!access?.isGlobal) return [];
    return (this.#stores ??= this.#listStores()).get(this.#wordName(at, access, access.loaded.indexOf(place))) ?? [];
  }

  #listStores(): Map<string, Point[]> {
    const { graph, listing } = this.values;
    const stores = new Map<string, Point[]>();
    for (let block = 0; block < graph.count; block++) {
      for (let at = graph.first(block); at <= graph.last(block); at = listing.next(at)) {
        const access = listing.isa.traits[listing.id(at)] & Trait.Stores ? this.values.flowAt(at).access : undefined;
        // Only a store of two words or more can hold a whole address.
        if (!access?.isGlobal || access.stored.length < 2) continue;
        access.stored.forEach((place, word) => {
          if (word % 2 !== 0) return;
          const name = this.#wordName(at, access, word);
          stores.set(name, [...stores.get(name) ?? [], { block, at, place, lanes: ALL_LANES, way: "scalar" as const }]);
        });
      }
    }
    return stores;
  }

  /** The same for two words of memory if the same instructions made their addresses. */
  #wordName(at: number, { terms, offset = 0 }: MemoryAccess, word: number): string {
    const { graph } = this.values;
    const origins = new Set<string>();
    const points = terms.map(({ place }) => ({
      block: graph.blockOf(at),
      at,
      place,
      lanes: ALL_LANES,
      way: "scalar" as const,
    }));
    this.#walkBack(points, (maker, { place }) => (origins.add(`${maker}:${place}`), []), (block, held) => {
      if (graph.facts[block] & (Block.StartsKernel | Block.StartsFunction)) origins.add(`entry ${block}:${held.place}`);
      return this.#waysInto(block, held).map((before) => this.endOf(before, held));
    });
    return `${origins.size > 0 ? [...origins].sort() : at} ${offset + 4 * word}`;
  }
}
