/**
 * The names of A0's errata.
 *
 * @module
 */

import { Stop } from "../fault.ts";

/** An A0 erratum, by the name of the pass that answers it. */
export type Erratum =
  | "add-pc"
  | "barrier-isfirst"
  | "clause"
  | "cluster-load"
  | "cvt-scale16"
  | "ds-2addr"
  | "ds-addtid"
  | "flat-scratch-base"
  | "fp8-e5m3"
  | "mode-write"
  | "scale-src2"
  | "tensor-multicast"
  | "wmma-hazard"
  | "wmma-k128"
  | "wmma-m-split"
  | "wmma-prefix";

export function fail(erratum: Erratum, reason: string): never {
  throw new Stop("erratum", reason, erratum);
}
