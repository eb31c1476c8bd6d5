/**
 * Says why a site cannot be placed, and which options would place it.
 *
 * @module
 */

import type { Program } from "../analysis/program.ts";
import { scalarName } from "../isa/registers.ts";
import { BRANCH_REACH } from "../isa/scalar_operands.ts";
import { PF_X } from "../object/elf.ts";
import type { CodeObject, Segment } from "../object/types.ts";
import { nextCodeAddress } from "../object/write.ts";
import type { Obstacle, Patch } from "./patches.ts";
import type { Failure } from "./routes.ts";

const REBUILD = "Change the kernel in its source, or rebuild it for the GPU that is to run it.";
const ONE_REWRITE =
  "No trampoline can go where an earlier rewrite left code out of the file, so run the passes of both on its source.";

export function pinnedObstacle(patch: Patch, pin: string, canUseTrampolines: boolean): Obstacle {
  return {
    patch,
    code: "function-pinned",
    reason: canUseTrampolines ? `its function must grow and cannot move: ${pin}` : `it cannot change: ${pin}`,
    advice: canUseTrampolines ? "Use --placement auto or --placement trampoline." : REBUILD,
  };
}

/** `canMove`: whether relocation is safe. */
export function explainFailure(
  { object, space, target }: Program,
  { patch, cause, hasDeadPairs, pin }: Failure,
  canMove: boolean,
): Obstacle {
  const barrier = barrierAfter(object, space.addressOf(patch.origin));
  const canChain = barrier === undefined;
  const options = [
    hasDeadPairs && "--sgpr-policy dead-pair",
    canChain && (cause === "no-pair" || cause === "no-gateway") && "--far-jump islands",
    cause === "no-islands" && patch.choices.farJump === "islands" && "--far-jump auto",
    canMove && "--placement relocate",
  ].filter((option) => typeof option === "string");
  const remedies = [
    options.length > 0 && `Use ${options.join(", or ")}.`,
    object.segments.some(endsInHole) && ONE_REWRITE,
  ].filter((remedy) => typeof remedy === "string");
  const advice = remedies.join(" ") || REBUILD;
  const tooFar = "its trampoline is out of a short branch's reach";
  switch (cause) {
    case "no-pair": {
      const where = patch.choices.sgprPolicy === "watermark-only"
        ? "above the watermark"
        : "dead at both ends of a window";
      const others = target.emit.farJump.clobbers.map((register) =>
        `, or ${scalarName(register)}, which a far jump destroys, is live`
      );
      const reason = `${tooFar}, and no SGPR pair is ${where}${others.join("")}`;
      return { patch, code: "no-scratch-sgpr", reason, advice };
    }
    case "no-gateway":
      return { patch, code: "no-route", reason: `${tooFar}, and there is no room nearby for a far jump`, advice };
    case "no-islands": {
      const gap = canChain ? "there is no room for islands on the way" : `islands cannot cross ${barrier}`;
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

/** What keeps short branches from crossing from `site` to the pool, if anything does. */
function barrierAfter(object: CodeObject, site: number): string | undefined {
  const { codeSections, segments } = object;
  const last = codeSections.find(({ address, size }, n) =>
    address + size > site && (codeSections[n + 1]?.address ?? nextCodeAddress(object)) - address - size >= BRANCH_REACH
  );
  if (last === undefined) return undefined;
  const isHole = segments.some((each) => endsInHole(each) && each.address + each.fileSize === last.address + last.size);
  return isHole ? "the old code that the file leaves out" : "the data before it";
}

function endsInHole({ flags, fileSize, memorySize }: Segment): boolean {
  return (flags & PF_X) !== 0 && memorySize > fileSize;
}
