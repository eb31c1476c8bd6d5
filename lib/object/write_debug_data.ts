/**
 * Makes DWARF and unwind data follow the code.
 *
 * Variables' locations and unwind rules stay those of the source. They do not say that added code has borrowed a
 * register, or has done part of an instruction's work.
 *
 * @module
 */

import { isSameBytes } from "../support/bytes.ts";
import type { AddressMap } from "./address_map.ts";
import type { DebugData } from "./debug_data.ts";
import type { Draft } from "./draft.ts";
import { findSection, sectionBytes } from "./read.ts";
import type { CodeObject, Section } from "./types.ts";
import { Destinations } from "./write_dwarf/destinations.ts";
import { writeDebugFrame, writeEhFrame, writeSearchTable } from "./write_dwarf/frames.ts";
import { writeLineTables } from "./write_dwarf/lines.ts";
import { writeAranges } from "./write_dwarf/lists.ts";
import { writeUnits } from "./write_dwarf/units.ts";
import * as elf from "./elf.ts";

/** `freeAddress` is where loaded sections can go that outgrow their place: above the image and the new code. */
export function remapDebugData(
  object: CodeObject,
  data: DebugData,
  map: AddressMap,
  draft: Draft,
  freeAddress: number,
): void {
  if (!describesCode(data)) return;
  const destinations = new Destinations(object, map);
  const old = (name: string): Uint8Array => {
    const section = findSection(object, name);
    return section ? sectionBytes(object, section) : new Uint8Array();
  };
  const lines = writeLineTables(data.lineTables, destinations);
  const sections = writeUnits(data, old, lines.offsets, destinations)
    .set(".debug_line", lines.bytes)
    .set(".debug_aranges", writeAranges(data.aranges, destinations))
    .set(".debug_frame", writeDebugFrame(data.debugFrame, destinations));
  for (const [name, contents] of sections) {
    if (isSameBytes(contents, old(name))) continue;
    const section = findSection(object, name);
    if (section === undefined) draft.add({ name, type: elf.SHT_PROGBITS }, contents);
    else draft.replace(section.index, contents);
  }
  if (data.ehFrame.frames.length > 0) remapEhFrame(object, data, destinations, draft, freeAddress);
}

function describesCode({ lineTables, units, points, aranges, debugFrame, ehFrame }: DebugData): boolean {
  return lineTables.some(({ sequences }) => sequences.length > 0) ||
    [units, points, aranges, debugFrame.frames, ehFrame.frames].some(({ length }) => length > 0);
}

function remapEhFrame(
  object: CodeObject,
  { ehFrame }: DebugData,
  destinations: Destinations,
  draft: Draft,
  freeAddress: number,
): void {
  /** Writes a section at its address if it fits there, and else at the free one. Returns the address. */
  const place = (section: Section, write: (address: number) => Uint8Array): number => {
    const inPlace = write(section.address);
    if (inPlace.length <= section.size) {
      draft.replace(section.index, elf.concatenate([inPlace, new Uint8Array(section.size - inPlace.length)]));
      return section.address;
    }
    const address = draft.move(section.index, freeAddress, write);
    freeAddress = address + inPlace.length;
    return address;
  };
  const framesAddress = place(
    findSection(object, ".eh_frame")!,
    (address) => writeEhFrame(ehFrame, destinations, address).bytes,
  );
  const header = findSection(object, ".eh_frame_hdr");
  if (header === undefined) return;
  const frames = writeEhFrame(ehFrame, destinations, framesAddress);
  place(header, (address) => writeSearchTable(frames, framesAddress, address));
}
