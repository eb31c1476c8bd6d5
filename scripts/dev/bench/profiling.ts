/**
 * How many objects take counters, whether those count right, and what they cost.
 *
 * @module
 */

import { describeFault } from "../../../lib/emulate/fault.ts";
import { sniffProcessor } from "../../../lib/object/read.ts";
import { entryOf } from "../../../lib/support/cached.ts";
import { verifyByExecution } from "../../../lib/verify/execute/execute.ts";
import { type Profile, profile, type ProfileOptions } from "../../../mod.ts";
import { CDNA_KERNELS, PRODUCTION_KERNELS } from "./answers/kernels.ts";
import type { ProductionKernel } from "./answers/problem.ts";
import { type Marks, solve } from "./answers/solve.ts";
import { type Bench, printTable, sampleOf } from "./measure.ts";
import { profileAfter, Visits } from "./visits.ts";

/** Of the objects, this many also have their sites executed. */
const EXECUTED = 100;
const VARIANTS: Readonly<Record<string, ProfileOptions>> = {
  "Counts": {},
  "`--lanes --ticks`": { lanes: true, ticks: true },
};

function failed(text: string): string {
  Deno.exitCode = 1;
  return `FAILED: ${text}`;
}

/** Adds counters to every object. */
export async function profiling({ files }: Bench): Promise<void> {
  const executed = new Set(sampleOf(files, EXECUTED));
  const rows: (string | number)[][] = [];
  const causes = new Map<string, Set<string>>();
  for (const [variant, options] of Object.entries(VARIANTS)) {
    const totals = new Map<string, { objects: number; profiled: number; sites: number; run: number }>();
    for (const path of files) {
      const note = (cause: string): unknown => entryOf(causes, `${variant}: ${cause}`, () => new Set()).add(path);
      const source = Deno.readFileSync(path);
      const total = entryOf(totals, sniffProcessor(source)!, () => ({ objects: 0, profiled: 0, sites: 0, run: 0 }));
      const { status, bytes, siteCounts, refusals } = await profile(source, options);
      total.objects++;
      for (const { code, reason } of refusals) note(`\`${code}\`, ${reason}`);
      if (status === "unchanged") note("it has no code");
      if (status !== "rewritten") continue;
      total.profiled++;
      total.sites += siteCounts.profile;
      if (!executed.has(path)) continue;
      const execution = verifyByExecution(source, bytes!, { stepBudget: 1 });
      total.run += execution.sites.executed;
      for (const { reason } of execution.failures) note(failed(reason));
      for (const { reason, subject } of execution.notRun) if (subject !== "kernel") note(`not run, ${reason}`);
    }
    for (const [processor, { objects, profiled, sites, run }] of totals) {
      rows.push([variant, processor, `${profiled} of ${objects}`, sites, run]);
    }
  }
  printTable("Counters", ["Options", "Processor", "Profiled", "Sites", `Executed, in ${executed.size} objects`], rows);
  printTable(
    "Failures",
    ["Cause", "Objects", "First"],
    [...causes].map(([cause, all]) => [cause, all.size, [...all][0]]),
  );
}

function faultIn({ fault, wrong, hazards }: Marks, original: Marks): string | undefined {
  if (fault !== undefined) return describeFault(fault);
  const added = hazards.find(({ rule }) => !original.hazards.some((old) => old.rule === rule));
  return wrong > 0 ? `${wrong} wrong answers` : added && `it breaks ${added.rule}`;
}

async function judge(kernel: ProductionKernel, shipped: Uint8Array): Promise<(string | number)[]> {
  const [problem, visits] = [kernel.build(), new Visits()];
  const original = solve(problem, shipped, { trace: visits.trace });
  const overheads: string[] = [];
  let counts: Profile = { blocks: [] };
  for (const options of Object.values(VARIANTS)) {
    const { bytes } = await profile(shipped, options);
    const marks = bytes && solve(problem, bytes, { onEnd: (launch) => counts = profileAfter(launch) });
    const fault = marks ? faultIn(marks, original) ?? visits.mismatch(counts) : "it is refused";
    overheads.push(fault ? failed(fault) : `${(100 * (marks!.instructions / original.instructions - 1)).toFixed(1)}%`);
  }
  const entered = counts.blocks.filter(({ count }) => count > 0).length;
  return [`${entered} of ${counts.blocks.length}`, original.instructions, ...overheads];
}

/** Runs the kernels whose answers are known. A cell has a figure only if the answers and the counts are right. */
export async function profiledAnswers({ files }: Bench): Promise<void> {
  const rows: (string | number)[][] = [];
  for (const kernel of [...PRODUCTION_KERNELS, ...CDNA_KERNELS]) {
    const path = files.find((each) => `/${each}`.endsWith(`/${kernel.file}`));
    const cells = path ? await judge(kernel, Deno.readFileSync(path)) : [failed("the folder does not have it")];
    rows.push([`\`${kernel.file}\``, kernel.shape, ...cells]);
  }
  const heads = ["Object", "Shape", "Blocks entered", "Instructions", ...Object.keys(VARIANTS)];
  printTable("Instructions that counters add", heads, rows);
}
