/**
 * Whether a tree is fit to deploy, and if not, what stands in the way. A run of `rewrite`, its report and `verify` all
 * come to their verdict here.
 *
 * @module
 */

import { type Place, placeName } from "../container/place.ts";
import { demangle } from "../support/demangle.ts";
import { counted, hex } from "../support/text.ts";
import { targetsOf } from "../target/targets.ts";

interface Kind {
  /** Whether it shows that the tree is wrong, where the others only leave it unknown. */
  readonly isFault: boolean;
  /** What is counted, and the words that follow the count. */
  readonly unit: string;
  readonly words: string;
}

/** In the order in which they are told. */
const KINDS = {
  "refused": { isFault: true, unit: "object", words: "refused" },
  "failed": { isFault: true, unit: "object", words: "failed verification" },
  "not-rewritten": { isFault: true, unit: "object", words: "copied, though in need of rewriting" },
  "errata-left": { isFault: true, unit: "object", words: "left with errata" },
  "hazards-left": { isFault: true, unit: "object", words: "left with errors that check finds" },
  "error": { isFault: true, unit: "input", words: "could not be read or written" },
  "withheld": { isFault: true, unit: "object", words: "not written, because of another failure in the same file" },
  "missing": { isFault: true, unit: "path", words: "missing from the new folder" },
  "changed": { isFault: true, unit: "path", words: "changed in a way that no rewrite explains" },
  "not-for-a0": { isFault: true, unit: "object", words: "not rewritten for A0" },
  "extra": { isFault: false, unit: "path", words: "only in the new folder, and not checked" },
  "unopened": { isFault: false, unit: "input", words: "not opened, so any GPU code there is unchanged" },
  "split-off": { isFault: false, unit: "file", words: "whose GPU code is in .kpack archives, and none was found" },
  "excluded": { isFault: false, unit: "file", words: "excluded, so any GPU code there is unchecked" },
  "unverified": { isFault: false, unit: "object", words: "not verified to the end" },
  "trusted": { isFault: false, unit: "object", words: "changed by passes whose results were taken on trust" },
  "suspect": { isFault: false, unit: "object", words: "with instructions that are suspected to misbehave on A0" },
  "unrecorded": { isFault: false, unit: "object", words: "from release 0.1, which lacked fixes: rewrite again" },
  "other-shards": { isFault: false, unit: "shard", words: "not covered: merge the reports of all for a verdict" },
  "no-code": { isFault: false, unit: "", words: "No code that the recipe is for was found" },
} as const satisfies Record<string, Kind>;

export type ObstacleKind = keyof typeof KINDS;

/** Of each kind. The rest are only counted. */
const MOST_PLACES = 200;

export interface ObstaclePlace extends Place {
  readonly kernel?: string;
  readonly address?: number;
  readonly reason?: string;
}

export interface Obstacle {
  readonly kind: ObstacleKind;
  readonly count: number;
  /** The first 200. */
  readonly places: readonly ObstaclePlace[];
}

export interface Fitness {
  /** `unknown`: nothing is known to be wrong, but something was left out or trusted. Only `fit` has no obstacles. */
  readonly status: "fit" | "unfit" | "unknown";
  /** Whether there is code for a processor with steppings, so that the verdict is about A0. */
  readonly isAboutA0: boolean;
  /** How many objects passed the static check. */
  readonly verified: number;
  /** How many more were left as they were: because they were built for A0, or for a processor without errata. */
  readonly builtForA0: number;
  readonly untouched: number;
  /** How many objects a rewrite found to break a rule of `check` that it does not mend. `verify` does not look. */
  readonly withHazards: number;
  readonly obstacles: readonly Obstacle[];
}

export class FitnessTally {
  isAboutA0 = false;
  verified = 0;
  builtForA0 = 0;
  untouched = 0;
  withHazards = 0;
  readonly #obstacles = new Map<ObstacleKind, { count: number; places: ObstaclePlace[] }>();

  add(kind: ObstacleKind, place?: ObstaclePlace, count: number = 1): void {
    const obstacle = this.#obstacles.get(kind) ?? { count: 0, places: [] };
    this.#obstacles.set(kind, obstacle);
    obstacle.count += count;
    if (place !== undefined && obstacle.places.length < MOST_PLACES) obstacle.places.push(place);
  }

  /** Counts an object that the recipe is for, and that is in the tree. */
  addObject(processor: string, isChanged: boolean): void {
    const [target] = targetsOf(processor);
    this.isAboutA0 ||= target?.steppings !== undefined;
    if (isChanged || target?.errata !== undefined) this.verified++;
    else if (target?.steppings !== undefined) this.builtForA0++;
    else this.untouched++;
  }

  finish(): Fitness {
    const { isAboutA0, verified, builtForA0, untouched, withHazards } = this;
    if (this.#obstacles.size + verified + builtForA0 + untouched === 0) this.add("no-code");
    const obstacles = (Object.keys(KINDS) as ObstacleKind[]).filter((kind) => this.#obstacles.has(kind))
      .map((kind) => ({ kind, ...this.#obstacles.get(kind)! }));
    const isWrong = obstacles.some(({ kind }) => KINDS[kind].isFault);
    const status = isWrong ? "unfit" : obstacles.length > 0 ? "unknown" : "fit";
    return { status, isAboutA0, verified, builtForA0, untouched, withHazards, obstacles };
  }
}

/** `Fit to deploy on A0`. `isDryRun` says that the tree was never written. */
export function fitnessHeadline({ status, isAboutA0 }: Fitness, isDryRun: boolean = false): string {
  const words = {
    fit: isDryRun ? "Would be fit" : "Fit",
    unfit: isDryRun ? "Would NOT be fit" : "NOT fit",
    unknown: isDryRun ? "Would NOT be known to be fit" : "NOT known to be fit",
  };
  return `${words[status]} to deploy${isAboutA0 ? " on A0" : ""}`;
}

/** What a verdict of `fit` rests on. */
export function fitnessGrounds({ verified, builtForA0, untouched }: Fitness): string {
  return [
    ...verified > 0 ? [`${counted(verified, "object")} passed the static check`] : [],
    ...builtForA0 > 0 ? [`${counted(builtForA0, "object")} built for A0 needed none of the fixes`] : [],
    ...untouched > 0 ? [`${counted(untouched, "object")} for a processor without errata needed no change`] : [],
  ].join("; ");
}

/** What is worth knowing, though it is no obstacle: code that works breaks such rules too. */
export function fitnessCaveat({ withHazards }: Fitness): string | undefined {
  if (withHazards === 0) return undefined;
  return `Rules on waits are broken in ${
    counted(withHazards, "object")
  }, as before the rewrite; hotswap check shows where.`;
}

/** `2 objects refused`. */
export function describeObstacle({ kind, count }: Obstacle): string {
  const { unit, words } = KINDS[kind];
  return unit === "" ? words : `${counted(count, unit)} ${words}`;
}

/** `lib.so(0/...): gemm at 0x1c00: the reason`. Not yet escaped. */
export function describeObstaclePlace(place: ObstaclePlace): string {
  const { kernel, address, reason } = place;
  const within = [kernel && demangle(kernel), address !== undefined && `at ${hex(address)}`].filter(Boolean).join(" ");
  return [placeName(place), within, reason].filter(Boolean).join(": ");
}

/** For whoever deploys code that was rewritten for A0, in lines. The first can stand alone. */
export const RUNTIME_ADVICE: readonly string[] = [
  "Set HSA_HOTSWAP_DISABLE=1 for programs that load this code: on A0, ROCm may otherwise rewrite it again.",
  "Code that is compiled at run time, or loaded from elsewhere, then needs hotswap launch.",
];
