/**
 * Two captures may be one register. A recipe's author thinks of them as two values, so the instructions of a match, and
 * the lines of its replacement, may depend on each other only through a name that they share.
 *
 * @module
 */

import { type NamedRegisters, registersNamed } from "../analysis/operands.ts";
import { BANK_SIZE, BankSlot, scalarName, UPPER_PAIRS } from "../isa/registers.ts";
import { Access } from "../isa/types.ts";
import { type Footprint, overlap, type Use } from "./footprint.ts";
import type { Capture } from "./operands.ts";

const PAIRS = ["vcc", "exec", ...UPPER_PAIRS.values()].join("|");
const REGISTER = new RegExp(String.raw`\b(?:(?:[sva]|ttmp)(?:\d+|\[\d+:\d+\])|(?:${PAIRS})(?:_lo|_hi)?|m0|scc)(?!\w)`);
const FLAG = /\bsrc_(scc|vcc|exec)z?\b/;

/** One operand that has a name. */
export interface Term {
  readonly name: string;
  readonly value: Capture;
}

export type NamedUse = Use & { readonly name: string };
export type AreSame = (name: string, other: string) => boolean;

/** Undefined for a constant. a0 is the VGPR `agprBase`. */
export function registersIn({ text, slot, bank = 0 }: Capture, agprBase: number): NamedRegisters | undefined {
  const name = FLAG.exec(text)?.[1] ?? REGISTER.exec(text)?.[0];
  if (name === undefined) return undefined;
  if (slot === undefined && !name.includes("[")) return registersNamed(name);
  // A tuple may run on past the end of its bank, or of its file.
  const [first, last = first] = name.match(/\d+/g)!.map(Number);
  if (slot === undefined) return { ...registersNamed(name.split("[")[0] + first), count: last - first + 1 };
  const isAgpr = slot === BankSlot.Accumulator;
  return {
    isVector: true,
    isAgpr,
    first: first + (isAgpr ? agprBase : bank * BANK_SIZE),
    count: last - first + 1,
    isPhysical: isAgpr || slot === BankSlot.None,
  };
}

/** Of one register, as `changes` spells it. */
export function nameOfRegister({ isVector, isAgpr, first }: NamedRegisters, agprBase: number): string {
  return isAgpr ? `a${first - agprBase}` : isVector ? `v${first}` : scalarName(first);
}

export function namedUses(terms: readonly Term[], agprBase: number): NamedUse[] {
  return terms.flatMap(({ name, value }) => {
    const registers = registersIn(value, agprBase);
    return registers === undefined ? [] : { ...registers, name, access: value.access ?? Access.Read };
  });
}

/** One instruction of a match. */
export interface Link {
  readonly footprint: Footprint;
  readonly named: readonly NamedUse[];
}

const isWriteOf = (registers: NamedRegisters) => (use: Use): boolean =>
  (use.access & Access.Write) !== 0 && overlap(use, registers);

/** Whether the last link reads a capture that an earlier one has written, but not under that name. */
export function hasHiddenDependence(links: readonly Link[], areSame: AreSame): boolean {
  return links.at(-1)!.named.some((read) => {
    if (!(read.access & Access.Read)) return false;
    const writer = links.slice(0, -1).findLast(({ footprint }) => footprint.uses.some(isWriteOf(read)));
    return writer !== undefined && !writer.named.some((use) => isWriteOf(read)(use) && areSame(use.name, read.name));
  });
}

/** Whether the match itself puts another value in one register of a capture, when it is done with the capture. */
export function isOverwritten(links: readonly Link[], name: string, register: NamedRegisters): boolean {
  const last = links.findLastIndex(({ named }) => named.some((use) => use.name === name));
  if (last < 0 || (register.isVector && links.some(({ footprint }) => footprint.ignoresExec))) return false;
  const isResult = links[last].named.some((use) => use.name === name && use.access & Access.Write);
  return links.slice(isResult ? last + 1 : last).some(({ footprint }) =>
    footprint.uses.some((use) => isWriteOf(register)(use) && !(use.access & Access.Partial) && use.isPhysical)
  );
}

/** The names whose values the match leaves behind. */
function resultsOf(links: readonly Link[]): Set<string> {
  const writes = links.flatMap(({ named }) => named.filter(({ access }) => access & Access.Write));
  const covers = (use: Use, { first, count }: Use): boolean =>
    !(use.access & Access.Partial) && use.first <= first && first + count <= use.first + use.count;
  return new Set(
    writes.filter((write, n) => !writes.slice(n + 1).some((later) => overlap(later, write) && covers(later, write)))
      .map(({ name }) => name),
  );
}

/** Why the lines of a replacement would not do what their names say, if they would not. */
export function aliasingIn(
  lines: readonly (readonly NamedUse[])[],
  links: readonly Link[],
  areSame: AreSame,
): string | undefined {
  const results = resultsOf(links);
  const written: NamedUse[] = [];
  for (const line of lines) {
    for (const use of line) {
      const writer = written.findLast((write) => overlap(write, use));
      if (writer === undefined || areSame(writer.name, use.name)) continue;
      const shared = `$${writer.name} and $${use.name} share a register here, and the replacement`;
      if (use.access & Access.Read) return `${shared} writes $${writer.name} before it reads $${use.name}`;
      if (results.has(writer.name)) return `${shared} writes $${use.name} after the result $${writer.name}`;
    }
    written.push(...line.filter(({ access }) => access & Access.Write));
  }
  return undefined;
}
