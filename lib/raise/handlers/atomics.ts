/**
 * Atomics and cache control. The source orders its accesses with waits and cache instructions; these become fences.
 *
 * @module
 */

import { atomicReturns } from "../../isa/fields.ts";
import { bitsOf, isFloat, type Type, type Value } from "../ir/graph.ts";
import type { Handler, Handlers, Operation } from "../operands.ts";
import { LANES } from "../projection.ts";
import { bufferPlaces, inFlat, inGlobal, inLds, ldsPlace, type Locate, type Place } from "./addresses.ts";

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

/** An LDS atomic that LLVM has no operation for, as the instruction itself. Gives the old value. */
function verbatim(operation: Operation, name: string, type: Type, data: readonly Value[]): Value {
  const { b, context } = operation, { pointer, on } = inLds(operation, bitsOf(type) / 8), args = [pointer, ...data];
  const wait = context.requireTarget("this atomic") ? "s_wait_dscnt 0" : "s_waitcnt lgkmcnt(0)";
  const text = `${name} $0, ${args.map((_, n) => `$${n + 1}`).join(", ")}\n${wait}`;
  const old = b.assembly(text, `=v${",v".repeat(args.length)}`, type, args);
  old.guard = on;
  old.access = { writes: true, isCoherent: true };
  return old;
}

function rareAtomic(name: string, type: Type, returns: boolean): Handler {
  return (operation) => {
    const old = verbatim(
      operation,
      name,
      type,
      operation.sources.slice(1).map((operand) => operation.read(operand, type)),
    );
    if (!returns) return;
    operation.write(old);
    operation.b.fence("acquire", "workgroup");
  };
}

/** Both old values are read before either new one is written. */
function exchangeTwo(type: Type, stride: number): Handler {
  return (operation) => {
    const address = operation.source(0), offsets = [0, 1].map((n) => stride * operation.field(`offset${n}`));
    const old = offsets.map((offset, n) =>
      perform(
        operation,
        "xchg",
        type,
        ldsPlace(operation, address, offset),
        operation.registers(operation.sources[n + 1]),
      )
    );
    operation.writeRegisters(
      [old[0], old[offsets[0] === offsets[1] ? 0 : 1]].flatMap((value) => operation.b.split(value)),
    );
    operation.b.fence("acquire", "workgroup");
  };
}

/** The first lane that is on changes a counter by the number of them all, and every lane gets its old value. */
function countLanes(op: "add" | "sub"): Handler {
  return (operation) => {
    const { b, context, mask } = operation, { pointer } = ldsPlace(operation, b.i32(0), operation.field("offset"));
    const on = context.on(b.and(mask, b.sub(b.i32(0), mask)));
    const old = perform(operation, op, "i32", { pointer, on }, [b.math("ctpop", mask)]);
    const first = b.and(b.call("cttz", "i32", [mask, b.i1(false)]), LANES - 1);
    operation.write(b.emit("readlane", "i32", [b.merge(on, old, b.i32(0)), first], "", "lanes"));
  };
}

function addRareLdsAtomics(handlers: Handlers): void {
  for (const size of [32, 64]) {
    const type = `i${size}`;
    for (const name of [`ds_rsub_rtn_u${size}`, `ds_mskor_rtn_b${size}`]) {
      handlers.set(name, rareAtomic(name, type, true)).set(name.replace("_rtn", ""), rareAtomic(name, type, false));
    }
    handlers.set(`ds_storexchg_2addr_rtn_b${size}`, exchangeTwo(type, size / 8));
    handlers.set(`ds_storexchg_2addr_stride64_rtn_b${size}`, exchangeTwo(type, 8 * size));
  }
  handlers.set("ds_condxchg32_rtn_b64", rareAtomic("ds_condxchg32_rtn_b64", "i64", true));
  handlers.set("ds_append", countLanes("add")).set("ds_consume", countLanes("sub"));

  const arrive = "ds_atomic_barrier_arrive_rtn_b64";
  handlers.set(arrive, (operation) => {
    operation.context.requireGfx1250("barriers in LDS");
    rareAtomic(arrive, "i64", true)(operation);
  });
  // The copies that it follows have been made plain ones.
  handlers.set("ds_atomic_async_barrier_arrive_b64", (operation) => {
    operation.context.requireGfx1250("barriers in LDS");
    operation.b.fence("release", "workgroup");
    verbatim(operation, arrive, "i64", [operation.b.number("i64", 1)]);
  });
}

export function addAtomics(handlers: Handlers): void {
  addRareLdsAtomics(handlers);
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
