/**
 * Runs the PC tracer over control flow, and reduces what it saw to plain uses of addresses.
 *
 * @module
 */

import { SCC } from "../isa/registers.ts";
import { Role } from "../isa/roles.ts";
import { Flow } from "../isa/types.ts";
import { agprBase } from "./agprs.ts";
import { bankModes, physicalVgpr } from "./banks.ts";
import { BlockEffect, blockEffects } from "./block_effects.ts";
import { BlockFlag, type CodeFunction, NEVER_RUNS, NO_BLOCK } from "./graph.ts";
import { PcTracer, type Use, type UseKind, type VectorContext } from "./pc_tracer.ts";
import { type Half, Holdings, type Mixed, type Traced } from "./pc_values.ts";
import type { Program } from "./program.ts";
import { isCall, type Reach } from "./reach.ts";
import { mayBeSkipped, modesOn } from "./vector_modes.ts";

/** Constants are noted only this close to a get-pc, where its delta is built. */
const CONSTANTS_BEFORE = 8;
const CONSTANTS_AFTER = 16;
/** How far `lookAhead` reads, in instructions, and how many blocks a long branch may span. */
const SEQUENCE_LIMIT = 32;
const POINTER_LIMIT = 256;
const NOT_YET_KNOWN: VectorContext = { registerOf: () => undefined, mayBeSkipped: () => false };

/** A use of `pc + delta`. A jump or call through a computed value has the kind `computed`. */
export interface AddressUse {
  readonly kind: UseKind | "computed";
  readonly word: number;
  readonly delta: number;
  readonly isExact: boolean;
}

export interface PcFlow {
  /** By the word of the get-pc. */
  readonly uses: ReadonlyMap<number, readonly AddressUse[]>;
  /** By the word of an indirect jump that is a long branch: the word it goes to, or `NEVER_RUNS`. */
  readonly jumps: ReadonlyMap<number, number>;
  readonly additions: ReadonlySet<number>;
  /** The address made by each addition of a get-pc's sequence. One that adds to an address already in use is none. */
  readonly formed: ReadonlyMap<number, number>;
}

const NO_FLOW: PcFlow = { uses: new Map(), jumps: new Map(), additions: new Set(), formed: new Map() };

/** The address that the get-pc at `source` gives. */
export function pcResult(program: Pick<Program, "space">, source: number): number {
  return program.space.addressOf(source) + 4;
}

/**
 * Guesses where the straight run after a get-pc jumps or calls, before any graph exists. `tracePcValues` has the last
 * word; this only saves it a round for each long branch in a chain of them.
 */
export function lookAhead(reach: Reach, source: number): { word: number; target: number; isCall: boolean } | undefined {
  if (!mayEndInTransfer(reach, source)) return undefined;
  const { isa, table, space } = reach;
  const tracer = new PcTracer(table, space.words, NOT_YET_KNOWN);
  const held = new Holdings();
  for (let word = source, n = 0; n < SEQUENCE_LIMIT && reach.startsInstruction(word); n++) {
    const flow = isa.flow[reach.idAt(word)];
    tracer.step(held, reach.encodingAt(word), word, true);
    if (flow === Flow.IndirectJump || flow === Flow.IndirectCall) {
      const address = exactAddress(tracer.uses.get(word));
      const target = address === undefined ? -1 : space.wordAt(pcResult(reach, address.source) + address.delta);
      return target < 0 ? undefined : { word, target, isCall: isCall(flow) };
    }
    const outcome = flow === Flow.ConditionalBranch ? constantOutcome(isa.roles[reach.idAt(word)], held) : undefined;
    if (flow !== Flow.Next && outcome === undefined) return undefined;
    word = outcome ? reach.targetOf(word) : word + reach.lengthAt(word);
  }
  return undefined;
}

/** Most get-pcs make an address of data, and have nothing after them that `lookAhead` could follow. */
function mayEndInTransfer(reach: Reach, source: number): boolean {
  for (let word = source, n = 0; n < SEQUENCE_LIMIT && reach.startsInstruction(word); n++) {
    if (reach.isa.flow[reach.idAt(word)] !== Flow.Next) return true;
    word += reach.lengthAt(word);
  }
  return false;
}

/**
 * The words whose addresses the straight run after a get-pc hands on. `tracePcValues` would find them too; this saves it
 * a round for each link in a chain of function pointers.
 */
export function pointersAhead(reach: Reach, source: number): number[] {
  const { isa, table, space } = reach;
  const tracer = new PcTracer(table, space.words, NOT_YET_KNOWN);
  const held = new Holdings();
  for (let word = source, n = 0; n < POINTER_LIMIT && reach.startsInstruction(word); n++) {
    const [flow, role] = [isa.flow[reach.idAt(word)], isa.roles[reach.idAt(word)]];
    // Which lane that is, and so whether the address stays in sight, is not yet known.
    if (role === Role.WriteLane || flow === Flow.ConditionalBranch && constantOutcome(role, held) !== undefined) break;
    tracer.step(held, reach.encodingAt(word), word, n <= CONSTANTS_AFTER);
    if (isCall(flow)) tracer.passAll(held, word, true);
    if (flow !== Flow.Next && flow !== Flow.ConditionalBranch) break;
    word += reach.lengthAt(word);
  }
  return [...tracer.uses.values()].flat().flatMap(({ kind, value }) =>
    (kind === "escape" || kind === "passed") && value.kind === "high" && value.source === source && value.delta !== 0
      ? space.wordAt(pcResult(reach, source) + value.delta)
      : []
  ).filter((word) => word >= 0);
}

function exactAddress(uses: readonly Use[] | undefined): Half | undefined {
  return uses?.find((use) => use.isExact && (use.kind === "jump" || use.kind === "call"))?.value as Half | undefined;
}

/** Whether a conditional branch is taken, if constants decide it. */
function constantOutcome(role: number, held: Holdings): boolean | undefined {
  const scc = held.values.get(SCC);
  if (scc?.kind !== "constant") return undefined;
  return role === Role.BranchIfScc ? scc.value === 1 : role === Role.BranchIfNotScc ? scc.value === 0 : undefined;
}

function vectorContext(program: Program): VectorContext {
  return {
    registerOf(effect, word) {
      const index = program.indexOfOrigin(word);
      if (modesOn(program, index) !== 0) return undefined;
      return physicalVgpr(effect, bankModes(program)[index], agprBase(program, program.blockOf(index)));
    },
    mayBeSkipped: (word) => mayBeSkipped(program, program.indexOfOrigin(word)),
  };
}

export function tracePcValues(program: Program, sources: readonly number[]): PcFlow {
  if (sources.length === 0) return NO_FLOW;
  const tracer = new PcTracer(
    program.table,
    program.space.words,
    vectorContext(program),
    ({ source, delta }) => program.space.wordAt(pcResult(program, source) + delta) >= 0,
  );
  const sourcesByBlock = Map.groupBy(
    sources.map((word) => program.indexOfOrigin(word)).sort((a, b) => a - b),
    (index) => program.blockOf(index),
  );
  const deadArms = new Map<number, number>();
  for (const owner of new Set([...sourcesByBlock.keys()].map((block) => program.functionOf(block)))) {
    traceFunction(program, owner, tracer, sourcesByBlock, deadArms);
  }

  const jumps = new Map<number, number>();
  for (const arm of deadArms.values()) jumps.set(program.at[program.blockStarts[arm + 1] - 1], NEVER_RUNS);
  for (const [word, uses] of tracer.uses) {
    const address = uses[0].kind === "jump" ? exactAddress(uses) : undefined;
    if (address === undefined || !isOneSequence(program, address.source, word)) continue;
    const target = program.space.wordAt(pcResult(program, address.source) + address.delta);
    if (target >= 0) jumps.set(word, target);
  }
  const uses = usesBySource(tracer, sources);
  const formed = new Map<number, number>();
  for (const [word, { from, delta }] of tracer.sums) {
    const isInUse = from.delta !== 0 &&
      uses.get(from.source)!.some((use) =>
        use.delta === from.delta && use.kind !== "prefetch" && !(use.kind === "passed" && jumps.has(use.word))
      );
    if (!isInUse) formed.set(word, pcResult(program, from.source) + delta);
  }
  return { uses, jumps, additions: tracer.additions, formed };
}

function traceFunction(
  program: Program,
  owner: CodeFunction,
  tracer: PcTracer,
  sourcesByBlock: ReadonlyMap<number, readonly number[]>,
  deadArms: Map<number, number>,
): void {
  const { graph, blockStarts, encodings, ids, at, isa } = program;
  const entering = new Map<number, Holdings>();
  const changed = new Set<number>();
  const arrive = (block: number, held: Holdings): void => {
    if (block === NO_BLOCK) return;
    const known = entering.get(block);
    const isReplaced = known === undefined || graph.solePredecessor(block) !== NO_BLOCK;
    if (isReplaced) entering.set(block, held.copy());
    if (isReplaced || known.join(held)) changed.add(block);
  };
  for (const block of owner.blocks) if (graph.isEntry(block)) arrive(block, new Holdings());

  // Sweeps in address order settle structured code in a few rounds.
  while (changed.size > 0) {
    for (const block of owner.blocks) {
      if (!changed.delete(block)) continue;
      const held = entering.get(block)!.copy();
      const sources = sourcesByBlock.get(block) ?? [];
      const last = blockStarts[block + 1] - 1;
      if (sources.length > 0 || mayUse(program, block, held)) {
        for (let index = blockStarts[block], n = 0; index <= last; index++) {
          while (n < sources.length && index > sources[n] + CONSTANTS_AFTER) n++;
          const noting = n < sources.length ? sources[n] - CONSTANTS_BEFORE : last + 1;
          if (index < noting) index = tracer.nextThatMatters(held, encodings, index, noting);
          if (index <= last) tracer.step(held, encodings[index], at[index], index >= noting);
        }
      }
      const isOpaqueExit = graph.flags[block] & (BlockFlag.Calls | BlockFlag.Returns);
      if (isOpaqueExit || isa.flow[ids[last]] === Flow.IndirectJump) {
        tracer.passAll(held, at[last], isCall(isa.flow[ids[last]]));
      }
      if (graph.flags[block] & BlockFlag.Calls && endsItsFunction(program, block)) {
        arrive(graph.next[block], new Holdings());
        continue;
      }

      const outcome = sources.length > 0 ? constantOutcome(program.roleOf(last), held) : undefined;
      const [live, dead] = outcome ? [graph.taken[block], graph.next[block]] : [graph.next[block], graph.taken[block]];
      if (outcome !== undefined && isJumpArm(program, dead, block)) {
        deadArms.set(block, dead);
        if (graph.solePredecessor(live) === NO_BLOCK) held.dropConstants();
        arrive(live, held);
        continue;
      }
      deadArms.delete(block);
      held.dropConstants();
      arrive(live, held);
      arrive(dead, held);
    }
  }
}

/**
 * Whether only padding lies between a call and the next named function. Such a call is not meant to return, so what
 * that function reads is its own input.
 */
function endsItsFunction({ graph, isa, ids, blockStarts }: Program, block: number): boolean {
  const next = graph.next[block];
  if (next === NO_BLOCK || graph.flags[next] & BlockFlag.Named) return true;
  for (let index = blockStarts[next]; index < blockStarts[next + 1]; index++) {
    if (isa.roles[ids[index]] !== Role.Nop) return false;
  }
  return graph.next[next] !== NO_BLOCK && (graph.flags[graph.next[next]] & BlockFlag.Named) !== 0;
}

function mayUse(program: Program, block: number, held: Holdings): boolean {
  return held.parked.size > 0 || (held.values.size > 0 && held.meets(blockEffects(program, block), BlockEffect.Named));
}

/** Whether a block is one arm of a signed long branch: only `from` reaches it, and it ends in an indirect jump. */
function isJumpArm({ graph, isa, ids, blockStarts }: Program, block: number, from: number): boolean {
  return block !== NO_BLOCK && graph.solePredecessor(block) === from &&
    isa.flow[ids[blockStarts[block + 1] - 1]] === Flow.IndirectJump;
}

/** Whether the only way to the jump is from the get-pc, with no callee that could change the pair on the way. */
function isOneSequence({ graph }: Program, source: number, jump: number): boolean {
  const first = graph.blockAtOrBefore(source);
  let block = graph.blockAtOrBefore(jump);
  for (let n = 0; n < SEQUENCE_LIMIT && block !== first; n++) {
    block = graph.solePredecessor(block);
    if (block === NO_BLOCK || graph.flags[block] & BlockFlag.Open) return false;
  }
  return block === first;
}

function usesBySource(tracer: PcTracer, sources: readonly number[]): Map<number, AddressUse[]> {
  const bySource = new Map<number, AddressUse[]>(sources.map((source) => [source, []]));
  const seenByKind = new Map<AddressUse["kind"], Set<Mixed>>();
  for (const uses of tracer.uses.values()) {
    for (const { kind, word, value, isExact } of uses) {
      // Each prefetch is corrected on its own. Of the other uses, one of each kind says all there is to say.
      seenByKind.delete("prefetch");
      const pending: [Traced, AddressUse["kind"]][] = [[value, kind]];
      while (pending.length > 0) {
        const [next, role] = pending.pop()!;
        if (next.kind !== "mixed") {
          bySource.get(next.source)!.push({ kind: role, word, delta: next.delta, isExact });
          continue;
        }
        const isTransfer = role === "jump" || role === "call" || role === "computed";
        if (next.isComputed && !isTransfer) continue;
        if (!seenByKind.has(role)) seenByKind.set(role, new Set());
        const seen = seenByKind.get(role)!;
        if (seen.has(next)) continue;
        seen.add(next);
        for (const input of next.inputs) pending.push([input, next.isComputed ? "computed" : role]);
      }
    }
  }
  return bySource;
}
