/**
 * Writes unwind data for the new code.
 *
 * The rules at an address are the result of all the instructions before it, so none needs to be understood: an FDE for
 * new code repeats the old instructions up to each source address. Where the source addresses go back, another starts.
 *
 * @module
 */

import { lastAtOrBelow } from "../../support/search.ts";
import {
  type CommonEntry,
  type Frame,
  FrameOpcode,
  type FrameTable,
  INLINE_OPERAND,
  type RuleChange,
  SEARCH_TABLE_HEADER,
} from "../dwarf/frames.ts";
import { ADDRESS_SIZE, type Range } from "../dwarf/reader.ts";
import { type Destinations, sourceEnd } from "./destinations.ts";
import { Writer } from "./writer.ts";

interface NewFrame {
  readonly start: number;
  end: number;
  readonly common: CommonEntry;
  readonly changes: RuleChange[];
}

export interface WrittenFrames {
  readonly bytes: Uint8Array;
  /** The code of each FDE, and its offset. */
  readonly frames: readonly (Range & { readonly offset: number })[];
}

export function writeDebugFrame(table: FrameTable, destinations: Destinations): Uint8Array {
  const writer = new Writer();
  const offsets = writeCommonEntries(writer, table);
  for (const old of table.frames) {
    const pointer = offsets.get(old.common)!;
    if (!old.isCode) writer.record(() => writer.u32(pointer).bytes(old.body));
    else {
      for (const frame of framesFor(old, destinations)) {
        writer.record(
          () => writeChanges(writer.u32(pointer).u64(frame.start).u64(frame.end - frame.start), frame),
          ADDRESS_SIZE,
        );
      }
    }
  }
  return writer.toBytes();
}

/** Its size does not depend on `address`, at which it is to be loaded. */
export function writeEhFrame(table: FrameTable, destinations: Destinations, address: number): WrittenFrames {
  const writer = new Writer();
  const offsets = writeCommonEntries(writer, table);
  const frames = table.frames.flatMap((old) => framesFor(old, destinations)).map((frame) => {
    const { start, end } = frame;
    const offset = writer.position;
    writer.record(() => {
      writer.u32(writer.position - offsets.get(frame.common)!);
      writer.u32(start - address - writer.position).u32(end - start);
      writeChanges(writer.uleb(0), frame);
    }, 4);
    return { start, end, offset };
  });
  return { bytes: writer.u32(0).toBytes(), frames };
}

/** Its size does not depend on the addresses. */
export function writeSearchTable({ frames }: WrittenFrames, framesAddress: number, address: number): Uint8Array {
  const writer = new Writer().bytes(SEARCH_TABLE_HEADER);
  writer.u32(framesAddress - address - writer.position).u32(frames.length);
  for (const { start, offset } of frames.toSorted((a, b) => a.start - b.start)) {
    writer.u32(start - address).u32(framesAddress + offset - address);
  }
  return writer.toBytes();
}

/** Returns their offsets. */
function writeCommonEntries(writer: Writer, { commonEntries }: FrameTable): Map<CommonEntry, number> {
  return new Map(commonEntries.map((entry) => [entry, writer.bytes(entry.bytes).position - entry.bytes.length]));
}

function framesFor(old: Frame, destinations: Destinations): NewFrame[] {
  const { common, changes } = old;
  const frames: NewFrame[] = [];
  for (const run of destinations.runsOf(old)) {
    let frame: NewFrame | undefined;
    for (const piece of run) {
      const { start, end, source } = piece;
      const inForce = lastAtOrBelow(changes.length, (n) => changes[n].address, source) + 1;
      if (frame === undefined || frame.changes.length > inForce) {
        frames.push(frame = { start, end, common, changes: [] });
      }
      for (let n = frame.changes.length; n < changes.length && changes[n].address < sourceEnd(piece); n++) {
        frame.changes.push({ address: start + Math.max(changes[n].address - source, 0), bytes: changes[n].bytes });
      }
      frame.end = end;
    }
  }
  return frames;
}

function writeChanges(writer: Writer, { start, common, changes }: NewFrame): void {
  let last = start;
  for (const { address, bytes } of changes) {
    const steps = (address - last) / common.codeAlignment;
    if (steps > 0xffff) writer.u8(FrameOpcode.Advance4).u32(steps);
    else if (steps > 0xff) writer.u8(FrameOpcode.Advance2).u16(steps);
    else if (steps > INLINE_OPERAND) writer.u8(FrameOpcode.Advance1).u8(steps);
    else if (steps > 0) writer.u8(FrameOpcode.Advance | steps);
    writer.bytes(bytes);
    last = address;
  }
}
