/**
 * Applies one pass's edits to a program, giving the next program. Edits may not change control flow, which is what lets
 * every program share the source's graph.
 *
 * @module
 */

import type { InstructionArrays } from "../analysis/graph.ts";
import type { Instruction } from "../analysis/instruction.ts";
import { OUTSTANDING_WORDS, stepOutstanding, waitsFor } from "../analysis/outstanding.ts";
import { Program } from "../analysis/program.ts";
import { NO_ENCODING } from "../isa/encodings.ts";
import { Role } from "../isa/roles.ts";
import { Flow, Trait } from "../isa/types.ts";
import { type Loan, refuseAs } from "../passes/pass.ts";
import type { Edit, Objection } from "./outcomes.ts";
import { makesBufferAddress } from "./buffers.ts";
import { CodeBuffer } from "./code_buffer.ts";

const NO_LOANS: readonly Loan[] = [];
/** In `kept`: the site's instruction is not among the new code. */
const REPLACED = -1;
/**
 * The columns of an edit: its site's index, its code's start and end, where in that code the site's own words stand, and
 * where its encodings start.
 */
const Row = { Site: 0, Start: 1, End: 2, Kept: 3, Encodings: 4, Length: 5 } as const;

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
    to.encodings.set(from.encodings.subarray(first, end), start);
    return;
  }
  for (let index = first; index < end; index++, start++) {
    to.at[start] = from.at[index];
    to.ids[start] = from.ids[index];
    to.encodings[start] = from.encodings[index];
  }
}

export class Editor {
  readonly #program: Program;
  readonly #additions: ReadonlySet<number>;
  readonly #code: CodeBuffer;
  readonly #rows: number[] = [];
  readonly #outstanding = new Int32Array(OUTSTANDING_WORDS);
  readonly #opcodes = new Set<number>();
  /** Of each instruction in the code, in the order of the rows. */
  readonly #encodings: number[] = [];

  /** `additions` are the instructions that form addresses. Layout corrects those, so they must stay. */
  constructor(program: Program, additions: ReadonlySet<number>) {
    this.#program = program;
    this.#additions = additions;
    this.#code = new CodeBuffer(program.isa);
  }

  /** Takes an edit, or says why it cannot be made. There may be one for each instruction. */
  add(edit: Edit): Objection | undefined {
    const { site } = edit;
    if (edit.targets !== undefined) {
      return refuseAs(site, "unsupported-edit", "new code must be straight-line", "Change the pass.");
    }
    const code = this.#code;
    const start = code.length;
    const copy = this.#write(edit);
    // Code that stands for several instructions is no copy of one of them, whatever it holds.
    const kept = edit.absorbs?.length ? REPLACED : copy;
    const firstEncoding = this.#encodings.length;
    const problem = this.#check(site.index, start, kept);
    if (problem === undefined) {
      this.#rows.push(site.index, start, code.length, kept, firstEncoding);
      return undefined;
    }
    code.length = start;
    this.#encodings.length = firstEncoding;
    return refuseAs(site, "unsupported-edit", problem, "Change the pass, or keep it from this instruction.");
  }

  /**
   * The edited program. `pass` is the number that added instructions carry. What replaces code of a pass that `isUsers`
   * keeps that pass's number, or the verifier could not tell that a user's pass replaced the source instruction.
   */
  finish(pass: number, isUsers: (pass: number) => boolean = () => false): Program {
    const program = this.#program;
    const rows = this.#sortedRows();
    if (rows.length === 0) return program;
    const { table, space } = program;
    const { words } = this.#code;
    const length = program.length + this.#encodings.length - rows.length / Row.Length;
    const at = new Uint32Array(length);
    const ids = new Uint16Array(length);
    const encodings = new Uint32Array(length);
    const blockStarts = new Uint32Array(program.blockStarts.length);
    const arrays = { at, encodings, ids, blockStarts, opcodes: [...new Set([...program.opcodes, ...this.#opcodes])] };
    const { at: oldAt, blockStarts: oldStarts } = program;
    space.reserve(this.#code.length);

    let from = 0;
    let to = 0;
    let block = 0;
    for (let row = 0; row <= rows.length; row += Row.Length) {
      const site = row < rows.length ? rows[row] : program.length;
      for (; block < oldStarts.length && oldStarts[block] <= site; block++) {
        blockStarts[block] = oldStarts[block] + to - from;
      }
      copyInstructions(program, from, site, arrays, to);
      to += site - from;
      from = site;
      if (row === rows.length) break;
      const origin = space.originOf(oldAt[from]);
      const inherits = rows[row + Row.Kept] === REPLACED && program.isAdded(from) && isUsers(space.passOf(oldAt[from]));
      const author = inherits ? space.passOf(oldAt[from]) : pass;
      for (let word = rows[row + Row.Start], n = rows[row + Row.Encodings]; word < rows[row + Row.End]; to++) {
        const encoding = encodings[to] = this.#encodings[n++];
        const length = table.lengths[encoding];
        ids[to] = table.ids[encoding];
        at[to] = word === rows[row + Row.Kept] ? oldAt[from] : space.append(words, word, length, origin, author);
        word += length;
      }
      from++;
    }
    return new Program(program, arrays);
  }

  /** Appends an edit's code, and gives the place of the site's own words in it, or `REPLACED`. */
  #write({ site, before, replace, after, borrowed = NO_LOANS }: Edit): number {
    const code = this.#code;
    const { isa, ids, at, space } = this.#program;
    const leaves = isa.flow[ids[site.index]] !== Flow.Next;
    const start = code.length;
    for (const loan of borrowed) code.add(loan.setup);
    code.add(before);
    if (leaves) this.#endLoans(borrowed, start);
    let kept = code.length;
    if (replace === undefined) code.copy(space.words, at[site.index], this.#program.wordCount(site.index));
    else kept = this.#findCopy(site, start, kept, code.add(replace));
    code.add(after);
    if (!leaves) this.#endLoans(borrowed, start);
    // A block cannot be empty.
    if (code.length === start) code.add(this.#program.target.emit.nop);
    return kept;
  }

  #sortedRows(): readonly number[] {
    const rows = this.#rows;
    let isSorted = true;
    for (let row = Row.Length; row < rows.length && isSorted; row += Row.Length) {
      isSorted = rows[row - Row.Length] < rows[row];
    }
    if (isSorted) return rows;
    return Array.from({ length: rows.length / Row.Length }, (_, n) => n * Row.Length).sort((a, b) => rows[a] - rows[b])
      .flatMap((row) => rows.slice(row, row + Row.Length));
  }

  /** A replacement that repeats the instruction keeps it. Under other banks, the same words name other registers. */
  #findCopy(site: Instruction, editStart: number, start: number, end: number): number {
    const { isa, ids, table } = this.#program;
    const { words } = this.#code;
    let first = start;
    while (first < end && words[first] !== site.word(0)) first++;
    if (first === end) return REPLACED;
    const namesVgprs = isa.traits[ids[site.index]] & (Trait.Valu | Trait.Vmem | Trait.Lds);
    let mode: number | undefined;
    for (let word = editStart, length = 1; word < end && length > 0; word += length) {
      const encoding = table.find(words, word, end);
      length = table.lengths[encoding];
      let same = 0;
      while (word >= start && same < length && words[word + same] === site.word(same)) same++;
      if (
        same === this.#program.wordCount(site.index) && (!namesVgprs || mode === undefined || mode === site.bankMode)
      ) return word;
      if (isa.roles[table.ids[encoding]] === Role.SetBanks) mode = words[word] & 0xff;
    }
    return REPLACED;
  }

  /** Leaves nothing outstanding on borrowed SGPRs, since the code that follows takes them for idle. */
  #endLoans(loans: readonly Loan[], start: number): void {
    if (loans.length === 0) return;
    const code = this.#code;
    const { target, table } = this.#program;
    for (const loan of loans.toReversed()) code.add(loan.cleanup);
    const state = this.#outstanding.fill(0);
    for (let word = start, encoding; (encoding = table.find(code.words, word, code.length)) !== NO_ENCODING;) {
      stepOutstanding(target, table, encoding, code.words[word], state);
      word += table.lengths[encoding];
    }
    const waits = loans.reduce(
      (all, { file, first, count }) => file === "sgpr" ? all | waitsFor(state, first, count) : all,
      0,
    );
    code.add(target.emit.wait(waits));
  }

  #check(site: number, start: number, kept: number): string | undefined {
    const { isa, table, ids, at } = this.#program;
    const { words, length: end } = this.#code;
    const siteFlow = isa.flow[ids[site]];
    let isJumpReplaced = false;
    for (let word = start; word < end;) {
      const encoding = table.find(words, word, end);
      if (encoding === NO_ENCODING) return "the new code has a word that is no instruction";
      const id = table.ids[encoding];
      this.#encodings.push(encoding);
      const isKept = word === kept;
      if (!isKept) this.#opcodes.add(id);
      const mayReadPc = isKept || (isa.roles[id] === Role.GetPc && makesBufferAddress(words, word, end));
      word += table.lengths[encoding];
      if (isa.flow[id] === Flow.Next && (mayReadPc || (isa.traits[id] & Trait.ReadsPc) === 0)) continue;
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
    return undefined;
  }
}
