/**
 * Where a vector memory instruction points. Loads, stores and atomics share these decoders.
 *
 * @module
 */

import { M0, NULL_OPERAND } from "../../isa/registers.ts";
import { GLOBAL_POINTER, LDS_POINTER, type Value } from "../ir/graph.ts";
import type { Operation } from "../operands.ts";

/** A pointer, and the `on` of the lanes that may use it. The others load 0 if they are on in EXEC. */
export interface Place {
  readonly pointer: Value;
  readonly on: Value;
}

/** Finds the place of an access of `size` bytes. */
export type Locate = (operation: Operation, size: number) => Place;

function inExec(operation: Operation, pointer: Value): Place {
  return { pointer, on: operation.context.on(operation.mask) };
}

function scalarBase(operation: Operation, type: "i32" | "i64"): Value | undefined {
  const saddr = operation.named("saddr")!;
  return operation.code(saddr) === NULL_OPERAND ? undefined : operation.read(saddr, type);
}

/** A 64-bit address, and a signed offset in bytes if the VGPR is not the address itself. */
function baseAndOffset(operation: Operation, size: number): [base: Value, offset?: Value] {
  const { b, context } = operation, base = scalarBase(operation, "i64"), vaddr = operation.named("vaddr");
  if (vaddr === undefined) {
    return [base ?? operation.unsupported("it has no base"), b.resize(b.mul(context.projection.lane, 4), "i64")];
  }
  if (base === undefined) return [operation.read(vaddr, "i64")];
  return [base, b.mul(b.resize(operation.read(vaddr), "i64", true), operation.field("scale_offset") ? size : 1)];
}

export const inGlobal: Locate = (operation, size) => {
  const { b } = operation, [base, offset = 0] = baseAndOffset(operation, size);
  const pointer = b.offset(b.cast("inttoptr", base, GLOBAL_POINTER), offset);
  return inExec(operation, b.offset(pointer, operation.signedField("offset")));
};

export const inFlat: Locate = (operation, size) => {
  const { b, context } = operation, [base, offset = 0] = baseAndOffset(operation, size);
  return inExec(operation, context.flatScratch.pointerTo(b.add(base, offset), operation.signedField("offset")));
};

export const inScratch: Locate = (operation, size) => {
  const { b, context } = operation, vaddr = operation.named("vaddr")!;
  const scratch = context.scratch ??
    context.refuse("unsupported-launch", "it uses scratch, but its descriptor has none");
  const index = operation.width(vaddr) > 0
    ? b.mul(operation.read(vaddr), operation.field("scale_offset") ? size : 1)
    : 0;
  const offset = b.add(b.add(scalarBase(operation, "i32") ?? b.i32(0), index), operation.signedField("offset"));
  return inExec(operation, b.offset(scratch, offset));
};

export function ldsPlace(operation: Operation, address: Value, offset: number): Place {
  return inExec(operation, operation.b.offset(operation.b.cast("inttoptr", address, LDS_POINTER), offset));
}

export const inLds: Locate = (operation) => {
  const { b, context } = operation, addr = operation.named("addr");
  const address = addr
    ? operation.read(addr)
    : b.add(b.field(context.registers.read(M0), 0, 20), b.mul(context.projection.lane, 4));
  return ldsPlace(operation, address, operation.field("offset"));
};

/** The fields of a buffer descriptor. All are `i64`, but for the flags. */
export function bufferDescriptor(
  operation: Operation,
  name: "srsrc" | "sbase",
): Readonly<Record<"base" | "records" | "stride" | "isSwizzled" | "checksStride" | "isBuffer", Value>> {
  const { b } = operation, words = operation.registers(operation.named(name)!), last = words[3];
  const low = b.pair(words[0], words[1]), high = b.pair(words[2], last);
  // Two bits multiply the stride by 1, 4, 8 or 32.
  const scale = b.field(b.shift("lshr", b.i32(0x5320), b.shift("shl", b.field(last, 26, 2), 2)), 0, 4);
  return {
    base: b.field(low, 0, 57),
    records: b.or(b.shift("lshr", low, 57), b.shift("shl", b.field(high, 0, 38), 7)),
    stride: b.resize(b.shift("shl", b.field(last, 12, 14), scale), "i64"),
    isSwizzled: b.compare("ne", b.field(last, 28, 1), 0),
    checksStride: b.compare("ne", b.field(last, 29, 1), 0),
    isBuffer: b.compare("eq", b.shift("lshr", last, 30), 0),
  };
}

/**
 * Descriptors differ between generations, so a buffer access is a bounds test and a global access. `within` is the
 * offset of this part in a wider access. The operation's mask loses every lane if the descriptor is not a buffer's.
 */
export function bufferPlaces(operation: Operation): (size: number, within: number) => Place {
  const { b, context } = operation, descriptor = bufferDescriptor(operation, "srsrc"), { stride } = descriptor;
  const vaddr = operation.registers(operation.named("vaddr")!).map((word) => b.resize(word, "i64"));
  const [index, voffset] = ["idxen", "offen"].map((name) =>
    operation.field(name) ? vaddr.shift()! : b.number("i64", 0)
  );
  const soffset = b.resize(operation.read(operation.named("soffset")!), "i64");
  const immediate = operation.signedField("offset");
  if (immediate < 0) operation.unsupported("its offset is negative");
  operation.mask = b.and(operation.mask, b.select(descriptor.isBuffer, -1, 0));
  return (size, within) => {
    const own = b.add(voffset, immediate + within), offset = b.add(own, soffset);
    const linear = b.add(b.field(b.add(b.mul(index, stride), own), 0, 45), soffset);
    const row = b.add(b.mul(b.shift("lshr", index, 5), stride), b.and(offset, ~15));
    const swizzled = b.add(b.add(b.mul(row, 32), b.mul(b.and(index, 31), 16)), b.and(offset, 15));
    const isPastStride = b.and(descriptor.checksStride, b.compare("ugt", b.add(offset, size), stride));
    const isOutside = b.or(b.compare("ugt", b.add(linear, size), descriptor.records), isPastStride);
    const base = b.cast("inttoptr", descriptor.base, GLOBAL_POINTER);
    return {
      pointer: b.offset(base, b.select(descriptor.isSwizzled, swizzled, linear)),
      on: context.on(b.ballot(b.or(descriptor.isSwizzled, b.not(isOutside)), operation.mask)),
    };
  };
}
