/**
 * Compares two host ELF files. The new file's tables say what moved. Each move must be of a kind that leaves the
 * program as it was, every stored address must have followed its target, and every other byte must be the old one.
 *
 * @module
 */

import { anyOverlap, type Range } from "../../container/members.ts";
import { hex } from "../../support/text.ts";
import { withAddressesUpdated } from "./addresses.ts";
import { compareBundles } from "./bundles.ts";
import { compareHeaders, type HostFile, isMoved, readHostFile } from "./headers.ts";
import { type Comparison, readingOutput, slice } from "./members.ts";
import * as elf from "../../object/elf.ts";

export function compareHosts(source: Uint8Array, rebuilt: Uint8Array, comparison: Comparison): void {
  const { differ } = comparison;
  const [old, now] = [readHostFile(source), readingOutput(() => readHostFile(rebuilt))];
  if (old.fatBinary === undefined) return differ("The file changed, though it has no .hip_fatbin");
  if (!compareHeaders(old, now, differ)) return;
  const fatBinary = now.sections[old.fatBinary.index];
  const bundles = compareBundles(slice(source, old.fatBinary), slice(rebuilt, fatBinary), comparison);
  const hasLostRoom = anyOverlap(partsOf(now)) && !anyOverlap(partsOf(old));
  if (hasLostRoom) return differ("The new file's sections and tables overlap");

  const trailer = source.subarray(endOf(old));
  if (rebuilt.length - endOf(now) !== trailer.length) {
    return differ(`The file had ${trailer.length} bytes appended to it, and has ${rebuilt.length - endOf(now)}`);
  }
  const endsWithTable = (file: HostFile): boolean => endOf(file) === file.sectionTable.offset + file.sectionTable.size;
  if (trailer.length > 0 && endsWithTable(old) && !endsWithTable(now)) {
    differ("The appended data no longer follows the section table");
  }

  const updated = withAddressesUpdated(old, now, bundles, differ);
  const expected = new Uint8Array(rebuilt.length);
  expected.set(updated.subarray(0, rebuilt.length));
  const moved = old.sections.filter((section) => isMoved(section, now.sections[section.index]));
  for (const { offset, size } of [...moved, old.fatBinary]) expected.fill(0, offset, offset + size);
  for (const section of moved) {
    if (section !== old.fatBinary) expected.set(slice(updated, section), now.sections[section.index].offset);
  }
  expected.set(trailer, endOf(now));
  const compared = [{ offset: 0, size: elf.HEADER_SIZE }, now.segmentTable, now.sectionTable, fatBinary];
  for (const range of compared) expected.set(slice(rebuilt, range), range.offset);

  // Each range is made equal once it has been reported, so the last one covers only what the others leave.
  const compare = (what: string, range: Range): void => {
    const at = firstDifference(slice(expected, range), slice(rebuilt, range));
    if (at < 0) return;
    differ(`The host's ${what} is wrong at file offset ${hex(range.offset + at)}`);
    expected.set(slice(rebuilt, range), range.offset);
  };
  for (const section of now.sections) {
    compare(elf.describeSection(section), { offset: section.offset, size: elf.fileSizeOf(section) });
  }
  compare("appended data", { offset: endOf(now), size: trailer.length });
  compare("data outside its sections", { offset: 0, size: rebuilt.length });
}

function partsOf({ sections, sectionTable, segmentTable }: HostFile): Range[] {
  const contents = sections.map((section) => ({ offset: section.offset, size: elf.fileSizeOf(section) }));
  return [{ offset: 0, size: elf.HEADER_SIZE }, sectionTable, segmentTable, ...contents];
}

/** Where all that the tables describe ends. */
function endOf(file: HostFile): number {
  const segments = file.segments.map(({ offset, fileSize }) => ({ offset, size: fileSize }));
  return [...partsOf(file), ...segments].reduce((end, { offset, size }) => Math.max(end, size && offset + size), 0);
}

function firstDifference(a: Uint8Array, b: Uint8Array): number {
  for (let at = 0; at < a.length; at++) if (a[at] !== b[at]) return at;
  return -1;
}
