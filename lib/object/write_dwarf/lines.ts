/**
 * Writes `.debug_line` for the new code. Headers stay as they are, and a sequence becomes one for each run of its code.
 *
 * A row's flags, such as "a breakpoint goes here", stay with the start of its instruction. Code elsewhere that has the
 * same line gets a row without them, so that a breakpoint is hit as often as it was.
 *
 * @module
 */

import { lastAtOrBelow } from "../../support/search.ts";
import {
  ExtendedLineOpcode,
  firstRow,
  type LineFormat,
  LineOpcode,
  type LineTable,
  type Row,
  RowFlag,
} from "../dwarf/lines.ts";
import { ADDRESS_SIZE } from "../dwarf/reader.ts";
import { type Destinations, type Piece, sourceEnd } from "./destinations.ts";
import { Writer } from "./writer.ts";

export interface WrittenLines {
  readonly bytes: Uint8Array;
  /** The new offset of each table, by its old one. */
  readonly offsets: ReadonlyMap<number, number>;
}

export function writeLineTables(tables: readonly LineTable[], destinations: Destinations): WrittenLines {
  const writer = new Writer();
  const offsets = new Map<number, number>();
  for (const table of tables) {
    offsets.set(table.offset, writer.position);
    writer.record(() => {
      writer.bytes(table.header);
      for (const sequence of table.sequences) {
        if (!sequence.isCode) writer.bytes(sequence.bytes);
        else {
          for (const run of destinations.runsOf(sequence)) {
            writeSequence(writer, table, rowsFor(run, sequence.rows, destinations), run[run.length - 1].end);
          }
        }
      }
    });
  }
  return { bytes: writer.toBytes(), offsets };
}

function rowsFor(run: readonly Piece[], old: readonly Row[], destinations: Destinations): Row[] {
  const rowAt = (address: number): number => lastAtOrBelow(old.length, (n) => old[n].address, address);
  const rows: Row[] = [];
  let current = -1;
  for (const piece of run) {
    const { start, source } = piece;
    const inForce = rowAt(source);
    let next = inForce + 1;
    if (old[inForce].address === source && destinations.startOf(source) === start) next = rowAt(source - 1) + 1;
    else if (inForce !== current) rows.push({ ...old[inForce], address: start, flags: 0 });
    for (; next < old.length && old[next].address < sourceEnd(piece); next++) {
      rows.push({ ...old[next], address: start + old[next].address - source });
    }
    current = next - 1;
  }
  return rows;
}

const FLAG_OPCODES = [
  [RowFlag.BasicBlock, LineOpcode.SetBasicBlock],
  [RowFlag.PrologueEnd, LineOpcode.SetPrologueEnd],
  [RowFlag.EpilogueBegin, LineOpcode.SetEpilogueBegin],
] as const;

function writeSequence(writer: Writer, format: LineFormat, rows: readonly Row[], end: number): void {
  const { instructionLength, lineBase, lineRange, opcodeBase } = format;
  const extended = (opcode: number, operandSize: number): Writer =>
    writer.u8(LineOpcode.Extended).uleb(1 + operandSize).u8(opcode);
  /** The instructions from one address to the next. If that is no whole number, it sets the address instead. */
  const stepsTo = (address: number, from: number): number => {
    const steps = (address - from) / instructionLength;
    if (Number.isInteger(steps)) return steps;
    extended(ExtendedLineOpcode.SetAddress, ADDRESS_SIZE).u64(address);
    return 0;
  };

  let last = { ...firstRow(format), address: rows[0].address };
  extended(ExtendedLineOpcode.SetAddress, ADDRESS_SIZE).u64(last.address);
  for (const row of rows) {
    if (row.file !== last.file) writer.u8(LineOpcode.SetFile).uleb(row.file);
    if (row.column !== last.column) writer.u8(LineOpcode.SetColumn).uleb(row.column);
    if (row.isa !== last.isa) writer.u8(LineOpcode.SetIsa).uleb(row.isa);
    if (row.discriminator !== 0) {
      const operand = new Writer().uleb(row.discriminator).toBytes();
      extended(ExtendedLineOpcode.SetDiscriminator, operand.length).bytes(operand);
    }
    if ((row.flags ^ last.flags) & RowFlag.Statement) writer.u8(LineOpcode.NegateStatement);
    for (const [flag, opcode] of FLAG_OPCODES) if (row.flags & flag) writer.u8(opcode);

    const steps = stepsTo(row.address, last.address);
    const lines = row.line - last.line;
    const special = opcodeBase + lines - lineBase + steps * lineRange;
    if (lines >= lineBase && lines < lineBase + lineRange && special <= 255) writer.u8(special);
    else {
      if (steps !== 0) writer.u8(LineOpcode.AdvancePc).uleb(steps);
      if (lines !== 0) writer.u8(LineOpcode.AdvanceLine).sleb(lines);
      writer.u8(LineOpcode.Copy);
    }
    last = row;
  }
  const steps = stepsTo(end, last.address);
  writer.u8(LineOpcode.AdvancePc).uleb(steps);
  extended(ExtendedLineOpcode.EndSequence, 0);
}
