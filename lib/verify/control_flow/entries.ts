/**
 * Everything outside the code that names a place in it: descriptors, symbols and relocations. Each must have followed
 * its instruction, and each is a place where the walk starts.
 *
 * @module
 */

import { isLoaded, quoted } from "../../object/elf.ts";
import { sectionAt } from "../../object/read.ts";
import type { CodeObject, ObjectSymbol, Relocation } from "../../object/types.ts";
import { hex } from "../../support/text.ts";
import type { KernelPair } from "../program/kernels.ts";
import { EntryKind, type Listing } from "../program/listing.ts";
import { keepsSection } from "../resources/section_numbers.ts";
import type { Walk } from "./walk.ts";

export function enterKernels(listing: Listing, walk: Walk, kernels: readonly KernelPair[]): void {
  for (const { old, kernel } of kernels) {
    for (const offset of new Set([0, listing.rules.secondEntry?.(old.descriptor) ?? 0])) {
      const [address, oldAddress] = [kernel.entry + offset, old.entry + offset];
      if (walk.enter(address, listing.old.position(oldAddress), EntryKind.Kernel)) continue;
      const message = offset === 0
        ? "the descriptor's entry is not the start of this kernel's code"
        : `waves with preloaded arguments start ${offset} bytes after the entry, where other code stood before`;
      listing.findings.atAddress({ kind: "bad-descriptor" }, address, oldAddress, message);
    }
  }
}

export function enterSymbols(listing: Listing, walk: Walk): void {
  const { old, code, findings } = listing;
  const fail = (symbol: ObjectSymbol, problem: string): void =>
    findings.inKernel({ kind: "stale-symbol" }, undefined, `symbol ${quoted(symbol.name)} ${problem}`);
  // A new local may share a global's name. Locals that share one keep their order, and new ones come last.
  const unpaired = Map.groupBy(symbolsThatMatter(code.object).reverse(), ({ name }) => name);
  const takeLike = ({ name, kind, isGlobal }: ObjectSymbol): ObjectSymbol | undefined => {
    const named = unpaired.get(name) ?? [];
    const index = named.findLastIndex((other) => other.kind === kind && other.isGlobal === isGlobal);
    return index < 0 ? undefined : index === named.length - 1 ? named.pop() : named.splice(index, 1)[0];
  };
  const kernelEntries = new Set(old.object.kernels.map(({ entry }) => entry));
  const descriptors = new Set(old.object.kernels.map(({ descriptor }) => descriptor.symbol));

  for (const before of symbolsThatMatter(old.object)) {
    const after = takeLike(before);
    if (after === undefined) {
      fail(before, "is gone");
      continue;
    }
    if (!keepsSection(old.object, before, code.object, after)) fail(before, "names another section than it did");
    const oldAt = before.section === 0 ? 0 : old.position(before.address);
    const hasMoved = after.address !== before.address;
    if (oldAt === 0 || before.kind === "object") {
      if (hasMoved || after.size !== before.size) fail(before, "names no code, and changed");
    } else if (before.kind === "function") {
      const isKernel = kernelEntries.has(before.address) || descriptors.has(`${before.name}.kd`);
      if (!walk.enter(after.address, oldAt, isKernel ? EntryKind.Kernel : EntryKind.Function)) {
        fail(before, `is at ${hex(after.address)}, which is not the start of its code`);
      }
    } else if (hasMoved && originAt(listing, after.address) !== oldAt) {
      fail(before, `moved to ${hex(after.address)}, which is not its instruction`);
    }
    if (oldAt === 0 || !hasMoved) continue;
    const section = sectionAt(code.object, after.address);
    if (section?.index !== after.section || after.address + after.size > section.address + section.size) {
      fail(before, "does not lie in the section that it names");
    }
  }
  // A symbol that follows its code in one table only is two symbols.
  let oldNames: Set<string> | undefined;
  for (const named of unpaired.values()) {
    for (const added of named) {
      if (!added.isGlobal) continue;
      oldNames ??= new Set(old.object.symbols.filter(({ isGlobal }) => isGlobal).map(({ name }) => name));
      fail(added, oldNames.has(added.name) ? "differs between the two tables" : "is new, and global");
    }
  }
}

/** Symbols of debug sections go when those do. */
function symbolsThatMatter({ symbols, sections }: CodeObject): ObjectSymbol[] {
  const stays = sections.map((section) => isLoaded(section) && !/^\.(eh_|s)frame/.test(section.name));
  return symbols.filter(({ name, section, isGlobal }) => name !== "" && (section === 0 ? isGlobal : stays[section]));
}

export function enterRelocations(listing: Listing, walk: Walk): void {
  const { old, code, findings } = listing;
  const fail = ({ address }: Relocation, problem: string): void =>
    findings.inKernel({ kind: "stale-relocation" }, undefined, `the relocation at ${hex(address)} ${problem}`);
  if (old.object.relocations.length !== code.object.relocations.length) {
    return findings.inKernel({ kind: "stale-relocation" }, undefined, "the number of relocations changed");
  }
  old.object.relocations.forEach((before, index) => {
    const after = code.object.relocations[index];
    const place = old.position(before.address);
    const isInPlace = place === 0 ? after.address === before.address : originAt(listing, after.address) === place;
    if (!isInPlace || after.type !== before.type || after.symbol?.name !== before.symbol?.name) {
      return fail(before, "changed its place, its type or its symbol");
    }
    const target = before.target === undefined ? 0 : old.entryAt(before.target);
    if (target !== 0 && listing.sourceId(target) !== 0) {
      if (!walk.enter(after.target ?? -1, target, EntryKind.Table)) {
        fail(before, `does not lead to the code that was at ${hex(before.target!)}`);
      }
    } else if (after.target !== before.target || (before.target === undefined && after.addend !== before.addend)) {
      fail(before, "points at other data");
    } else if (before.target !== undefined && old.holds(before.target)) walk.references.data.push(before.target);
  });
}

function originAt({ code, pieces }: Listing, address: number): number {
  const at = code.position(address);
  return at === 0 ? 0 : pieces.originOf(at);
}
