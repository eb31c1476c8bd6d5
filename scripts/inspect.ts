/**
 * `hotswap inspect`: what a code object is, and what its kernels cost.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { InputError } from "../lib/toolkit/errors.ts";
import { placeName } from "../lib/toolkit/finding.ts";
import { type Cost, inspect, type KernelDescription, type ObjectDescription } from "../lib/toolkit/inspecting.ts";
import { demangle } from "../lib/toolkit/names.ts";
import { counted, hex, printable } from "../lib/toolkit/text.ts";
import { visitObjects } from "./_cli/objects.ts";
import { print, printJson } from "./_cli/output.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { table } from "./_cli/table.ts";

const EXAMPLES = examples(
  ["hotswap inspect libfoo.so", "Every code object in a library"],
  ["hotswap inspect libfoo.so --kernel 'ck::*gemm*'", "Live registers and loops of some kernels"],
  ["hotswap inspect lib --json | jq -r '.kernels[]? | select(.sgprCount > 100) | .name'", "Kernels short of SGPRs"],
);
/** Beyond this, reading the code can take seconds. */
const SMALL_OBJECT_BYTES = 1 << 20;
const LIMITS = { vgprs: "VGPRs", sgprs: "SGPRs", lds: "LDS", workgroups: "workgroups" } as const;

export function command(): CommandUnknownOpts {
  return new Command("inspect")
    .description(
      "Show the target, kernels, registers, spills and occupancy of code objects. For an object of up to 1 MiB that is " +
        "named on its own, and for the kernels of --kernel, also read the code: live registers, and the " +
        "instruction mix of each loop.",
    )
    .argument("<in...>", "code objects, containers of them, folders, or - for standard input")
    .option("--kernel <glob>", "only these kernels, by their real or demangled names")
    .option("--code", "read the code in containers, folders and large objects too")
    .option("--no-code", "read no code")
    .option("--json", "print one line of JSON for each object, with each kernel's arguments too")
    .addHelpText("after", EXAMPLES)
    .action(async (inputs, { kernel, code, json }) => {
      let [objects, shown, isAnyUnread] = [0, 0, false];
      await visitObjects(inputs, {}, {
        visit(found) {
          const isNamed = found.member === undefined && inputs.includes(found.path);
          const readsCode = code ?? (kernel !== undefined || (isNamed && found.bytes.length <= SMALL_OBJECT_BYTES));
          const object = inspect(found, { kernel, code: readsCode });
          objects++;
          if (kernel !== undefined && object.kernels.length === 0) return;
          shown++;
          isAnyUnread ||= !readsCode && object.kernels.some(({ occupancy }) => occupancy !== undefined);
          (json ? printJson : show)(object);
        },
        passOver(passed) {
          if (json || kernel !== undefined || passed.kind !== "skipped") return;
          print(printable(`${placeName(passed)}: ${passed.reason}`));
        },
      });
      if (isAnyUnread && code === undefined && !json) print("For live registers and loops, give --kernel or --code.");
      if (objects > 0 && shown === 0) throw new InputError(printable(`No kernel is named ${kernel}`));
    });
}

function show(object: ObjectDescription): void {
  const { kernels, provenance } = object;
  print(printable(`${placeName(object)}: ${object.target}, code object version ${object.version}`));
  print(`  ${object.size} bytes, ${object.codeSize} of them code; ${counted(object.kernelCount, "kernel")}`);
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
    spillsText(kernel),
    kernel.occupancy === undefined ? "?" : `${kernel.occupancy.waves}/${kernel.occupancy.mostWaves}`,
    limitsText(kernel) || "-",
    printable(demangle(kernel.name)),
  ]);
  const sizes = ["address", "bytes", "SGPRs", "VGPRs", "LDS", "scratch", "kernarg", "wave", "revision"];
  for (const line of table([[...sizes, "spills", "occupancy", "limit", "kernel"], ...rows], "  ")) print(line);
  for (const kernel of kernels) showCode(kernel);
}

function spillsText({ sgprSpills, vgprSpills }: KernelDescription): string {
  if (sgprSpills === undefined && vgprSpills === undefined) return "?";
  return [...sgprSpills ? [`${sgprSpills}s`] : [], ...vgprSpills ? [`${vgprSpills}v`] : []].join("+") || "0";
}

function limitsText({ occupancy }: KernelDescription): string {
  return occupancy?.limitedBy.map((limit) => LIMITS[limit]).join("+") ?? "";
}

function showCode({ name, cost, problem, occupancy }: KernelDescription): void {
  if (cost === undefined && problem === undefined) return;
  print();
  if (cost === undefined) return print(printable(`  ${demangle(name)}: its code cannot be followed: ${problem}`));
  const isOnlyLimit = occupancy?.vgprsForMore !== undefined && occupancy.limitedBy.length === 1;
  const advice = isOnlyLimit ? `: with ${occupancy.vgprsForMore} VGPRs, a SIMD would hold more waves` : "";
  print(printable(`  ${demangle(name)}${advice}`));
  const countsOf = ({ mix, scratchAccesses = 0, calls }: Cost): Record<string, number> => ({
    ...mix,
    scratch: scratchAccesses,
    calls,
  });
  const columns = Object.entries(countsOf(cost)).filter(([, count]) => count > 0).map(([column]) => column);
  const row = (place: string, part: Cost): (string | number)[] => {
    const counts = countsOf(part);
    return [place, part.liveSgprs, part.liveVgprs, part.instructions, ...columns.map((column) => counts[column])];
  };
  const rows = cost.loops.map((loop) =>
    row(`${"  ".repeat(Math.min(loop.depth, 10) - 1)}loop ${hex(loop.address)}`, loop)
  );
  const heading = ["", "live SGPRs", "live VGPRs", "instructions", ...columns];
  for (const line of table([heading, row("all", cost), ...rows], "    ")) print(line);
}

if (import.meta.main) await runAlone(command);
