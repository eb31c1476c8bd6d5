/**
 * The parts of the benchmark that use the objects of a folder.
 *
 * @module
 */

import { rmSync } from "node:fs";
import { type Choices, FAR_JUMPS, SGPR_POLICIES } from "../../../lib/layout/choices.ts";
import { DEFAULT_PASSES } from "../../../lib/passes/list.ts";
import { uniformPlan } from "../../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../../lib/rewrite/rewrite.ts";
import { recipeFor } from "./borrowing.ts";
import { distinctShare, withRenamedVgprs } from "./distinct.ts";
import { type Bench, cells, measure, type Measurement, printTable } from "./measure.ts";

const BULK_BYTES = 20e6;
const ROUNDS = 3;

function totalBytes(files: readonly string[]): number {
  return files.reduce((bytes, file) => bytes + Deno.statSync(file).size, 0);
}

/** `variant` gives the bytes of a file's `n`th copy. */
function compareWithObjdump(
  { hotswap, files, scratch }: Bench,
  copies: number,
  jobCounts: readonly number[],
  variant: (bytes: Uint8Array, n: number) => Uint8Array = (bytes) => bytes,
): void {
  const input = Deno.makeTempDirSync({ dir: scratch });
  const output = `${input}.out`;
  const paths = Array.from({ length: copies * files.length }, (_, n) => `${input}/${n}.co`);
  paths.forEach((path, n) =>
    Deno.writeFileSync(path, variant(Deno.readFileSync(files[n % files.length]), Math.floor(n / files.length)))
  );
  const rewrite = (
    jobs: number,
  ): string[] => [...hotswap, "rewrite", input, "--out-dir", output, "--no-dedup", "--jobs", `${jobs}`];
  const runs = measure([["llvm-objdump-22", "-d", ...paths], ...jobCounts.map(rewrite)], ROUNDS, {
    before: () => rmSync(output, { recursive: true, force: true }),
  });
  printSpeeds(paths, jobCounts.map((jobs) => `\`rewrite --jobs ${jobs}\``), runs);
}

/** The first run is `llvm-objdump`'s. */
function printSpeeds(paths: readonly string[], labels: readonly string[], runs: readonly Measurement[]): void {
  const distinct = `${(100 * distinctShare(paths)).toFixed(1)}% of the instructions distinct`;
  printTable(
    `${paths.length} objects, ${(totalBytes(paths) / 1e6).toFixed(1)} MB, ${distinct}`,
    ["Command", "Time", "Memory", "Speed"],
    ["`llvm-objdump-22 -d`", ...labels]
      .map((label, n) => [label, ...cells(runs[n]), (runs[0].seconds / runs[n].seconds).toFixed(1)]),
  );
}

export function speed(bench: Bench): void {
  compareWithObjdump(bench, 1, [1]);
}

function copiesFor({ files }: Bench): number {
  return Math.ceil(BULK_BYTES / totalBytes(files));
}

/** The objects, and copies of them that each use other VGPRs. */
export function bulk(bench: Bench): void {
  compareWithObjdump(bench, copiesFor(bench), [1, 2], (bytes, n) => n === 0 ? bytes : withRenamedVgprs(bytes, n));
}

export function copies(bench: Bench): void {
  compareWithObjdump(bench, copiesFor(bench), [1]);
}

/** `check`, and a pass with a scratch SGPR after every barrier. */
export function cdnaSpeed({ hotswap, files, scratch }: Bench): void {
  const input = Deno.makeTempDirSync({ dir: scratch });
  const [output, recipe] = [`${input}.out`, `${input}.json`];
  const paths = files.map((_, n) => `${input}/${n}.co`);
  paths.forEach((path, n) => Deno.copyFileSync(files[n], path));
  Deno.writeTextFileSync(recipe, JSON.stringify(recipeFor("sgpr")));
  const options = { check: [], rewrite: ["--recipe", recipe, "--out-dir", output, "--no-dedup"] };
  const rows = Object.entries(options).flatMap(([name, own]) =>
    ["1", "2"].map((jobs) => ({
      label: `\`${name} --jobs ${jobs}\``,
      command: [...hotswap, name, input, ...own, "--jobs", jobs],
      // Shipped code has findings. A refused rewrite would skip most of the work, so that must not pass.
      worst: name === "check" ? 1 : 0,
    }))
  );
  const runs = measure([["llvm-objdump-22", "-d", ...paths], ...rows.map(({ command }) => command)], 1, {
    before: () => rmSync(output, { recursive: true, force: true }),
    worst: [0, ...rows.map(({ worst }) => worst)],
  });
  printSpeeds(paths, rows.map(({ label }) => label), runs);
}

/** How many objects rewrite and verify under each set of choices. */
export async function choices({ files }: Bench): Promise<void> {
  const layouts: Pick<Choices, "placement" | "farJump">[] = [
    { placement: "auto", farJump: "auto" },
    { placement: "relocate", farJump: "auto" },
    ...FAR_JUMPS.map((farJump) => ({ placement: "trampoline" as const, farJump })),
  ];
  const rows: (string | number)[][] = [];
  for (const layout of layouts) {
    const row: (string | number)[] = [`\`${layout.placement}\``, `\`${layout.farJump}\``];
    for (const sgprPolicy of SGPR_POLICIES) {
      const plan = uniformPlan(DEFAULT_PASSES, { ...layout, sgprPolicy });
      let done = 0;
      for (const file of files) {
        if ((await rewriteObject(Deno.readFileSync(file), plan, { listsSites: false })).status !== "refused") done++;
      }
      row.push(done);
    }
    rows.push(row);
  }
  const heads = ["Placement", "Far jump", ...SGPR_POLICIES.map((policy) => `\`${policy}\``)];
  printTable(`Objects of ${files.length} that rewrite and verify`, heads, rows);
}
