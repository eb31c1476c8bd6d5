/**
 * Reads a pass's definition, and tries its assembly on made-up instructions, so that a mistake shows before any object
 * is touched.
 *
 * @module
 */

import { decodedId, Flow, Trait } from "../isa/types.ts";
import { isBranch } from "../rewrite/labels.ts";
import { InputError } from "../support/errors.ts";
import type { Target } from "../target/target.ts";
import { checkComments, linesOf } from "./comments.ts";
import type { Condition } from "./conditions.ts";
import { type Mistakes, type Path, TextMistake } from "./document.ts";
import { ignoresExec } from "./footprint.ts";
import { nearest, unknownName } from "./names.ts";
import { type Capture, combinations } from "./operands.ts";
import type { Pattern } from "./pattern.ts";
import { QueryReader, suited, withoutDollar } from "./query_reader.ts";
import type { PassData } from "./schema.ts";
import { INSTRUCTION, MNEMONIC, mnemonicName, TemplateLine } from "./template.ts";
import { type PassText, sampleLoan, type Scratch } from "./written_pass.ts";

const MOST_TRIES = 2000;
const MOST_SCRATCH = { sgpr: 16, vgpr: 32 } as const;
const AFTER_LABEL = /(?<=^[a-z_.][\w.]*:)\s+/i;
const PARTS = ["before", "replace", "after"] as const;

/** By name, values that it might have at some site. */
type Sample = ReadonlyMap<string, readonly Capture[]>;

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

export class PassReader {
  readonly pass: PassText;
  readonly #reader: QueryReader;
  readonly #scratch: readonly Scratch[];
  #touchesAllLanes = false;

  constructor(readonly data: PassData, readonly path: Path, readonly target: Target, readonly mistakes: Mistakes) {
    const reader = this.#reader = new QueryReader(data, path, target, mistakes);
    this.#scratch = Object.entries(data.scratch ?? {})
      .flatMap(([name, text]) => reader.attempt(["scratch", name], () => readScratch(withoutDollar(name), text)));
    this.#checkShape();
    const canTry = reader.isSound;
    this.pass = {
      query: reader.query,
      places: reader.places,
      scratch: this.#scratch,
      refuse: data.refuse,
      before: this.#lines("before", canTry),
      replace: data.replace && this.#lines("replace", canTry),
      after: this.#lines("after", canTry),
      // Reading the lines has worked this out.
      touchesAllLanes: this.#touchesAllLanes ||
        PARTS.flatMap((key) => data[key] ?? []).some((text) => /exec/i.test(text)),
    };
    if (reader.isSound) this.#checkLabels();
  }

  /** Whether a line that it adds is one that it would edit. The instruction that it keeps does not count. */
  matchesOwnLines(): boolean {
    const { query: { steps, unlessPrecededBy, unlessFollowedBy, where }, before, replace, after } = this.pass;
    if (!this.#reader.isSound || steps.length !== 1) return false;
    const lines = [...before, ...replace ?? [undefined], ...after].map((line) =>
      line === undefined || line.member !== undefined || line.label !== undefined
        ? undefined
        : { line, words: this.#tryLine(line, [suited(steps[0])[0]]) }
    );
    const isAny = (guards: readonly Pattern[], neighbour: typeof lines[number]): boolean =>
      neighbour !== undefined && guards.some((guard) => guard.match(neighbour.words, 0) !== undefined);
    return lines.some((own, n) => {
      if (own === undefined || isAny(unlessPrecededBy, lines[n - 1]) || isAny(unlessFollowedBy, lines[n + 1])) {
        return false;
      }
      return steps[0].some((pattern) => {
        const captures = pattern.match(own.words, 0)?.captures;
        // Registers and kinds carry over from the made-up site, but a number there says nothing about real ones.
        const mayHold = (name: string, condition: Condition): boolean =>
          condition.isLiveness || (own.line.references.length > 0 && condition.isNumeric) ||
          condition.holds(captures!.get(name)!, captures!, () => undefined);
        return captures !== undefined &&
          where.every(({ name, conditions }) => conditions.some((c) => mayHold(name, c)));
      });
    });
  }

  #checkShape(): void {
    const { data } = this;
    const reader = this.#reader;
    const { places, captures, query: { steps } } = reader;
    const edits = PARTS.filter((key) => data[key] !== undefined);
    if (edits.length === 0 && !data.refuse) reader.fail([], "a pass needs before, replace, after or refuse");
    if (edits.length > 0 && data.refuse) reader.fail(["refuse"], `a pass that refuses cannot have ${edits[0]} too`);
    for (const key of ["replace", "after", "unless-preceded-by", "unless-followed-by"] as const) {
      if (places.length > 0 && key in data) reader.fail([key], `at a ${places[0]}, a pass takes before, not ${key}`);
    }
    const taken = new Set([INSTRUCTION, MNEMONIC]);
    for (const name of [...captures, ...this.#scratch.map(({ name }) => name)]) {
      const key = !captures.has(name) ? "scratch" : data.match ? "match" : "sequence";
      if (taken.has(name)) reader.fail([key], `$${name} is already taken`);
      taken.add(name);
    }
    if (steps.length < 2) return;
    if (data.replace === undefined && edits.length === 2 && this.#scratch.length > 0) {
      const cure = `write replace, with $${INSTRUCTION}[0] and so on for its instructions`;
      reader.fail(["scratch"], `scratch cannot last from before a sequence to after it; ${cure}`);
    }
    const { flow } = this.target.isa;
    steps.flat().forEach(({ ids, text }, n) => {
      if (ids.size === 0 || [...ids].some((id) => flow[id] === Flow.Next)) return;
      if (n < steps.length - 1) reader.fail(["sequence"], `${text} ends a block, so it can only end a sequence`);
      else if (data.replace !== undefined) {
        reader.fail(["replace"], `a sequence that ends in ${text} cannot be replaced`);
      }
    });
  }

  /** The three parts share their labels, unless other code may lie between them. */
  #checkLabels(): void {
    const { pass } = this;
    const areApart = pass.query.steps.length > 1 && pass.replace === undefined;
    for (const keys of areApart ? PARTS.map((key) => [key]) : [PARTS]) {
      const uses = keys.flatMap((key) => (pass[key] ?? []).flatMap(({ label }) => label ? { key, ...label } : []));
      const defined = uses.filter(({ branch }) => branch === undefined);
      const names = defined.map(({ name }) => name);
      for (const use of uses) {
        const { key, name, branch } = use;
        if (branch === undefined && names.indexOf(name) < defined.indexOf(use)) {
          this.#reader.fail([key], `the label ${name} is defined twice`);
        } else if (!names.includes(name)) {
          const guess = nearest(name, names);
          const scope = areApart ? ` in ${key}` : "";
          this.#reader.fail(
            [key],
            `the label ${name} is not defined${scope}${guess ? `; did you mean ${guess}?` : ""}`,
          );
        }
      }
    }
  }

  #lines(key: typeof PARTS[number], canTry: boolean): TemplateLine[] {
    const { isa } = this.target;
    const { query: { steps }, captures } = this.#reader;
    const mnemonics = steps.map((_, n) => mnemonicName(steps.length, n));
    const known = [...captures, ...this.#scratch.map(({ name }) => name), ...mnemonics];
    const check = (line: TemplateLine): TemplateLine => {
      if (!canTry || line.label !== undefined) return line;
      if (line.member !== undefined && key === "replace") return checkMember(line, steps.length);
      for (const { name, column } of line.references) {
        if (known.includes(name)) continue;
        const cause = name === INSTRUCTION
          ? "$instruction stands on a line of its own, in replace"
          : unknownName("capture", `$${name}`, known.map((each) => `$${each}`));
        throw new TextMistake(cause, column);
      }
      for (const patterns of combinations(steps.map(suited))) {
        const words = this.#tryLine(line, patterns);
        const id = decodedId(isa.decode(words, 0, words.length));
        this.#checkFlow(line, id, patterns[0]);
        const copied = patterns.filter((_, n) => line.references.some(({ name }) => name === mnemonics[n]));
        this.#touchesAllLanes ||= [id, ...copied.flatMap(({ ids }) => [...ids])].some((each) => ignoresExec(isa, each));
      }
      return line;
    };
    checkComments(this.data[key] ?? [], [...this.path, key], this.mistakes);
    return linesOf(this.data[key] ?? [])
      .flatMap(({ text, index }) => text.split(AFTER_LABEL).map((text) => ({ text, index })))
      .flatMap(({ text, index }) => this.#reader.attempt([key, index], () => check(new TemplateLine(text, isa)), text));
  }

  /** A jump may stand for itself, and whether it does shows at the site. */
  #checkFlow({ references }: TemplateLine, id: number, pattern: Pattern | undefined): void {
    const { isa } = this.target;
    const flow = isa.flow[id];
    if (id === 0) throw new TextMistake("these words are no instruction");
    if (pattern?.ids.has(id) || (flow === Flow.Next && (isa.traits[id] & Trait.ReadsPc) === 0)) return;
    const copiesTarget = references.length > 0 && [...pattern?.ids ?? []].some((each) => isBranch(isa.flow[each]));
    if (isBranch(flow) && !copiesTarget) {
      throw new TextMistake(`a branch in new code must name a label, as in ${isa.name(id)} skip`);
    }
    if (!isBranch(flow) && flow !== Flow.End) {
      throw new TextMistake(`new code cannot call, return, trap or read the PC, so it cannot have ${isa.name(id)}`);
    }
    if (!this.data.changes?.some((name) => name.toLowerCase() === "flow")) {
      throw new TextMistake(`${isa.name(id)} changes where the wave goes, so the pass must list flow under changes`);
    }
  }

  /** The line's words for the first made-up site at which it assembles. Throws the mistake that got furthest. */
  #tryLine(line: TemplateLine, patterns: readonly Pattern[]): Uint32Array {
    const scratch = this.#scratch;
    const names = [...new Set(line.references.map(({ name }) => name))];
    let best: TextMistake | undefined;
    let tries = 0;
    for (const sample of samplesOf(patterns)) {
      const choices = names.map((name): Capture[] => {
        const loan = scratch.find((each) => each.name === name);
        if (loan !== undefined) return [sampleLoan(scratch, loan)];
        const { conditions = [] } = this.#reader.query.where.find((each) => each.name === name) ?? {};
        return [...conditions.flatMap(({ examples }) => examples.map((text) => ({ text }))), ...sample.get(name)!];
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

/** Made-up matches, with one pattern for each instruction. Each pattern goes through its opcodes in step with the others. */
function* samplesOf(patterns: readonly Pattern[]): Generator<Sample> {
  const streams = patterns.map((pattern) => pattern.sampleCaptures());
  const current = streams.map((stream) => stream.next().value!);
  for (let hasMore = true; hasMore;) {
    const sample = new Map<string, Capture[]>();
    current.forEach(({ mnemonic, values }, n) => {
      sample.set(mnemonicName(patterns.length, n), [{ text: mnemonic }]);
      for (const [name, texts] of values) sample.set(name, [...sample.get(name) ?? [], ...texts]);
    });
    yield sample;
    const following = streams.map((stream) => stream.next().value);
    following.forEach((next, n) => current[n] = next ?? current[n]);
    hasMore = following.some((next) => next !== undefined);
  }
}

function checkMember(line: TemplateLine, count: number): TemplateLine {
  if (line.member! < count && (count === 1 || line.text.includes("["))) return line;
  throw new TextMistake(`expected $${INSTRUCTION}[0]${count > 1 ? ` to $${INSTRUCTION}[${count - 1}]` : ""}`);
}
