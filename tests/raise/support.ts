/** Transpiles for tests, and compares what two objects compute in the emulator. */

import assert from "node:assert/strict";
import { describeFault } from "../../lib/emulate/fault.ts";
import { runKernel } from "../../lib/emulate/run.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { finishObject } from "../../lib/raise/finish.ts";
import { profileFor } from "../../lib/raise/profile.ts";
import { describeRaiseFailure, raiseToIR } from "../../lib/raise/raise.ts";
import { findLlvm, lower } from "../../lib/transpile/llvm.ts";
import { transpile } from "../../lib/transpile/transpile.ts";
import { Random } from "../../lib/support/random.ts";
import { buildProgram } from "../support/program.ts";
import { testWith } from "../support/tools.ts";

export const transpilerTest = testWith("llvm-22", "lld-22");

/** The whole matrix of objects and targets takes minutes, so by default the tests cover a cross-section of it. */
export const IS_THOROUGH = Deno.env.get("HOTSWAP_THOROUGH") === "1";

export const GFX1250 = { to: "gfx1250" };
export const WAVE32 = { to: "gfx1201" };
export const WAVE64 = { to: "gfx1201", waveSize: 64 };
export const GFX942 = { to: "gfx942" };
export const EXECUTED = [GFX1250, WAVE32, WAVE64, GFX942];
/** Each is much like one of those, and so is tried less often. */
export const SIBLINGS = [{ to: "gfx1200" }, { to: "gfx950" }];

export const nameOf = ({ to, waveSize }) => waveSize ? `${to} wave${waveSize}` : to;

let tools;
export const llvmTools = () => tools ??= findLlvm();

export async function transpiled(bytes, options) {
  const result = await transpile(bytes, { execute: false, ...options }, await llvmTools());
  assert.ok(result.ok, result.failures?.map(describeRaiseFailure).join("\n"));
  return result.bytes;
}

/** Raises for no target in particular, and lowers that for one. */
export async function loweredFromPortableIr(bytes, { to, waveSize, kernels: names }) {
  const { ir, kernels } = raiseToIR(bytes, { kernels: names }), profile = profileFor(to, waveSize);
  return finishObject(readCodeObject(bytes), await lower(ir, profile, await llvmTools()), kernels, profile).bytes;
}

/** Runs jobs two at a time, since each waits for a tool, and lets all finish before it reports a failure. */
export async function inPairs(items, job) {
  const queue = [...items], errors = [];
  await Promise.all([0, 1].map(async () => {
    while (queue.length > 0) await job(queue.shift()).catch((error) => errors.push(error));
  }));
  if (errors.length > 0) throw new Error(errors.map((error) => error.message).join("\n"), { cause: errors[0] });
}

/** Each kernel takes an output and an input buffer. */
export function program(text, kernel = {}) {
  return buildProgram(text, { arguments: [{}, {}], ...kernel });
}

/** Leaves the output in s[4:5], the input in s[6:7], the work-item's index in a grid of 128s in v1, its input in v2. */
export const PROLOGUE = `
  s_load_b128 s[4:7], s[0:1], 0
  v_lshl_add_u32 v1, ttmp9, 7, v0
  s_wait_kmcnt 0
  global_load_b32 v2, v1, s[6:7] scale_offset
  s_wait_loadcnt 0`;

export const BARRIER = "s_wait_storecnt_dscnt 0\ns_barrier_signal -1\ns_barrier_wait -1";

export const STORE_V3 = `
  global_store_b32 v1, v3, s[4:5] scale_offset
  s_endpgm`;

/** A kernel for each body, which finds its input in v2 and leaves its result in v3. */
export const kernels = (bodies, header = "") =>
  Object.entries(bodies).map(([name, body]) => `.kernel ${name} ${header}\n${PROLOGUE}\n${body}\n${STORE_V3}`).join(
    "\n",
  );

/** The output buffer after a launch. Throws if the kernel faults. */
export function outputOf(bytes, { kernel, groups = 2, groupSize = 64, words = 2048, input } = {}) {
  const output = new Uint32Array(words), args = [output, input?.slice() ?? new Random(7).words(2048)];
  const { fault } = runKernel(readCodeObject(bytes), {
    kernel,
    groups,
    groupSize,
    args,
    stepBudget: 5_000_000,
    findHazards: false,
  });
  if (fault) throw new Error(`${kernel ?? "The kernel"} faults: ${describeFault(fault)}`);
  return output;
}

/** Checks that every kernel computes the same, and something, on each target and at each workgroup size. */
export async function assertSameEverywhere(
  bytes,
  { targets = EXECUTED, groupSizes = [64], build = transpiled, ...launch } = {},
) {
  await inPairs(targets, async (target) => {
    const output = await build(bytes, target);
    const wrong = [];
    for (const { name: kernel } of readCodeObject(bytes).kernels) {
      for (const groupSize of groupSizes) {
        const [wanted, found] = [bytes, output].map((each) => outputOf(each, { kernel, groupSize, ...launch }));
        assert.ok(wanted.some((word) => word !== 0), `${kernel} stores nothing`);
        const at = wanted.findIndex((word, index) => word !== found[index]);
        if (at >= 0) wrong.push(`${kernel}, ${groupSize} wide: word ${at} is ${found[at]}, not ${wanted[at]}`);
      }
    }
    assert.ok(wrong.length === 0, `On ${nameOf(target)}:\n${wrong.join("\n")}`);
  });
}

/** The one failure of raising a program. */
export function failureOf(bytes, options = GFX1250) {
  const result = raiseToIR(bytes, options);
  assert.equal(result.failures?.length, 1, "it should be refused once");
  return result.failures[0];
}
