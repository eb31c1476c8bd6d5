import assert from "node:assert/strict";
import { verifyRewrite } from "../../lib/verify/verify.ts";
import { hazardsAside, pair } from "./pairs.ts";

const { accepts, rejects } = hazardsAside;

const CLOBBER_S6 = /^clobber in \w+ .*changes s[67],/;
const far = (before, after) => `${before}\n> far s[6:7]\n${after}\ns_endpgm`;

Deno.test("verifyRewrite() accepts a far jump through a pair that is overwritten before it is read", () => {
  accepts(far("s_mov_b64 s[6:7], 1", "s_mov_b64 s[6:7], 2\ns_cmp_eq_u64 s[6:7], 0"));
});

Deno.test("verifyRewrite() gives the path from a far jump to the read, round a loop", () => {
  const { source, rewritten, labels } = pair(`
    loop:
    s_nop 0
    read:
    s_cmp_lt_u32 s8, s6
    write:
    > far s[6:7]
    back:
    s_cbranch_scc1 loop
    s_endpgm`);
  const [{ kind, kernel, register, path, address }, ...others] = verifyRewrite(source, rewritten).violations;
  assert.deepEqual([kind, kernel, register, address, others], ["clobber", "k", "s6", labels.write, []]);
  assert.deepEqual(path, [labels.write, labels.back, labels.loop, labels.read]);
});

for (
  const [trap, after] of Object.entries({
    "one arm of a branch": "s_cbranch_execz skip\ns_mov_b64 s[6:7], 0\nskip:\ns_mov_b32 s0, s7",
    "a conditional write": "s_cmov_b64 s[6:7], 0\ns_mov_b32 s0, s6",
    "a read-modify-write": "s_bitset0_b32 s6, 3",
    "s_setreg_b32": "s_setreg_b32 hwreg(26), s6",
    "an indexed read": "s_movrels_b32 s0, s20",
    "an indexed write": "s_movreld_b64 s[6:7], 0\ns_mov_b32 s0, s6",
    "the middle of a tuple": "buffer_load_b32 v0, off, s[4:7], null",
    "the second half of a VOPD": "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v3, s7",
    "a parked SGPR": "v_writelane_b32 v0, s6, 1",
    "a trap handler": "s_trap 2\ns_mov_b64 s[6:7], 0",
    "a callee": "s_call_i64 s[30:31], f\ns_endpgm\n.function f\ns_mov_b32 s0, s6\ns_set_pc_i64 s[30:31]",
    "the target of a long branch": `s_get_pc_i64 s[0:1]
      s_add_nc_u64 s[0:1], s[0:1], lit64({there - .})
      s_set_pc_i64 s[0:1]
      there:
      s_mov_b32 s0, s6`,
  })
) {
  Deno.test(`verifyRewrite() sees a far pair that is live through ${trap}`, () => rejects(far("", after), CLOBBER_S6));
}

Deno.test("verifyRewrite() follows a long branch as an edge, not as a return", () => {
  accepts(far(
    "",
    `s_get_pc_i64 s[0:1]
    s_add_nc_u64 s[0:1], s[0:1], lit64({there - .})
    s_set_pc_i64 s[0:1]
    there:
    s_mov_b64 s[6:7], 0`,
  ));
});

Deno.test("verifyRewrite() takes what the source names, and nothing else, to be live at a return", () => {
  const program = (pair) => `
    s_mov_b64 s[6:7], 0
    s_call_i64 s[30:31], f
    s_endpgm
    .function f
    > s_wait_idle
    > far ${pair}
    s_set_pc_i64 s[30:31]`;
  accepts(program("s[8:9]"));
  rejects(program("s[6:7]"), CLOBBER_S6);
});

Deno.test("verifyRewrite() tracks the halves of VCC apart", () => {
  accepts("> far vcc\nv_cmp_eq_u32 vcc_lo, v0, v1\ns_cbranch_vccz 0\ns_endpgm");
  rejects("> far vcc\nv_cmp_eq_u32 vcc_lo, v0, v1\ns_mov_b32 s0, vcc_hi\ns_endpgm", /^clobber .*changes vcc_hi/);
  rejects("> far vcc\nv_cndmask_b32_e32 v0, v1, v2, vcc_lo\ns_endpgm", /^clobber .*changes vcc_lo/);
});

for (
  const [access, wait] of [
    ["s_load_b64 s[6:7], s[0:1], 0", "s_wait_kmcnt 0"],
    ["s_load_b32 s0, s[6:7], 0", "s_wait_xcnt 0"],
    ["global_load_b32 v0, v1, s[6:7]", "s_wait_xcnt 0"],
    ["v_mov_b32 v0, s6", "s_wait_alu depctr_va_sdst(0) depctr_va_ssrc(0) depctr_va_vcc(0)"],
  ]
) {
  Deno.test(`verifyRewrite() wants ${wait} between ${access} and a borrower`, () => {
    const reason = new RegExp(`^busy-register .*needs ${wait.split(" ")[0]}`);
    rejects(far(access, ""), reason);
    rejects(far(`${access}\ns_cbranch_scc0 skip\n${wait}\nskip:\ns_nop 0`.replace(/.*xcnt 0\n/, ""), ""), reason);
    accepts(far(`${access}\n> ${wait}`, ""));
  });
}

Deno.test("verifyRewrite() lets a taken branch end replays, but not a scalar load", () => {
  accepts(far("global_load_b32 v0, v1, s[6:7]\n> s_branch 0", ""));
  rejects(far("s_load_b64 s[6:7], s[0:1], 0\n> s_branch 0", ""), /^busy-register/);
  rejects(far("s_load_b64 s[6:7], s[0:1], 0\ns_wait_kmcnt 1", ""), /^busy-register/);
});

Deno.test("verifyRewrite() takes a named register to be busy where a function starts", () => {
  const program = (wait) => `s_endpgm\n.function f\n${wait}\n> far s[6:7]\ns_mov_b64 s[6:7], 0\ns_set_pc_i64 s[30:31]`;
  rejects(program(""), /^busy-register in f/);
  accepts(program("s_wait_idle"));
});

Deno.test("verifyRewrite() rejects s102 and s103 as scratch", () => {
  rejects("> far s[102:103]\ns_endpgm", /^bad-route/);
  rejects("+user s_mov_b32 s103, 0\ns_endpgm", /^bad-replacement .*s103/);
});

Deno.test("verifyRewrite() accepts SCC only if it is dead, restored or declared", () => {
  const program = (site, last = "s_cbranch_scc1 0") => `s_cmp_eq_u32 s0, 0\n${site}\ns_nop 0\n${last}\ns_endpgm`;
  const add = "+user s_add_co_u32 s9, 1, 2";
  rejects(program(add), /^clobber .*changes scc/);
  accepts(program(add, "s_nop 0"));
  accepts(program(add), { declares: ["scc"] });
  accepts(program(`+user s_cselect_b32 s8, 1, 0\n${add}\n+user s_cmp_lg_u32 s8, 0`));
  rejects(program(`+user s_cselect_b32 s8, 1, 0\n${add}\n+user s_cmp_eq_u32 s8, 0`), /changes scc/);
  rejects(program(`+user s_cselect_b32 s9, 1, 0\n${add}\n+user s_cmp_lg_u32 s9, 0`), /changes scc/);
});

Deno.test("verifyRewrite() sees a change to EXEC, M0 or an operand of the kept instruction", () => {
  rejects("s_nop 0\n^user s_mov_b32 exec_lo, 0\nv_mov_b32 v0, 0\ns_endpgm", /^clobber .*exec_lo/);
  rejects("s_nop 0\n^user s_mov_b32 m0, 0\ns_sendmsg 1\ns_endpgm", /^clobber .*m0/);
  rejects("+user s_mov_b32 s4, 0\ns_mov_b32 s0, s4\ns_endpgm", /^clobber .*overwrites s4/);
  rejects("s_mov_b32 s4, 1\n^user s_mov_b32 s4, 0\ns_mov_b32 s0, s4\ns_endpgm", /^clobber .*changes s4/);
  accepts("+user s_mov_b32 s4, 0\ns_mov_b32 s0, s4\ns_endpgm", { declares: ["s[4:5]"] });
});

Deno.test("verifyRewrite() sees through a later site that only saves and restores a register", () => {
  const program = (last) => `
    +user s_mov_b32 s4, 1
    s_nop 0
    +user s_mov_b32 s9, s4
    +user s_mov_b32 s4, 2
    +user s_mov_b32 s4, s9
    s_nop 0
    ${last}
    s_endpgm`;
  accepts(program("s_mov_b32 s4, 0"));
  rejects(program("s_mov_b32 s0, s4"), /changes s4/);
});

Deno.test("verifyRewrite() sees a register that one pass counts in and another borrows", () => {
  const listing = "+user s_addk_co_i32 s40, 1\ns_nop 0\n> far s[40:41]\n+user s_addk_co_i32 s40, 1\ns_endpgm";
  rejects(listing, /changes s40/, { declares: ["s40", "scc"] });
});

const borrowV5 = (after) => `s_nop 0\n^user v_mov_b32 v5, 0\n${after}\ns_endpgm`;

Deno.test("verifyRewrite() lets only a whole write under the same EXEC end a VGPR's damage", () => {
  const read = "v_mov_b32 v0, v5";
  const clobber = /^clobber .*changes v5/;
  rejects(borrowV5(read), clobber);
  accepts(borrowV5(`v_mov_b32 v5, 1\n${read}`));
  rejects(borrowV5(`v_mov_b16 v5.l, 1\n${read}`), clobber);
  rejects(borrowV5(`v_writelane_b32 v5, s0, 1\n${read}`), clobber);
  const narrowed = "s_and_saveexec_b32 s0, vcc_lo\nv_mov_b32 v5, 1";
  accepts(borrowV5(`${narrowed}\n${read}`));
  rejects(borrowV5(`${narrowed}\nv_readlane_b32 s1, v5, 3`), clobber);
  rejects(borrowV5(`${narrowed}\ns_mov_b32 exec_lo, s0\n${read}`), clobber);
  accepts(borrowV5(`s_mov_b32 exec_lo, -1\nv_mov_b32 v5, 1\ns_mov_b32 exec_lo, s0\n${read}`));
  rejects(borrowV5("v_movrels_b32 v9, v0"), clobber);
});

Deno.test("verifyRewrite() compares VGPRs by bank", () => {
  accepts(borrowV5("s_set_vgpr_msb 1\nv_mov_b32 v0, v5"));
  rejects(borrowV5("s_set_vgpr_msb 0x40\nv_mov_b32 v5, 1\nv_mov_b32 v0, v5"), /changes v5/);
  rejects(borrowV5("s_cbranch_scc0 join\ns_set_vgpr_msb 1\njoin:\nv_mov_b32 v0, v5"), /changes v5/);
});

Deno.test("verifyRewrite() wants a borrowed VGPR's load to have landed", () => {
  const program = (wait) => `global_load_b32 v5, v0, s[0:1]\n${wait}\n${borrowV5("")}`;
  rejects(program("s_wait_dscnt 0"), /^busy-register .*v5/);
  accepts(program("s_wait_loadcnt 0"));
});

const spill = ({ offset = 16, reload = offset, wait = "s_wait_loadcnt 0", use = "v_mov_b32 v5, 0" } = {}) => `
  +user scratch_store_b32 off, v5, off offset:${offset}
  +user ${use}
  +user scratch_load_b32 v5, off, off offset:${reload}
  +user ${wait}
  v_mov_b32 v0, v5
  s_endpgm`;
const ROOM = { kernel: { scratchBytes: 16 }, changes: { scratchBytes: 20 } };

Deno.test("verifyRewrite() accepts a spill to new private memory, and no other", () => {
  accepts(spill(), ROOM);
  rejects(spill({ offset: 12 }), /^missing-resource .*kernel's own 16 bytes/, ROOM);
  rejects(spill(), /^missing-resource .*needs 20 bytes/, { kernel: { scratchBytes: 16 } });
  rejects(spill(), /^missing-resource .*stack/, { ...ROOM, kernel: { scratchBytes: 16, usesDynamicStack: true } });
  rejects(spill({ wait: "s_nop 0" }), /^bad-replacement .*outstanding/, ROOM);
  rejects(spill({ reload: 20 }), /overwrites v5|changes v5|does not reload/, ROOM);
  // The spill holds only the active lanes.
  rejects(spill({ use: "v_writelane_b32 v5, s0, 0" }), /^clobber .* v5/, ROOM);
});

Deno.test("verifyRewrite() follows an SGPR that is parked in a lane", () => {
  const program = (lane) => `
    +user v_writelane_b32 v9, s4, 2
    +user s_mov_b32 s4, 0
    +user v_readlane_b32 s4, v9, ${lane}
    s_nop 0
    s_mov_b32 s0, s4
    s_endpgm`;
  accepts(program(2));
  rejects(program(3), /changes s4/);
});

Deno.test("verifyRewrite() wants the counts to cover what added code uses, in the functions a kernel calls too", () => {
  const kernel = { sgprCount: 32, vgprCount: 8 };
  const inCallee = (site) => `s_call_i64 s[30:31], f\ns_endpgm\n.function f\n${site}\ns_set_pc_i64 s[30:31]`;
  rejects(inCallee("> far s[32:33]"), /^missing-resource in k: .*s33/, { kernel });
  accepts(inCallee("> far s[32:33]"), { kernel, changes: { sgprCount: 34 } });
  rejects(inCallee("+user v_mov_b32 v16, 0"), /^missing-resource .*a wave gets 16/, { kernel });
  rejects(inCallee("+user v_mov_b32 v9, 0"), /^missing-resource .*\.vgpr_count is 8/, { kernel });
  accepts(inCallee("+user v_mov_b32 v16, 0"), { kernel, changes: { vgprCount: 17 } });
  accepts("s_endpgm\n.function f\n> far s[40:41]\ns_set_pc_i64 s[30:31]", { kernel });
  accepts("s_mov_b32 s51, 0\n> far s[40:41]\ns_endpgm", { kernel });
});

Deno.test("verifyRewrite() rejects VGPR growth that stops the largest workgroup from launching", () => {
  const kernel = { vgprCount: 128, maxWorkgroupSize: 1024 };
  rejects("s_endpgm", /^bad-descriptor .*144 VGPRs/, { kernel, changes: { vgprCount: 129 } });
  accepts("s_endpgm", { kernel: { ...kernel, maxWorkgroupSize: 512 }, changes: { vgprCount: 129 } });
});

Deno.test("verifyRewrite() accepts EXEC saved and restored, and then minds the lanes that were off", () => {
  const wholeWave = (restore, after) =>
    `+user s_or_saveexec_b32 s9, -1
    +user v_mov_b32 v5, 0
    +user s_mov_b32 exec_lo, ${restore}
    s_nop 0
    v_mov_b32 v5, 1
    ${after}
    s_endpgm`;
  accepts(wholeWave("s9", "v_mov_b32 v0, v5"));
  rejects(wholeWave("s9", "v_readlane_b32 s0, v5, 0"), /changes v5/);
  rejects(wholeWave("s8", ""), /changes exec_lo/);
});

Deno.test("verifyRewrite() keeps the searches for two VGPRs apart, over thousands of blocks", () => {
  const blocks = "s_cbranch_scc0 0\n".repeat(1100);
  const high = "+user s_set_vgpr_msb 0x80\n+user v_mov_b32 v5, 0\n+user s_set_vgpr_msb 0";
  rejects(`${high}\n${blocks}+user v_mov_b32 v5, 0\n${blocks}v_mov_b32 v0, v5\ns_endpgm`, /changes v5,/);
});

Deno.test("verifyRewrite() wants a wave with dynamic VGPRs to own what added code uses", () => {
  const kernel = { vgprCount: 64, descriptor: { rsrc3: 1 << 17 } };
  const program = (vgpr, site, before = "") => `${before}\n+user v_mov_b32 ${vgpr}, 0\n${site}\ns_endpgm`;
  accepts(program("v15", "s_nop 0"), { kernel });
  accepts(program("v31", "v_mov_b32 v16, 0"), { kernel });
  accepts(program("v16", "s_nop 0"), { kernel: { vgprCount: 64 } });
  for (
    const listing of [
      program("v16", "v_mov_b32 v15, 0"),
      program("v32", "v_mov_b32 v31, 0"),
      program("v1", "s_nop 0", "s_alloc_vgpr 0"),
      program("v1", "s_alloc_vgpr 32"),
    ]
  ) rejects(listing, /^missing-resource .*dynamic VGPRs/, { kernel });
});

Deno.test("verifyRewrite() holds a function that no kernel calls to the calling convention", () => {
  const uncalled = (body, name = "f") => `s_endpgm\n.function ${name}\n${body}\ns_set_pc_i64 s[30:31]`;
  const spill = (place, vgpr = "v5") =>
    `+user scratch_store_b32 off, ${vgpr}, ${place}
     +user v_mov_b32 ${vgpr}, 0
     +user scratch_load_b32 ${vgpr}, off, ${place}
     +user s_wait_loadcnt 0
     s_nop 0`;
  const frame = "scratch_store_b64 off, v[0:1], s32 offset:8";
  accepts(uncalled(`${frame}\n${spill("s32 offset:16")}`));
  rejects(uncalled(`${frame}\n${spill("s32 offset:12")}`), /inside its function's stack frame/);
  rejects(uncalled(`${spill("s32 offset:48")}\ns_add_co_i32 s32, s32, 64`), /inside its function's stack frame/);
  rejects(uncalled(`v_mov_b32 v0, s32\n${spill("s32 offset:4096")}`), /inside its function's stack frame/);
  rejects(uncalled(spill("off offset:64")), /private memory of a caller/);
  rejects(uncalled(spill("s32", "v16")), /uses v16, which a caller/);
  rejects(`${spill("s32")}\ns_endpgm`, /stack of a kernel/);

  const change = (register) => `+user ${register[0]}_mov_b32 ${register}, 0\ns_nop 0`;
  accepts(uncalled(change("s40")));
  for (const register of ["s48", "v5"]) rejects(uncalled(change(register)), /a caller that is not known may need/);
  const copy = "__clang_ocl_kern_imp_k";
  accepts(`v_mov_b32 v5, 0\n${uncalled(change("v5"), copy)}`);
  rejects(uncalled(`s_mov_b32 exec_lo, -1\n${change("v5")}`, copy), /may need/);
});
