/**
 * Applies one pass's edits to a program, giving the next program. If they are all straight-line, it shares the graph.
 *
 * @module
 */

import { insideAddressSequences } from "../analysis/address_sequences.ts";
import { copyInstructions } from "../analysis/columns.ts";
import { NO_TARGET, withNewFlow } from "../analysis/edited_graph.ts";
import type { Instruction } from "../analysis/instruction.ts";
import { OUTSTANDING_WORDS, stepOutstanding, waitsFor } from "../analysis/outstanding.ts";
import { Program } from "../analysis/program.ts";
import { NO_ENCODING } from "../isa/encodings.ts";
import { Role } from "../isa/roles.ts";
import { Flow, Trait } from "../isa/types.ts";
import { type Loan, refuseAs } from "../passes/pass.ts";
import { lastAtOrBelow } from "../support/search.ts";
import type { Edit, Objection } from "./outcomes.ts";
import { makesBufferAddress } from "./buffers.ts";
import { CodeBuffer } from "./code_buffer.ts";
import { type Destination, flowOf, isCrossed, type Line } from "./edit_flow.ts";
import { isBranch } from "./labels.ts";

const NO_LOANS: readonly Loan[] = [];
/** In `kept`: the site's instruction is not among the new code. */
const REPLACED = -1;
/**
 * The columns of an edit: its site's index, its code's start and end, where in that code the site's own words stand, and
 * where its encodings start.
 */
const Row = { Site: 0, Start: 1, End: 2, Kept: 3, Encodings: 4, Length: 5 } as const;

export class Editor {
  readonly #program: Program;
  readonly #additions: ReadonlySet<number>;
  readonly #code: CodeBuffer;
  readonly #rows: number[] = [];
  readonly #outstanding = new Int32Array(OUTSTANDING_WORDS);
  readonly #opcodes = new Set<number>();
  /** Of each instruction in the code, in the order of the rows. */
  readonly #encodings: number[] = [];
  /** By the site of each edit that is not straight-line: where each of its branches leads, by its place in the edit. */
  readonly #branches = new Map<number, ReadonlyMap<number, Destination>>();
  #inAddresses: ReadonlySet<number> | undefined;

  /**
   * `additions` are the instructions that form addresses. Layout corrects those, so they must stay. `changes` is what the
   * pass declares.
   */
  constructor(program: Program, additions: ReadonlySet<number>, readonly changes: readonly string[] = []) {
    this.#program = program;
    this.#additions = additions;
    this.#code = new CodeBuffer(program.isa);
  }

  /** Takes an edit, or says why it cannot be made. There may be one for each instruction. */
  add(edit: Edit): Objection | undefined {
    const { site } = edit;
    const code = this.#code;
    const start = code.length;
    if (code.labels.length > 0) code.labels.length = 0;
    const copy = this.#write(edit);
    // Code that stands for several instructions is no copy of one of them, whatever it holds.
    const kept = edit.absorbs?.length ? REPLACED : copy;
    const firstEncoding = this.#encodings.length;
    if (code.labels.length === 0 && this.#listStraight(site.index, start, kept)) {
      this.#rows.push(site.index, start, code.length, kept, firstEncoding);
      return undefined;
    }
    this.#encodings.length = firstEncoding;
    const problem = this.#addBranching(edit, start, kept);
    if (problem === undefined) return undefined;
    code.length = start;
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
    const starts: number[] = [];
    const hasBranches = this.#branches.size > 0;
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
      if (hasBranches) starts.push(to);
      for (let word = rows[row + Row.Start], n = rows[row + Row.Encodings]; word < rows[row + Row.End]; to++) {
        const encoding = encodings[to] = this.#encodings[n++];
        const length = table.lengths[encoding];
        ids[to] = table.ids[encoding];
        at[to] = word === rows[row + Row.Kept] ? oldAt[from] : space.append(words, word, length, origin, author);
        word += length;
      }
      if (hasBranches) starts.push(to);
      from++;
    }
    const edited = new Program(program, arrays);
    return this.#branches.size === 0 ? edited : withNewFlow(edited, this.#rewired(edited, rows, starts));
  }

  /** What `withNewFlow` asks for. `starts` has the new index of each row's code, and then that of the code after it. */
  #rewired({ isa, ids }: Program, rows: readonly number[], starts: readonly number[]): Map<number, number> {
    const siteOf = (edit: number): number => rows[edit * Row.Length];
    const moved = (index: number): number => {
      const edit = lastAtOrBelow(starts.length / 2, siteOf, index);
      return edit < 0
        ? index
        : siteOf(edit) === index
        ? starts[2 * edit]
        : starts[2 * edit + 1] + index - siteOf(edit) - 1;
    };
    const rewired = new Map<number, number>();
    for (let edit = 0; edit < starts.length / 2; edit++) {
      const branches = this.#branches.get(siteOf(edit));
      const [first, end] = [starts[2 * edit], starts[2 * edit + 1]];
      for (let index = first; branches !== undefined && index < end; index++) {
        const [flow, to] = [isa.flow[ids[index]], branches.get(index - first)];
        if (isBranch(flow)) rewired.set(index, "line" in to! ? first + to.line : moved(to!.index));
        else if (flow === Flow.End || (flow === Flow.Next && index === end - 1)) rewired.set(index, NO_TARGET);
      }
    }
    return rewired;
  }

  /** Appends an edit's code, and gives the place of the site's own words in it, or `REPLACED`. */
  #write({ site, before, replace, after, borrowed = NO_LOANS }: Edit): number {
    const code = this.#code;
    const { isa, ids, at, space } = this.#program;
    const leaves = isa.flow[ids[site.index]] !== Flow.Next;
    // The site may have to touch what follows it, so no wait goes there without need.
    const endsEarly = leaves || (replace === undefined && after === undefined &&
      borrowed.every(({ cleanup }) => Array.isArray(cleanup) && cleanup.length === 0));
    const start = code.length;
    for (const loan of borrowed) code.add(loan.setup);
    code.add(before);
    if (endsEarly) this.#endLoans(borrowed, start);
    let kept = code.length;
    if (replace === undefined) code.copy(space.words, at[site.index], this.#program.wordCount(site.index));
    else kept = this.#findCopy(site, start, kept, code.add(replace));
    code.add(after);
    if (!endsEarly) this.#endLoans(borrowed, start);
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
        same === this.#program.wordCount(site.index) && (!namesVgprs || mode === undefined || mode === site.bankMode) &&
        !this.#code.branchesAt(word)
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

  /** Lists the encodings of an edit without labels. False if it is not straight-line after all. */
  #listStraight(site: number, start: number, kept: number): boolean {
    const { isa, table, ids, at } = this.#program;
    const { words, length: end } = this.#code;
    const siteFlow = isa.flow[ids[site]];
    let isJumpReplaced = false;
    for (let word = start; word < end;) {
      const encoding = table.find(words, word, end);
      if (encoding === NO_ENCODING) return false;
      const id = table.ids[encoding];
      this.#encodings.push(encoding);
      const isKept = word === kept;
      if (!isKept) this.#opcodes.add(id);
      const mayReadPc = isKept || (isa.roles[id] === Role.GetPc && makesBufferAddress(words, word, end));
      word += table.lengths[encoding];
      if (isa.flow[id] === Flow.Next && (mayReadPc || (isa.traits[id] & Trait.ReadsPc) === 0)) continue;
      isJumpReplaced = siteFlow === Flow.RelativeJump && isa.flow[id] === Flow.Branch;
      if ((!isKept && !isJumpReplaced) || word < end) return false;
    }
    const mustStay = siteFlow !== Flow.Next || isa.traits[ids[site]] & Trait.ReadsPc || this.#additions.has(at[site]);
    return !mustStay || kept !== REPLACED || isJumpReplaced;
  }

  /** Takes the edit whose code starts at `start`, without the instructions that cannot run, or says what is wrong. */
  #addBranching(edit: Edit, start: number, kept: number): string | undefined {
    const program = this.#program;
    const { table, isa } = program;
    const code = this.#code;
    const lines: (Line & { encoding: number })[] = [];
    for (let word = start, encoding; word < code.length; word += table.lengths[encoding]) {
      encoding = table.find(code.words, word, code.length);
      if (encoding === NO_ENCODING) return "the new code has a word that is no instruction";
      const id = table.ids[encoding];
      const isForBuffer = isa.roles[id] === Role.GetPc && makesBufferAddress(code.words, word, code.length);
      lines.push({ word, encoding, id, isForBuffer });
    }
    const keptLine = lines.findIndex(({ word }) => word === kept);
    const flow = flowOf({
      edit,
      lines,
      labels: code.labels,
      kept: keptLine,
      changes: this.changes,
      isAddition: this.#additions.has(program.at[edit.site.index]),
      isInAddress: (index) => (this.#inAddresses ??= insideAddressSequences(program, this.#additions)).has(index),
    });
    if (typeof flow === "string") return flow;

    // The other paths of a replacement may make the instruction's results in their own way.
    const isOneArm = edit.replace !== undefined && edit.site.opcode.flow === Flow.Next && isCrossed(flow, keptLine);
    const firstEncoding = this.#encodings.length;
    code.length = start;
    kept = REPLACED;
    for (const line of flow.live) {
      const { word, encoding, id } = lines[line];
      if (line === keptLine && !isOneArm) kept = code.length;
      code.copy(code.words, word, table.lengths[encoding]);
      this.#encodings.push(encoding);
      this.#opcodes.add(id);
    }
    this.#rows.push(edit.site.index, start, code.length, kept, firstEncoding);
    const isStraight = edit.site.opcode.flow === Flow.Next &&
      flow.live.every((line) => isa.flow[lines[line].id] === Flow.Next);
    if (isStraight) return undefined;
    const places = new Map([...flow.live, lines.length].map((line, place) => [line, place]));
    this.#branches.set(
      edit.site.index,
      new Map(
        Array.from(
          flow.branches,
          ([line, to]) => [places.get(line)!, "line" in to ? { line: places.get(to.line)! } : to],
        ),
      ),
    );
    return undefined;
  }
}
