/**
 * Matrix instructions. They use every lane, whatever EXEC says. On gfx1250 they keep their own intrinsics.
 *
 * @module
 */

import { INLINE_ZERO } from "../../isa/registers.ts";
import type { Operand } from "../../isa/types.ts";
import { bitsOf, type Type, type Value, vectorOf } from "../ir/graph.ts";
import { scaleWords, shapeOf } from "../matrix/operands.ts";
import { lowerProduct } from "../matrix/product.ts";
import type { Handler, Handlers, Operation } from "../operands.ts";

const ELEMENTS: Readonly<Record<string, Type>> = { f32: "float", f16: "half", bf16: "bfloat" };
const BYTE_FORMATS = ["fp8_fp8", "fp8_bf8", "bf8_fp8", "bf8_bf8"];

/** The pieces from which each intrinsic's arguments are put together. */
interface Parts {
  readonly a: Value;
  readonly b: Value;
  /** The accumulator, after its modifiers as one number. */
  readonly c: [modifiers: Value, matrix: Value];
  /** Negates a float matrix, or says that an integer one is signed. */
  readonly signs: Value[];
  readonly reuse: Value[];
  field(name: string): Value;
}

type Arguments = (parts: Parts, operation: Operation) => Value[];

function matrixOf(operation: Operation, operand: Operand, element: Type): Value {
  const { b } = operation, words = operation.width(operand), type = vectorOf(32 * words / bitsOf(element), element);
  const constant = operation.constant(operand);
  if (constant === undefined) return b.bitcast(b.vector(operation.allLanes(operand)), type);
  return b.bitcast(b.number(vectorOf(32 * words / bitsOf(element), `i${bitsOf(element)}`), constant), type);
}

/** `name` is the mnemonic after `v_`, such as `wmma_f32_16x16x32_f16`. */
function multiply(name: string, list: Arguments): Handler {
  const shape = shapeOf(name), [input] = shape.inputs;
  const [gives, takes] = [shape.result, shape.addend].map((kind) => ELEMENTS[kind] ?? "i32");
  return (operation) => {
    const { b, context, sources, destination } = operation;
    // No matrix instruction is common to all targets.
    if (context.profile.processor === undefined) context.requireGfx1250("these matrix instructions");
    context.readsIdleLanes = true;
    if (!context.profile.isGfx1250) return lowerProduct(operation, shape);
    const accumulator = shape.isSparse ? destination : sources[2];
    const modifiers = operation.bit(accumulator.neg) | operation.bit(accumulator.negHigh) << 1;
    const [left, right] = [0, 1].map((n) => matrixOf(operation, sources[n], ELEMENTS[input] ?? "i32"));
    const args = list({
      a: left,
      b: right,
      c: [b.number("i16", modifiers), matrixOf(operation, accumulator, takes)],
      signs: [0, 1].map((n) => b.i1(operation.bit(sources[n].neg))),
      // Reuse is a promise about the neighbouring instruction, which LLVM may move.
      reuse: [b.i1(false), b.i1(false)],
      field: (field) => b.i32(operation.field(field)),
    }, operation);
    const type = vectorOf(32 * operation.width(destination) / bitsOf(gives), gives);
    const product = b.call(`amdgcn.${name.replaceAll("_", ".")}`, type, args, "lanes");
    b.split(product).forEach((word, n) => context.write(operation.vgpr(destination)! + n, word));
  };
}

function withSigns({ a, b, signs }: Parts): Value[] {
  return [signs[0], a, signs[1], b];
}

function withFormats({ a, b, field }: Parts): Value[] {
  return [field("matrix_a_fmt"), a, field("matrix_b_fmt"), b];
}

function scales({ field }: Parts, operation: Operation): Value[] {
  return ["a", "b"].flatMap((side, n) => {
    const { b } = operation, operand = operation.named(`scale_src${n}`)!, type = `i${32 * operand.words}`;
    // LLVM would put a uniform scale in an SGPR or a constant, where it means something else.
    const scale = operation.code(operand) === INLINE_ZERO
      ? b.number(type, 0)
      : b.opaque(b.join(scaleWords(operation, operand), type));
    return [field(`matrix_${side}_scale`), field(`matrix_${side}_scale_fmt`), scale];
  });
}

function clamp(operation: Operation): Value {
  return operation.b.i1(operation.field("clamp"));
}

/** The half of the sparse indices that `index_key` picks. */
function sparseIndex(operation: Operation): Value {
  if (operation.field("index_key") !== 0) operation.unsupported("its index_key modifier is not supported");
  const words = operation.allLanes(operation.sources[2]);
  return operation.b.join(words, `i${32 * words.length}`);
}

export function addMatrices(handlers: Handlers): void {
  const add = (name: string, list: Arguments): void => void handlers.set(`v_${name}`, multiply(name, list));
  for (const kinds of ["f32_f16", "f32_bf16", "f16_f16", "bf16_bf16", "bf16f32_bf16"]) {
    add(`wmma_${kinds.replace("_", "_16x16x32_")}`, (parts) => [...withSigns(parts), ...parts.c, ...parts.reuse]);
    if (kinds.startsWith("bf16f32")) continue;
    add(`swmmac_${kinds.replace("_", "_16x16x64_")}`, (parts, operation) => {
      return [...withSigns(parts), parts.c[1], sparseIndex(operation), ...parts.reuse];
    });
  }
  add("wmma_f32_16x16x4_f32", (parts) => [...withSigns(parts), ...parts.c, ...parts.reuse]);
  add("wmma_i32_16x16x64_iu8", (parts, each) => [...withSigns(parts), parts.c[1], ...parts.reuse, clamp(each)]);
  for (const result of ["f32", "f16"]) {
    for (const formats of BYTE_FORMATS) {
      for (const k of [64, 128]) {
        add(`wmma_${result}_16x16x${k}_${formats}`, ({ a, b, c, reuse }) => [a, b, ...c, ...reuse]);
      }
      add(
        `swmmac_${result}_16x16x128_${formats}`,
        ({ a, b, c, reuse }, each) => [a, b, c[1], sparseIndex(each), ...reuse],
      );
    }
  }
  const shapes = { "16x16x128_f8f6f4": withFormats, "32x16x128_f4": ({ a, b }: Parts) => [a, b] };
  for (const [shape, factors] of Object.entries(shapes)) {
    add(`wmma_f32_${shape}`, (parts) => [...factors(parts), ...parts.c]);
    for (const prefix of ["scale", "scale16"]) {
      add(
        `wmma_${prefix}_f32_${shape}`,
        (parts, each) => [...factors(parts), ...parts.c, ...scales(parts, each), ...parts.reuse],
      );
    }
  }
}
