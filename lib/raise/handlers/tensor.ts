/**
 * Tensor moves, which keep their own intrinsics and so need gfx1250. LLVM leaves their waits to the program.
 *
 * @module
 */

import { NULL_OPERAND } from "../../isa/registers.ts";
import type { Handlers } from "../operands.ts";

export function addTensorMoves(handlers: Handlers): void {
  for (const name of ["tensor_load_to_lds", "tensor_store_from_lds"]) {
    handlers.set(name, (operation) => {
      const { b, context, operands } = operation;
      context.requireGfx1250("tensor moves");
      const isShort = operands.slice(2).every((group) => operation.code(group) === NULL_OPERAND);
      const groups = operands.slice(0, isShort ? 2 : 4).map((group) => b.vector(operation.allLanes(group)));
      const policy = b.i32(operation.field("th") | operation.field("scope") << 3);
      const intrinsic = `amdgcn.${name.replaceAll("_", ".")}${isShort ? ".d2" : ""}`;
      // It may read what the wave has just stored, or overwrite what it is loading.
      b.fence("release", "workgroup");
      b.call(intrinsic, "void", [...groups, policy], "effect").access = { writes: true, isCoherent: false };
    });
  }
  handlers.set("s_wait_tensorcnt", (operation) => {
    const { b, context } = operation;
    if (!context.profile.isGfx1250) return;
    b.call("amdgcn.s.wait.tensorcnt", "void", [b.number("i16", operation.field("simm16"))], "effect");
  });
}
