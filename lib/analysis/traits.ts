/**
 * The traits that passes and scripts may ask about, by name.
 *
 * @module
 */

import { Trait } from "../isa/types.ts";
import { InputError } from "../support/errors.ts";

/**
 * A fact about an operation.
 *
 * - Its unit: `salu` (with branches and waits), `valu`, `smem`, `vmem`, `lds` or `tensor`.
 * - `matrix` and `transcendental` are kinds of `valu`.
 * - `loads` and `stores`: of any memory. An atomic may do both.
 * - `reads-pc`: its result depends on its address, so a pass can neither add nor replace it.
 * - `indexes-sgprs` and `indexes-vgprs`: M0 selects some of its registers.
 * - `cross-lane`: it reads other lanes, which may be inactive ones.
 */
export type TraitName =
  | "salu"
  | "valu"
  | "smem"
  | "vmem"
  | "lds"
  | "tensor"
  | "matrix"
  | "transcendental"
  | "loads"
  | "stores"
  | "reads-pc"
  | "indexes-sgprs"
  | "indexes-vgprs"
  | "cross-lane";

const BITS: ReadonlyMap<TraitName, number> = new Map([
  ["salu", Trait.Salu],
  ["valu", Trait.Valu],
  ["smem", Trait.Smem],
  ["vmem", Trait.Vmem],
  ["lds", Trait.Lds],
  ["tensor", Trait.Tensor],
  ["matrix", Trait.Matrix],
  ["transcendental", Trait.Transcendental],
  ["loads", Trait.Loads],
  ["stores", Trait.Stores],
  ["reads-pc", Trait.ReadsPc],
  ["indexes-sgprs", Trait.IndexedSgpr],
  ["indexes-vgprs", Trait.IndexedVgpr],
  ["cross-lane", Trait.CrossLane],
]);

export function traitBit(name: TraitName): number {
  const bit = BITS.get(name);
  if (bit === undefined) throw new InputError(`Unknown trait "${name}"; expected ${[...BITS.keys()].join(", ")}`);
  return bit;
}
