/**
 * Answers a question about a rewritten object, from its provenance. `forecast.ts` does so for a source.
 *
 * @module
 */

import type { Provenance } from "../object/provenance.ts";
import { sectionAt } from "../object/read.ts";
import type { CodeObject } from "../object/types.ts";
import { InputError } from "../support/errors.ts";
import { hex, printable } from "../support/text.ts";
import { type Change, Changes } from "./changes.ts";
import { CodeView } from "./code_view.ts";
import { addressFilter } from "./diff.ts";
import type { Forecast, Question } from "./forecast.ts";
import { locate, type Located } from "./locate.ts";
import { originAt } from "./origins.ts";

/** What a rewritten object says of how it was made. */
export interface Lineage extends Pick<Provenance, "sourceHash" | "recipe" | "recipeHash"> {
  readonly kind: "rewritten";
}

export type Explanation =
  /** What a recipe would do to a source. */
  | { readonly kind: "source" } & Forecast
  /** Where one address came from. */
  | Lineage & Located
  /** What was changed. */
  | Lineage & { readonly changes: readonly Change[] };

/**
 * The address in the object of a wave's PC.
 *
 * @throws {InputError} If that is outside the object's code, and `provenance` does not say that code was there.
 */
export function addressInObject(object: CodeObject, pc: bigint, loadBase: bigint, provenance?: Provenance): number {
  const offset = pc - loadBase;
  if (offset < 0n || offset >= BigInt(object.imageEnd)) {
    const range = `${hex(loadBase)} to ${hex(loadBase + BigInt(object.imageEnd))}`;
    const advice = loadBase === 0n ? ". For a wave's PC, give the object's load base too" : "";
    throw new InputError(`The address ${hex(pc)} is outside the object, which spans ${range}${advice}`);
  }
  const section = sectionAt(object, Number(offset));
  if (section === undefined && provenance && originAt(provenance, Number(offset)).kind === "fill") {
    return Number(offset);
  }
  if (section === undefined || !object.codeSections.includes(section)) {
    const place = section === undefined ? "in no section" : `in ${printable(section.name)}`;
    throw new InputError(`The address ${hex(pc)} is not code: ${hex(offset)} of the object is ${place}`);
  }
  return Number(offset);
}

export function explainRewritten(
  object: CodeObject,
  provenance: Provenance,
  { kernel, address }: Question,
): Explanation {
  const { sourceHash, recipe, recipeHash } = provenance;
  const lineage = { kind: "rewritten", sourceHash, recipe, recipeHash } as const;
  const changes = new Changes(new CodeView(object), provenance);
  if (address !== undefined) return { ...lineage, ...locate(changes, address) };
  return { ...lineage, changes: [...changes.all(addressFilter(changes.view, kernel))] };
}
