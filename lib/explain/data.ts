/**
 * Compares the initial data of two builds, which instructions only name. A pointer counts by what it points at.
 *
 * @module
 */

import { SHF_EXECINSTR } from "../object/elf.ts";
import { DESCRIPTOR_SIZE } from "../object/read.ts";
import type { CodeObject, ObjectSymbol, Section } from "../object/types.ts";
import { isSameBytes } from "../support/bytes.ts";
import type { Build, Naming } from "./build.ts";
import { isInitialised, type Stretch } from "./initial_data.ts";

/** A variable that both builds have, or all else that a section holds. */
export interface ChangedData {
  readonly kind: "variable" | "section";
  readonly name: string;
}

/** These are made from the addresses of code. */
const DERIVED_SECTION = /^\.(eh_frame|got)/;

function variablesOf({ symbols, sections, kernels }: CodeObject): Map<string, ObjectSymbol> {
  const descriptors = new Set(kernels.map(({ descriptor }) => descriptor.address));
  const variables = symbols.filter(({ kind, section, address }) =>
    kind === "object" && section in sections && isInitialised(sections[section]) && !descriptors.has(address)
  );
  return new Map(variables.map((symbol) => [symbol.name, symbol]));
}

/** Without the zeros that pad it. */
function trimmed({ address, bytes, pointers }: Stretch): Stretch {
  const used = bytes.findIndex(Boolean);
  const first = Math.min(used < 0 ? bytes.length : used, (pointers[0]?.address ?? Infinity) - address);
  return { address: address + first, bytes: bytes.subarray(first, bytes.findLastIndex(Boolean) + 1), pointers };
}

/** By section, what lies between the descriptors and the given variables. */
function restOf({ object, data }: Build, variables: readonly ObjectSymbol[]): Map<string, Stretch[]> {
  const descriptors = object.kernels.map(({ descriptor: { address } }) => ({ address, size: DESCRIPTOR_SIZE }));
  const holes = [...variables, ...descriptors, { address: Infinity, size: 0 }].sort((a, b) => a.address - b.address);
  const holdsData = (section: Section): boolean =>
    isInitialised(section) && !(section.flags & SHF_EXECINSTR) && !DERIVED_SECTION.test(section.name);
  return new Map(
    object.sections.filter(holdsData).map((section) => {
      let start = 0;
      const pieces = holes.map(({ address, size }) => {
        const piece = trimmed(data.stretchOf(section, start, address));
        start = Math.max(start, address + size);
        return piece;
      });
      return [section.name, pieces.filter(({ bytes, pointers }) => bytes.length + pointers.length > 0)];
    }),
  );
}

/** `keyOf` must give a routine and its match in the other build the same text. */
export function changedData(old: Build, now: Build, keyOf: Naming): ChangedData[] {
  const [olds, news] = [old.object, now.object].map(variablesOf);
  const shared = [...olds.keys()].filter((name) => news.has(name));
  const contentOf = ({ object, data }: Build, { section, address, size }: ObjectSymbol): Stretch =>
    data.stretchOf(object.sections[section], address, address + size);
  const isSame = (before: Stretch, after: Stretch): boolean =>
    isSameBytes(before.bytes, after.bytes) && old.pointersOf(before, keyOf) === now.pointersOf(after, keyOf);
  const oldRest = restOf(old, shared.map((name) => olds.get(name)!));
  const newRest = restOf(now, shared.map((name) => news.get(name)!));
  const isSameRest = (name: string): boolean => {
    const [before, after] = [oldRest.get(name) ?? [], newRest.get(name) ?? []];
    return before.length === after.length && before.every((piece, n) => isSame(piece, after[n]));
  };
  return [
    ...shared.filter((name) => !isSame(contentOf(old, olds.get(name)!), contentOf(now, news.get(name)!)))
      .map((name): ChangedData => ({ kind: "variable", name })),
    ...[...new Set([...oldRest.keys(), ...newRest.keys()])].filter((name) => !isSameRest(name))
      .map((name): ChangedData => ({ kind: "section", name })),
  ];
}
