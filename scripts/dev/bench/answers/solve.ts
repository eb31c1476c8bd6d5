/**
 * Runs an object on a problem, and marks its answers.
 *
 * @module
 */

import type { Fault } from "../../../../lib/emulate/fault.ts";
import type { Hazard } from "../../../../lib/emulate/hazards/log.ts";
import { runKernel, type RunOptions } from "../../../../lib/emulate/run.ts";
import { readCodeObject } from "../../../../lib/object/read.ts";
import { fromBf16 } from "./numbers.ts";
import type { Problem } from "./problem.ts";

export interface Marks {
  readonly instructions: number;
  readonly fault: Fault | undefined;
  readonly hazards: readonly Hazard[];
  readonly answers: number;
  readonly wrong: number;
  /** The largest error among the right answers, as a share of its tolerance. */
  readonly worst: number;
}

/** The outputs start as NaN or -1, so an answer that is never stored is wrong. */
export function solve(
  { launch, outputs }: Problem,
  object: Uint8Array,
  options: Pick<RunOptions, "stepping" | "trace" | "findHazards" | "onEnd"> = {},
): Marks {
  for (const { buffer } of outputs) new Uint8Array(buffer.buffer).fill(0xff);
  const { instructions, fault, hazards } = runKernel(readCodeObject(object), { ...launch, ...options });
  let answers = 0, wrong = 0, worst = 0;
  for (const { buffer, expected, tolerance } of outputs) {
    const found = buffer instanceof Uint16Array ? fromBf16(buffer) : buffer;
    answers += expected.length;
    expected.forEach((right, at) => {
      if (found[at] === right) return;
      const share = Math.abs(found[at] - right) / (tolerance?.[at] ?? 0);
      if (share <= 1) worst = Math.max(worst, share);
      else wrong++;
    });
  }
  return { instructions, fault, hazards, answers, wrong, worst };
}
