/**
 * What `rewrite` and `verify` both say of a tree.
 *
 * @module
 */

import {
  describeFitness,
  describeTotalCost,
  type Fitness,
  type TotalCost,
  type VerdictManner,
} from "../../lib/toolkit/reports.ts";

/** The opening of a summary. Each part ends with an empty line. */
export function verdictLines(fitness: Fitness | undefined, cost: TotalCost, manner: VerdictManner): string[] {
  return [fitness ? describeFitness(fitness, manner) : [], describeTotalCost(cost, manner)]
    .flatMap((lines) => lines.length > 0 ? [...lines, ""] : []);
}
