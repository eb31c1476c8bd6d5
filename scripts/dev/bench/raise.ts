/**
 * Measures the transpiler: how many instructions it adds to the source's and to a native build's, and how raising grows with a kernel's size.
 *
 * @module
 */

import { cpuUsage } from "node:process";
import { fileURLToPath } from "node:url";
import { assemble } from "../../../lib/isa/assemble.ts";
import { gfx1250 } from "../../../lib/isa/gfx12/gfx1250.ts";
import { describeRaiseFailure, type RaiseOptions, raiseToIR } from "../../../lib/raise/raise.ts";
import { buildObject } from "../../../lib/object/build.ts";
import { casesIn, KERNEL_OBJECTS, runCase } from "../kernel_cases/catalogue.ts";
import { findLlvm } from "../../../lib/transpile/llvm.ts";
import { transpile } from "../../../lib/transpile/transpile.ts";
import { NATIVE_CASES, NATIVE_TARGETS, ratiosToNative } from "./native.ts";

export interface RoundTrip {
  readonly kernels: number;
  /** Of executed instructions, the output's over the original's. */
  readonly median: number;
  readonly lowest: number;
  readonly highest: number;
  readonly byKernel: Readonly<Record<string, number>>;
}

/**
 * Runs each fixture kernel's `-O2` build, and its transpiled form, in the emulator. Kernels with matrix,
 * tensor or indirect-call instructions are left out, as are the two that exist to be large.
 */
export async function measureRoundTrip(target: RaiseOptions & { to: string } = { to: "gfx1250" }): Promise<RoundTrip> {
  const llvm = await findLlvm(), byKernel: Record<string, number> = {};
  const leftOut = ["matrix", "tensor", "indirect-call", "large", ...target.to === "gfx1250" ? [] : ["cluster"]];
  for (const path of KERNEL_OBJECTS) {
    const cases = casesIn(path).filter(({ objects, tags }) =>
      objects[0] === path && !tags.some((tag) => leftOut.includes(tag))
    );
    if (cases.length === 0) continue;
    const source = Deno.readFileSync(path);
    const result = await transpile(source, { ...target, kernels: cases.map(({ kernel }) => kernel) }, llvm);
    if (!result.ok) throw new Error(describeRaiseFailure(result.failures[0]));
    for (const testCase of cases) {
      const [before, after] = [source, result.bytes].map((bytes) => runCase(bytes, testCase));
      if (after.failure) throw new Error(`Cannot measure a wrong kernel: ${after.failure}`);
      byKernel[testCase.kernel] = after.instructions / before.instructions;
    }
  }
  return summarise(byKernel);
}

function summarise(byKernel: Readonly<Record<string, number>>): RoundTrip {
  const ratios = Object.values(byKernel).sort((a, b) => a - b), { length } = ratios;
  const median = (ratios[length - 1 >> 1] + ratios[length >> 1]) / 2;
  return { kernels: length, median, lowest: ratios[0], highest: ratios[length - 1], byKernel };
}

export interface RaisingCost {
  readonly instructions: number;
  /** Of processor time, which other work disturbs less: the best of several runs, decoding included. */
  readonly milliseconds: number;
  /** How far the first run raised the process's peak resident memory. */
  readonly peakBytes: number;
  readonly irBytes: number;
}

export interface RaisingGrowth {
  readonly usual: RaisingCost;
  readonly tenfold: RaisingCost;
}

/** Instructions in a large production kernel. */
const USUAL_INSTRUCTIONS = 5000;
const ROUNDS = 4;

/** A divergent `if`, a barrier and a divergent loop, on registers that change from one part to the next. */
function part(n: number): string[] {
  const [x, y, z] = [0, 7, 19].map((offset) => `v${8 + (n + offset) % 48}`);
  const wordsOf = (lines: string[]): number => assemble(gfx1250(), lines.join("\n")).length;
  const guarded = [
    `global_load_b32 ${z}, v0, s[4:5] offset:${4 * n} scale_offset`,
    `v_fma_f32 ${x}, ${z}, ${y}, ${x}`,
    `v_mad_u32 ${y}, ${x}, s10, ${z}`,
    `ds_store_b32 v1, ${y}`,
  ];
  const loop = [
    `v_lshrrev_b32 ${z}, 1, ${z}`,
    `v_add_nc_u32 ${x}, ${z}, ${x}`,
    `v_cmp_eq_u32 vcc_lo, 0, ${z}`,
    "s_or_b32 s9, vcc_lo, s9",
    "s_and_not1_b32 exec_lo, exec_lo, s9",
  ];
  return [
    ["s_mov_b32 s8, exec_lo", `v_cmpx_lt_u32 ${x}, ${y}`, `s_cbranch_execz ${wordsOf(guarded)}`, ...guarded],
    ["s_or_b32 exec_lo, exec_lo, s8", "s_barrier_signal -1", "s_barrier_wait -1"],
    ["s_mov_b32 s9, 0", ...loop, `s_cbranch_execnz ${-1 - wordsOf(loop)}`, "s_mov_b32 exec_lo, s8"],
    ["s_add_co_i32 s10, s10, s11", `global_store_b32 v0, ${x}, s[6:7] offset:${4 * n} scale_offset`],
  ].flat();
}

function generateKernel(instructions: number): Uint8Array {
  const body = Array.from({ length: Math.round(instructions / part(0).length) }, (_, n) => part(n)).flat();
  const lines = ["s_load_b256 s[4:11], s[0:1], 0", "v_lshlrev_b32 v1, 2, v0", ...body, "s_endpgm"];
  const kernel = { name: "k", vgprCount: 64, ldsBytes: 1024, kernargBytes: 32 };
  return buildObject({ code: assemble(gfx1250(), lines.join("\n")), kernels: [kernel] });
}

function raise(bytes: Uint8Array): number {
  const result = raiseToIR(bytes);
  if (!result.ok) throw new Error(describeRaiseFailure(result.failures[0]));
  return result.ir.length;
}

/** Linux keeps the peak, in kilobytes. */
function peakResidentBytes(): number {
  return 1024 * Number(/VmHWM:\s*(\d+)/.exec(Deno.readTextFileSync("/proc/self/status"))![1]);
}

/** Runs in a process of its own, which has done nothing large before. */
function measureHere(bytes: Uint8Array): Omit<RaisingCost, "instructions"> {
  raise(generateKernel(100));
  const before = peakResidentBytes(), irBytes = raise(bytes), peakBytes = peakResidentBytes() - before;
  let milliseconds = Infinity;
  for (let round = 0; round < ROUNDS; round++) {
    const start = cpuUsage();
    raise(bytes);
    const { user, system } = cpuUsage(start);
    milliseconds = Math.min(milliseconds, (user + system) / 1000);
  }
  return { milliseconds, peakBytes, irBytes };
}

async function costOf(instructions: number): Promise<RaisingCost> {
  const path = await Deno.makeTempFile({ prefix: "hotswap-bench-" });
  try {
    await Deno.writeFile(path, generateKernel(instructions));
    const config = fileURLToPath(new URL("../../../deno.json", import.meta.url));
    const args = ["run", "--allow-all", `--config=${config}`, fileURLToPath(import.meta.url), "--cost", path];
    const { success, stdout } = await new Deno.Command(Deno.execPath(), { args, stderr: "inherit" }).output();
    if (!success) throw new Error("Cannot measure raising");
    return { instructions, ...JSON.parse(new TextDecoder().decode(stdout)) };
  } finally {
    await Deno.remove(path);
  }
}

/** Raises one generated kernel of the usual size, and one ten times as large, for every target at once. */
export async function measureRaisingGrowth(usual: number = USUAL_INSTRUCTIONS): Promise<RaisingGrowth> {
  return { usual: await costOf(usual), tenfold: await costOf(10 * usual) };
}

function print(label: object, { byKernel, ...figures }: RoundTrip): void {
  console.log(label, figures, Object.keys(byKernel).find((kernel) => byKernel[kernel] === figures.highest));
}

if (import.meta.main && Deno.args[0] === "--cost") {
  console.log(JSON.stringify(measureHere(Deno.readFileSync(Deno.args[1]))));
} else if (import.meta.main) {
  console.log(await measureRaisingGrowth());
  for (
    const target of [{ to: "gfx1250" }, { to: "gfx1201" }, { to: "gfx1201", waveSize: 64 as const }, { to: "gfx942" }]
  ) {
    print(target, await measureRoundTrip(target));
  }
  for (const target of NATIVE_TARGETS) {
    for (const [kind, cases] of Object.entries(NATIVE_CASES)) {
      print({ against: `native ${target.processor}`, kind }, summarise(await ratiosToNative(cases, target)));
    }
  }
}
