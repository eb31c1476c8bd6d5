import assert from "node:assert/strict";
import { decodeObject } from "../../lib/analysis/decode.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { eachSite } from "../../lib/passes/pass.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { compiled, rewritten } from "../passes/harness.ts";
import { hotswap, inTemporaryFolder } from "../support/cli.ts";
import { llvmTest } from "../support/llvm.ts";
import { buildProgram } from "../support/program.ts";

const RETURN = "s_set_pc_i64 s[30:31]";
/** It needs scratch VGPRs, and at a return none is dead. */
const SITE = "v_cvt_f32_fp8 v20, v21 clamp";
const GFX942 = { processor: "gfx942", waveSize: 64 };
const OPENCL_COPY = "__clang_ocl_kern_imp_k";

const addressOf = (name) => `s_get_pc_i64 s[4:5]\npc:\ns_add_nc_u64 s[4:5], s[4:5], lit64({${name} - pc})`;

/** Calls `f`, keeps its address on the stack as unoptimised code does, and brings that back into s[4:5]. */
const CALLS_AND_RELOADS = `${addressOf("f")}
  v_writelane_b32 v8, s4, 0
  v_writelane_b32 v8, s5, 1
  scratch_store_b32 off, v8, off offset:4
  s_swap_pc_i64 s[30:31], s[4:5]
  v_mov_b32 v8, 0
  scratch_load_b32 v9, off, off offset:4
  s_wait_loadcnt 0
  v_readlane_b32 s4, v9, 0
  v_readlane_b32 s5, v9, 1`;
const STORES_POINTER = "v_mov_b64 v[2:3], s[4:5]\nglobal_store_b64 v0, v[2:3], s[0:1]";

/** Objects in which another object can reach the function `f`, which has the body given. */
const EXPOSED = {
  "by its symbol": (body) => `s_endpgm\n.function f global\n${body}`,
  "by its symbol, though a kernel here calls it too": (body) =>
    `s_call_i64 s[30:31], f\ns_endpgm\n.function f global\n${body}`,
  "by its symbol, in an object without kernels": (body) => `.function f global\n${body}`,
  "through a function that calls it": (body) =>
    `s_endpgm\n.function g global\ns_call_i64 s[28:29], f\n${RETURN}\n.function f\n${body}`,
  "through a table": (body) => `.data 8\n.pointer 0, f\ns_endpgm\n.function f\n${body}`,
  "through a table, though a kernel here calls it too": (body) =>
    `.data 8\n.pointer 0, f\ns_call_i64 s[30:31], f\ns_endpgm\n.function f\n${body}`,
  "through a pointer that a kernel stores": (body) =>
    `${addressOf("f")}\n${STORES_POINTER}\ns_endpgm\n.function f\n${body}`,
  "through a pointer that is stored once it has been called, and been on the stack": (body) =>
    `${CALLS_AND_RELOADS}\n${STORES_POINTER}\ns_endpgm\n.function f\n${body}`,
};

async function refusalOf(source, plan) {
  const { refusals } = await rewriteObject(source, plan);
  assert.equal(refusals.length, 1);
  assert.match(refusals[0].reason, /a kernel of another object may call its function/);
  return refusals[0].code;
}

function loansOf({ sites }) {
  return sites.flatMap(({ borrowed }) => borrowed.map(({ source, registers }) => `${source} ${registers}`));
}

function pass(plan, changes) {
  return { name: "user", summary: "", changes, matches: ({ name }) => name === "s_sleep", plan: eachSite(plan) };
}

const borrowing = (method) =>
  pass((site, context) => {
    const loan = context[method](site, 1);
    if (loan.kind === "refusal") return loan;
    return { kind: "edit", site, before: `${loan.name[0]}_mov_b32 ${loan.name}, 0`, borrowed: [loan] };
  });

for (const [way, objectWith] of Object.entries(EXPOSED)) {
  Deno.test(`a function gets no more stack or VGPRs if another object can reach it ${way}`, async () => {
    assert.equal(await refusalOf(buildProgram(objectWith(`${SITE}\n${RETURN}`))), "no-scratch-vgpr");
    const withDead = buildProgram(objectWith(`${SITE}\nv_mov_b64 v[2:3], 0\n${RETURN}`));
    assert.ok(loansOf(await rewritten(withDead)).includes("dead v[2:3]"));
  });

  Deno.test(`a function borrows only the SGPRs of a callee if another object can reach it ${way}`, async () => {
    const source = buildProgram(objectWith(`s_sleep 1\n${RETURN}`), { sgprCount: 50 });
    const plan = uniformPlan([borrowing("borrowSgprs")]);
    if (way.includes("without kernels")) assert.equal(await refusalOf(source, plan), "no-scratch-sgpr");
    else assert.deepEqual(loansOf(await rewritten(source, plan)), ["watermark s56"]);
  });
}

Deno.test("a function that no other object can reach may still spill or grow", async () => {
  for (
    const [text, source] of [
      ["s_endpgm", "spill"],
      [`s_endpgm\n.function g global\n${RETURN}`, "spill"],
      ["s_call_i64 s[30:31], f\ns_endpgm", "unnamed"],
      [`${addressOf("f")}\ns_swap_pc_i64 s[30:31], s[4:5]\ns_endpgm`, "unnamed"],
      [`${CALLS_AND_RELOADS}\ns_swap_pc_i64 s[30:31], s[4:5]\ns_endpgm`, "unnamed"],
    ]
  ) {
    const result = await rewritten(buildProgram(`${text}\n.function f\n${SITE}\n${RETURN}`, { vgprCount: 32 }));
    assert.ok(loansOf(result).includes(`${source} v[0:1]`), text);
  }
});

Deno.test("the symbol of clang's copy of a kernel exposes nothing, but a pointer to it does", async () => {
  const copy = `s_endpgm\n.function ${OPENCL_COPY} global\n${SITE}\n${RETURN}`;
  assert.ok(loansOf(await rewritten(buildProgram(copy))).includes("spill v[0:1]"));
  assert.equal(await refusalOf(buildProgram(`.data 8\n.pointer 0, ${OPENCL_COPY}\n${copy}`)), "no-scratch-vgpr");
});

Deno.test("a caller in the object keeps the registers that clang's copy of a kernel leaves alone", async () => {
  const caller = `.function g\nv_mov_b64 v[0:1], 1\ns_call_i64 s[28:29], ${OPENCL_COPY}\n${RETURN}`;
  // With a frame of unknown size, it cannot spill.
  const body = `scratch_store_b32 v20, v21, s32\n${SITE}\n${RETURN}`;
  const source = buildProgram(`s_endpgm\n${caller}\n.function ${OPENCL_COPY} global\n${body}`);
  assert.ok(loansOf(await rewritten(source)).includes("dead v[2:3]"));
});

llvmTest("a function that ends in a trap is kept apart from the kernel after it", async () => {
  const source = compiled(
    ["-x", "cl", "-nogpulib", "-O2"],
    `__attribute__((visibility("default")))
     void f() { __asm volatile("s_sleep 1"); __asm volatile("s_trap 2"); __builtin_unreachable(); }
     kernel void k() { __asm volatile("s_sleep 2" ::: "v100"); __asm volatile("v_mov_b32 v100, 0"); }`,
  );
  const [{ entry }] = readCodeObject(source).kernels;
  assert.equal(decodeObject(readCodeObject(source)).program.graph.functions[0].kernels.length, 1);
  const declaringIn = (isChosen) =>
    uniformPlan([
      pass((site) => isChosen(site) ? { kind: "edit", site, before: "v_mov_b32 v99, 0" } : undefined, ["v99"]),
    ]);
  assert.equal(await refusalOf(source, declaringIn(({ address }) => address < entry)), "no-scratch-vgpr");
  await rewritten(source, declaringIn(({ address }) => address >= entry && address < entry + 32));
});

Deno.test("on CDNA, an exposed function keeps to the SGPRs that a wave is sure to have", async () => {
  const plan = uniformPlan([borrowing("borrowSgprs")]);
  const source = (kernel, scope, body = "") =>
    buildProgram(`${kernel}\ns_endpgm\n.function f ${scope}\n${body}\ns_sleep 1\ns_setpc_b64 s[30:31]`, {}, GFX942);
  const taken = "s_mov_b64 s[40:41], 0";
  assert.match(loansOf(await rewritten(source("", "global"), plan))[0], / s4[01]$/);
  assert.equal(await refusalOf(source(taken, "global"), plan), "no-scratch-sgpr");
  assert.match(loansOf(await rewritten(source(taken, "global", "s_cmp_eq_u32 s48, 0"), plan))[0], / s5[67]$/);
  assert.equal((await rewriteObject(source(taken, ""), plan)).status, "rewritten");
});

Deno.test("on CDNA, an exposed function parks a VGPR only in an AGPR of its own", async () => {
  const plan = uniformPlan([borrowing("borrowVgprs")]);
  const source = (after) =>
    buildProgram(
      `s_call_b64 s[30:31], f\ns_endpgm\n.function f global\ns_sleep 1\n${after}\ns_setpc_b64 s[30:31]`,
      { vgprCount: 64, accumOffset: 32, maxWorkgroupSize: 64 },
      GFX942,
    );
  assert.equal(await refusalOf(source(""), plan), "no-scratch-vgpr");
  assert.deepEqual(loansOf(await rewritten(source("v_accvgpr_write_b32 a3, 0"), plan)), ["parked v0"]);
});

Deno.test("a pass may declare in an exposed function only what every caller has, and reserve nothing", async () => {
  const source = buildProgram(
    "s_call_b64 s[30:31], f\ns_endpgm\n.function f global\ns_sleep 1\nv_accvgpr_write_b32 a3, 0\ns_setpc_b64 s[30:31]",
    { vgprCount: 64, accumOffset: 32, maxWorkgroupSize: 64 },
    GFX942,
  );
  const moves = { s: "s_mov_b32", v: "v_mov_b32", a: "v_accvgpr_write_b32" };
  const declaring = (name) => {
    const before = name === "vcc" ? "s_mov_b64 vcc, 0" : `${moves[name[0]]} ${name}, 0`;
    return uniformPlan([pass((site) => ({ kind: "edit", site, before }), [name])]);
  };
  for (const name of ["s41", "v31", "a2"]) await rewritten(source, declaring(name));
  for (const name of ["s42", "vcc"]) assert.equal(await refusalOf(source, declaring(name)), "no-scratch-sgpr");
  for (const name of ["v32", "a4"]) assert.equal(await refusalOf(source, declaring(name)), "no-scratch-vgpr");
  const reserving = pass((site, context) => context.reserveSgprs(site, "count", 1));
  assert.equal(await refusalOf(source, uniformPlan([reserving])), "no-scratch-sgpr");
});

Deno.test("--own-callers lets an exposed function have more, and verify must be told too", () =>
  inTemporaryFolder(async (folder) => {
    const [old, now, recipe] = ["old.co", "new.co", "recipe.yaml"].map((name) => `${folder}/${name}`);
    Deno.writeFileSync(old, buildProgram(`s_call_i64 s[30:31], f\ns_endpgm\n.function f global\n${SITE}\n${RETURN}`));
    Deno.writeTextFileSync(recipe, "version: 1\nextends: gfx1250-b0-to-a0\nown-callers: true");
    for (const command of ["rewrite", "profile"]) {
      const { code, stderr } = await hotswap(command, old, "-o", now);
      assert.deepEqual([code, stderr.includes("say so with --own-callers")], [1, true]);
      assert.equal((await hotswap(command, old, "-o", now, "--own-callers")).code, 0);
      assert.equal((await hotswap("verify", old, now, "--no-execute")).code, 1);
      assert.equal((await hotswap("verify", old, now, "--no-execute", "--own-callers")).code, 0);
    }
    assert.equal((await hotswap("rewrite", old, "-o", now, "--recipe", recipe)).code, 0);
  }));

Deno.test("patch advises --own-callers for a higher register in an exposed function, and takes it", () =>
  inTemporaryFolder(async (folder) => {
    const [old, edited, now] = ["old.co", "edited.s", "new.co"].map((name) => `${folder}/${name}`);
    const text = `s_call_i64 s[30:31], f\ns_endpgm\n.function f global\nv_mov_b32 v0, 7\n${RETURN}`;
    Deno.writeFileSync(old, buildProgram(text));
    Deno.writeTextFileSync(edited, (await hotswap("disasm", old)).stdout.replace("v0, 7", "v70, 7"));
    const { code, stderr } = await hotswap("patch", old, edited, "-o", now);
    assert.deepEqual([code, stderr.includes("say so with --own-callers")], [1, true]);
    assert.equal((await hotswap("patch", old, edited, "-o", now, "--own-callers")).code, 0);
    assert.equal((await hotswap("verify", old, now, "--no-execute")).code, 1);
    assert.equal((await hotswap("verify", old, now, "--no-execute", "--own-callers")).code, 0);
  }));
