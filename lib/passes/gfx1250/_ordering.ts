/**
 * Works out where a release or an acquire may stand in code that has no write-backs.
 *
 * Such a release leaves only a wait for earlier stores, and not even that if they are known to be complete. It takes
 * effect through a later store or atomic of its scope, the flag. So a flag needs a write-back if, on some path, there
 * are complete writes that have not reached that scope: the wave's own, or those of a wave that it has synchronised
 * with. One write-back serves for both, since waves that can synchronise without one share their caches.
 *
 * @module
 */

import { BlockFlag, type CodeFunction, NO_BLOCK } from "../../analysis/graph.ts";
import type { Program } from "../../analysis/program.ts";
import { fieldOf, readField } from "../../isa/fields.ts";
import { type Isa, type Opcode, Trait } from "../../isa/types.ts";
import { cached } from "../../support/cached.ts";

export const Scope = { Workgroup: 0, Cluster: 1, Device: 2, System: 3 } as const;

export const Kind = {
  Other: 0,
  Load: 1,
  Store: 2,
  Atomic: 3,
  /** A copy from LDS to memory, which completes under a counter of its own. */
  Copy: 4,
  ScalarLoad: 5,
  Lds: 6,
  WriteBack: 7,
  Invalidate: 8,
  WaitStores: 9,
  WaitStoresAndLds: 10,
  WaitIdle: 11,
  Signal: 12,
  Barrier: 13,
  Call: 14,
  WaitCopies: 15,
} as const;
export type Kind = typeof Kind[keyof typeof Kind];

const KIND_BY_NAME: readonly (readonly [RegExp, Kind])[] = [
  [/^global_wb(inv)?$/, Kind.WriteBack],
  [/^global_inv$/, Kind.Invalidate],
  [/^(global_store_async|tensor_store)_/, Kind.Copy],
  [/^(global|flat|buffer)_store_/, Kind.Store],
  [/^(global|flat|buffer)_atomic_/, Kind.Atomic],
  [/^(global|flat|buffer|cluster)_load_/, Kind.Load],
  [/^s_(buffer_)?load_/, Kind.ScalarLoad],
  [/^ds_/, Kind.Lds],
  [/^s_wait_storecnt$/, Kind.WaitStores],
  [/^s_wait_storecnt_dscnt$/, Kind.WaitStoresAndLds],
  [/^s_wait_(tensor|async)cnt$/, Kind.WaitCopies],
  [/^s_wait_idle$/, Kind.WaitIdle],
  [/^s_barrier_signal/, Kind.Signal],
  [/^s_barrier_wait$/, Kind.Barrier],
  [/^s_(call|swap_pc)_i64$/, Kind.Call],
];

export function kindOf({ name }: Opcode): Kind {
  return KIND_BY_NAME.find(([pattern]) => pattern.test(name))?.[1] ?? Kind.Other;
}

/** What may be true of writes that have not reached the scope, as bits. */
const Writes = {
  /** Earlier kernels, or a caller, made some. Only a wait that can be nothing but a fence releases them. */
  Inherited: 1,
  Outstanding: 2,
  /** They are complete, so a release may have passed. */
  Complete: 4,
  /** A write-back is under way. */
  Flushing: 8,
  /** They are complete, and no workgroup barrier has told the other waves. */
  Untold: 16,
  /** The barrier that tells them has been signalled. */
  Signalled: 32,
  /** A copy from LDS is under way, which a write-back does not wait for. */
  Copying: 64,
} as const;
const RELEASED = Writes.Complete | Writes.Flushing | Writes.Untold | Writes.Signalled;
const REACHED = 128;

const ATOMIC_RETURNS_BIT = 1 << 20;
const WORKGROUP_SIGNAL = 0xc1;
const WORKGROUP_BARRIER = 0xffff;
const CLUSTER_BARRIER = 0xfffd;
/** `s_set_pc_i64 s[30:31]` */
const RETURN = 0xbe80481e;

const kindsOf = cached((isa: Isa) => new Int8Array(isa.opcodeCount).fill(-1));

function kindAt({ isa, ids }: Program, index: number, kinds: Int8Array): number {
  const id = ids[index];
  return kinds[id] >= 0 ? kinds[id] : kinds[id] = kindOf(isa.opcode(id));
}

export function scopeAt({ isa, ids, space, at }: Program, index: number): number {
  return readField(fieldOf(isa.opcode(ids[index]), "scope"), space.words, at[index]);
}

/** Whether a call may lead into another object. */
export function hasImports({ object }: Program): boolean {
  return object.relocations.some(({ target }) => target === undefined);
}

/** The state after a wait for stores. `isFence` is false for one that may have another purpose. */
function afterWait(state: number, isForAll: boolean, isFence: boolean): number {
  if (state & Writes.Outstanding) state |= Writes.Complete | Writes.Untold;
  if (isFence && state & Writes.Inherited) state = state & ~Writes.Inherited | Writes.Complete;
  return isForAll ? state & ~(Writes.Outstanding | Writes.Flushing) : state;
}

function afterCopies(state: number): number {
  return state & Writes.Copying ? state | Writes.Complete | Writes.Untold : state;
}

/** Finds the flags of one scope that lack a write-back, by forward dataflow. */
class Releases {
  readonly flags = new Set<number>();
  readonly #program: Program;
  readonly #scope: number;
  /** Where a narrower write-back will stand, with its waits. */
  readonly #waits: ReadonlySet<number>;
  readonly #kinds: Int8Array;
  readonly #hasImports: boolean;
  readonly #states = new Map<number, number>();
  /** What another wave may hand over, at a barrier or through memory; and the states at calls and at returns. */
  readonly #shared = { barrier: 0, memory: 0, calls: 0, returns: 0 };

  constructor(program: Program, blocks: readonly number[], scope: number, waits: ReadonlySet<number>) {
    this.#program = program;
    this.#scope = scope;
    this.#waits = waits;
    this.#kinds = kindsOf(program.isa);
    this.#hasImports = hasImports(program);
    for (let known = ""; known !== (known = Object.values(this.#shared).join());) this.#solve(blocks);
  }

  #solve(blocks: readonly number[]): void {
    const { graph, blockStarts } = this.#program;
    const shared = this.#shared;
    const pending = new Set(blocks);
    for (const block of pending) {
      pending.delete(block);
      const flags = graph.flags[block];
      let state = this.#states.get(block) ?? 0;
      if (graph.isEntry(block) || flags & BlockFlag.Named) state |= Writes.Inherited;
      if (flags & BlockFlag.CallableEntry) state |= shared.calls;
      const end = blockStarts[block + 1];
      for (let index = blockStarts[block]; index < end; index++) state = this.#step(index, state);
      if (flags & BlockFlag.Returns) shared.returns |= state;
      if (flags & BlockFlag.Calls || (flags & BlockFlag.Returns && this.#program.wordOf(end - 1) !== RETURN)) {
        shared.calls |= state;
      }
      if (flags & BlockFlag.Calls) state |= shared.returns;
      for (const next of [graph.next[block], graph.taken[block]]) {
        const old = this.#states.get(next) ?? 0;
        if (next === NO_BLOCK || (old | state | REACHED) === old) continue;
        this.#states.set(next, old | state | REACHED);
        pending.add(next);
      }
    }
  }

  #step(index: number, state: number): number {
    const program = this.#program;
    const shared = this.#shared;
    const kind = kindAt(program, index, this.#kinds);
    if (kind === Kind.Other) return state;
    const word = program.wordOf(index);
    switch (kind) {
      case Kind.Store:
      case Kind.Atomic:
      case Kind.Copy:
        return this.#write(index, kind, state);
      case Kind.Lds:
        if (program.isa.traits[program.ids[index]] & Trait.Stores) this.#handOver(state);
        return program.isa.traits[program.ids[index]] & Trait.Loads ? state | shared.memory : state;
      case Kind.Load:
        return state | shared.memory;
      case Kind.WriteBack:
        if (scopeAt(program, index) < this.#scope) return state;
        return state & Writes.Copying | (state & RELEASED ? Writes.Flushing : 0);
      case Kind.Invalidate:
        return scopeAt(program, index) === Scope.Cluster ? state | Writes.Complete : state;
      case Kind.WaitStores:
        return afterWait(state, (word & 0x3f) === 0, true);
      case Kind.WaitStoresAndLds:
        return afterWait(state, (word & 0x3f00) === 0, true);
      case Kind.WaitCopies:
        return afterCopies(state);
      case Kind.WaitIdle:
        return afterWait(afterCopies(state), true, false) & ~Writes.Copying;
      case Kind.Signal:
        if (state & RELEASED) shared.barrier = Writes.Complete;
        return (word & 0xff) === WORKGROUP_SIGNAL && state & Writes.Untold
          ? state & ~Writes.Untold | Writes.Signalled
          : state;
      case Kind.Barrier:
        return ((word & 0xffff) === WORKGROUP_BARRIER ? state & ~Writes.Signalled : state) | shared.barrier;
      case Kind.Call:
        if (!this.#hasImports) return state;
        // The callee may set a flag, and may return after a fence.
        if (state & (RELEASED | Writes.Outstanding)) this.flags.add(index);
        return state | Writes.Outstanding | Writes.Complete | Writes.Untold;
      default:
        return state;
    }
  }

  #write(index: number, kind: number, state: number): number {
    const program = this.#program;
    const scope = scopeAt(program, index);
    const returns = kind === Kind.Atomic && (program.space.words[program.at[index] + 1] & ATOMIC_RETURNS_BIT) !== 0;
    if (this.#waits.has(index)) state = afterWait(state, true, true);
    if (scope >= this.#scope) {
      if (state & RELEASED) this.flags.add(index);
      state &= ~RELEASED;
    } else {
      this.#handOver(state);
      state |= kind === Kind.Copy ? Writes.Copying : returns ? Writes.Complete | Writes.Untold : Writes.Outstanding;
    }
    return returns ? state | this.#shared.memory : state;
  }

  /** Any write may be the flag of a release to the workgroup, and any read its acquire. */
  #handOver(state: number): void {
    if (state & (Writes.Untold | Writes.Signalled)) this.#shared.memory = Writes.Complete;
  }
}

/** Code that the waves of one workgroup may run. */
class Region {
  readonly #program: Program;
  readonly #blocks: readonly number[];
  #flags: ReadonlySet<number> | undefined;
  #acquireScope: number | undefined;

  constructor(program: Program, functions: readonly CodeFunction[]) {
    this.#program = program;
    this.#blocks = functions.flatMap(({ blocks }) => blocks);
  }

  /** Whether a store, an atomic or a call needs a write-back before it. */
  needsWriteBack(index: number): boolean {
    if (this.#flags === undefined) {
      const device = new Releases(this.#program, this.#blocks, Scope.Device, new Set()).flags;
      this.#flags = device.union(new Releases(this.#program, this.#blocks, Scope.System, device).flags);
    }
    return this.#flags.has(index);
  }

  /** The widest scope that an acquire can have: that of the flags that are read. With no flag in sight, any. */
  acquireScope(): number {
    return this.#acquireScope ??= this.#widestRead() || Scope.System;
  }

  #widestRead(): number {
    const program = this.#program;
    const kinds = kindsOf(program.isa);
    let widest: number = Scope.Workgroup;
    for (const block of this.#blocks) {
      for (let index = program.blockStarts[block]; index < program.blockStarts[block + 1]; index++) {
        const kind = kindAt(program, index, kinds);
        if (kind === Kind.Load || kind === Kind.Atomic || kind === Kind.ScalarLoad) {
          widest = Math.max(widest, scopeAt(program, index));
        } else if (kind === Kind.Barrier && (program.wordOf(index) & 0xffff) === CLUSTER_BARRIER) {
          widest = Math.max(widest, Scope.Cluster);
        } else if (kind === Kind.Call && hasImports(program)) return Scope.System;
      }
    }
    return widest;
  }
}

const regionsOf = cached((program: Program) =>
  cached((functions: readonly CodeFunction[]) => new Region(program, functions))
);

export function regionOf(program: Program, companions: readonly CodeFunction[]): Region {
  return regionsOf(program)(companions);
}
