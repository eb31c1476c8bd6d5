/**
 * The part of the benchmark that builds piglit's OpenCL programs for gfx1250, transpiles them, and runs each of their
 * tests against piglit's answers.
 *
 * @module
 */

import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { readCodeObject } from "../../../lib/object/read.ts";
import { InputError } from "../../../lib/support/errors.ts";
import { transpile } from "../../../mod.ts";
import { LIBCLC } from "../build_fixtures.ts";
import { type Bench, printTable } from "./measure.ts";
import { parsePiglit, type PiglitProgram, type PiglitRun } from "./piglit/parse.ts";
import { failureOf } from "./piglit/run.ts";

const TARGETS = ["gfx1250", "gfx1201", "gfx942", "gfx950"];
const TESTS = "tests/cl/program/execute";

/** libclc looks for the global offset and the number of dimensions where Mesa puts them, and not where HSA does. */
const HSA_LAUNCH = [
  "-Dget_global_offset(axis)=((size_t)0)",
  "-Dget_global_id(axis)=(get_group_id(axis) * get_local_size(axis) + get_local_id(axis))",
  "-Dget_work_dim()=((uint)((constant ushort *)__builtin_amdgcn_implicitarg_ptr())[32])",
];

interface Outcome {
  /** A target, or `source`. */
  readonly build: string;
  readonly status: "right" | "wrong" | "refused";
  readonly test: string;
  readonly cause: string | undefined;
}

/** Gives the object, or clang's first error. */
export function buildProgram(path: string, program: PiglitProgram, scratch: string): Uint8Array | string {
  const source = program.sourceFile === undefined ? path : join(dirname(path), program.sourceFile);
  const output = join(scratch, "piglit.co");
  const target = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-nogpulib", ...LIBCLC, ...HSA_LAUNCH];
  const options = [
    "-O2",
    "-w",
    "-Wno-incompatible-pointer-types",
    "-mllvm",
    "-amdgpu-internalize-symbols",
    ...program.buildOptions,
  ];
  const args = ["-x", "cl", ...target, ...options, source, "-o", output];
  const { success, stderr } = new Deno.Command("clang-22", { args }).outputSync();
  return success
    ? Deno.readFileSync(output)
    : /error: (.*)/.exec(new TextDecoder().decode(stderr))?.[1] ?? "it crashed";
}

function mark(build: string, bytes: Uint8Array, file: string, run: PiglitRun): Outcome {
  let cause: string | undefined;
  try {
    cause = failureOf(readCodeObject(bytes), run);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    cause = error.message;
  }
  return { build, status: cause === undefined ? "right" : "wrong", test: `${file}: ${run.name}`, cause };
}

/** A kernel that is refused does not take the others with it. */
async function port(source: Uint8Array, to: string, file: string, runs: readonly PiglitRun[]): Promise<Outcome[]> {
  if (runs.length === 0) return [];
  const result = await transpile(source, { to, kernels: runs.map(({ kernel }) => kernel), jobs: 1 });
  if (result.ok) return runs.map((run) => mark(to, result.bytes, file, run));
  const failures = runs.map((run) => result.failures.find(({ kernel = run.kernel }) => kernel === run.kernel));
  const refused = runs.flatMap(({ name }, n): Outcome[] => {
    const cause = failures[n] && `${failures[n].reason}: ${failures[n].detail}`;
    return cause ? [{ build: to, status: "refused", test: `${file}: ${name}`, cause }] : [];
  });
  return [...refused, ...await port(source, to, file, runs.filter((_, n) => !failures[n]))];
}

/** Sets the exit status to 1 if a test that is right for its source is wrong after transpiling. */
export async function piglit({ piglitFolder, scratch }: Bench): Promise<void> {
  const folder = join(piglitFolder, TESTS), outcomes: Outcome[] = [], unbuilt: string[][] = [];
  let programs = 0, leftOut = 0;
  for (const file of readdirSync(folder, { recursive: true, encoding: "utf8" }).sort()) {
    if (!/\.(cl|program_test)$/.test(file)) continue;
    const path = join(folder, file), program = parsePiglit(Deno.readTextFileSync(path));
    leftOut += program.leftOut;
    if (program.runs.length === 0) continue;
    const source = buildProgram(path, program, scratch);
    if (typeof source === "string") {
      unbuilt.push([file, "source", `clang: ${source}`]);
      continue;
    }
    programs++;
    const own = program.runs.map((run) => mark("source", source, file, run));
    outcomes.push(...own);
    const sound = program.runs.filter((_, n) => own[n].status === "right");
    for (const to of TARGETS) outcomes.push(...await port(source, to, file, sound));
  }
  const count = (build: string, status: string): number =>
    outcomes.filter((each) => each.build === build && each.status === status).length;
  printTable(
    `piglit: ${programs} programs, without ${leftOut} runs that need images or a global offset`,
    ["Build", "Right", "Wrong", "Refused"],
    ["source", ...TARGETS].map((build) => [build, ...["right", "wrong", "refused"].map((kind) => count(build, kind))]),
  );
  const others = outcomes.flatMap(({ test, build, cause }) => cause ? [[test, build, cause]] : []);
  printTable("piglit: the rest", ["Test", "Build", "Cause"], [...unbuilt, ...others]);
  if (programs === 0 || TARGETS.some((to) => count(to, "wrong") > 0)) Deno.exitCode = 1;
}
