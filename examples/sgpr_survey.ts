// How crowded are each kernel's SGPRs? hotswap run examples/sgpr_survey.ts FILE_OR_FOLDER
//
// A far jump needs an aligned pair. Where the declared count leaves none above it, only a dead pair will do, and
// "no-pair" counts the instructions at which there is none.
import type { Toolkit } from "hotswap";

export default async (hotswap: Toolkit, [path]: string[]): Promise<void> => {
  console.log("declared\tpeak-live\tfewest-dead-pairs\tno-pair\tkernel\tfile");
  for await (const object of hotswap.openAll(path)) {
    if (!object.processor.startsWith("gfx1250")) continue;
    for (const kernel of object.kernels) {
      let [peak, fewest, stuck] = [0, Infinity, 0];
      for (const instruction of kernel.instructions()) {
        const { before, deadPairs } = hotswap.liveness(instruction);
        peak = Math.max(peak, before.filter((name) => /^s\d/.test(name)).length);
        fewest = Math.min(fewest, deadPairs.length);
        if (deadPairs.length === 0) stuck++;
      }
      // Quoted, so that a name from a file cannot drive the terminal.
      const names = [kernel.name, object.path].map((name) => JSON.stringify(name));
      console.log([kernel.sgprCount ?? "?", peak, fewest, stuck, ...names].join("\t"));
    }
  }
};
