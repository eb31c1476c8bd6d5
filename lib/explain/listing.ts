/**
 * Lists an object's code. Only what control flow reaches is decoded, so data and padding cannot put the listing out
 * of step.
 *
 * @module
 */

import type { CodeFunction } from "../analysis/graph.ts";
import { owners } from "../analysis/owners.ts";
import { decodedId, Flow, UNDECODABLE } from "../isa/types.ts";
import type { Provenance } from "../object/provenance.ts";
import { stopRefusals } from "../rewrite/findings.ts";
import { hex, printable } from "../support/text.ts";
import { type CodeView, type Line, symbolText } from "./code_view.ts";
import { describeOrigin, type Origin, originAt } from "./origins.ts";

export type ListingEntry =
  /** `origin` is given in a rewritten object. */
  | Line & { readonly kind: "instruction"; readonly labels: readonly string[]; readonly origin?: Origin }
  /** Bytes that nothing reaches. `padding` is the instruction that fills them, if one does. */
  | { readonly kind: "gap"; readonly address: number; readonly size: number; readonly padding?: string }
  /** Where decoding could not go on. */
  | { readonly kind: "stop"; readonly address: number; readonly text: string; readonly reason: string };

export interface ListingOptions {
  /** Only this kernel and what it calls, or only this device function. */
  readonly kernel?: string;
  readonly provenance?: Provenance;
}

const COMMENT_COLUMN = 72;
const NO_LABELS: readonly string[] = [];

/** The functions that a kernel may run, or the one that a device function's name stands for. */
export function functionsNamed(view: CodeView, name: string): Set<CodeFunction> {
  const { program, decoded } = view;
  const index = view.indexAt(view.addressNamed(name));
  const kernel = view.object.kernels.find((each) => each.name === name);
  return new Set([
    ...index < 0 ? [] : [program.functionOf(program.blockOf(index))],
    ...kernel === undefined ? [] : program.graph.functions.filter((code) => owners(decoded).of(code).includes(kernel)),
  ]);
}

/** In address order. */
export function* listCode(view: CodeView, { kernel, provenance }: ListingOptions = {}): Generator<ListingEntry> {
  const { program } = view;
  const { graph, blockStarts, space } = program;
  const chosen = kernel === undefined ? undefined : functionsNamed(view, kernel);
  const isChosen = (block: number): boolean => chosen?.has(program.functionOf(block)) ?? true;
  const owned = new Set([
    kernel,
    ...[...chosen ?? []].map(({ blocks }) => view.ownerAt(firstAddress(view, blocks[0]))),
  ]);
  const stops = stopRefusals(view.decoded).filter((stop) => chosen === undefined || owned.has(stop.kernel)).reverse();
  const targets = new Set([...graph.taken, ...graph.callees.values()]);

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
      const names = index === first ? view.namesAt(line.address).map(symbolText) : NO_LABELS;
      const needsLabel = index === first && names.length === 0 && (targets.has(block) || graph.isEntry(block));
      const labels = needsLabel ? [view.labelAt(line.address)] : names;
      yield { kind: "instruction", ...line, labels, origin: provenance && originAt(provenance, line.address) };
    }
    word = program.at[last] + program.wordCount(last);
  }
  yield* between(space.sourceWords, chosen === undefined);
}

function firstAddress({ program }: CodeView, block: number): number {
  return program.space.addressOf(program.graph.firstWords[block]);
}

function* gaps(view: CodeView, start: number, end: number): Generator<ListingEntry> {
  const { space, isa } = view.program;
  while (start < end) {
    const stop = Math.min(end, space.sectionEnd(start));
    const address = space.addressOf(start);
    const words = space.words.subarray(start, stop);
    const decoded = isa.decode(words, 0, 1);
    const isPadding = decoded !== UNDECODABLE && words.every((word) => word === words[0]) &&
      (isa.flow[decodedId(decoded)] === Flow.Fault || isa.name(decodedId(decoded)) === "s_nop");
    yield { kind: "gap", address, size: 4 * words.length, padding: isPadding ? view.lineAt(address).text : undefined };
    start = stop;
  }
}

/** Lines that are safe for a terminal, and that an assembler accepts. */
export function describeEntry(entry: ListingEntry, view: CodeView): string[] {
  const place = hex(entry.address);
  if (entry.kind === "gap") {
    const content = entry.padding === undefined ? "that nothing reaches" : `of ${entry.padding}`;
    return [`  ; ${place}: ${entry.size} bytes ${content}`];
  }
  if (entry.kind === "stop") return [`  ; ${place}: decoding stopped at "${entry.text}": ${entry.reason}`];
  const { text, target, origin, labels } = entry;
  const label = target === undefined ? undefined : view.labelAt(target);
  const notes = [
    place,
    label !== undefined && !text.endsWith(label) ? `to ${label}` : undefined,
    entry.hasUnknownBank ? "bank unknown" : undefined,
    origin && describeOrigin(origin, entry.address),
  ];
  return [
    ...labels.length > 0 && view.namesAt(entry.address).length > 0 ? [""] : [],
    ...labels.map((name) => `${name}:`),
    printable(`  ${text}`.padEnd(COMMENT_COLUMN - 1) + ` ; ${notes.filter((note) => note !== undefined).join("  ")}`),
  ];
}
