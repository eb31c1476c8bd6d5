/**
 * Finds what a pattern or a sequence of patterns matches. Passes and `find` both come here.
 *
 * The instructions of a match lie in one block, in order. Others may lie between them, if all of the match could as well
 * run together at one of its instructions, the anchor. The match that starts first wins, and of those the one whose
 * next instruction is nearest. No instruction is in two matches.
 *
 * @module
 */

import { agprBase } from "../analysis/agprs.ts";
import type { Instruction } from "../analysis/instruction.ts";
import { ownerName } from "../analysis/names.ts";
import type { NamedRegisters } from "../analysis/operands.ts";
import { mayBeIndexed, modesBefore } from "../analysis/vector_modes.ts";
import { SCC, VCC_HI, VCC_LO } from "../isa/registers.ts";
import { memoize } from "../passes/instruction.ts";
import { cached } from "../support/cached.ts";
import { demangle } from "../support/demangle.ts";
import { InputError } from "../support/errors.ts";
import { hex, printable } from "../support/text.ts";
import type { Target } from "../target/target.ts";
import {
  type AreSame,
  discardedName,
  hasHiddenDependence,
  isOverwritten,
  type Link,
  namedUses,
  OUTRIGHT,
  registersIn,
} from "./aliases.ts";
import { Arrangement } from "./arrangement.ts";
import type { Condition } from "./conditions.ts";
import { footprintOf } from "./footprint.ts";
import type { Capture } from "./operands.ts";
import { type Captures, type Match, otherSize, type Pattern } from "./pattern.ts";

/** How many instructions are tried for the sequences that start at one. */
const MOST_TRIES = 20_000;
const NO_CAPTURES: Captures = new Map();

/** A key of `where`, and conditions of which one must hold. */
export interface Requirement {
  readonly name: string;
  /** If the key is a register, and no capture. */
  readonly register?: Capture;
  readonly conditions: readonly Condition[];
}

export interface Query {
  readonly target: Target;
  /** For each instruction of a match, the patterns of which it must fit one. */
  readonly steps: readonly (readonly Pattern[])[];
  readonly where: readonly Requirement[];
  readonly unlessPrecededBy: readonly Pattern[];
  readonly unlessFollowedBy: readonly Pattern[];
  /** The most other instructions between a match's first and its last. */
  readonly maxGap: number;
}

/** What is to be done with the matches, which decides where and in which lanes a register must be dead. */
export interface Purpose {
  /** Whether their instructions stay where they are. */
  readonly staysPut: boolean;
  /** Whether code before the first of them, or after the last, uses their operands, so that all must fit there. */
  readonly needsFirst?: boolean;
  readonly needsLast?: boolean;
  /** Whether new code may write lanes that are off. */
  readonly touchesAllLanes: boolean;
  /** Why the new code cannot stand for these instructions, which are then no match. */
  readonly misfit?: (members: readonly Member[], captures: Captures) => string | undefined;
}

export interface Member extends Link {
  readonly instruction: Instruction;
  readonly match: Match;
}

export interface Found {
  readonly members: readonly Member[];
  /** The instruction at which they could all run. */
  readonly anchor: Instruction;
  readonly captures: Captures;
  /** Single registers that `where` has found dead. */
  readonly dead: readonly NamedRegisters[];
}

/** Whether something matches there depends on an operand that the query spells as the other wave size has it. */
export interface Misspelt {
  readonly misspeltAt: Instruction;
}

/** What starts there would be a match, but for its purpose's `misfit`. */
export interface PassedOver {
  readonly passedOverAt: Instruction;
  readonly reason: string;
}

/** Whether `where` says that two captures are one operand, or that one is a register which it spells. */
export function namesEquatedBy({ where }: Query): AreSame {
  const says = (name: string, other: string): boolean =>
    where.some((each) =>
      each.name === name &&
      each.conditions.some(({ equals, examples, isNumeric }) =>
        other === OUTRIGHT ? examples.length > 0 && !isNumeric : equals === other
      )
    );
  return (name, other) => name === other || says(name, other) || says(other, name);
}

/**
 * `candidates` are the instructions of one function that may be part of a match, in order.
 *
 * @throws {InputError} If a sequence fits some code in too many ways to try.
 */
export function findMatches(
  query: Query,
  purpose: Purpose,
  candidates: readonly Instruction[],
): (Found | Misspelt | PassedOver)[] {
  const arrangement = new Arrangement();
  const [own, either] = [false, true].map((eitherSize) => new Attempt(query, purpose, arrangement, eitherSize));
  const hasSizes = otherSize(query.target) !== undefined;
  // The verifier knows a sequence by its addresses in the input.
  const usable = query.steps.length === 1
    ? candidates
    : candidates.filter(({ isAdded, program, index }) => !isAdded && modesBefore(program, index) === 0);
  const results: (Found | Misspelt | PassedOver)[] = [];
  for (let n = 0; n < usable.length; n++) {
    const first = usable[n];
    if (arrangement.isTaken(first)) continue;
    const found = own.from(usable, n);
    if (hasSizes && (found === undefined) !== (either.from(usable, n) === undefined)) {
      results.push({ misspeltAt: first });
    } else if (found === undefined) {
      if (own.misfit !== undefined) results.push({ passedOverAt: first, reason: own.misfit });
    } else {
      results.push(found);
      if (found.members.length === 1) continue;
      const instructions = found.members.map(({ instruction }) => instruction);
      if (purpose.staysPut) arrangement.take(instructions);
      else arrangement.gather(instructions, found.anchor, found.dead);
    }
  }
  return results;
}

/** A member without its place. */
type Fit = Omit<Member, "instruction">;

function fitOf(pattern: Pattern, instruction: Instruction, known: Captures, eitherSize: boolean): Fit | undefined {
  const match = pattern.matchAt(instruction, known, eitherSize);
  return match && {
    match,
    named: namedUses(match.terms, agprBase(instruction.program, instruction.block)),
    footprint: footprintOf(instruction),
  };
}

/** With nothing captured yet, equal instructions fit alike, and get the same `Match`. In one size, and then in either. */
const firstFitsOf = cached((pattern: Pattern) =>
  [false, true].map((eitherSize) =>
    memoize((instruction) => fitOf(pattern, instruction as Instruction, NO_CAPTURES, eitherSize))
  )
);

class Attempt {
  /** The first that the last call of `from` met. */
  misfit: string | undefined;
  readonly #areSame: AreSame;
  /** Whether one instruction that fits is a match, with nothing more to ask. */
  readonly #isUnconditional: boolean;
  readonly #members: Member[] = [];
  #candidates: readonly Instruction[] = [];
  #tries = 0;

  constructor(
    private readonly query: Query,
    private readonly purpose: Purpose,
    private readonly arrangement: Arrangement,
    private readonly eitherSize: boolean,
  ) {
    this.#areSame = namesEquatedBy(query);
    this.#isUnconditional = query.steps.length === 1 && purpose.misfit === undefined &&
      query.where.length + query.unlessPrecededBy.length + query.unlessFollowedBy.length === 0;
  }

  /** The best match that starts at one of the candidates. */
  from(candidates: readonly Instruction[], first: number): Found | undefined {
    this.#candidates = candidates;
    this.#tries = 0;
    this.misfit = undefined;
    return this.#withMember(first, NO_CAPTURES);
  }

  /** Tries one candidate as the next instruction of the match. */
  #withMember(candidate: number, known: Captures): Found | undefined {
    const members = this.#members;
    const instruction = this.#candidates[candidate];
    for (const pattern of this.query.steps[members.length]) {
      if (!pattern.ids.has(instruction.program.ids[instruction.index])) continue;
      const isFirst = members.length === 0;
      const fit = isFirst
        ? firstFitsOf(pattern)[Number(this.eitherSize)](instruction)
        : fitOf(pattern, instruction, known, this.eitherSize);
      if (fit === undefined) continue;
      const { match, named, footprint } = fit;
      members.push({ instruction, match, named, footprint });
      const isHidden = !isFirst && hasHiddenDependence(members, this.#areSame);
      const found = isHidden ? undefined : this.#extend(candidate, match.captures);
      members.pop();
      if (found !== undefined) return found;
    }
    return undefined;
  }

  #extend(last: number, captures: Captures): Found | undefined {
    const members = this.#members;
    const candidates = this.#candidates;
    if (members.length === this.query.steps.length) return this.#complete(captures);
    const { program, index, block, address } = members[0].instruction;
    const limit = index + members.length + this.query.maxGap;
    for (let next = last + 1; candidates[next]?.block === block && candidates[next].index <= limit; next++) {
      if (++this.#tries > MOST_TRIES) {
        throw new InputError(printable(
          `The sequence fits ${demangle(ownerName(program, program.originOf(index)))} at ${
            hex(address)
          } in too many ways ` +
            `to try them all; make its patterns narrower, or max-gap smaller`,
        ));
      }
      const found = this.arrangement.isTaken(candidates[next]) ? undefined : this.#withMember(next, captures);
      if (found !== undefined) return found;
    }
    return undefined;
  }

  #complete(captures: Captures): Found | undefined {
    const { query, arrangement } = this;
    if (this.#isUnconditional) {
      return { members: [this.#members[0]], anchor: this.#members[0].instruction, captures, dead: [] };
    }
    const instructions = this.#members.map(({ instruction }) => instruction);
    const isAny = (guards: readonly Pattern[], neighbour: Instruction | undefined): boolean =>
      neighbour !== undefined && guards.some((guard) => guard.matchAt(neighbour, captures, this.eitherSize));
    if (isAny(query.unlessPrecededBy, instructions[0].previous)) return undefined;
    if (isAny(query.unlessFollowedBy, instructions.at(-1)!.next)) return undefined;
    if (discardedName(this.#members.map(({ match }) => match.terms)) !== undefined) return undefined;
    if (this.purpose.needsFirst && !arrangement.canGather(instructions, instructions[0])) return undefined;
    if (this.purpose.needsLast && !arrangement.canGather(instructions, instructions.at(-1)!)) return undefined;
    for (const anchor of instructions.toReversed()) {
      if (!arrangement.canGather(instructions, anchor)) continue;
      const dead: NamedRegisters[] = [];
      const end = this.purpose.staysPut ? instructions.at(-1)! : anchor;
      const holds = ({ name, register, conditions }: Requirement): boolean => {
        const value = register ?? captures.get(name)!;
        const isDead = (): boolean | undefined => this.#isDead(name, value, instructions, end, dead);
        return conditions.some((condition) => condition.holds(value, captures, isDead));
      };
      if (!query.where.every(holds)) continue;
      const misfit = this.purpose.misfit?.(this.#members, captures);
      this.misfit ??= misfit;
      return misfit === undefined ? { members: [...this.#members], anchor, captures, dead } : undefined;
    }
    return undefined;
  }

  /** Undefined for a constant. Adds to `dead` those registers in which new code may leave anything. */
  #isDead(
    name: string,
    value: Capture,
    instructions: readonly Instruction[],
    end: Instruction,
    dead: NamedRegisters[],
  ): boolean | undefined {
    const { program, block } = end;
    const registers = registersIn(value, agprBase(program, block));
    if (registers === undefined) return undefined;
    const { isVector, isPhysical, first, count } = registers;
    if (isVector && (!isPhysical || instructions.some(({ index }) => mayBeIndexed(program, index)))) return false;
    const allLanes = this.purpose.touchesAllLanes || this.#members.some(({ footprint }) => footprint.ignoresExec);
    const left = Array.from({ length: count }, (_, n) => ({ ...registers, first: first + n, count: 1 }))
      .filter((register) => !isOverwritten(this.#members, name, register));
    // The hardware and trap handlers read the other scalar registers unseen.
    const isOrdinary = (number: number): boolean =>
      number < program.isa.registers.sgprCount || number === VCC_LO || number === VCC_HI ||
      number >= SCC;
    if (!isVector && !left.every((register) => isOrdinary(register.first))) return false;
    if (left.some((register) => this.arrangement.isLive(register, instructions, end, allLanes))) return false;
    dead.push(...left);
    return true;
  }
}
