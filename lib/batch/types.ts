/**
 * What a run over files and folders takes, and what it tells.
 *
 * @module
 */

import type { TotalCost } from "../report/cost.ts";
import type { Fitness } from "../report/fitness.ts";
import type { Entry } from "../report/format.ts";
import type { Totals } from "../report/totals.ts";
import type { Channels } from "../support/system/files.ts";
import type { Severity } from "./severity.ts";

/** Part `index` of `count`, from 1. */
export interface Shard {
  readonly index: number;
  readonly count: number;
}

/** Exactly one of `output`, `outDir`, `inPlace` and `dryRun` must be given. */
export interface BatchOptions extends Channels {
  /** The file for a single input, or `-`. */
  readonly output?: string;
  /** Files keep their names here, and a folder's files their relative paths. */
  readonly outDir?: string;
  readonly inPlace?: boolean;
  readonly dryRun?: boolean;
  /** Where to write a report, or `-`. */
  readonly report?: string;
  /** Whether entries have hashes, sites and kernels, and not only counts. With a report they do. */
  readonly listsSites?: boolean;
  /** Threads. The default is one per core, up to 8, for 16 MiB of input or more. */
  readonly jobs?: number;
  /** Patterns of the files and folders to copy without a look inside. */
  readonly exclude?: readonly string[];
  /** Whether identical objects are rewritten only once. The default is true. */
  readonly dedup?: boolean;
  readonly shard?: Shard;
  /** Whether to reuse the results of earlier runs, and keep these. */
  readonly cache?: boolean;
  /** Refuses an object that would keep an erratum, whatever the recipe says. */
  readonly requireA0?: boolean;
  /** Also runs each output beside its source in the emulator. */
  readonly execute?: boolean;
  /** Called before the first file is read. */
  readonly onStart?: (start: RunStart) => void;
  /** Called as each file ends, with its size. */
  readonly onProgress?: (size: number) => void;
  /** Called for each file, in the order of the inputs. */
  readonly onFile?: (file: FileResult) => void;
}

export interface RunStart {
  readonly fileCount: number;
  readonly byteCount: number;
  readonly hasFolders: boolean;
  /** It does not if a pass is a script, since the cache cannot know what that reads. */
  readonly usesCache: boolean;
}

export interface FileResult {
  readonly path: string;
  /** Whether it was an input itself, and not found in a folder. */
  readonly isNamed: boolean;
  /** Where it belongs, whether or not it got there. */
  readonly output: string | undefined;
  /** Whether nothing was written for it, or would have been. */
  readonly isLeftOut: boolean;
  readonly severity: Severity;
  /** One for each code object, and one if there is something to say about the file. */
  readonly entries: readonly Entry[];
}

export interface RunResult {
  /** The worst of any file. Only `done` means that all the code was dealt with. */
  readonly severity: Severity;
  readonly fileCount: number;
  /** Whether what was written, or in a dry run would be, is fit to deploy. It asks more than `severity` does. */
  readonly fitness: Fitness;
  readonly cost: TotalCost;
  /** The files whose severity is not `done`. */
  readonly failures: readonly FileResult[];
  readonly totals: Pick<Totals, "statuses" | "passes" | "refusals" | "mended" | "findings">;
  /** How many objects needed no rewrite of their own. */
  readonly reused: { readonly duplicates: number; readonly cached: number; readonly resumed: number };
  /** The RECORD files of installed Python packages that were given new hashes. */
  readonly records: readonly string[];
  /** About the recipe, such as a rule that matched nothing. */
  readonly recipeWarnings: readonly string[];
}
