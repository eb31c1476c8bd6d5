/**
 * Reads a stored baseline.
 *
 * @module
 */

import { z } from "zod";
import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import { Baseline, BASELINE_FORMAT, BASELINE_VERSION } from "./baseline.ts";

const text = z.string();

const baseline = z.object({
  findings: z.array(z.object({
    object: text,
    processor: text,
    kernel: text,
    rule: text,
    severity: z.enum(["error", "warning"]),
    cause: text.optional(),
    instruction: text,
    count: z.number().int().positive(),
  })),
});

/** @throws {InputError} If `bytes`, which come from `path`, are no baseline, or one of another version. */
export function parseBaseline(bytes: Uint8Array, path: string): Baseline {
  const fault = (reason: string): Error => new InputError(printable(`Cannot use the baseline ${path}: ${reason}`));
  let data: { format?: unknown; version?: unknown } | null;
  try {
    data = JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    throw fault("it is not JSON, or is cut short");
  }
  if (data?.format !== BASELINE_FORMAT) throw fault("it is some other file; write one with check --write-baseline");
  if (data.version !== BASELINE_VERSION) {
    throw fault(`it has version ${JSON.stringify(data.version)}, and this hotswap reads version ${BASELINE_VERSION}`);
  }
  const parsed = baseline.safeParse(data);
  if (parsed.success) return new Baseline(parsed.data.findings);
  const [issue] = parsed.error.issues;
  throw fault(`it is damaged at ${issue.path.map(String).join(".")}: ${issue.message}`);
}
