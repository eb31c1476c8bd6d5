/**
 * Traces an address in a rewritten object back to the source.
 *
 * @module
 */

import { printInstruction } from "../isa/print.ts";
import { InputError } from "../support/errors.ts";
import { hex } from "../support/text.ts";
import type { Borrowing, Change, Changes } from "./changes.ts";
import { fateOf, type PathEnd } from "./fate.ts";
import { type Origin, originAt } from "./origins.ts";
import { type Step, stepsOf } from "./paths.ts";
import { registersNamed } from "./registers.ts";

export interface Located {
  /** Of the instruction that covers the address that was asked about. */
  readonly address: number;
  /** How far into that instruction the address is. Execution never stops anywhere but at 0. */
  readonly offset: number;
  readonly instruction: string;
  /** Undefined if no path reaches the address. */
  readonly kernel: string | undefined;
  readonly origin: Origin;
  /** The source's instruction at `origin.source`. */
  readonly original: string | undefined;
  /** The change that the instruction is part of. */
  readonly change: Change | undefined;
  /** What becomes of the registers that the change borrows. */
  readonly borrowed: readonly (Borrowing & { readonly fate: readonly PathEnd[] })[];
  /** Outside a change, the instruction among its neighbours. */
  readonly context: readonly Step[];
}

const CONTEXT_LINES = 3;

/** `address` must be in the code, or in fill that the file leaves out. */
export function locate(changes: Changes, address: number): Located {
  const { view, paths, provenance } = changes;
  const index = view.indexAt(address);
  const step = paths.stepAt(index < 0 ? address - address % 4 : view.program.addressOf(index)) ??
    stepInHole(changes, address - address % 4);
  if (step === undefined) throw new InputError(`The address ${hex(address)} is not code`);
  const { origin } = step;
  const change = provenance.map.find(step.address) < 0 ? undefined : changes.holding(step.address);
  return {
    address: step.address,
    offset: address - step.address,
    instruction: step.text,
    kernel: index < 0 ? undefined : view.ownerAt(step.address),
    origin,
    original: origin.kind === "fill"
      ? undefined
      : origin.kind === "original"
      ? step.text
      : originalText(changes, origin.source, change),
    change,
    borrowed: (change?.borrowed ?? []).map((loan) => (
      { ...loan, fate: loan.isRestored ? [] : fateOf(view, registersNamed(loan.registers), loan.until, provenance) }
    )),
    context: change !== undefined || index < 0 ? [] : neighbours(changes, index),
  };
}

/** The loader puts zeros there. */
function stepInHole({ view, provenance }: Changes, address: number): Step | undefined {
  const origin = originAt(provenance, address);
  if (origin.kind !== "fill") return undefined;
  return { address, size: 4, text: printInstruction(view.program.isa, new Uint32Array(1), 0), origin };
}

function originalText(changes: Changes, source: number, holder: Change | undefined): string | undefined {
  const isCopy = ({ origin }: Step): boolean => origin.kind === "original" && origin.source === source;
  const textIn = (change: Change): string | undefined =>
    change.sites.find(({ address }) => address === source)?.instruction ?? stepsOf(change).find(isCopy)?.text;
  const nearby = holder && textIn(holder);
  if (nearby !== undefined) return nearby;
  const copy = changes.paths.stepAt(newAddressOf(changes, source));
  if (copy !== undefined && isCopy(copy)) return copy.text;
  return [...changes.from(changes.paths.startsNear(source))].map(textIn).find((text) => text !== undefined);
}

/** Where the copy of a source instruction is, if it has one. */
function newAddressOf({ provenance }: Changes, source: number): number {
  const { map } = provenance;
  for (let span = 0; span < map.count; span++) {
    const offset = source - map.oldAddress(span);
    const address = map.newAddress(span) + offset;
    if (offset >= 0 && offset < map.size(span) && originAt(provenance, address).kind === "original") return address;
  }
  return source;
}

function neighbours({ view: { program }, paths }: Changes, index: number): Step[] {
  const touches = (n: number): boolean => program.at[n] + program.wordCount(n) === program.at[n + 1];
  let [first, last] = [index, index];
  while (index - first < CONTEXT_LINES && first > 0 && touches(first - 1)) first--;
  while (last - index < CONTEXT_LINES && touches(last)) last++;
  return Array.from({ length: last - first + 1 }, (_, n) => paths.stepAt(program.addressOf(first + n))!);
}
