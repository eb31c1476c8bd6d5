/**
 * ISA names, and what a rewrite from one to another has to do.
 *
 * @module
 */

import { InputError } from "../../support/errors.ts";
import { printable } from "../../support/text.ts";
import type { Conversion, Steppings } from "../target.ts";

export const STRICT_PROCESSOR = "gfx1250-strict";
export const DEFAULT_SOURCE = "gfx1250-b0";
export const DEFAULT_TARGET = "gfx1250-a0";

const STEPPING_FEATURE = "gfx1250-b0-specific";
const ISA_NAME = /^(?:amdgcn-amd-amdhsa--)?(gfx[0-9a-f]+)(?:-(a0|b0|strict))?((?::[a-z0-9-]+[+-])*)$/;

export interface IsaName {
  /** `gfx1250`, for `gfx1250-strict` too. */
  readonly processor: string;
  /** Undefined if the name does not say. */
  readonly stepping: "A0" | "B0" | undefined;
  /** Whether it is `gfx1250-strict`: A0 under a machine number of its own. */
  readonly isStrict: boolean;
}

export const STEPPINGS: Steppings = {
  defaultSource: DEFAULT_SOURCE,
  defaultTarget: DEFAULT_TARGET,
  check: parseIsaName,
  conversion: (from, to) => conversionBetween(parseIsaName(from), parseIsaName(to)),
};

/** Reads `gfx1250-b0`, `gfx1250-a0`, `gfx1250-strict`, or comgr's `amdgcn-amd-amdhsa--gfx1250:gfx1250-b0-specific+`. */
export function parseIsaName(text: string): IsaName {
  const invalid = (cause: string): InputError => new InputError(`"${printable(text)}" ${cause}`);
  const [, processor, suffix, features] = ISA_NAME.exec(text.trim().toLowerCase().replaceAll("_", "-")) ?? [];
  if (processor === undefined) {
    throw invalid(`is no ISA name: use gfx1250-b0, gfx1250-a0, gfx1250-strict or amdgcn-amd-amdhsa--gfx1250`);
  }
  if (!/^gfx125[0-9a-f]$/.test(processor)) throw invalid("is not a gfx125x processor, the only kind with steppings");
  const steppings = features.split(":").filter((feature) => feature.slice(0, -1) === STEPPING_FEATURE)
    .map((feature): IsaName["stepping"] => feature.endsWith("+") ? "B0" : "A0");
  if (suffix !== undefined) steppings.push(suffix === "b0" ? "B0" : "A0");
  if (steppings.length > 1) throw invalid("gives the stepping twice");
  if (steppings.length > 0 && processor !== "gfx1250") throw invalid("gives a stepping, which only gfx1250 has");
  return { processor, stepping: steppings[0], isStrict: suffix === "strict" };
}

/** An unmarked source is B0, and an unmarked target is A0. */
export function conversionBetween(source: IsaName, target: IsaName): Conversion {
  if (source.processor !== target.processor) {
    throw new InputError(`Cannot rewrite ${source.processor} code for ${target.processor}: the processors must match`);
  }
  const hasSteppings = source.processor === "gfx1250";
  const targetsB0 = target.stepping === "B0";
  const fixesErrata = hasSteppings && source.stepping !== "A0" && !targetsB0;
  const isRenamed = target.isStrict && !source.isStrict;
  return {
    fixesErrata,
    targetsA0: fixesErrata || isRenamed,
    targetsB0,
    processor: isRenamed ? STRICT_PROCESSOR : undefined,
  };
}
