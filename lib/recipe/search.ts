/**
 * Looks for a pattern with no pass to run, for `find` and for scripts. The pattern is read for each target when that
 * target is first met, and need not suit them all.
 *
 * @module
 */

import { agprBase } from "../analysis/agprs.ts";
import type { DecodedObject } from "../analysis/decode.ts";
import type { CodeFunction } from "../analysis/graph.ts";
import type { Instruction as EngineInstruction } from "../analysis/instruction.ts";
import { ownerName } from "../analysis/names.ts";
import { BANK_SIZE } from "../isa/registers.ts";
import type { Opcode } from "../isa/types.ts";
import type { Instruction } from "../passes/instruction.ts";
import { sitesByFunction } from "../rewrite/sites.ts";
import { cached } from "../support/cached.ts";
import { InputError } from "../support/errors.ts";
import { namesMatching } from "../support/kernel_names.ts";
import { hex, printable } from "../support/text.ts";
import type { Target } from "../target/target.ts";
import { PROCESSORS, targetsOf } from "../target/targets.ts";
import { nameOfRegister } from "./aliases.ts";
import { documentOfValue, lineOf, Mistakes } from "./document.ts";
import { findMatches, type Found, type Purpose, type Query } from "./matcher.ts";
import { nameOf, type ObjectOrigin, type Recipe } from "./model.ts";
import { unknownName } from "./names.ts";
import type { Capture } from "./operands.ts";
import { PassReader } from "./pass_reader.ts";
import { otherSize } from "./pattern.ts";
import { QueryReader } from "./query_reader.ts";
import { ObjectResolver, Resolutions } from "./resolver.ts";
import {
  type PassData,
  type PatternSpec,
  querySchema,
  type SelectorData,
  selectorSchema,
  type SelectorSpec,
} from "./schema.ts";
import { parseWith } from "./schema_parts.ts";
import { compileSelector } from "./selector.ts";
import { purposeOf } from "./written_pass.ts";

export interface PatternMatch {
  /** The kernel or device function that it is in. */
  readonly kernel: string;
  /** One for each pattern of a sequence. */
  readonly instructions: readonly Instruction[];
  /** The one of them at which all could run, which is where an edit that `absorbs` the others goes. */
  readonly anchor: Instruction;
  /** By name, each operand's text. VGPRs are numbered through all banks, if their bank is known. */
  readonly captures: Readonly<Record<string, string>>;
  /** The registers that `where` has found dead, as an edit's `dead` takes them. */
  readonly dead: readonly string[];
}

export interface SearchScope {
  /** Only the kernels or functions that this picks, as `--kernel` does, and what they may call. */
  readonly kernel?: string;
  /** Only what a recipe's selector picks. */
  readonly select?: SelectorSpec;
}

/** Plain data, which can be sent to a worker. */
export interface SearchSpec {
  /** If it is a pass's definition, its matches are those of that pass. */
  readonly pattern: PassData;
  readonly kernel: string | undefined;
  readonly select: SelectorData | undefined;
}

interface Compiled {
  readonly query: Query;
  readonly purpose: Purpose;
  readonly resolutions: Resolutions;
  /** If there are any, the search means nothing for the target. */
  readonly mistakes: Mistakes;
}

/** @throws {InputError} For a mistake in the shape of either. */
export function readSearch(pattern: PatternSpec, { kernel, select }: SearchScope): SearchSpec {
  const [patternMistakes, selectorMistakes] = [mistakesIn(pattern, "pattern"), mistakesIn(select, "selector")];
  const spec = {
    pattern: parseWith(querySchema, pattern ?? null, patternMistakes)!,
    kernel,
    select: select === undefined ? undefined : parseWith(selectorSchema, select, selectorMistakes),
  };
  patternMistakes.throwIfAny();
  selectorMistakes.throwIfAny();
  return spec;
}

/** @throws {InputError} Unless the recipe defines such a pass, with patterns. */
export function definitionIn({ defined }: Recipe, name: string): PassData {
  const written = defined.filter(({ definition }) => !("code" in definition));
  const found = written.find(({ pass }) => pass.name === name);
  if (found !== undefined) return found.definition as PassData;
  const names = written.map(({ pass }) => pass.name);
  throw new InputError(printable(
    names.length > 0 ? unknownName("pass with patterns", name, names) : "The recipe defines no pass with patterns",
  ));
}

function mistakesIn(data: unknown, name: string): Mistakes {
  return new Mistakes({ ...documentOfValue(data, name), locate: ([first]) => first === "select" ? "selector" : name });
}

export class Search {
  readonly #compiled = cached((target: Target) => this.#compile(target));

  constructor(readonly spec: SearchSpec) {}

  /** @throws {InputError} If it suits no processor. */
  requireSomeTarget(): void {
    const failures: Mistakes[] = [];
    for (const processor of PROCESSORS) {
      for (const target of targetsOf(processor)) {
        if (this.unsuitedFor(target) === undefined) return;
        failures.push(this.#compiled(target).mistakes);
      }
    }
    // A processor that has the instructions says best what else is wrong.
    const lacking = ({ found }: Mistakes): number =>
      found.filter(({ message }) => /instruction matches/.test(message)).length;
    const best = failures.reduce((best, each) => lacking(each) < lacking(best) ? each : best);
    const lines = best.found.map((mistake) =>
      lineOf(mistake).replace(/no \w+ (?=instruction matches)/, "no processor's ")
    );
    throw new InputError([...new Set(lines)].join("\n"));
  }

  /** Why nothing can match in a target's code, if nothing can. */
  unsuitedFor(target: Target): string | undefined {
    const [first] = this.#compiled(target).mistakes.found;
    const size = otherSize(target) === undefined ? "" : `in wave${target.isa.waveSize}, `;
    return first && size + first.message.replace(target.isa.processor, target.processor);
  }

  /** The matches in an object, and how many of its functions `kernel` picks. */
  in(decoded: DecodedObject, origin: ObjectOrigin): { matches: PatternMatch[]; functions: number } {
    const { program } = decoded;
    const { query, resolutions, mistakes } = this.#compiled(program.target);
    mistakes.throwIfAny();
    const resolver = new ObjectResolver(resolutions, decoded, origin);
    const { functions } = program.graph;
    const namesOf = (code: CodeFunction): string[] => [
      nameOf(program, code),
      ...resolver.kernelsRunning(code).map(({ name }) => name),
    ];
    const { kernel } = this.spec;
    const names = kernel === undefined ? undefined : new Set(namesMatching(kernel, functions.flatMap(namesOf)));
    const picked = new Set(functions.filter((code) => !names || namesOf(code).some((name) => names.has(name))));
    const candidates = Array.from(sitesByFunction(program, siteFinder(query)), ([code, sites]) => {
      if (!picked.has(code)) return [];
      const isSelected = ({ address }: Instruction): boolean =>
        resolver.resolve(code, address).some(({ layers }) => layers.length > 0);
      return this.spec.select === undefined ? sites : sites.filter(isSelected);
    });
    return { matches: candidates.flatMap((sites) => this.among(sites)), functions: picked.size };
  }

  /**
   * The matches that have only these instructions, which are of one program.
   *
   * @throws {InputError} If the search does not suit their processor or wave size.
   */
  among(instructions: Iterable<Instruction>): PatternMatch[] {
    const sites = [...new Map(Array.from(instructions, (each) => [each.position, each as EngineInstruction])).values()];
    if (sites.length === 0) return [];
    const [{ program }] = sites;
    if (sites.some((site) => site.program !== program)) throw new InputError("Expected instructions of one object");
    const { query, purpose, mistakes } = this.#compiled(program.target);
    mistakes.throwIfAny();
    return findMatches(query, purpose, sites.sort((a, b) => a.index - b.index)).flatMap((found) => {
      if ("passedOverAt" in found) return [];
      if ("members" in found) return describe(found);
      throw new InputError(
        `The pattern spells an operand as wave${otherSize(program.target)!.isa.waveSize} code has it, and the ` +
          `code at ${hex(found.misspeltAt.address)} is wave${program.isa.waveSize}; write a capture there`,
      );
    });
  }

  #compile(target: Target): Compiled {
    const { pattern, select } = this.spec;
    const mistakes = mistakesIn(pattern, "pattern");
    const isPass = [pattern.before, pattern.replace, pattern.after].some((part) => part !== undefined);
    const pass = isPass ? new PassReader(pattern, [], target, mistakes).pass : undefined;
    const { query, places } = pass ?? new QueryReader(pattern, [], target, mistakes);
    if (places.length > 0) mistakes.add([], `${places[0]} is a place, and no pattern`);
    const selector = select && compileSelector(select, ["select"], targetsOf(target.processor), mistakes);
    return {
      query,
      purpose: pass === undefined ? { staysPut: false, touchesAllLanes: false } : purposeOf(pass),
      resolutions: new Resolutions([{ source: "selector", selector, skip: [], passes: [], settings: {} }]),
      mistakes,
    };
  }
}

/** One for each query, since the engine remembers what it has asked it. */
const siteFinder = cached(({ steps }: Query) => ({
  matches: ({ id }: Opcode): boolean => steps.flat().some(({ ids }) => ids.has(id)),
}));

function describe({ members, anchor, captures, dead }: Found): PatternMatch {
  const { program, index, block } = members[0].instruction;
  return {
    kernel: ownerName(program, program.originOf(index)),
    instructions: members.map(({ instruction }) => instruction),
    anchor,
    captures: Object.fromEntries(Array.from(captures, ([name, value]) => [name, textOf(value)])),
    dead: dead.map((register) => nameOfRegister(register, agprBase(program, block))),
  };
}

function textOf({ text, bank = 0 }: Capture): string {
  return bank === 0 ? text : text.replace(/\d+/g, (number) => String(Number(number) + bank * BANK_SIZE));
}
