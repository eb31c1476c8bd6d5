/**
 * Compares what two finished runs left in global memory. The objects are laid out differently, so their own data is
 * compared by the names of its variables. LDS, scratch and data without a name are not results: no host can read them.
 *
 * @module
 */

import type { CodeObject, ObjectSymbol } from "../../object/types.ts";
import { hex } from "../../support/text.ts";
import type { Run } from "./run.ts";
import type { Tolerance } from "./tolerance.ts";

export interface Side {
  readonly object: CodeObject;
  readonly run: Run;
}

export interface Results {
  readonly words: number;
  readonly inexactWords: number;
  /** The first one. */
  readonly difference: string | undefined;
}

function variablesOf({ symbols }: CodeObject): Map<string, ObjectSymbol> {
  const variables = symbols.filter(({ isGlobal, kind, section }) => isGlobal && kind === "object" && section !== 0);
  return new Map(variables.map((symbol) => [symbol.name, symbol]));
}

/** Without a `tolerance`, every bit counts. */
export function compareResults(source: Side, other: Side, tolerance?: Tolerance): Results {
  let words = 0, inexactWords = 0, difference: string | undefined;
  const compare = (name: () => string, from: bigint, to: bigint, bytes: number = 4): void => {
    const mask = 2 ** (8 * Math.min(bytes, 4));
    const [was, is] = [source.run.wordAt(from) % mask, other.run.wordAt(to) % mask];
    words++;
    if (was === is) return;
    const above = () =>
      from % 8n === 0n ? [source.run.wordAt(from + 4n), other.run.wordAt(to + 4n)] as const : undefined;
    if (tolerance?.allows(was, is, above)) inexactWords++;
    else difference ??= `${name()} holds ${hex(is)}, not ${hex(was)}`;
  };
  for (const address of new Set([...source.run.stored, ...other.run.stored])) {
    compare(() => `memory at ${hex(address)}`, address, address);
  }
  if (source.run.storedInObject.length + other.run.storedInObject.length === 0) {
    return { words, inexactWords, difference };
  }
  const others = variablesOf(other.object);
  for (const [name, variable] of variablesOf(source.object)) {
    const twin = others.get(name);
    if (twin === undefined) continue;
    for (const offset of new Set([...offsetsIn(variable, source.run), ...offsetsIn(twin, other.run)])) {
      const [from, to] = [source.run.base + variable.address + offset, other.run.base + twin.address + offset];
      compare(() => `${name} at byte ${offset}`, BigInt(from), BigInt(to), variable.size - offset);
    }
  }
  return { words, inexactWords, difference };
}

/** Of the variable's words that the run may have stored to. The variable need not be aligned. */
function offsetsIn({ address, size }: ObjectSymbol, { storedInObject }: Run): number[] {
  return storedInObject.flatMap((at) => [at, at + 3]).map((at) => 4 * Math.floor((at - address) / 4))
    .filter((offset) => offset >= 0 && offset < size);
}
