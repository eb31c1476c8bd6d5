/**
 * A recipe once it is read and flattened: a list of layers, each of which overrides those before it. A file gives one
 * layer for its top level and one for each rule, after those of the recipes that it extends. The command line is last.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import type { CodeFunction } from "../analysis/graph.ts";
import { ownerName } from "../analysis/names.ts";
import type { Program } from "../analysis/program.ts";
import type { Choices } from "../layout/choices.ts";
import type { AddressRange } from "../object/provenance.ts";
import type { Kernel } from "../object/types.ts";
import type { NamedPass } from "../passes/pass.ts";
import type { GrowthLimit } from "../rewrite/plan.ts";

/** In `skip`, every pass. */
export const ALL_PASSES = "all";

export interface Settings extends Partial<Choices> {
  readonly maxGrowth?: GrowthLimit;
}

/** Each setting as a recipe spells it. */
export const RECIPE_KEYS = {
  placement: "placement",
  farJump: "far-jump",
  sgprPolicy: "sgpr-policy",
  maxGrowth: "max-growth",
} as const;

/** Where an object came from. */
export interface ObjectOrigin {
  readonly path: string;
  /** Its path inside a container. */
  readonly member?: string;
}

/** What a selector is asked about. */
export interface Subject {
  readonly origin: ObjectOrigin;
  readonly decoded: DecodedObject;
  /** Undefined for a device function that no kernel reaches. */
  readonly kernel: Kernel | undefined;
  /** The function in which the kernel starts, or that device function. */
  readonly code: CodeFunction;
  /** That of an instruction in the ranges of some selector; undefined for any other. */
  readonly address?: number;
}

export function nameOf(program: Program, { blocks }: CodeFunction): string {
  return ownerName(program, program.graph.firstWords[blocks[0]]);
}

export function subjectName(subject: Subject): string {
  return subject.kernel?.name ?? nameOf(subject.decoded.program, subject.code);
}

export interface Selector {
  /** As a recipe would write it. */
  readonly data: unknown;
  matches(subject: Subject): boolean;
  /** The answers of the tests that depend on the object's path, which is all that a plan may know of that path. */
  pathAnswers(origin: ObjectOrigin): boolean[];
  /** What its `at` and `loop` tests pick. Undefined if it has none. */
  readonly ranges?: (decoded: DecodedObject) => AddressRange[];
  /** Whether it matches nothing outside those. */
  readonly keepsToRanges: boolean;
  readonly names?: NameFilter;
}

/** A selector matches only names of which some spelling starts with one of the prefixes. */
export interface NameFilter {
  readonly prefixes: readonly string[];
  /** One function for all filters that spell names alike. Without it, a name is its only spelling. */
  readonly spell?: (name: string) => readonly string[];
}

export interface Layer {
  /** For people: `ci.yaml:12:5`, `built-in gfx1250-b0-to-a0`, `command line`. */
  readonly source: string;
  readonly isRule?: boolean;
  readonly selector?: Selector;
  /** Removed before `passes` are added. */
  readonly skip: readonly string[];
  readonly passes: readonly string[];
  readonly settings: Settings;
  /** By pass. They win over this layer's `settings`. */
  readonly passSettings?: ReadonlyMap<string, Settings>;
}

export interface DefinedPass {
  readonly pass: NamedPass;
  /** Its definition as plain data; for a pass in TypeScript, `code` is the hash of its modules. */
  readonly definition: object;
  /** The top level of its file. */
  readonly definedIn: Layer;
  /** For each wave size in which it can only refuse, the place and the cause. */
  readonly unsuited?: readonly string[];
  /** A warning, if it matches a line that it adds. */
  readonly ownOutput?: () => string | undefined;
}

/** The keys that hold for a whole object. */
export interface ObjectSettings {
  readonly from?: string;
  readonly to?: string;
  readonly entryTrampolines?: boolean;
  readonly strictMode?: boolean;
  /** Says that no kernel of another object calls these functions, whatever their symbols and pointers allow. */
  readonly ownCallers?: boolean;
}

/** Which objects a recipe is for, and what it makes of them. */
export interface Scope extends ObjectSettings {
  /** Undefined if neither it nor a recipe that it extends says. */
  readonly processors?: readonly string[];
}

export interface Recipe extends Scope {
  readonly name: string;
  /** Whether it has the key `processor`, or extends a file that does. A run must then find some code for it. */
  readonly namesProcessors?: boolean;
  readonly layers: readonly Layer[];
  /** In the order in which they run. */
  readonly defined: readonly DefinedPass[];
  /** Found while reading it. */
  readonly warnings: readonly string[];
}

/** A copy without the keys whose value is undefined, so that spreading it overrides nothing by accident. */
export function definedOnly<T extends object>(values: T): Partial<T> {
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined)) as Partial<T>;
}
