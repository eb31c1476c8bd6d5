/**
 * The parts of the benchmark that make their own objects.
 *
 * @module
 */

import { fileURLToPath } from "node:url";
import { openContainer } from "../../../lib/container/container.ts";
import { generateObject, type Shape } from "./generate.ts";
import { type Bench, cells, measure, printTable } from "./measure.ts";

const LARGE: Shape = { bytes: 17e6, kernels: 45, functions: 0, sites: 80_000 };
const HUGE: Shape = { bytes: 750e6, kernels: 2000, functions: 0, sites: 400_000 };
const BASE: Shape = { bytes: 6e6, kernels: 400, functions: 2000, sites: 8000 };
const MEMBER: Shape = { bytes: 4e6, kernels: 100, functions: 0, sites: 1000 };
const LIBRARY_BYTES = 1e9;
const SMALL_BUNDLE = fileURLToPath(new URL("../../../fixtures/containers/first.hipfb", import.meta.url));
const SMALL_OBJECT = fileURLToPath(new URL("../../../fixtures/kernels/tile.co", import.meta.url));

/** The command that rewrites a new object of this shape. */
function rewriting({ hotswap, scratch }: Bench, shape: Shape): string[] {
  const path = Deno.makeTempFileSync({ dir: scratch, suffix: ".co" });
  Deno.writeFileSync(path, generateObject(shape));
  return [...hotswap, "rewrite", path, "-o", `${scratch}/out.co`];
}

function describe({ bytes, kernels, functions, sites }: Shape): string {
  return `${bytes / 1e6} MB, ${kernels} kernels, ${functions > 0 ? `${functions} functions, ` : ""}${sites} sites`;
}

export function large(bench: Bench): void {
  const command = rewriting(bench, LARGE);
  const env = { XDG_CACHE_HOME: `${bench.scratch}/cache` };
  measure([[...command, "--cache"]], 1, { env });
  const options = [[], ["--placement", "trampoline"], ["--cache"]];
  const runs = measure(options.map((extra) => [...command, ...extra]), 3, { env });
  const names = ["`auto`", "`trampoline`", "a cache hit"];
  printTable(describe(LARGE), ["Rewrite", "Time", "Memory"], runs.map((run, n) => [names[n], ...cells(run)]));
}

export function huge(bench: Bench): void {
  printTable(describe(HUGE), ["Rewrite", "Time", "Memory"], [[
    "`auto`",
    ...cells(measure([rewriting(bench, HUGE)], 1)[0]),
  ]]);
}

export function scaling(bench: Bench): void {
  const factors = ["bytes", "kernels", "functions", "sites"] as const;
  const shapes = [
    BASE,
    ...factors.map((key) => ({ ...BASE, [key]: 10 * BASE[key] })),
    { bytes: 10 * BASE.bytes, kernels: 10 * BASE.kernels, functions: 10 * BASE.functions, sites: 10 * BASE.sites },
  ];
  const commands = shapes.map((shape) => rewriting(bench, shape));
  const columns = ["auto", "trampoline"].map((placement) =>
    measure(commands.map((command) => [...command, "--placement", placement]), 1)
  );
  printTable(
    `Ten times ${describe(BASE)}`,
    ["Ten times the", "Time under `auto`", "Time under `trampoline`"],
    ["code", "kernels", "functions", "sites", "whole object"].map((name, n) => [
      name,
      ...columns.map((runs) => `${(runs[n + 1].seconds / runs[0].seconds).toFixed(1)} times`),
    ]),
  );
}

/** A host object file of a gigabyte: the same bundle again and again, with a generated object in it. */
export async function library({ hotswap, scratch }: Bench): Promise<void> {
  const container = await openContainer(Deno.readFileSync(SMALL_BUNDLE));
  const { path: member } = container.members.find(({ processor }) => processor === "gfx1250")!;
  const { bytes } = container.rebuild(new Map([[member, generateObject(MEMBER)]]));
  const [section, path] = [`${scratch}/section`, `${scratch}/library.o`];
  for (let size = 0; size < LIBRARY_BYTES; size += bytes.length) Deno.writeFileSync(section, bytes, { append: true });
  const format = ["-I", "binary", "-O", "elf64-x86-64", "--rename-section", ".data=.hip_fatbin"];
  measure([["llvm-objcopy-22", ...format, section, path]], 1);
  printTable("A library of 1 GB", ["Command", "Time", "Memory"], [[
    "`inspect`",
    ...cells(measure([[...hotswap, "inspect", path]], 1)[0]),
  ]]);
}

export function startup({ hotswap, scratch }: Bench): void {
  const runs = measure([[...hotswap, "--help"], [...hotswap, "rewrite", SMALL_OBJECT, "-o", `${scratch}/out.co`]], 21);
  printTable("Start-up", ["Command", "Time", "Memory"], [["`--help`", ...cells(runs[0])], [
    "`rewrite tile.co`",
    ...cells(runs[1]),
  ]]);
}
