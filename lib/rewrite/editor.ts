/**
 * Applies one pass's edits to a program, giving the next program. If they are all straight-line, it shares the graph.
 *
 * @module
 */

import { insideAddressSequences } from "../analysis/address_sequences.ts";
import { distinctIds } from "../analysis/columns.ts";
import { NO_TARGET, withNewFlow } from "../analysis/edited_graph.ts";
import type { Instruction } from "../analysis/instruction.ts";
import { OUTSTANDING_WORDS, stepOutstanding, waitsFor } from "../analysis/outstanding.ts";
import { Program } from "../analysis/program.ts";
import { NO_ENCODING } from "../isa/encodings.ts";
import { Role } from "../isa/roles.ts";
import { Flow, Trait } from "../isa/types.ts";
import { type Loan, refuseAs } from "../passes/pass.ts";
import { withRoom } from "../support/arrays.ts";
import { widened } from "../support/release.ts";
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
 * where its encodings start, and how many they are.
 */
const Row = { Site: 0, Start: 1, End: 2, Kept: 3, Encodings: 4, Count: 5, Length: 6 } as const;

/** From this many instructions on, a block move is worth its call. */
const LONG_RUN = 32;

/**
 * Puts each row's `values` in the place of its site. `column` starts with the `oldLength` old values, and is just long
 * enough. No edit is empty, so from the back nothing is overwritten before it has moved.
 */
function splice(
  column: Uint32Array | Uint16Array,
  oldLength: number,
  rows: Int32Array,
  values: Uint32Array | Uint16Array,
): void {
  let end = oldLength;
  let to = column.length;
  for (let row = rows.length - Row.Length; row >= 0; row -= Row.Length) {
    const next = rows[row + Row.Site] + 1;
    if (to === end || end - next >= LONG_RUN) {
      to -= end - next;
      if (to !== next) column.copyWithin(to, next, end);
    } else {
      while (end > next) column[--to] = column[--end];
    }
    for (let n = rows[row + Row.Count] - 1; n >= 0; n--) column[--to] = values[rows[row + Row.Encodings] + n];
    end = next - 1;
  }
}

export class Editor {
  readonly #program: Program;
  readonly #additions: ReadonlySet<number>;
  readonly #code: CodeBuffer;
  /** Typed, since a growing list of numbers would leave megabytes of garbage. */
  #rows: Int32Array = new Int32Array(16 * Row.Length);
  #rowsEnd = 0;
  readonly #outstanding = new Int32Array(OUTSTANDING_WORDS);
  /** Of each instruction in the code, in the order of the rows. */
  #encodings: Uint32Array = new Uint32Array(64);
  #encodingCount = 0;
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
    const firstEncoding = this.#encodingCount;
    if (code.labels.length === 0 && this.#listStraight(site.index, start, kept)) {
      this.#addRow(site.index, start, kept, firstEncoding);
      return undefined;
    }
    this.#encodingCount = firstEncoding;
    const problem = this.#addBranching(edit, start, kept);
    if (problem === undefined) return undefined;
    code.length = start;
    return refuseAs(site, "unsupported-edit", problem, "Change the pass, or keep it from this instruction.");
  }

  /**
   * The edited program. `pass` is the number that added instructions carry. What replaces code of a pass that `isUsers`
   * keeps that pass's number, or the verifier could not tell that a user's pass replaced the source instruction.
   * With `releases`, nothing may look at the old program afterwards, as the new one may have taken its memory.
   */
  finish(pass: number, isUsers: (pass: number) => boolean, releases: boolean): Program {
    const program = this.#program;
    const rows = this.#sortedRows();
    if (rows.length === 0) return program;
    const { table, length: oldLength } = program;
    const length = oldLength + this.#encodingCount - rows.length / Row.Length;
    const newWords = this.#store(rows, pass, isUsers);
    const newEncodings = this.#encodings.subarray(0, this.#encodingCount);
    const newIds = new Uint16Array(newEncodings.length);
    for (let n = 0; n < newIds.length; n++) newIds[n] = table.ids[newEncodings[n]];
    const at = widened(program.at, length, releases);
    splice(at, oldLength, rows, newWords);
    const encodings = widened(program.encodings, length, releases);
    splice(encodings, oldLength, rows, newEncodings);
    const ids = widened(program.ids, length, releases);
    splice(ids, oldLength, rows, newIds);
    if (releases) program.release();

    const blockStarts = program.blockStarts.slice();
    for (let block = 0, row = 0, growth = 0; block < blockStarts.length; block++) {
      for (; row < rows.length && rows[row + Row.Site] < blockStarts[block]; row += Row.Length) {
        growth += rows[row + Row.Count] - 1;
      }
      blockStarts[block] += growth;
    }
    const opcodes = distinctIds(newIds, program.opcodes);
    const edited = new Program(program, { at, encodings, ids, blockStarts, opcodes });
    return this.#branches.size === 0 ? edited : withNewFlow(edited, this.#rewired(edited, rows));
  }

  /** Adds the new code to the code space, and gives the first word of each instruction in `#encodings`. */
  #store(rows: Int32Array, pass: number, isUsers: (pass: number) => boolean): Uint32Array {
    const { at, space, table: { lengths } } = this.#program;
    const { words } = this.#code;
    const encodings = this.#encodings;
    const places = new Uint32Array(this.#encodingCount);
    space.reserve(this.#code.length);
    for (let row = 0; row < rows.length; row += Row.Length) {
      const old = at[rows[row + Row.Site]];
      const kept = rows[row + Row.Kept];
      const origin = space.originOf(old);
      const inherits = kept === REPLACED && old >= space.sourceWords && isUsers(space.passOf(old));
      const author = inherits ? space.passOf(old) : pass;
      for (let word = rows[row + Row.Start], n = rows[row + Row.Encodings]; word < rows[row + Row.End]; n++) {
        const length = lengths[encodings[n]];
        places[n] = word === kept ? old : space.append(words, word, length, origin, author);
        word += length;
      }
    }
    return places;
  }

  /** What `withNewFlow` asks for. */
  #rewired({ isa, ids }: Program, rows: Int32Array): Map<number, number> {
    /** The new index of each row's code, and then that of the code after it. */
    const starts: number[] = [];
    for (let row = 0, growth = 0; row < rows.length; row += Row.Length) {
      const start = rows[row + Row.Site] + growth;
      starts.push(start, start + rows[row + Row.Count]);
      growth += rows[row + Row.Count] - 1;
    }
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
    for (let n = 0; n < borrowed.length; n++) code.add(borrowed[n].setup);
    if (before !== undefined) code.add(before);
    if (endsEarly) this.#endLoans(borrowed, start);
    let kept = code.length;
    if (replace === undefined) code.copy(space.words, at[site.index], this.#program.wordCount(site.index));
    else kept = this.#findCopy(site, start, kept, code.add(replace));
    if (after !== undefined) code.add(after);
    if (!endsEarly) this.#endLoans(borrowed, start);
    // A block cannot be empty.
    if (code.length === start) code.add(this.#program.target.emit.nop);
    return kept;
  }

  #addEncoding(encoding: number): void {
    if (this.#encodingCount === this.#encodings.length) {
      this.#encodings = withRoom(this.#encodings, this.#encodingCount + 1);
    }
    this.#encodings[this.#encodingCount++] = encoding;
  }

  /** For the code and the encodings that were added last. */
  #addRow(site: number, start: number, kept: number, firstEncoding: number): void {
    const row = this.#rowsEnd;
    this.#rowsEnd += Row.Length;
    if (this.#rowsEnd > this.#rows.length) this.#rows = withRoom(this.#rows, this.#rowsEnd);
    const rows = this.#rows;
    rows[row + Row.Site] = site;
    rows[row + Row.Start] = start;
    rows[row + Row.End] = this.#code.length;
    rows[row + Row.Kept] = kept;
    rows[row + Row.Encodings] = firstEncoding;
    rows[row + Row.Count] = this.#encodingCount - firstEncoding;
  }

  #sortedRows(): Int32Array {
    const rows = this.#rows.subarray(0, this.#rowsEnd);
    let isSorted = true;
    for (let row = Row.Length; row < rows.length && isSorted; row += Row.Length) {
      isSorted = rows[row - Row.Length] < rows[row];
    }
    if (isSorted) return rows;
    const sorted = new Int32Array(rows.length);
    Array.from({ length: rows.length / Row.Length }, (_, n) => n * Row.Length).sort((a, b) => rows[a] - rows[b])
      .forEach((row, n) => sorted.set(rows.subarray(row, row + Row.Length), n * Row.Length));
    return sorted;
  }

  /** A replacement that repeats the instruction keeps it. Under other banks, the same words name other registers. */
  #findCopy(site: Instruction, editStart: number, start: number, end: number): number {
    const { isa, ids, table } = this.#program;
    const { words } = this.#code;
    const firstWord = site.word(0);
    let first = start;
    while (first < end && words[first] !== firstWord) first++;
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
      this.#addEncoding(encoding);
      const isKept = word === kept;
      const mayReadPc = isKept || (isa.roles[id] === Role.GetPc && makesBufferAddress(words, word, end));
      word += table.lengths[encoding];
      if (isa.flow[id] === Flow.Next && (mayReadPc || (isa.traits[id] & Trait.ReadsPc) === 0)) continue;
      isJumpReplaced = siteFlow === Flow.RelativeJump && isa.flow[id] === Flow.Branch;
      if ((!isKept && !isJumpReplaced) || word < end) return false;
    }
    if (kept !== REPLACED || isJumpReplaced) return true;
    return siteFlow === Flow.Next && !(isa.traits[ids[site]] & Trait.ReadsPc) && !this.#additions.has(at[site]);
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
    const firstEncoding = this.#encodingCount;
    code.length = start;
    kept = REPLACED;
    for (const line of flow.live) {
      const { word, encoding } = lines[line];
      if (line === keptLine && !isOneArm) kept = code.length;
      code.copy(code.words, word, table.lengths[encoding]);
      this.#addEncoding(encoding);
    }
    this.#addRow(edit.site.index, start, kept, firstEncoding);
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
