/**
 * Atomics and cache control. The source orders its accesses with waits and cache instructions; these become fences.
 *
 * @module
 */

import { atomicReturns } from "../../isa/fields.ts";
import { bitsOf, isFloat, type Type, type Value } from "../ir/graph.ts";
import type { Handler, Handlers, Operation } from "../operands.ts";
import { bufferPlaces, inFlat, inGlobal, inLds, type Locate, type Place } from "./addresses.ts";

/** LLVM's names for the values of the `scope` field. It has none for a shader engine. */
const SCOPES = ["workgroup", "agent", "agent", ""];

const EXCHANGE = "cmpxchg";

/** Each atomic's name, the suffix that gives its type, its operation in LLVM, and its type there. */
function* atomics(): Generator<[name: string, suffix: string, op: string, type: Type]> {
  for (const size of [32, 64]) {
    const type = `i${size}`;
    const unsigned = { add: "add", sub: "sub", min: "umin", max: "umax", inc: "uinc_wrap", dec: "udec_wrap" };
    const guardedSubtractions = { cond_sub: "usub_cond", sub_clamp: "usub_sat" };
    for (const [name, op] of Object.entries({ ...unsigned, ...guardedSubtractions })) {
      yield [name, `u${size}`, op, type];
    }
    for (const name of ["min", "max"]) yield [name, `i${size}`, name, type];
    const exchanges = { swap: "xchg", storexchg: "xchg", cmpswap: EXCHANGE, cmpstore: EXCHANGE };
    for (const [name, op] of Object.entries({ and: "and", or: "or", xor: "xor", ...exchanges })) {
      yield [name, `b${size}`, op, type];
    }
    for (const [name, op] of Object.entries({ add: "fadd", min_num: "fmin", max_num: "fmax" })) {
      yield [name, `f${size}`, op, size === 32 ? "float" : "double"];
    }
  }
  yield ["pk_add", "f16", "fadd", "<2 x half>"];
  yield ["pk_add", "bf16", "fadd", "<2 x bfloat>"];
}

/** `words` has the data, and then what an exchange expects to find. Gives the old value. */
function perform(operation: Operation, op: string, type: Type, { pointer, on }: Place, words: Value[]): Value {
  const { b } = operation, size = bitsOf(type) / 32, data = b.join(words.slice(0, size), type);
  const ordering = `syncscope("${SCOPES[operation.field("scope")]}") monotonic`;
  const value = op === EXCHANGE
    ? b.emit(op, `{ ${type}, i1 }`, [pointer, b.join(words.slice(size), type), data], "", "effect")
    : b.emit("atomicrmw", type, [pointer, data], "", "effect");
  value.form = op === EXCHANGE ? `${op} $0, $1, $2 ${ordering} monotonic` : `atomicrmw ${op} $0, $1 ${ordering}`;
  value.guard = on;
  value.access = { writes: true, isCoherent: true, isDeviceWide: operation.field("scope") > 0 };
  return op === EXCHANGE ? b.member(value, 0, type) : value;
}

/**
 * Within a workgroup the source acquires by waiting for a result, and releases by waiting before an atomic. Those waits
 * look like any others, so the fences are always there.
 */
function inMemory(locate: Locate | "buffer", op: string, type: Type): Handler {
  return (operation) => {
    const { b } = operation, size = bitsOf(type) / 8;
    // It stands for no wait of the source, so it calls for no write-back.
    b.fence("release", "workgroup").fence = undefined;
    const place = locate === "buffer" ? bufferPlaces(operation)(size, 0) : locate(operation, size);
    let old = perform(operation, op, type, place, operation.registers(operation.named("vdata")!));
    if (!atomicReturns(operation.words, operation.at)) return;
    if (isFloat(type)) old = b.bitcast(old, `i${8 * size}`);
    operation.write(locate === "buffer" ? b.merge(place.on, old, b.number(old.type, 0)) : old);
    b.fence("acquire", "workgroup");
  };
}

function inWorkgroup(op: string, type: Type, returns: boolean): Handler {
  return (operation) => {
    const words = operation.sources.slice(1).flatMap((operand) => operation.registers(operand));
    const old = perform(operation, op, type, inLds(operation, bitsOf(type) / 8), words);
    if (!returns) return;
    operation.write(old);
    operation.b.fence("acquire", "workgroup");
  };
}

export function addAtomics(handlers: Handlers): void {
  for (const [name, suffix, op, type] of atomics()) {
    for (const [space, locate] of Object.entries({ global: inGlobal, flat: inFlat, buffer: "buffer" as const })) {
      handlers.set(`${space}_atomic_${name}_${suffix}`, inMemory(locate, op, type));
    }
    handlers.set(`ds_${name}_${suffix}`, inWorkgroup(op, type, false));
    handlers.set(`ds_${name}_rtn_${suffix}`, inWorkgroup(op, type, true));
  }
  for (const [name, ordering] of [["wb", "release"], ["inv", "acquire"], ["wbinv", "acq_rel"]] as const) {
    handlers.set(`global_${name}`, (operation) => operation.b.fence(ordering, SCOPES[operation.field("scope")]));
  }
  // A wave waits for its own stores only so that others may see them.
  for (const name of ["s_wait_storecnt", "s_wait_storecnt_dscnt", "s_wait_asynccnt"]) {
    handlers.set(name, ({ b }) => b.fence("release", "workgroup"));
  }
  handlers.set("s_wait_idle", ({ b, context }) => {
    if (context.profile.isGfx1250) b.call("amdgcn.s.wait.tensorcnt", "void", [b.number("i16", 0)], "effect");
    b.fence("release", "workgroup");
  });
  handlers.set("s_dcache_inv", ({ b }) => b.fence("acquire", "agent"));
}
