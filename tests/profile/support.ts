/** Small kernels for every family, and ways to run a pass on them. */

import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { exec, PROCESSORS, rewrite } from "../../mod.ts";
import { buildProgram } from "../support/program.ts";

export const MACHINES = [
  { processor: "gfx1250", waveSize: 32 },
  { processor: "gfx1201", waveSize: 32 },
  { processor: "gfx1201", waveSize: 64 },
  { processor: "gfx90a", waveSize: 64 },
  { processor: "gfx950", waveSize: 64 },
];

/** How a machine spells what the tests need. */
export function dialectOf({ processor, waveSize }) {
  const isCdna = processor.startsWith("gfx9");
  return {
    isCdna,
    setExec: (lanes) => waveSize === 32 ? `s_mov_b32 exec_lo, ${lanes}` : `s_mov_b64 exec, ${lanes}`,
    add: isCdna ? "s_add_u32" : "s_add_co_u32",
    addVector: isCdna ? "v_add_u32" : "v_add_nc_u32",
    store: isCdna ? "global_store_dword" : "global_store_b32",
    loadArgument: isCdna
      ? "s_load_dwordx2 s[0:1], s[0:1], 0\ns_waitcnt lgkmcnt(0)"
      : "s_load_b64 s[0:1], s[0:1], 0\ns_wait_kmcnt 0",
  };
}

/** A kernel that runs `body`, and then stores v1 in every lane. s2 and v1 start as 0. */
export function kernelText(machine, body, head = ".kernel k") {
  const { loadArgument, setExec, store } = dialectOf(machine);
  return `${head}
    ${loadArgument}
    s_mov_b32 s2, 0
    v_mov_b32 v1, 0
    ${body}
    ${setExec(-1)}
    v_lshlrev_b32 v0, 2, v0
    ${store} v0, v1, s[0:1]
    s_endpgm`;
}

export function build(machine, text) {
  return buildProgram(text, { arguments: [{}], sgprCount: 16, vgprCount: 8, maxWorkgroupSize: 256 }, machine);
}

export const kernelWith = (machine, body) => build(machine, kernelText(machine, body));

export function recipeOf(define) {
  return { version: 1, processor: [...PROCESSORS], to: "gfx1250-b0", passes: Object.keys(define), define };
}

/** The output of passes, which is checked by execution too. */
export async function rewritten(source, define, options = {}) {
  const { bytes, refusals } = await rewrite(source, { recipe: recipeOf(define), execute: true, ...options });
  assert.deepEqual(refusals, []);
  return bytes;
}

/** Runs one wave in each of `groups`. Gives what the kernel stores, and by name the 32-bit words of each buffer. */
export function run(bytes, { groups = 1, kernel = "k" } = {}) {
  const { waveSize } = readCodeObject(bytes).kernels[0].descriptor;
  const out = new Uint32Array(waveSize);
  const { fault, buffers = [], instructions, hazards } = exec(bytes, {
    kernel,
    groups,
    groupSize: waveSize,
    args: [out],
  });
  assert.equal(fault, undefined);
  const words = Object.fromEntries(buffers.map(({ name, bytes }) => [name, [...new Uint32Array(bytes.buffer)]]));
  return { out, words, buffers, instructions, hazards };
}

export function testEach(name, fn) {
  for (const machine of MACHINES) {
    Deno.test(`${name}, on ${machine.processor} in waves of ${machine.waveSize}`, () =>
      fn(machine, dialectOf(machine)));
  }
}
