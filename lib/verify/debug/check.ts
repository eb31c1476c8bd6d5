/**
 * Checks what describes the code: debug data, link records, other sections that are not loaded, and the build ID.
 *
 * Debug data that can be read must follow the code. If it cannot be read, the code must stay where it says.
 *
 * @module
 */

import { SpanKind } from "../../object/address_map.ts";
import { NO_DEBUG_DATA, readDebugData, REMAPPED_SECTIONS, UNWIND_SECTIONS } from "../../object/debug_data.ts";
import { BUFFER_TABLE_SECTION } from "../../object/buffers.ts";
import { linkedCode, linkRecords } from "../../object/link_records.ts";
import { metadataNotes } from "../../object/metadata.ts";
import { buildIds } from "../../object/notes.ts";
import { PROVENANCE_SECTION } from "../../object/provenance.ts";
import { sectionBytes } from "../../object/read.ts";
import { isLoaderRelocations } from "../../object/symbols.ts";
import type { CodeObject, Section } from "../../object/types.ts";
import { isSameBytes } from "../../support/bytes.ts";
import { hasMovedFunctions } from "../control_flow/overwritten.ts";
import type { Listing } from "../program/listing.ts";
import type { Namesakes } from "../resources/section_numbers.ts";
import { checkDebugAddresses } from "./addresses.ts";
import { isDroppedBy01, isWrittenBy01 } from "./released.ts";
import { structuralFault } from "./structure.ts";
import * as elf from "../../object/elf.ts";

const FAULT = { kind: "stale-debug-data" } as const;
/** Other checks answer for these. */
const STRUCTURE: readonly number[] = [elf.SHT_NULL, elf.SHT_SYMTAB, elf.SHT_STRTAB];

export function checkDebugData(listing: Listing, namesakes: Namesakes, hasNewCode: boolean): void {
  const { old: { object: old }, code: { object }, findings } = listing;
  const fail = (message: string | undefined): void => {
    if (message !== undefined) findings.inKernel(FAULT, undefined, message);
  };
  const isKept = ({ name }: Section): boolean => object.sections.some((section) => section.name === name);
  const changed = changedSections(old, object, namesakes);
  if (hasNewCode && isWrittenBy01(object)) {
    for (const section of changed.filter(isKept)) fail(`${elf.describeSection(section)} changed`);
    return;
  }
  fail(buildIdFault(old, object, hasNewCode));

  const before = findDisplaced(listing, () => true) !== undefined ? readDebugData(old) : undefined;
  const isRemapped = before !== undefined && !("reason" in before);
  for (const section of changed) {
    const isLost = !isKept(section);
    if (isLost || !isRemapped || !REMAPPED_SECTIONS.includes(section.name)) {
      fail(`${elf.describeSection(section)} ${isLost ? "is lost" : "changed"}`);
    }
  }
  checkLinkRecords(listing);
  if (before === undefined) return;
  if ("reason" in before) return checkCodeStayed(listing, before.reason);
  const after = readDebugData(object);
  if ("reason" in after) return fail(`the debug data can no longer be read: ${after.reason}`);
  if (before === NO_DEBUG_DATA && after === NO_DEBUG_DATA) return;
  const fault = structuralFault({ object: old, data: before }, { object, data: after });
  if (fault === undefined) checkDebugAddresses(listing, before, after);
  fail(fault);
}

function buildIdFault(old: CodeObject, object: CodeObject, hasNewCode: boolean): string | undefined {
  const [before, after] = [old, object].map(({ bytes, sections }) => buildIds(bytes, sections));
  if (before.length !== after.length || after.some((id, n) => id.length !== before[n].length)) {
    return "the build ID is lost, or has another length";
  }
  if (after.every((id, n) => isSameBytes(id, before[n]) !== hasNewCode)) return undefined;
  return hasNewCode ? "the code changed, and its build ID did not" : "the build ID changed, and the code did not";
}

/** The old sections, of those that only this check compares, that are gone or are not what they were. */
function changedSections(old: CodeObject, object: CodeObject, namesakes: Namesakes): Section[] {
  return old.sections.filter((section) => {
    const now = namesakes[section.index];
    return isComparedHere(old, section) &&
      (now?.type !== section.type || now.flags !== section.flags || now.address !== section.address ||
        !isSameBytes(sectionBytes(old, section), sectionBytes(object, now)));
  });
}

function isComparedHere({ bytes }: CodeObject, section: Section): boolean {
  if (section.type === elf.SHT_NOTE) {
    return metadataNotes(bytes, section).length + buildIds(bytes, [section]).length === 0;
  }
  if (elf.isLoaded(section)) return UNWIND_SECTIONS.includes(section.name) || isDroppedBy01(section);
  return !STRUCTURE.includes(section.type) && !isLoaderRelocations(section) &&
    ![PROVENANCE_SECTION, BUFFER_TABLE_SECTION].includes(section.name);
}

/** The first that passes `test`, of the copies that left their source's address and the added code that left its site's. */
function findDisplaced(listing: Listing, test: (piece: number) => boolean): number | undefined {
  const { old, code, pieces } = listing;
  for (let piece = 0; piece < pieces.count; piece++) {
    const kind = pieces.kind(piece);
    if (kind !== SpanKind.Copy && kind !== SpanKind.Added) continue;
    const source = pieces.source(piece);
    const shift = (code.address(pieces.start(piece)) - old.address(source)) / 4;
    const length = pieces.end(piece) - pieces.start(piece);
    const stays = kind === SpanKind.Copy ? shift === 0 : shift >= 0 && shift + length <= listing.sourceLength(source);
    if (!stays && test(piece)) return piece;
  }
  return undefined;
}

function checkCodeStayed(listing: Listing, reason: string): void {
  const { old, code, pieces, findings } = listing;
  if (hasMovedFunctions(listing)) return findings.inKernel(FAULT, undefined, `a function moved, though ${reason}`);
  const intruder = findDisplaced(listing, (piece) => old.holds(code.address(pieces.start(piece))));
  if (intruder === undefined) return;
  const message = `this lies where other code was, though ${reason}`;
  findings.inCode(FAULT, pieces.start(intruder), pieces.source(intruder), message);
}

function checkLinkRecords({ old, code, findings }: Listing): void {
  if (linkRecords(old.object).length === 0) return;
  const [before, after] = [old, code].map(({ object }) => {
    const table = object.sections.find(({ type }) => type === elf.SHT_SYMTAB);
    return table ? sectionBytes(object, table) : new Uint8Array();
  });
  if (!isSameBytes(before, after)) findings.inKernel(FAULT, undefined, "the symbols that link records name changed");
  for (const { start, end } of linkedCode(old.object)) {
    const [oldAt, length] = [old.position(start), (end - start) / 4];
    const same = old.firstChange(oldAt, code, length);
    if (same < length) {
      findings.inCode(FAULT, code.position(start + 4 * same), oldAt + same, "code with a link record changed");
    }
  }
}
