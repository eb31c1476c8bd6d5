import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { rewrite, verify } from "../../mod.ts";
import { cdnaCases } from "../../scripts/dev/kernel_cases/catalogue.ts";
import { listing } from "../support/cases.ts";
import { runUnderEveryChoice } from "../support/choices.ts";
import { resultOf } from "../support/crowded.ts";
import {
  CDNA_PROCESSORS,
  cdnaMachine,
  epilogue,
  FULL,
  GAP,
  KERNEL_DEFAULTS,
  prologue,
  ROOMY,
} from "../support/crowded_cdna.ts";
import { buildProgram } from "../support/program.ts";
import { testWith } from "../support/tools.ts";

const recipeOf = (define) => ({
  version: 1,
  processor: [...CDNA_PROCESSORS, "gfx9-4-generic"],
  passes: Object.keys(define),
  define,
});

/** It has sites in every kernel, in soft clauses and in sequences that make addresses, and borrows both kinds of register. */
const recipe = recipeOf({
  "through-vgpr": {
    match: "v_lshlrev_b32_e32 $to, $shift, $value",
    scratch: { copy: "vgpr" },
    replace: "v_mov_b32 $copy, $value\nv_lshlrev_b32 $to, $shift, $copy",
  },
  "through-sgpr": {
    match: "s_mov_b32 $to, 0",
    scratch: { zero: "sgpr" },
    replace: "s_mov_b32 $zero, 0\ns_mov_b32 $to, $zero",
  },
  pad: { match: ["global_*", "s_load_*", "ds_*", "s_addc_u32", "v_mfma_*"], after: "s_nop 0" },
});

for (const processor of CDNA_PROCESSORS) {
  testWith("clang-22", "lld-22", "libclc-22")(
    `the catalogue for ${processor} gives its results under every placement and policy`,
    () =>
      runUnderEveryChoice(
        cdnaCases(processor).filter(({ tags }) => !tags.includes("large")),
        cdnaMachine(processor),
        recipe,
        async (source, bytes, name) => assert.deepEqual((await verify(source, bytes, { recipe })).violations, [], name),
      ),
  );
}

const build = (text, machine = cdnaMachine()) => buildProgram(text, KERNEL_DEFAULTS, machine);
const around = (file, body) => `${prologue(file)}\n${body}\n${epilogue(file)}`;
const scribble = (file) => ({ match: "s_sleep", scratch: { t: file }, after: `${file[0]}_mov_b32 $t, 0x1234` });

/** Rewrites by one pass, and checks by execution too. */
async function rewritten(source, pass, choices = {}) {
  const recipe = recipeOf({ p: pass });
  const { bytes, sites, refusals } = await rewrite(source, { recipe, ...choices });
  assert.deepEqual(refusals, []);
  assert.deepEqual((await verify(source, bytes, { recipe, ...choices })).violations, []);
  return { bytes, sites, kernel: readCodeObject(bytes).kernels[0], code: listing(bytes) };
}

async function refusal(source, pass, choices = {}) {
  const [{ code, reason }] = (await rewrite(source, { recipe: recipeOf({ p: pass }), ...choices })).refusals;
  return `${code}: ${reason}`;
}

Deno.test("on CDNA, an SGPR above the watermark raises the descriptor, whatever the metadata says", async () => {
  const file = { ...ROOMY, sgprs: 26 };
  for (const [declared, counted] of [[32, 33], [12, 33], [null, 108]]) {
    const text = around(file, "s_sleep 1").replace(/sgprs=\d+/, "");
    const descriptor = { rsrc1: 0xaf00c1 };
    const source = buildProgram(text, { ...KERNEL_DEFAULTS, sgprCount: declared, descriptor }, cdnaMachine());
    const { bytes, kernel } = await rewritten(source, scribble("sgpr"));
    assert.deepEqual([kernel.sgprCount, kernel.descriptor.allocatedSgprs], [counted, 16 * Math.ceil(counted / 16)]);
    assert.deepEqual(resultOf(bytes), resultOf(source));
  }
});

Deno.test("on CDNA, new VGPRs move the AGPRs up, also where the metadata leaves those out", async () => {
  for (const metadata of [{}, { ".vgpr_count": 8 }]) {
    const source = buildProgram(around(ROOMY, "s_sleep 1"), { ...KERNEL_DEFAULTS, metadata }, cdnaMachine());
    const { bytes, kernel: { vgprCount, descriptor } } = await rewritten(source, scribble("vgpr"));
    assert.deepEqual([descriptor.accumOffset, vgprCount, descriptor.allocatedVgprs], [12, 20, 24]);
    assert.deepEqual(resultOf(bytes), resultOf(source));
  }
});

Deno.test("on CDNA, the AGPRs stay where code may reach them as VGPRs", async () => {
  const uses = {
    "v_add_u32 v4, v9, v4": "growth",
    "s_set_gpr_idx_on 3, gpr_idx(SRC0)\nv_add_u32 v4, v7, v4\ns_set_gpr_idx_off": "parked",
  };
  for (const [use, grounds] of Object.entries(uses)) {
    const source = build(around(ROOMY, `s_sleep 1\n${use}`));
    const { bytes, kernel, sites } = await rewritten(source, scribble("vgpr"));
    assert.deepEqual([kernel.descriptor.accumOffset, sites[0].borrowed[0].source], [8, grounds]);
    assert.deepEqual(resultOf(bytes), resultOf(source));
  }
});

Deno.test("on CDNA, a kernel that calls keeps the AGPRs that a callee in another object may use", async () => {
  const live = Array.from({ length: 8 }, (_, n) => `v_mov_b32 v${n}, 1`).join("\n");
  const call = "s_load_dwordx2 s[4:5], s[0:1], 0\ns_waitcnt lgkmcnt(0)\ns_sleep 1\ns_swappc_b64 s[30:31], s[4:5]";
  const fileAfter = async (settings) => {
    const { kernel, sites } = await rewritten(
      build(`.kernel k ${settings}\n${live}\n${call}\ns_endpgm`),
      scribble("vgpr"),
    );
    return [kernel.descriptor.accumOffset, kernel.descriptor.allocatedVgprs, sites[0].borrowed[0].source];
  };
  assert.deepEqual(await fileAfter("vgprs=40 accum=8 workgroup=256"), [12, 48, "growth"]);
  assert.deepEqual(await fileAfter("vgprs=128 accum=8 workgroup=1024"), [8, 128, "parked"]);
  assert.deepEqual(await fileAfter("vgprs=8 accum=8 workgroup=256"), [12, 16, "growth"]);
});

Deno.test("on CDNA, a pass may not declare a register that is in use by its other name", async () => {
  const source = build(around({ ...ROOMY, agprs: 4 }, "v_add_u32 v4, v9, v4\ns_sleep 1"));
  const write = (name) => `${name[0] === "v" ? "v_mov_b32" : "v_accvgpr_write_b32"} ${name}, 1`;
  const keep = (...changes) => ({ match: "s_sleep", after: changes.map(write).join("\n"), changes });
  assert.match(await refusal(source, keep("v11")), /^no-scratch-vgpr: v11 and a3 are one register/);
  assert.match(await refusal(source, keep("a1")), /v9 and a1 are one register/);
  assert.match(await refusal(source, keep("v20", "a12")), /v20 and a12 are one register/);
  assert.deepEqual(resultOf((await rewritten(source, keep("v20", "a13"))).bytes), resultOf(source));
});

Deno.test("on CDNA, a kernel with 256 live VGPRs parks one in a new AGPR", async () => {
  const source = build(around({ vgprs: 256, agprs: 0, workgroup: 256 }, "s_sleep 1"), cdnaMachine("gfx90a"));
  const { bytes, kernel, code } = await rewritten(source, scribble("vgpr"));
  assert.match(code, /v_accvgpr_write_b32 a0, v0/);
  assert.deepEqual([kernel.vgprCount, kernel.descriptor.allocatedVgprs], [257, 264]);
  assert.deepEqual(resultOf(bytes), resultOf(source));
});

Deno.test("a pass may keep its state in AGPRs, as far as the kernel can have them", async () => {
  const keep = (agpr) => ({ match: "s_sleep", after: `v_accvgpr_write_b32 ${agpr}, 1`, changes: agpr });
  assert.equal((await rewritten(build(around(ROOMY, "s_sleep 1")), keep("a20"))).kernel.vgprCount, 29);
  assert.match(
    await refusal(build(around(FULL, "s_sleep 1")), keep("a20")),
    /declares a20, and k can have only 8 AGPRs/,
  );
});

Deno.test("on CDNA, a far jump is not put where SCC is live", async () => {
  const moves = ".repeat 20, v_mov_b32 v2, 1";
  const source = (end) => build(`${GAP}\ns_cmp_eq_u32 s0, 1\n${moves}\ns_sleep 1\n${moves}\n${end}\ns_endpgm`);
  const [pass, choices] = [{ match: "s_sleep", after: "s_nop 0" }, { placement: "trampoline", farJump: "set-pc" }];
  assert.equal((await rewritten(source(""), pass, choices)).sites[0].placement, "set-pc");
  assert.match(await refusal(source("s_cselect_b32 s1, 1, 2"), pass, choices), /^no-scratch-sgpr.*scc/);
});

const MODES = {
  "VSKIP": (code) => `s_setvskip s3, 0\n${code}\ns_setvskip 0, 0`,
  "GPR indexing": (code) => `s_set_gpr_idx_on 1, gpr_idx(SRC0,DST)\n${code}\ns_set_gpr_idx_off`,
};

for (const [name, under] of Object.entries(MODES)) {
  Deno.test(`vector code for a scalar instruction runs as it is written under ${name}`, async () => {
    const source = build(around({ ...ROOMY, sgprs: 90 }, under("s_brev_b32 s9, s8\nv_add_u32 v5, v6, v4")));
    const replace = "v_mov_b32 $t, $from\nv_bfrev_b32 $t, $t\nv_readfirstlane_b32 $to, $t";
    const { bytes } = await rewritten(source, { match: "s_brev_b32 $to, $from", scratch: { t: "vgpr" }, replace });
    assert.deepEqual(resultOf(bytes), resultOf(source));
  });

  Deno.test(`a spill is put back across the instructions that switch ${name}`, async () => {
    const source = build(around({ ...FULL, sgprs: 90 }, under("v_add_u32 v5, v6, v4")));
    const write = "v_mov_b32 $t, 7";
    const pass = { match: ["s_setvskip", "s_set_gpr_idx_*"], scratch: { t: "vgpr" }, before: write, after: write };
    assert.deepEqual(resultOf((await rewritten(source, pass)).bytes), resultOf(source));
  });
}

Deno.test("what cannot be made right under GPR indexing or VSKIP is refused", async () => {
  const under = (name, code) => build(`${MODES[name](code)}\ns_endpgm`);
  const move = { match: "v_mov_b32 $to, $from", replace: "v_or_b32 $to, 0, $from" };
  assert.match(
    await refusal(under("GPR indexing", "v_mov_b32 v1, v2"), move),
    /^unsupported-edit: GPR indexing may be on/,
  );
  assert.match((await rewritten(under("VSKIP", "v_mov_b32 v1, v2"), move)).code, /s3, 0\s+v_or_b32/);
  const read = under("VSKIP", "v_readfirstlane_b32 s4, v1");
  const match = "v_readfirstlane_b32 $to, $from";
  assert.match(await refusal(read, { match, replace: "s_mov_b32 $to, 0" }), /would not skip the scalar code/);
  const replace = "v_readfirstlane_b32 $t, $from\ns_mov_b32 $to, $t";
  assert.match(
    await refusal(read, { match, scratch: { t: "sgpr" }, replace }),
    /read the result of an instruction that is skipped/,
  );
});

const STORE =
  "v_lshlrev_b32 v1, 3, v0\nv_mov_b32 v2, s20\nv_mov_b32 v3, 5\nglobal_store_dwordx2 v1, v[2:3], s[2:3]\ns_endpgm";
const HEADERS = {
  "loads them": "s_load_dwordx2 s[2:3], s[0:1], 0\ns_waitcnt lgkmcnt(0)\ns_branch second\n.repeat 60, s_nop 0",
  "traps": "s_trap 2\n.repeat 63, s_nop 0",
  "ends": "s_trap 2\ns_endpgm\n.repeat 62, s_nop 0",
};

for (const [what, header] of Object.entries(HEADERS)) {
  Deno.test(`a kernel that preloads arguments, and otherwise ${what}, runs a prologue once`, async () => {
    const source = build(`.kernel k preload=2\n${header}\nsecond:\n${STORE}`);
    const pass = { match: "kernel-entry", before: "s_movk_i32 s20, 9", changes: "s20" };
    for (const placement of ["auto", "trampoline"]) {
      const { bytes, sites } = await rewritten(source, pass, { placement });
      assert.equal(sites.length, what === "ends" ? 2 : 1);
      assert.deepEqual([...resultOf(bytes).subarray(0, 2)], [9, 5]);
    }
  });
}

Deno.test("a kernel stays where it is if its second entry would be pushed on", async () => {
  const source = build(`.kernel k preload=2\n${HEADERS.traps}\nsecond:\n${STORE}`);
  const pass = { match: "s_trap", before: "s_sleep 1" };
  assert.equal((await rewritten(source, pass)).sites[0].placement, "near-pool");
  assert.match(await refusal(source, pass, { placement: "relocate" }), /^function-pinned.*two entries/);
});

Deno.test("on CDNA, a call that never returns may end the code, and the result can be rewritten again", async () => {
  for (const placement of ["relocate", "trampoline"]) {
    const source = build(".function f\ns_endpgm\n.kernel k\ns_sleep 1\ns_call_b64 s[30:31], f");
    const { bytes } = await rewritten(source, { match: "s_call_b64", before: "s_nop 0" }, { placement });
    const again = await rewrite(bytes, { recipe: recipeOf({ q: { match: "s_sleep", after: "s_nop 1" } }), placement });
    assert.deepEqual([again.status, again.refusals], ["rewritten", []]);
  }
});

Deno.test("a function that ends in a trap or a call does not count as jumping to the next kernel", async () => {
  const pass = { match: "kernel-entry", before: "s_movk_i32 s20, 9", changes: "s20" };
  const objectWith = (end, size, next = `.kernel k\n${STORE.replace("s[2:3]", "s[0:1]")}`) =>
    build(`.function f\ns_endpgm\n.kernel first size=${size}\ns_sleep 1\n${end}\n.repeat 62, s_nop 0\n${next}`);
  for (const end of ["s_trap 2", "s_call_b64 s[30:31], f"]) {
    for (const next of [undefined, `.kernel k preload=2\n${HEADERS["loads them"]}\nsecond:\n${STORE}`]) {
      const { bytes, sites } = await rewrite(objectWith(end, 8, next), { recipe: recipeOf({ p: pass }) });
      assert.ok(bytes !== undefined, end);
      assert.equal(sites.filter((site) => site.pass === "p").length, 2);
    }
    assert.match(await refusal(objectWith(end, 256), pass), /jumps back to the kernel's entry/);
  }
  assert.match(await refusal(objectWith("s_sleep 2", 8), pass), /jumps back to the kernel's entry/);
});

Deno.test("an empty function does not count as running on into the next kernel, but a stub does", async () => {
  const pass = { match: "kernel-entry", before: "s_movk_i32 s20, 9", changes: "s20" };
  const objectWith = (code, size) => build(`.kernel first size=${size}\n${code}\n.kernel k\ns_sleep 1\ns_endpgm`);
  const { sites } = await rewritten(objectWith("s_waitcnt 0", 4), pass);
  assert.equal(sites.filter((site) => site.pass === "p").length, 2);
  assert.match(await refusal(objectWith("s_waitcnt 0", 0), pass), /runs on into it/);
  assert.match(await refusal(objectWith("s_mov_b32 s4, 1", 4), pass), /runs on into it/);
});

Deno.test("a VGPR is put aside on one side of a get-pc, and not across it", async () => {
  const load = `
    s_getpc_b64 s[4:5]
    here:
    s_add_u32 s4, s4, lit({lo rodata - here})
    s_addc_u32 s5, s5, lit({hi rodata - here})
    s_load_dword s4, s[4:5], 0
    s_waitcnt 0
    s_mov_b32 s5, 0`;
  const write = "v_mov_b32 $t, 7";
  const pass = { match: "s_getpc_b64", scratch: { t: "vgpr" } };
  const parking = { vgprs: 256, agprs: 0, workgroup: 256 };
  for (const [file, saving] of [[FULL, /scratch_store/], [parking, /v_accvgpr_write_b32 a0/]]) {
    const source = build(`.rodata 64\n${around({ ...file, sgprs: 90 }, load)}`);
    for (const [side, placement] of [["before", "relocate"], ["after", "trampoline"]]) {
      const { bytes, code } = await rewritten(source, { ...pass, [side]: write }, { placement });
      assert.match(code, saving);
      assert.deepEqual(resultOf(bytes), resultOf(source));
    }
    assert.match(await refusal(source, { ...pass, before: write, after: write }), /^unsupported-edit: no VGPR is free/);
  }
});

Deno.test("a kernel that may trap borrows nothing that another kernel names", async () => {
  const other =
    ".kernel other vgprs=16 accum=8\ns_mov_b32 s26, 0\nv_mov_b32 v9, 0\nv_accvgpr_write_b32 a1, 0\ns_endpgm";
  const live = Array.from({ length: 8 }, (_, n) => `v_mov_b32 v${n}, 1`).join("\n");
  const borrowed = async (file, body) => {
    const source = build(`.kernel k sgprs=32 vgprs=128 accum=8 workgroup=1024\n${live}\n${body}\ns_endpgm\n${other}`);
    const { sites, refusals } = await rewrite(source, { recipe: recipeOf({ p: scribble(file) }) });
    assert.deepEqual(refusals, []);
    return sites[0].borrowed[0];
  };
  assert.equal((await borrowed("sgpr", "s_sleep 1\ns_trap 2")).registers, "s27");
  assert.equal((await borrowed("sgpr", "s_trap 3\ns_sleep 1")).registers, "s26");
  const accumulators = "v_accvgpr_write_b32 a0, 0\nv_accvgpr_write_b32 a119, 0";
  assert.equal((await borrowed("vgpr", `${accumulators}\ns_sleep 1\ns_trap 2`)).source, "parked");
});

Deno.test("code with a stack of branches is refused", async () => {
  const source = build("s_sleep 1\ns_cbranch_g_fork s[0:1], s[2:3]\ns_endpgm");
  assert.match(await refusal(source, scribble("sgpr")), /^bad-control-flow.*stack of branches/);
});

Deno.test("generic code, and each setting of XNACK and SRAMECC, is rewritten and keeps its target", async () => {
  const settings = ["any", "on", "off"].map((setting) => cdnaMachine("gfx90a", { xnack: setting, sramecc: setting }));
  for (const machine of [...settings, cdnaMachine("gfx9-4-generic")]) {
    const source = build(around(ROOMY, "s_sleep 1"), machine);
    const { bytes } = await rewritten(source, scribble("vgpr"));
    assert.deepEqual(bytes.subarray(48, 52), source.subarray(48, 52));
    assert.deepEqual(resultOf(bytes), resultOf(source));
  }
  const generic = buildProgram("s_sleep 1\ns_endpgm", {}, { processor: "gfx12-generic", waveSize: 32 });
  const recipe = { ...recipeOf({ p: scribble("vgpr") }), processor: "gfx12-generic" };
  assert.ok((await verify(generic, (await rewrite(generic, { recipe })).bytes, { recipe })).isSound);
});

Deno.test("on CDNA, a function that no kernel calls has the VGPRs that any caller has, and its stack", async () => {
  const pass = { match: "s_sleep", scratch: { t: "8 vgprs" }, after: "v_mov_b32 $t[7], 1" };
  const objectWith = (name, processor) =>
    build(
      `.kernel k\ns_endpgm\n.function ${name}\nv_mov_b32 v0, 0\ns_sleep 1\ns_setpc_b64 s[30:31]`,
      cdnaMachine(processor),
    );
  assert.match((await rewritten(objectWith("f", "gfx942"), pass)).code, /scratch_store_dwordx4 off, v\[0:3\], s32/);
  assert.equal(
    (await rewritten(objectWith("__clang_ocl_kern_imp_k", "gfx90a"), pass)).sites[0].borrowed[0].registers,
    "v[2:9]",
  );
  assert.match(await refusal(objectWith("f", "gfx90a"), pass), /^no-scratch-vgpr.*no way to private memory/);
});
