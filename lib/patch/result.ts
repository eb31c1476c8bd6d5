/**
 * What a patch gives back. Apart from the bytes it is plain data.
 *
 * @module
 */

import type { ChangedValue } from "../explain/diff.ts";
import type { Refusal } from "../support/refusal.ts";
import type { LineCounts } from "./lineage.ts";
import type { ListingPlace } from "./places.ts";

/** Its address and instruction are the object's at that place. */
export interface PatchRefusal extends Omit<Refusal, "pass">, ListingPlace {}

/** An instruction of the output that the listing does not have. */
export interface PatchAddition extends ListingPlace {
  /**
   * A `wait` or wait state stands before the line. So does `filler`, where an instruction was removed or became shorter.
   * A dropped `hint` stands in the line's place.
   */
  readonly kind: "wait" | "filler" | "hint";
  readonly instruction: string;
  /** In the output. */
  readonly address: number;
}

export interface PatchedObject {
  readonly status: "patched" | "unchanged" | "refused";
  readonly lines: LineCounts;
  readonly additions: readonly PatchAddition[];
  /** The register counts that rose. */
  readonly values: readonly ChangedValue[];
  readonly refusals: readonly PatchRefusal[];
  readonly notices: readonly string[];
}
