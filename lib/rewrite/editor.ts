/**
 * Applies one pass's edits to a program, giving the next program. Edits may not change control flow, which is what lets
 * every program share the source's graph.
 *
 * @module
 */

import type { InstructionArrays } from "../analysis/graph.ts";
import type { Instruction } from "../analysis/instruction.ts";
import { OUTSTANDING_WORDS, OutstandingUses, waitsFor } from "../analysis/outstanding.ts";
import { Program } from "../analysis/program.ts";
import { cached } from "../cached.ts";
import { decodedId, decodedWords, Flow, type Isa, Trait, UNDECODABLE } from "../isa/types.ts";
import { jumpsFor } from "../layout/jumps.ts";
import { type Edit, type Loan, type Objection, refuse } from "../passes/pass.ts";
import { CodeBuffer } from "./code_buffer.ts";

const NO_LOANS: readonly Loan[] = [];
/** In `kept`: the site's instruction is not among the new code. */
const REPLACED = -1;
const ROW = 4;

const outstandingUsesFor = cached((isa: Isa) => new OutstandingUses(isa));

/** From this many instructions on, a block copy is worth the views that it needs. */
const LONG_RUN = 128;

function copyInstructions(
  from: InstructionArrays,
  first: number,
  end: number,
  to: InstructionArrays,
  start: number,
): void {
  if (end - first >= LONG_RUN) {
    to.at.set(from.at.subarray(first, end), start);
    to.ids.set(from.ids.subarray(first, end), start);
    to.lengths.set(from.lengths.subarray(first, end), start);
    return;
  }
  for (let index = first; index < end; index++, start++) {
    to.at[start] = from.at[index];
    to.ids[start] = from.ids[index];
    to.lengths[start] = from.lengths[index];
  }
}

export class Editor {
  readonly #program: Program;
  readonly #additions: ReadonlySet<number>;
  readonly #code: CodeBuffer;
  readonly #setBanks: number;
  /** Per edit: the site's index, its code's start and end, and where in that code the site's own words stand. */
  readonly #rows: number[] = [];
  readonly #outstanding = new Int32Array(OUTSTANDING_WORDS);
  readonly #opcodes = new Set<number>();
  #instructionCount = 0;

  /** `additions` are the instructions that form addresses. Layout corrects those, so they must stay. */
  constructor(program: Program, additions: ReadonlySet<number>) {
    this.#program = program;
    this.#additions = additions;
    this.#code = new CodeBuffer(program.isa);
    this.#setBanks = program.isa.id("s_set_vgpr_msb");
  }

  /** Takes an edit, or says why it cannot be made. There may be one for each instruction. */
  add({ site, before, replace, after, borrowed = NO_LOANS }: Edit): Objection | undefined {
    const code = this.#code;
    const { isa, ids, at, lengths, space } = this.#program;
    const leaves = isa.flow[ids[site.index]] !== Flow.Next;
    const start = code.length;
    for (const loan of borrowed) code.add(loan.setup);
    code.add(before);
    if (leaves) this.#endLoans(borrowed, start);
    let kept = code.length;
    if (replace === undefined) code.copy(space.words, at[site.index], lengths[site.index]);
    else kept = this.#findCopy(site, start, kept, code.add(replace));
    code.add(after);
    if (!leaves) this.#endLoans(borrowed, start);
    // A block cannot be empty.
    if (code.length === start) code.add("s_nop 0");

    const problem = this.#check(site.index, start, kept);
    if (problem === undefined) {
      this.#rows.push(site.index, start, code.length, kept);
      return undefined;
    }
    code.length = start;
    return refuse(site, "unsupported-edit", problem, "Change the pass, or keep it from this instruction.");
  }

  /**
   * The edited program. `pass` is the number that added instructions carry. What replaces code of a pass that `isUsers`
   * keeps that pass's number, or the verifier could not tell that a user's pass replaced the source instruction.
   */
  finish(pass: number, isUsers: (pass: number) => boolean = () => false): Program {
    const program = this.#program;
    const rows = this.#sortedRows();
    if (rows.length === 0) return program;
    const { isa, space } = program;
    const { words } = this.#code;
    const length = program.length + this.#instructionCount - rows.length / ROW;
    const at = new Uint32Array(length);
    const ids = new Uint16Array(length);
    const lengths = new Uint8Array(length);
    const blockStarts = new Uint32Array(program.blockStarts.length);
    const arrays = { at, ids, lengths, blockStarts, opcodes: [...new Set([...program.opcodes, ...this.#opcodes])] };
    const { at: oldAt, blockStarts: oldStarts } = program;
    space.reserve(this.#code.length);

    let from = 0;
    let to = 0;
    let block = 0;
    for (let row = 0; row <= rows.length; row += ROW) {
      const site = row < rows.length ? rows[row] : program.length;
      for (; block < oldStarts.length && oldStarts[block] <= site; block++) {
        blockStarts[block] = oldStarts[block] + to - from;
      }
      copyInstructions(program, from, site, arrays, to);
      to += site - from;
      from = site;
      if (row === rows.length) break;
      const origin = space.originOf(oldAt[from]);
      const inherits = rows[row + 3] === REPLACED && program.isAdded(from) && isUsers(space.passOf(oldAt[from]));
      const author = inherits ? space.passOf(oldAt[from]) : pass;
      for (let word = rows[row + 1], end = rows[row + 2]; word < end; word += lengths[to++]) {
        const decoded = isa.decode(words, word, end);
        ids[to] = decodedId(decoded);
        lengths[to] = decodedWords(decoded);
        at[to] = word === rows[row + 3] ? oldAt[from] : space.append(words, word, lengths[to], origin, author);
      }
      from++;
    }
    return new Program(program, arrays);
  }

  #sortedRows(): readonly number[] {
    const rows = this.#rows;
    let isSorted = true;
    for (let row = ROW; row < rows.length && isSorted; row += ROW) isSorted = rows[row - ROW] < rows[row];
    if (isSorted) return rows;
    return Array.from({ length: rows.length / ROW }, (_, n) => n * ROW).sort((a, b) => rows[a] - rows[b])
      .flatMap((row) => rows.slice(row, row + ROW));
  }

  /** A replacement that repeats the instruction keeps it. Under other banks, the same words name other registers. */
  #findCopy(site: Instruction, editStart: number, start: number, end: number): number {
    const { isa, ids, lengths } = this.#program;
    const { words } = this.#code;
    const namesVgprs = isa.traits[ids[site.index]] & (Trait.Valu | Trait.Vmem | Trait.Lds);
    let mode: number | undefined;
    for (let word = editStart, length = 1; word < end && length > 0; word += length) {
      const decoded = isa.decode(words, word, end);
      length = decodedWords(decoded);
      let same = 0;
      while (word >= start && same < length && words[word + same] === site.word(same)) same++;
      if (same === lengths[site.index] && (!namesVgprs || mode === undefined || mode === site.bankMode)) return word;
      if (decodedId(decoded) === this.#setBanks) mode = words[word] & 0xff;
    }
    return REPLACED;
  }

  /** Leaves nothing outstanding on borrowed SGPRs, since the code that follows takes them for idle. */
  #endLoans(loans: readonly Loan[], start: number): void {
    if (loans.length === 0) return;
    const code = this.#code;
    const { isa } = this.#program;
    for (const loan of loans.toReversed()) code.add(loan.cleanup);
    const state = this.#outstanding.fill(0);
    for (let word = start, decoded = 1; word < code.length && decoded !== UNDECODABLE; word += decodedWords(decoded)) {
      decoded = isa.decode(code.words, word, code.length);
      outstandingUsesFor(isa).step(decodedId(decoded), code.words, word, state);
    }
    const waits = loans.reduce(
      (all, { file, first, count }) => file === "sgpr" ? all | waitsFor(state, first, count) : all,
      0,
    );
    code.add(jumpsFor(isa).waits(waits));
  }

  #check(site: number, start: number, kept: number): string | undefined {
    const { isa, ids, at } = this.#program;
    const { words, length: end } = this.#code;
    const siteFlow = isa.flow[ids[site]];
    let count = 0;
    let isJumpReplaced = false;
    for (let word = start; word < end; count++) {
      const decoded = isa.decode(words, word, end);
      if (decoded === UNDECODABLE) return "the new code has a word that is no instruction";
      const id = decodedId(decoded);
      const isKept = word === kept;
      if (!isKept) this.#opcodes.add(id);
      word += decodedWords(decoded);
      if (isa.flow[id] === Flow.Next && (isKept || (isa.traits[id] & Trait.ReadsPc) === 0)) continue;
      isJumpReplaced = siteFlow === Flow.RelativeJump && isa.flow[id] === Flow.Branch;
      if (!isKept && !isJumpReplaced) {
        return `new code must be straight-line and must not read the PC, but has ${isa.name(id)}`;
      }
      if (word < end) return `nothing can come after ${isa.name(id)}`;
    }
    const mustStay = siteFlow !== Flow.Next || isa.traits[ids[site]] & Trait.ReadsPc || this.#additions.has(at[site]);
    if (mustStay && kept === REPLACED && !isJumpReplaced) {
      return "it is part of the control flow or of an address, so it cannot be replaced";
    }
    this.#instructionCount += count;
    return undefined;
  }
}
