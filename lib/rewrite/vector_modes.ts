/**
 * Makes added vector code do what it says where GPR indexing or VSKIP may be on, by turning them off around it.
 *
 * Code for a vector instruction is left under VSKIP, so that it runs just when that instruction would. A mode that the
 * added code switches itself is the pass's own business.
 *
 * @module
 */

import type { Instruction } from "../analysis/instruction.ts";
import { addRegisters, addSet, emptySet, SET_WORDS } from "../analysis/scalar_set.ts";
import { modesAffecting, modesBefore, modesOn } from "../analysis/vector_modes.ts";
import { type EncodingTable, NO_ENCODING } from "../isa/encodings.ts";
import { BankSlot } from "../isa/registers.ts";
import { Role } from "../isa/roles.ts";
import { type Code, effectCount, effectFirst, effectSlot, Flow, ScalarEffect, Trait } from "../isa/types.ts";
import { type Loan, type Objection as PassObjection, refuseAs } from "../passes/pass.ts";
import { VectorMode, type VectorModes } from "../target/target.ts";
import { CodeBuffer } from "./code_buffer.ts";
import type { Edit, Objection } from "./outcomes.ts";

const { Indexed, Skipped } = VectorMode;
const ADVICE = "Keep the pass from this instruction.";

/** One instruction of an edit, or a label. Words that are no instruction make one line, for the editor to refuse. */
interface Line {
  readonly code: Code;
  /** Whether a wave may arrive at it from elsewhere, or leave by it. */
  readonly branches: boolean;
  readonly words: Uint32Array;
  readonly encoding: number;
  readonly role: number;
  readonly traits: number;
  readonly isSite: boolean;
}

const LABEL = {
  branches: true,
  words: new Uint32Array(),
  encoding: NO_ENCODING,
  role: Role.None,
  traits: 0,
  isSite: false,
};

/** Lends an SGPR for the whole of the edit. */
export type Borrow = (site: Instruction, held: readonly Loan[]) => Loan | PassObjection;

export function keepingVectorModes(edit: Edit, borrow: Borrow): Edit | Objection {
  const { site } = edit;
  const { program, index } = site;
  const rules = program.target.vectorModes;
  if (rules === undefined) return edit;
  const atSite = modesBefore(program, index);
  if (atSite === 0 && !rules.roles.includes(site.role)) return edit;

  const { borrowed = [] } = edit;
  const cleanups = borrowed.toReversed().map(({ cleanup }) => cleanup);
  const leaves = site.opcode.flow !== Flow.Next;
  const parts = [
    linesOf(site, [borrowed.map(({ setup }) => setup), edit.before ?? [], leaves ? cleanups : []], false),
    linesOf(site, edit.replace ?? site.words(), true),
    linesOf(site, [edit.after ?? [], leaves ? [] : cleanups], false),
  ];
  const added = parts.flat().filter(({ isSite }) => !isSite);
  const problem = indexingProblem(site, added) ?? skippingProblem(site, added, parts[1], borrowed);
  if (problem !== undefined) return refuseAs(site, "unsupported-edit", problem, ADVICE);

  const suspended = modesToSuspend(site, rules, parts);
  if (suspended.size === 0) return edit;
  const keeper = borrow(site, borrowed);
  if (keeper.kind === "refusal") return { ...keeper, site };
  const [before, replace, after] = parts.map((lines) => withSuspensions(lines, suspended, rules, keeper.first));
  const bare = borrowed.map((loan) => ({ ...loan, setup: [], cleanup: [] }));
  return {
    ...edit,
    before,
    replace: edit.replace === undefined ? undefined : replace,
    after,
    borrowed: [keeper, ...bare],
  };
}

function linesOf(site: Instruction, code: Code, mayHoldSite: boolean): Line[] {
  const { isa, table } = site.program;
  const buffer = new CodeBuffer(isa);
  const end = buffer.add(code);
  const lines: Line[] = [];
  const addLabels = (at: number): void => {
    for (const { name } of buffer.labels.filter((use) => use.at === at && use.branch === undefined)) {
      lines.push({ ...LABEL, code: `${name}:` });
    }
  };
  for (let at = 0; at < end;) {
    addLabels(at);
    const jump = buffer.labels.find((use) => use.at === at && use.branch !== undefined);
    const encoding = table.find(buffer.words, at, end);
    const words = buffer.words.slice(at, at = encoding === NO_ENCODING ? end : at + table.lengths[encoding]);
    const isSite = mayHoldSite && jump === undefined && words.every((word, n) => word === site.word(n));
    lines.push({
      code: jump === undefined ? words : `${jump.branch} ${jump.name}`,
      branches: isa.flow[table.ids[encoding]] !== Flow.Next,
      words,
      encoding,
      role: isa.roles[table.ids[encoding]],
      traits: isa.traits[table.ids[encoding]],
      isSite,
    });
  }
  addLabels(end);
  return lines;
}

function vectorsOf({ vectorEffects, vectorStarts }: EncodingTable, encoding: number): Int32Array {
  return vectorEffects.subarray(vectorStarts[encoding], vectorStarts[encoding + 1]);
}

function overlap(a: number, b: number): boolean {
  return (effectSlot(a) === BankSlot.Accumulator) === (effectSlot(b) === BankSlot.Accumulator) &&
    effectFirst(a) < effectFirst(b) + effectCount(b) && effectFirst(b) < effectFirst(a) + effectCount(a);
}

function indexingProblem({ program, index }: Instruction, added: readonly Line[]): string | undefined {
  if (!(modesOn(program, index) & Indexed)) return undefined;
  const own = vectorsOf(program.table, program.encodings[index]);
  const isOwn = (effect: number): boolean => own.some((other) => overlap(effect, other));
  return added.some(({ encoding }) => vectorsOf(program.table, encoding).some(isOwn))
    ? "GPR indexing may be on, so its operands may not be the registers that the new code names"
    : undefined;
}

/** Scalar code runs even when the vector code beside it is skipped, so it must not count on that code. */
function skippingProblem(
  { program, index }: Instruction,
  added: readonly Line[],
  replacement: readonly Line[],
  loans: readonly Loan[],
): string | undefined {
  if (!(modesOn(program, index) & Skipped)) return undefined;
  const { scalarSets, scalarStarts } = program.table;
  const meets = (set: Int32Array, start: number): boolean => set.some((bits, word) => bits & scalarSets[start + word]);
  const [lent, unset] = [emptySet(), emptySet()];
  for (const { file, first, count } of loans) if (file === "sgpr") addRegisters(lent, first, count);
  const ownWrites = program.scalarsOf(index) + ScalarEffect.Writes;
  const results = scalarSets.slice(ownWrites, ownWrites + SET_WORDS);
  for (const line of added) {
    const [reads, writes] = [ScalarEffect.Reads, ScalarEffect.Writes].map((set) => scalarStarts[line.encoding] + set);
    if (modesAffecting(line.traits) & Skipped) {
      addSet(
        unset,
        0,
        lent.map((bits, n) => bits & scalarSets[writes + n]),
        0,
      );
    } else if (meets(unset, reads)) {
      return "VSKIP may be on, and new scalar code would then read the result of an instruction that is skipped";
    } else if (replacement.includes(line) && (meets(results, writes) || line.traits & Trait.Stores)) {
      return "VSKIP may be on, and would not skip the scalar code that takes its place";
    }
  }
  return undefined;
}

/** By line, the modes that must be off for it, if any. */
function modesToSuspend(site: Instruction, rules: VectorModes, parts: readonly Line[][]): Map<Line, number> {
  const { program, index, opcode } = site;
  const suspendable = modesAffecting(opcode.traits) & Skipped ? Indexed : Indexed | Skipped;
  const suspended = new Map<Line, number>();
  let on = modesBefore(program, index);
  for (const line of parts.flat()) {
    const { words, role, traits, encoding, isSite } = line;
    const affecting = modesAffecting(traits) & (vectorsOf(program.table, encoding).length > 0 ? -1 : ~Indexed);
    if (!isSite && on & affecting & suspendable) suspended.set(line, on & suspendable);
    if (!rules.roles.includes(role) || role === Role.GetRegister) continue;
    on = isSite ? rules.after(role, words, 0, on) : on & ~rules.touchedBy(role, words[0]);
  }
  return suspended;
}

/** A suspension lasts from a line that needs it to the last such line before the site, a branch or a use of the modes. */
function withSuspensions(
  lines: readonly Line[],
  suspended: ReadonlyMap<Line, number>,
  rules: VectorModes,
  sgpr: number,
): Code {
  const code: Code[] = [];
  for (let first = 0; first < lines.length;) {
    const modes = suspended.get(lines[first]);
    let end = first + 1;
    for (let n = end; modes !== undefined && n < lines.length; n++) {
      if (lines[n].isSite || lines[n].branches || rules.touchedBy(lines[n].role, lines[n].words[0]) !== 0) break;
      if (suspended.has(lines[n])) end = n + 1;
    }
    const { setup = [], cleanup = [] } = modes === undefined ? {} : rules.suspend(modes, sgpr);
    code.push(setup, lines.slice(first, end).map(({ code }) => code), cleanup);
    first = end;
  }
  return code;
}
