/**
 * Reads `.debug_line`, versions 2 to 5, by running its programs.
 *
 * @module
 */

import type { CodeObject } from "../types.ts";
import { ADDRESS_SIZE, type DescribedRange, rangeIn, type Reader } from "./reader.ts";

export const LineOpcode = {
  Extended: 0,
  Copy: 1,
  AdvancePc: 2,
  AdvanceLine: 3,
  SetFile: 4,
  SetColumn: 5,
  NegateStatement: 6,
  SetBasicBlock: 7,
  ConstantAddPc: 8,
  FixedAdvancePc: 9,
  SetPrologueEnd: 10,
  SetEpilogueBegin: 11,
  SetIsa: 12,
} as const;

export const ExtendedLineOpcode = { EndSequence: 1, SetAddress: 2, SetDiscriminator: 4 } as const;

/** What a row says about its own address, and not about those after it. */
export const RowFlag = { Statement: 1, BasicBlock: 2, PrologueEnd: 4, EpilogueBegin: 8 } as const;

export interface Row {
  address: number;
  file: number;
  line: number;
  column: number;
  discriminator: number;
  isa: number;
  flags: number;
}

export interface Sequence extends DescribedRange {
  /** Addresses never fall. The row that ends the sequence is left out. */
  readonly rows: readonly Row[];
  readonly bytes: Uint8Array;
}

export interface LineFormat {
  readonly instructionLength: number;
  readonly startsAsStatement: boolean;
  readonly lineBase: number;
  readonly lineRange: number;
  readonly opcodeBase: number;
}

export interface LineTable extends LineFormat {
  readonly offset: number;
  /** From the version to the last file name. */
  readonly header: Uint8Array;
  readonly sequences: readonly Sequence[];
}

export function firstRow({ startsAsStatement }: LineFormat): Row {
  const flags = startsAsStatement ? RowFlag.Statement : 0;
  return { address: 0, file: 1, line: 1, column: 0, discriminator: 0, isa: 0, flags };
}

export function readLineTables(object: CodeObject, section: Reader): LineTable[] {
  const tables: LineTable[] = [];
  while (!section.isDone) {
    const offset = section.position;
    const reader = section.record();
    const start = reader.position;
    const format = readHeader(reader);
    const header = reader.since(start);
    const sequences: Sequence[] = [];
    while (!reader.isDone) sequences.push(readSequence(object, reader, format));
    tables.push({ ...format, offset, header, sequences });
  }
  return tables;
}

function readHeader(table: Reader): LineFormat {
  const version = table.version(2, 5);
  if (version >= 5) table.addressFormat();
  const reader = table.record();
  const instructionLength = reader.u8();
  const operations = version >= 4 ? reader.u8() : 1;
  const startsAsStatement = reader.u8() !== 0;
  const lineBase = reader.u8() << 24 >> 24;
  const lineRange = reader.u8();
  const opcodeBase = reader.u8();
  if (instructionLength === 0 || operations !== 1 || lineRange === 0 || opcodeBase <= LineOpcode.FixedAdvancePc) {
    throw reader.unreadable("a header with impossible parameters");
  }
  return { instructionLength, startsAsStatement, lineBase, lineRange, opcodeBase };
}

function readSequence(object: CodeObject, reader: Reader, format: LineFormat): Sequence {
  const { instructionLength, lineBase, lineRange, opcodeBase } = format;
  const start = reader.position;
  const rows: Row[] = [];
  const row = firstRow(format);
  const addRow = (): void => {
    if (row.address < (rows.at(-1)?.address ?? 0)) throw reader.unreadable("rows out of order");
    if (row.line < 0 || Math.max(row.line, row.file, row.column, row.discriminator, row.isa) >= 2 ** 32) {
      throw reader.unreadable("a row with an impossible number");
    }
    rows.push({ ...row });
    row.discriminator = 0;
    row.flags &= RowFlag.Statement;
  };
  const advanceAs = (opcode: number): void => {
    row.address += Math.floor((opcode - opcodeBase) / lineRange) * instructionLength;
  };
  for (;;) {
    const opcode = reader.u8();
    if (opcode >= opcodeBase) {
      advanceAs(opcode);
      row.line += lineBase + (opcode - opcodeBase) % lineRange;
      addRow();
      continue;
    }
    switch (opcode) {
      case LineOpcode.Extended:
        if (!runExtended(reader, row)) break;
        addRow();
        return {
          ...rangeIn(object, reader, rows[0].address, row.address),
          rows: rows.slice(0, -1),
          bytes: reader.since(start),
        };
      case LineOpcode.Copy:
        addRow();
        break;
      case LineOpcode.AdvancePc:
        row.address += reader.uleb() * instructionLength;
        break;
      case LineOpcode.AdvanceLine:
        row.line += reader.sleb();
        break;
      case LineOpcode.SetFile:
        row.file = reader.uleb();
        break;
      case LineOpcode.SetColumn:
        row.column = reader.uleb();
        break;
      case LineOpcode.NegateStatement:
        row.flags ^= RowFlag.Statement;
        break;
      case LineOpcode.SetBasicBlock:
        row.flags |= RowFlag.BasicBlock;
        break;
      case LineOpcode.ConstantAddPc:
        advanceAs(255);
        break;
      case LineOpcode.FixedAdvancePc:
        row.address += reader.u16();
        break;
      case LineOpcode.SetPrologueEnd:
        row.flags |= RowFlag.PrologueEnd;
        break;
      case LineOpcode.SetEpilogueBegin:
        row.flags |= RowFlag.EpilogueBegin;
        break;
      case LineOpcode.SetIsa:
        row.isa = reader.uleb();
        break;
      default:
        throw reader.unreadable(`the unknown opcode ${opcode}`);
    }
  }
}

/** Whether the opcode ends the sequence. */
function runExtended(reader: Reader, row: Row): boolean {
  const length = reader.uleb();
  const end = reader.position + length;
  const opcode = reader.u8();
  if (opcode === ExtendedLineOpcode.SetAddress && length === 1 + ADDRESS_SIZE) row.address = reader.u64();
  else if (opcode === ExtendedLineOpcode.SetDiscriminator) row.discriminator = reader.uleb();
  else if (opcode !== ExtendedLineOpcode.EndSequence) throw reader.unreadable(`the unknown extended opcode ${opcode}`);
  if (reader.position !== end) throw reader.unreadable("an extended opcode of the wrong length");
  return opcode === ExtendedLineOpcode.EndSequence;
}
