import assert from "node:assert/strict";
import { assemble } from "../../lib/isa/assemble.ts";
import { gfx1250 } from "../../lib/isa/gfx12/gfx1250.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { DEFAULT_PASSES } from "../../lib/passes/list.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { scanObject } from "../../lib/rewrite/scan.ts";
import { buildObject } from "../../lib/object/build.ts";
import { epilogue, filler, hash, KERNEL_DEFAULTS, PROLOGUE, resultOf } from "../support/crowded.ts";
import { buildProgram } from "../support/program.ts";

const SITE =
  "ds_load_2addr_b32 v[2:3], v1 offset0:1\ns_wait_dscnt 0\nv_add3_u32 v4, v4, v2, v3\ns_add_co_u32 s2, s2, 77";
/** These hold addresses, which a rewrite may change. */
const UNREAD = ["s8", "s9", "s10", "s30", "s31"];

function addressOf(target, pair, pc) {
  return `s_get_pc_i64 ${pair}\n${pc}:\ns_add_nc_u64 ${pair}, ${pair}, lit64({${target} - ${pc}})`;
}

function tensileBranch(target, name) {
  return `
    s_get_pc_i64 s[8:9]
  ${name}_pc:
    s_add_co_i32 s10, lit({lo ${target} - ${name}_pc - 4}), 4
    s_prefetch_inst s[8:9], 0x80, null, 1
    s_cmp_ge_i32 s10, 0
    s_cbranch_scc1 ${name}_up
    s_abs_i32 s10, s10
    s_sub_co_u32 s8, s8, s10
    s_sub_co_ci_u32 s9, s9, 0
    s_prefetch_inst s[8:9], 0, null, 1
    s_set_pc_i64 s[8:9]
  ${name}_up:
    s_add_co_u32 s8, s8, s10
    s_add_co_ci_u32 s9, s9, 0
    s_prefetch_inst s[8:9], 0, null, 1
    s_set_pc_i64 s[8:9]`;
}

const PROGRAMS = {
  "Tensile's signed long branches, with prefetches inside": {
    code: `s_mov_b32 s3, 2\ntop:\n${SITE}\n${tensileBranch("middle", "a")}\nmiddle:\n${SITE}
      s_sub_co_u32 s3, s3, 1\ns_cbranch_scc1 done\n${tensileBranch("top", "b")}\ndone:`,
  },
  "one address that serves many calls": {
    code: `${addressOf("f", "s[8:9]", "pc")}\ns_swap_pc_i64 s[30:31], s[8:9]\n${SITE}\ns_mov_b32 s3, 2
      loop:\ns_swap_pc_i64 s[30:31], s[8:9]\ns_sub_co_u32 s3, s3, 1\ns_cbranch_scc0 loop`,
    rest: `.function f\n${SITE}\ns_set_pc_i64 s[30:31]`,
  },
  "a callee's address that passes through lanes and private memory": {
    code: `${addressOf("f", "s[8:9]", "pc")}\nv_writelane_b32 v9, s8, 0\nv_writelane_b32 v9, s9, 1
      scratch_store_b32 off, v9, off\ns_wait_idle\nv_mov_b32 v9, 0\ns_mov_b64 s[8:9], 0\n${SITE}
      scratch_load_b32 v9, off, off\ns_wait_idle\nv_readlane_b32 s8, v9, 0\nv_readlane_b32 s9, v9, 1
      s_swap_pc_i64 s[30:31], s[8:9]`,
    rest: `.function f\n${SITE}\ns_set_pc_i64 s[30:31]`,
  },
  "a return address kept in VGPR lanes": {
    code: `${addressOf("f", "s[8:9]", "pc")}\ns_swap_pc_i64 s[30:31], s[8:9]\n${SITE}`,
    rest: `.function f\nv_writelane_b32 v9, s30, 0\nv_writelane_b32 v9, s31, 1\n${SITE}\ns_call_i64 s[30:31], g
      v_readlane_b32 s30, v9, 0\nv_readlane_b32 s31, v9, 1\ns_set_pc_i64 s[30:31]
      .function g\n${SITE}\ns_set_pc_i64 s[30:31]`,
  },
  "a table of functions with relocations, of which only one moves": {
    code: [0, 8].map((offset) =>
      `${addressOf("data", "s[8:9]", `pc${offset}`)}\ns_load_b64 s[8:9], s[8:9], ${offset}\ns_wait_kmcnt 0
      s_swap_pc_i64 s[30:31], s[8:9]`
    ).join("\n"),
    rest: `.data 16\n.pointer 0, f\n.pointer 8, g\n.function f\n${SITE}\ns_set_pc_i64 s[30:31]
      .function g\n${hash("s3")}\ns_set_pc_i64 s[30:31]`,
  },
  "a caller that stays, with a 32-bit literal and a carry chain to a callee that moves": {
    code: `s_get_pc_i64 s[8:9]\na:\ns_add_nc_u64 s[8:9], s[8:9], lit({lo f - a})\ns_swap_pc_i64 s[30:31], s[8:9]
      s_get_pc_i64 s[8:9]\nb:\ns_add_co_u32 s8, s8, lit({lo f - b})\ns_add_co_ci_u32 s9, s9, 0\ns_swap_pc_i64 s[30:31], s[8:9]`,
    rest: `.function f\n${SITE}\ns_set_pc_i64 s[30:31]`,
  },
  "a return address made by get-pc": {
    code: `${SITE}\n${addressOf("back", "s[30:31]", "pc")}\ns_branch f\nback:\n${SITE}`,
    rest: `.function f\n${SITE}\ns_set_pc_i64 s[30:31]`,
  },
  "data in the code section, reached with an inline delta and by the load's offset": {
    code:
      `${SITE}\ns_get_pc_i64 s[8:9]\ns_add_nc_u64 s[8:9], s[8:9], 8\ns_branch over\n.long 0x1234567\nword:\n.long 0x7654321
      over:\ns_load_b32 s10, s[8:9], 0\ns_wait_kmcnt 0\n${hash("s10")}
      s_get_pc_i64 s[8:9]\npc:\ns_load_b32 s10, s[8:9], -28\ns_wait_kmcnt 0\n${hash("s10")}`,
  },
  "a short branch that growth pushes out of reach, in both directions": {
    code:
      `s_mov_b32 s3, 1\ntop:\ns_cmp_eq_u32 s3, 0\ns_cbranch_scc1 skip\n.repeat 12000, ds_store_2addr_b32 v1, v2, v3 offset1:1
      skip:\n${SITE}\ns_sub_co_u32 s3, s3, 1\ns_cbranch_scc0 top`,
  },
};

for (const [name, { code, rest = "" }] of Object.entries(PROGRAMS)) {
  Deno.test(`moves or patches ${name}`, async () => {
    const text = `${PROLOGUE}\n${code}\n${epilogue(UNREAD)}\n${rest}\n${filler()}`;
    const source = buildProgram(text, { ...KERNEL_DEFAULTS, scratchBytes: 16 });
    const expected = resultOf(source, "b0");
    for (const placement of ["relocate", "trampoline"]) {
      const { bytes, refusals, sites } = await rewriteObject(source, uniformPlan(DEFAULT_PASSES, { placement }));
      assert.deepEqual(refusals, []);
      assert.equal(sites.every((site) => site.placement === "relocated"), placement === "relocate");
      assert.deepEqual(resultOf(bytes, "a0"), expected);
      assert.deepEqual(scanObject(readCodeObject(bytes)).sites, []);
    }
  });
}

Deno.test("code goes before branches, calls, get-pc and the end, under every placement", async () => {
  const everywhere = {
    name: "everywhere",
    matches: ({ name }) => /^s_(c?branch|call|(get|set|swap)_pc|endpgm|add_nc_u64|prefetch)/.test(name),
    plan: (sites) => sites.map((site) => ({ kind: "edit", site, before: "s_nop 1" })),
  };
  const code = `s_mov_b32 s3, 2\ntop:\n${SITE}\ns_call_i64 s[30:31], f\n${addressOf("f", "s[8:9]", "pc")}
    s_swap_pc_i64 s[30:31], s[8:9]\ns_prefetch_inst_pc_rel 0x100, null, 1\ns_sub_co_u32 s3, s3, 1\ns_cbranch_scc1 done\ns_branch top\ndone:`;
  for (const distance of [12, 136000]) {
    const text = `${PROLOGUE}\n${code}\n${epilogue(UNREAD)}\n.function f\n${SITE}\ns_set_pc_i64 s[30:31]\n${
      filler(distance)
    }`;
    const source = buildProgram(text, KERNEL_DEFAULTS);
    for (const choices of [{}, { placement: "trampoline" }, { placement: "trampoline", farJump: "islands" }]) {
      const { bytes, refusals } = await rewriteObject(source, uniformPlan([everywhere, ...DEFAULT_PASSES], choices));
      assert.deepEqual(refusals, []);
      assert.deepEqual(resultOf(bytes, "a0"), resultOf(source, "b0"));
    }
  }
});

Deno.test("refuses to move an instruction that the loader writes to, or one that must stay beside it", async () => {
  const wmma = (d) => `v_wmma_f32_16x16x64_fp8_fp8 v[${d}:${d + 7}], v[16:23], v[32:39], 0`;
  const code = assemble(gfx1250(), `${wmma(0)}\n${wmma(8)}\ns_endpgm`);
  for (const offset of [0, 8]) {
    const relocations = [{ at: { section: ".text", offset }, target: { section: ".data", offset: 0 } }];
    const { refusals } = await rewriteObject(buildObject({ code, data: 8, relocations, kernels: [{ name: "k" }] }));
    assert.deepEqual([...new Set(refusals.map(({ code }) => code))], ["function-pinned"]);
    for (const { reason } of refusals) assert.match(reason, /the loader writes to/);
  }
});

Deno.test("a call that a computed jump pins is refused for that reason", async () => {
  const source = buildProgram(`
    s_call_i64 s[30:31], f
    s_get_pc_i64 s[4:5]
    s_add_nc_u64 s[4:5], s[4:5], s[6:7]
    s_set_pc_i64 s[4:5]
    s_endpgm
    .function f
    s_set_pc_i64 s[30:31]`);
  const pad = {
    name: "pad",
    matches: ({ name }) => name === "s_call_i64",
    plan: (sites) => sites.map((site) => ({ kind: "edit", site, before: "s_nop 0" })),
  };
  const { refusals } = await rewriteObject(source, uniformPlan([pad]));
  assert.equal(refusals.length, 1);
  assert.match(refusals[0].reason, /the call at 0x\w+ must keep its return address, as a jump that is computed/);
});

Deno.test("a function whose branch no island could carry gets trampolines, unless it has to be relocated", async () => {
  const huge = {
    name: "huge",
    matches: ({ name }) => name === "s_sleep",
    plan: (sites) => sites.map((site) => ({ kind: "edit", site, after: Array(33000).fill("s_nop 0") })),
  };
  const code = `s_mov_b32 s3, 2\ntop:\n${SITE}\ns_sleep 1\ns_sub_co_u32 s3, s3, 1\ns_cbranch_scc0 top`;
  const source = buildProgram(`${PROLOGUE}\n${code}\n${epilogue(UNREAD)}`, KERNEL_DEFAULTS);
  const under = (placement) => rewriteObject(source, uniformPlan([huge, ...DEFAULT_PASSES], { placement }));
  const { bytes, refusals } = await under("auto");
  assert.deepEqual(refusals, []);
  assert.deepEqual(resultOf(bytes, "a0"), resultOf(source, "b0"));
  const [{ code: refusal, reason }] = (await under("relocate")).refusals;
  assert.equal(refusal, "function-pinned");
  assert.match(reason, /no room for islands/);
});

Deno.test("a last kernel may end without s_endpgm, if its symbol says that it ends there", async () => {
  const code = assemble(gfx1250(), "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1");
  for (const placement of ["relocate", "trampoline"]) {
    const rewrite = (size) =>
      rewriteObject(buildObject({ code, kernels: [{ name: "k", size }] }), uniformPlan(DEFAULT_PASSES, { placement }));
    assert.deepEqual((await rewrite(8)).siteCounts, { "mode-write": 1 });
    for (const size of [0, 4]) {
      assert.deepEqual((await rewrite(size)).refusals.map(({ code }) => code), ["bad-control-flow"]);
    }
  }
});
