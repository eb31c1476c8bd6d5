/**
 * The lines of a user's `before`, `replace` and `after`, filled in and assembled for one site.
 *
 * A VGPR operand holds only its number within a bank, and each operand position has a bank of its own. So a captured
 * VGPR that moves to another position, a borrowed one, and one named outright may each need the banks switched.
 *
 * @module
 */

import { bankOf, isKnown } from "../analysis/banks.ts";
import { assemble, AssemblyError } from "../isa/assemble.ts";
import { BANK_SIZE, BankSlot, scalarName, tupleName, withBank } from "../isa/registers.ts";
import { parseRegister, withoutComments } from "../isa/syntax/tokens.ts";
import { decodedId, type Isa } from "../isa/types.ts";
import type { Code, Loan } from "../passes/pass.ts";
import { assembleWithLabels, type LabelUse } from "../rewrite/labels.ts";
import { hex } from "../support/text.ts";
import type { Target } from "../target/target.ts";
import { OUTRIGHT, type Term } from "./aliases.ts";
import { TextMistake } from "./document.ts";
import type { Member } from "./matcher.ts";
import { areSameBits, type Capture, NAMES_VECTOR, partsOf, vgprSlots } from "./operands.ts";
import { partsAt } from "./pattern.ts";

/** On a line of its own, a matched instruction, bit for bit. */
export const INSTRUCTION = "instruction";
export const MNEMONIC = "mnemonic";

/** What stands for the mnemonic of the `n`th of `count` matched instructions. */
export function mnemonicName(count: number, n: number): string {
  return count === 1 ? MNEMONIC : `${MNEMONIC}[${n}]`;
}

/** A minus that starts an operand. */
const SIGN = /(?<=,\s*|^\s*\S+\s+)-\s*/.source;
/** A capture, with its modifier's key or a subscript. */
const CAPTURE = /(\b\w+:)?\$([a-z]\w*)(?:\[(\d+)(?::(\d+))?\]|\.\.\.)?/.source;
const VECTOR_REGISTER = /\b[va](?:(\d+)\b|\[(\d+)(?::(\d+))?\])/.source;
const REFERENCE = new RegExp(`(${SIGN})?(${CAPTURE}|${VECTOR_REGISTER})`, "gi");
const NEGATED_CAPTURE = new RegExp(`${SIGN}\\$`);
const OPERAND_START = /(?:,|^\s*\S+\s)\s*((?:-\s*|\||neg\(|abs\()*)$/i;
const OPERAND_END = /^[|)]*\s*(?:,|::|$|\s[a-z$])/i;
const UNKNOWN_MODE = 0xff00;

/** Where a VGPR lies: `bank` banks above the one that `slot` had at the site. `BankSlot.None` has bank 0. */
interface VgprHome {
  readonly slot: BankSlot;
  readonly bank: number;
}

export interface FilledLine {
  readonly words: Uint32Array;
  /** By VGPR operand, its position in this line, and its home. */
  readonly vgprs: readonly (readonly [BankSlot, VgprHome])[];
  /** The operands that a name has filled, and the vector registers that are spelt outright. */
  readonly terms: readonly Term[];
  /** If it is a matched instruction, its number in the match. */
  readonly member?: number;
  /** In place of the words, for a label or a branch to one. */
  readonly text?: string;
}

/** One instruction of a match. Of several, it may have run in other banks than the site does. */
export function copyOf(members: readonly Member[], n: number): FilledLine {
  const { instruction, match: { terms } } = members[n];
  const words = instruction.words();
  const slots = members.length === 1 ? [] : vgprSlots(instruction.program.isa, words, 0);
  const homes = partsAt(instruction).operands.filter(({ slot }) => slot !== undefined);
  return {
    words,
    terms,
    member: n,
    vgprs: slots.map((slot, n) => [slot, { slot: homes[n].slot!, bank: homes[n].bank ?? 0 }]),
  };
}

function labelOn(isa: Isa, line: string): LabelUse | undefined {
  try {
    return assembleWithLabels(isa, line).labels[0];
  } catch (error) {
    // The line is tried again later, where a mistake gets its column.
    if (error instanceof AssemblyError) return undefined;
    throw error;
  }
}

/** The number of the operand that follows `text`, the start of a line. */
function operandAfter(text: string): number {
  return text.replace(/\[[^\]]*\]?|\([^)]*\)?/g, "").split(/,|::/).length - 1;
}

export function valueOfLoan({ file, first, count }: Pick<Loan, "file" | "first" | "count">): Capture {
  if (file === "sgpr") return { text: scalarName(first, count) };
  return { text: tupleName("v", first % BANK_SIZE, count), slot: BankSlot.None, bank: Math.floor(first / BANK_SIZE) };
}

/** `$pair[1]`, `$quad[0:1]`. A tuple may run on into the next bank. */
function subscript({ registers }: Isa, value: Capture, low: number, high: number, column: number): Capture {
  const register = parseRegister({ text: value.text, column }, value.text);
  if (register === undefined || low > high || high >= register.count) {
    throw new TextMistake(`${value.text} has no part [${low === high ? low : `${low}:${high}`}]`, column);
  }
  const count = high - low + 1;
  if (value.slot === undefined) return { text: registers.nameOf(register.code + low, count) };
  if (register.isAgpr) return { text: tupleName("a", register.code % BANK_SIZE + low, count), slot: value.slot };
  const first = (value.bank ?? 0) * BANK_SIZE + register.code % BANK_SIZE + low;
  return { ...valueOfLoan({ file: "vgpr", first, count }), slot: value.slot };
}

/** What a line does to a capture that fills one of its operands. */
type Usage = "as-it-is" | "sign-changed" | "subtracted" | "computed-with";

/** `start` and `end` are the parts of the line around the capture. */
function usageBetween(start: string, end: string, isSubtracted: boolean): Usage {
  const [isWhole, sign] = OPERAND_START.exec(start) ?? [];
  if (isWhole === undefined || !OPERAND_END.test(end)) return "computed-with";
  return isSubtracted ? "subtracted" : sign === "" ? "as-it-is" : "sign-changed";
}

/** The same text may stand for other bits in another operand, where a register would have kept its own. */
function constantFault(from: Capture, to: Capture, usage: Usage): string | undefined {
  const { text, bits } = from;
  if (bits === undefined || to.bits === undefined || usage === "computed-with") return undefined;
  if (usage === "subtracted") {
    const isRight = /^-?\d+\.\d/.test(text) === /f\d/.test(to.type!);
    return isRight ? undefined : `-${text} is not the negative of ${text} as ${to.type}`;
  }
  if (areSameBits(from, to, usage === "sign-changed")) return undefined;
  return `${text} stood for the bits ${hex(bits)}, and would stand for ${hex(to.bits)}`;
}

export class TemplateLine {
  readonly #line: string;
  readonly #negates: boolean;
  /** Each `$name`, and its column. */
  readonly references: readonly { readonly name: string; readonly column: number }[];
  /** If the line is a matched instruction, its number in the match. */
  readonly member: number | undefined;
  /** If the line defines a label, or branches to one. */
  readonly label: LabelUse | undefined;
  readonly #assembled = new Map<string, { readonly words: Uint32Array; readonly operands: readonly Capture[] }>();

  constructor(readonly text: string, readonly isa: Isa) {
    this.#line = withoutComments(text);
    this.#negates = NEGATED_CAPTURE.test(this.#line);
    this.references = [...this.#line.matchAll(/\$(mnemonic\[\d+\]|\w*)/g)].map((found) => ({
      name: found[1],
      column: found.index + 1,
    }));
    const [isMember, member = 0] = /^\$instruction(?:\[(\d+)\])?$/.exec(this.#line.trim()) ?? [];
    this.member = isMember === undefined ? undefined : Number(member);
    this.label = this.references.length === 0 ? labelOn(isa, this.#line) : undefined;
  }

  /** @throws {TextMistake} If the line does not assemble with these values. Its column is one of the template. */
  fill(values: ReadonlyMap<string, Capture>): FilledLine {
    if (this.label !== undefined) {
      return { words: assembleWithLabels(this.isa, this.#line).words, vgprs: [], terms: [], text: this.#line };
    }
    // Before a float's register, a minus flips the sign bit. Before the same bits as a constant, it would subtract.
    try {
      if (this.#negates) return this.#fill(values, true);
    } catch (error) {
      if (!(error instanceof TextMistake)) throw error;
    }
    return this.#fill(values, false);
  }

  #fill(values: ReadonlyMap<string, Capture>, flipsSigns: boolean): FilledLine {
    const homes: VgprHome[] = [];
    const named: { operand: number; term: Term; column: number; usage: Usage }[] = [];
    /** Where each reference ends in the filled line, and by how much the line has grown up to there. */
    const shifts: [end: number, growth: number][] = [];
    const filled = this.#line.replace(
      REFERENCE,
      (all, minus, whole, key = "", name, low, high, single, from, to, start) => {
        const offset = start + all.length - whole.length;
        let value = values.get(name === MNEMONIC ? whole.slice(1) : name);
        if (value === undefined && /^a/i.test(whole) && name === undefined) {
          value = { text: whole.toLowerCase(), slot: BankSlot.Accumulator };
        } else if (value === undefined) {
          const [first, last] = [Number(single ?? from), Number(single ?? to ?? from)];
          if (!(first <= last && last < this.isa.registers.vgprCount)) {
            throw new TextMistake(`${whole} is no VGPR`, offset + 1);
          }
          value = valueOfLoan({ file: "vgpr", first, count: last - first + 1 });
        } else if (name !== MNEMONIC && low !== undefined) {
          value = subscript(this.isa, value, Number(low), Number(high ?? low), offset + 1);
        }
        if (NAMES_VECTOR.test(value.text)) homes.push({ slot: value.slot ?? BankSlot.None, bank: value.bank ?? 0 });
        const [head, tail] = [this.#line.slice(0, offset), this.#line.slice(offset + whole.length)];
        const isAlone = !/^\s*[-+*/<>|&^%]/.test(tail);
        const isNegated = minus !== undefined && isAlone && /^-?\d/.test(value.text);
        if (name !== MNEMONIC && key === "") {
          const usage = usageBetween(head, tail, isNegated && !flipsSigns);
          named.push({
            operand: operandAfter(head),
            term: { name: name ?? OUTRIGHT, value },
            column: offset + 1,
            usage,
          });
        }
        const text = isNegated && flipsSigns
          ? `neg(${value.text})`
          : (minus ?? "") + (key !== "" && value.isAbsent && isAlone ? "" : key + value.text);
        const growth = (shifts.at(-1)?.[1] ?? 0) + text.length - all.length;
        shifts.push([offset + whole.length + growth, growth]);
        return text;
      },
    );
    const isRaw = /^\s*\.long\b/.test(filled);
    try {
      if (!this.#assembled.has(filled)) {
        const words = assemble(this.isa, filled);
        this.#assembled.set(filled, { words, operands: isRaw ? [] : partsOf(this.isa, words, 0).operands });
      }
    } catch (error) {
      if (!(error instanceof AssemblyError)) throw error;
      throw new TextMistake(error.reason, error.column - (shifts.findLast(([end]) => end < error.column)?.[1] ?? 0));
    }
    const { words, operands } = this.#assembled.get(filled)!;
    const slots = operands.flatMap(({ slot }) => slot ?? []);
    if (slots.length !== homes.length) throw new TextMistake("write each VGPR as v7, v[4:7] or a capture");
    const terms = named.map(({ operand, term: { name, value }, column, usage }) => {
      const filled: Capture | undefined = operands[operand];
      const fault = filled && constantFault(value, filled, usage);
      if (fault) throw new TextMistake(fault, column);
      return { name, value: { ...value, access: filled?.access } };
    });
    return { words, vgprs: slots.map((slot, n) => [slot, homes[n]]), terms };
  }
}

function changesBanks({ isa, modes }: Target, words: Uint32Array): boolean {
  return modes?.areSetBy(isa.roles[decodedId(isa.decode(words, 0, words.length))], words[0]) ?? false;
}

/** Why a line's VGPRs cannot be reached. */
export class BankProblem extends Error {
  constructor(readonly code: "unknown-bank-mode" | "operand-out-of-range", reason: string) {
    super(reason);
  }
}

/** Strings the lines of one edit together, each in the banks that it needs. */
export class BankedCode {
  /** The mode in which the code around the site expects to run. */
  #mode: number;
  #isSiteMode = true;

  constructor(readonly target: Target, readonly siteMode: number) {
    this.#mode = siteMode;
  }

  /**
   * The code ends in the mode in which it began, and is in that mode at each label and branch, unless a line itself sets
   * the banks. Throws `BankProblem`.
   */
  join(lines: readonly FilledLine[]): Code[] {
    const code: Code[] = [];
    let current = this.#mode;
    for (const line of lines) {
      const wanted = this.#modeFor(line);
      code.push(this.#switch(current, wanted), line.text ?? line.words);
      current = wanted;
      if (line.text !== undefined || !changesBanks(this.target, line.words)) continue;
      current = this.#mode = UNKNOWN_MODE;
      this.#isSiteMode = false;
    }
    return [...code, this.#switch(current, this.#mode)];
  }

  /** Without banks, every VGPR is in the first, and the mode never changes. */
  #switch(from: number, to: number): Code {
    return this.target.modes?.switch(from, to) ?? [];
  }

  #modeFor({ vgprs }: FilledLine): number {
    let mode = this.#mode;
    const unknown = (): BankProblem =>
      new BankProblem(
        "unknown-bank-mode",
        this.#isSiteMode
          ? "the new code depends on the VGPR banks, and they are not the same on every path to it"
          : "the new code names a VGPR after an instruction that sets the banks",
      );
    const chosen = new Map<BankSlot, number | undefined>();
    for (const [slot, home] of vgprs) {
      if (slot === BankSlot.Accumulator) continue;
      const base = bankOf(this.siteMode, home.slot);
      const staysPut = this.#isSiteMode && slot === home.slot && home.bank === 0;
      if (base === undefined && !staysPut) throw unknown();
      const bank = base === undefined ? undefined : base + home.bank;
      const isUnreachable = (slot === BankSlot.None && bank !== 0) ||
        (bank ?? 0) * BANK_SIZE >= this.target.isa.registers.vgprCount;
      if (isUnreachable || (chosen.has(slot) && chosen.get(slot) !== bank)) {
        throw new BankProblem("operand-out-of-range", "no setting of the banks reaches all the VGPRs of one new line");
      }
      chosen.set(slot, bank);
      if (bank === bankOf(this.#mode, slot)) continue;
      if (!isKnown(this.#mode)) throw unknown();
      mode = withBank(mode, slot, bank!);
    }
    return mode;
  }
}
