/**
 * Transpiles an object or a container from bytes to bytes.
 *
 * @module
 */

import { identify } from "../container/identify.ts";
import { notCode } from "../container/open.ts";
import type { NotRaised, RaiseFailure } from "../raise/raise.ts";
import { wholeOf } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import type { Transpiled } from "../transpile/transpile.ts";
import { surveyBytes } from "./survey.ts";
import { requireLaunch, SOURCES, transpileFile, type TranspileSetup } from "./transpile_file.ts";

/** What cannot be opened is a failure, since the result would not be complete. */
export async function transpileBytes(
  bytes: Uint8Array,
  setup: TranspileSetup,
): Promise<Transpiled & { readonly notices: readonly string[] } | NotRaised> {
  const found = await surveyBytes(bytes, SOURCES);
  const { records, output = bytes, notices } = await transpileFile(found, setup);
  if (records.length === 0) {
    throw found.container
      ? new InputError("The file has no gfx1250 code")
      : await notCode(bytes, identify(bytes), notices);
  }
  const placed = <T>(items: readonly T[], member: string | undefined): T[] =>
    items.map((item) => member === undefined ? item : { ...item, member });
  const failures = records.flatMap(({ member, status, reason, failures = [] }) =>
    placed<RaiseFailure>(status === "unopened" ? [{ reason: "unopened-code", detail: reason! }] : failures, member)
  );
  if (failures.length > 0) return { ok: false, failures };
  requireLaunch(records, setup);
  const mended: Record<string, number> = {};
  for (const [rule, count] of records.flatMap((record) => Object.entries(record.mended ?? {}))) {
    mended[rule] = (mended[rule] ?? 0) + count;
  }
  return {
    ok: true,
    bytes: wholeOf(output),
    kernels: records.flatMap(({ kernels = [] }) => kernels),
    mended,
    comparisons: records.flatMap(({ member, comparisons = [] }) => placed(comparisons, member)),
    notices: [...records.flatMap(({ member, reason }) => reason ? [`${member}: ${reason}`] : []), ...notices],
  };
}
