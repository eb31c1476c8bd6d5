/**
 * Checks added code in functions that no kernel reaches. Their callers are in other objects, so all that is known of
 * them is LLVM's calling convention.
 *
 * @module
 */

import { EXEC_LO, SGPR_LIMIT } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { Flow, Trait } from "../../isa/types.ts";
import { FIRST_VGPR, STACK_POINTER } from "../passes.ts";
import { UNKNOWN_BANK } from "../program/banks.ts";
import { roleSet } from "../program/encodings.ts";
import { Block, type Graph } from "../program/graph.ts";
import { Mark } from "../program/listing.ts";
import { Clobber, Need, type Obligations, registerName, Resource, StackSpill } from "../program/obligations.ts";
import { execHalves, integerSource, privateAddress, scalarResult, scalarSource } from "../program/operands.ts";
import { Reach } from "../program/reach.ts";
import { functionAround, instructionsOf } from "../program/regions.ts";
import type { NamedRegisters } from "../registers/named.ts";
import { Operands } from "../sites/operands.ts";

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
  /** Its callers own as many VGPRs. */
  readonly vgprs: number;
  /** How much it may use above the stack pointer; infinite if there is no telling. */
  readonly frameBytes: number;
  /** It is clang's copy of an OpenCL kernel, so it returns nothing; it calls nothing, and keeps to its lanes. */
  readonly isPlainCopy: boolean;
}

function examine(graph: Graph, blocks: ReadonlySet<number>): Uncalled {
  const { listing } = graph;
  const { isa, rules: { vgprGranule, callerVgprs = 0 }, old, pieces, marks, code } = listing;
  const vgprEnd = isa.registers.agprCount > 0 ? isa.registers.vgprCount : UNKNOWN_BANK;
  const operands = new Operands();
  const seen = new Set<number>();
  let vgprs = vgprGranule;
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
  const followsConvention = exits.length > 0 &&
    exits.every((at) =>
      isa.flow[listing.ids[at]] === Flow.IndirectJump && scalarSource(isa, code.words[at], 0) === RETURN_ADDRESS
    );
  const isBounded = followsConvention && !frame.isUnbounded && (frame.reserved > 0 || !frame.hasAddress);
  const isCopy = old.object.symbols.some(({ name, address }) =>
    name.startsWith("__clang_ocl_kern_imp_") && seen.has(old.position(address))
  );
  return {
    followsConvention,
    vgprs: Math.max(vgprs, followsConvention ? callerVgprs : 0),
    frameBytes: isBounded ? Math.max(frame.reserved, frame.accessed) : Infinity,
    isPlainCopy: isCopy && followsConvention && !setsAllLanes &&
      ![...blocks].some((block) => graph.facts[block] & Block.Calls),
  };
}

interface Knowledge {
  /** Both are by block. */
  readonly isReached: Uint8Array;
  readonly functions: Map<number, Uncalled>;
}

const knowledge = new WeakMap<Graph, Knowledge>();

function knowledgeOf(graph: Graph): Knowledge {
  if (!knowledge.has(graph)) knowledge.set(graph, { isReached: new Reach(graph).fromKernels(), functions: new Map() });
  return knowledge.get(graph)!;
}

/** Undefined if a kernel reaches the block. */
function uncalledAt(graph: Graph, block: number): Uncalled | undefined {
  const { isReached, functions } = knowledgeOf(graph);
  if (isReached[block]) return undefined;
  if (!functions.has(block)) {
    const blocks = functionAround(graph, block);
    const uncalled = examine(graph, blocks);
    for (const member of blocks) functions.set(member, uncalled);
  }
  return functions.get(block);
}

/** Whether no caller looks at a VGPR after the return that ends `block`. */
export function isFreeOnReturn(graph: Graph, block: number, vgpr: number): boolean {
  return vgpr < FIRST_PRESERVED_VGPR && uncalledAt(graph, block)?.isPlainCopy === true;
}

export function checkUncalledCode(graph: Graph, named: NamedRegisters, obligations: Obligations): void {
  const { stackSpills, clobbers, needs } = obligations;
  const { findings, pieces } = graph.listing;
  const fail = (at: number, message: string): void =>
    findings.inCode({ kind: "missing-resource" }, at, pieces.originOf(at), message);

  for (let row = 0; row < stackSpills.count && !findings.isFull; row++) {
    const at = stackSpills.get(row, StackSpill.At);
    const frameBytes = uncalledAt(graph, graph.blockOf(at))?.frameBytes;
    if (frameBytes === undefined) fail(at, "a spill lies on the stack of a kernel, which has no room for it");
    else if ((stackSpills.get(row, StackSpill.Offset) | 0) < frameBytes) {
      fail(at, "a spill may lie inside its function's stack frame");
    }
  }
  if (!graph.facts.some((facts) => facts & Block.StartsFunction)) return;
  // A kernel that calls may reach more than the graph shows, and then its own resources are what counts.
  const { isReached } = knowledgeOf(graph);
  if (graph.facts.some((facts, block) => isReached[block] && facts & (Block.Calls | Block.Leaves))) return;

  for (let row = 0; row < needs.count && !findings.isFull; row++) {
    const [resource, at, count] = [Need.Resource, Need.At, Need.Amount].map((column) => needs.get(row, column));
    const uncalled = uncalledAt(graph, graph.blockOf(at));
    if (uncalled === undefined) continue;
    if (resource === Resource.SpillEnd) fail(at, "a spill lies in the private memory of a caller that is not known");
    if (resource === Resource.Vgprs && count > uncalled.vgprs && !obligations.declared.has(FIRST_VGPR + count - 1)) {
      fail(at, `added code uses v${count - 1}, which a caller that is not known may not have`);
    }
  }
  // The searches for reads take a register that the object never names for nobody's.
  for (let row = 0; row < clobbers.count && !findings.isFull; row++) {
    const [register, at] = [clobbers.get(row, Clobber.Register), clobbers.get(row, Clobber.Write)];
    const uncalled = uncalledAt(graph, graph.blockOf(at));
    if (uncalled === undefined || !returnsFrom(graph, at)) continue;
    const isSafe = register >= FIRST_VGPR
      ? named.hasVgpr(register - FIRST_VGPR) || isFreeOnReturn(graph, graph.blockOf(at), register - FIRST_VGPR)
      : register >= SGPR_LIMIT || named.hasScalar(register) ||
        (uncalled.followsConvention && SCRATCH_SGPR_RUNS.includes(register & ~7));
    if (!isSafe) {
      fail(
        at,
        `added code changes ${registerName(graph.listing.isa, register)}, which a caller that is not known may need`,
      );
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
