/**
 * Counts that name their unit.
 *
 * @module
 */

import { counted } from "../../lib/toolkit/text.ts";

/** `2 objects skipped`, for each count that is not zero. An input is a file, or a member of one. */
export function countsOf(unit: "object" | "input", counts: Readonly<Record<string, number>>): string[] {
  return Object.entries(counts).flatMap(([words, count]) => count > 0 ? `${counted(count, unit)} ${words}` : []);
}
