/**
 * Scalar loads. Only the arguments and the dispatch packet are taken to be constant: the kernel may later store to
 * anything else, and LLVM would move a load of constant memory past that store.
 *
 * @module
 */

import { NULL_OPERAND } from "../../isa/registers.ts";
import { GLOBAL_POINTER, type Type, type Value, vectorOf } from "../ir/graph.ts";
import type { Handlers, Operation } from "../operands.ts";
import { bufferDescriptor } from "./addresses.ts";

/** Each term of an address is rounded down on its own. */
function pointerOf(operation: Operation, base: Value, alignment: number, scale: number): [Value, offset: Value] {
  const { b } = operation, soffset = operation.named("soffset")!;
  const immediate = b.number("i64", operation.signedField("offset") & -alignment);
  const offset = operation.code(soffset) === NULL_OPERAND
    ? immediate
    : b.add(b.and(b.mul(b.resize(operation.read(soffset), "i64"), scale), -alignment), immediate);
  const form = `%@.a = and $0, ${-alignment}\ninttoptr i64 %@.a to ${GLOBAL_POINTER}`;
  return [b.offset(b.emit("scalar_base", GLOBAL_POINTER, [base, b.number("i64", -alignment)], form), offset), offset];
}

function load(operation: Operation, pointer: Value, type: Type, alignment: number): Value {
  const isCoherent = operation.field("scope") > 0;
  const form = `load ${isCoherent ? "volatile " : ""}${type}, $0, align ${alignment}`;
  const value = operation.b.emit("load", type, [pointer], form, "read");
  value.access = { writes: false, isCoherent };
  return value;
}

export function addScalarLoads(handlers: Handlers): void {
  for (const kind of ["u8", "i8", "u16", "i16", "b32", "b64", "b96", "b128", "b256", "b512"]) {
    const bytes = Number(kind.slice(1)) / 8, alignment = Math.min(bytes, 4), part = `i${8 * alignment}`;
    const write = (operation: Operation, value: Value): void =>
      operation.write(bytes < 4 ? operation.b.resize(value, "i32", kind[0] === "i") : value);

    handlers.set(`s_load_${kind}`, (operation) => {
      const base = operation.read(operation.named("sbase")!, "i64");
      const [pointer] = pointerOf(operation, base, alignment, operation.field("scale_offset") ? bytes : 1);
      write(operation, load(operation, pointer, vectorOf(bytes / alignment, part), alignment));
    });
    handlers.set(`s_buffer_load_${kind}`, (operation) => {
      const { b } = operation, { base, records, stride } = bufferDescriptor(operation, "sbase");
      const [pointer, offset] = pointerOf(operation, base, alignment, 1);
      const limit = b.mul(records, b.math("umax", stride, 1));
      const parts = Array.from({ length: bytes / alignment }, (_, n) => {
        const isInside = b.compare("ule", b.add(offset, (n + 1) * alignment), limit);
        const value = load(operation, b.offset(pointer, n * alignment), part, alignment);
        value.guard = isInside;
        return b.select(isInside, value, 0);
      });
      write(operation, b.vector(parts));
    });
  }
}
