/**
 * Two captures may be one register. A recipe's author thinks of them as two values, so the instructions of a match, and
 * the lines of its replacement, may depend on each other only through a name that they share. A capture may also be a
 * register that some line spells outright, or uses without spelling it, such as VCC.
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

/** In place of a name, for a register that no capture stands for. */
export const OUTRIGHT = "";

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

/** A name that the code writes and then reads, though it stands for `null` here, which keeps nothing. */
export function discardedName(lines: readonly (readonly Term[])[]): string | undefined {
  const discarded = new Set<string>();
  for (const terms of lines) {
    const lost = terms.find(({ name, value }) => discarded.has(name) && (value.access ?? 0) & Access.Read);
    if (lost !== undefined) return lost.name;
    for (const { name, value: { text, access = 0 } } of terms) {
      if (text === "null" && access & Access.Write) discarded.add(name);
    }
  }
  return undefined;
}

/** All that one instruction uses, and the part of that which has names. */
export interface LineUses {
  readonly uses: readonly Use[];
  readonly named: readonly NamedUse[];
}

function singles<T extends Use>(use: T): T[] {
  return Array.from({ length: use.count }, (_, n) => ({ ...use, first: use.first + n, count: 1 }));
}

/** Each read and each write of a single register, in order. */
function accessesOf(lines: readonly LineUses[]): NamedUse[] {
  return lines.flatMap(({ uses, named }) =>
    [Access.Read, Access.Write].flatMap((kind) => {
      const ofKind = <T extends Use>(all: readonly T[]): T[] =>
        all.filter(({ access }) => access & kind).flatMap(singles)
          .map((use) => ({ ...use, access: use.access & (kind | Access.Partial) }));
      const own = ofKind(named);
      const others = ofKind(uses).filter((use) => !own.some((each) => overlap(each, use)));
      return [...own, ...others.map((use) => ({ ...use, name: OUTRIGHT }))];
    })
  );
}

/** The name under which the register of the `n`th access was last written. */
function writerOf(accesses: readonly NamedUse[], n: number): string | undefined {
  return accesses.slice(0, n).findLast(isWriteOf(accesses[n]))?.name;
}

/**
 * Why new code would not do what its names say, if it would not. It stands for the instructions `matched`, and may leave
 * anything in the registers `dead`.
 */
export function aliasingIn(
  lines: readonly LineUses[],
  matched: readonly LineUses[],
  dead: readonly NamedRegisters[],
  areSame: AreSame,
  spell: (register: NamedRegisters) => string,
): string | undefined {
  const [old, now] = [accessesOf(matched), accessesOf(lines)];
  const shown = (name: string, use: Use): string => name === OUTRIGHT ? spell(use) : `$${name}`;
  const shared = (one: string, other: string): string =>
    `${one} and ${other} share a register here, and the replacement`;

  function readFault(read: NamedUse, writer: string | undefined): string | undefined {
    if (writer !== undefined && areSame(writer, read.name)) return undefined;
    if (read.name === OUTRIGHT) {
      // It may read whatever the match read in that way, or a register that the match did not.
      const sources = old.flatMap((use, n) =>
        use.name === OUTRIGHT && use.access & Access.Read && overlap(use, read) ? [writerOf(old, n)] : []
      );
      if (sources.length === 0 || sources.includes(writer)) return undefined;
      const missed = writer === undefined ? sources.find((name) => !areSame(name!, OUTRIGHT)) : undefined;
      if (missed !== undefined) {
        return `${shared(`$${missed}`, spell(read))} reads ${spell(read)} before it writes $${missed}`;
      }
    }
    if (writer === undefined) return undefined;
    const [written, needed] = [shown(writer, read), shown(read.name, read)];
    return `${shared(written, needed)} writes ${written} before it reads ${needed}`;
  }

  /** `later` has the writes to its register that follow. */
  function writeFault(write: NamedUse, later: readonly NamedUse[]): string | undefined {
    if (later.some(({ name }) => areSame(name, write.name))) return undefined;
    const writes = old.filter(isWriteOf(write));
    const place = writes.findLastIndex(({ name }) => areSame(name, write.name));
    const merges = writes.slice(place + 1);
    if (place < 0) return undefined;
    if (merges.some(({ access }) => !(access & Access.Partial))) {
      if (later.length > 0 || dead.some((register) => overlap(register, write))) return undefined;
      const [left, result] = [shown(write.name, write), shown(merges.at(-1)!.name, write)];
      return `${shared(left, result)} leaves ${left} in it, and not the result ${result}`;
    }
    const spoiler = later.find(({ name }) => !merges.some((merge) => areSame(merge.name, name)));
    if (spoiler === undefined) return undefined;
    const [result, other] = [shown(write.name, write), shown(spoiler.name, write)];
    return `${shared(result, other)} writes ${other} after the result ${result}`;
  }

  for (const [n, use] of now.entries()) {
    const fault = use.access & Access.Read
      ? readFault(use, writerOf(now, n))
      : writeFault(use, now.slice(n + 1).filter(isWriteOf(use)));
    if (fault !== undefined) return fault;
  }
  return undefined;
}
