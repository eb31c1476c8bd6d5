/**
 * Decodes code for a processor that has instruction tables but no analysis, well enough to list it. Addresses made
 * from the PC are not followed, so whatever looks like code between the reached parts is taken for code.
 *
 * @module
 */

import { CodeSpace } from "../analysis/code_space.ts";
import type { DecodedObject } from "../analysis/decode.ts";
import { Graph, listInstructions } from "../analysis/graph.ts";
import { Program } from "../analysis/program.ts";
import { Reach } from "../analysis/reach.ts";
import { InputError } from "../errors.ts";
import { encode } from "../isa/encode.ts";
import { isaFor } from "../isa/processors.ts";
import type { CodeObject } from "../object/types.ts";

/** @throws {InputError} If there are no tables for the object. */
export function sweepObject(object: CodeObject): DecodedObject {
  const [waveSize = 32, otherSize] = new Set(object.kernels.map(({ descriptor }) => descriptor.waveSize));
  const isa = isaFor(object.processor, waveSize);
  if (isa === undefined) throw new InputError(`Cannot decode code for ${object.processor}, only gfx1250 and gfx1201`);
  if (otherSize !== undefined) throw new InputError("Cannot decode an object that has kernels of both wave sizes");

  const space = new CodeSpace(object);
  const reach = new Reach(isa, space);
  const kernels = Map.groupBy(object.kernels, ({ entry }) => space.wordAt(entry));
  const callable = new Set(
    object.symbols.filter(({ kind, section }) => kind === "function" && section !== 0)
      .map(({ address }) => space.wordAt(address)).filter((word) => word >= 0 && !kernels.has(word)),
  );
  for (const word of [...kernels.keys(), ...callable]) reach.visit(word);
  const padding = [encode(isa, "s_nop")[0], encode(isa, "s_code_end")[0], 0];
  for (let word = 0, isGapStart = true; word < space.sourceWords; word++) {
    if (padding.includes(space.words[word]) && !reach.isCode(word)) continue;
    if (isGapStart && !reach.isCode(word) && reach.looksLikeCode(word)) {
      callable.add(word);
      reach.visit(word);
    }
    isGapStart = reach.isCode(word);
  }

  const arrays = listInstructions(reach);
  const graph = new Graph(reach, arrays, { kernels, callable, jumps: new Map() });
  const unknown = {
    references: [],
    additions: new Set<number>(),
    relativePrefetches: [],
    dataWords: [],
    computedTarget: undefined,
    anchors: [],
    linkAnchors: [],
    readWords: [],
    tableTargets: [],
  };
  return { program: new Program({ isa, object, space, graph }, arrays), stops: reach.stops, ...unknown };
}
