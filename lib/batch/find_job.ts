/**
 * The unit of work of `find`: one code object in, its matches out.
 *
 * @module
 */

import { isKnown } from "../analysis/banks.ts";
import { decodeObject } from "../analysis/decode.ts";
import type { Place } from "../container/place.ts";
import { printInstruction } from "../isa/print.ts";
import { readCodeObject } from "../object/read.ts";
import { Search, type SearchSpec } from "../recipe/search.ts";
import { stopRefusals } from "../rewrite/findings.ts";
import type { Refusal } from "../support/refusal.ts";
import { targetFor } from "../target/targets.ts";

export interface FoundMatch {
  readonly kernel: string;
  /** That of its first instruction. */
  readonly address: number;
  readonly instructions: readonly { readonly address: number; readonly text: string }[];
  /** By name, each operand's text. VGPRs are numbered through all banks. */
  readonly captures: Readonly<Record<string, string>>;
}

export interface FindResult {
  /**
   * `incomplete`: some code cannot be followed, so it may hide more matches. `unsuited`: the pattern or the selector
   * means nothing on the object's processor, for the `reason`.
   */
  readonly status: "searched" | "incomplete" | "unsuited";
  readonly processor: string;
  readonly reason?: string;
  /** How many kernels and device functions were searched. */
  readonly functions: number;
  /** In address order. */
  readonly matches: readonly FoundMatch[];
  /** Where the code cannot be followed. */
  readonly refusals: readonly Refusal[];
}

/** A worker is sent the same search with every object. */
let last: { readonly key: string; readonly search: Search } | undefined;

export function searchFor(spec: SearchSpec): Search {
  const key = JSON.stringify(spec);
  if (last?.key !== key) last = { key, search: new Search(spec) };
  return last.search;
}

/** @throws {InputError} If `bytes` are no object for a processor that has a target. */
export function findInObject(bytes: Uint8Array, place: Place, spec: SearchSpec): FindResult {
  const object = readCodeObject(bytes);
  const [{ processor }, target, search] = [object, targetFor(object), searchFor(spec)];
  const reason = search.unsuitedFor(target);
  if (reason !== undefined) return { status: "unsuited", processor, reason, functions: 0, matches: [], refusals: [] };
  const decoded = decodeObject(object);
  const refusals = stopRefusals(decoded);
  const { matches, functions } = search.in(decoded, place);
  return {
    status: refusals.length > 0 ? "incomplete" : "searched",
    processor,
    functions,
    matches: matches.map(({ kernel, instructions, captures }) => ({
      kernel,
      address: instructions[0].address,
      instructions: instructions.map((each) => ({
        address: each.address,
        text: printInstruction(target.isa, each.words(), 0, { bankMode: isKnown(each.bankMode) ? each.bankMode : 0 }),
      })),
      captures,
    })).sort((a, b) => a.address - b.address),
    refusals,
  };
}
