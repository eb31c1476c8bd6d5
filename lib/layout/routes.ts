/**
 * Plans every trampoline of an object before a byte is written. Each site takes the first of these that works:
 *
 * 1. `padding`: the body goes into free space within a branch's reach.
 * 2. `near-pool`: the body goes into the pool, at the start of the appended code, within reach.
 * 3. `set-pc`: far jumps through register pairs, from a window widened to hold one.
 * 4. `gateway`: the same, but the jump in stands in free space nearby.
 * 5. `islands`: chains of short branches, one private slot for each 128 KiB each way. No register is needed.
 *
 * Where free space runs out, a window is opened on the way just for the room that it leaves, and is routed in its turn.
 * Chains that go deep into the pool need slots there too, so the caller sets some aside, and asks again with more if they
 * were too few.
 *
 * Islands cannot cross more than 128 KiB of data or of a hole, and a stretch of 128 KiB has slots for some thousands of
 * sites at most.
 *
 * @module
 */

import type { Program } from "../analysis/program.ts";
import { SCC } from "../isa/registers.ts";
import { BRANCH_BYTES, BRANCH_REACH } from "../isa/scalar_operands.ts";
import { Flow } from "../isa/types.ts";
import { entryOf } from "../support/cached.ts";
import { Wait } from "../target/target.ts";
import type { Choices } from "./choices.ts";
import { FarJumps, type FarWindow } from "./far_jumps.ts";
import type { FreeSpace } from "./free_space.ts";
import { branchesIn, isInside, type Patch, type Placed, type SitePlacement, type Stretch } from "./patches.ts";
import { type LentSgprs, SGPR_SOURCES, type SgprLender } from "./sgpr_policy.ts";
import type { Windows } from "./windows.ts";

/** A distance that a branch covers in either direction. */
const REACH = BRANCH_REACH - 2 * BRANCH_BYTES;
/** The pool has slots set aside this often. */
export const RESERVE_SPACING = BRANCH_REACH / 4;
/** Sites this many instructions apart share a window, as a jump costs more than moving a few instructions. */
const MERGE_GAP = 4;
const MAX_MERGED_BYTES = 2048;
/** An opened window must leave more slots than its own route takes. */
const MIN_OPENED_BYTES = 4 * BRANCH_BYTES;

/** Short branches through `hops`, in order; then, if there is a pair, a far jump. */
export interface Route {
  readonly hops: readonly number[];
  readonly pair: LentSgprs | undefined;
}

/** The ways into a body and out of it. Trampolines with equal ones mostly share one value. */
export interface Routes extends Placed {
  readonly entry: Route;
  /** In the order of `Windows.exits`. */
  readonly exits: readonly Route[];
}

/** It is its own window. */
export interface Trampoline extends Stretch {
  body: number;
  readonly routes: Routes;
}

/** Why a site has no route. */
export interface Failure {
  readonly patch: Patch;
  readonly cause: "no-pair" | "no-gateway" | "no-islands" | "relative-jump" | "fixed-neighbour" | "too-long";
  /** Whether the `dead-pair` policy would find pairs. */
  readonly hasDeadPairs?: boolean;
  /** Why the neighbour is fixed. */
  readonly pin?: string;
}

const ALL_WAITS = Object.values(Wait).reduce((all: number, wait) => all | wait, 0);
const DIRECT: Route = { hops: [], pair: undefined };

function routesOf(placement: SitePlacement, entry: Route, exits: readonly Route[]): Routes {
  return { placement, jumpRegisters: [entry, ...exits].flatMap(({ pair }) => pair ?? []), entry, exits };
}

/** A number that tells one choice of two pairs from any other. */
function pairsKey(entry: LentSgprs, exit: LentSgprs): number {
  const numberOf = ({ first, source, waits }: LentSgprs): number =>
    (first * SGPR_SOURCES.length + SGPR_SOURCES.indexOf(source)) * (ALL_WAITS + 1) + waits;
  return numberOf(entry) * SCC * SGPR_SOURCES.length * (ALL_WAITS + 1) + numberOf(exit);
}

function trampolineOf({ first, end, block }: Stretch, body: number, routes: Routes): Trampoline {
  return { first, end, block, body, routes };
}

export class Router {
  readonly trampolines: Trampoline[] = [];
  readonly failures: Failure[] = [];
  poolEnd: number;
  /** Whether a chain failed where more slots in the pool might have saved it. */
  wantsMoreReserve = false;
  readonly #far: FarJumps;
  /** Those whose bodies have no address yet. */
  readonly #farTrampolines: Trampoline[] = [];
  /** Routes without hops: the near ones by their number of exits, and far ones with one exit by `pairsKey`. */
  readonly #shared = { "padding": [] as Routes[], "near-pool": [] as Routes[], "set-pc": new Map<number, Routes>() };
  readonly #chained: { window: Stretch; patch: Patch }[] = [];
  readonly #reserves: number[] = [];
  #nextReserve: number;

  constructor(
    readonly program: Program,
    readonly windows: Windows,
    readonly free: FreeSpace,
    lender: SgprLender,
    readonly poolStart: number,
    readonly reserveBytes: number,
    /** Whether bodies must stay out of the old code, where debug data that cannot change would misname them. */
    readonly keepsBodiesInPool: boolean,
  ) {
    this.#far = new FarJumps(program, windows, lender);
    this.poolEnd = this.#nextReserve = poolStart;
  }

  /** `patches` are those that need a trampoline, in address order: the lowest have the least of the pool in reach. */
  plan(patches: readonly Patch[]): void {
    for (let n = 0; n < patches.length; n++) {
      if (!this.windows.isTaken(patches[n].first)) this.#route(this.#windowFrom(patches, n), patches[n]);
    }
    // Chains add jobs as they open windows.
    for (let n = 0; n < this.#chained.length && this.failures.length === 0; n++) this.#chain(this.#chained[n]);
    this.#releaseReserves();
    // These reach any address, so they go last.
    const { farJump } = this.program.target.emit;
    for (const trampoline of this.#farTrampolines) {
      trampoline.body = this.poolEnd;
      this.trampolines.push(trampoline);
      this.poolEnd += this.windows.codeBytes(trampoline);
      for (const { pair } of trampoline.routes.exits) this.poolEnd += farJump.bytes(pair!.waits, false);
    }
  }

  #windowFrom(patches: readonly Patch[], n: number): Stretch {
    const { windows } = this;
    const { choices, block } = patches[n];
    let window = windows.around(patches[n]);
    for (n++; n < patches.length && patches[n].block === block; n++) {
      if (patches[n].end <= window.end) continue;
      if (patches[n].first > window.end + MERGE_GAP || patches[n].choices !== choices) break;
      let wider: Stretch | undefined = window;
      while (wider !== undefined && wider.end < patches[n].end) wider = windows.widenedForwards(wider);
      if (wider === undefined || windows.bytes(wider) > MAX_MERGED_BYTES) break;
      window = wider;
    }
    return window;
  }

  #route(window: Stretch, patch: Patch): void {
    const { farJump, sgprPolicy } = patch.choices;
    if (this.program.isa.flow[this.program.ids[window.end - 1]] === Flow.RelativeJump) {
      return this.#fail(window, { patch, cause: "relative-jump" });
    }
    const pin = this.windows.pinOf(window);
    if (pin !== undefined) return this.#fail(window, { patch, cause: "fixed-neighbour", pin });
    if (!this.#branchesReach(window)) return this.#fail(window, { patch, cause: "too-long" });
    if (this.#placeNear(window)) return;
    const found = farJump === "islands" ? undefined : this.#far.find(window, sgprPolicy);
    if (found !== undefined && this.#placeFar(found, patch.choices)) return;
    if (farJump !== "set-pc") return this.#queueChain(window, patch);
    if (found !== undefined) return this.#fail(found.window, { patch, cause: "no-gateway" });
    const hasDeadPairs = sgprPolicy !== "dead-pair" && this.#far.find(window, "dead-pair") !== undefined;
    this.#fail(window, { patch, cause: "no-pair", hasDeadPairs });
  }

  /** Whether the branches of a body surely reach its other instructions, and the jumps that stand after it. */
  #branchesReach(window: Stretch): boolean {
    if (!branchesIn(this.program, window).some((branch) => branch.index < window.end - 1 || isInside(window, branch))) {
      return true;
    }
    const jumpBytes = this.program.target.emit.farJump.bytes(ALL_WAITS, false);
    return this.windows.codeBytes(window) + this.windows.exits(window).length * jumpBytes <= REACH;
  }

  #fail(window: Stretch, failure: Failure): void {
    this.windows.take(window);
    this.failures.push(failure);
  }

  #placeNear(window: Stretch): boolean {
    const exits = this.windows.exits(window);
    const bytes = this.windows.codeBytes(window) + exits.length * BRANCH_BYTES;
    let lowest = this.windows.start(window);
    let highest = lowest;
    for (const { to } of exits) {
      lowest = Math.min(lowest, this.program.addressOf(to));
      highest = Math.max(highest, this.program.addressOf(to));
    }
    const padding = this.keepsBodiesInPool ? undefined : this.free.take(bytes, highest - REACH, lowest + REACH);
    if (padding === undefined) {
      if (this.poolEnd + bytes > lowest + REACH) return false;
      this.#setReserveAside();
      if (this.poolEnd + bytes > lowest + REACH) return false;
    }
    const body = padding ?? (this.poolEnd += bytes) - bytes;
    const placement = padding === undefined ? "near-pool" : "padding";
    const routes = this.#shared[placement][exits.length] ??= routesOf(placement, DIRECT, exits.map(() => DIRECT));
    this.trampolines.push(trampolineOf(window, body, routes));
    this.#occupy(window, BRANCH_BYTES);
    return true;
  }

  #placeFar(found: FarWindow, choices: Choices): boolean {
    const { window, entryPair: pair, exitPairs, fits } = found;
    const bytes = this.program.target.emit.farJump.bytes(pair.waits, true);
    let hops = DIRECT.hops;
    if (!fits) {
      const start = this.windows.start(window);
      let gateway = this.free.take(bytes, start - REACH, start + REACH);
      // Under `auto` there are islands to fall back on, which disturb less.
      if (gateway === undefined && choices.farJump === "set-pc") {
        this.windows.take(window);
        if (this.#openForGateway(start, choices)) gateway = this.free.take(bytes, start - REACH, start + REACH);
      }
      if (gateway === undefined) return false;
      hops = [gateway];
    }
    const make = (): Routes =>
      routesOf(fits ? "set-pc" : "gateway", { hops, pair }, exitPairs.map((pair) => ({ hops: DIRECT.hops, pair })));
    const isShared = fits && exitPairs.length === 1;
    const routes = isShared ? entryOf(this.#shared["set-pc"], pairsKey(pair, exitPairs[0]), make) : make();
    this.#farTrampolines.push(trampolineOf(window, 0, routes));
    this.#occupy(window, fits ? bytes : BRANCH_BYTES);
    return true;
  }

  #openForGateway(site: number, choices: Choices): boolean {
    const span = REACH - MAX_MERGED_BYTES;
    const window = this.windows.longestBetween(
      site - span,
      site + span,
      BRANCH_BYTES + this.program.target.emit.farJump.bytes(0, true),
    );
    return window !== undefined && (this.#placeNear(window) || this.#placeFarIfItFits(window, choices));
  }

  #placeFarIfItFits(window: Stretch, choices: Choices): boolean {
    const found = this.#far.find(window, choices.sgprPolicy);
    return found !== undefined && found.fits && this.#placeFar(found, choices);
  }

  #queueChain(window: Stretch, patch: Patch): void {
    this.#chained.push({ window, patch });
    this.#occupy(window, BRANCH_BYTES);
  }

  /** What the jump in leaves of a window is free. */
  #occupy(window: Stretch, jumpBytes: number): void {
    const start = this.windows.start(window);
    this.windows.take(window);
    this.free.add(start + jumpBytes, start + this.windows.bytes(window), true);
  }

  #chain({ window, patch }: { window: Stretch; patch: Patch }): void {
    this.#setReserveAside();
    this.#releaseReserves();
    const body = this.poolEnd;
    const ways = this.windows.exits(window);
    const exitsStart = body + this.windows.codeBytes(window);
    this.poolEnd = exitsStart + ways.length * BRANCH_BYTES;
    const hops = this.#slotsBetween(this.windows.start(window), body, patch);
    const exits: Route[] = [];
    for (const [n, exit] of ways.entries()) {
      const slots = hops && this.#slotsBetween(this.program.addressOf(exit.to), exitsStart + n * BRANCH_BYTES, patch);
      if (slots !== undefined) exits.push({ hops: slots.reverse(), pair: undefined });
    }
    if (hops === undefined || exits.length < ways.length) this.failures.push({ patch, cause: "no-islands" });
    else this.trampolines.push(trampolineOf(window, body, routesOf("islands", { hops, pair: undefined }, exits)));
  }

  /** Slots in ascending order, each within reach of the last. */
  #slotsBetween(low: number, high: number, patch: Patch): number[] | undefined {
    const slots: number[] = [];
    for (let from = low; high - from > REACH;) {
      const slot = this.#slotIn(from + REACH / 2, from + REACH / 2, patch) ??
        this.#slotIn(from, from + BRANCH_BYTES, patch);
      if (slot === undefined) {
        this.wantsMoreReserve ||= from + REACH > this.poolStart;
        return undefined;
      }
      slots.push(from = slot);
    }
    return slots;
  }

  /** A slot from `low` on, in the half of a branch's reach that begins at `start`. */
  #slotIn(start: number, low: number, patch: Patch): number | undefined {
    const high = start + REACH / 2;
    return this.free.take(BRANCH_BYTES, low, high) ??
      (this.#openForSlots(start, high, patch) ? this.free.take(BRANCH_BYTES, low, high) : undefined);
  }

  #openForSlots(low: number, high: number, patch: Patch): boolean {
    const window = this.windows.longestBetween(low, high - MIN_OPENED_BYTES, MIN_OPENED_BYTES);
    if (window === undefined) {
      // A smaller one will do if its own route takes no slot.
      const small = this.windows.longestBetween(low, high - MIN_OPENED_BYTES, 2 * BRANCH_BYTES);
      return small !== undefined && this.#placeNear(small);
    }
    const isWide = patch.choices.farJump === "auto" && this.windows.bytes(window) > 4 * MIN_OPENED_BYTES;
    if (!isWide || !this.#placeFarIfItFits(window, patch.choices)) this.#queueChain(window, patch);
    return true;
  }

  #setReserveAside(): void {
    if (this.reserveBytes === 0 || this.poolEnd < this.#nextReserve) return;
    this.#reserves.push(this.poolEnd);
    this.poolEnd += this.reserveBytes;
    this.#nextReserve = this.poolEnd + RESERVE_SPACING;
  }

  /** Only once chains begin, so that bodies and gateways do not use the slots up. */
  #releaseReserves(): void {
    for (const start of this.#reserves.splice(0)) this.free.add(start, start + this.reserveBytes, true);
  }
}
