/**
 * Reads range lists and location lists, in the format of DWARF 2 to 4 and in that of DWARF 5.
 *
 * @module
 */

import type { CodeObject } from "../types.ts";
import { findCodeAddress } from "./forms.ts";
import { type DescribedRange, NEGATIVE_ADDRESSES, rangeIn, type Reader } from "./reader.ts";

export type ListKind = "ranges" | "locations";

export interface ListEntry extends DescribedRange {
  /** Undefined in a range list. */
  readonly expression?: Uint8Array;
}

/** The kinds of entry in DWARF 5, by their codes. */
export const ENTRY_KINDS = {
  ranges: ["end", "basex", "startx-endx", "startx-length", "offsets", "base", "start-end", "start-length"],
  locations: [
    "end",
    "basex",
    "startx-endx",
    "startx-length",
    "offsets",
    "default",
    "base",
    "start-end",
    "start-length",
  ],
} as const;

/** What a list needs to know of the unit that refers to it. */
export interface ListContext {
  readonly object: CodeObject;
  readonly version: number;
  readonly baseAddress: number;
  addressAt(index: number): number;
}

export function listSection(kind: ListKind, version: number): string {
  if (kind === "ranges") return version >= 5 ? ".debug_rnglists" : ".debug_ranges";
  return version >= 5 ? ".debug_loclists" : ".debug_loc";
}

export function readList(reader: Reader, kind: ListKind, context: ListContext): ListEntry[] {
  const { object, version } = context;
  const entries: ListEntry[] = [];
  const add = (start: number, end: number): void => {
    const expression = kind === "ranges" ? undefined : reader.take(version >= 5 ? reader.uleb() : reader.u16());
    if (expression !== undefined && findCodeAddress(object, expression) >= 0) {
      throw reader.unreadable("an address of code inside an expression");
    }
    entries.push({ ...rangeIn(object, reader, start, end), expression });
  };
  if (version >= 5) readTagged(reader, kind, context, add);
  else readPairs(reader, context.baseAddress, add);
  return entries;
}

function readPairs(reader: Reader, base: number, add: (start: number, end: number) => void): void {
  for (;;) {
    const start = reader.u64();
    const end = reader.u64();
    if (start === 0 && end === 0) return;
    if (start >= NEGATIVE_ADDRESSES) base = end;
    else add(base + start, base + end);
  }
}

function readTagged(
  reader: Reader,
  kind: ListKind,
  context: ListContext,
  add: (start: number, end: number) => void,
): void {
  const indexed = (): number => context.addressAt(reader.uleb());
  const addWithLength = (start: number): void => add(start, start + reader.uleb());
  for (let base = context.baseAddress;;) {
    const code = reader.u8();
    switch (ENTRY_KINDS[kind][code]) {
      case "end":
        return;
      case "basex":
        base = indexed();
        break;
      case "base":
        base = reader.u64();
        break;
      case "startx-endx":
        add(indexed(), indexed());
        break;
      case "startx-length":
        addWithLength(indexed());
        break;
      case "offsets":
        add(base + reader.uleb(), base + reader.uleb());
        break;
      case "start-end":
        add(reader.u64(), reader.u64());
        break;
      case "start-length":
        addWithLength(reader.u64());
        break;
      default:
        throw reader.unreadable(`an entry of kind ${code}`);
    }
  }
}
