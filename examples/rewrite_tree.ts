// Makes a tree of host libraries fit for A0: hotswap run examples/rewrite_tree.ts FOLDER NEW_FOLDER
import type { Toolkit } from "hotswap";

export default async (hotswap: Toolkit, [folder, outDir]: string[]): Promise<number> => {
  const { totals, failures } = await hotswap.rewriteFiles(folder, { outDir });
  for (const [status, count] of totals.statuses) console.log(count, status);
  for (const { path } of failures) console.error(`Not fit for A0: ${hotswap.printable(path)}`);
  return failures.length === 0 ? 0 : 1;
};
