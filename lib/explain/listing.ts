/**
 * Lists an object's code. Only what control flow reaches is decoded, so data and padding cannot put the listing out
 * of step.
 *
 * @module
 */

import { NO_ENCODING } from "../isa/encodings.ts";
import { Role } from "../isa/roles.ts";
import { Flow } from "../isa/types.ts";
import { type Provenance, provenanceOf } from "../object/provenance.ts";
import type { CodeObject } from "../object/types.ts";
import { stopRefusals } from "../rewrite/findings.ts";
import { sha256 } from "../support/hash.ts";
import { CodeView, type Line } from "./code_view.ts";
import { identityLine, labelAt, type Symbols, symbolText } from "./labels.ts";
import { type Origin, originAt } from "./origins.ts";

export type ListingEntry =
  /** `origin` is given in a rewritten object. */
  | Line & { readonly kind: "instruction"; readonly labels: readonly string[]; readonly origin?: Origin }
  /** Bytes that nothing reaches. `padding` is the instruction that fills them, if one does. */
  | { readonly kind: "gap"; readonly address: number; readonly size: number; readonly padding?: string }
  /** Where decoding could not go on. */
  | { readonly kind: "stop"; readonly address: number; readonly text: string; readonly reason: string };

export interface Listing {
  /** The object's ISA name, such as `amdgcn-amd-amdhsa--gfx1250`. */
  readonly target: string;
  /** The line that a listing needs before its code, so that `patch` can tell which object it is of. */
  readonly identity: string;
  readonly symbols: Symbols;
  /** In address order. A large object has millions of entries, so each is made when it is asked for. */
  readonly code: Iterable<ListingEntry>;
}

export interface ListingOptions {
  /** Only this kernel and what it calls, or only this device function. */
  readonly kernel?: string;
  readonly provenance?: Provenance;
}

const NO_LABELS: readonly string[] = [];

/**
 * `member` is the object's path in its container.
 *
 * @throws {InputError} If there is no target for the object, or it has no such `kernel`.
 */
export async function listObject(object: CodeObject, kernel?: string, member?: string): Promise<Listing> {
  const view = new CodeView(object);
  if (kernel !== undefined) view.entriesNamed(kernel);
  const options = { kernel, provenance: provenanceOf(object) };
  return {
    target: object.target,
    identity: identityLine(await sha256(object.bytes), member),
    symbols: view.symbols,
    code: { [Symbol.iterator]: () => listCode(view, options) },
  };
}

/** In address order. */
export function* listCode(view: CodeView, { kernel, provenance }: ListingOptions = {}): Generator<ListingEntry> {
  const { program } = view;
  const { graph, blockStarts, space } = program;
  const chosen = kernel === undefined ? undefined : view.functionsNamed(kernel);
  const isChosen = (block: number): boolean => chosen?.has(program.functionOf(block)) ?? true;
  const owned = new Set([
    ...kernel === undefined ? [] : view.entriesNamed(kernel).map(({ name }) => name),
    ...[...chosen ?? []].map(({ blocks }) => view.ownerAt(firstAddress(view, blocks[0]))),
  ]);
  const stops = stopRefusals(view.decoded).filter((stop) => chosen === undefined || owned.has(stop.kernel)).reverse();
  const labelsOf = blockLabels(view);

  let word = 0;
  /** The stops and gaps from `word` up to `end`. */
  function* between(end: number, showsGaps: boolean): Generator<ListingEntry> {
    while (stops.length > 0 && space.wordAt(stops.at(-1)!.address) < end) {
      const { address, instruction, reason } = stops.pop()!;
      const at = space.wordAt(address);
      if (showsGaps) yield* gaps(view, word, at);
      word = Math.max(word, at);
      yield { kind: "stop", address, text: instruction, reason };
    }
    if (showsGaps) yield* gaps(view, word, end);
  }

  for (let block = 0; block < graph.blockCount; block++) {
    if (!isChosen(block)) continue;
    const first = blockStarts[block];
    const last = blockStarts[block + 1] - 1;
    yield* between(program.at[first], chosen === undefined || (block > 0 && isChosen(block - 1)));
    for (let index = first; index <= last; index++) {
      const line = view.lineOf(index);
      const labels = index === first ? labelsOf(block) : NO_LABELS;
      yield { kind: "instruction", ...line, labels, origin: provenance && originAt(provenance, line.address) };
    }
    word = program.at[last] + program.wordCount(last);
  }
  yield* between(space.sourceWords, chosen === undefined);
}

/** Makes a function that gives the labels at the start of a block, as a listing spells them. */
export function blockLabels(view: CodeView): (block: number) => readonly string[] {
  const { graph } = view.program;
  const targets = new Set([...graph.taken, ...graph.callees.values()]);
  return (block) => {
    const address = firstAddress(view, block);
    const needsLabel = targets.has(block) || graph.isEntry(block);
    return view.symbols.get(address)?.map(symbolText) ?? (needsLabel ? [labelAt(view.symbols, address)] : NO_LABELS);
  };
}

function firstAddress({ program }: CodeView, block: number): number {
  return program.space.addressOf(program.graph.firstWords[block]);
}

function* gaps(view: CodeView, start: number, end: number): Generator<ListingEntry> {
  const { space, isa, table, target } = view.program;
  while (start < end) {
    const stop = Math.min(end, space.sectionEnd(start));
    const address = space.addressOf(start);
    const words = space.words.subarray(start, stop);
    const encoding = table.find(words, 0, 1);
    const id = table.ids[encoding];
    const isPadding = words.every((word) => word === words[0]) &&
      (encoding === NO_ENCODING
        ? words[0] === target.emit.fill
        : isa.flow[id] === Flow.Fault || isa.roles[id] === Role.Nop);
    yield { kind: "gap", address, size: 4 * words.length, padding: isPadding ? view.lineAt(address).text : undefined };
    start = stop;
  }
}
