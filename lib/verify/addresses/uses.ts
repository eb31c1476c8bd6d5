/**
 * Finds the loads and stores that an address of code reaches. What is read from the code must be what it was. An
 * address that moved, or that has an unknown index, must not be read through or stored with an offset.
 *
 * @module
 */

import { ALL_LANES, isStackPlace, lanesAfter, type MemoryAccess, type Move } from "../../isa/data_flow.ts";
import { Flow } from "../../isa/types.ts";
import type { Relocation } from "../../object/types.ts";
import { Block } from "../program/graph.ts";
import { type Listing, Mark } from "../program/listing.ts";
import { scalarResult, scalarSource } from "../program/operands.ts";
import { makersOf, type Operand } from "./makers.ts";
import { type Lanes, unseenLanes, type Values } from "./values.ts";

interface Address {
  /** In the old object. `link` is any return address, `table` any function that a relocation names, and `callee` any that a get-pc does. */
  readonly base: number | "link" | "table" | "callee";
  /** How much higher it is in the new object. */
  readonly shift: number;
  /** The sum of the constants that were added, or NaN; and how many there were. */
  readonly offset: number;
  readonly additions: number;
  /** Whether it came from a table. */
  readonly isLoaded?: boolean;
  /** The positions of the additions that went into `base`. */
  readonly terms?: readonly number[];
}

interface Held extends Lanes {
  readonly address: Address;
}

interface Point extends Held {
  readonly block: number;
  readonly at: number;
}

const MAX_ADDITIONS = 4;

export interface AddressUses {
  /** The old addresses that loads are known to read. */
  readonly read: readonly { readonly address: number; readonly size: number }[];
  /** The position of an access that needs all code where it was, or 0. */
  readonly anchor: number;
  /** Whether such an access uses a return address. */
  readonly usesLinks: boolean;
  /** Whether a return address is stored outside the stack frame, where anything may be added to it unseen. */
  readonly storesLinks: boolean;
  /** Whether a pointer from a table is jumped to with a constant added. */
  readonly jumpsToSum: boolean;
  /** The old addresses of code that a function makes, and stores whole outside its stack frame. */
  readonly storedPointers: readonly number[];
}

/** `sums` has the old positions of the additions whose result `References` checks. */
export function findAddressUses(values: Values, sums: ReadonlySet<number>): AddressUses {
  return new Uses(values, sums).find();
}

class Uses {
  readonly #listing: Listing;
  /** For a value at the entry of a function, where it is at the returns. */
  readonly #outputs = new Map<string, Held[]>();
  /** By address, each old relocation and what it became. */
  readonly #relocations: ReadonlyMap<number, readonly [Relocation, Relocation]>;
  readonly #callees = new Set<number>();
  readonly #inTable = new Map<number, boolean>();
  readonly #read: { address: number; size: number }[] = [];
  /** By the position of an addition to a get-pc's result, the old address that it makes. */
  readonly #made = new Map<number, number>();
  /** Where an address of code is stored. All callees share a search, so it does not tell which that is. */
  readonly #stores: Operand[] = [];
  #anchor = 0;
  #usesLinks = false;
  #storesLinks = false;
  #jumpsToSum = false;

  constructor(readonly values: Values, readonly sums: ReadonlySet<number>) {
    const { old, code } = this.#listing = values.listing;
    this.#relocations = new Map(
      old.object.relocations.map((before, n) => [before.address, [before, code.object.relocations[n]]]),
    );
  }

  find(): AddressUses {
    const { values } = this;
    const { old, code, pieces, getPcs } = this.#listing;
    const result = (at: number, base: Address["base"], shift: number): Point => {
      const address = { base, shift, offset: 0, additions: 0 };
      return {
        block: values.graph.blockOf(at),
        at: at + 1,
        place: scalarResult(this.#listing.isa, code.words[at]),
        lanes: ALL_LANES,
        address,
      };
    };
    const points = this.#calls().map((at) => result(at, "link", 0));
    for (const at of getPcs) {
      const before = old.address(pieces.originOf(at));
      points.push(result(at, before + 4, code.address(at) - before));
    }
    const returnsTo = Map.groupBy(
      [...values.callers].flatMap(([entry, calls]) => values.exitsOf(entry).map((exit) => ({ exit, calls }))),
      ({ exit }) => exit,
    );
    this.#follow(
      points,
      (exit, held) =>
        (returnsTo.get(exit) ?? []).flatMap(({ calls }) => calls.flatMap((call) => this.#after(call, held))),
    );
    return {
      read: this.#read,
      anchor: this.#anchor,
      usesLinks: this.#usesLinks,
      storesLinks: this.#storesLinks,
      jumpsToSum: this.#jumpsToSum,
      storedPointers: [...makersOf(values, this.#stores)].flatMap((at) => this.#made.get(at) ?? []),
    };
  }

  #calls(): number[] {
    const { graph } = this.values;
    return Array.from(graph.facts.keys()).filter((block) => graph.facts[block] & Block.Calls).map((b) => graph.last(b));
  }

  /** `atReturn` says where the search goes on from a return. */
  #follow(pending: Point[], atReturn: (exit: number, held: Held) => readonly Point[]): void {
    const { values } = this;
    const { facts } = values.graph;
    const seen = new Map<string, number>();
    for (let point; (point = pending.pop()) !== undefined;) {
      const { block, place, address } = point;
      let lanes = unseenLanes(seen, `${block} ${point.at} ${place} ${keyOf(address)}`, point.lanes);
      for (let at = point.at, end = values.end(block); lanes !== 0 && at < end; at = this.#listing.next(at)) {
        const flow = values.flowThrough(at, place);
        if (flow === undefined) continue;
        this.#jumpsToSum ||= this.#isSumOfPointer(address) && this.#jumpsTo(at, place);
        const made = flow.moves.filter(({ from }) => from === place).flatMap((move) => {
          const sum = this.#moved(at, move, address);
          return sum === undefined ? [] : [{ place: move.to, lanes: lanesAfter(move, lanes), address: sum }];
        });
        if (flow.access !== undefined) made.push(...this.#access(at, flow.access, place, address));
        for (const held of made) pending.push({ ...held, block, at: this.#listing.next(at) });
        lanes &= ~(flow.writes.find((write) => write.place === place)?.kills ?? 0);
      }
      if (lanes === 0) continue;
      const held = { place, lanes, address };
      const isCallers = isStackPlace(place) || lanes !== ALL_LANES;
      for (const output of facts[block] & Block.Calls && !isCallers ? this.#afterCall(block, held) : [held]) {
        pending.push(...this.#after(block, output));
      }
      if (facts[block] & Block.Leaves && !isStackPlace(place)) {
        for (const next of atReturn(block, held)) pending.push(next);
      }
    }
  }

  /** An unknown sum does not count: compiled code makes those of leftovers, on paths that no thread takes. */
  #isSumOfPointer({ base, offset, isLoaded }: Address): boolean {
    return isLoaded === true && this.#isAmongCode(base) && offset !== 0 && !Number.isNaN(offset);
  }

  #jumpsTo(at: number, place: number): boolean {
    const { isa, code } = this.#listing;
    const flow = isa.flow[this.#listing.id(at)];
    return (flow === Flow.IndirectCall || flow === Flow.IndirectJump) && scalarSource(isa, code.words[at], 0) === place;
  }

  #after(block: number, held: Held): Point[] {
    return this.values.successors(block).map((next) => this.#startOf(next, held));
  }

  #startOf(block: number, held: Held): Point {
    return { ...held, block, at: this.values.graph.first(block) };
  }

  /** Of the callees that are not known, those in tables are searched for what they do with their return address. */
  #afterCall(call: number, held: Held): Held[] {
    const { callees, tabled } = this.values;
    const known = callees.get(call);
    if (known !== undefined) return known.flatMap((entry) => this.#outputsOf(entry, held));
    if (held.address.base === "link" && !this.#outputs.has(`tabled ${held.place}`)) {
      this.#outputs.set(`tabled ${held.place}`, []);
      for (const entry of tabled) this.#outputsOf(entry, held);
    }
    return [];
  }

  #outputsOf(entry: number, held: Held): readonly Held[] {
    const key = `${entry} ${held.place} ${keyOf(held.address)}`;
    const known = this.#outputs.get(key);
    if (known !== undefined) return known;
    const outputs = new Map<string, Held>();
    this.#outputs.set(key, []);
    this.#follow([this.#startOf(entry, held)], (_, output) => {
      outputs.set(`${output.place} ${output.lanes} ${keyOf(output.address)}`, output);
      return [];
    });
    this.#outputs.set(key, [...outputs.values()]);
    return this.#outputs.get(key)!;
  }

  /** Undefined if the result is not worth following. */
  #moved(at: number, { amount }: Move, address: Address): Address | undefined {
    const { isa, marks, pieces, old, code } = this.#listing;
    const { base, shift, offset, additions, terms = [] } = address;
    // A call's result is the return address, whatever its target was.
    if (isa.flow[this.#listing.id(at)] === Flow.IndirectCall) return undefined;
    if (marks[at] & Mark.Route) return amount === undefined ? undefined : { ...address, shift: shift + amount };
    // An addition that runs again steps through an array, as an index does.
    if (terms.includes(at)) amount = undefined;
    else if (typeof base === "number" && additions === 0 && this.sums.has(pieces.originOf(at))) {
      if (amount === undefined) return undefined;
      // A literal is the only part of such an addition that a rewrite changes.
      const hasLiteral = this.#listing.next(at) > at + 1;
      const change = hasLiteral ? code.words[at + 1] - old.words[pieces.originOf(at) + 1] | 0 : 0;
      const sum = base + amount - change;
      this.#made.set(at, sum);
      if (old.functionAt(sum)?.address !== sum) {
        return { ...address, base: sum, shift: shift + change, terms: [...terms, at] };
      }
      this.#callees.add(sum);
      return { ...address, base: "callee", shift: 0, terms: undefined };
    }
    if (base === "callee" && this.sums.has(pieces.originOf(at))) return undefined;
    if (!this.#isAmongCode(base) && !this.#isInTable(base as number)) return undefined;
    if (amount === 0) return address;
    // Only the first column of a table is followed, so a constant may not come with an index.
    if (!this.#isAmongCode(base) && additions > 0 && (amount === undefined) !== Number.isNaN(offset)) return undefined;
    if (Number.isNaN(offset)) return address;
    if (additions === MAX_ADDITIONS && !this.#isAmongCode(base)) return undefined;
    if (amount === undefined || additions === MAX_ADDITIONS) return { ...address, offset: NaN, additions: 1 };
    return { ...address, offset: offset + amount | 0, additions: additions + 1 };
  }

  /** Gives the addresses that it loads. */
  #access(at: number, access: MemoryAccess, place: number, address: Address): Held[] {
    const { old } = this.#listing;
    const { base, shift, additions } = address;
    const isAmongCode = this.#isAmongCode(base);
    const mayHaveMoved = isAmongCode && (shift !== 0 || typeof base !== "number");
    this.#storesLinks ||= base === "link" && access.stored.includes(place);
    if (
      isAmongCode && base !== "link" && additions === 0 && access.stored.length > 1 && access.stored.includes(place)
    ) {
      this.#stores.push({ at, place });
    }
    const mayBeAddress = access.stored.length > 1 || !Number.isNaN(address.offset);
    if (mayHaveMoved && additions > 0 && mayBeAddress && access.stored.includes(place)) this.#noteAnchor(at, base);
    if (!access.isGlobal || !access.terms.some((term) => term.place === place)) return [];
    let offset = address.offset + (access.offset ?? NaN);
    const isIndexed = Number.isNaN(offset) || access.terms.length > 1;
    if (mayHaveMoved || (isAmongCode && isIndexed)) this.#noteAnchor(at, base);
    if (!access.reads) return [];

    for (const term of access.terms) {
      offset += term.place !== place ? term.scale * this.#constantAt(at, term.place) : term.scale === 1 ? 0 : NaN;
    }
    for (const start of Number.isNaN(offset) ? [] : this.#oldValues(base)) {
      this.#read.push({ address: start + offset, size: 4 * (access.loaded.length || 4) });
    }
    if (typeof base !== "number") return [];
    return access.loaded.flatMap((loaded, word) => {
      const [before, after] = this.#relocations.get(base + offset + 4 * word) ?? [];
      const isAny = Number.isNaN(offset) && word === 0 && access.loaded.length === 2 && access.offset === 0 &&
        old.holds(this.#relocations.get(base)?.[0].target ?? -1) && (additions === 0 || Number.isNaN(address.offset));
      if (!isAny && before?.target === undefined) return [];
      const target = isAny ? "table" as const : before!.target!;
      const shift = isAny ? 0 : (after?.target ?? 0) - before!.target!;
      return [{
        place: loaded,
        lanes: ALL_LANES,
        address: { base: target, shift, offset: 0, additions: 0, isLoaded: true },
      }];
    });
  }

  #noteAnchor(at: number, base: Address["base"]): void {
    this.#anchor = at;
    this.#usesLinks ||= base === "link";
  }

  #oldValues(base: Address["base"]): number[] {
    const { old, pieces } = this.#listing;
    if (base === "callee") return [...this.#callees];
    if (base === "link") return this.#calls().map((at) => old.address(pieces.originOf(at)) + 4);
    return base === "table"
      ? old.object.relocations.flatMap(({ target = -1 }) => old.holds(target) ? [target] : [])
      : [base];
  }

  /** NaN unless the only way to `at` sets the place to a constant. */
  #constantAt(at: number, place: number): number {
    const { values } = this;
    const { graph } = values;
    const passed = new Set<number>();
    for (let block = graph.blockOf(at); !passed.has(block); at = values.end(block)) {
      passed.add(block);
      while (at > graph.first(block)) {
        const flow = values.flowThrough(at = this.#listing.previous(at), place);
        const write = flow?.writes.find((each) => each.place === place);
        if (write !== undefined) return write.constant ?? NaN;
      }
      const before = values.predecessors(block);
      const isEntry = graph.facts[block] & (Block.StartsKernel | Block.StartsFunction);
      if (before.length !== 1 || isEntry || graph.facts[block = before[0]] & Block.Calls) break;
    }
    return NaN;
  }

  #isAmongCode(base: Address["base"]): boolean {
    return typeof base !== "number" || this.#listing.old.holds(base);
  }

  /** Whether the loader puts an address of code at `address`, or later in the same variable. */
  #isInTable(address: number): boolean {
    const { old } = this.#listing;
    if (this.#relocations.size === 0) return false;
    if (!this.#inTable.has(address)) {
      const variable = old.object.symbols.find((each) =>
        each.kind === "object" && each.address <= address && address < each.address + each.size
      );
      const end = variable ? variable.address + variable.size : address + 1;
      const holdsCode = ({ address: at, target = -1 }: Relocation): boolean =>
        at >= address && at < end && old.holds(target);
      this.#inTable.set(address, old.object.relocations.some(holdsCode));
    }
    return this.#inTable.get(address)!;
  }
}

function keyOf({ base, shift, offset, additions, isLoaded, terms }: Address): string {
  return `${base} ${shift} ${offset} ${additions} ${isLoaded} ${terms}`;
}
