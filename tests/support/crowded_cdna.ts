/**
 * CDNA kernels in which every register holds something. They store a hash of their registers, so a clobber shows when
 * `resultOf` runs them.
 *
 * @module
 */

export const CDNA_PROCESSORS = ["gfx90a", "gfx942", "gfx950"];
export const cdnaMachine = (processor = "gfx942", more = {}) => ({ processor, waveSize: 64, ...more });

const range = (prefix, first, end) => Array.from({ length: end - first }, (_, n) => `${prefix}${first + n}`);
const scalars = (sgprs) => [...range("s", 3, sgprs), "vcc_lo", "vcc_hi"];

/** Register files, with all SGPRs unless they have `sgprs`. A workgroup of 1,024 allows no more than 128 registers, so `FULL` cannot grow. */
export const ROOMY = { vgprs: 8, agprs: 8, workgroup: 256 };
export const FULL = { vgprs: 120, agprs: 8, workgroup: 1024 };

/** The factor is odd, so a change to any one register changes the result. */
export function hashScalars(...registers) {
  return registers.map((register) => `s_add_u32 s2, s2, ${register}\ns_mul_i32 s2, s2, 5`).join("\n");
}

/** Into v4. An AGPR goes through v3. */
export function hashVectors(...registers) {
  return registers.map((register) =>
    register[0] === "a"
      ? `v_accvgpr_read_b32 v3, ${register}\n${hashVectors("v3")}`
      : `v_lshl_add_u32 v4, v4, 2, v4\nv_add_u32 v4, ${register}, v4`
  ).join("\n");
}

/** s[0:1] is the output buffer, s2 and v4 the hashes, and v1 each lane's LDS address. The others hold distinct values. */
export function prologue({ sgprs = 102, vgprs, agprs, workgroup }, settings = "") {
  return `
    .kernel k sgprs=${sgprs + 6} vgprs=${vgprs + agprs} accum=${vgprs} workgroup=${workgroup} lds=1024 ${settings}
    s_load_dwordx2 s[0:1], s[0:1], 0
    s_waitcnt lgkmcnt(0)
    v_lshlrev_b32 v1, 3, v0
    ${range("v", 2, vgprs).map((register, n) => `v_add_u32 ${register}, ${7 + 11 * n}, v0`).join("\n")}
    ${range("a", 0, agprs).map((register, n) => `v_accvgpr_write_b32 ${register}, v${2 + n % 6}`).join("\n")}
    ds_write_b64 v1, v[2:3]
    s_waitcnt lgkmcnt(0)
    s_mov_b32 m0, 0
    ${["s2", ...scalars(sgprs)].map((register, n) => `s_movk_i32 ${register}, ${1000 + 37 * n}`).join("\n")}
  `;
}

/** Hashes every register but `unread` in every lane, stores the hashes, and ends. */
export function epilogue({ sgprs = 102, vgprs, agprs }, unread = []) {
  const read = (registers) => registers.filter((register) => !unread.includes(register));
  return `
    s_waitcnt vmcnt(0) lgkmcnt(0)
    s_mov_b64 exec, -1
    ${hashScalars(...read(scalars(sgprs)))}
    ${hashVectors(...read(["v0", "v2", "v3", ...range("v", 5, vgprs), ...range("a", 0, agprs)]))}
    v_mov_b32 v5, s2
    global_store_dwordx2 v1, v[4:5], s[0:1]
    s_endpgm
  `;
}

/** More than a branch's reach of code that nothing runs, in which windows can be opened. */
export function filler(bytes = 136000) {
  return `.function filler\n.repeat ${Math.floor(bytes / 8)}, v_fma_f32 v1, v2, v3, v3\ns_endpgm`;
}

/** Puts new code out of a short branch's reach, at no cost. No island can cross it. */
export const GAP = ".bss 1000000";

export const KERNEL_DEFAULTS = { arguments: [{}] };
