/**
 * An object in which relocation leaves holes: `a` and `c` have a site and move, and `b` lies between them and stays.
 *
 * @module
 */

import assert from "node:assert/strict";
import { exec, rewrite } from "../../mod.ts";
import { assembleProgram, GFX1250 } from "./program.ts";

const KERNELS = ["a", "b", "c"];
const isCdna = ({ processor }) => processor.startsWith("gfx9");
export const fillOf = (machine) => isCdna(machine) ? 0xffffffff : 0xbf9f0000;

const ADDITIONS = 1000;

export function threeKernels(machine = GFX1250) {
  const [load, wait, add, store] = isCdna(machine)
    ? ["s_load_dwordx2", "s_waitcnt lgkmcnt(0)", "v_add_u32", "global_store_dword"]
    : ["s_load_b64", "s_wait_kmcnt 0", "v_add_nc_u32", "global_store_b32"];
  const text = KERNELS.map((name, n) =>
    `.kernel ${name}
       ${load} s[0:1], s[0:1], 0
       ${wait}
       v_mov_b32 v1, 0
       v_mov_b32 v2, 0
       ${name === "b" ? "v_or_b32" : "v_xor_b32"} v2, 7, v2
       .repeat ${ADDITIONS}, ${add} v2, ${n + 1}, v2
       ${store} v1, v2, s[0:1]
       s_endpgm`
  );
  return assembleProgram(text.join("\n"), { arguments: [{}], sgprCount: 16, vgprCount: 8 }, machine);
}

/** A recipe that makes each instruction that `match` names grow. */
export function growing(match, { processor } = GFX1250) {
  const name = `grow-${match.replaceAll("_", "-")}`;
  return { version: 1, processor: [processor], passes: [name], define: { [name]: { match, before: "s_nop 1" } } };
}

export async function grown(bytes, match, machine, placement = "relocate") {
  const result = await rewrite(bytes, { recipe: growing(match, machine), placement });
  assert.deepEqual([result.status, result.refusals], ["rewritten", []]);
  return result.bytes;
}

export function stored(bytes, kernel) {
  const out = new Uint32Array(1);
  assert.equal(exec(bytes, { kernel, groups: 1, groupSize: 1, args: [out] }).fault, undefined);
  return out[0];
}

export function assertWorks(bytes) {
  assert.deepEqual(KERNELS.map((kernel) => stored(bytes, kernel)), [1, 2, 3].map((step) => 7 + step * ADDITIONS));
}
