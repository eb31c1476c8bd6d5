/**
 * Reads unwind data: `.debug_frame`, `.eh_frame`, and the search table in `.eh_frame_hdr`.
 *
 * @module
 */

import { hex } from "../../support/text.ts";
import type { CodeObject } from "../types.ts";
import { type DescribedRange, OFFSET_SIZE, rangeIn, type Reader } from "./reader.ts";

export const FrameOpcode = { Nop: 0, Advance1: 2, Advance2: 3, Advance4: 4, Advance: 0x40 } as const;
/** Two bits of an opcode may say what it is, and the other six hold an operand. */
export const INLINE_OPERAND = 0x3f;
const OFFSET = 0x80;
const RESTORE = 0xc0;

/** The operands of the other opcodes: `n` is a LEB128 number, and `b` a block. */
const OPERANDS: Readonly<Record<number, string>> = {
  0x05: "nn", // offset_extended
  0x06: "n", // restore_extended
  0x07: "n", // undefined
  0x08: "n", // same_value
  0x09: "nn", // register
  0x0a: "", // remember_state
  0x0b: "", // restore_state
  0x0c: "nn", // def_cfa
  0x0d: "n", // def_cfa_register
  0x0e: "n", // def_cfa_offset
  0x0f: "b", // def_cfa_expression
  0x10: "nb", // expression
  0x11: "nn", // offset_extended_sf
  0x12: "nn", // def_cfa_sf
  0x13: "n", // def_cfa_offset_sf
  0x14: "nn", // val_offset
  0x15: "nn", // val_offset_sf
  0x16: "nb", // val_expression
  0x2e: "n", // GNU_args_size
  0x30: "nnn", // LLVM_def_aspace_cfa
  0x31: "nnn", // LLVM_def_aspace_cfa_sf
};

/** In place of a pointer to a common entry, in `.debug_frame`. `.eh_frame` has 0. */
const COMMON_ENTRY_ID = 0xffffffff;
const PC_RELATIVE_32 = 0x1b;
/** The version, and the encodings that linkers use: of the pointer to `.eh_frame`, of the count, and of the table. */
export const SEARCH_TABLE_HEADER: readonly number[] = [1, PC_RELATIVE_32, 0x03, 0x3b];

/** A CIE. */
export interface CommonEntry {
  /** With its length. */
  readonly bytes: Uint8Array;
  readonly codeAlignment: number;
}

/** An instruction that changes the rules from an address on. */
export interface RuleChange {
  readonly address: number;
  readonly bytes: Uint8Array;
}

/** An FDE. */
export interface Frame extends DescribedRange {
  readonly offset: number;
  readonly common: CommonEntry;
  readonly changes: readonly RuleChange[];
  /** What follows the pointer to the common entry. */
  readonly body: Uint8Array;
}

export interface FrameTable {
  readonly commonEntries: readonly CommonEntry[];
  readonly frames: readonly Frame[];
}

export interface SearchTable {
  readonly framesAddress: number;
  readonly entries: readonly { readonly start: number; readonly frameAddress: number }[];
}

/** `loadAddress` is that of `.eh_frame`, and undefined for `.debug_frame`. */
export function readFrames(object: CodeObject, section: Reader, loadAddress?: number): FrameTable {
  const isLoaded = loadAddress !== undefined;
  const commonEntries = new Map<number, CommonEntry>();
  const frames: Frame[] = [];
  while (!section.isDone) {
    const offset = section.position;
    const reader = section.record();
    if (isLoaded && reader.isDone) {
      if (section.take(section.end - section.position).some(Boolean)) throw reader.unreadable("entries after its end");
      break;
    }
    const id = reader.u32();
    if (id === (isLoaded ? 0 : COMMON_ENTRY_ID)) {
      commonEntries.set(offset, { codeAlignment: readCommonEntry(reader, isLoaded), bytes: section.since(offset) });
      continue;
    }
    const common = commonEntries.get(isLoaded ? offset + OFFSET_SIZE - id : id);
    if (common === undefined) throw reader.unreadable("an FDE with no CIE before it");
    const body = section.since(reader.position);
    const start = isLoaded ? loadAddress + reader.position + (reader.u32() | 0) : reader.u64();
    const range = rangeIn(object, reader, start, start + (isLoaded ? reader.u32() : reader.u64()));
    if (range.isCode ? start % 4 !== 0 : isLoaded) throw reader.unreadable("an FDE that starts at no instruction");
    if (isLoaded && reader.uleb() !== 0) throw reader.unreadable("an FDE with augmentation data");
    frames.push({ ...range, offset, common, body, changes: readChanges(reader, start, common.codeAlignment) });
  }
  return { commonEntries: [...commonEntries.values()], frames };
}

/** Returns the code alignment factor. */
function readCommonEntry(reader: Reader, isLoaded: boolean): number {
  const version = reader.u8();
  if (![1, 3, 4].includes(version)) throw reader.unreadable(`a CIE of version ${version}`);
  if (new TextDecoder().decode(reader.string()) !== (isLoaded ? "zR" : "")) {
    throw reader.unreadable("a CIE with an unknown augmentation");
  }
  if (version === 4) reader.addressFormat();
  const codeAlignment = reader.uleb();
  if (![1, 2, 4].includes(codeAlignment)) throw reader.unreadable(`a code alignment of ${codeAlignment}`);
  if (isLoaded) {
    reader.sleb(); // data alignment
    if (version === 1) reader.u8(); // return address
    else reader.uleb();
    if (reader.uleb() !== 1 || reader.u8() !== PC_RELATIVE_32) throw reader.unreadable("an unknown pointer encoding");
  }
  return codeAlignment;
}

function readChanges(reader: Reader, address: number, codeAlignment: number): RuleChange[] {
  const changes: RuleChange[] = [];
  while (!reader.isDone) {
    const start = reader.position;
    const opcode = reader.u8();
    const kind = opcode & ~INLINE_OPERAND;
    if (kind === FrameOpcode.Advance) address += (opcode & INLINE_OPERAND) * codeAlignment;
    else if (opcode === FrameOpcode.Advance1) address += reader.u8() * codeAlignment;
    else if (opcode === FrameOpcode.Advance2) address += reader.u16() * codeAlignment;
    else if (opcode === FrameOpcode.Advance4) address += reader.u32() * codeAlignment;
    else if (opcode !== FrameOpcode.Nop) {
      const operands = kind === OFFSET ? "n" : kind === RESTORE ? "" : OPERANDS[opcode];
      if (operands === undefined) throw reader.unreadable(`the unknown instruction ${hex(opcode)}`);
      for (const operand of operands) {
        const value = reader.uleb();
        if (operand === "b") reader.skip(value);
      }
      changes.push({ address, bytes: reader.since(start) });
    }
  }
  return changes;
}

export function readSearchTable(reader: Reader, loadAddress: number): SearchTable {
  if (SEARCH_TABLE_HEADER.some((byte) => reader.u8() !== byte)) throw reader.unreadable("an unknown encoding");
  const framesAddress = loadAddress + reader.position + (reader.u32() | 0);
  const entries = [];
  for (let left = reader.u32(); left > 0; left--) {
    entries.push({ start: loadAddress + (reader.u32() | 0), frameAddress: loadAddress + (reader.u32() | 0) });
  }
  return { framesAddress, entries };
}
