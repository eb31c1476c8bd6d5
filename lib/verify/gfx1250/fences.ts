/**
 * Looks for releases and acquires that stop short of their scope on A0.
 *
 * A write that has not reached a scope is followed along every path, through the stages of its life, until a write-back
 * of that scope has been waited for. Once it is complete, no store or atomic of that scope may come first.
 *
 * @module
 */

import { type Isa, Trait } from "../../isa/types.ts";
import { cached } from "../../support/cached.ts";
import { Block, type Graph } from "../program/graph.ts";
import { type Listing, Mark } from "../program/listing.ts";
import { integerSource } from "../program/operands.ts";
import { instructionsOf, regionsOf } from "../program/regions.ts";
import { isCounter } from "./counters.ts";
import { scopeOf } from "./fields.ts";
import { MEMORY_FENCE } from "./passes.ts";

type Report = (at: number, message: string) => void;

const CLUSTER = 1;
const DEVICE = 2;
const SYSTEM = 3;
const SCOPE_NAMES = ["workgroup", "cluster", "device", "system"];

type Stage =
  /** Made before the kernel or function started. */
  | "inherited"
  | "issued"
  /** Issued by a copy from LDS, which has a counter of its own. */
  | "copying"
  /** Complete, and news to the other waves. */
  | "complete"
  /** Complete, and the wave has signalled the workgroup's barrier since. */
  | "signalled"
  /** Complete, and the other waves know of it by other ways than this wave's writes. */
  | "known"
  | "flushing";

/** A wave that writes memory or LDS, signals a barrier, calls or returns hands the write to these. */
type Receiver = "reads" | "barriers" | "entries" | "returns";

const isRead = (name: string): boolean => /^(global|flat|buffer|cluster)_(load|atomic)_/.test(name);
const isWrite = (name: string): boolean => /^(global|flat|buffer|tensor)_(store|atomic)_/.test(name);

/** Of a store or an atomic. */
function returnsValue(listing: Listing, at: number): boolean {
  return !listing.name(at).includes("_store_") && (listing.code.words[at + 1] >>> 20 & 1) === 1;
}

function barrierOf({ code: { words } }: Listing, at: number, name: string): number {
  return name === "s_barrier_wait" ? words[at] << 16 >> 16 : (integerSource(words, at, 0) ?? 0) | 0;
}

function callsOut(graph: Graph, at: number): boolean {
  const block = graph.blockOf(at);
  return graph.last(block) === at && (graph.facts[block] & Block.Calls) !== 0;
}

const ORDERS_MEMORY =
  /^(global|flat|buffer|cluster|tensor|ds|s_wait_(storecnt|tensorcnt|asynccnt|idle)|s_barrier|s_call|s_swap_pc)/;

/** Tells by opcode whether it bears on the order of memory. */
const mattersOf: (isa: Isa) => (id: number) => boolean = cached((isa) => {
  const answers = new Int8Array(isa.opcodeCount);
  return (id) => (answers[id] ||= ORDERS_MEMORY.test(isa.name(id)) ? 1 : -1) > 0;
});

function stepsIn(graph: Graph, block: number): number[] {
  const { listing } = graph;
  const matters = mattersOf(listing.isa);
  const steps: number[] = [];
  for (let at = graph.first(block), last = graph.last(block); at <= last; at = listing.next(at)) {
    if (matters(listing.id(at))) steps.push(at);
  }
  return steps;
}

class WriteSearch {
  /** The flags that a complete write can come to. */
  readonly found = new Set<number>();
  readonly #graph: Graph;
  readonly #blocks: readonly number[];
  readonly #scope: number;
  readonly #hasImports: boolean;
  /** By block, the positions of the instructions that bear on the order of memory. */
  readonly #steps: ReadonlyMap<number, readonly number[]>;
  readonly #seen = new Set<string>();
  /** The block, the first instruction to look at, and the stage there. */
  readonly #work: [number, number, Stage][] = [];

  constructor(graph: Graph, blocks: readonly number[], scope: number, hasImports: boolean) {
    this.#graph = graph;
    this.#blocks = blocks;
    this.#scope = scope;
    this.#hasImports = hasImports;
    this.#steps = new Map(blocks.map((block) => [block, stepsIn(graph, block)]));
    for (const block of blocks) {
      if (graph.facts[block] & (Block.StartsKernel | Block.StartsFunction)) this.#enter(block, "inherited");
    }
    for (const at of this.#allSteps()) {
      for (const stage of this.#origins(at)) this.#startAfter(at, stage);
    }
    for (let item; (item = this.#work.pop()) !== undefined;) this.#follow(...item);
  }

  #allSteps(): number[] {
    return [...this.#steps.values()].flat();
  }

  /** The writes that an instruction makes, or learns of. */
  #origins(at: number): Stage[] {
    const { listing } = this.#graph;
    const { code: { words }, old, pieces, marks } = listing;
    const name = listing.name(at);
    if (this.#hasImports && callsOut(this.#graph, at)) return ["issued", "complete"];
    if (name === "global_inv") {
      const source = marks[at] & Mark.Added ? pieces.originOf(at) : 0;
      const wasNarrow = old.words[source] === words[at] && scopeOf(old.words, source) === CLUSTER;
      return wasNarrow || scopeOf(words, at) === CLUSTER ? ["known"] : [];
    }
    if (!isWrite(name) || scopeOf(words, at) >= this.#scope || isCounter(this.#graph, at)) return [];
    if (name.endsWith("_from_lds") || name.includes("_async_")) return ["copying"];
    // A result may arrive with no wait for stores.
    return [returnsValue(listing, at) ? "complete" : "issued"];
  }

  #isNew(key: string): boolean {
    return this.#seen.size < this.#seen.add(key).size;
  }

  #enter(block: number, stage: Stage): void {
    if (this.#isNew(`${block} ${stage}`)) this.#work.push([block, this.#graph.first(block), stage]);
  }

  #startAfter(at: number, stage: Stage): void {
    this.#work.push([this.#graph.blockOf(at), this.#graph.listing.next(at), stage]);
  }

  #follow(block: number, from: number, first: Stage): void {
    const graph = this.#graph;
    const { listing } = graph;
    const last = graph.last(block);
    let stage: Stage | undefined = first;
    for (const at of this.#steps.get(block)!) {
      if (at >= from && (stage = this.#step(at, stage)) === undefined) return;
    }
    const facts = graph.facts[block];
    const isReturn = listing.name(last) === "s_set_pc_i64" && (listing.code.words[last] & 0xff) === 30;
    if (facts & Block.Leaves) this.#handTo("returns", stage);
    if (facts & (Block.Calls | Block.Leaves) && !isReturn) this.#handTo("entries", stage);
    if (facts & Block.Falls) this.#enter(block + 1, stage);
    if (graph.taken[block] >= 0) this.#enter(graph.taken[block], stage);
  }

  /** The stage after an instruction; undefined if the write needs no more following. */
  #step(at: number, stage: Stage): Stage | undefined {
    const { listing } = this.#graph;
    const { words } = listing.code;
    const name = listing.name(at);
    if (isCounter(this.#graph, at)) return stage;
    const waitsForCopies = name === "s_wait_tensorcnt" || name === "s_wait_asynccnt";
    if (stage === "copying") {
      if (waitsForCopies) this.#startOnce(at, "complete");
      return name === "s_wait_idle" ? "complete" : stage;
    }
    if (waitsForCopies) return stage;
    const isComplete = stage !== "inherited" && stage !== "issued";
    if (name.startsWith("global_wb")) {
      return scopeOf(words, at) < this.#scope ? stage : isComplete ? "flushing" : undefined;
    }
    if (name.startsWith("s_wait_")) {
      const left = name === "s_wait_idle" ? 0 : words[at] >>> (name.endsWith("_dscnt") ? 8 : 0) & 0x3f;
      if (stage === "inherited") return name === "s_wait_idle" ? stage : "known";
      if (stage === "issued" && left > 0) this.#startOnce(at, "complete");
      return left > 0 ? stage : stage === "issued" ? "complete" : stage === "flushing" ? undefined : stage;
    }
    if (name.startsWith("s_barrier_signal") && isComplete) {
      this.#handTo("barriers", "known");
      return stage === "complete" && barrierOf(listing, at, name) === -1 ? "signalled" : stage;
    }
    if (name === "s_barrier_wait") {
      return stage === "signalled" && barrierOf(listing, at, name) === -1 ? "known" : stage;
    }
    const isForeign = this.#hasImports && callsOut(this.#graph, at);
    if (isForeign || (isWrite(name) && scopeOf(words, at) >= this.#scope)) {
      if (isComplete || (isForeign && stage === "issued")) return void this.found.add(at);
      return isForeign ? undefined : stage;
    }
    const writesLds = name.startsWith("ds_") && listing.isa.traits[listing.id(at)] & Trait.Stores;
    if ((stage === "complete" || stage === "signalled") && (writesLds || isWrite(name))) this.#handTo("reads", "known");
    return stage;
  }

  #startOnce(at: number, stage: Stage): void {
    if (this.#isNew(`after ${at} ${stage}`)) this.#startAfter(at, stage);
  }

  #handTo(receiver: Receiver, stage: Stage): void {
    if (!this.#isNew(`${receiver} ${stage}`)) return;
    const graph = this.#graph;
    const { listing } = graph;
    if (receiver === "entries" || receiver === "returns") {
      for (const block of this.#blocks) {
        const facts = graph.facts[block];
        if (receiver === "entries" && facts & Block.StartsFunction) this.#enter(block, stage);
        if (receiver === "returns" && facts & Block.Calls && facts & Block.Falls) this.#enter(block + 1, stage);
      }
      return;
    }
    for (const at of this.#allSteps()) {
      const name = listing.name(at);
      const readsLds = name.startsWith("ds_") && listing.isa.traits[listing.id(at)] & Trait.Loads;
      const reads = readsLds || (isRead(name) && (!isWrite(name) || returnsValue(listing, at)));
      if (receiver === "barriers" ? name === "s_barrier_wait" : reads) this.#startAfter(at, stage);
    }
  }
}

/** The widest scope from which some blocks can learn that a release has happened; 0 if they show no way to. */
function widestRead(graph: Graph, blocks: readonly number[], hasImports: boolean): number {
  const { listing } = graph;
  const { words } = listing.code;
  const matters = mattersOf(listing.isa);
  let widest = 0;
  for (const at of instructionsOf(graph, blocks)) {
    if (!matters(listing.id(at)) && !(listing.isa.traits[listing.id(at)] & Trait.Smem)) continue;
    const name = listing.name(at);
    if (hasImports && callsOut(graph, at)) return SYSTEM;
    if (isCounter(graph, at)) continue;
    if (isRead(name)) widest = Math.max(widest, scopeOf(words, at));
    else if (/^s_(buffer_)?load_/.test(name)) widest = Math.max(widest, words[at] >>> 21 & 3);
    else if (name === "s_barrier_wait" && barrierOf(listing, at, name) === -3) widest = Math.max(widest, CLUSTER);
  }
  return widest;
}

/** `scoped` are the vector memory and tensor instructions whose scope is wider than a workgroup. */
export function checkFences(graph: Graph, scoped: readonly number[], report: Report): void {
  const { listing } = graph;
  const { words } = listing.code;
  const hasImports = listing.old.object.relocations.some(({ target }) => target === undefined);
  const byBlock = Map.groupBy(
    scoped.filter((at) =>
      listing.name(at) === "global_inv" || (isWrite(listing.name(at)) && scopeOf(words, at) >= DEVICE)
    ),
    (at) => graph.blockOf(at),
  );
  if (byBlock.size === 0 && !hasImports) return;
  for (const blocks of regionsOf(graph)) {
    const own = blocks.flatMap((block) => byBlock.get(block) ?? []);
    const invalidates = own.filter((at) => listing.name(at) === "global_inv");
    // With no flag in sight, a kernel that is all there is may acquire from anywhere.
    const isAlone = blocks.every((block) =>
      !(graph.facts[block] & (Block.Calls | Block.Leaves | Block.StartsFunction))
    );
    const needed = invalidates.length > 0 ? widestRead(graph, blocks, hasImports) || (isAlone ? SYSTEM : 0) : 0;
    for (const at of invalidates) {
      const isWidened = listing.marks[at] & Mark.Added && listing.pieces.passes[
            listing.pieces.pass(listing.pieces.find(at))
          ] === MEMORY_FENCE;
      if (scopeOf(words, at) >= needed || (scopeOf(words, at) !== CLUSTER && !isWidened)) continue;
      report(at, `global_inv may acquire from the ${SCOPE_NAMES[needed]}, and has a narrower scope`);
    }
    const flags = new Set<number>();
    for (const scope of [SYSTEM, DEVICE]) {
      if (!hasImports && !own.some((at) => scopeOf(words, at) >= scope && isWrite(listing.name(at)))) continue;
      for (const at of new WriteSearch(graph, blocks, scope, hasImports).found) {
        if (flags.has(at)) continue;
        flags.add(at);
        report(at, `${listing.name(at)} may release to the ${SCOPE_NAMES[scope]}, with no global_wb before it`);
      }
    }
  }
}
