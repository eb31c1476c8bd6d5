/**
 * Runs the verifier on a rewrite, and decides whose fault a violation is.
 *
 * @module
 */

import { InternalError } from "../errors.ts";
import { gfx1250 } from "../isa/gfx1250.ts";
import { printInstruction } from "../isa/print.ts";
import { decodeProvenance, type Provenance, PROVENANCE_SECTION } from "../object/provenance.ts";
import { findSection, readCodeObject, sectionAt, sectionBytes, sectionWords } from "../object/read.ts";
import { SpanKind } from "../object/address_map.ts";
import type { CodeObject } from "../object/types.ts";
import { hints } from "../passes/hints.ts";
import { BUILT_IN_PASSES } from "../passes/list.ts";
import type { Refusal } from "../refusal.ts";
import { counted } from "../text.ts";
import { describeViolation, type VerifyOptions, verifyRewrite, type Violation } from "../verify/verify.ts";
import type { Plan } from "./plan.ts";

const SHOWN_VIOLATIONS = 3;

/**
 * Refusals if code from a user's pass fails the check. If only built-in passes added code, a failure is our bug, and
 * this throws `InternalError`.
 */
export function checkRewrite(
  source: CodeObject,
  output: Uint8Array,
  plan: Plan,
  mayRemain: VerifyOptions["mayRemain"],
): Refusal[] {
  const declaredChanges = new Map(plan.passes.map(({ name, changes = [] }) => [name, changes]));
  let violations: readonly Violation[];
  try {
    ({ violations } = verifyRewrite(source.bytes, output, { mayRemain, declaredChanges }));
  } catch (error) {
    // Bad input here is a pass's declaration, unless our own output is what cannot be read.
    ownProvenance(source, output);
    throw error;
  }
  if (violations.length === 0) return [];

  const provenance = ownProvenance(source, output);
  const usersPasses = provenance?.passes.filter((name) =>
    ![...BUILT_IN_PASSES, hints].some((pass) => pass.name === name)
  );
  if (provenance === undefined || !usersPasses?.length) {
    const shown = violations.slice(0, SHOWN_VIOLATIONS).map(describeViolation).join("; ");
    throw new InternalError(
      `The rewrite failed verification with ${counted(violations.length, "violation")}: ${shown}`,
    );
  }
  const { map, passes } = provenance;
  return violations.map((violation) => {
    const span = map.find(violation.address ?? -1);
    const author = span >= 0 && map.kind(span) === SpanKind.Added ? passes[map.pass(span)] : undefined;
    const address = violation.oldAddress ?? 0;
    return {
      code: "failed-verification",
      kernel: violation.kernel ?? "",
      address,
      instruction: instructionAt(source, address),
      pass: author ?? (usersPasses.length === 1 ? usersPasses[0] : undefined),
      reason: describeViolation(violation),
      advice: `Check the code of ${
        usersPasses.join(" and ")
      }: borrow scratch registers, and declare other state under changes.`,
    };
  });
}

function ownProvenance(source: CodeObject, output: Uint8Array): Provenance | undefined {
  if (output === source.bytes) return undefined;
  try {
    const object = readCodeObject(output);
    return decodeProvenance(sectionBytes(object, findSection(object, PROVENANCE_SECTION)!));
  } catch (cause) {
    throw new InternalError(`The rewritten object cannot be read back: ${(cause as Error).message}`, { cause });
  }
}

function instructionAt(object: CodeObject, address: number): string {
  const section = sectionAt(object, address);
  if (section === undefined || !object.codeSections.includes(section)) return "";
  return printInstruction(gfx1250(), sectionWords(object, section), (address - section.address) >>> 2);
}
