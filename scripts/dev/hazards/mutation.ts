/**
 * Takes one wait or gap out of compiled code, and sees whether `check` notices and `--fix` mends. Where it does not
 * notice, LLVM's passes say whether anything was lost.
 *
 * @module
 */

import { type DecodedObject, decodeObject } from "../../../lib/analysis/decode.ts";
import type { Program } from "../../../lib/analysis/program.ts";
import { findHazards, type RuleChoice } from "../../../lib/hazard/check.ts";
import { assemble } from "../../../lib/isa/assemble.ts";
import { Role } from "../../../lib/isa/roles.ts";
import { timingsFor } from "../../../lib/isa/rules/tables.ts";
import { Flow, Trait } from "../../../lib/isa/types.ts";
import { readCodeObject } from "../../../lib/object/read.ts";
import { fixingPlan } from "../../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../../lib/rewrite/rewrite.ts";
import { beyondCaution } from "./caution.ts";
import { type Addition, additionsTo, machineOf, textOf } from "./compiled.ts";
import { excessOf, isPadding, paddingOf } from "./oracle.ts";

export const Verdict = {
  Found: "found",
  FoundUnderAll: "found only under --all",
  Covered: "found already: the original has a finding there, whose mend serves",
  Unneeded: "not found, and LLVM's passes put nothing back",
  Needless: "not found; LLVM puts it back, though another wait, a jump or a full counter parts the two",
  Unjudged: "not found, in a function that LLVM cannot be given",
  Missed: "MISSED",
  Unmended: "NOT MENDED",
} as const;
export type Verdict = typeof Verdict[keyof typeof Verdict];

export interface Outcome {
  readonly verdict: Verdict;
  readonly removed: string;
  readonly address: number;
  /** The rules that noticed, or what LLVM puts back. */
  readonly detail: string;
  /** The output of `--fix`, if it was found. */
  readonly fixed?: Uint8Array;
}

const decode = (bytes: Uint8Array): DecodedObject => decodeObject(readCodeObject(bytes));
const wordsAt = (program: Program, index: number): number[] => [
  ...program.space.words.subarray(program.at[index], program.at[index] + program.wordCount(index)),
];

/** The words to write from an instruction on, so that its wait or gap is gone. Undefined if it is none, or cannot go. */
function withoutPadding(program: Program, index: number): number[] | undefined {
  const { isa, ids } = program;
  if (!isPadding(isa.name(ids[index]))) return undefined;
  if (isa.generation === 12) return [...assemble(isa, "s_version 0")];
  if (program.roleOf(index) !== Role.Nop) return [...assemble(isa, "s_nop 0")];
  const [word] = wordsAt(program, index);
  if ((word & 0xffff) > 0) return [word - 1];
  // On CDNA any instruction is a wait state, so the last one of a gap changes places with the instruction after it.
  const next = index + 1;
  const mayMove = next < program.length && program.blockOf(next) === program.blockOf(index) &&
    isa.flow[ids[next]] === Flow.Next && !(isa.traits[ids[next]] & Trait.ReadsPc) && program.roleOf(next) !== Role.Nop;
  return mayMove ? [...wordsAt(program, next), word] : undefined;
}

const LEVELS: readonly (readonly [Verdict, RuleChoice])[] = [[Verdict.Found, {}], [Verdict.FoundUnderAll, {
  all: true,
}]];

function findingKeys(decoded: DecodedObject, choice: RuleChoice): string[] {
  return findHazards(decoded, choice).map(({ rule, address, cause }) => `${rule} ${address} ${cause?.address}`);
}

export class Mutator {
  /** The instructions that can be taken out. */
  readonly sites: readonly number[];
  readonly #program: Program;
  readonly #known: readonly ReadonlySet<string>[];

  constructor(readonly bytes: Uint8Array) {
    const decoded = decode(bytes);
    const program = this.#program = decoded.program;
    this.sites = Array.from({ length: program.length }, (_, index) => index)
      .filter((index) => withoutPadding(program, index) !== undefined);
    this.#known = LEVELS.map(([, choice]) => new Set(findingKeys(decoded, choice)));
  }

  async takeOut(index: number): Promise<Outcome> {
    const program = this.#program;
    const site = { removed: textOf(program, index), address: program.addressOf(index) };
    const mutant = this.#mutant(index);
    const decoded = decode(mutant);
    for (const [level, [verdict, choice]] of LEVELS.entries()) {
      const rules = this.#newlyBroken(decoded, level);
      if (rules.length === 0) continue;
      // A rule about addresses notices the loss of nearly any wait, and must not hide a miss of another rule.
      const isVague = (names: readonly string[]): boolean =>
        timingsFor(program.isa).table.rules
          .every(({ name, certainty }) => certainty === "addresses" || !names.includes(name));
      const judgement = isVague(rules) && isVague(this.#newlyBroken(decoded, LEVELS.length - 1))
        ? this.#askLlvm(decoded, index)
        : undefined;
      if (judgement?.verdict === Verdict.Missed) return { ...site, ...judgement };
      const { bytes: fixed } = await rewriteObject(mutant, fixingPlan({ ...choice, rules }));
      const isMended = fixed !== undefined && findHazards(decode(fixed), { ...choice, rules }).length === 0;
      return { ...site, verdict: isMended ? verdict : Verdict.Unmended, detail: rules.join(", "), fixed };
    }
    return { ...site, ...this.#askLlvm(decoded, index) };
  }

  #newlyBroken(decoded: DecodedObject, level: number): string[] {
    const fresh = findingKeys(decoded, LEVELS[level][1]).filter((key) => !this.#known[level].has(key));
    return [...new Set(fresh.map((key) => key.split(" ")[0]))];
  }

  #mutant(index: number): Uint8Array {
    const address = this.#program.addressOf(index);
    const section = this.#program.object.codeSections.findLast((each) => each.address <= address)!;
    const mutant = new Uint8Array(this.bytes);
    const words = Uint32Array.from(withoutPadding(this.#program, index)!);
    mutant.set(new Uint8Array(words.buffer), section.offset + address - section.address);
    return mutant;
  }

  #askLlvm(decoded: DecodedObject, index: number): Pick<Outcome, "verdict" | "detail"> {
    const mutant = decoded.program;
    const functions = [this.#program, mutant].map((each) => [each, each.functionOf(each.blockOf(index))] as const);
    const [before, after] = additionsTo(machineOf(mutant), functions);
    if (before === undefined || after === undefined) return { verdict: Verdict.Unjudged, detail: "" };
    const describe = (program: Program) => ({ index, padding }: Addition): string =>
      `${JSON.stringify(padding)} before ${textOf(program, index)} at 0x${program.addressOf(index).toString(16)}`;
    const known = before.map(describe(this.#program));
    const fresh = after.filter((addition) => !known.includes(describe(mutant)(addition)));
    if (fresh.length === 0) return { verdict: Verdict.Unneeded, detail: "" };
    const missed = fresh.find((addition) => beyondCaution(mutant, addition).length > 0);
    const isReported = (addition: Addition): boolean =>
      findHazards(decoded).some(({ address, mend }) =>
        address === mutant.addressOf(addition.index) && mend !== undefined && "before" in mend &&
        !beyondCaution(mutant, addition)
          .some((name) => name in excessOf(addition.padding, paddingOf(mend.before.split("\n"))))
      );
    if (missed !== undefined && isReported(missed)) return { verdict: Verdict.Covered, detail: "" };
    return { verdict: missed ? Verdict.Missed : Verdict.Needless, detail: describe(mutant)(missed ?? fresh[0]) };
  }
}
