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

import { cached } from "../../support/cached.ts";
import type { EntryKind, Instruction, Opcode } from "../instruction.ts";
import type { PassContext, PassObject } from "../pass.ts";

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

export const kindOf: (opcode: Opcode) => Kind = cached(({ name }: Opcode) =>
  KIND_BY_NAME.find(([pattern]) => pattern.test(name))?.[1] ?? Kind.Other
);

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

/** A basic block, with those of its instructions that matter here. */
interface Block {
  readonly steps: readonly { readonly instruction: Instruction; readonly kind: Kind }[];
  readonly entries: readonly EntryKind[];
  readonly last: Instruction;
  /** By position. */
  readonly successors: readonly number[];
}

/** A pass's counter publishes nothing and learns nothing, whatever its scope. */
function isCounter(instruction: Instruction, object: PassObject): boolean {
  return /^global_atomic_(add|sub)_u64$/.test(instruction.name) && !(instruction.word(1) & ATOMIC_RETURNS_BIT) &&
    object.accessesBuffer(instruction);
}

function blockAt(start: Instruction, object: PassObject): Block {
  const steps = [];
  let last = start;
  for (let instruction: Instruction | undefined = start; instruction !== undefined; instruction = instruction.next) {
    const kind = kindOf(instruction.opcode);
    if (kind !== Kind.Other && !(kind === Kind.Atomic && isCounter(instruction, object))) {
      steps.push({ instruction, kind });
    }
    last = instruction;
  }
  return { steps, entries: start.entries, last, successors: last.successors.map(({ position }) => position) };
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
  /** By position. */
  readonly flags = new Set<number>();
  readonly #scope: number;
  /** Where a narrower write-back will stand, with its waits. */
  readonly #waits: ReadonlySet<number>;
  readonly #hasImports: boolean;
  readonly #states = new Map<Block, number>();
  /** What another wave may hand over, at a barrier or through memory; and the states at calls and at returns. */
  readonly #shared = { barrier: 0, memory: 0, calls: 0, returns: 0 };

  constructor({ blocks, hasImports }: Region, scope: number, waits: ReadonlySet<number>) {
    this.#scope = scope;
    this.#waits = waits;
    this.#hasImports = hasImports;
    for (let known = ""; known !== (known = Object.values(this.#shared).join());) this.#solve(blocks);
  }

  #solve(blocks: Region["blocks"]): void {
    const shared = this.#shared;
    const pending = new Set(blocks.values());
    for (const block of pending) {
      pending.delete(block);
      const { steps, entries, last, last: { flow } } = block;
      let state = this.#states.get(block) ?? 0;
      if (entries.length > 0) state |= Writes.Inherited;
      if (entries.includes("call")) state |= shared.calls;
      for (const { instruction, kind } of steps) state = this.#step(instruction, kind, state);
      if (flow === "return") shared.returns |= state;
      if (flow === "call" || (flow === "return" && last.word(0) !== RETURN)) shared.calls |= state;
      if (flow === "call") state |= shared.returns;
      for (const position of block.successors) {
        const next = blocks.get(position)!;
        const old = this.#states.get(next) ?? 0;
        if ((old | state | REACHED) === old) continue;
        this.#states.set(next, old | state | REACHED);
        pending.add(next);
      }
    }
  }

  #step(instruction: Instruction, kind: Kind, state: number): number {
    const shared = this.#shared;
    const word = instruction.word(0);
    switch (kind) {
      case Kind.Store:
      case Kind.Atomic:
      case Kind.Copy:
        return this.#write(instruction, kind, state);
      case Kind.Lds:
        if (instruction.is("stores")) this.#handOver(state);
        return instruction.is("loads") ? state | shared.memory : state;
      case Kind.Load:
        return state | shared.memory;
      case Kind.WriteBack:
        if (instruction.field("scope") < this.#scope) return state;
        return state & Writes.Copying | (state & RELEASED ? Writes.Flushing : 0);
      case Kind.Invalidate:
        return instruction.field("scope") === Scope.Cluster ? state | Writes.Complete : state;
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
        if (state & (RELEASED | Writes.Outstanding)) this.flags.add(instruction.position);
        return state | Writes.Outstanding | Writes.Complete | Writes.Untold;
      default:
        return state;
    }
  }

  #write(instruction: Instruction, kind: Kind, state: number): number {
    const scope = instruction.field("scope");
    const returns = kind === Kind.Atomic && (instruction.word(1) & ATOMIC_RETURNS_BIT) !== 0;
    if (this.#waits.has(instruction.position)) state = afterWait(state, true, true);
    if (scope >= this.#scope) {
      if (state & RELEASED) this.flags.add(instruction.position);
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
  /** By position. */
  readonly blocks: ReadonlyMap<number, Block>;
  readonly hasImports: boolean;
  #flags: ReadonlySet<number> | undefined;
  #acquireScope: number | undefined;

  constructor(starts: readonly Instruction[], object: PassObject) {
    this.blocks = new Map(starts.map((start) => [start.position, blockAt(start, object)]));
    this.hasImports = object.hasImports;
  }

  /** Whether a store, an atomic or a call needs a write-back before it. */
  needsWriteBack({ position }: Instruction): boolean {
    if (this.#flags === undefined) {
      const device = new Releases(this, Scope.Device, new Set()).flags;
      this.#flags = new Set([...device, ...new Releases(this, Scope.System, device).flags]);
    }
    return this.#flags.has(position);
  }

  /** The widest scope that an acquire can have: that of the flags that are read. With no flag in sight, any. */
  acquireScope(): number {
    return this.#acquireScope ??= this.#widestRead() || Scope.System;
  }

  #widestRead(): number {
    let widest: number = Scope.Workgroup;
    for (const { steps } of this.blocks.values()) {
      for (const { instruction, kind } of steps) {
        if (kind === Kind.Load || kind === Kind.Atomic || kind === Kind.ScalarLoad) {
          widest = Math.max(widest, instruction.field("scope"));
        } else if (kind === Kind.Barrier && (instruction.word(0) & 0xffff) === CLUSTER_BARRIER) {
          widest = Math.max(widest, Scope.Cluster);
        } else if (kind === Kind.Call && this.hasImports) return Scope.System;
      }
    }
    return widest;
  }
}

const regionsOf = cached((object: PassObject) =>
  cached((starts: readonly Instruction[]) => new Region(starts, object))
);

export function regionOf(context: PassContext): Region {
  return regionsOf(context.object)(context.companionBlockStarts());
}
