/**
 * What the source of a function shows about callers that are not known: those in other objects, or any at all if no
 * kernel reaches it. Such a caller follows LLVM's calling convention, and has the registers that the source needs.
 *
 * @module
 */

import { EXEC_LO, VCC_LO } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { Flow, Trait } from "../../isa/types.ts";
import { alignUp } from "../../object/elf.ts";
import { cached } from "../../support/cached.ts";
import { FIRST_VGPR, STACK_POINTER } from "../passes.ts";
import { UNKNOWN_BANK } from "../program/banks.ts";
import { roleSet } from "../program/encodings.ts";
import { Block, type Graph } from "../program/graph.ts";
import { Edge, Entry, EntryKind, Mark } from "../program/listing.ts";
import { execHalves, integerSource, privateAddress, scalarResult, scalarSource } from "../program/operands.ts";
import { Reach } from "../program/reach.ts";
import { functionAround, instructionsOf } from "../program/regions.ts";
import { Operands } from "../sites/operands.ts";
import { findExposed, isKernelCopy } from "./exposed.ts";

const RETURN_ADDRESS = 30;
/** A callee may change those below this one, in its own lanes. */
export const FIRST_PRESERVED_VGPR = 40;
/** The most that one block load or store moves. */
const BLOCK_WORDS = 32;
const SETS_MASK = roleSet(Role.Move32, Role.Move64, Role.SaveExec);

/** What the source of a function shows. */
export interface Callee {
  readonly followsConvention: boolean;
  /** Its callers own as many registers of each kind, and VCC if `hasVcc`. */
  readonly vgprs: number;
  readonly agprs: number;
  readonly sgprs: number;
  readonly hasVcc: boolean;
  /** Whether the object itself may call it. */
  readonly isCalledHere: boolean;
  /** How much it may use above the stack pointer; infinite if there is no telling. */
  readonly frameBytes: number;
  /** It is clang's copy of an OpenCL kernel, so it returns nothing; it calls nothing, and keeps to its lanes. */
  readonly isPlainCopy: boolean;
}

/** `whole` is the function of which the blocks are a part, if they are not all of it. */
function examine(graph: Graph, blocks: ReadonlySet<number>, called: ReadonlySet<number>, whole?: Callee): Callee {
  const { listing } = graph;
  const { isa, rules: { vgprGranule, callerVgprs = 0, sgprAllocation }, old, pieces, marks, code } = listing;
  const vgprEnd = isa.registers.agprCount > 0 ? isa.registers.vgprCount : UNKNOWN_BANK;
  const operands = new Operands();
  const seen = new Set<number>();
  let [vgprs, agprs, sgprs, hasVcc] = [vgprGranule, 0, 0, false];
  let setsAllLanes = false;
  const frame = { reserved: 0, accessed: 0, hasAddress: false, isUnbounded: false };
  for (const at of instructionsOf(graph, blocks)) {
    const source = marks[at] & Mark.Route ? 0 : pieces.originOf(at);
    if (source === 0 || seen.has(source)) continue;
    seen.add(source);
    const id = listing.sourceId(source);
    const role = isa.roles[id];
    const word = old.words[source];
    operands.load(listing.table, listing.sourceEncoding(source), graph.modeAt(at));
    const writes = [...operands.writes.subarray(0, operands.writeCount)];
    const named = [...operands.reads.subarray(0, operands.readCount), ...writes];
    const highest = Math.max(-1, ...named.map((register) => register - FIRST_VGPR).filter((v) => v < vgprEnd));
    vgprs = Math.max(vgprs, (Math.floor(highest / vgprGranule) + 1) * vgprGranule);
    agprs = Math.max(agprs, listing.table.agprEnds[listing.sourceEncoding(source)]);
    sgprs = Math.max(sgprs, ...named.filter((register) => register < isa.registers.sgprCount).map((sgpr) => sgpr + 1));
    hasVcc ||= named.some((register) => (register & ~1) === VCC_LO);
    setsAllLanes ||= writes.some((register) => register >= EXEC_LO && register < EXEC_LO + execHalves(isa)) &&
      SETS_MASK[role] === 1 &&
      integerSource(old.words, source, 0) === -1;
    if (!named.includes(STACK_POINTER)) continue;

    if (isa.traits[id] & Trait.Private) {
      const { offset, isPerLane } = privateAddress(isa, id, old.words, source);
      const words = isa.traits[id] & Trait.IndexedVgpr
        ? BLOCK_WORDS
        : named.filter((register) => register >= FIRST_VGPR).length;
      frame.accessed = Math.max(frame.accessed, offset + 4 * words);
      frame.isUnbounded ||= isPerLane;
    } else if (role === Role.AddShort || role === Role.AddSigned) {
      const step = role === Role.AddShort ? word << 16 >> 16 : integerSource(old.words, source, 1);
      if (step === undefined) frame.isUnbounded = true;
      else if (scalarResult(isa, word) === STACK_POINTER) frame.reserved = Math.max(frame.reserved, step | 0);
      else [frame.hasAddress, frame.accessed] = [true, Math.max(frame.accessed, (step | 0) + 4)];
    } else if (role === Role.Move32) frame.hasAddress = true;
    else frame.isUnbounded = true;
  }

  const exits = [...blocks].filter((block) => graph.facts[block] & Block.Leaves).map((block) => graph.last(block));
  const followsConvention = whole?.followsConvention ?? (exits.length > 0 &&
    exits.every((at) =>
      isa.flow[listing.id(at)] === Flow.IndirectJump && scalarSource(isa, code.words[at], 0) === RETURN_ADDRESS
    ));
  const isBounded = followsConvention && !frame.isUnbounded && (frame.reserved > 0 || !frame.hasAddress);
  const isCopy = old.object.symbols.some(({ name, address }) => isKernelCopy(name) && seen.has(old.position(address)));
  if (followsConvention) sgprs = Math.max(sgprs, STACK_POINTER + 1);
  return {
    followsConvention,
    agprs,
    sgprs: sgprAllocation ? Math.max(sgprs, alignUp(sgprs, sgprAllocation.block) - sgprAllocation.special) : Infinity,
    hasVcc: hasVcc || sgprAllocation === undefined,
    isCalledHere: [...blocks].some((block) => called.has(block)),
    vgprs: Math.max(vgprs, followsConvention ? callerVgprs : 0),
    frameBytes: isBounded ? Math.max(frame.reserved, frame.accessed) : Infinity,
    isPlainCopy: isCopy && followsConvention && !setsAllLanes &&
      ![...blocks].some((block) => graph.facts[block] & Block.Calls),
  };
}

interface Knowledge {
  /** All are by block. */
  readonly isReached: Uint8Array;
  readonly isExposed: Uint8Array;
  readonly called: ReadonlySet<number>;
  readonly functions: Map<number, Callee>;
}

export const knowledgeOf: (graph: Graph) => Knowledge = cached((graph: Graph): Knowledge => {
  const { references, entries } = graph.listing;
  const called = Array.from({ length: references.count }, (_, row) => references.get(row, Edge.To));
  for (let row = 0; row < entries.count; row++) {
    if (entries.get(row, Entry.Kind) === EntryKind.Table) called.push(entries.get(row, Entry.At));
  }
  return {
    isReached: new Reach(graph).fromKernels(),
    isExposed: findExposed(graph),
    called: new Set(called.filter((at) => graph.listing.has(at)).map((at) => graph.blockOf(at))),
    functions: new Map(),
  };
});

/** Undefined if kernels of this object reach the block, and no others can. */
export function calleeAt(graph: Graph, block: number): Callee | undefined {
  const { isReached, isExposed, called, functions } = knowledgeOf(graph);
  if (isReached[block] && !isExposed[block]) return undefined;
  if (!functions.has(block)) {
    const { old, pieces } = graph.listing;
    const blocks = functionAround(graph, block);
    const whole = examine(graph, blocks, called);
    // One symbol's code may seem to run on into the next, whose callers need not have the same registers.
    const parts = Map.groupBy(blocks, (member) => old.functionAt(old.address(pieces.originOf(graph.first(member)))));
    for (const members of parts.values()) {
      const { vgprs, agprs, sgprs, hasVcc } = parts.size === 1
        ? whole
        : examine(graph, new Set(members), called, whole);
      const part = { ...whole, vgprs, agprs, sgprs, hasVcc, isPlainCopy: whole.isPlainCopy && parts.size === 1 };
      for (const member of members) functions.set(member, isExposed[member] ? part : whole);
    }
  }
  return functions.get(block);
}

/**
 * Whether no caller looks at a VGPR after the return that ends `block`. One in this object may go by what the function
 * really changes, rather than by the convention.
 */
export function isFreeOnReturn(graph: Graph, block: number, vgpr: number): boolean {
  const callee = vgpr < FIRST_PRESERVED_VGPR ? calleeAt(graph, block) : undefined;
  return callee?.isPlainCopy === true && !callee.isCalledHere;
}
