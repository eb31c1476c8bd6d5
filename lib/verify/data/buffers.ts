/**
 * Checks that each buffer which a rewrite has added is new, zeroed and writable memory of its own.
 *
 * @module
 */

import { buffersOf } from "../../object/buffers.ts";
import * as elf from "../../object/elf.ts";
import type { BufferRecord, CodeObject } from "../../object/types.ts";
import { hex } from "../../support/text.ts";
import type { Findings } from "../program/findings.ts";
import type { Listing } from "../program/listing.ts";

/** Those that the new object lists beyond the old one's. */
export function addedBuffers(old: CodeObject, object: CodeObject): readonly BufferRecord[] {
  return buffersOf(object).slice(buffersOf(old).length);
}

/** The one that holds all of these bytes. */
export function bufferHolding(
  buffers: readonly BufferRecord[],
  start: number,
  bytes: number,
): BufferRecord | undefined {
  return buffers.find(({ address, size }) => start >= address && start + bytes <= address + size);
}

/** Whether the emulator's word at this address is in one of them, if the new object is loaded at `base`. */
export function isBufferWord({ old, code }: Listing, base: number, high: number, low: number): boolean {
  const address = high * 2 ** 32 + low - base;
  return address >= old.object.imageEnd && address < code.object.imageEnd &&
    bufferHolding(addedBuffers(old.object, code.object), address, 1) !== undefined;
}

function faultOf({ name, address, size }: BufferRecord, old: CodeObject, object: CodeObject): string | undefined {
  const meets = (start: number, length: number): boolean => start < address + size && address < start + length;
  if (address < old.imageEnd) return `lies within the source's image, which ends at ${hex(old.imageEnd)}`;
  if (buffersOf(object).filter((other) => meets(other.address, other.size)).length !== 1) return "overlaps another";
  const sections = object.sections.filter((each) => elf.isLoaded(each) && meets(each.address, each.size));
  const segments = object.segments.filter((each) => each.type === elf.PT_LOAD && meets(each.address, each.memorySize));
  const [[section], [segment]] = [sections, segments];
  if (sections.length !== 1 || section.address !== address || section.size !== size) {
    return "is not a section of its own";
  }
  if (segments.length !== 1 || segment.address !== address || segment.memorySize !== size) {
    return "is not a segment of its own";
  }
  if (segment.flags !== (elf.PF_R | elf.PF_W) || section.flags !== (elf.SHF_ALLOC | elf.SHF_WRITE)) {
    return "is not plain writable memory";
  }
  if (segment.fileSize !== 0 || section.type !== elf.SHT_NOBITS) return "does not start as zeros";
  if (object.relocations.some((each) => meets(each.address, 8))) return "is written by the loader";
  const isNamed = object.symbols.some((each) =>
    each.name === name && each.kind === "object" && each.address === address && each.size === size
  );
  return isNamed ? undefined : "has no symbol";
}

export function checkBuffers(old: CodeObject, object: CodeObject, findings: Findings): void {
  const fail = (message: string): void => findings.inKernel({ kind: "bad-buffer" }, undefined, message);
  if (JSON.stringify(buffersOf(old)) !== JSON.stringify(buffersOf(object).slice(0, buffersOf(old).length))) {
    fail("the source's buffers are no longer listed as they were");
  }
  for (const buffer of addedBuffers(old, object)) {
    const fault = faultOf(buffer, old, object);
    if (fault !== undefined) fail(`the buffer ${elf.quoted(buffer.name)} at ${hex(buffer.address)} ${fault}`);
  }
}
