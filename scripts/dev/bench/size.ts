/**
 * How much a rewrite makes objects grow.
 *
 * @module
 */

import { readCodeObject } from "../../../lib/object/read.ts";
import type { CodeObject } from "../../../lib/object/types.ts";
import { rewrite } from "../../../mod.ts";
import { type Bench, printTable } from "./measure.ts";

const MEASURES: Readonly<Record<string, (object: CodeObject) => number>> = {
  "File": ({ bytes }) => bytes.length,
  "Code in the file": ({ codeSections }) => codeSections.reduce((sum, { size }) => sum + size, 0),
  "Memory when loaded": ({ imageEnd }) => imageEnd,
};

type Pair = readonly [before: number, after: number];

/** The median, the largest and the total. */
function growthOf(pairs: readonly Pair[]): string[] {
  const ratios = pairs.map(([before, after]) => after / before).sort((a, b) => a - b);
  const median = (ratios[(ratios.length - 1) >> 1] + ratios[ratios.length >> 1]) / 2;
  const [before, after] = [0, 1].map((side) => pairs.reduce((sum, pair) => sum + pair[side], 0));
  return [median, ratios.at(-1)!, after / before].map((ratio) => ratio.toFixed(2));
}

/** With the default recipe. An object that needs no change counts too. */
export async function size({ files }: Bench): Promise<void> {
  const rows = Object.entries(MEASURES).map(([name, measure]) => ({ name, measure, pairs: [] as Pair[] }));
  for (const path of files) {
    const source = Deno.readFileSync(path);
    const { bytes, refusals } = await rewrite(source);
    if (bytes === undefined) throw new Error(`${path} is refused: ${refusals[0].reason}`);
    const [before, after] = [source, bytes].map((each) => readCodeObject(each));
    for (const { measure, pairs } of rows) pairs.push([measure(before), measure(after)]);
  }
  printTable(
    `Size of ${files.length} rewritten objects, as a multiple of their sources'`,
    ["Of", "Median", "Largest", "In all"],
    rows.map(({ name, pairs }) => [name, ...growthOf(pairs)]),
  );
}
