/**
 * `hotswap inspect`: what a code object is, for any AMDGPU processor.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { placeName } from "../lib/toolkit/finding.ts";
import { inspect, type ObjectDescription } from "../lib/toolkit/inspecting.ts";
import { counted, hex, printable } from "../lib/toolkit/text.ts";
import { visitObjects } from "./_cli/objects.ts";
import { print, printJson } from "./_cli/output.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { table } from "./_cli/table.ts";

const EXAMPLES = examples(
  ["hotswap inspect libfoo.so", "Every code object in a library"],
  ["hotswap inspect lib --json | jq -r '.kernels[]? | select(.sgprCount > 100) | .name'", "Kernels short of SGPRs"],
);

export function command(): CommandUnknownOpts {
  return new Command("inspect")
    .description("Show the target, kernels, registers and sizes of code objects, for any AMDGPU processor.")
    .argument("<in...>", "code objects, containers of them, folders, or - for standard input")
    .option("--json", "print one line of JSON for each object, with each kernel's arguments too")
    .addHelpText("after", EXAMPLES)
    .action(async (inputs, { json }) => {
      await visitObjects(inputs, {}, {
        visit: (found) => (json ? printJson : show)(inspect(found)),
        passOver(passed) {
          if (!json && passed.kind === "skipped") print(printable(`${placeName(passed)}: ${passed.reason}`));
        },
      });
    });
}

function show(object: ObjectDescription): void {
  const { kernels, provenance } = object;
  print(printable(`${placeName(object)}: ${object.target}, code object version ${object.version}`));
  print(`  ${object.size} bytes, ${object.codeSize} of them code; ${counted(kernels.length, "kernel")}`);
  if (provenance !== undefined) {
    print(printable(`  Rewritten by the recipe ${provenance.recipe} from SHA-256 ${provenance.sourceHash}`));
  }
  if (kernels.length === 0) return;
  const rows = kernels.map((kernel) => [
    hex(kernel.address),
    kernel.size,
    kernel.sgprCount ?? "?",
    kernel.vgprCount ?? kernel.allocatedVgprs,
    kernel.ldsBytes,
    kernel.usesDynamicStack ? `${kernel.scratchBytes}+` : kernel.scratchBytes,
    kernel.kernargBytes,
    kernel.waveSize,
    printable(kernel.revision ?? "-"),
    printable(kernel.name),
  ]);
  const heading = ["address", "bytes", "SGPRs", "VGPRs", "LDS", "scratch", "kernarg", "wave", "revision", "kernel"];
  for (const line of table([heading, ...rows], "  ")) print(line);
}

if (import.meta.main) await runAlone(command);
