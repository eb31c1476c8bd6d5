/**
 * Compares a source object with its rewrite.
 *
 * @module
 */

import { provenanceOf } from "../object/provenance.ts";
import type { CodeObject, Kernel } from "../object/types.ts";
import { isSameBytes } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { unsupportedProcessor } from "../support/text.ts";
import { kernelOccupancy, PROCESSORS } from "../target/targets.ts";
import { lineageProblem } from "../verify/lineage.ts";
import { type Change, Changes } from "./changes.ts";
import { CodeView } from "./code_view.ts";

/** A fact about the object, a kernel or a function that is no longer the same. */
export interface ChangedValue {
  /** The kernel or function; undefined for the object as a whole. */
  readonly subject: string | undefined;
  readonly key: string;
  readonly old: string | number | undefined;
  readonly new: string | number | undefined;
}

export interface Diff {
  /** Entry points, register counts and the like. */
  readonly values: readonly ChangedValue[];
  readonly changes: readonly Change[];
}

/**
 * `kernel` keeps only that kernel and what it calls, or that device function.
 *
 * @throws {InputError} If `rewritten` was not made from `source`, or there is no such `kernel`.
 */
export async function diffObjects(source: CodeObject, rewritten: CodeObject, kernel?: string): Promise<Diff> {
  const isSame = isSameBytes(source.bytes, rewritten.bytes);
  const isSupported = PROCESSORS.includes(source.processor);
  if (!isSame && !isSupported) throw new InputError(unsupportedProcessor(source.processor, PROCESSORS));
  const problem = await lineageProblem(source, rewritten);
  if (problem !== undefined) throw new InputError(`Cannot compare the objects: ${problem}`);
  if (isSame) {
    if (kernel !== undefined && isSupported) new CodeView(source).entriesNamed(kernel);
    return { values: [], changes: [] };
  }
  const view = new CodeView(rewritten);
  const isWanted = addressFilter(view, kernel);
  const wanted = new Set([...view.symbols].flatMap(([address, names]) => isWanted(address) ? names : []));
  const values = changedValues(source, rewritten).filter(({ subject }) =>
    kernel === undefined || subject === undefined || wanted.has(subject)
  );
  return { values, changes: [...new Changes(view, provenanceOf(rewritten)!).all(isWanted)] };
}

/** Accepts the addresses of a kernel and what it calls; with no kernel, all. */
export function addressFilter(view: CodeView, kernel: string | undefined): (address: number) => boolean {
  if (kernel === undefined) return () => true;
  const chosen = view.functionsNamed(kernel);
  return (address) => {
    const index = view.indexAt(address);
    return index >= 0 && chosen.has(view.program.functionOf(view.program.blockOf(index)));
  };
}

type Facts = Record<string, ChangedValue["old"]>;

function kernelFacts(object: CodeObject, kernel: Kernel): Facts {
  const { entry, sgprCount, vgprCount, revision, descriptor: { allocatedVgprs, scratchBytes } } = kernel;
  const occupancy = kernelOccupancy(object, kernel)?.waves;
  return { entry, sgprCount, vgprCount, allocatedVgprs, scratchBytes, occupancy, revision };
}

function factsBySubject(object: CodeObject): Map<string | undefined, Facts> {
  const { processor, kernels, symbols } = object;
  return new Map<string | undefined, Facts>([
    [undefined, { processor }],
    ...symbols.filter(({ kind, section }) => kind === "function" && section !== 0)
      .map(({ name, address }): [string, Facts] => [name, { entry: address }]),
    ...kernels.map((kernel): [string, Facts] => [kernel.name, kernelFacts(object, kernel)]),
  ]);
}

function changedValues(source: CodeObject, rewritten: CodeObject): ChangedValue[] {
  const after = factsBySubject(rewritten);
  return [...factsBySubject(source)].filter(([subject]) => after.has(subject)).flatMap(([subject, facts]) =>
    Object.entries(facts).map(([key, old]) => ({ subject, key, old, new: after.get(subject)![key] }))
  ).filter((value) => value.old !== value.new);
}
