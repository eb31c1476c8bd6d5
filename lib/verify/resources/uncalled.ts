/**
 * Checks added code in functions whose callers are not all known: those that another object may call, and those that no
 * kernel reaches. Such a caller follows LLVM's calling convention, and has what the source needs. It has no more stack.
 *
 * @module
 */

import { EXEC_LO, SGPR_LIMIT, VCC_LO } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { Flow, Trait } from "../../isa/types.ts";
import { alignUp } from "../../object/elf.ts";
import { cached } from "../../support/cached.ts";
import { FIRST_VGPR, STACK_POINTER } from "../passes.ts";
import { UNKNOWN_BANK } from "../program/banks.ts";
import { roleSet } from "../program/encodings.ts";
import { Block, type Graph } from "../program/graph.ts";
import { Edge, Entry, EntryKind, Mark, Site } from "../program/listing.ts";
import { Clobber, Need, type Obligations, registerName, Resource, StackSpill } from "../program/obligations.ts";
import { execHalves, integerSource, privateAddress, scalarResult, scalarSource } from "../program/operands.ts";
import { Reach } from "../program/reach.ts";
import { functionAround, instructionsOf } from "../program/regions.ts";
import type { NamedRegisters } from "../registers/named.ts";
import { Operands } from "../sites/operands.ts";
import { findExposed } from "./exposed.ts";

const RETURN_ADDRESS = 30;
/** The first of each run of eight SGPRs that a callee may change, and that carry nothing. */
const SCRATCH_SGPR_RUNS: readonly number[] = [40, 56, 72, 88];
/** A callee may change those below this one, in its own lanes. */
const FIRST_PRESERVED_VGPR = 40;
/** The most that one block load or store moves. */
const BLOCK_WORDS = 32;
const SETS_MASK = roleSet(Role.Move32, Role.Move64, Role.SaveExec);

/** What the source of a function shows. */
interface Uncalled {
  readonly followsConvention: boolean;
  /** Its callers own as many registers of each kind, and VCC if `hasVcc`. */
  readonly vgprs: number;
  readonly agprs: number;
  readonly sgprs: number;
  readonly hasVcc: boolean;
  /** Whether the object itself may call it, and the registers that it writes. */
  readonly isCalledHere: boolean;
  readonly written: ReadonlySet<number>;
  /** How much it may use above the stack pointer; infinite if there is no telling. */
  readonly frameBytes: number;
  /** It is clang's copy of an OpenCL kernel, so it returns nothing; it calls nothing, and keeps to its lanes. */
  readonly isPlainCopy: boolean;
}

/** `whole` is the function of which the blocks are a part, if they are not all of it. */
function examine(graph: Graph, blocks: ReadonlySet<number>, called: ReadonlySet<number>, whole?: Uncalled): Uncalled {
  const { listing } = graph;
  const { isa, rules: { vgprGranule, callerVgprs = 0, sgprAllocation }, old, pieces, marks, code } = listing;
  const vgprEnd = isa.registers.agprCount > 0 ? isa.registers.vgprCount : UNKNOWN_BANK;
  const operands = new Operands();
  const [seen, written] = [new Set<number>(), new Set<number>()];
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
    for (const register of writes) written.add(register);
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
  const isCopy = old.object.symbols.some(({ name, address }) =>
    name.startsWith("__clang_ocl_kern_imp_") && seen.has(old.position(address))
  );
  if (followsConvention) sgprs = Math.max(sgprs, STACK_POINTER + 1);
  return {
    followsConvention,
    agprs,
    sgprs: sgprAllocation ? Math.max(sgprs, alignUp(sgprs, sgprAllocation.block) - sgprAllocation.special) : Infinity,
    hasVcc: hasVcc || sgprAllocation === undefined,
    written,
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
  readonly functions: Map<number, Uncalled>;
}

const knowledgeOf = cached((graph: Graph): Knowledge => {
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
function uncalledAt(graph: Graph, block: number): Uncalled | undefined {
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
  const uncalled = vgpr < FIRST_PRESERVED_VGPR ? uncalledAt(graph, block) : undefined;
  return uncalled?.isPlainCopy === true && (!uncalled.isCalledHere || uncalled.written.has(FIRST_VGPR + vgpr));
}

export function checkUncalledCode(
  graph: Graph,
  named: NamedRegisters,
  obligations: Obligations,
  ownCallers: boolean,
): void {
  const { stackSpills, clobbers, needs } = obligations;
  const { findings, pieces, isa, sites, table, encodingAt } = graph.listing;
  const fail = (at: number, message: string): void =>
    findings.inCode({ kind: "missing-resource" }, at, pieces.originOf(at), message);

  if (stackSpills.count === 0 && !graph.facts.some((facts) => facts & Block.StartsFunction)) return;
  const { isReached } = knowledgeOf(graph);
  const isExposed = ownCallers ? new Uint8Array(graph.count) : knowledgeOf(graph).isExposed;

  for (let row = 0; row < stackSpills.count && !findings.isFull; row++) {
    const at = stackSpills.get(row, StackSpill.At);
    const block = graph.blockOf(at);
    if (isExposed[block]) fail(at, "a spill lies on the stack, where a caller in another object has no room for it");
    else if (isReached[block]) fail(at, "a spill lies on the stack of a kernel, which has no room for it");
    else if ((stackSpills.get(row, StackSpill.Offset) | 0) < uncalledAt(graph, block)!.frameBytes) {
      fail(at, "a spill may lie inside its function's stack frame");
    }
  }
  // A kernel that calls may reach more than the graph shows, and then its own resources are what counts.
  const mayReachAll = graph.facts.some((facts, block) => isReached[block] && facts & (Block.Calls | Block.Leaves));
  if (mayReachAll && !isExposed.includes(1)) return;
  const callerAt = (at: number): Uncalled | undefined => {
    const block = graph.blockOf(at);
    return isExposed[block] || !(mayReachAll || isReached[block]) ? uncalledAt(graph, block) : undefined;
  };
  const lacks = (at: number, register: string): void =>
    fail(at, `added code uses ${register}, which a caller that is not known may not have`);

  for (let row = 0; row < needs.count && !findings.isFull; row++) {
    const [resource, at, count] = [Need.Resource, Need.At, Need.Amount].map((column) => needs.get(row, column));
    const uncalled = callerAt(at);
    if (uncalled === undefined) continue;
    const mayRun = isExposed[graph.blockOf(at)] === 1;
    if (resource === Resource.SpillEnd) fail(at, "a spill lies in the private memory of a caller that is not known");
    if (resource === Resource.Vgprs && count > uncalled.vgprs) {
      if (mayRun || !obligations.declared.has(FIRST_VGPR + count - 1)) lacks(at, `v${count - 1}`);
    }
    if (resource === Resource.Sgprs && mayRun && count > uncalled.sgprs) lacks(at, `s${count - 1}`);
    if (resource === Resource.Vcc && mayRun && !uncalled.hasVcc) lacks(at, "vcc");
  }
  for (let site = 0; site < sites.count && isa.registers.agprCount > 0 && !findings.isFull; site++) {
    for (let at = sites.get(site, Site.Start); at < sites.get(site, Site.End); at++) {
      const count = table.agprEnds[encodingAt[at]];
      if (count > 0 && isExposed[graph.blockOf(at)] && count > callerAt(at)!.agprs) lacks(at, `a${count - 1}`);
    }
  }
  // The searches for reads take a register that the object never names for nobody's.
  for (let row = 0; row < clobbers.count && !findings.isFull; row++) {
    const [register, at] = [clobbers.get(row, Clobber.Register), clobbers.get(row, Clobber.Write)];
    const uncalled = callerAt(at);
    if (uncalled === undefined || !returnsFrom(graph, at)) continue;
    const vgpr = register - FIRST_VGPR;
    const isSafe = vgpr >= 0
      ? named.hasVgpr(vgpr) || (uncalled.isPlainCopy && vgpr < FIRST_PRESERVED_VGPR)
      : register >= SGPR_LIMIT || named.hasScalar(register) ||
        (uncalled.followsConvention && SCRATCH_SGPR_RUNS.includes(register & ~7));
    if (!isSafe) {
      fail(at, `added code changes ${registerName(isa, register)}, which a caller that is not known may need`);
    }
  }
}

function returnsFrom(graph: Graph, at: number): boolean {
  const blocks = new Set([graph.blockOf(at)]);
  for (const block of blocks) {
    if (graph.facts[block] & Block.Leaves) return true;
    if (graph.facts[block] & Block.Falls) blocks.add(block + 1);
    if (graph.taken[block] >= 0) blocks.add(graph.taken[block]);
  }
  return false;
}
