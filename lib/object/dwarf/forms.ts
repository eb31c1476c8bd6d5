/**
 * Reads abbreviations, and the values of attributes.
 *
 * @module
 */

import { hex } from "../../support/text.ts";
import { getU64, viewOf } from "../elf.ts";
import type { CodeObject } from "../types.ts";
import { ADDRESS_SIZE, isCodeAddress, type Reader } from "./reader.ts";

export const Attribute = {
  Location: 0x02,
  LineTable: 0x10,
  LowPc: 0x11,
  HighPc: 0x12,
  StringLength: 0x19,
  ReturnAddress: 0x2a,
  StartScope: 0x2c,
  MemberLocation: 0x38,
  FrameBase: 0x40,
  MacroInfo: 0x43,
  Segment: 0x46,
  StaticLink: 0x48,
  UseLocation: 0x4a,
  VtableLocation: 0x4d,
  EntryPc: 0x52,
  Ranges: 0x55,
  StringOffsetsBase: 0x72,
  AddressBase: 0x73,
  RangeListsBase: 0x74,
  CallReturnPc: 0x7d,
  CallPc: 0x81,
  LocationListsBase: 0x8c,
  GnuDwoName: 0x2130,
} as const;

export const Form = {
  Address: 0x01,
  Data4: 0x06,
  Data8: 0x07,
  Indirect: 0x16,
  SectionOffset: 0x17,
  ImplicitConstant: 0x21,
  LocationListIndex: 0x22,
  RangeListIndex: 0x23,
} as const;

/** `addrx`, and `addrx1` to `addrx4`. */
export const ADDRESS_INDEX_FORMS: ReadonlySet<number> = new Set([0x1b, 0x29, 0x2a, 0x2b, 0x2c]);

const STRING = 0x08;
const REFERENCE_ADDRESS = 0x10;
const OP_ADDRESS = 0x03;

/** How a form is stored: in a number of bytes, or as a LEB128 number. */
type Width = number | "leb128";

const FORMS_BY_WIDTH: readonly (readonly [Width, readonly number[]])[] = [
  [0, [0x19, 0x21]], // flag_present, implicit_const
  [1, [0x0b, 0x0c, 0x11, 0x25, 0x29]], // data1, flag, ref1, strx1, addrx1
  [2, [0x05, 0x12, 0x26, 0x2a]], // data2, ref2, strx2, addrx2
  [3, [0x27, 0x2b]], // strx3, addrx3
  [4, [0x06, 0x0e, 0x10, 0x13, 0x17, 0x1f, 0x28, 0x2c]], // data4, strp, ref_addr, ref4, sec_offset, line_strp, strx4, addrx4
  [8, [0x01, 0x07, 0x14, 0x20]], // addr, data8, ref8, ref_sig8
  [16, [0x1e]], // data16
  ["leb128", [0x0d, 0x0f, 0x15, 0x1a, 0x1b, 0x22, 0x23]], // sdata, udata, ref_udata, strx, addrx, loclistx, rnglistx
];
const WIDTHS = new Map(FORMS_BY_WIDTH.flatMap(([width, forms]) => forms.map((form) => [form, width] as const)));

/** The width of the length of `block1`, `block2`, `block4`, `block` and `exprloc`. */
const BLOCK_LENGTHS = new Map<number, Width>([[0x0a, 1], [0x03, 2], [0x04, 4], [0x09, "leb128"], [0x18, "leb128"]]);

export interface Specification {
  readonly attribute: number;
  readonly form: number;
  /** Its place in `.debug_abbrev`. */
  readonly at: number;
  readonly size: number;
}

export interface Abbreviation {
  readonly tag: number;
  readonly specifications: readonly Specification[];
}

export interface Value {
  readonly specification: Specification;
  /** Never `indirect`. */
  readonly form: number;
  /** Its place in `.debug_info`, after the form if that is indirect, and after the length of a block. */
  readonly at: number;
  /** As an unsigned number. */
  readonly number: number;
  readonly block?: Uint8Array;
}

/** By code. */
export function readAbbreviations(reader: Reader): Map<number, Abbreviation> {
  const abbreviations = new Map<number, Abbreviation>();
  for (let code = reader.uleb(); code !== 0; code = reader.uleb()) {
    const tag = reader.uleb();
    reader.u8(); // whether it has children
    const specifications: Specification[] = [];
    for (;;) {
      const at = reader.position;
      const attribute = reader.uleb();
      const form = reader.uleb();
      if (attribute === 0 && form === 0) break;
      if (specifications.some((other) => other.attribute === attribute)) {
        throw reader.unreadable("a repeated attribute");
      }
      if (form === Form.ImplicitConstant) reader.sleb();
      specifications.push({ attribute, form, at, size: reader.position - at });
    }
    abbreviations.set(code, { tag, specifications });
  }
  return abbreviations;
}

export function readValue(reader: Reader, specification: Specification, version: number): Value {
  const form = specification.form === Form.Indirect ? reader.uleb() : specification.form;
  const at = reader.position;
  const width = form === REFERENCE_ADDRESS && version === 2 ? ADDRESS_SIZE : WIDTHS.get(form);
  if (width !== undefined) return { specification, form, at, number: readNumber(reader, width) };
  if (form === STRING) return { specification, form, at, number: reader.string().length };
  const lengthWidth = BLOCK_LENGTHS.get(form);
  if (lengthWidth === undefined) throw reader.unreadable(`the unknown form ${hex(form)}`);
  const length = readNumber(reader, lengthWidth);
  return { specification, form, at: reader.position, number: length, block: reader.take(length) };
}

function readNumber(reader: Reader, width: Width): number {
  if (width === "leb128") return reader.uleb();
  const start = reader.skip(width);
  let value = 0;
  for (let at = start + width - 1; at >= start; at--) value = value * 256 + reader.bytes[at];
  return value;
}

/**
 * Where the operand of a `DW_OP_addr` that names code may be, or -1. Vendors add operations of their own, so this looks
 * at every byte from `from` on, and is sure only of an operand at 1.
 */
export function findCodeAddress(object: CodeObject, expression: Uint8Array, from: number = 0): number {
  for (let at = from + 1; at + ADDRESS_SIZE <= expression.length; at++) {
    if (expression[at - 1] === OP_ADDRESS && isCodeAddress(object, getU64(viewOf(expression), at))) return at;
  }
  return -1;
}
