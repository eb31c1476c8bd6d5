/**
 * In each program one register only looks dead at the site. All others are live, and the kernel cannot grow, so a wrong
 * analysis would lend that one. Each has a twin in which the register is truly dead, and is lent.
 *
 * @module
 */

import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { rewrite } from "../../mod.ts";
import { listing } from "../support/cases.ts";
import { resultOf } from "../support/crowded.ts";
import { CDNA_PROCESSORS, cdnaMachine, epilogue, FULL, KERNEL_DEFAULTS, prologue } from "../support/crowded_cdna.ts";
import { buildProgram } from "../support/program.ts";

const SCRIBBLES = { sgpr: "s_mov_b32 $t, 0xdead", vgpr: "v_mov_b32 $t, 0xdead" };
const SITE = "s_sleep 1";
const build = (body, machine) =>
  buildProgram(`${prologue(FULL)}\n${body}\n${epilogue(FULL)}`, KERNEL_DEFAULTS, machine);

/** The register that is lent, and why; or the code of the refusal. The kernel must store what it did. */
async function loanIn(body, file, { machine = cdnaMachine("gfx950"), after = SCRIBBLES[file] } = {}) {
  const source = build(body, machine);
  const define = { p: { match: SITE, scratch: { t: file }, after } };
  const recipe = { version: 1, processor: CDNA_PROCESSORS, passes: "p", define };
  const { bytes, sites, refusals } = await rewrite(source, { recipe });
  if (bytes === undefined) return { loan: refusals[0].code };
  assert.deepEqual(resultOf(bytes), resultOf(source));
  const { registers, source: grounds } = sites.find(({ pass }) => pass === "p").borrowed.at(-1);
  return { loan: `${registers} ${grounds}`, bytes, code: listing(bytes) };
}

const under = (mask, code) => `s_mov_b64 exec, ${mask}\n${code}\ns_mov_b64 exec, -1`;
const skipped = (code) => `s_setvskip s3, 0\n${code}\ns_setvskip 0, 0`;
const indexed = (slots, code) => `s_set_gpr_idx_on 1, gpr_idx(${slots})\n${code}\ns_set_gpr_idx_off`;
const KILL = "v_mov_b32 v9, 1";

/** What follows the site. s3 is odd. */
const VECTOR_TRAPS = {
  "a write under fewer lanes": under(21, KILL),
  "an SDWA write that preserves": "v_mov_b32_sdwa v9, v0 dst_sel:BYTE_0 dst_unused:UNUSED_PRESERVE\ns_nop 0",
  "a 16-bit result that op_sel places": "v_mad_u16 v9, v0, v0, v0 op_sel:[0,0,0,1]\ns_nop 0",
  "v_fma_mixhi_f16": "v_fma_mixhi_f16 v9, 1.0, 1.0, 1.0\ns_nop 0",
  "a conversion to fp8": "v_cvt_pk_fp8_f32 v9, 1.0, 2.0 op_sel:[0,0,1]\ns_nop 0",
  "a conversion to fp4": "v_cvt_scalef32_pk_fp4_f32 v9, 1.0, 2.0, 1.0 op_sel:[0,0,1,1]\ns_nop 0",
  "v_writelane_b32": "v_writelane_b32 v9, 1, 50",
  "DPP with masked rows": "s_nop 1\nv_mov_b32_dpp v9, v0 quad_perm:[0,1,2,3] row_mask:0x1",
  "DPP with lanes that have no source": "s_nop 1\nv_mov_b32_dpp v9, v0 row_shr:4",
  "v_fmac_f32": "v_fmac_f32 v9, 0, v0",
  "v_swap_b32": `v_swap_b32 v9, v8\n${KILL}`,
  "v_permlane32_swap_b32": `s_nop 1\nv_permlane32_swap_b32 v9, v8\n${KILL}`,
  "a d16 load": "ds_read_u16_d16_hi v9, v1\ns_waitcnt lgkmcnt(0)",
  "an indexed write": indexed("DST", KILL),
  "an indexed read": `${indexed("SRC0", "v_mov_b32 v7, v8")}\n${KILL}`,
  "a write under VSKIP": skipped(KILL),
};

Deno.test("on CDNA, a VGPR that is overwritten is lent", async () => {
  assert.equal((await loanIn(`${SITE}\n${KILL}`, "vgpr")).loan, "v9 dead");
});

for (const [trap, code] of Object.entries(VECTOR_TRAPS)) {
  Deno.test(`on CDNA, a VGPR is live before ${trap}`, async () => {
    assert.match((await loanIn(`${SITE}\n${code}`, "vgpr")).loan, / spill$/);
  });
}

Deno.test("on CDNA, a sparse MFMA reads its result", async () => {
  const after = (operation) => `${SITE}\ns_nop 1\n${operation}\ns_nop 15`;
  assert.equal((await loanIn(after("v_mfma_i32_16x16x32_i8 v[8:11], v[2:3], v[6:7], 0"), "vgpr")).loan, "v8 dead");
  assert.match((await loanIn(after("v_smfmac_i32_16x16x64_i8 v[8:11], v[2:3], v[12:15], v0"), "vgpr")).loan, / spill$/);
});

Deno.test("on CDNA, an MFMA reads the lanes that EXEC has off", async () => {
  const after = "v_writelane_b32 $t, 7, 50";
  const body = (reader) => `${under(21, `${SITE}\n${KILL}\ns_nop 4\n${reader}\ns_nop 7`)}\n${KILL}`;
  assert.equal((await loanIn(body("v_add_u32 v8, v9, v8"), "vgpr", { after })).loan, "v9 dead");
  const mfma = "v_mfma_i32_4x4x4_16b_i8 a[0:3], v9, v9, a[0:3]";
  assert.match((await loanIn(`${body(mfma)}\ns_mov_b64 s[20:21], 0`, "vgpr", { after })).loan, / spill$/);
});

Deno.test("on CDNA, a VGPR above accum_offset is live while its AGPR is, and the other way round", async () => {
  const loan = async (code) => (await loanIn(`${SITE}\n${code}`, "vgpr")).loan;
  assert.equal(await loan("v_mov_b32 v121, 1"), "v121 dead");
  assert.match(
    await loan("ds_write_b32 v1, a1\nv_mov_b32 v121, 1\nds_read_b32 v121, v1\ns_waitcnt lgkmcnt(0)"),
    / spill$/,
  );
  assert.match(await loan("v_add_u32 v4, v121, v4\nv_accvgpr_write_b32 a1, 1"), / spill$/);
});

Deno.test("on CDNA, a live VGPR is parked in a dead AGPR, in all lanes if need be", async () => {
  for (const processor of CDNA_PROCESSORS) {
    const machine = cdnaMachine(processor);
    const body = `${under(21, SITE)}\nv_accvgpr_write_b32 a5, 1\ns_mov_b64 s[20:21], 0`;
    for (const after of [SCRIBBLES.vgpr, "v_writelane_b32 $t, 7, 50"]) {
      const { loan, code, bytes } = await loanIn(body, "vgpr", { machine, after });
      assert.equal(loan, "v0 parked");
      assert.match(code, /v_accvgpr_write_b32 a5, v0/);
      assert.equal(readCodeObject(bytes).kernels[0].descriptor.scratchBytes, 0);
    }
  }
});

Deno.test("on CDNA, an SGPR is live before a vector instruction that may be skipped", async () => {
  const write = "v_readfirstlane_b32 s9, v0\ns_nop 4";
  assert.equal((await loanIn(`${SITE}\n${write}`, "sgpr")).loan, "s9 dead");
  assert.equal((await loanIn(`${SITE}\n${skipped(write)}`, "sgpr")).loan, "no-scratch-sgpr");
});

Deno.test("on CDNA, a dead register is left alone until a load into it has landed, or an MFMA is done with it", async () => {
  const vector = await loanIn(`ds_read_b32 v9, v1\n${SITE}\ns_waitcnt lgkmcnt(0)\n${KILL}`, "vgpr");
  assert.match(vector.code, /s_sleep 1\s+s_waitcnt lgkmcnt\(0\)\s+v_mov_b32_e32 v9, 0xdead/);
  const scalar = await loanIn(`s_load_dword s9, s[0:1], 0\n${SITE}\ns_waitcnt lgkmcnt(0)\ns_mov_b32 s9, 1`, "sgpr");
  assert.match(scalar.code, /s_waitcnt lgkmcnt\(0\)\s+s_sleep 1\s+s_mov_b32 s9, 0xdead/);
  const mfma = "s_nop 1\nv_mfma_i32_16x16x32_i8 v[12:15], v[2:3], v[6:7], v[8:11]";
  const late = await loanIn(`${mfma}\n${SITE}\ns_nop 15\n${KILL}`, "vgpr");
  assert.match(late.code, /s_sleep 1\s+s_nop \d+\s+v_mov_b32_e32 v9, 0xdead/);
});

Deno.test("on CDNA, so is one whose load may be skipped, and follows a wait for another", async () => {
  const load = "ds_read_b32 v9, v1";
  const body =
    `s_setvskip s2, 0\n${load}\ns_waitcnt lgkmcnt(0)\n${load}\n${SITE}\ns_waitcnt lgkmcnt(0)\ns_setvskip 0, 0`;
  const { code } = await loanIn(`${body}\n${KILL}\ns_mov_b32 s9, 1`, "vgpr");
  assert.match(code, /s_waitcnt lgkmcnt\(0\)\s+v_mov_b32_e32 v9, 0xdead/);
});

Deno.test("on CDNA, added code joins no clause that XNACK would replay with other sources", async () => {
  const define = { p: { match: "s_load_dword", scratch: { t: "sgpr" }, before: "s_load_dword $t, s[6:7], 0" } };
  const body = `s_mov_b64 s[6:7], s[0:1]\ns_load_dword s6, s[0:1], 0\ns_waitcnt lgkmcnt(0)
    s_mov_b32 s9, 0\ns_mov_b32 s7, 0`;
  const codeUnder = async (xnack) => {
    const source = build(body, cdnaMachine("gfx942", { xnack }));
    const { bytes } = await rewrite(source, { recipe: { version: 1, processor: "gfx942", passes: "p", define } });
    assert.deepEqual(resultOf(bytes), resultOf(source));
    return listing(bytes);
  };
  assert.match(await codeUnder("off"), /s_load_dword s9, .*\s+s_load_dword s6/);
  for (const xnack of ["any", "on"]) {
    assert.match(await codeUnder(xnack), /s_load_dword s9, .*\s+s_nop 0\s+s_load_dword s6/);
  }
});

Deno.test("gfx90a never lends the last VGPR of a block by itself, where a shift's amount is misread", async () => {
  const body = `${SITE}\nv_mov_b32 v119, 1`;
  assert.equal((await loanIn(body, "vgpr", { machine: cdnaMachine("gfx942") })).loan, "v119 dead");
  assert.equal((await loanIn(body, "vgpr", { machine: cdnaMachine("gfx90a") })).loan, "no-scratch-vgpr");
});
