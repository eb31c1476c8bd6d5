/**
 * Reads a pass's definition, and tries its assembly on made-up instructions, so that a mistake shows before any object
 * is touched.
 *
 * @module
 */

import { Role } from "../isa/roles.ts";
import { decodedId, Flow, type Isa, Trait } from "../isa/types.ts";
import { InputError } from "../support/errors.ts";
import type { Target } from "../target/target.ts";
import { hiddenCodeIn, withoutComments } from "./comments.ts";
import { type Condition, readCondition } from "./conditions.ts";
import { type Mistakes, type Path, TextMistake } from "./document.ts";
import { canonicalName, unknownName } from "./names.ts";
import { combinations } from "./operands.ts";
import { Pattern } from "./pattern.ts";
import type { PassData } from "./schema.ts";
import { INSTRUCTION, MNEMONIC, TemplateLine, type Value, valueOfLoan } from "./template.ts";
import { type PassText, PLACES, type Scratch } from "./written_pass.ts";

const MOST_TRIES = 2000;
const MOST_SCRATCH = { sgpr: 16, vgpr: 32 } as const;

/** Each line that holds an instruction, with the index of the string that it came from. */
export function linesOf(texts: readonly string[]): { text: string; index: number }[] {
  return texts.flatMap((block, index) =>
    withoutComments(block).split("\n").map((text) => ({ text: text.trim(), index }))
  )
    .filter(({ text }) => text !== "");
}

/** Notes each string of the list at `path` in which a comment hides code. */
export function checkComments(texts: readonly string[], path: Path, mistakes: Mistakes): void {
  texts.forEach((text, index) => {
    const found = hiddenCodeIn(text);
    if (found !== undefined) {
      mistakes.add([...path, index], found.mistake.message, { text: found.line, column: found.mistake.column });
    }
  });
}

function readScratch(name: string, text: string): Scratch {
  const [, count = "1", kind] = /^(?:(\d+)\s*)?([sv]gpr)s?$/.exec(text.trim().toLowerCase()) ?? [];
  if (kind === undefined) throw new InputError(`expected sgpr, vgpr, or a number of them such as "2 sgprs"`);
  if (!/^[a-z]\w*$/i.test(name)) throw new InputError(`"${name}" is no name: use letters, digits and _`);
  const file = kind as Scratch["file"];
  if (Number(count) < 1 || Number(count) > MOST_SCRATCH[file]) {
    throw new InputError(`one name can stand for 1 to ${MOST_SCRATCH[file]} ${file.toUpperCase()}s`);
  }
  return { name, file, count: Number(count) };
}

const withoutDollar = (name: string): string => name.replace(/^\$/, "");

export class PassReader {
  readonly pass: PassText;
  #isSound = true;
  #touchesAllLanes = false;
  readonly #captures: ReadonlySet<string>;

  constructor(readonly data: PassData, readonly path: Path, readonly target: Target, readonly mistakes: Mistakes) {
    const places = PLACES.filter((place) => data.match.some((text) => canonicalName(text, PLACES) === place));
    const patterns = places.length > 0 ? [] : this.#patterns("match");
    this.#captures = new Set(
      [...patterns[0]?.names ?? []].filter((name) => patterns.every(({ names }) => names.has(name))),
    );
    const scratch = Object.entries(data.scratch ?? {})
      .flatMap(([name, text]) => this.#attempt(["scratch", name], () => readScratch(withoutDollar(name), text)));
    const base = { places, patterns, scratch, where: this.#conditions(), refuse: data.refuse };
    this.#checkShape(base);
    this.#checkSize(patterns);
    const canTry = this.#isSound;
    this.pass = {
      ...base,
      target,
      unlessPrecededBy: this.#patterns("unless-preceded-by"),
      unlessFollowedBy: this.#patterns("unless-followed-by"),
      before: this.#lines("before", base, canTry),
      replace: data.replace && this.#lines("replace", base, canTry),
      after: this.#lines("after", base, canTry),
      // Reading the lines has worked this out.
      touchesAllLanes: this.#touchesAllLanes ||
        [data.before, data.replace, data.after].flat().some((text) => /exec/i.test(text ?? "")),
    };
  }

  /** Whether its output holds an instruction that it would edit again. */
  matchesOwnOutput(): boolean {
    const { patterns, before, replace, after, unlessPrecededBy, unlessFollowedBy, where, refuse } = this.pass;
    if (!this.#isSound || patterns.length === 0 || refuse !== undefined) return false;
    const lines = [...before, ...replace ?? [undefined], ...after].map((line) =>
      line === undefined || line.isInstruction
        ? undefined
        : { line, words: this.#tryLine(line, suited(patterns)[0], this.pass) }
    );
    const isAny = (guards: readonly Pattern[], neighbour: typeof lines[number]): boolean =>
      neighbour !== undefined && guards.some((guard) => guard.match(neighbour.words, 0) !== undefined);
    return lines.some((own, n) => {
      if (isAny(unlessPrecededBy, lines[n - 1]) || isAny(unlessFollowedBy, lines[n + 1])) return false;
      return own === undefined || patterns.some((pattern) => {
        const captures = pattern.match(own.words, 0)?.captures;
        // Registers and kinds carry over from the made-up site, but a number there says nothing about real ones.
        const mayHold = (name: string, condition: Condition): boolean =>
          (own.line.references.length > 0 && condition.isNumeric) ||
          condition.holds(captures!.get(name)!, captures!, 0);
        return captures !== undefined && [...where].every(([name, any]) => any.some((each) => mayHold(name, each)));
      });
    });
  }

  #attempt<T>(path: Path, read: () => T, text?: string): T[] {
    const result = this.mistakes.attempt([...this.path, ...path], read, text);
    this.#isSound &&= result !== undefined;
    return result === undefined ? [] : [result];
  }

  #fail(path: Path, message: string): void {
    this.#isSound = false;
    this.mistakes.add([...this.path, ...path], message, "key");
  }

  #patterns(key: "match" | "unless-preceded-by" | "unless-followed-by"): Pattern[] {
    return (this.data[key] ?? []).flatMap((text, n) =>
      this.#attempt([key, n], () => {
        if (/^[a-z]+(-[a-z]+)+$/i.test(text)) throw new InputError(unknownName("place", text, PLACES));
        return new Pattern(text, this.target);
      }, text)
    );
  }

  #conditions(): PassText["where"] {
    const known = [...this.#captures];
    const seen = new Set<string>();
    return new Map(
      Object.entries(this.#isSound && this.data.where || {}).map(([key, conditions]) => {
        const name = withoutDollar(key);
        if (!known.includes(name)) this.#fail(["where", key], unknownName("capture", name, known));
        if (seen.has(name)) this.#fail(["where", key], `the capture ${name} is given twice`);
        seen.add(name);
        const read = (text: string | number, n: number) =>
          this.#attempt(["where", key, n], () => readCondition(text, this.#captures));
        return [name, conditions.flatMap(read)];
      }),
    );
  }

  #checkShape({ places, scratch }: Pick<PassText, "places" | "scratch">): void {
    const { data } = this;
    const edits = (["before", "replace", "after"] as const).filter((key) => data[key] !== undefined);
    if (data.match.length === 0) this.#fail(["match"], "match needs at least one pattern");
    if (edits.length === 0 && !data.refuse) this.#fail([], "a pass needs before, replace, after or refuse");
    if (edits.length > 0 && data.refuse) this.#fail(["refuse"], `a pass that refuses cannot have ${edits[0]} too`);
    if (places.length > 0 && data.match.length > 1) this.#fail(["match"], `${places[0]} must be the only pattern`);
    for (const key of ["replace", "after", "unless-preceded-by", "unless-followed-by"] as const) {
      if (places.length > 0 && key in data) this.#fail([key], `at a ${places[0]}, a pass takes before, not ${key}`);
    }
    const taken = new Set([INSTRUCTION, MNEMONIC]);
    for (const name of [...this.#captures, ...scratch.map(({ name }) => name)]) {
      if (taken.has(name)) this.#fail(this.#captures.has(name) ? ["match"] : ["scratch"], `$${name} is already taken`);
      taken.add(name);
    }
  }

  /** Patterns for the other wave size may stand beside those for this one, but not alone. */
  #checkSize(patterns: readonly Pattern[]): void {
    if (!this.#isSound || patterns.length === 0 || suited(patterns).length > 0) return;
    this.#attempt(["match", 0], () => {
      throw patterns[0].unsuited;
    }, patterns[0].text);
  }

  #lines(key: "before" | "replace" | "after", pass: Samples, canTry: boolean): TemplateLine[] {
    const known = [...this.#captures, ...pass.scratch.map(({ name }) => name), ...pass.patterns[0] ? [MNEMONIC] : []];
    const check = (line: TemplateLine): TemplateLine => {
      if (!canTry || (line.isInstruction && key === "replace")) return line;
      for (const { name, column } of line.references) {
        if (known.includes(name)) continue;
        const cause = name === INSTRUCTION
          ? "$instruction stands on a line of its own, in replace"
          : unknownName("capture", `$${name}`, known.map((each) => `$${each}`));
        throw new TextMistake(cause, column);
      }
      for (const pattern of pass.patterns.length > 0 ? suited(pass.patterns) : [undefined]) {
        const { isa } = this.target;
        const words = this.#tryLine(line, pattern, pass);
        const id = decodedId(isa.decode(words, 0, words.length));
        checkFlow(isa, id, pattern);
        const ids = line.references.some(({ name }) => name === MNEMONIC) ? [...pattern!.ids] : [id];
        this.#touchesAllLanes ||= ids.some((each) => ignoresExec(isa, each));
      }
      return line;
    };
    checkComments(this.data[key] ?? [], [...this.path, key], this.mistakes);
    return linesOf(this.data[key] ?? [])
      .flatMap(({ text, index }) =>
        this.#attempt([key, index], () => check(new TemplateLine(text, this.target.isa)), text)
      );
  }

  /** The line's words for the first made-up site at which it assembles. Throws the mistake that got furthest. */
  #tryLine(line: TemplateLine, pattern: Pattern | undefined, { scratch, where }: Samples): Uint32Array {
    const names = [...new Set(line.references.map(({ name }) => name))];
    let best: TextMistake | undefined;
    let tries = 0;
    for (const { mnemonic, values } of pattern?.sampleCaptures() ?? [{ mnemonic: "", values: new Map() }]) {
      const choices = names.map((name): Value[] => {
        const loan = scratch.find((each) => each.name === name);
        if (loan !== undefined) return [valueOfLoan({ ...loan, first: 40 + 16 * (scratch.indexOf(loan) % 4) })];
        const examples = (where.get(name) ?? []).flatMap((condition) => condition.examples.map((text) => ({ text })));
        return name === MNEMONIC ? [{ text: mnemonic }] : [...examples, ...values.get(name)];
      });
      for (const chosen of combinations(choices)) {
        try {
          return line.fill(new Map(names.map((name, n) => [name, chosen[n]]))).words;
        } catch (error) {
          if (!(error instanceof TextMistake)) throw error;
          if (best === undefined || error.column > best.column) best = error;
          const isHopeless = names.length === 0 ||
            (error.message.includes("no instruction named") && line.text[0] !== "$");
          if (isHopeless || ++tries > MOST_TRIES) throw best;
        }
      }
    }
    throw best;
  }
}

type Samples = Pick<PassText, "patterns" | "scratch" | "where">;

function suited(patterns: readonly Pattern[]): Pattern[] {
  return patterns.filter(({ unsuited }) => unsuited === undefined);
}

/** Whether an instruction may write lanes that are off, or turn them on. */
function ignoresExec(isa: Isa, id: number): boolean {
  return (isa.traits[id] & (Trait.WritesExec | Trait.Matrix)) !== 0 || isa.roles[id] === Role.WriteLane;
}

/** A jump may only stand for itself, and whether it does shows at the site. */
function checkFlow(isa: Isa, id: number, pattern: Pattern | undefined): void {
  if (id === 0) throw new TextMistake("these words are no instruction");
  if (pattern?.ids.has(id) || (isa.flow[id] === Flow.Next && (isa.traits[id] & Trait.ReadsPc) === 0)) return;
  throw new TextMistake(`new code must be straight-line and must not read the PC, so it cannot have ${isa.name(id)}`);
}
