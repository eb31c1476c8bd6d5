/**
 * Finds the source line of an address, from `.debug_line` and the file names in its headers.
 *
 * @module
 */

import { posix } from "node:path";
import { entryOf } from "../../support/cached.ts";
import { itemAtOrBelow } from "../../support/search.ts";
import { SHF_COMPRESSED } from "../elf.ts";
import { findSection, sectionBytes } from "../read.ts";
import type { CodeObject } from "../types.ts";
import { readValue } from "./forms.ts";
import { type LineTable, readLineTables } from "./lines.ts";
import { Reader, UnreadableDebugData } from "./reader.ts";

export interface SourceLine {
  /** Before DWARF 5, it may be relative to the folder in which the compiler ran. */
  readonly file: string;
  readonly line: number;
  /** From 1; undefined if the table has none. */
  readonly column: number | undefined;
}

interface FileEntry {
  readonly name: string;
  readonly folder: number;
}

type OpenSection = (name: string) => Reader;

const Content = { Path: 1, Folder: 2 } as const;
const INLINE_STRING = 0x08;
/** By form. */
const STRING_SECTIONS: ReadonlyMap<number, string> = new Map([[0x0e, ".debug_str"], [0x1f, ".debug_line_str"]]);

const decoder = new TextDecoder();

/** An address has no line if the tables are missing, compressed or damaged, or if the compiler made its code up. */
export function sourceLinesOf(object: CodeObject): (address: number) => SourceLine | undefined {
  const open: OpenSection = (name) => {
    const section = findSection(object, name);
    const isPlain = section !== undefined && !(section.flags & SHF_COMPRESSED);
    return new Reader(name, isPlain ? sectionBytes(object, section) : new Uint8Array());
  };
  const sequences = ifReadable(() => readLineTables(object, open(".debug_line")))
    .flatMap((table) =>
      table.sequences.filter(({ isCode }) => isCode).map(({ start, end, rows }) => ({
        address: start,
        end,
        rows,
        table,
      }))
    ).sort((a, b) => a.address - b.address);
  const names = new Map<LineTable, readonly string[]>();
  return (address) => {
    const sequence = itemAtOrBelow(sequences, address);
    const row = sequence && address < sequence.end ? itemAtOrBelow(sequence.rows, address) : undefined;
    if (row === undefined || row.line === 0) return undefined;
    const { table } = sequence!;
    const file = entryOf(names, table, () => ifReadable(() => fileNames(table, open)))[row.file];
    return file ? { file, line: row.line, column: row.column || undefined } : undefined;
  };
}

function ifReadable<T>(read: () => T[]): T[] {
  try {
    return read();
  } catch (error) {
    if (error instanceof UnreadableDebugData) return [];
    throw error;
  }
}

/** By the numbers that rows use. */
function fileNames({ header, opcodeBase }: LineTable, open: OpenSection): string[] {
  const table = new Reader(".debug_line", header);
  const version = table.u16();
  if (version >= 5) table.addressFormat();
  const reader = table.record();
  // The parameters of the line program, and the length of each standard opcode.
  reader.skip((version >= 4 ? 6 : 5) + opcodeBase - 1);
  const folders = version >= 5 ? describedEntries(reader, open) : plainEntries(reader, "folders");
  const files = version >= 5 ? describedEntries(reader, open) : plainEntries(reader, "files");
  const within = (folder: string, name: string): string => posix.isAbsolute(name) ? name : posix.join(folder, name);
  return files.map(({ name, folder }) => {
    const inFolder = folder === 0 ? name : within(folders[folder]?.name ?? "", name);
    return name && within(folders[0]?.name ?? "", inFolder);
  });
}

/** Before version 5, entries count from 1, and an empty name ends them. */
function plainEntries(reader: Reader, kind: "folders" | "files"): FileEntry[] {
  const entries: FileEntry[] = [{ name: "", folder: 0 }];
  for (let name; (name = decoder.decode(reader.string())) !== "";) {
    // A file's folder, time and size.
    const [folder] = kind === "files" ? [reader.uleb(), reader.uleb(), reader.uleb()] : [0];
    entries.push({ name, folder });
  }
  return entries;
}

/** From version 5, a list starts with the format of its entries. */
function describedEntries(reader: Reader, open: OpenSection): FileEntry[] {
  const fields = Array.from({ length: reader.u8() }, () => ({ content: reader.uleb(), form: reader.uleb() }));
  const count = reader.uleb();
  if (count > reader.end - reader.position) throw reader.unreadable("more file names than fit");
  return Array.from({ length: count }, () => {
    const entry = { name: "", folder: 0 };
    for (const { content, form } of fields) {
      const { at, number } = readValue(reader, { attribute: content, form, at: 0, size: 0 }, 5);
      if (content === Content.Folder) entry.folder = number;
      if (content !== Content.Path) continue;
      const text = form === INLINE_STRING ? reader.at(at) : open(STRING_SECTIONS.get(form) ?? "").at(number);
      entry.name = decoder.decode(text.string());
    }
    return entry;
  });
}
