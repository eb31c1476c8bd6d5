/**
 * The verdict on a tree and the cost of its rewrite, in lines for a terminal.
 *
 * @module
 */

import { counted, printable } from "../support/text.ts";
import { costRows, describeKernelCost, lostOccupancy, type TotalCost } from "./cost.ts";
import {
  describeObstacle,
  describeObstaclePlace,
  type Fitness,
  fitnessCaveat,
  fitnessGrounds,
  fitnessHeadline,
} from "./fitness.ts";

const PLACES_SHOWN = 3;
const KERNELS_SHOWN = 10;

export interface VerdictManner {
  /** Whether the tree was never written. */
  readonly isDryRun?: boolean;
  /** Whether obstacles and kernels are only counted. */
  readonly isBrief?: boolean;
}

export function describeFitness(fitness: Fitness, { isDryRun, isBrief }: VerdictManner = {}): string[] {
  const headline = fitnessHeadline(fitness, isDryRun);
  const caveat = fitnessCaveat(fitness);
  return [
    fitness.status === "fit" ? `${headline}: ${fitnessGrounds(fitness)}.` : `${headline}:`,
    ...fitness.obstacles.flatMap((obstacle) => {
      const places = isBrief ? [] : obstacle.places.slice(0, PLACES_SHOWN).map(describeObstaclePlace);
      return [`  ${describeObstacle(obstacle)}`, ...listed(places, obstacle.count)];
    }),
    ...caveat === undefined ? [] : [caveat],
  ];
}

/** No lines if no object changed. */
export function describeTotalCost(cost: TotalCost, { isBrief }: VerdictManner = {}): string[] {
  if (cost.objects === 0) return [];
  const rows = costRows(cost);
  const width = Math.max(...rows.map(([heading]) => heading.length));
  const slowed = isBrief ? [] : lostOccupancy(cost);
  return [
    `Cost, over ${counted(cost.objects, "changed object")}:`,
    ...rows.map(([heading, figure]) => `  ${heading.padEnd(width)}  ${figure}`),
    ...listed(slowed.slice(0, KERNELS_SHOWN).map(describeKernelCost), slowed.length),
  ];
}

function listed(shown: readonly string[], count: number): string[] {
  const rest = shown.length > 0 && count > shown.length ? [`and ${count - shown.length} more`] : [];
  return [...shown, ...rest].map((line) => `    ${printable(line)}`);
}
