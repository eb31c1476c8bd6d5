/**
 * The part of the benchmark that raises AITER's gfx1250 objects for each target, and runs those whose answers are known
 * after transpiling them for gfx1250 again.
 *
 * @module
 */

import { describeFault } from "../../../lib/emulate/fault.ts";
import { describeRaiseFailure, raiseToIR } from "../../../lib/raise/raise.ts";
import { transpile } from "../../../mod.ts";
import { PRODUCTION_KERNELS } from "./answers/kernels.ts";
import type { ProductionKernel } from "./answers/problem.ts";
import { solve } from "./answers/solve.ts";
import { type Bench, printTable } from "./measure.ts";

const SOURCE = "gfx1250";

/** Sets the exit status to 1 if an object does not raise for gfx1250. */
export function raising({ files }: Bench): void {
  const rows = [SOURCE, "gfx1201", "gfx942", "gfx950"].map((to) => {
    const failures = files.flatMap((path) => {
      const result = raiseToIR(Deno.readFileSync(path), { to });
      return result.ok ? [] : [result.failures[0].detail.replace(/\b\d+ bytes/, "more bytes")];
    });
    if (to === SOURCE && failures.length > 0) Deno.exitCode = 1;
    const causes = Array.from(Map.groupBy(failures, String), ([cause, { length }]) => `${length}: ${cause}`);
    return [to, `${files.length - failures.length} of ${files.length}`, causes.join("; ")];
  });
  printTable("Raising", ["Target", "Objects raised", "The rest"], rows);
}

function judge(kernel: ProductionKernel, source: Uint8Array, output: Uint8Array): string[] {
  const problem = kernel.build();
  const [before, after] = [source, output].map((bytes) => solve(problem, bytes, { findHazards: false }));
  const { fault, wrong, answers, instructions } = after;
  if (!fault && wrong === 0) return [`${answers} right`, (instructions / before.instructions).toFixed(2)];
  Deno.exitCode = 1;
  return [`FAILED: ${fault ? describeFault(fault) : `${wrong} wrong`}`, ""];
}

/** Sets the exit status to 1 if one is refused or wrong, or if the folder has none of them. */
export async function roundTrip({ files }: Bench): Promise<void> {
  const rows: string[][] = [];
  for (const [file, kernels] of Map.groupBy(PRODUCTION_KERNELS, ({ file }) => file)) {
    const path = files.find((each) => `/${each}`.endsWith(`/${file}`));
    if (path === undefined) continue;
    const source = Deno.readFileSync(path), start = performance.now();
    const result = await transpile(source, { to: SOURCE });
    const time = `${((performance.now() - start) / 1000).toFixed(0)} s`;
    if (!result.ok) Deno.exitCode = 1;
    for (const kernel of kernels) {
      const cells = result.ok
        ? judge(kernel, source, result.bytes)
        : [`FAILED: ${describeRaiseFailure(result.failures[0])}`, ""];
      rows.push([`\`${file}\``, kernel.shape, time, ...cells]);
    }
  }
  if (rows.length === 0) Deno.exitCode = 1;
  const title = `Round trip: ${rows.length} of ${PRODUCTION_KERNELS.length} launches`;
  printTable(title, ["Object", "Shape", "Transpiling", "Answers", "Instructions, to the source's"], rows);
}
