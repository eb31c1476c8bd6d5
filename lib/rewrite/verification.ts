/**
 * Has the engine's own output audited, and decides whose fault a failure is.
 *
 * @module
 */

import { printInstruction } from "../isa/print.ts";
import { SpanKind } from "../object/address_map.ts";
import { decodeProvenance, type Provenance, PROVENANCE_SECTION } from "../object/provenance.ts";
import { findSection, readCodeObject, sectionAt, sectionBytes, sectionWords } from "../object/read.ts";
import type { CodeObject } from "../object/types.ts";
import { isOurs } from "../passes/list.ts";
import { InternalError } from "../support/errors.ts";
import type { Refusal } from "../support/refusal.ts";
import { counted } from "../support/text.ts";
import { targetFor } from "../target/targets.ts";
import { describeNote, describeUncompared } from "../verify/execute/types.ts";
import { describeViolation, type VerifyOptions } from "../verify/verify.ts";
import { type Audit, audit, type AuditOptions, type ExecuteOptions, loadExecutor } from "./audit.ts";
import type { Plan } from "./plan.ts";

const SHOWN_VIOLATIONS = 3;

/** Layout decides what can move from the source alone, so it does not see a use of an address that a pass brings about. */
export const STAY_ADVICE =
  "If that use of the address is meant, keep the code where it is with --placement trampoline.";

/** Where the verifier objects, and why. */
interface Objection {
  readonly kernel: string | undefined;
  readonly address: number | undefined;
  readonly oldAddress: number | undefined;
  readonly reason: string;
  readonly advice?: string;
}

/**
 * Refusals if code from a user's pass fails the static check. If only built-in passes added code, a failure is our bug,
 * and this throws `InternalError`. With no `mayRemain`, no erratum may.
 */
export function checkRewrite(
  source: CodeObject,
  output: Uint8Array,
  plan: Plan,
  mayRemain: VerifyOptions["mayRemain"],
  onChecked?: VerifyOptions["onChecked"],
): Refusal[] {
  return refusalsFor(source, output, auditOwn(source, output, plan, mayRemain, { onChecked }));
}

/** `checkRewrite`, and execution too. What could not be run is a refusal, and kernels that gave no results a notice. */
export async function checkAndExecute(
  source: CodeObject,
  output: Uint8Array,
  plan: Plan,
  mayRemain: VerifyOptions["mayRemain"],
  options: ExecuteOptions = {},
): Promise<{ refusals: Refusal[]; notices: string[] }> {
  const result = auditOwn(source, output, plan, mayRemain, { executor: await loadExecutor(options) });
  const uncompared = describeUncompared(result.execution!);
  return {
    refusals: refusalsFor(source, output, result),
    notices: uncompared === undefined ? [] : [`In the emulator, ${uncompared}; hotswap verify says why`],
  };
}

function auditOwn(
  source: CodeObject,
  output: Uint8Array,
  plan: Plan,
  mayRemain: VerifyOptions["mayRemain"] = () => false,
  options: AuditOptions,
): Audit {
  try {
    return audit(source, output, plan, { ...options, mayRemain });
  } catch (error) {
    // Bad input here is a pass's declaration, unless our own output is what cannot be read.
    ownProvenance(source, output);
    throw error;
  }
}

function objectionsOf({ status, static: verdict, execution }: Audit): Objection[] {
  // Execution would only repeat what the static check says better.
  if (verdict?.violations.length) {
    return verdict.violations.map((each) => (
      { ...each, reason: describeViolation(each), advice: each.kind === "stale-address" ? STAY_ADVICE : undefined }
    ));
  }
  const notes = status === "failed" ? execution?.failures : execution?.notRun.filter(({ isRequired }) => isRequired);
  return (notes ?? []).map((note) => ({ ...note, reason: describeNote(note) }));
}

function refusalsFor(source: CodeObject, output: Uint8Array, result: Audit): Refusal[] {
  if (result.status === "passed") return [];
  const objections = objectionsOf(result);
  const provenance = ownProvenance(source, output);
  const usersPasses = (provenance?.passes ?? []).filter((name) => !isOurs(name));
  if (result.status === "failed" && usersPasses.length === 0) {
    const shown = objections.slice(0, SHOWN_VIOLATIONS).map(({ reason }) => reason).join("; ");
    throw new InternalError(
      `The rewrite failed verification with ${counted(objections.length, "violation")}: ${shown}`,
    );
  }
  const advice = result.status === "failed"
    ? `Check the code of ${usersPasses.join(" and ")}: borrow scratch registers, and declare other state under changes.`
    : "The emulator cannot judge this. Rewrite without --execute, and give hotswap verify a launch or a step budget.";
  return objections.map(({ kernel = "", address = -1, oldAddress, reason, advice: own }) => {
    const place = oldAddress ?? source.kernels.find(({ name }) => name === kernel)?.entry ?? 0;
    return {
      code: "failed-verification",
      kernel,
      address: place,
      instruction: instructionAt(source, place),
      pass: (provenance && authorOf(provenance, address)) ?? (usersPasses.length === 1 ? usersPasses[0] : undefined),
      reason,
      advice: own ?? advice,
    };
  });
}

function authorOf({ map, passes }: Provenance, address: number): string | undefined {
  const span = map.find(address);
  return span >= 0 && map.kind(span) === SpanKind.Added ? passes[map.pass(span)] : undefined;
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
  return printInstruction(targetFor(object).isa, sectionWords(object, section), (address - section.address) >>> 2);
}
