import { hazardsAside } from "./pairs.ts";

const { accepts, rejects } = hazardsAside;

const added = (pass, lines) => lines.map((line) => `+${pass} ${line}`).join("\n");
const replace = (old, pass, lines, before = "") => `${before}\n- ${old}\n${added(pass, lines)}\ns_endpgm`;
const WAIT = "s_wait_dscnt 0";

Deno.test("verifyRewrite() wants both halves of a split load, in an order that spares the address", () => {
  const old = "ds_load_2addr_b32 v[2:3], v2 offset1:1";
  const [low, high] = ["ds_load_b32 v2, v2", "ds_load_b32 v3, v2 offset:4"];
  accepts(replace(old, "ds-2addr", [high, low, WAIT]));
  rejects(replace(old, "ds-2addr", [low, high, WAIT]), /^bad-replacement .*(first half overwrote|write v3)/);
  rejects(replace(old, "ds-2addr", [high, WAIT]), /makes 1 access/);
  rejects(replace(old, "ds-2addr", [high, high, WAIT]), /loads v3 more often|does not write v2/);
  rejects(replace(old, "ds-2addr", [".long 0xd9d80004, 0x03000002", low, WAIT]), /loads v4|does not write v3/);
  rejects(replace(old, "ds-2addr", [high, low]), /s_wait_dscnt 0/);
  rejects(replace(old, "ds-2addr", [high.replace("v2", "v9"), low, WAIT]), /reads v9/);
});

Deno.test("verifyRewrite() counts the halves of a split store, even with equal offsets", () => {
  const half = "ds_store_b32 v1, v2";
  rejects(replace("ds_store_2addr_b32 v1, v2, v2 offset1:1", "ds-2addr", [half, WAIT]), /makes 1 access/);
  accepts(replace("ds_store_2addr_b32 v1, v2, v3", "ds-2addr", [half, "ds_store_b32 v1, v3", WAIT]));
  rejects(replace("ds_store_2addr_b32 v1, v2, v3", "ds-2addr", [half, WAIT]), /makes 1 access/);
});

Deno.test("verifyRewrite() wants banks switched with a wait and a true old mode, and switched back", () => {
  const split = (enter, leave) =>
    replace(
      "ds_store_2addr_b32 v1, v2, v3 offset1:1",
      "ds-2addr",
      ["ds_store_b32 v1, v2", ...enter, "ds_store_b32 v1, v3 offset:4", ...leave, WAIT],
      "s_set_vgpr_msb 0x10",
    );
  const [enter, leave] = [["s_wait_xcnt 0", "s_set_vgpr_msb 0x1014"], ["s_wait_xcnt 0", "s_set_vgpr_msb 0x1410"]];
  accepts(split(enter, leave));
  rejects(split([], []), /does not read v259/);
  rejects(split(enter, []), /^bank-mode .*ends in bank mode 0x14, not 0x10/);
  rejects(split([enter[0], "s_set_vgpr_msb 0x0014"], leave), /^bank-mode .*misstates/);
  rejects(split([enter[1]], leave), /^bank-mode .*s_wait_xcnt/);
});

Deno.test("verifyRewrite() does not let a site rely on a bank that differs between paths", () => {
  const unknown = "s_cbranch_scc0 join\ns_set_vgpr_msb 0x10\njoin:";
  const halves = ["ds_store_b32 v1, v2", "ds_store_b32 v1, v3 offset:4", WAIT];
  rejects(replace("ds_store_2addr_b32 v1, v2, v3 offset1:1", "ds-2addr", halves, unknown), /unknown bank/);
  rejects(`${unknown}\n+user s_set_vgpr_msb 0\ns_nop 0\ns_endpgm`, /^bank-mode/);
  const afterCall =
    "s_call_i64 s[30:31], f\n+user s_set_vgpr_msb 0\ns_endpgm\n.function f\nMODE\ns_set_pc_i64 s[30:31]";
  accepts(afterCall.replace("MODE", "s_nop 0"));
  rejects(afterCall.replace("MODE", "s_set_vgpr_msb 1"), /^bank-mode/);
});

Deno.test("verifyRewrite() reads banks from any immediate write to MODE, and distrusts a switch right after one", () => {
  const program = (between, mode) =>
    `v_nop\nv_nop\ns_setreg_imm32_b32 hwreg(1, 25, 1), 0x1001\n${between}\n+user s_set_vgpr_msb ${mode}\ns_endpgm`;
  accepts(program("s_nop 0", 0x40));
  rejects(program("s_nop 0", 0), /^bank-mode/);
  rejects(program("", 0x40), /^bank-mode/, { mayRemain: (erratum) => erratum === "bank-switch" });
});

Deno.test("verifyRewrite() lets an added write to MODE change the banks only if it names them", () => {
  const program = (field, after) =>
    `s_set_vgpr_msb 0x40\n+user v_nop\n+user v_nop\n+user s_setreg_imm32_b32 hwreg(1, ${field}), 0\n${after}\ns_endpgm`;
  const options = { declares: ["mode"] };
  for (const field of ["0, 4", "0, 12", "20, 12"]) {
    rejects(program(field, ""), /^bank-mode.*0x0, not 0x40/, options);
    accepts(program(field, "+user s_nop 0\n+user s_set_vgpr_msb 0x40"), options);
  }
  for (const field of ["0, 13", "19, 1", "0, 32"]) accepts(program(field, ""), options);
});

Deno.test("verifyRewrite() lets a built-in pass replace only its own trigger, and add no effect", () => {
  accepts(replace("s_delay_alu 1", "hints", ["s_nop 0"]));
  rejects(replace("s_wait_loadcnt 0", "hints", ["s_nop 0"]), /no pass of this site may replace s_wait_loadcnt/);
  rejects(replace("s_barrier_wait -1", "flat-scratch-base", ["s_nop 0"]), /no pass/);
  rejects("+mode-write s_barrier_signal -1\ns_endpgm", /no reason to add/);
  rejects("+mode-write global_store_b32 v0, v1, s[0:1]\ns_endpgm", /writes memory/);
  rejects("+mode-write s_mov_b32 s0, 0\ns_mov_b32 s1, s0\ns_endpgm", /^clobber/, { declares: ["s0"] });
});

Deno.test("verifyRewrite() holds a user's pass to what it declares", () => {
  for (
    const [line, state] of [["ds_store_b32 v0, v1", "memory"], ["s_round_mode 1", "mode"], ["s_set_vgpr_msb 1", "mode"]]
  ) {
    rejects(`+user ${line}\ns_endpgm`, /undeclared|^bank-mode/);
    accepts(`+user ${line}\ns_endpgm`, { declares: [state] });
  }
  accepts(
    replace("v_mul_f32 v1, 2.0, v0", "user", ["v_add_f32 v1, v0, v0"]).replace(
      "s_endpgm",
      "v_mov_b32 v2, v1\ns_endpgm",
    ),
  );
  rejects("+user s_load_b32 s9, s[0:1], 0\ns_nop 0\ns_endpgm", /may still be outstanding/);
});

Deno.test("verifyRewrite() lets barrier-isfirst drop SCC only where it is dead", () => {
  const program = (id, next) =>
    `- s_barrier_signal_isfirst -3\n+barrier-isfirst s_barrier_signal ${id}\n${next}\ns_endpgm`;
  accepts(program(-3, "s_nop 0"));
  rejects(program(-3, "s_cbranch_scc0 0"), /^clobber .*scc/);
  rejects(program(-1, "s_nop 0"), /^bad-replacement/);
});

Deno.test("verifyRewrite() lets the prologue write s[64:65] at a kernel's entry only", () => {
  const prologue = added("entry-prologue", ["s_mov_b64 s[64:65], 0", "v_nop", "global_prefetch_b8 v0, s[64:65]"]);
  accepts(`${prologue}\ns_mov_b32 s0, s64\ns_endpgm`);
  rejects(`s_nop 0\n${prologue}\ns_mov_b32 s0, s64\ns_endpgm`, /^clobber .*s64/);
});

Deno.test("verifyRewrite() wants a tensor descriptor restored, unless it is dead", () => {
  const program = (restore, next, wait = "depctr_sa_sdst(0)") => `
    ${
    added("tensor-multicast", ["s_mov_b32 s40, s24", "s_pack_hh_b32_b16 s24, 0, s24", "s_wait_alu depctr_sa_sdst(0)"])
  }
    tensor_load_to_lds s[12:15], s[24:31]
    ${restore && `^tensor-multicast s_mov_b32 s24, ${restore}`}
    ^tensor-multicast s_wait_alu ${wait}
    ${next}
    s_endpgm`;
  accepts(program("s40", "s_mov_b32 s0, s24"));
  accepts(program("", "s_nop 0"));
  rejects(program("", "s_mov_b32 s0, s24"), /changes s24/);
  rejects(program("s40", "s_mov_b32 s0, s24", "depctr_va_vdst(0)"), /no wait for sa_sdst/);
  rejects(program("s41", "s_mov_b32 s0, s24"), /changes s24/);
  rejects(program("s40", "s_mov_b32 s0, s40"), /changes s40/);
});

Deno.test("verifyRewrite() wants a split WMMA to write all of its result, and scale-src2 to change only its field", () => {
  const half = (row) =>
    `v_wmma_scale_f32_16x16x128_f8f6f4 v[${row}:${row + 7}], v[${16 + row}:${23 + row}], v[32:39], 0, 0, 0 ` +
    "matrix_a_fmt:MATRIX_FMT_FP4 matrix_b_fmt:MATRIX_FMT_FP4";
  const old = "v_wmma_f32_32x16x128_f4 v[0:15], v[16:31], v[32:39], 0";
  accepts(replace(old, "wmma-m-split", [half(0), half(8), "s_wait_alu 0xf9f"]));
  rejects(replace(old, "wmma-m-split", [half(0), "s_wait_alu 0xf9f"]), /does not (read v24|write v8)/);
  const scaled = (source) => `.long 0xcc350000, ${source}, 0xcc330008, 0x0c228128`;
  const fix = (word) => `- ${scaled("0x00010080")}\n+scale-src2 ${scaled(word)}\ns_wait_alu 0xf9f\ns_endpgm`;
  accepts(fix("0x04010080"));
  rejects(fix("0x04010081"), /more than its field/);
});

Deno.test("verifyRewrite() rejects a clause that stays and now covers something else", () => {
  const clause = (between) =>
    `s_clause 1\nglobal_load_b32 v1, v0, s[0:1]\n${between}\nglobal_load_b32 v2, v0, s[0:1]\ns_endpgm`;
  accepts(clause(""), { mayRemain: () => true });
  for (const between of ["+user s_nop 0", "> s_branch 0"]) {
    rejects(clause(between), /^broken-clause/, { mayRemain: () => true });
  }
});

Deno.test("verifyRewrite() wants M0 kept masked until a cluster load can no longer be replayed", () => {
  const wrap = (wait) =>
    `${added("cluster-load", ["s_mov_b32 s40, m0", "s_pack_hh_b32_b16 m0, 0, m0"])}
    cluster_load_b32 v0, v1, s[0:1]
    ^cluster-load ${wait}
    ^cluster-load s_mov_b32 m0, s40
    s_mov_b32 s0, m0
    s_endpgm`;
  accepts(wrap("s_wait_xcnt 0"));
  rejects(wrap("s_nop 0"), /may be replayed/);
});

Deno.test("verifyRewrite() checks a built-in replacement beside a user's code", () => {
  const program = (before, address = "v1") =>
    `- ds_load_2addr_b32 v[2:3], v1 offset1:1
     +user ${before}
     ${added("ds-2addr", ["ds_load_b32 v2, v1", `ds_load_b32 v3, ${address} offset:4`, WAIT])}
     +user v_mov_b32 v20, v2
     s_endpgm`;
  accepts(program("v_mov_b32 v9, v8"));
  accepts(program("v_add_nc_u32 v1, 8, v1"), { declares: ["v1"] });
  rejects(program("v_add_nc_u32 v1, 8, v1"), /does not read v1/);
  rejects(program("s_nop 0", "v9"), /reads v9/);
  rejects(program("s_nop 0").replace(/.*offset:4/, ""), /makes 1 access/);
  rejects(program("ds_store_b32 v1, v1"), /writes memory/);
});

Deno.test("verifyRewrite() wants a replacement to wait for its own loads", () => {
  const spill = ["scratch_store_b32 off, v5, off", "scratch_load_b32 v5, off, off"];
  const rest = ["v_mov_b32 v2, v5", "s_wait_loadcnt 0"];
  const options = { kernel: { scratchBytes: 0 }, changes: { scratchBytes: 4 } };
  const old = "v_cvt_f32_fp8 v2, v5 clamp";
  accepts(replace(old, "fp8-e5m3", [...spill, ...rest.toReversed()]), options);
  rejects(replace(old, "fp8-e5m3", [...spill, ...rest]), /before a load into it has landed|does not/, options);
});

Deno.test("verifyRewrite() lets a mask be cleared only where no other group holds its register", () => {
  const clear = added("tensor-multicast", ["s_pack_hh_b32_b16 s24, 0, s24", "s_wait_alu depctr_sa_sdst(0)"]);
  accepts(`${clear}\ntensor_load_to_lds s[12:15], s[24:31]\ns_endpgm`);
  rejects(`${clear}\ntensor_load_to_lds s[24:27], s[24:31]\ns_endpgm`, /^clobber .*s24/);
});

Deno.test("verifyRewrite() wants the entry prologue after the write of the replay mode", () => {
  const prologue = added("entry-prologue", ["s_mov_b64 s[64:65], 0", "v_nop", "global_prefetch_b8 v0, s[64:65]"]);
  const write = (bit) => `v_nop\nv_nop\ns_setreg_imm32_b32 hwreg(1, ${bit}, 1), 1`;
  accepts(`${write(25)}\n${prologue}\ns_endpgm`);
  accepts(`${prologue}\n${write(24)}\ns_endpgm`);
  rejects(`${prologue}\n${write(25)}\ns_endpgm`, /before the replay mode is set/);
});
