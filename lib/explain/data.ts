/**
 * Compares the initial data of two builds, which instructions only name.
 *
 * @module
 */

import { SHF_ALLOC, SHF_EXECINSTR, SHT_PROGBITS } from "../object/elf.ts";
import { DESCRIPTOR_SIZE } from "../object/read.ts";
import type { CodeObject, ObjectSymbol, Section } from "../object/types.ts";
import { isSameBytes } from "../support/bytes.ts";

/** A variable that both builds have, or all else that a section holds. */
export interface ChangedData {
  readonly kind: "variable" | "section";
  readonly name: string;
}

/** These are made from the addresses of code. */
const DERIVED_SECTION = /^\.(eh_frame|got)/;

function isInitialised({ type, flags }: Section): boolean {
  return type === SHT_PROGBITS && (flags & SHF_ALLOC) !== 0;
}

function bytesOf({ bytes }: CodeObject, { address, offset, size }: Section, start: number, end: number): Uint8Array {
  return bytes.subarray(offset, offset + size).subarray(Math.max(0, start - address), Math.max(0, end - address));
}

function variablesOf({ symbols, sections, kernels }: CodeObject): Map<string, ObjectSymbol> {
  const descriptors = new Set(kernels.map(({ descriptor }) => descriptor.address));
  const variables = symbols.filter(({ kind, section, address }) =>
    kind === "object" && section in sections && isInitialised(sections[section]) && !descriptors.has(address)
  );
  return new Map(variables.map((symbol) => [symbol.name, symbol]));
}

/** By section, what lies between the descriptors and the given variables, without the zeros that pad it. */
function restOf(object: CodeObject, variables: readonly ObjectSymbol[]): Map<string, Uint8Array[]> {
  const descriptors = object.kernels.map(({ descriptor: { address } }) => ({ address, size: DESCRIPTOR_SIZE }));
  const holes = [...variables, ...descriptors, { address: Infinity, size: 0 }].sort((a, b) => a.address - b.address);
  const holdsData = (section: Section): boolean =>
    isInitialised(section) && !(section.flags & SHF_EXECINSTR) && !DERIVED_SECTION.test(section.name);
  return new Map(
    object.sections.filter(holdsData).map((section) => {
      let start = 0;
      const pieces = holes.map(({ address, size }) => {
        const piece = bytesOf(object, section, start, address);
        start = Math.max(start, address + size);
        return piece.subarray(piece.findIndex(Boolean), piece.findLastIndex(Boolean) + 1);
      });
      return [section.name, pieces.filter(({ length }) => length > 0)];
    }),
  );
}

export function changedData(old: CodeObject, now: CodeObject): ChangedData[] {
  const [olds, news] = [old, now].map(variablesOf);
  const shared = [...olds.keys()].filter((name) => news.has(name));
  const contentOf = (object: CodeObject, { section, address, size }: ObjectSymbol): Uint8Array =>
    bytesOf(object, object.sections[section], address, address + size);
  const oldRest = restOf(old, shared.map((name) => olds.get(name)!));
  const newRest = restOf(now, shared.map((name) => news.get(name)!));
  const isSameRest = (name: string): boolean => {
    const [before, after] = [oldRest.get(name) ?? [], newRest.get(name) ?? []];
    return before.length === after.length && before.every((piece, n) => isSameBytes(piece, after[n]));
  };
  return [
    ...shared.filter((name) => !isSameBytes(contentOf(old, olds.get(name)!), contentOf(now, news.get(name)!)))
      .map((name): ChangedData => ({ kind: "variable", name })),
    ...[...new Set([...oldRest.keys(), ...newRest.keys()])].filter((name) => !isSameRest(name))
      .map((name): ChangedData => ({ kind: "section", name })),
  ];
}
