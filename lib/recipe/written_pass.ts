/**
 * Runs a pass that is written as patterns and lines of assembly.
 *
 * @module
 */

import { agprBase } from "../analysis/agprs.ts";
import type { Instruction } from "../analysis/instruction.ts";
import { NO_ENCODING } from "../isa/encodings.ts";
import { Role } from "../isa/roles.ts";
import type { Opcode } from "../isa/types.ts";
import {
  type Code,
  type Loan,
  type Objection,
  type Outcome,
  type Pass,
  type PassContext,
  refuseAs,
} from "../passes/pass.ts";
import { flattened } from "../rewrite/code_buffer.ts";
import { isBranch } from "../rewrite/labels.ts";
import { cached, entryOf } from "../support/cached.ts";
import type { Target } from "../target/target.ts";
import { findTarget } from "../target/targets.ts";
import { aliasingIn, discardedName, type LineUses, namedUses, nameOfRegister } from "./aliases.ts";
import { TextMistake } from "./document.ts";
import { scalarUses } from "./footprint.ts";
import { findMatches, type Found, type Member, namesEquatedBy, type Purpose, type Query } from "./matcher.ts";
import { type Capture, partsOf } from "./operands.ts";
import { type Captures, type Match, otherSize, partsAt } from "./pattern.ts";
import type { Reading } from "./per_target.ts";
import type { Place } from "./query_reader.ts";
import {
  BankedCode,
  BankProblem,
  copyOf,
  type FilledLine,
  mnemonicName,
  type TemplateLine,
  valueOfLoan,
} from "./template.ts";

export interface Scratch {
  readonly name: string;
  readonly file: Loan["file"];
  readonly count: number;
}

export interface PassText {
  readonly places: readonly Place[];
  readonly query: Query;
  readonly scratch: readonly Scratch[];
  readonly before: readonly TemplateLine[];
  readonly replace: readonly TemplateLine[] | undefined;
  readonly after: readonly TemplateLine[];
  readonly refuse: string | undefined;
  /** Whether its code may write lanes that are off at the site. */
  readonly touchesAllLanes: boolean;
}

type Parts = Pick<PassText, "before" | "replace" | "after">;

/** A match, and the matches whose instructions may move past its anchor, which it is one of. */
interface Task {
  readonly found: Found;
  readonly neighbours: readonly Found[];
}

/** A sequence matches only where its replacement fits. A single instruction must be replaced, or is refused. */
export function purposeOf(pass: PassText): Purpose {
  const { replace, touchesAllLanes, query: { steps } } = pass;
  const misfit: Purpose["misfit"] = replace === undefined || steps.length < 2
    ? undefined
    : (members, captures) =>
      members.map((member, n) => lostModifiers(replace, member, n)).find((reason) => reason !== undefined) ??
        assemblyFault(pass, valuesOf(members, captures));
  const usesOperands = (lines: readonly TemplateLine[]): boolean =>
    replace === undefined &&
    lines.some(({ references }) => references.some(({ name }) => steps.flat().some(({ names }) => names.has(name))));
  return {
    staysPut: replace === undefined,
    needsFirst: usesOperands(pass.before),
    needsLast: usesOperands(pass.after),
    touchesAllLanes,
    misfit,
  };
}

function valuesOf(members: readonly Member[], captures: Captures): Map<string, Capture> {
  const values = new Map<string, Capture>(captures);
  members.forEach(({ match }, n) => values.set(mnemonicName(members.length, n), { text: match.mnemonic }));
  return values;
}

function lostModifiers(
  replace: readonly TemplateLine[],
  { match: { unnamed } }: Member,
  n: number,
): string | undefined {
  if (unnamed.length === 0 || replace.length === 0 || replace.some(({ member }) => member === n)) return undefined;
  return `the replacement would lose ${unnamed.join(" ")}, which the pattern does not name`;
}

function notAssembled({ text }: TemplateLine, { message }: TextMistake): string {
  return `"${text.trim()}" does not assemble here: ${message}`;
}

/** Scratch registers are lent only to a match, so others stand in for them. */
function assemblyFault(
  { before, replace = [], after, scratch }: PassText,
  values: Map<string, Capture>,
): string | undefined {
  for (const each of scratch) values.set(each.name, sampleLoan(scratch, each));
  for (const line of [...before, ...replace, ...after]) {
    try {
      if (line.member === undefined) line.fill(values);
    } catch (error) {
      if (!(error instanceof TextMistake)) throw error;
      return notAssembled(line, error);
    }
  }
  return undefined;
}

/** Registers that one of a pass's scratch names might get. */
export function sampleLoan(all: readonly Scratch[], scratch: Scratch): Capture {
  return valueOfLoan({ ...scratch, first: 40 + 16 * (all.indexOf(scratch) % 4) });
}

function refuseSize({ isa: { waveSize } }: Target, site: Instruction, reason: string): Outcome {
  const advice = `Write the pass for wave${waveSize} too, or keep it from such kernels with the selector wave-size.`;
  return refuseAs(site, "unsupported-edit", reason, advice);
}

/** Why one instruction of a match cannot be replaced, if it cannot. */
function obstacleAt(replace: readonly TemplateLine[], members: readonly Member[], n: number): Outcome | undefined {
  const { instruction } = members[n];
  const { modes, vectorModes } = instruction.program.target;
  const loss = lostModifiers(replace, members[n], n);
  if (loss !== undefined) {
    const advice =
      "Name one encoding, as with _e32; or end the pattern with $rest... and use $rest, or with ... alone.";
    return refuseAs(instruction, "unsupported-edit", loss, advice);
  }
  const { role } = instruction;
  const setsModes = modes?.areSetBy(role, instruction.word(0)) ||
    (vectorModes?.roles.includes(role) && vectorModes.touchedBy(role, instruction.word(0)) !== 0);
  if (members.length === 1 || !setsModes) return undefined;
  const reason = "it has to do with the VGPR banks, GPR indexing or VSKIP, so it cannot be replaced in a sequence";
  return refuseAs(instruction, "unsupported-edit", reason, "Replace it in a pass of its own.");
}

function outcomesFor({ value: pass, unsuited }: Reading<PassText>, task: Task, context: PassContext): Outcome[] {
  const { members, anchor } = task.found;
  const first = members[0]?.instruction ?? anchor;
  const { before, replace, after, refuse } = pass;
  if (unsuited !== undefined) return [refuseSize(pass.query.target, first, unsuited)];
  if (refuse !== undefined) return [refuseAs(first, "pass-refused", refuse, "See the pass in the recipe.")];
  if (replace !== undefined && members.some((_, n) => obstacleAt(replace, members, n))) {
    return members.flatMap((_, n) => obstacleAt(replace, members, n) ?? []);
  }
  if (replace !== undefined || members.length < 2) return [edit(pass, pass, task, anchor, context)];
  return [
    ...before.length > 0 ? [edit(pass, { before, replace, after: [] }, task, first, context)] : [],
    ...after.length > 0 ? [edit(pass, { before: [], replace, after }, task, members.at(-1)!.instruction, context)] : [],
  ];
}

/** The engine judges what is free by the old order, so the registers of instructions that move are kept out of loans. */
function spokenFor({ neighbours }: Task): Loan[] {
  return neighbours.flatMap(({ members }) => members.length < 2 ? [] : members)
    .flatMap(({ footprint }) => footprint.uses)
    .map(({ isVector, first, count }) => (
      { kind: "loan", file: isVector ? "vgpr" : "sgpr", first, count, name: "", source: "dead", setup: [], cleanup: [] }
    ));
}

function edit(pass: PassText, parts: Parts, task: Task, site: Instruction, context: PassContext): Outcome {
  const { found, found: { members } } = task;
  const allLanes = pass.touchesAllLanes ||
    (members.length > 1 && members.some(({ footprint }) => footprint.ignoresExec));
  const held = task.neighbours.length === 0 ? [] : spokenFor(task);
  const borrowed: Loan[] = [];
  for (const { file, count } of pass.scratch) {
    const loan = file === "sgpr"
      ? context.borrowSgprs(site, count, held)
      : context.borrowVgprs(site, count, { held, allLanes });
    if (loan.kind === "refusal") return loan;
    borrowed.push(loan);
    held.push(loan);
  }
  const code = members.length === 1 ? knownCode(pass).of(found, borrowed) : codeFor(pass, parts, found, site, borrowed);
  if (code.kind === "refusal") return refuseAs(site, code.code, code.reason, code.advice);
  return {
    kind: "edit",
    site,
    before: code.before,
    replace: code.replace,
    after: code.after,
    borrowed,
    targets: code.keepsTarget ? { [TARGET]: site.successors.at(-1)! } : undefined,
    absorbs: code.replace === undefined
      ? undefined
      : members.map(({ instruction }) => instruction).filter(({ index }) => index !== site.index),
    dead: code.dead,
  };
}

/** An edit without its place. */
interface NewCode {
  readonly kind: "code";
  readonly before: Code;
  readonly replace: Code | undefined;
  readonly after: Code;
  /** Whether it branches to `TARGET`. */
  readonly keepsTarget: boolean;
  readonly dead: readonly string[];
}

const MOST_KNOWN = 1 << 14;

/**
 * The code that a pass has made for single instructions. A `Match` stands for an instruction's words, its banks and the
 * place of its AGPRs, so besides that the code depends only on which registers are lent, and which are dead.
 */
class KnownCode {
  readonly #byMatch = new Map<Match, Map<string, NewCode | Objection<undefined>>>();
  #count = 0;

  constructor(private readonly pass: PassText) {}

  of(found: Found, loans: readonly Loan[]): NewCode | Objection<undefined> {
    let key = "";
    for (const { first } of loans) key += String.fromCharCode(first);
    for (const { isVector, isAgpr, first } of found.dead) key += ` ${isAgpr ? "a" : isVector ? "v" : "s"}${first}`;
    const { match } = found.members[0];
    let code = this.#byMatch.get(match)?.get(key);
    if (code !== undefined) return code;
    if (++this.#count % MOST_KNOWN === 0) this.#byMatch.clear();
    code = codeFor(this.pass, this.pass, found, found.anchor, loans);
    entryOf(this.#byMatch, match, () => new Map()).set(key, code);
    return code;
  }
}

const knownCode = cached((pass: PassText) => new KnownCode(pass));

function codeFor(
  pass: PassText,
  parts: Parts,
  found: Found,
  site: Instruction,
  loans: readonly Loan[],
): NewCode | Objection<undefined> {
  const { members, captures, dead } = found;
  const values = valuesOf(members, captures);
  pass.scratch.forEach(({ name }, n) => values.set(name, valueOfLoan(loans[n])));
  let current: TemplateLine | undefined;
  const fill = (lines: readonly TemplateLine[]): FilledLine[] =>
    lines.map((line) =>
      line.member === undefined ? toTarget((current = line).fill(values), site) : copyOf(members, line.member)
    );
  try {
    const [before, replace, after] = [fill(parts.before), parts.replace && fill(parts.replace), fill(parts.after)];
    const middle = replace ?? members.map((_, n) => copyOf(members, n));
    const aliasing = aliasingOf(pass.query, found, [...before, ...middle, ...after]);
    if (aliasing !== undefined) {
      const advice = 'Keep the two apart under where, as in d: "!=$a", or work in a scratch register.';
      return refuseAs(undefined, "unsupported-edit", aliasing, advice);
    }
    const banked = new BankedCode(pass.query.target, site.bankMode);
    const code = [before, replace ?? [{ words: site.words(), vgprs: [], terms: [] }], after]
      .map((lines) => flattened(site.program.isa, banked.join(lines)));
    return {
      kind: "code",
      before: code[0],
      replace: replace && code[1],
      after: code[2],
      keepsTarget: [before, replace ?? [], after].flat().some(({ text }) => text?.endsWith(TARGET)),
      dead: dead.map((register) => nameOfRegister(register, agprBase(site.program, site.block))),
    };
  } catch (error) {
    if (error instanceof BankProblem) {
      return refuseAs(undefined, error.code, error.message, "Keep the pass from this site.");
    }
    if (!(error instanceof TextMistake)) throw error;
    const advice = "Narrow the pass with conditions under where.";
    return refuseAs(undefined, "unsupported-edit", notAssembled(current!, error), advice);
  }
}

/** No recipe can define this label. */
const TARGET = "$target";

/** A new branch whose offset is that of the matched one leads where that one does. */
function toTarget(line: FilledLine, site: Instruction): FilledLine {
  const { isa } = site.program;
  if (line.text !== undefined || !isBranch(site.opcode.flow) || line.words[0] === site.word(0)) return line;
  const { opcode, operands: [offset] } = partsOf(isa, line.words, 0);
  const isSame = isBranch(opcode.flow) && offset.text === partsAt(site).operands[0].text;
  return isSame && line.terms.length > 0 ? { ...line, text: `${opcode.name} ${TARGET}` } : line;
}

function aliasingOf(query: Query, { members, anchor, dead }: Found, lines: readonly FilledLine[]): string | undefined {
  const discarded = discardedName(lines.map(({ terms }) => terms));
  if (discarded !== undefined) return `$${discarded} is null here, and the replacement reads back what it writes there`;
  const { program: { table }, program, block } = anchor;
  const base = agprBase(program, block);
  const matched = members.map(({ footprint: { uses }, named }) => ({ uses, named }));
  const added = lines.map(({ words, terms, member }): LineUses => {
    if (member !== undefined) return matched[member];
    const encoding = table.find(words, 0, words.length);
    return { uses: encoding === NO_ENCODING ? [] : scalarUses(table, encoding), named: namedUses(terms, base) };
  });
  return aliasingIn(added, matched, dead, namesEquatedBy(query), (register) => nameOfRegister(register, base));
}

function planMatches(reading: Reading<PassText>, sites: readonly Instruction[], context: PassContext): Outcome[] {
  const { target, value: pass } = reading;
  const results = findMatches(pass.query, purposeOf(pass), sites);
  const matches = results.filter((result) => "members" in result);
  // They are in the order of their first instructions, and none is longer than this.
  const reach = pass.query.maxGap + pass.query.steps.length;
  const spans = ({ members }: Found, { index }: Instruction): boolean =>
    members[0].instruction.index <= index && index <= members.at(-1)!.instruction.index;
  const neighboursOf = (found: Found, n: number): Found[] =>
    pass.scratch.length === 0 || pass.query.steps.length === 1
      ? []
      : matches.slice(Math.max(0, n - reach), n + reach).filter((other) => spans(other, found.anchor));
  const outcomes = [
    ...results.filter((result) => "misspeltAt" in result).map(({ misspeltAt }) => {
      const spelling = `an operand as wave${otherSize(target)!.isa.waveSize} code has it`;
      return refuseSize(target, misspeltAt, `the pass spells ${spelling}, and this is wave${target.isa.waveSize} code`);
    }),
    ...results.filter((result) => "passedOverAt" in result).map(({ passedOverAt: site, reason }): Outcome => (
      { kind: "warning", site, message: `the sequence that starts here is left as it is, since ${reason}` }
    )),
  ];
  matches.forEach((found, n) =>
    outcomes.push(...outcomesFor(reading, { found, neighbours: neighboursOf(found, n) }, context))
  );
  return outcomes;
}

/** The instruction that gives a kernel's version must stay its first. */
function planPlaces(reading: Reading<PassText>, context: PassContext): Outcome[] {
  const { places } = reading.value;
  const starts = [
    ...places.includes("kernel-entry") ? context.kernelEntries().map(({ entry }) => entry) : [],
    ...places.includes("block-start") ? context.blockStarts() : [],
  ].map((start) => ((start.opcode as Opcode).role === Role.Version && start.next || start) as Instruction);
  return [...new Map(starts.map((start) => [start.position, start])).values()].flatMap((anchor) =>
    outcomesFor(reading, { found: { members: [], anchor, captures: new Map(), dead: [] }, neighbours: [] }, context)
  );
}

/** One pass for all the targets, which gives each function the reading for its own. */
export function planOf(readings: readonly Reading<PassText>[]): Pick<Pass, "matches" | "plan"> {
  const plan: Pass["plan"] = (sites, context) => {
    const { isa } = findTarget(context.object.processor, context.object.waveSize)!;
    const reading = readings.find(({ target }) => target.isa === isa)!;
    return reading.value.places.length > 0
      ? planPlaces(reading, context)
      : planMatches(reading, sites as readonly Instruction[], context);
  };
  if (readings[0].value.places.length > 0) return { plan };
  // An id means something only in its own tables.
  const matches = ({ id, name }: Opcode): boolean =>
    readings.some(({ target, value: { query } }) =>
      query.steps.flat().some(({ ids }) => ids.has(id)) && target.isa.name(id) === name
    );
  return { matches, plan };
}
