/**
 * How often a pass gets its scratch register in CDNA code, most of which holds every register that it can have.
 *
 * @module
 */

import type { Choices } from "../../../lib/layout/choices.ts";
import { entryOf } from "../../../lib/support/cached.ts";
import { verifyByExecution } from "../../../lib/verify/execute/execute.ts";
import { type RecipeSpec, rewrite } from "../../../mod.ts";
import { type Bench, printTable, sampleOf } from "./measure.ts";

export const BORROWING_PROCESSORS: readonly string[] = ["gfx90a", "gfx942", "gfx950"];

/** Of the objects, this many also have their sites and routes executed. */
const EXECUTED = 200;
const PLACEMENTS: readonly Choices["placement"][] = ["auto", "trampoline"];
const WRITES = { sgpr: "s_mov_b32 $t, 0x7fc0dead", vgpr: "v_mov_b32 $t, 0x7fc0dead" };

export function recipeFor(file: keyof typeof WRITES): RecipeSpec {
  return {
    version: 1,
    processor: [...BORROWING_PROCESSORS],
    passes: ["scribble"],
    define: { scribble: { match: "s_barrier", scratch: { t: file }, after: WRITES[file] } },
  };
}

class Tally {
  readonly #counts = new Map<string, number>();

  add(key: string, count: number = 1): void {
    this.#counts.set(key, (this.#counts.get(key) ?? 0) + count);
  }

  toString(): string {
    return [...this.#counts].sort(([, a], [, b]) => b - a).map(([key, count]) => `${count} ${key}`).join(", ");
  }
}

/** Overwrites a scratch register after every barrier. */
export async function borrowing({ files }: Bench): Promise<void> {
  const executed = new Set(sampleOf(files, EXECUTED));
  const rows: string[][] = [];
  const causes = new Map<string, string[]>();
  for (const file of ["sgpr", "vgpr"] as const) {
    for (const placement of PLACEMENTS) {
      const recipe = recipeFor(file);
      const [objects, sources, runs] = [new Tally(), new Tally(), new Tally()];
      const note = (cause: string, path: string): number =>
        entryOf(causes, `${file}, ${placement}: ${cause}`, () => []).push(path);
      const start = performance.now();
      for (const path of files) {
        const source = Deno.readFileSync(path);
        const { status, bytes, sites, refusals } = await rewrite(source, { recipe, placement });
        objects.add(status);
        for (const cause of new Set(refusals.map(({ code, reason }) => `\`${code}\`, ${reason}`))) note(cause, path);
        for (const { use, source } of sites.flatMap(({ borrowed }) => borrowed)) {
          if (use === "scratch") sources.add(source);
        }
        if (status !== "rewritten" || !executed.has(path)) continue;
        // Whole kernels would take most of the time, and the part `answers` runs those.
        const execution = verifyByExecution(source, bytes!, { stepBudget: 1 });
        runs.add("sites", execution.sites.executed);
        runs.add("routes", execution.routes.executed);
        for (const { reason } of execution.failures) note(`differs, ${reason}`, path);
        for (const { reason, subject } of execution.notRun) if (subject !== "kernel") note(`not run, ${reason}`, path);
      }
      const seconds = `${((performance.now() - start) / 1000).toFixed(0)} s`;
      rows.push([file.toUpperCase(), `\`${placement}\``, `${objects}`, `${sources}`, `${runs}`, seconds]);
    }
  }
  const heads = ["Scratch", "Placement", "Objects", "Loans", `Executed, in ${executed.size} objects`, "Time"];
  printTable(`A scratch register after every barrier, in ${files.length} objects`, heads, rows);
  printTable(
    "Failures",
    ["Cause", "Objects", "First"],
    [...causes].map(([cause, all]) => [cause, new Set(all).size, all[0]]),
  );
}
