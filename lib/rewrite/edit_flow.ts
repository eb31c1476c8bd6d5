/**
 * Works out the control flow of one edit that is not straight-line, and whether it may be made.
 *
 * What it leaves for the verifier to count on: every instruction of a site can run, a site is entered only at its start,
 * and no way out of it skips code of an earlier pass.
 *
 * @module
 */

import { BlockFlag, NO_BLOCK } from "../analysis/graph.ts";
import { Instruction } from "../analysis/instruction.ts";
import { fallsThrough } from "../analysis/reach.ts";
import { modesBefore } from "../analysis/vector_modes.ts";
import { Role } from "../isa/roles.ts";
import { Flow, Trait } from "../isa/types.ts";
import { hex, printable } from "../support/text.ts";
import { isBranch, type LabelUse } from "./labels.ts";
import type { Edit } from "./outcomes.ts";

/** One instruction of the edit: its first word in the buffer, and its opcode. */
export interface Line {
  readonly word: number;
  readonly id: number;
  /** Whether it is a get-pc that starts the address of a buffer. */
  readonly isForBuffer: boolean;
}

/** A line of the same edit, or its end; or an instruction of the program that is being edited. */
export type Destination = { readonly line: number } | { readonly index: number };

export interface EditFlow {
  /** The lines that can run, in order. */
  readonly live: readonly number[];
  /** By the line of each branch. */
  readonly branches: ReadonlyMap<number, Destination>;
}

export interface FlowRequest {
  readonly edit: Edit;
  readonly lines: readonly Line[];
  readonly labels: readonly LabelUse[];
  /** The line that is the site's own instruction, or -1. */
  readonly kept: number;
  /** What the pass declares. */
  readonly changes: readonly string[];
  /** Whether the site's instruction adds to an address of code, and whether an instruction is inside such a sequence. */
  readonly isAddition: boolean;
  isInAddress(index: number): boolean;
}

const DECLARE = "which a pass must declare by listing flow under changes";

/** The edit's flow, or why it cannot have it. */
export function flowOf(request: FlowRequest): EditFlow | string {
  const branches = resolveBranches(request);
  if (typeof branches === "string") return branches;
  const { lines, edit: { site: { program: { isa } } } } = request;
  const reached = new Set([0]);
  for (const line of reached) {
    if (line < lines.length && fallsThrough(isa.flow[lines[line].id])) reached.add(line + 1);
    const to = branches.get(line);
    if (to !== undefined && "line" in to) reached.add(to.line);
  }
  const fallsOut = reached.delete(lines.length);
  const flow = {
    live: [...reached].sort((a, b) => a - b),
    branches: new Map([...branches].filter(([line]) => reached.has(line))),
  };
  return fixedSiteProblem(request, flow) ?? leavingProblem(request, flow, fallsOut) ?? flow;
}

/** Whether a branch to one of the edit's own labels skips a line, or runs it again. */
export function isCrossed({ branches }: EditFlow, crossed: number): boolean {
  return [...branches].some(([line, to]) => "line" in to && line < crossed !== to.line <= crossed);
}

function resolveBranches({ edit, lines, labels, kept }: FlowRequest): Map<number, Destination> | string {
  const { site, site: { program: { isa, graph, blockStarts } }, targets = {} } = edit;
  const lineAt = new Map(lines.map(({ word }, line) => [word, line]));
  const defined = new Map<string, number>();
  const named = new Map<number, string>();
  for (const { at, name, branch } of labels) {
    if (!lineAt.has(at) && at < lines.at(-1)!.word) return `the label ${name} is inside an instruction`;
    if (branch !== undefined) named.set(lineAt.get(at)!, name);
    else if (defined.has(name) || Object.hasOwn(targets, name)) return `the label ${name} is defined twice`;
    else defined.set(name, lineAt.get(at) ?? lines.length);
  }
  const branches = new Map<number, Destination>();
  for (const [line, { id, isForBuffer }] of lines.entries()) {
    const name = named.get(line);
    if (line === kept) {
      if (isBranch(isa.flow[id])) branches.set(line, { index: blockStarts[graph.taken[site.block]] });
    } else if (name === undefined) {
      if (isBranch(isa.flow[id])) return `a branch in new code must name a label, and ${isa.name(id)} does not`;
      if (
        (isa.traits[id] & Trait.ReadsPc && !isForBuffer) || (isa.flow[id] !== Flow.Next && isa.flow[id] !== Flow.End)
      ) {
        return `new code cannot call, return, trap or read the PC, but has ${isa.name(id)}`;
      }
    } else if (defined.has(name)) branches.set(line, { line: defined.get(name)! });
    else if (!Object.hasOwn(targets, name)) return `the label ${name} is not defined`;
    else {
      const problem = targetProblem(site, targets[name]);
      if (problem !== undefined) return `the target ${printable(name)} ${problem}`;
      branches.set(line, { index: site.program.siteStart(targets[name].index) });
    }
  }
  return branches;
}

function targetProblem({ program, block }: Instruction, target: Instruction): string | undefined {
  if (!(target instanceof Instruction) || target.program !== program) {
    return "is no instruction that the pass was given";
  }
  const { functionOf, flags } = program.graph;
  if (functionOf[target.block] !== functionOf[block]) return `at ${hex(target.address)} is in another function`;
  const start = new Instruction(program, program.siteStart(target.index));
  if (target.isAdded && start.index !== target.index) return "is inside the code of an earlier pass";
  const isEntry = start.previous === undefined && flags[start.block] & BlockFlag.KernelEntry;
  return isEntry && start.isAdded ? "is a kernel's entry, where an earlier pass has added code" : undefined;
}

/** A call, a return, a trap or a part of an address must run once, and as it did. */
function fixedSiteProblem(
  { edit: { site }, lines, kept, isAddition }: FlowRequest,
  flow: EditFlow,
): string | undefined {
  const { flow: own, traits } = site.opcode;
  const transfers = own !== Flow.Next && own !== Flow.End && !isBranch(own);
  if (!transfers && !isAddition && !(own === Flow.Next && traits & Trait.ReadsPc)) return undefined;
  const what = "it is part of the control flow or of an address";
  if (!flow.live.includes(kept)) return `${what}, so it cannot be replaced`;
  if (transfers && kept < lines.length - 1) return `nothing can come after ${site.name}`;
  if (isCrossed(flow, kept)) return `${what}, so no branch may cross it`;
  const branchesAfter = flow.live.some((line) => line > kept && site.program.isa.flow[lines[line].id] !== Flow.Next);
  return site.role === Role.GetPc && branchesAfter ? `only straight-line code can follow ${site.name}` : undefined;
}

/** How the edit changes where the wave goes on, if it does. */
function changeOfFlow(
  { edit: { site }, lines, kept }: FlowRequest,
  flow: EditFlow,
  fallsOut: boolean,
): string | undefined {
  const { isa } = site.program;
  const own = site.opcode.flow;
  const exit = flow.live.find((line) =>
    line !== kept && (isa.flow[lines[line].id] === Flow.End || "index" in (flow.branches.get(line) ?? {}))
  );
  if (exit !== undefined) return `the new code leaves by ${isa.name(lines[exit].id)}`;
  if (own === Flow.Next) return fallsOut ? undefined : "the new code never comes to its end";
  if (!flow.live.includes(kept)) return `the edit replaces ${site.name}`;
  const isBypassed = [...flow.branches.values()].some((to) => "line" in to && to.line > kept);
  return isBypassed || flow.live.at(-1)! > kept ? `the edit goes on after ${site.name}` : undefined;
}

function leavingProblem(request: FlowRequest, flow: EditFlow, fallsOut: boolean): string | undefined {
  const { edit: { site, absorbs = [], dead = [] }, kept, changes, isInAddress } = request;
  const { program, index } = site;
  const change = changeOfFlow(request, flow, fallsOut);
  if (change !== undefined && !changes.includes("flow")) return `${change}, ${DECLARE}`;
  const isLastPlain = kept === request.lines.length - 1 && site.opcode.flow !== Flow.Next && change === undefined;
  if (fallsOut && !isLastPlain && !isFollowed(site)) return "the new code would run on past the end of its function";
  if (change === undefined) return undefined;
  if (absorbs.length + dead.length > 0) return `${change}, which the replacement of a sequence cannot`;
  if (index + 1 < program.length && program.originOf(index + 1) === program.originOf(index)) {
    return `${change}, which could skip code that an earlier pass has put after it`;
  }

  const ways = [...flow.branches].flatMap(([line, to]) =>
    line !== kept && "index" in to ? { to: to.index, isAfter: kept >= 0 && line > kept } : []
  );
  if (fallsOut && !fallsThrough(site.opcode.flow)) ways.push({ to: index + 1, isAfter: false });
  const isEarly = site.opcode.flow !== Flow.Next || ways.some(({ isAfter }) => !isAfter);
  if ((isEarly && isInAddress(index)) || (fallsThrough(site.opcode.flow) && isInAddress(index + 1))) {
    return `${change}, in the middle of a sequence that makes an address`;
  }
  for (const { to, isAfter } of ways) {
    const place = hex(program.addressOf(to));
    if (isInAddress(to)) return `it would lead to ${place}, in the middle of a sequence that makes an address`;
    if (!changes.includes("mode") && vectorModesAt(site, isAfter) !== modesBefore(program, to)) {
      return `it would lead to ${place}, where GPR indexing or VSKIP is not as it is here`;
    }
  }
  return undefined;
}

/** Whether the next instruction in the same function starts where the site's ends. */
function isFollowed({ program, index, block, next, opcode }: Instruction): boolean {
  const { graph, source } = program;
  if (next !== undefined) return true;
  if (fallsThrough(opcode.flow)) return graph.next[block] !== NO_BLOCK;
  const own = source.indexOfOrigin(program.originOf(index));
  const end = source.at[own] + source.wordCount(own);
  return graph.functionOf[block + 1] === graph.functionOf[block] && graph.firstWords[block + 1] === end &&
    end < program.space.sectionEnd(source.at[own]);
}

function vectorModesAt(site: Instruction, isAfter: boolean): number {
  const { vectorModes } = site.program.target;
  const before = modesBefore(site.program, site.index);
  return isAfter && vectorModes?.roles.includes(site.role)
    ? vectorModes.after(site.role, site.words(), 0, before)
    : before;
}
