/**
 * Checks added code in functions whose callers are not all known: those that another object may call, and those that no
 * kernel reaches. It may need no register that such a caller lacks, and change none that it keeps. A caller in another
 * object has no stack to spare.
 *
 * @module
 */

import { SGPR_LIMIT } from "../../isa/registers.ts";
import { FIRST_VGPR } from "../passes.ts";
import { Block, type Graph } from "../program/graph.ts";
import { Site } from "../program/listing.ts";
import { Clobber, Need, type Obligations, registerName, Resource, StackSpill } from "../program/obligations.ts";
import type { NamedRegisters } from "../registers/named.ts";
import { type Callee, calleeAt, FIRST_PRESERVED_VGPR, knowledgeOf } from "./callees.ts";

/** The first of each run of eight SGPRs that a callee may change, and that carry nothing. */
const SCRATCH_SGPR_RUNS: readonly number[] = [40, 56, 72, 88];
const IF_OWN_CALLERS = "; if no other object calls its function, say so with --own-callers";

export function checkUnknownCallers(
  graph: Graph,
  named: NamedRegisters,
  obligations: Obligations,
  ownCallers: boolean,
): void {
  const { stackSpills, clobbers, needs } = obligations;
  const { findings, pieces, isa, sites, table, encodingAt } = graph.listing;
  if (stackSpills.count === 0 && !graph.facts.some((facts) => facts & Block.StartsFunction)) return;
  const { isReached } = knowledgeOf(graph);
  const isExposed = ownCallers ? new Uint8Array(graph.count) : knowledgeOf(graph).isExposed;
  const fail = (at: number, message: string): void => {
    const advice = isExposed[graph.blockOf(at)] ? IF_OWN_CALLERS : "";
    findings.inCode({ kind: "missing-resource" }, at, pieces.originOf(at), message + advice);
  };

  for (let row = 0; row < stackSpills.count && !findings.isFull; row++) {
    const at = stackSpills.get(row, StackSpill.At);
    const block = graph.blockOf(at);
    if (isExposed[block]) fail(at, "a spill lies on the stack, where a caller in another object has no room for it");
    else if (isReached[block]) fail(at, "a spill lies on the stack of a kernel, which has no room for it");
    else if ((stackSpills.get(row, StackSpill.Offset) | 0) < calleeAt(graph, block)!.frameBytes) {
      fail(at, "a spill may lie inside its function's stack frame");
    }
  }
  // A kernel that calls may reach more than the graph shows, and then its own resources are what counts.
  const mayReachAll = graph.facts.some((facts, block) => isReached[block] && facts & (Block.Calls | Block.Leaves));
  if (mayReachAll && !isExposed.includes(1)) return;
  const judgedAt = (at: number): Callee | undefined => {
    const block = graph.blockOf(at);
    return isExposed[block] || !(mayReachAll || isReached[block]) ? calleeAt(graph, block) : undefined;
  };
  const lacks = (at: number, register: string): void =>
    fail(at, `added code uses ${register}, which a caller that is not known may not have`);

  for (let row = 0; row < needs.count && !findings.isFull; row++) {
    const [resource, at, count] = [Need.Resource, Need.At, Need.Amount].map((column) => needs.get(row, column));
    const callee = judgedAt(at);
    if (callee === undefined) continue;
    const mayRun = isExposed[graph.blockOf(at)] === 1;
    if (resource === Resource.SpillEnd) fail(at, "a spill lies in the private memory of a caller that is not known");
    if (resource === Resource.Vgprs && count > callee.vgprs) {
      if (mayRun || !obligations.declared.has(FIRST_VGPR + count - 1)) lacks(at, `v${count - 1}`);
    }
    if (resource === Resource.Sgprs && mayRun && count > callee.sgprs) lacks(at, `s${count - 1}`);
    if (resource === Resource.Vcc && mayRun && !callee.hasVcc) lacks(at, "vcc");
  }
  for (let site = 0; site < sites.count && isa.registers.agprCount > 0 && !findings.isFull; site++) {
    for (let at = sites.get(site, Site.Start); at < sites.get(site, Site.End); at++) {
      const count = table.agprEnds[encodingAt[at]];
      if (count > 0 && isExposed[graph.blockOf(at)] && count > judgedAt(at)!.agprs) lacks(at, `a${count - 1}`);
    }
  }
  // The searches for reads take a register that the object never names for nobody's.
  for (let row = 0; row < clobbers.count && !findings.isFull; row++) {
    const [register, at] = [clobbers.get(row, Clobber.Register), clobbers.get(row, Clobber.Write)];
    const callee = judgedAt(at);
    if (callee === undefined || !returnsFrom(graph, at)) continue;
    const vgpr = register - FIRST_VGPR;
    const isSafe = vgpr >= 0
      ? named.hasVgpr(vgpr) || (callee.isPlainCopy && vgpr < FIRST_PRESERVED_VGPR)
      : register >= SGPR_LIMIT || named.hasScalar(register) ||
        (callee.followsConvention && SCRATCH_SGPR_RUNS.includes(register & ~7));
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
