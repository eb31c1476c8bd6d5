/**
 * What a table of hazards says about one instruction, as data. A table is asked once for each opcode and each set of
 * answers to its questions, so a program has few timings.
 *
 * @module
 */

import { withRoom } from "../../support/arrays.ts";
import { cached, entryOf } from "../../support/cached.ts";
import { InternalError } from "../../support/errors.ts";
import { releasable } from "../../support/release.ts";
import type { EncodingTable } from "../encodings.ts";
import { findField, operandAccess, readField } from "../fields.ts";
import { Access, type Field, type Opcode, type Operand, Sizing } from "../types.ts";
import {
  type Case,
  type Clock,
  type Demand,
  EVERYTHING,
  type Interlock,
  type Places,
  type Question,
  type Rule,
  type RuleTable,
  type Subject,
  type Track,
  type Use,
} from "./types.ts";
import { operandBit, usesOf } from "./uses.ts";

/** As a set of operands: the wave, or every register. */
export const ALL_PLACES = -1;

export interface Check {
  readonly rule: Rule;
  readonly case: Case;
  /** As `operandBit`s, or `ALL_PLACES`. */
  readonly operands: number;
  readonly slack: number;
  /** 0 for no tag. */
  readonly except: number;
}

export interface Mark {
  readonly track: Track;
  readonly operands: number;
  readonly length: number;
  readonly tag: number;
}

export interface Timing {
  /** Counts the timings of a table, from 1. */
  readonly id: number;
  readonly waits: readonly { readonly clock: Clock; readonly count: number }[];
  readonly mayDrain: readonly Clock[];
  readonly interlocks: readonly { readonly interlock: Interlock; readonly operands: number }[];
  /** In the order of the rules. */
  readonly checks: readonly Check[];
  readonly ticks: readonly { readonly clock: Clock; readonly amount: number; readonly pausedBy: Track | undefined }[];
  /** In the order of the tracks. */
  readonly marks: readonly Mark[];
}

/** What a table is made of. */
export type Part = Case | Track | Clock;

/** A question that the table asked about an opcode, or else the timing that the answers so far settle. */
class Choice {
  question: Question | undefined;
  readonly answers = new Map<number, Choice>();
  timing: Timing | undefined;
}

export interface PartSet {
  has(part: Part): boolean;
  /** The same for equal sets. */
  readonly key: string;
}

const PARTS_PER_WORD = 16;

const LITERAL: Question = (opcode, words, at) => words[at + opcode.words];
const fieldQuestion = cached((field: Field): Question => (_, words, at) => readField(field, words, at));
const accessQuestion = cached((operand: Operand): Question => (_, words, at) => operandAccess(operand, words, at));

/** Notes what it is asked. */
class Interview implements Subject {
  readonly answers = new Map<Question, number>();
  readonly name: string;
  readonly role: number;

  constructor(readonly opcode: Opcode, private readonly words: Uint32Array, private readonly at: number) {
    this.name = opcode.name;
    this.role = opcode.role;
  }

  is(traits: number): boolean {
    return (this.opcode.traits & traits) !== 0;
  }

  field(name: string): number {
    const field = findField(this.opcode, name);
    return field === undefined ? 0 : this.ask(fieldQuestion(field));
  }

  literal(): number {
    return this.ask(LITERAL);
  }

  ask(question: Question): number {
    if (question.isSettledBy?.(this.opcode)) return question(this.opcode, this.words, this.at);
    return entryOf(this.answers, question, () => question(this.opcode, this.words, this.at));
  }
}

/** A table with its tracks and clocks listed, and the timings that have been asked for. */
export class Timings {
  /** Each comes after its `onlyIf` and its companions. */
  readonly tracks: readonly Track[];
  readonly clocks: readonly Clock[];
  /** What a call, and a jump that leaves the function, must meet besides its own checks. */
  readonly exitChecks: Readonly<Record<"call" | "return", readonly Check[]>>;
  /** By id. */
  readonly all: Timing[] = [{ id: 0, waits: [], mayDrain: [], interlocks: [], checks: [], ticks: [], marks: [] }];
  readonly #choices = cached((_: Opcode) => new Choice());
  /** Whether the last answer of `of` depends on a literal. */
  askedLiteral = false;
  readonly #numbers: ReadonlyMap<Part, number>;
  /** By the id of a timing, a row of `#partWords` words with a bit for each of its parts. */
  #parts: Uint16Array = new Uint16Array(0);
  readonly #partWords: number;
  readonly idsFor: (encodings: EncodingTable) => TimingIds = cached((encodings) => new TimingIds(this, encodings));

  constructor(readonly table: RuleTable) {
    const tracks = new Set<Track>();
    const add = (track: Track | undefined): void => {
      if (track === undefined || tracks.has(track)) return;
      add(track.onlyIf);
      track.companions?.forEach(add);
      tracks.add(track);
      add(track.clock.pause?.track());
    };
    const cases = table.rules.flatMap((rule) => rule.cases.map((each) => ({ rule, case: each })));
    for (const { case: { after, also = [], certainIf } } of cases) [after, ...also, certainIf].forEach(add);
    this.tracks = [...tracks];
    this.clocks = [...new Set(this.tracks.map(({ clock }) => clock))];
    const parts = [...cases.map((each) => each.case), ...this.tracks, ...this.clocks];
    this.#numbers = new Map(parts.map((part, number) => [part, number]));
    this.#partWords = Math.ceil(parts.length / PARTS_PER_WORD);
    this.#parts = new Uint16Array(this.#partWords);
    const checksAt = (exit: "call" | "return"): Check[] =>
      cases.filter((each) => each.case.at?.includes(exit))
        .map((each) => ({ ...each, operands: ALL_PLACES, slack: 0, except: 0 }));
    this.exitChecks = { call: checksAt("call"), return: checksAt("return") };
  }

  of(opcode: Opcode, words: Uint32Array, at: number): Timing {
    this.askedLiteral = false;
    let choice: Choice | undefined = this.#choices(opcode);
    while (choice?.question !== undefined) {
      this.askedLiteral ||= choice.question === LITERAL;
      choice = choice.answers.get(choice.question(opcode, words, at));
    }
    return choice?.timing ?? this.#learn(opcode, words, at);
  }

  /** The cases that these timings check, the tracks that they mark, and the clocks that they tick. */
  partsOf(timings: readonly Timing[]): PartSet {
    const parts = this.#parts;
    const words = new Uint16Array(this.#partWords);
    for (let n = 0; n < timings.length; n++) {
      for (let word = 0, from = timings[n].id * words.length; word < words.length; word++) words[word] |= parts[from++];
    }
    const hasNumber = (number: number): boolean =>
      (words[number / PARTS_PER_WORD | 0] >> number % PARTS_PER_WORD & 1) === 1;
    return { has: (part) => hasNumber(this.#numbers.get(part)!), key: String.fromCharCode(...words) };
  }

  /** The same for equal lists of parts. */
  keyOf(parts: readonly Part[]): string {
    return String.fromCharCode(...parts.map((part) => this.#numbers.get(part)!));
  }

  #learn(opcode: Opcode, words: Uint32Array, at: number): Timing {
    const subject = new Interview(opcode, words, at);
    const timing = this.#describe(subject);
    let choice = this.#choices(opcode);
    for (const [question, answer] of subject.answers) {
      choice.question = question;
      choice = entryOf(choice.answers, answer, () => new Choice());
    }
    this.askedLiteral = subject.answers.has(LITERAL);
    this.all.push(choice.timing = timing);
    this.#parts = withRoom(this.#parts, this.all.length * this.#partWords);
    for (const check of timing.checks) this.#addPart(timing, check.case);
    for (const { track } of timing.marks) this.#addPart(timing, track);
    for (const { clock } of timing.ticks) this.#addPart(timing, clock);
    return timing;
  }

  #addPart({ id }: Timing, part: Part): void {
    const number = this.#numbers.get(part)!;
    this.#parts[id * this.#partWords + (number / PARTS_PER_WORD | 0)] |= 1 << number % PARTS_PER_WORD;
  }

  #describe(subject: Subject): Timing {
    const uses = usesIn(subject);
    const operandsOf = (places: Places | boolean): number =>
      typeof places === "function"
        ? uses.reduce((bits, [use, bit]) => places(use) ? bits | bit : bits, 0)
        : places && ALL_PLACES || 0;
    const timing = {
      id: this.all.length,
      waits: [],
      mayDrain: [],
      interlocks: [],
      checks: [],
      ticks: [],
      marks: [],
    } as {
      -readonly [Key in keyof Timing]: Timing[Key] extends readonly (infer Item)[] ? Item[] : Timing[Key];
    };
    for (const clock of this.clocks) {
      const count = clock.waits?.(subject);
      const amount = Number(clock.ticks?.(subject) ?? 0);
      if (count !== undefined && count < (clock.capacity ?? 1)) timing.waits.push({ clock, count });
      if (clock.mayDrain?.(subject)) timing.mayDrain.push(clock);
      if (amount === 0) continue;
      timing.ticks.push({ clock, amount, pausedBy: clock.pause?.affects(subject) ? clock.pause.track() : undefined });
    }
    for (const interlock of this.table.interlocks) {
      const operands = operandsOf(interlock.second(subject));
      if (operands !== 0) timing.interlocks.push({ interlock, operands });
    }
    for (const rule of this.table.rules) {
      for (const each of rule.cases) {
        const answer = each.second?.(subject);
        for (const { places, slack = 0, except = 0 } of answer ? demandsIn(answer) : []) {
          const operands = operandsOf(places);
          if (operands !== 0) timing.checks.push({ rule, case: each, operands, slack, except });
        }
      }
    }
    for (const track of this.tracks) {
      const operands = operandsOf(track.marks(subject));
      const length = operands && lengthOf(track, subject);
      if (length !== 0) timing.marks.push({ track, operands, length, tag: track.tag?.(subject) ?? 0 });
    }
    return timing;
  }
}

/**
 * The timings of a table's encodings, each remembered unless it depends on a literal. The engine and the verifier share
 * them, so one is only ever learnt from words that the table itself finds to have that encoding.
 */
export class TimingIds {
  #ids: Uint32Array = new Uint32Array(0);

  constructor(private readonly timings: Timings, private readonly encodings: EncodingTable) {}

  /** The id of an instruction's timing. From then on `usesOf` the table has the encoding too. */
  of(encoding: number, words: Uint32Array, at: number): number {
    const known = encoding < this.#ids.length ? this.#ids[encoding] : 0;
    return known !== 0 ? known : this.#learn(encoding, words, at);
  }

  /** `of` for each of a list of instructions. */
  ofAll(encodings: Uint32Array, words: Uint32Array, at: Uint32Array): Uint32Array {
    const ids = gather(this.#ids = withRoom(this.#ids, this.encodings.count), encodings);
    for (let n = ids.indexOf(0); n >= 0; n = ids.indexOf(0, n + 1)) ids[n] = this.of(encodings[n], words, at[n]);
    return ids;
  }

  #learn(encoding: number, words: Uint32Array, at: number): number {
    const { timings, encodings } = this;
    if (encodings.find(words, at, at + encodings.lengths[encoding]) !== encoding) {
      throw new InternalError(
        `The timing of ${encodings.isa.name(encodings.ids[encoding])} was asked with the words of another encoding`,
      );
    }
    const { id } = timings.of(encodings.isa.opcode(encodings.ids[encoding]), words, at);
    if (!timings.askedLiteral) (this.#ids = withRoom(this.#ids, encoding + 1))[encoding] = id;
    usesOf(encodings).learn(encoding, words, at);
    return id;
  }
}

/** With nothing else in the loop, the processor can wait for many of its loads at once. */
function gather(values: Uint32Array, indexes: Uint32Array): Uint32Array {
  const gathered = releasable(Uint32Array, indexes.length);
  for (let n = 0; n < indexes.length; n++) gathered[n] = values[indexes[n]];
  return gathered;
}

function demandsIn(answer: Demand | readonly Demand[] | Places | true): readonly Demand[] {
  return typeof answer === "object" ? [answer].flat() : [{ places: answer === true ? EVERYTHING : answer }];
}

function lengthOf({ length, clock }: Track, subject: Subject): number {
  if (length !== undefined) return typeof length === "number" ? length : length(subject);
  return clock.capacity === undefined ? 1 : clock.capacity + (clock.ticks!(subject) ? 0 : 1);
}

/** Each with its `operandBit`. */
function usesIn(subject: Subject): [Use, number][] {
  const { operands, implicit } = subject.opcode;
  const uses: [Use, number][] = [];
  const add = (n: number, name: string, isVector: boolean, access: number, register?: number): void => {
    const [isRead, isWritten] = [(access & Access.Read) !== 0, (access & Access.Write) !== 0];
    uses.push([{ name, isVector, isRead, isWritten, register }, 1 << operandBit(n, isVector)]);
  };
  operands.forEach((operand, n) => {
    const { name, kind, sizing } = operand;
    const access = sizing === Sizing.Fixed ? operand.access : subject.ask(accessQuestion(operand));
    if (kind === "vector" || kind === "source") add(n, name, true, access);
    if (kind === "scalar" || kind === "source" || kind === "vcc") add(n, name, false, access);
  });
  implicit.forEach(({ first, access }, n) => add(operands.length + n, "", false, access, first));
  return uses;
}

export const timingsOf: (table: RuleTable) => Timings = cached((table) => new Timings(table));
