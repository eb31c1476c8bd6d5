import assert from "node:assert/strict";
import { describeNote, verifyByExecution } from "../../lib/verify/execute/execute.ts";
import { accepts, hazardsAside, pair, rejects } from "./pairs.ts";

const KERNEL = { sgprCount: 32, vgprCount: 32, accumOffset: 16 };
const on = ({ kernel, ...others } = {}) => ({
  processor: "gfx942",
  waveSize: 64,
  kernel: { ...KERNEL, ...kernel },
  ...others,
});
const good = (listing, options) => accepts(`${listing}\ns_endpgm`, on(options));
const bad = (listing, pattern, options) => hazardsAside.rejects(`${listing}\ns_endpgm`, pattern, on(options));
const marked = (marker, code) => code.replace(/^ *(?=\S)/gm, `${marker} `);
const added = (code) => marked("+user", code);
const appended = (code) => marked("^user", code);
const farJump = (both = "s[4:5]", low = "s4", high = "s5") =>
  marked(
    ">",
    `s_getpc_b64 ${both}\ns_add_u32 ${low}, ${low}, lit({lo on - .})\ns_addc_u32 ${high}, ${high}, 0\ns_setpc_b64 ${both}`,
  ) +
  "\non:";

Deno.test("CDNA: a far jump needs its pair and SCC dead, and no scalar load on its way", () => {
  good(`v_mov_b32 v1, s4\nglobal_load_dword v1, v0, s[4:5]\n${farJump()}`);
  bad(`s_cmp_eq_u32 s0, 1\n${farJump()}\ns_cselect_b32 s1, 1, 2`, /^clobber.*changes scc/);
  bad(`s_nop 0\n${farJump()}\ns_mov_b32 s1, s5`, /^clobber.*changes s5/);
  bad(`s_load_dwordx2 s[4:5], s[0:1], 0\n${farJump()}`, /^busy-register.*lgkmcnt\(0\)/);
  good(`s_load_dwordx2 s[4:5], s[0:1], 0\n> s_waitcnt lgkmcnt(0)\n${farJump()}`);
  bad(`s_nop 0\n${farJump("flat_scratch", "flat_scratch_lo", "flat_scratch_hi")}`, /^bad-route/);
});

Deno.test("CDNA: the correction of a get-pc needs SCC dead", () => {
  const listing = (next) =>
    `s_cmp_eq_u32 s0, 1
    s_getpc_b64 s[2:3]
    pc:
    > s_add_u32 s2, s2, lit({lo data - pc})
    > s_addc_u32 s3, s3, -1
    ${next}
    s_add_u32 s2, s2, lit({lo data - pc}) => s_add_u32 s2, s2, lit(0)
    s_addc_u32 s3, s3, 0
    s_load_dword s4, s[2:3], 0`;
  good(listing("s_nop 0"));
  bad(listing("s_cselect_b32 s1, 1, 2"), /^clobber.*changes scc/);
});

Deno.test("CDNA: the descriptor must cover added SGPRs, and the six special ones above them", () => {
  const write = (register) => `+user s_mov_b32 ${register}, 0\ns_nop 0`;
  good(write("s25"));
  bad(write("s26"), /^missing-resource.*uses s26, and a wave gets 32 SGPRs/);
  good(write("s26"), { changes: { sgprCount: 33 } });
  bad(`s_mov_b32 s30, 0\n${write("vcc_lo")}`, /^missing-resource.*uses vcc, the source uses s30/);
  good(`s_mov_b32 s30, vcc_hi\n${write("vcc_lo")}`);
  bad(write("s25"), /^bad-descriptor.*more SGPRs than a wave can have/, { changes: { sgprCount: 120 } });
  for (const register of ["flat_scratch_lo", "xnack_mask_hi"]) {
    bad(write(register), /^bad-replacement.*added code writes/);
  }
});

Deno.test("CDNA: an AGPR is no VGPR, unless the code reaches it as one", () => {
  good("+user v_mov_b32 v3, 0\ns_nop 0\nv_accvgpr_read_b32 v0, a3");
  bad("+user v_accvgpr_write_b32 a3, 0\ns_nop 0\nv_accvgpr_read_b32 v0, a3", /^clobber.*changes a3/);
  bad("+user v_mov_b32 v19, 0\nv_mov_b32 v20, 0\nv_accvgpr_read_b32 v0, a3", /^clobber.*changes v19/);
  bad("+user v_accvgpr_write_b32 a3, 0\nv_accvgpr_write_b32 a4, 0\nv_mov_b32 v0, v19", /^clobber.*changes v19/);
  good("+user v_mov_b32 v19, 0\nv_accvgpr_write_b32 a3, 0\nv_mov_b32 v0, v19");
  good("+user v_accvgpr_write_b32 a3, 0\ns_nop 0\nv_accvgpr_read_b32 v0, a3", { declares: ["a3"] });
});

Deno.test("CDNA: new VGPRs need the AGPRs moved up, whole, in code that does not count on their place", () => {
  const listing = "+user v_mov_b32 v16, 0\nv_accvgpr_write_b32 a15, 0";
  bad(listing, /^missing-resource.*uses v16, and the AGPRs start at v16/);
  bad(listing, /^bad-descriptor.*end at register 36, and a wave gets 32/, { changes: { accumOffset: 20 } });
  const changes = { accumOffset: 20, vgprCount: 36 };
  good(listing, { changes });
  bad(`${listing}\nv_mov_b32 v17, 0`, /^bad-descriptor.*may reach them as VGPRs/, { changes });
  const indexed = "s_set_gpr_idx_on s0, gpr_idx(DST)\nv_mov_b32 v1, 0\ns_set_gpr_idx_off";
  bad(`${listing}\n${indexed}`, /^bad-descriptor.*may reach them as VGPRs/, { changes });
  bad("+user s_nop 0\ns_nop 0", /^bad-descriptor.*start lower/, { changes: { accumOffset: 12 } });
  const full = { kernel: { vgprCount: 128, maxWorkgroupSize: 1024 }, changes: { vgprCount: 132 } };
  bad("+user s_nop 0\ns_nop 0", /^bad-descriptor.*may not launch/, full);
});

Deno.test("CDNA: a kernel that calls must keep the AGPRs that it does not name", () => {
  const listing = "+user v_mov_b32 v16, 0\ns_swappc_b64 s[30:31], s[4:5]";
  bad(listing, /^bad-descriptor.*end at register 36, and a wave gets 32/, { changes: { accumOffset: 20 } });
  good(listing, { changes: { accumOffset: 20, vgprCount: 36 } });
  good("+user v_mov_b32 v16, 0\ns_nop 0", { changes: { accumOffset: 20 } });
});

Deno.test("CDNA: added AGPRs must exist, and lie above the source's VGPRs", () => {
  const listing = (agpr, source = "s_nop 0") => `+user v_accvgpr_write_b32 ${agpr}, 0\n${source}`;
  good(listing("a15"));
  bad(listing("a16"), /^missing-resource.*uses a16, and a wave gets 16 AGPRs/);
  bad(listing("a14"), /^missing-resource.*\.vgpr_count is 30/, { kernel: { vgprCount: 30 } });
  bad(listing("a8", "v_mov_b32 v17, 0"), /^missing-resource.*among the source's VGPRs/);
});

Deno.test("CDNA: a parked VGPR must come back from its AGPR, in every lane that was written", () => {
  const parked = (work, from = "a0") =>
    `${added(`v_accvgpr_write_b32 a0, v1\n${work}\nv_accvgpr_read_b32 v1, ${from}`)}\ns_nop 0\nv_mov_b32 v0, v1`;
  good(parked("v_mov_b32 v1, 0"));
  bad(parked("v_mov_b32 v1, 0", "a1"), /^clobber.*changes v1/);
  bad(parked("v_mov_b32 v1, 0\nv_accvgpr_write_b32 a0, 0"), /^clobber.*changes v1/);
  bad(parked("v_writelane_b32 v1, s0, 40"), /^clobber.*changes v1/);
  bad(parked("v_mfma_f32_4x4x1_16b_f32 v[0:3], v4, v5, 0"), /^clobber.*changes v1/);
  bad(`${parked("v_mov_b32 v1, 0")}\nv_accvgpr_read_b32 v0, a0`, /^clobber.*changes a0/);
});

Deno.test("CDNA: a spill needs private memory, which added code cannot reach on gfx90a", () => {
  const spilled = (address) =>
    `${
      added(
        `scratch_store_dword off, v1, ${address}\nv_mov_b32 v1, 0\nscratch_load_dword v1, off, ${address}\ns_waitcnt vmcnt(0)`,
      )
    }
    s_nop 0\nv_mov_b32 v0, v1`;
  good(spilled("off"), { changes: { scratchBytes: 4 } });
  bad(spilled("off offset:4"), /^missing-resource.*needs 8 bytes/, { changes: { scratchBytes: 4 } });
  bad("+user s_nop 0\ns_nop 0", /^bad-descriptor.*no reason/, { processor: "gfx90a", changes: { scratchBytes: 4 } });
});

Deno.test("CDNA: a function that no kernel calls may count on 32 VGPRs", () => {
  const listing = (vgpr) =>
    `s_endpgm\n.function __clang_ocl_kern_imp_k\ns_waitcnt 0\n+user v_mov_b32 ${vgpr}, 0\ns_setpc_b64 s[30:31]`;
  good(listing("v31"));
  bad(listing("v32"), /^missing-resource.*a caller that is not known may not have/);
});

const SKIP = "s_setvskip s0, 0";
const INDEX = "s_set_gpr_idx_on s0, gpr_idx(SRC0,DST)";
const suspended = (bit, code, { save = "s9", restore = save } = {}) =>
  `s_getreg_b32 ${save}, hwreg(HW_REG_MODE, ${bit}, 1)\ns_setreg_imm32_b32 hwreg(HW_REG_MODE, ${bit}, 1), 0\ns_nop 1
  ${code}\ns_setreg_b32 hwreg(HW_REG_MODE, ${bit}, 1), ${restore}\ns_nop 1`;

Deno.test("CDNA: a write that may be skipped or indexed hides no clobber", () => {
  const after = (mode, write, read) =>
    `s_nop 0\n${mode}\n${write}\ns_setvskip 0, 0\ns_set_gpr_idx_off\ns_nop 1\n${read}`;
  const vector = (mode) => `+user v_mov_b32 v1, 0\n${after(mode, "v_mov_b32 v1, 1", "v_mov_b32 v0, v1")}`;
  const scalar = (mode) => `+user s_mov_b32 s4, 0\n${after(mode, "v_readfirstlane_b32 s4, v0", "s_mov_b32 s0, s4")}`;
  for (const mode of ["s_setvskip 2, 0", "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 27, 2), 0\ns_nop 1"]) {
    good(vector(mode));
    good(scalar(mode));
  }
  for (const mode of [SKIP, "s_setvskip 2, 1", "s_setreg_b32 hwreg(HW_REG_MODE), s1"]) {
    bad(vector(mode), /^clobber.*changes v1/);
    bad(scalar(mode), /^clobber.*changes s4/);
  }
  bad(vector(INDEX), /^clobber.*changes v1/);
  bad(`+user v_mov_b32 v9, 0\n${after(INDEX, "v_mov_b32 v0, v2", "")}`, /^clobber.*changes v9/);
  good(`+user v_mov_b32 v1, 0\n${after(INDEX, "v_mov_b32 v2, v2", "")}`);
});

Deno.test("CDNA: added vector code must not run under a mode that changes it", () => {
  for (const [mode, bit, name] of [[SKIP, 28, "VSKIP"], [INDEX, 27, "GPR indexing"]]) {
    const site = (code, source = "s_sleep 1") => `${mode}\ns_nop 1\n${added(code)}\n${source}`;
    bad(site("v_mov_b32 v1, 0"), new RegExp(`^vector-mode.*where ${name} may be on`));
    good(site(suspended(bit, "v_mov_b32 v1, 0")));
    bad(
      site(suspended(bit, "v_mov_b32 v1, 0").replace(/s_setreg_b32.*/, "")),
      /^vector-mode.*the site ends without it/,
    );
    bad(site(suspended(bit, "v_mov_b32 v1, 0", { restore: "s8" })), /undeclared|without it/);
    bad(site(suspended(bit, "s_mov_b32 s9, 0")), /undeclared|without it/);
    const [off, back] = suspended(bit, "@").split("@");
    bad(`${site(off, "v_mov_b32 v2, 0")}\n${appended(back.trim())}`, /^vector-mode.*v_mov_b32 runs without it/);
    bad(`${added(mode)}\ns_nop 0`, /undeclared/);
    bad(`${mode}\ns_call_b64 s[10:11], f\ns_endpgm\n.function f\n+user v_mov_b32 v1, 0\ns_nop 0`, /^vector-mode/);
  }
  good(`${SKIP}\n+user v_mov_b32 v1, 0\nv_mov_b32 v2, 0`);
  const inLane = "v_writelane_b32 v1, s4, 0\ns_mov_b32 s4, 0\nv_readlane_b32 s4, v1, 0";
  good(`${added(inLane)}\nv_mov_b32 v2, 0\ns_mov_b32 s0, s4`);
  bad(`${SKIP}\n${added(inLane)}\nv_mov_b32 v2, 0\ns_mov_b32 s0, s4`, /^clobber.*changes s4/);
});

Deno.test("CDNA: both entries of a kernel that preloads arguments are walked, and stay 256 bytes apart", () => {
  const kernel = { preloadCount: 1 };
  const header = `s_endpgm\n${"s_nop 0\n".repeat(63)}`;
  good(`${header}+user s_mov_b32 s4, 0\ns_nop 0`, { kernel });
  bad(`${header}+user s_mov_b32 s4, 0\ns_mov_b32 s0, s4`, /^clobber/, { kernel });
  bad(`${header}+user s_mov_b32 s40, 0\ns_nop 0`, /^missing-resource/, { kernel });
  bad(`+user s_nop 0\n${header}s_mov_b32 s0, s4`, /^bad-descriptor.*preloaded arguments/, { kernel });
});

Deno.test("CDNA: code that forks is not taken on trust", () => {
  rejects("+user s_nop 0\ns_cbranch_g_fork s[0:1], s[2:3]\ns_endpgm", /^wrong-target.*cannot be followed/, on());
});

Deno.test("CDNA: execution finds a replacement that differs only in an AGPR, or only while VSKIP is on", () => {
  const failures = (listing) => {
    const { source, rewritten } = pair(`${listing}\ns_endpgm`, on());
    return verifyByExecution(source, rewritten, { stepBudget: 100 }).failures.filter(({ subject }) =>
      subject === "site"
    )
      .map(describeNote).join("\n");
  };
  const write = (value) =>
    `- v_accvgpr_write_b32 a3, 1\n+user v_accvgpr_write_b32 a3, ${value}\nv_accvgpr_read_b32 v0, a3`;
  assert.equal(failures(write(1)), "");
  assert.match(failures(write(2)), /a3 is 0x2, not 0x1/);
  const compare = "- v_cmp_f_u32 vcc, v0, v0\n+user s_mov_b64 vcc, 0\ns_mov_b32 s0, vcc_lo";
  assert.equal(failures(compare), "");
  assert.match(failures(`${SKIP}\n${compare}`), /vcc_lo is 0x0/);
});
