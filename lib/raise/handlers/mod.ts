/**
 * The handler of every operation that can be raised, by its name. Families name their members by pattern, so some names
 * here belong to no instruction.
 *
 * @module
 */

import type { Handler, Handlers } from "../operands.ts";
import { addAtomics } from "./atomics.ts";
import { addBarriers } from "./barriers.ts";
import { addComparisons } from "./compare.ts";
import { addControl } from "./control.ts";
import { addConversions } from "./conversions.ts";
import { addFloats } from "./float.ts";
import { addHardwareRegisters } from "./hardware_registers.ts";
import { addIndexedMoves } from "./indexed.ts";
import { addLaneOperations } from "./lanes.ts";
import { addMatrices } from "./matrix.ts";
import { addMedia } from "./media.ts";
import { addScalarAlu } from "./scalar_alu.ts";
import { addScalarLoads } from "./scalar_memory.ts";
import { addScaledConversions } from "./scaled_conversions.ts";
import { addSmallFloats } from "./small_floats.ts";
import { addTensorMoves } from "./tensor.ts";
import { addTransfers } from "./transfers.ts";
import { addTransposingLoads } from "./transposing.ts";
import { addVectorIntegers } from "./vector_integer.ts";

const FAMILIES = [
  addControl,
  addHardwareRegisters,
  addBarriers,
  addScalarAlu,
  addScalarLoads,
  addComparisons,
  addVectorIntegers,
  addMedia,
  addFloats,
  addConversions,
  addSmallFloats,
  addScaledConversions,
  addIndexedMoves,
  addLaneOperations,
  addTransfers,
  addTransposingLoads,
  addAtomics,
  addMatrices,
  addTensorMoves,
];

let handlers: Handlers | undefined;

/** The table is built on first use, so that importing the toolkit stays quick. */
export function handlerFor(name: string): Handler | undefined {
  if (handlers === undefined) {
    handlers = new Map();
    for (const add of FAMILIES) add(handlers);
  }
  return handlers.get(name);
}
