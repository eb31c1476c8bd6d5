/**
 * Tensor moves. On gfx1250 they keep their own intrinsics, whose waits LLVM leaves to the program. Elsewhere they are
 * over at once.
 *
 * @module
 */

import { NULL_OPERAND } from "../../isa/registers.ts";
import type { Handlers } from "../operands.ts";
import { copyTensor } from "../tensor_copy.ts";

export function addTensorMoves(handlers: Handlers): void {
  for (const name of ["tensor_load_to_lds", "tensor_store_from_lds"]) {
    handlers.set(name, (operation) => {
      const { b, context, operands } = operation;
      // It may read what the wave has just stored, or overwrite what it is loading.
      b.fence("release", "workgroup");
      if (!context.profile.isGfx1250) {
        return copyTensor(
          context,
          operands.map((group) => operation.allLanes(group, group.words)),
          name.includes("store"),
        );
      }
      const isShort = operands.slice(2).every((group) => operation.code(group) === NULL_OPERAND);
      const groups = operands.slice(0, isShort ? 2 : 4).map((group) => b.vector(operation.allLanes(group)));
      const policy = b.i32(operation.field("th") | operation.field("scope") << 3);
      const intrinsic = `amdgcn.${name.replaceAll("_", ".")}${isShort ? ".d2" : ""}`;
      b.call(intrinsic, "void", [...groups, policy], "effect").access = { writes: true, isCoherent: false };
    });
  }
  handlers.set("s_wait_tensorcnt", (operation) => {
    const { b, context } = operation;
    if (!context.profile.isGfx1250) return void b.fence("release", "workgroup");
    b.call("amdgcn.s.wait.tensorcnt", "void", [b.number("i16", operation.field("simm16"))], "effect");
  });
}
