/**
 * Kernels, as every check sees them.
 *
 * @module
 */

import { DescriptorField } from "../../object/read.ts";
import type { CodeObject, Kernel } from "../../object/types.ts";

export interface KernelPair {
  readonly old: Kernel;
  readonly kernel: Kernel;
}

/** The addresses of the words that `checkDescriptor` answers for. Hand-written code may keep them among its code. */
export function descriptorWords({ kernels }: CodeObject): Set<number> {
  const { scratchBytes, entryOffset, rsrc1, rsrc2, rsrc3 } = DescriptorField;
  const fields = [scratchBytes, entryOffset, entryOffset + 4, rsrc1, rsrc2, rsrc3];
  return new Set(kernels.flatMap(({ descriptor: { address } }) => fields.map((field) => address + field)));
}
