/**
 * What a caller passes to a kernel, and the kernel argument segment that is built from it.
 *
 * @module
 */

import { alignUp } from "../object/elf.ts";
import type { Kernel, KernelArgument } from "../object/types.ts";
import { demangle } from "../support/demangle.ts";
import { InputError } from "../support/errors.ts";
import { counted, printable } from "../support/text.ts";

type IntegerType = "u8" | "i8" | "u16" | "i16" | "u32" | "i32" | "u64" | "i64";

/** An argument passed by value. `bytes` is a struct; `lds` is the size of an OpenCL `local` pointer's block. */
export type ScalarArgument =
  | { readonly type: IntegerType; readonly value: number | bigint }
  | { readonly type: "f32" | "f64" | "lds"; readonly value: number }
  | { readonly type: "bytes"; readonly value: Uint8Array };

/** A typed array becomes a buffer in global memory, and is updated in place. */
export type Argument = ArrayBufferView | ScalarArgument;

export type Dimensions = readonly [number, number, number];

export interface ArgumentContext {
  readonly groups: Dimensions;
  readonly groupSize: Dimensions;
  readonly dimensions: number;
  /** LDS bytes before any `lds` argument. */
  readonly ldsBytes: number;
  readonly spacing: number | undefined;
  /** Puts a buffer in global memory, and gives its address. */
  place(buffer: Uint8Array): number;
}

/** Kernels read whole cache lines' worth of arguments, and the runtime's pool lets them. */
const SEGMENT_SLACK = 64;

function integerBytes(value: number | bigint, size: number): Uint8Array {
  return new Uint8Array(BigInt64Array.of(BigInt(value)).buffer, 0, Math.min(size, 8));
}

function scalarBytes(argument: ScalarArgument, name: string): Uint8Array {
  const { type, value } = argument ?? {};
  const fits = type === "bytes" ? value instanceof Uint8Array : typeof value === "number" || typeof value === "bigint";
  if (!fits || !/^([ui](8|16|32|64)|f32|f64|lds|bytes)$/.test(type)) {
    throw new InputError(`Cannot pass ${name}: it is neither a typed array nor a value with a known type`);
  }
  if (type === "bytes") return value;
  if (type === "f32") return new Uint8Array(Float32Array.of(Number(value)).buffer);
  if (type === "f64") return new Uint8Array(Float64Array.of(Number(value)).buffer);
  const bits = type === "lds" ? 32 : Number(type.slice(1));
  const wrap = type.startsWith("i") ? BigInt.asIntN : BigInt.asUintN;
  if (typeof value === "number" && !Number.isInteger(value) || wrap(bits, BigInt(value)) !== BigInt(value)) {
    throw new InputError(`Cannot pass ${value} as ${name}: it is not a value of type ${type}`);
  }
  return integerBytes(value, bits / 8);
}

function hiddenValue(kind: string, context: ArgumentContext, dynamicLds: number): number {
  const axis = "xyz".indexOf(kind.slice(-1));
  if (kind.startsWith("hidden_block_count_")) return context.groups[axis];
  if (kind.startsWith("hidden_group_size_")) return context.groupSize[axis];
  if (kind === "hidden_grid_dims") return context.dimensions;
  return kind === "hidden_dynamic_lds_size" ? dynamicLds : 0;
}

/** Without metadata, each argument goes at the next multiple of its size, as in C. */
function naturalLayout(values: readonly Uint8Array[], spacing?: number): KernelArgument[] {
  let end = 0;
  return values.map(({ length: size }) => {
    const alignment = spacing ?? (Math.min(size & -size, 8) || 1);
    const offset = alignUp(end, alignment);
    end = offset + size;
    return { name: undefined, offset, size, kind: "by_value" };
  });
}

/** The kernel argument segment, hidden arguments included, and the LDS that a workgroup then needs. */
export function buildArguments(
  kernel: Kernel,
  args: readonly Argument[],
  context: ArgumentContext,
): { segment: Uint8Array; ldsBytes: number } {
  let ldsBytes = context.ldsBytes;
  const values = args.map((argument, index) => {
    const name = `argument ${index}`;
    if (ArrayBuffer.isView(argument)) {
      const buffer = new Uint8Array(argument.buffer, argument.byteOffset, argument.byteLength);
      return integerBytes(context.place(buffer), 8);
    }
    const bytes = scalarBytes(argument, name);
    if (argument.type !== "lds") return bytes;
    const start = alignUp(ldsBytes, 128);
    ldsBytes = start + argument.value;
    return integerBytes(start, 4);
  });

  const refuse = (reason: string) => new InputError(`Cannot launch ${printable(demangle(kernel.name))}: ${reason}`);
  const isHidden = (slot: KernelArgument) => slot.kind.startsWith("hidden_");
  const slots = kernel.arguments.length > 0 && context.spacing === undefined
    ? kernel.arguments.filter((slot) => !isHidden(slot))
    : naturalLayout(values, context.spacing);
  if (slots.length !== args.length) throw refuse(`it takes ${counted(slots.length, "argument")}, not ${args.length}`);

  const end = [...slots, ...kernel.arguments].reduce((last, slot) => Math.max(last, slot.offset + slot.size), 0);
  const size = Math.max(end, kernel.descriptor.kernargBytes);
  if (size > 1 << 24) throw refuse(`it declares ${size} bytes of arguments`);
  const segment = new Uint8Array(size + SEGMENT_SLACK);
  slots.forEach((slot, index) => {
    const { length } = values[index];
    if (length !== slot.size) throw refuse(`argument ${index} has ${counted(slot.size, "byte")}, not ${length}`);
    segment.set(values[index], slot.offset);
  });
  for (const slot of kernel.arguments.filter(isHidden)) {
    const value = hiddenValue(slot.kind, context, ldsBytes - kernel.descriptor.ldsBytes);
    segment.set(integerBytes(value, slot.size), slot.offset);
  }
  return { segment, ldsBytes };
}
