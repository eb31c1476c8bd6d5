// Counts instructions by operation: hotswap run examples/histogram.ts FILE_OR_FOLDER...
import type { Toolkit } from "hotswap";

export default async (hotswap: Toolkit, paths: string[]): Promise<void> => {
  const counts = new Map<string, number>();
  for (const path of paths) {
    for await (const object of hotswap.openAll(path)) {
      if (!object.processor.startsWith("gfx1250")) continue;
      for (const code of object.functions) {
        for (const { name } of code.instructions()) counts.set(name, (counts.get(name) ?? 0) + 1);
      }
    }
  }
  for (const [name, count] of [...counts].sort((a, b) => b[1] - a[1])) console.log(`${count}\t${name}`);
};
