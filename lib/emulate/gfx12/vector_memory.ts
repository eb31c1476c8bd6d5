/**
 * GFX12's global, flat and scratch instructions.
 *
 * @module
 */

import { findOperand } from "../../isa/fields.ts";
import { M0 } from "../../isa/registers.ts";
import type { Operand } from "../../isa/types.ts";
import { atomicNamed } from "../common/atomics.ts";
import { Counter } from "../common/counters.ts";
import { addresses, begin, lateRows, type Route, run, shapeOf } from "../common/transfers.ts";
import {
  atomicAccess,
  counts,
  plainAccess,
  pointerAddresses,
  resultOf,
  type Router,
  scratchAddresses,
  setOwnScratch,
} from "../common/vector_memory.ts";
import type { Instruction } from "../instruction.ts";
import { vgprNumber } from "../operands.ts";
import { type Compile, doNothing, type Semantics } from "../semantics.ts";
import type { Execute } from "../wave.ts";
import { STORE_COUNTER } from "./counters.ts";
import type { Variant } from "./variant.ts";

/** The value of a 24-bit offset field. */
export function signedOffset(field: number): number {
  return field << 8 >> 8;
}

export function counterFor(hasResult: boolean): number {
  return hasResult ? Counter.Load : STORE_COUNTER;
}

export function pointerRouter(variant: Variant): Router {
  return (instruction, bytes, hasResult) => {
    const { opcode } = instruction, saddr = findOperand(opcode, "saddr"), isFlat = opcode.format === "VFLAT";
    const addressing = {
      base: saddr && instruction.isNull(saddr) && findOperand(opcode, "vaddr") ? undefined : saddr,
      offset: signedOffset(instruction.field("offset")),
      scale: instruction.field("scale_offset") ? bytes : 1,
      isSigned: variant.hasSignedOffsets,
    };
    const locate = opcode.format === "VSCRATCH"
      ? scratchAddresses(instruction, addressing, setOwnScratch)
      : pointerAddresses(instruction, addressing, isFlat ? variant.setFlatScratch : undefined);
    return { locate, counters: isFlat ? [counterFor(hasResult), Counter.Lds] : [counterFor(hasResult)] };
  };
}

/** Each bit of M0 asks for one VGPR and its word of memory. */
function block(instruction: Instruction, data: Operand, isStore: boolean, route: Route): Execute {
  const first = vgprNumber(instruction, data);
  return (wave) => {
    const lanes = begin(wave, route);
    for (const word of run(0, 32).filter((bit) => wave.readScalar(M0) >> bit & 1)) {
      const [row] = isStore ? [wave.readVector(first(wave) + word)] : lateRows(wave, lanes, [first(wave) + word]);
      for (const lane of lanes) {
        if (isStore) addresses.store(wave, lane, 4 * word, 4, row[lane]);
        else row[lane] = addresses.load(wave, lane, 4 * word, 4);
      }
    }
  };
}

/** `action` is the mnemonic without its first word. */
export function accessOf(action: string, routeOf: Router): Compile | undefined {
  if (action.startsWith("prefetch")) return doNothing;
  if (action === "inv") return counts(Counter.Load);
  if (action === "wb" || action === "wbinv") return counts(STORE_COUNTER);
  if (action.startsWith("atomic_")) {
    const operation = atomicNamed(action.slice("atomic_".length));
    return operation && atomicAccess(operation, routeOf);
  }
  const isStore = action.startsWith("store"), shape = shapeOf(action);
  if (action.endsWith("_block")) {
    return (instruction) => block(instruction, resultOf(instruction), isStore, routeOf(instruction, 4, !isStore));
  }
  return shape && plainAccess(isStore, shape, routeOf);
}

export const vectorMemory = (variant: Variant): Semantics => ({ name }) => {
  const action = /^(?:global|flat|scratch)_(?!load_tr)(.*)/.exec(name)?.[1];
  return action ? accessOf(action, pointerRouter(variant)) : undefined;
};
