/**
 * Instruction patterns: `ds_load_* $dst, _ offset:$bytes`. They are compared with the instruction's text, operand by
 * operand.
 *
 * A lane mask is spelt differently in each wave size, so a pattern for one would pass over the other's code unnoticed.
 * A match can therefore be made in `eitherSize` too. Callers refuse code for which that changes the answer.
 *
 * @module
 */

import type { Instruction } from "../analysis/instruction.ts";
import { assemble, AssemblyError } from "../isa/assemble.ts";
import { currentName, nearestName } from "../isa/syntax/mnemonics.ts";
import { isModifier } from "../isa/syntax/modifiers.ts";
import { evaluate, Rejection, type Token, tokenize } from "../isa/syntax/tokens.ts";
import { decodedId, type Isa } from "../isa/types.ts";
import { memoize } from "../passes/instruction.ts";
import { entryOf } from "../support/cached.ts";
import { fitsGlob } from "../support/glob.ts";
import { counted } from "../support/text.ts";
import type { Target } from "../target/target.ts";
import { findTarget } from "../target/targets.ts";
import type { Term } from "./aliases.ts";
import { hiddenCodeIn, withoutComments } from "./comments.ts";
import { TextMistake } from "./document.ts";
import { unknownName } from "./names.ts";
import {
  areSameBits,
  type Capture,
  combinations,
  inBanks,
  type Parts,
  partsInBothSizes,
  partsOf,
  samplesOf,
} from "./operands.ts";

const WILDCARD = /^[_*]$/;
const CAPTURE = /^\$([a-z]\w*)$/i;
/** `...` passes over whatever follows, and `$name...` captures the modifiers that nothing else names. */
const REST = /^(?:\$([a-z]\w*))?\.\.\.$/i;
const MOST_TRIES = 300;

export type Captures = ReadonlyMap<string, Capture>;

export interface Match {
  readonly mnemonic: string;
  readonly captures: Captures;
  /** The parts of this instruction that have a name. */
  readonly terms: readonly Term[];
  /** The instruction's modifiers that the pattern says nothing about, though it lists the operands. */
  readonly unnamed: readonly string[];
}

function sameText(a: string, b: string): boolean {
  if (a === b) return true;
  const value = evaluate(a);
  return value === undefined ? a.replaceAll(" ", "") === b.replaceAll(" ", "") : value === evaluate(b);
}

/** Two VGPRs are the same only if their banks are known to be, and two constants only if their bits are. */
export function sameOperand(a: Capture, b: Capture): boolean {
  if (a.bits !== undefined && b.bits !== undefined && !areSameBits(a, b)) return false;
  if (a.slot === undefined && b.slot === undefined) return sameText(a.text, b.text);
  return a.text === b.text && a.slot === b.slot && (a.bank ?? 0) === (b.bank ?? 0);
}

export function isSpelt({ text, otherText }: Capture, wanted: string): boolean {
  return sameText(wanted, text) || (otherText !== undefined && sameText(wanted, otherText));
}

/** The same processor in its other wave size, if it has one. */
export function otherSize(target: Target): Target | undefined {
  return findTarget(target.processor, target.isa.waveSize === 32 ? 64 : 32);
}

function tokensOf(line: string): Token[] {
  try {
    return tokenize(line);
  } catch (error) {
    throw error instanceof Rejection ? new TextMistake(error.reason, error.column) : error;
  }
}

function splitMnemonic(text: string): [stem: string, suffix: string | undefined] {
  const [, stem, suffix] = /^(.*?)(_e32|_e64|_dpp|_e64_dpp|_sdwa)?$/s.exec(text.toLowerCase())!;
  return [stem, suffix];
}

function idsOf(isa: Isa, mnemonic: string): Set<number> {
  const [stem, suffix] = splitMnemonic(mnemonic);
  const idsNamed = (glob: string): number[] =>
    Array.from({ length: isa.opcodeCount - 1 }, (_, n) => n + 1).filter((id) =>
      isa.name(id).split(" :: ").some((name) => fitsGlob(glob, name)) &&
      (suffix === undefined || isa.opcode(id).mnemonic.endsWith(suffix))
    );
  const ids = idsNamed(stem);
  return new Set(ids.length > 0 ? ids : idsNamed(currentName(stem, isa.generation)));
}

function noSuchInstruction(isa: Isa, { text, column }: Token): TextMistake {
  const guess = nearestName(isa, splitMnemonic(text)[0]);
  const hint = guess ? `; did you mean ${guess}?` : "";
  return new TextMistake(`no ${isa.processor} instruction matches ${text}${hint}`, column);
}

function splitModifier(text: string): [key: string, value: string | undefined] {
  const colon = text.indexOf(":");
  return colon < 0 ? [text, undefined] : [text.slice(0, colon), text.slice(colon + 1)];
}

export class Pattern {
  readonly ids: ReadonlySet<number>;
  /** The names that it captures. */
  readonly names = new Set<string>();
  readonly #mnemonic: string;
  #operands: Token[] = [];
  #modifiers: Token[] = [];
  /** The name that takes the other modifiers; empty if they are passed over. */
  #rest: string | undefined;
  /** Whether operands beyond those listed are passed over. */
  readonly #isOpen: boolean;

  /** Why it cannot match as it is written, though it can in the other wave size. */
  readonly unsuited: TextMistake | undefined;
  readonly #isa: Isa;
  readonly #printed = new Map<string, readonly (string | undefined)[]>();

  /** @throws {TextMistake} If no instruction could ever match, either for `target` or for `other`. */
  constructor(readonly text: string, target: Target, other: Target | null = otherSize(target) ?? null) {
    this.#isa = target.isa;
    const hidden = hiddenCodeIn(text);
    if (hidden !== undefined) throw hidden.mistake;
    const line = withoutComments(text);
    const [mnemonic, ...tokens] = tokensOf(line);
    if (mnemonic === undefined) throw new TextMistake("expected an instruction");
    if (line.trim().includes("\n")) throw new TextMistake("a pattern is one instruction; put alternatives in a list");
    this.#mnemonic = mnemonic.text;
    this.ids = idsOf(target.isa, mnemonic.text);
    for (const token of tokens) this.#take(token, line);
    this.#isOpen = this.#rest === "" || this.#operands.length === 0;
    if (tokens.length === 0) this.#rest = "";
    try {
      if (this.ids.size === 0) throw noSuchInstruction(target.isa, mnemonic);
      if (tokens.length > 0) this.#check();
    } catch (error) {
      if (other === null || !(error instanceof TextMistake)) throw error;
      this.#operands = new Pattern(text, other, null).#operands;
      this.unsuited = error;
    }
  }

  #take(token: Token, line: string): void {
    const { text, column } = token;
    const rest = REST.exec(text);
    const isKey = isModifier(token, this.#isa.generation);
    const value = isKey ? splitModifier(text)[1] ?? "" : text;
    const name = rest?.[1] ?? CAPTURE.exec(value)?.[1];
    if (this.#rest !== undefined) throw new TextMistake("nothing can follow ...", column);
    if (text === "::") throw new TextMistake("name one half of a dual instruction, then all its operands", column);
    if (name === undefined && text.includes("$")) {
      throw new TextMistake("a capture is a whole operand, such as $src, or a modifier's value: offset:$n", column);
    }
    if (name !== undefined) this.names.add(name);
    const last = this.#operands.at(-1);
    if (rest !== null) this.#rest = name ?? "";
    else if (isKey) this.#modifiers.push(token);
    else if (this.#modifiers.length > 0) throw new TextMistake(`expected a modifier, not ${text}`, column);
    else if (last !== undefined && /[)|]\s*$/.test(line.slice(0, column - 1)) && /^(\||\w+\()/.test(text)) {
      // One operand in several words, as in `s_delay_alu` and `s_wait_alu`.
      this.#operands[this.#operands.length - 1] = { ...last, text: `${last.text} ${text}` };
    } else this.#operands.push(token);
  }

  *#samples(): Generator<Parts[]> {
    for (const id of this.ids) {
      const fitting = samplesOf(this.#isa, this.#isa.opcode(id)).filter(({ operands }) =>
        this.#fitsCount(operands.length)
      );
      if (fitting.length > 0) yield fitting;
    }
  }

  #fitsCount(count: number): boolean {
    return this.#isOpen ? count >= this.#operands.length : count === this.#operands.length;
  }

  #check(): void {
    const isa = this.#isa;
    if (this.#samples().next().done) {
      const [{ opcode, operands }] = samplesOf(isa, isa.opcode([...this.ids][0]));
      const cause = `${opcode.name} has ${counted(operands.length, "operand")}, not ${this.#operands.length}`;
      throw new TextMistake(`${cause}; end the pattern with ... to leave some out`, this.#operands.at(-1)?.column);
    }
    if (/[*?]/.test(this.#mnemonic) || isa.opcode([...this.ids][0]).components !== undefined) return;
    const known = [...this.ids].flatMap((id) => isa.opcode(id).modifiers.map(({ name }) => name));
    for (const { text, column } of this.#modifiers) {
      const [key] = splitModifier(text);
      if (!text.includes("$") || known.includes(key)) continue;
      throw new TextMistake(unknownName("modifier", key, [...new Set(known)]), column);
    }
    this.#respell();
  }

  /** Gives fixed operands the spelling that the printer uses, so that `0xff9e` matches `depctr_sa_sdst(0)`. */
  #respell(): void {
    const isFixed = (text: string): boolean => !text.includes("$") && !WILDCARD.test(text);
    const modifiers = this.#modifiers.filter(({ text }) => isFixed(splitModifier(text)[1] ?? text));
    if (modifiers.length === 0 && !this.#operands.some(({ text }) => isFixed(text))) return;
    let failure: AssemblyError | undefined;
    let tries = 0;
    for (const samples of this.#samples()) {
      const choices = samples[0].operands.map((_, n) => {
        const given = this.#operands[n]?.text ?? "_";
        return isFixed(given) ? [given] : [...new Set(samples.flatMap(({ operands }) => operands[n]?.text ?? []))];
      });
      for (const operands of combinations(choices)) {
        if (++tries > MOST_TRIES) return;
        try {
          const line = `${this.#mnemonic} ${operands.join(", ")} ${modifiers.map(({ text }) => text).join(" ")}`;
          const printed = partsOf(this.#isa, assemble(this.#isa, line), 0).operands;
          this.#operands = this.#operands.slice(0, printed.length)
            .map((token, n) => isFixed(token.text) ? { ...token, text: printed[n].text } : token);
          return;
        } catch (error) {
          if (!(error instanceof AssemblyError)) throw error;
          failure ??= error;
        }
      }
    }
    const first = [...this.#operands, ...modifiers].find(({ text }) => isFixed(text));
    throw new TextMistake(`no instruction can match: ${failure!.reason}`, first?.column);
  }

  /** For each opcode that can match, values that each capture might have. */
  *sampleCaptures(): Generator<{ mnemonic: string; values: Map<string, Capture[]> }, undefined> {
    for (const samples of this.#samples()) {
      const values = new Map<string, Capture[]>([...this.names].map((name) => [name, [{ text: "0", isAbsent: true }]]));
      if (this.#rest) values.set(this.#rest, [{ text: "" }]);
      this.#operands.forEach(({ text }, n) => {
        const distinct = new Map(samples.map(({ operands }) => [operands[n].text, operands[n]]));
        if (CAPTURE.test(text)) values.set(text.slice(1), [...distinct.values()]);
      });
      yield { mnemonic: samples[0].opcode.mnemonic, values };
    }
  }

  /** For words that are in no program. A name that is in `known`, or that comes twice, must stand for the same text. */
  match(words: Uint32Array, at: number, known: Captures = new Map()): Match | undefined {
    if (!this.ids.has(decodedId(this.#isa.decode(words, at, words.length)))) return undefined;
    return this.#fit(inBanks(partsOf(this.#isa, words, at), 0), known);
  }

  /**
   * One name stands for the same VGPR only if the banks are known to agree. With `eitherSize`, an operand also matches
   * as the other wave size spells it.
   */
  matchAt(instruction: Instruction, known: Captures = new Map(), eitherSize: boolean = false): Match | undefined {
    if (!this.ids.has(instruction.program.ids[instruction.index])) return undefined;
    return this.#fit(eitherSize ? partsInEitherSize(instruction) : partsAt(instruction), known);
  }

  /** How a modifier is printed with this opcode: as undefined if it is the default, and in no way if it does not suit. */
  #printedFor(opcode: Parts["opcode"], modifier: string): readonly (string | undefined)[] {
    return entryOf(this.#printed, `${opcode.mnemonic} ${modifier}`, () => {
      const isOwn = (text: string): boolean => splitModifier(text)[0] === splitModifier(modifier)[0];
      for (const { operands, modifiers } of samplesOf(this.#isa, opcode)) {
        const others = modifiers.filter((text) => !isOwn(text)).join(" ");
        const line = `${opcode.mnemonic} ${operands.map(({ text }) => text).join(", ")} ${others} ${modifier}`;
        try {
          return [partsOf(this.#isa, assemble(this.#isa, line), 0).modifiers.find(isOwn)];
        } catch (error) {
          if (!(error instanceof AssemblyError)) throw error;
        }
      }
      return [];
    });
  }

  #fit({ opcode, operands, modifiers }: Parts, known: Captures): Match | undefined {
    const terms: Term[] = [];
    const fits = (wanted: string, value: Capture): boolean => {
      if (wanted[0] !== "$") return WILDCARD.test(wanted) || isSpelt(value, wanted);
      const name = wanted.slice(1);
      const earlier = known.get(name) ?? terms.find((term) => term.name === name)?.value;
      terms.push({ name, value });
      return earlier === undefined || sameOperand(earlier, value);
    };
    if (!this.#fitsCount(operands.length) || !this.#operands.every(({ text }, n) => fits(text, operands[n]))) {
      return undefined;
    }
    const others = new Map(modifiers.map((text) => [splitModifier(text)[0], text]));
    for (const { text } of this.#modifiers) {
      const [key, wanted] = splitModifier(text);
      const found = others.get(key);
      others.delete(key);
      const value = found === undefined ? { text: "0", isAbsent: true } : { text: splitModifier(found)[1] ?? "1" };
      if (wanted === undefined ? found !== undefined : fits(wanted, value)) continue;
      if (wanted === undefined || wanted[0] === "$" || !this.#printedFor(opcode, text).includes(found)) {
        return undefined;
      }
    }
    if (this.#rest && !fits(`$${this.#rest}`, { text: [...others.values()].join(" ") })) return undefined;
    const captures = new Map(known);
    for (const { name, value } of terms) if (!captures.has(name)) captures.set(name, value);
    return {
      mnemonic: opcode.mnemonic,
      captures,
      terms,
      unnamed: this.#rest === undefined ? [...others.values()] : [],
    };
  }
}

export const partsAt: (instruction: Instruction) => Parts = memoize((instruction) => {
  const { program: { isa }, bankMode } = instruction as Instruction;
  return inBanks(partsOf(isa, instruction.words(), 0), bankMode);
});

const partsInEitherSize = memoize((instruction) => {
  const { program: { isa, target }, bankMode } = instruction as Instruction;
  return inBanks(partsInBothSizes(isa, otherSize(target)?.isa ?? isa, instruction.words(), 0), bankMode);
});
