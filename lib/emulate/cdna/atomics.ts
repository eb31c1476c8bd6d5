/**
 * CDNA's atomics: their names, and where they differ from GFX12's.
 *
 * @module
 */

import { type Atomic, atomicNamed, CODECS } from "../common/atomics.ts";
import { F32 } from "../formats.ts";
import { flush, flushesInputs } from "../mode.ts";
import { isSignallingNan, nanResult, signallingNanFirst } from "../nans.ts";

type WideFloat = "f32" | "f64";

/** A signalling NaN wins. */
function extreme(operation: string, type: WideFloat, isDs: boolean): Atomic {
  const { words, update } = atomicNamed(`${operation}_num_${type}`, isDs)!;
  return {
    words,
    update: (old, data, second, mode) =>
      isSignallingNan(type, old) || isSignallingNan(type, data)
        ? nanResult(signallingNanFirst, type, [old, data])
        : update(old, data, second, mode),
  };
}

function withoutDenormal(bits: bigint): bigint {
  return Math.abs(F32.decode(Number(bits))) < F32.smallestNormal ? bits & 0x80000000n : bits;
}

const ADD_F32 = atomicNamed("add_f32")!;
const FLUSHING_ADD: Atomic = {
  words: 1,
  update: (old, data, second, mode) => ADD_F32.update(withoutDenormal(old), withoutDenormal(data), second, mode),
};

/** `name` is what follows `atomic_`, such as `smin_x2` or `pk_add_f16`. */
export function memoryAtomic(name: string): Atomic | undefined {
  if (name === "add_f32") return FLUSHING_ADD;
  if (/^(min|max)_f64$/.test(name)) return extreme(name.slice(0, 3), "f64", false);
  if (/f\d\d$/.test(name)) return atomicNamed(name);
  const [, sign, operation, twice] = /^([su](?=m))?([a-z]+)(_x2)?$/.exec(name)!;
  return atomicNamed(`${operation}_${sign === "s" ? "i" : "u"}${twice ? 64 : 32}`);
}

/** The comparand comes first here, unlike in memory's. */
function compareAndStore(type: string): Atomic {
  const codec = type[0] === "f" ? CODECS[type as WideFloat] : undefined;
  const valueOf = (bits: bigint, mode: number) =>
    codec ? flush(codec.decode(bits), flushesInputs(mode, type as WideFloat) ? codec.smallestNormal : 0) : bits;
  return {
    words: type.endsWith("64") ? 2 : 1,
    update: (old, expected, data, mode) => valueOf(old, mode) === valueOf(expected, mode) ? data : old,
  };
}

/** Only those that `common/` lacks. */
export function olderLdsAtomic(name: string): Atomic | undefined {
  const [, operation, type] = /^ds_([a-z]+)(?:_rtn)?_([bf]\d\d)$/.exec(name) ?? [];
  if (operation === "cmpst") return compareAndStore(type);
  if (operation === "wrap") return { words: 1, update: (old, less, more) => old >= less ? old - less : old + more };
  return operation === "min" || operation === "max" ? extreme(operation, type as WideFloat, true) : undefined;
}
