// Draws control flow: hotswap run examples/cfg_dot.ts FILE [KERNEL_GLOB] | dot -Tsvg > graph.svg
import type { Toolkit } from "hotswap";

export default async (hotswap: Toolkit, [path, name = "*"]: string[]): Promise<number> => {
  const kernels = (await hotswap.open(path)).select({ name });
  if (kernels.length === 0) {
    console.error(`No kernel matches ${name}`);
    return 2;
  }
  for (const kernel of kernels) {
    console.log(`digraph ${JSON.stringify(kernel.name)} {\n  node [shape=box fontname=monospace]`);
    for (const { address, instructions, successors } of kernel.blocks) {
      const lines = [`0x${address.toString(16)}:`, ...instructions.map((instruction) => instruction.text())];
      console.log(`  b${address} [label="${lines.join("\\l")}\\l"]`);
      for (const successor of successors) console.log(`  b${address} -> b${successor.address}`);
    }
    console.log("}");
  }
  return 0;
};
