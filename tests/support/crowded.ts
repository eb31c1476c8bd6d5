/**
 * Kernels in which every SGPR holds something, and whose sites are out of a short branch's reach of new code. They
 * store a hash of their registers, so a clobber shows when they run.
 *
 * @module
 */

import assert from "node:assert/strict";
import { runKernel } from "../../lib/emulate/run.ts";
import { readCodeObject } from "../../lib/object/read.ts";

/** s0 to s105, then the halves of VCC. */
export const REGISTERS = [...Array.from({ length: 106 }, (_, n) => `s${n}`), "vcc_lo", "vcc_hi"];

/** s[0:1] is the output buffer, s2 the hash, and v1 each lane's LDS address. The others hold distinct values. */
export const PROLOGUE = `
  s_load_b64 s[0:1], s[0:1], 0
  s_wait_kmcnt 0
  v_lshlrev_b32 v1, 3, v0
  v_add_nc_u32 v2, 7, v0
  v_add_nc_u32 v3, 9, v0
  v_mov_b32 v4, 0
  ds_store_b64 v1, v[2:3]
  s_wait_dscnt 0
  s_mov_b32 m0, 0
  ${REGISTERS.slice(2).map((register, n) => `s_movk_i32 ${register}, ${1000 + 37 * n}`).join("\n")}
  s_wait_idle
`;

/** The factor is odd, so a change to any one register changes the result. */
export function hash(...registers) {
  return registers.map((register) => `s_add_co_u32 s2, s2, ${register}\ns_mul_i32 s2, s2, 5`).join("\n");
}

/** Hashes every register but `unread`, stores that and v2 to v4, and ends. */
export function epilogue(unread = []) {
  return `
    ${hash(...REGISTERS.slice(3).filter((register) => !unread.includes(register)))}
    s_wait_idle
    v_add3_u32 v2, v2, v4, s2
    global_store_b64 v1, v[2:3], s[0:1]
    s_endpgm
  `;
}

/** More than a branch's reach of code that nothing runs, in which windows can be opened. No padding precedes it. */
export function filler(bytes = 136000) {
  return `.function filler\n.repeat ${Math.floor(bytes / 12)}, v_fma_f32 v1, v2, v3, 0x12345\ns_endpgm`;
}

export const KERNEL_DEFAULTS = { sgprCount: 108, vgprCount: 64, ldsBytes: 1024, arguments: [{}] };

/** What one wave of kernel `k` stores. */
export function resultOf(bytes, stepping) {
  const object = readCodeObject(bytes);
  const { waveSize } = object.kernels[0].descriptor;
  const out = new Uint32Array(2 * waveSize);
  const launch = { kernel: "k", groups: 1, groupSize: waveSize, args: [out], stepping, stepBudget: 400_000 };
  const { fault } = runKernel(object, { ...launch, findHazards: false });
  assert.equal(fault, undefined);
  assert.ok(out.some((word) => word !== 0), "the kernel stores something");
  return out;
}
