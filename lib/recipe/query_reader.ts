/**
 * Reads the keys that say what is to be matched, for a pass or for a search.
 *
 * @module
 */

import { registersNamed } from "../analysis/operands.ts";
import { BankSlot } from "../isa/registers.ts";
import { InputError } from "../support/errors.ts";
import type { Target } from "../target/target.ts";
import { checkComments, linesOf } from "./comments.ts";
import { type Condition, readCondition } from "./conditions.ts";
import type { Mistakes, Path } from "./document.ts";
import type { Query, Requirement } from "./matcher.ts";
import { canonicalName, unknownName } from "./names.ts";
import type { Capture } from "./operands.ts";
import { Pattern } from "./pattern.ts";
import type { QueryData } from "./schema.ts";
import { valueOfLoan } from "./template.ts";

export const PLACES = ["kernel-entry", "block-start"] as const;
export type Place = typeof PLACES[number];

const DEFAULT_MAX_GAP = 16;
const MOST_STEPS = 32;
const REGISTER_KEY = /^([sva](\d+|\[\d+:\d+\])|(vcc|exec)(_lo|_hi)?|scc|m0)$/;

export const withoutDollar = (name: string): string => name.replace(/^\$/, "");

/** Those that can match in the target's own wave size. */
export function suited(patterns: readonly Pattern[]): Pattern[] {
  return patterns.filter(({ unsuited }) => unsuited === undefined);
}

export class QueryReader {
  readonly places: readonly Place[];
  /** It has no steps if it names a place. */
  readonly query: Query;
  /** The names that every match has. */
  readonly captures: ReadonlySet<string>;
  /** Whether no mistake has been noted. */
  isSound = true;

  constructor(readonly data: QueryData, readonly path: Path, readonly target: Target, readonly mistakes: Mistakes) {
    this.places = PLACES.filter((place) => data.match?.some((text) => canonicalName(text, PLACES) === place));
    const steps = this.#steps();
    this.captures = new Set(
      steps.flatMap((patterns) =>
        [...patterns[0]?.names ?? []].filter((name) => patterns.every(({ names }) => names.has(name)))
      ),
    );
    const where = this.isSound ? this.#requirements() : [];
    this.#checkSize(steps[0] ?? []);
    this.query = {
      target,
      steps,
      where,
      unlessPrecededBy: this.#patterns("unless-preceded-by"),
      unlessFollowedBy: this.#patterns("unless-followed-by"),
      maxGap: data["max-gap"] ?? DEFAULT_MAX_GAP,
    };
  }

  attempt<T>(path: Path, read: () => T, text?: string): T[] {
    const result = this.mistakes.attempt([...this.path, ...path], read, text);
    this.isSound &&= result !== undefined;
    return result === undefined ? [] : [result];
  }

  fail(path: Path, message: string): void {
    this.isSound = false;
    this.mistakes.add([...this.path, ...path], message, "key");
  }

  #steps(): Pattern[][] {
    const { match, sequence, "max-gap": maxGap } = this.data;
    if (match !== undefined && sequence !== undefined) this.fail(["sequence"], "give match or sequence, not both");
    if (sequence !== undefined) return this.#sequence(sequence);
    if (match === undefined) this.fail([], "the key match is missing; give it, or sequence");
    if (match?.length === 0) this.fail(["match"], "match needs at least one pattern");
    if (maxGap !== undefined) this.fail(["max-gap"], "max-gap is for a sequence");
    if (this.places.length === 0) return [this.#patterns("match")];
    if (match!.length > 1) this.fail(["match"], `${this.places[0]} must be the only pattern`);
    return [];
  }

  #sequence(texts: readonly string[]): Pattern[][] {
    checkComments(texts, [...this.path, "sequence"], this.mistakes);
    const lines = linesOf(texts);
    if (lines.length === 0 || lines.length > MOST_STEPS) {
      this.fail(["sequence"], `a sequence has 1 to ${MOST_STEPS} patterns`);
    }
    return lines.slice(0, MOST_STEPS).map(({ text, index }) => {
      const patterns = this.attempt(["sequence", index], () => new Pattern(text, this.target), text);
      if (lines.length > 1) this.#checkSize(patterns, ["sequence", index]);
      return patterns;
    });
  }

  #patterns(key: "match" | "unless-preceded-by" | "unless-followed-by"): Pattern[] {
    return (this.data[key] ?? []).flatMap((text, n) =>
      this.attempt([key, n], () => {
        if (/^[a-z]+(-[a-z]+)+$/i.test(text)) throw new InputError(unknownName("place", text, PLACES));
        return new Pattern(text, this.target);
      }, text)
    );
  }

  /** Patterns for the other wave size may stand beside those for this one, but not alone. */
  #checkSize(patterns: readonly Pattern[], path: Path = [this.data.match ? "match" : "sequence", 0]): void {
    if (!this.isSound || patterns.length === 0 || suited(patterns).length > 0) return;
    this.attempt(path, () => {
      throw patterns[0].unsuited;
    }, patterns[0].text);
  }

  /** Liveness costs the most, so it is asked last. */
  #requirements(): Requirement[] {
    const seen = new Set<string>();
    const requirements = Object.entries(this.data.where ?? {}).map(([key, given]): Requirement => {
      const isRegister = !this.captures.has(key) && REGISTER_KEY.test(key.toLowerCase()) && this.places.length === 0;
      const name = isRegister ? key.toLowerCase() : withoutDollar(key);
      if (!isRegister && !this.captures.has(name)) {
        this.fail(["where", key], unknownName("capture", name, [...this.captures]));
      }
      if (seen.has(name)) this.fail(["where", key], `the capture ${name} is given twice`);
      seen.add(name);
      const read = (text: string | number): Condition => {
        const condition = readCondition(text, this.captures);
        if (isRegister && !condition.isLiveness) throw new InputError(`${name} is no capture, so it is dead or live`);
        return condition;
      };
      return {
        name,
        register: isRegister ? this.attempt(["where", key], () => this.#register(name))[0] : undefined,
        conditions: given.flatMap((text, n) => this.attempt(["where", key, n], () => read(text))),
      };
    });
    const cost = ({ conditions }: Requirement): number => Number(conditions.some(({ isLiveness }) => isLiveness));
    return requirements.sort((a, b) => cost(a) - cost(b));
  }

  #register(name: string): Capture {
    const { isVector, isAgpr, first, count } = registersNamed(name);
    const { isa: { registers, waveSize }, processor } = this.target;
    const size = isAgpr ? registers.agprCount : isVector ? registers.vgprCount : registers.sgprCount;
    if (/^[sva][\d[]/.test(name) && first + count > size) throw new InputError(`${processor} has no ${name}`);
    if (isAgpr) return { text: name, slot: BankSlot.Accumulator };
    if (isVector) return valueOfLoan({ file: "vgpr", first, count });
    return { text: waveSize === 32 && /^(vcc|exec)$/.test(name) ? `${name}_lo` : name };
  }
}
