/**
 * Runs one launch of a kernel and of its rewrite, and compares how they end and what they store.
 *
 * Global stores and LDS are compared, even if the step budget cuts a run short, but a kernel counts as compared only if
 * it ends and stores to global memory. A difference proves nothing if the kernel ran an inexact pass, or one that
 * declares changes or adds a barrier, or if an invented index led from its data into the code.
 *
 * @module
 */

import { Launch } from "../../emulate/launch.ts";
import { type Memory, UNSET_BYTE } from "../../emulate/memory.ts";
import type { Stepping, TensorCopy } from "../../emulate/wave.ts";
import { Role } from "../../isa/roles.ts";
import { SpanKind } from "../../object/address_map.ts";
import { hex } from "../../support/text.ts";
import { isBufferWord } from "../data/buffers.ts";
import { differInNanOnly, type PassRules } from "../passes.ts";
import type { KernelPair } from "../program/kernels.ts";
import { type Listing, Site } from "../program/listing.ts";
import { GroupRun, type Stop } from "./group_run.ts";
import type { MakeLaunch } from "./launches.ts";
import { describeTensor } from "./machine.ts";
import type { WatchedProgram } from "./watched_memory.ts";

const UNSET_WORD = UNSET_BYTE * 0x01010101;
/** A tensor copy is one instruction, and moves thousands of words. This many count as one step of the budget. */
const ACCESSES_PER_STEP = 128;
/** The most instructions that the routes to and from a site are taken to run. */
const ROUTE_INSTRUCTIONS = 200;
/** How long a run that its budget ended is watched for a hang. */
const HANG_SEARCH = 10_000;

export interface Comparison {
  /**
   * - `same`: both ended, and stored the same results.
   * - `no-result`: nothing differed, but the source did not end, or stored nothing.
   * - `excused`: results differ, after a pass that may change them.
   * - `undecided`: the source ended, and the emulator could not take the rewrite as far.
   */
  readonly kind: "same" | "no-result" | "excused" | "undecided" | "different";
  readonly reason: string;
}

export interface Setting {
  readonly listing: Listing;
  readonly passes: readonly PassRules[];
  readonly old: WatchedProgram;
  readonly rewritten: WatchedProgram;
  readonly stepping: Stepping;
}

export interface CompareOptions {
  /** The instructions that the source may take. */
  readonly budget: number;
  /** Whether the rewrite's loads find the source's image in place of its own. */
  readonly readsSourceImage?: boolean;
  /** Whether tensor copies are compared by their descriptors, and not carried out. */
  readonly skipsCopies?: boolean;
  /** Is told of each load that the source makes from its own object. */
  readonly onObjectLoad?: (pc: number, address: number) => void;
}

export class KernelComparer {
  /** Over all launches: the instructions of the source, and the words that it stored to global memory and to LDS. */
  instructions = 0;
  words = 0;
  ldsWords = 0;
  /** By the address at which it starts, the pass that added a piece of code. */
  readonly #authors = new Map<number, PassRules>();
  /** The passes whose code has run in this launch. No other can be the cause of a difference. */
  readonly #met = new Set<PassRules>();
  /** The passes that may change results. */
  readonly #changers: Set<PassRules>;
  /** The most instructions that one of the source's can become. */
  readonly #slowdown: number;
  /** The addresses of the branches that passes added, and whether one of them makes a loop inside its site. */
  readonly #addedBranches = new Set<number>();
  #hasAddedLoops = false;

  constructor(private readonly setting: Setting) {
    const { listing, passes } = setting;
    const { pieces, code, sites, table, encodingAt, isa } = listing;
    this.#changers = new Set(passes.filter(mayChangeResults));
    const waitsAtBarrier = (encoding: number): boolean => isa.roles[table.ids[encoding]] === Role.BarrierWait;
    for (let piece = 0; piece < pieces.count; piece++) {
      if (pieces.kind(piece) !== SpanKind.Added) continue;
      const pass = passes[pieces.pass(piece)];
      this.#authors.set(code.address(pieces.start(piece)), pass);
      // One more barrier puts the two runs out of step.
      const isUsers = pass.builtIn === undefined;
      if (isUsers && encodingAt.subarray(pieces.start(piece), pieces.end(piece)).some(waitsAtBarrier)) {
        this.#changers.add(pass);
      }
    }
    for (const { branches, source } of listing.branching.values()) {
      for (const [at, branch] of branches) {
        this.#addedBranches.add(code.address(at));
        this.#hasAddedLoops ||= branch.source === 0 ? branch.to <= at : branch.source === source;
      }
    }
    let longest = 0;
    for (let site = 0; site < sites.count; site++) {
      longest = Math.max(longest, sites.get(site, Site.End) - sites.get(site, Site.Start));
    }
    this.#slowdown = longest + ROUTE_INSTRUCTIONS;
  }

  /**
   * Also gives the source's last run.
   *
   * @throws {InputError} If the launch does not suit the kernel.
   */
  compare(
    pair: KernelPair,
    makeLaunch: MakeLaunch,
    options: CompareOptions,
  ): Comparison & { readonly source: GroupRun } {
    const { old, rewritten, stepping } = this.setting;
    const { budget, readsSourceImage, skipsCopies, onObjectLoad } = options;
    rewritten.imageFrom = readsSourceImage ? old : undefined;
    const copies: [string[], string[]] = [[], []];
    const [onOldTensor, onTensor] = copies.map((list) =>
      skipsCopies ? (copy: TensorCopy) => list.push(describeTensor(copy)) : undefined
    );
    const oldLaunch = new Launch(old, pair.old, { ...makeLaunch(), stepping: "b0", onTensor: onOldTensor });
    const launch = new Launch(rewritten, pair.kernel, { ...makeLaunch(), stepping, onTensor });
    this.#met.clear();
    const visit = (pc: number): void => {
      const pass = this.#authors.get(pc);
      if (pass !== undefined) this.#met.add(pass);
    };
    let spent = 0;
    let ldsDifference: string | undefined;
    for (let index = 0;; index++) {
      const before = new GroupRun(oldLaunch.waves(index), old.memory);
      const after = new GroupRun(launch.waves(index), rewritten.memory, visit, this.#addedBranches);
      old.memory.onObjectLoad = (address) => onObjectLoad?.(before.pc, address);
      const left = budget - spent;
      before.runInStep(() => before.instructions + old.memory.accesses / ACCESSES_PER_STEP < left, left + budget);
      old.memory.onObjectLoad = undefined;
      spent += before.instructions;
      this.instructions += before.instructions;
      const finish = (kind: Comparison["kind"], reason: string) => ({ kind, reason, source: before });
      if (before.stop === "cut") return finish("no-result", "the source runs too long without a conditional branch");

      const limit = this.#slowdown * (before.instructions + 1) + (this.#hasAddedLoops ? budget : 0);
      after.runInStep(() => after.turns < before.turns, limit);
      if (this.#hasAddedLoops && after.stop === "cut") {
        after.runWatchingForHang(HANG_SEARCH);
        const kind = after.isUnfinished || after.stop as Stop === "ended" ? "undecided" : "different";
        return finish(
          kind,
          `the source ${before.describeStop()}; in an added loop, the rewrite ${after.describeStop()}`,
        );
      }
      const changer = [...this.#met].find((pass) => this.#changers.has(pass))?.name;
      // Such a pass may lengthen a loop, so only a state that repeats shows a hang.
      if (changer !== undefined && before.stop === "ended" && after.isUnfinished) after.runWatchingForHang(budget);
      const ending = this.#compareEndings(before, after, changer);
      if (ending !== undefined) return finish(ending.kind, ending.reason);
      ldsDifference ??= this.#compareLds(before, after);
      if (before.stop === "ended" && index + 1 < oldLaunch.length) continue;

      const difference = this.#compareStores(before.waves[0].global, after.waves[0].global) ?? ldsDifference ??
        (copies[0].join() === copies[1].join() ? undefined : "a tensor copy sees another descriptor");
      const progress = before.describeStop();
      if (changer !== undefined && before.isUnfinished && hangsAlone(after, before)) {
        return finish("different", `the source ${progress}; the rewrite ${after.describeStop()}`);
      }
      if (difference !== undefined) {
        return changer === undefined ? finish("different", difference) : finish("excused", excuse(changer, difference));
      }
      if (progress !== "ends") return finish("no-result", `it ${progress}; stores agree so far`);
      return old.memory.wordsStored > 0
        ? finish("same", "")
        : finish("no-result", "it ends without a store to global memory");
    }
  }

  /** Undefined if the two runs stopped alike, and their memories can be compared. */
  #compareEndings(before: GroupRun, after: GroupRun, changer: string | undefined): Comparison | undefined {
    const source = `the source ${before.describeStop()}`;
    const both = `${source}; the rewrite ${after.describeStop()}`;
    if (before.fault !== undefined && after.fault?.kind !== "erratum") {
      // What a faulting instruction has done so far is undefined, so there is nothing more to compare.
      if (after.fault !== undefined && this.#origin(after.fault.address) === before.fault.address) {
        return { kind: "no-result", reason: `${source}, and so does the rewrite` };
      }
      // The rewrite may have replaced the instruction that stopped the emulator.
      const hasPassed = after.fault === undefined ? after.stop !== "cut" : before.fault.kind === "unmodelled";
      if (hasPassed && after.turns === before.turns) return { kind: "no-result", reason: source };
    }
    if (after.fault?.kind === "unmodelled") return { kind: "undecided", reason: both };
    if (after.stop === before.stop) return undefined;
    if (changer !== undefined && after.isUnfinished && before.stop === "ended") {
      return { kind: "undecided", reason: `${both}, which may be a hang; a larger step budget may tell` };
    }
    const isHarmless = after.stop === "ended" || after.isUnfinished;
    return changer !== undefined && isHarmless
      ? { kind: "excused", reason: excuse(changer, both) }
      : { kind: "different", reason: both };
  }

  #compareStores(before: Memory, after: Memory): string | undefined {
    const { old, rewritten, listing } = this.setting;
    this.words += old.memory.wordsStored;
    for (const { memory } of [old, rewritten]) {
      for (const { high, low } of memory.storedCells()) {
        if (isBufferWord(listing, rewritten.base, high, low)) continue;
        const was = (offset: number): number => wordAt(before, high, low + offset);
        const is = (offset: number): number => wordAt(after, high, low + offset);
        if (this.#agree(was, is)) continue;
        return `memory at ${hex(BigInt(high) << 32n | BigInt(low))} holds ${hex(is(0))}, not ${hex(was(0))}`;
      }
    }
    return undefined;
  }

  #compareLds(before: GroupRun, after: GroupRun): string | undefined {
    const others = after.lds();
    for (const [group, was] of before.lds().entries()) {
      const is = others[group];
      for (let word = 0; word < was.length; word++) {
        if (was[word] !== UNSET_WORD) this.ldsWords++;
        if (was[word] === is[word] || this.#agree((at) => was[word + at / 4], (at) => is[word + at / 4])) continue;
        return `LDS at ${hex(4 * word)} holds ${hex(is[word] ?? 0)}, not ${hex(was[word])}`;
      }
    }
    return undefined;
  }

  /** Whether a word is the same, or a half of two pointers: to a function, and to where it moved. */
  #agree(was: (offset: number) => number, is: (offset: number) => number): boolean {
    const { base } = this.setting.old;
    if (was(0) === is(0) || differInNanOnly([...this.#met], was(0), is(0))) return true;
    return [0, -4].some((at) =>
      this.#origin(is(at) + is(at + 4) * 2 ** 32 - base) === was(at) + was(at + 4) * 2 ** 32 - base
    );
  }

  #origin(address: number): number | undefined {
    const { code, old, pieces } = this.setting.listing;
    const at = code.position(address);
    const origin = at === 0 ? 0 : pieces.originOf(at);
    return origin === 0 ? undefined : old.address(origin);
  }
}

/** The last word of a buffer may be only partly there. */
function wordAt(memory: Memory, high: number, low: number): number {
  return memory.load(high, low, 4) ??
    [2, 1, 0].reduce((word, byte) => word << 8 | (memory.load(high, low + byte, 1) ?? 0), 0);
}

/** Seeded memory does not make sums exact, so one more rounding shows. */
function mayChangeResults({ builtIn, changes, changesMemory, changesMode, changesFlow }: PassRules): boolean {
  return changes.size > 0 || changesMemory || changesMode || changesFlow || builtIn?.changesRounding === true;
}

function excuse(changer: string, difference: string): string {
  return `${changer} may change results, which may be why ${difference}`;
}

function hangsAlone(run: GroupRun, other: GroupRun): boolean {
  run.runWatchingForHang(HANG_SEARCH);
  if (run.stop === "endless") other.runWatchingForHang(HANG_SEARCH);
  return run.stop === "endless" && other.stop !== "endless";
}
