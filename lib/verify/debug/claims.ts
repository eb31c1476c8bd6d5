/**
 * Debug data as a set of claims, each of the form "these addresses have this line", "this unwind rule", "this scope" or
 * "this variable in this place". A claim's key is the same in any object that differs only in addresses.
 *
 * @module
 */

import type { DebugData } from "../../object/debug_data.ts";
import type { FrameTable } from "../../object/dwarf/frames.ts";
import { type Row, RowFlag } from "../../object/dwarf/lines.ts";
import type { DescribedRange, Range } from "../../object/dwarf/reader.ts";
import { hex } from "../../support/text.ts";

export interface Claims {
  /** By key. A key starts with the words that a message needs, and `;` ends those. */
  readonly ranges: Map<string, Range[]>;
  /** The rows at which a debugger stops. */
  readonly stops: { readonly key: string; readonly address: number }[];
}

/** `rules` numbers the sequences of unwind instructions, and must be the same for two objects that are compared. */
export function claimsOf(data: DebugData, rules: Map<string, number>): Claims {
  const claims: Claims = { ranges: new Map(), stops: [] };
  const add = (key: string, start: number, end: number): void => {
    if (start >= end) return;
    if (!claims.ranges.has(key)) claims.ranges.set(key, []);
    claims.ranges.get(key)!.push({ start, end });
  };
  const addCode = (key: string, { start, end, isCode }: DescribedRange): void => {
    if (isCode) add(key, start, end);
  };

  data.lineTables.forEach(({ sequences }, table) => {
    for (const { rows, end } of sequences.filter(({ isCode }) => isCode)) {
      rows.forEach((row, n) => {
        const key = lineKey(row, table);
        add(key, row.address, rows[n + 1]?.address ?? end);
        if (row.flags & RowFlag.Statement && row.address < end) {
          claims.stops.push({ key: `${key},${row.flags}`, address: row.address });
        }
      });
    }
  });
  addUnwindRules(".debug_frame", data.debugFrame, rules, add);
  addUnwindRules(".eh_frame", data.ehFrame, rules, add);
  for (const { unit, ranges } of data.aranges) {
    for (const range of ranges) addCode(`the entry in .debug_aranges of unit ${hex(unit)}`, range);
  }
  for (const { bounds, lists } of data.units) {
    for (const range of bounds) addCode(`the scope of DIE ${hex(range.owner)}`, range);
    for (const { owner, value, entries } of lists) {
      for (const entry of entries) {
        const key = entry.expression === undefined
          ? `the scope of DIE ${hex(owner)}`
          : `a location of DIE ${hex(owner)};${value.specification.attribute}:${entry.expression}`;
        addCode(key, entry);
      }
    }
  }
  return claims;
}

function lineKey({ line, column, file, discriminator, isa }: Row, table: number): string {
  return `line ${line}:${column} of file ${file};${table},${discriminator},${isa}`;
}

/** The same instructions give the same rules, so a rule is known by the rule before it and the last instruction. */
function addUnwindRules(
  section: string,
  { frames }: FrameTable,
  rules: Map<string, number>,
  add: (key: string, start: number, end: number) => void,
): void {
  const after = (rule: number, bytes: Uint8Array): number => {
    const key = `${rule}:${bytes}`;
    if (!rules.has(key)) rules.set(key, rules.size);
    return rules.get(key)!;
  };
  for (const { start, end, common, changes } of frames.filter(({ isCode }) => isCode)) {
    let rule = after(-1, common.bytes);
    let from = start;
    for (const { address, bytes } of changes) {
      add(`an unwind rule in ${section};${rule}`, from, Math.min(address, end));
      rule = after(rule, bytes);
      from = address;
    }
    add(`an unwind rule in ${section};${rule}`, from, end);
  }
}
