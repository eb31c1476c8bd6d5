/**
 * Says why a site cannot be placed, and which options would place it.
 *
 * @module
 */

import { scalarName } from "../isa/registers.ts";
import type { Obstacle, Patch } from "./patches.ts";
import type { Failure } from "./routes.ts";

const REBUILD = "Change the kernel in its source, or rebuild it for the GPU that is to run it.";

export function pinnedObstacle(patch: Patch, pin: string, canUseTrampolines: boolean): Obstacle {
  return {
    patch,
    code: "function-pinned",
    reason: canUseTrampolines ? `its function must grow and cannot move: ${pin}` : `it cannot change: ${pin}`,
    advice: canUseTrampolines ? "Use --placement auto or --placement trampoline." : REBUILD,
  };
}

/**
 * `canChain`: whether short branches can cross from the code to the pool. `canMove`: whether relocation is safe.
 * `clobbers`: what a far jump destroys besides its pair.
 */
export function explainFailure(
  { patch, cause, hasDeadPairs, pin }: Failure,
  canChain: boolean,
  canMove: boolean,
  clobbers: readonly number[],
): Obstacle {
  const options = [
    hasDeadPairs && "--sgpr-policy dead-pair",
    canChain && (cause === "no-pair" || cause === "no-gateway") && "--far-jump islands",
    cause === "no-islands" && patch.choices.farJump === "islands" && "--far-jump auto",
    canMove && "--placement relocate",
  ].filter((option) => typeof option === "string");
  const advice = options.length > 0 ? `Use ${options.join(", or ")}.` : REBUILD;
  const tooFar = "its trampoline is out of a short branch's reach";
  switch (cause) {
    case "no-pair": {
      const where = patch.choices.sgprPolicy === "watermark-only"
        ? "above the watermark"
        : "dead at both ends of a window";
      const others = clobbers.map((register) => `, or ${scalarName(register)}, which a far jump destroys, is live`);
      const reason = `${tooFar}, and no SGPR pair is ${where}${others.join("")}`;
      return { patch, code: "no-scratch-sgpr", reason, advice };
    }
    case "no-gateway":
      return { patch, code: "no-route", reason: `${tooFar}, and there is no room nearby for a far jump`, advice };
    case "no-islands": {
      const gap = canChain ? "there is no room for islands on the way" : "islands cannot cross the data before it";
      return { patch, code: "no-route", reason: `${tooFar}, and ${gap}`, advice };
    }
    case "fixed-neighbour":
      return pinnedObstacle(patch, `a neighbour would have to move with it, and ${pin}`, false);
    case "too-long":
      return {
        patch,
        code: "no-route",
        reason: "its new code is too long for the branches in it to reach across",
        advice: "Spread the code over several edits.",
      };
    case "relative-jump":
      return {
        patch,
        code: "unsupported-edit",
        reason: "a jump that adds to the PC cannot move",
        advice: "Run the add-pc pass.",
      };
  }
}
