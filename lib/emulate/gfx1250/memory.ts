/**
 * Cluster loads, transposing loads, and the asynchronous copies between global memory and LDS.
 *
 * Kernels mask lanes with an LDS address past the end. An asynchronous load then does not touch its global address.
 * What hardware does for an asynchronous store from there is unpublished; here it stores zeros.
 *
 * @module
 */

import { Addresses, isInLds, storeToLds } from "../access.ts";
import { ARRIVE_ONCE } from "../common/atomics.ts";
import { addressedRoute } from "../common/lds.ts";
import { transposingLoad, type Transposition } from "../common/transposing.ts";
import { atomic, shapeOf } from "../common/transfers.ts";
import type { Variant } from "../gfx12/variant.ts";
import { resultOf, type Router } from "../common/vector_memory.ts";
import { accessOf, pointerRouter, signedOffset } from "../gfx12/vector_memory.ts";
import type { AccessSize } from "../memory.ts";
import { rowReader } from "../operands.ts";
import type { Compile, Semantics } from "../semantics.ts";
import { ASYNC_LOADS, ASYNC_STORES } from "./counters.ts";

/** By the width of an element. */
const TRANSPOSITIONS: Readonly<Record<number, Transposition>> = {
  16: { width: 16, bytes: 16, supplierOf: (l, n) => (l & 24) + n },
  8: { width: 8, bytes: 8, supplierOf: (l, n) => (l & 16) + (l >> 1 & 4) + (n & 3) + 8 * (n >> 2) },
  6: { width: 6, bytes: 12, supplierOf: (l, n) => (l >> 2 & 4) + (n & 3) + 8 * (n >> 2) },
  4: { width: 4, bytes: 8, supplierOf: (l, n) => (l >> 1 & 8) + (n & 7) + 16 * (n >> 3) },
};

const globalSide = new Addresses();

/** The instruction's offset counts on both sides. The copy is made at once. */
function asyncCopy(bytes: number, isStore: boolean, routeOf: Router): Compile {
  const counter = isStore ? ASYNC_STORES : ASYNC_LOADS;
  return (instruction) => {
    const { locate } = routeOf(instruction, bytes, false),
      readLds = rowReader(instruction, resultOf(instruction));
    const offset = signedOffset(instruction.field("offset")), size = Math.min(bytes, 4) as AccessSize;
    return (wave) => {
      const lanes = wave.activeLanes(), row = readLds(wave, 0);
      locate(wave, lanes, globalSide);
      wave.issueCopy(counter, isStore ? "out" : "in");
      for (const lane of lanes) {
        const start = row[lane] + offset >>> 0;
        // Such a load fetches nothing, so a masked lane's global address may be anything.
        if (!isStore && !isInLds(wave, start)) continue;
        for (let at = 0; at < bytes; at += size) {
          if (isStore) globalSide.store(wave, lane, at, size, wave.lds.load(0, start + at, size) ?? 0);
          else storeToLds(wave, start + at, size, globalSide.load(wave, lane, at, size));
        }
      }
    };
  };
}

/** It follows the wave's asynchronous loads, as one more of them. */
const arrive: Compile = (instruction) => {
  const update = atomic(instruction, [], undefined, ARRIVE_ONCE, { ...addressedRoute(instruction), counters: [] });
  return (wave) => {
    wave.issueCopy(ASYNC_LOADS, "in");
    update(wave);
  };
};

export const memory = (variant: Variant): Semantics => ({ name }) => {
  if (name === "ds_atomic_async_barrier_arrive_b64") return arrive;
  const [, space, action] = /^(ds|global|cluster)_(.*)/.exec(name) ?? [], shape = shapeOf(name);
  if (!space || !shape) return undefined;
  const routeOf = pointerRouter(variant), width = Number(/^load_tr(\d+)_/.exec(action)?.[1]);
  if (width && space === "ds") {
    return (instruction) => transposingLoad(instruction, TRANSPOSITIONS[width], addressedRoute(instruction), true);
  }
  if (width) {
    return (instruction) =>
      transposingLoad(instruction, TRANSPOSITIONS[width], routeOf(instruction, shape.bytes, true), false);
  }
  if (action.includes("_async_")) return asyncCopy(shape.bytes, action.startsWith("store"), routeOf);
  // It is an ordinary load for the wave that asks: multicast only merges the requests.
  return space === "cluster" ? accessOf(action, routeOf) : undefined;
};
