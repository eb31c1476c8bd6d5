/**
 * From a run's output options to its destination.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";
import { realPath } from "../support/system/paths.ts";
import { PIPE } from "../support/system/read.ts";
import { type Destination, NOWHERE, toFile } from "./destination.ts";
import { inPlace } from "./in_place.ts";
import { OutDir } from "./out_dir.ts";
import type { BatchOptions } from "./types.ts";
import type { Listing } from "./walk.ts";

export type Outputs = Pick<BatchOptions, "output" | "outDir" | "inPlace" | "dryRun" | "onWarning" | "stdout">;

export function checkOutputs(
  { output, outDir, inPlace, dryRun, report }: Outputs & Pick<BatchOptions, "report">,
): void {
  if ([output, outDir, report].includes("")) throw new InputError("The name of an output is empty");
  if ([output, outDir, inPlace, dryRun].filter(Boolean).length !== 1) {
    throw new InputError("Give exactly one of output, outDir, inPlace and dryRun");
  }
}

export function chooseDestination(options: Outputs & Pick<BatchOptions, "shard">, listing: Listing): Destination {
  const { output, outDir, shard, onWarning, stdout } = options;
  if (output !== undefined) {
    const destination = toFile(output, listing, { onWarning, stdout });
    const isInput = output !== PIPE &&
      listing.items.some(({ path }) => path !== PIPE && realPath(path) === realPath(output));
    return isInput ? inPlace(listing) : destination;
  }
  if (outDir !== undefined) return new OutDir(outDir, listing, (shard?.count ?? 1) > 1, onWarning);
  return options.inPlace ? inPlace(listing) : NOWHERE;
}
