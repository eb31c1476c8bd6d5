import assert from "node:assert/strict";
import { readCodeObject, sectionBytes } from "../../lib/object/read.ts";
import { DEFAULT_PASSES } from "../../lib/passes/list.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { listing } from "../support/cases.ts";
import { epilogue, filler, hash, KERNEL_DEFAULTS, PROLOGUE, resultOf } from "../support/crowded.ts";
import { buildProgram } from "../support/program.ts";

const SET_PC = { placement: "trampoline", farJump: "set-pc" };
const MOVES = ".repeat 6, v_add_nc_u32 v4, 1, v4";

/** A site, in a block of its own, after which `pair` is written before it is read. */
function farSite(n, pair) {
  return `ds_load_2addr_b32 v[2:3], v1 offset0:1\n${MOVES}\ns_cbranch_execz next${n}\nnext${n}:
    s_mov_b64 s[${pair}:${pair + 1}], ${n}\n${hash(`s${pair}`, `s${pair + 1}`)}`;
}

/** s0 to s104 and VCC: s105 is free, but no aligned pair is. */
function kernelOf107(sites) {
  const text = `${PROLOGUE}\n${sites.join("\n")}\n${epilogue()}\n${filler()}`;
  return buildProgram(text.replace(/^.*s105.*$/gm, ""), { ...KERNEL_DEFAULTS, sgprCount: 107 });
}

Deno.test("dead-pair returns from two far sites of a kernel with 107 SGPRs, and a second rewrite changes nothing", async () => {
  const source = kernelOf107([farSite(0, 20), farSite(1, 40)]);
  const plan = uniformPlan(DEFAULT_PASSES, { placement: "trampoline" });
  const { bytes, sites } = await rewriteObject(source, plan);
  assert.deepEqual(sites.map(({ placement, borrowed }) => [placement, ...borrowed.map(({ registers }) => registers)]), [
    ["set-pc", "s[40:41]"],
    ["set-pc", "s[40:41]"],
  ]);
  assert.equal(listing(bytes).match(/s_set_pc_i64/g).length, 4);
  assert.equal(readCodeObject(bytes).kernels[0].sgprCount, 107);
  assert.deepEqual(resultOf(bytes, "a0"), resultOf(source, "b0"));
  assert.ok((await rewriteObject(bytes, plan)).bytes === bytes);
});

Deno.test("dead-pair serves hundreds of far sites in one function", async () => {
  const source = kernelOf107(Array.from({ length: 300 }, (_, n) => farSite(n, 8 + 2 * (n % 40))));
  const { bytes, sites } = await rewriteObject(source, uniformPlan(DEFAULT_PASSES, SET_PC));
  assert.equal(sites.length, 300);
  assert.ok(sites.filter(({ borrowed }) => borrowed[0]?.source === "dead").length > 250);
  assert.deepEqual(resultOf(bytes, "a0"), resultOf(source, "b0"));
});

Deno.test("watermark-only names the kernel, the site and the options that work", async () => {
  const source = kernelOf107([farSite(0, 20)]);
  const choices = { ...SET_PC, sgprPolicy: "watermark-only" };
  const [refusal, ...others] = (await rewriteObject(source, uniformPlan(DEFAULT_PASSES, choices))).refusals;
  assert.deepEqual(others, []);
  assert.deepEqual([refusal.code, refusal.kernel, refusal.pass], ["no-scratch-sgpr", "k", "ds-2addr"]);
  assert.equal(refusal.instruction, "ds_load_2addr_b32 v[2:3], v1 offset0:1");
  assert.equal(refusal.advice, "Use --sgpr-policy dead-pair, or --far-jump islands, or --placement relocate.");
  for (const option of [{ sgprPolicy: "dead-pair" }, { farJump: "islands" }, { placement: "relocate" }]) {
    assert.equal(
      (await rewriteObject(source, uniformPlan(DEFAULT_PASSES, { ...choices, ...option }))).status,
      "rewritten",
    );
  }
});

Deno.test("dead-pair gives the same code where watermark-only succeeds", async () => {
  const source = buildProgram(
    `${farSite(0, 20)}\ntensor_load_to_lds s[0:3], s[4:11]\n${farSite(1, 22)}\n${hash("s4")}\ns_endpgm\n${filler()}`,
  );
  const codeUnder = async (sgprPolicy) => {
    const { bytes, sites } = await rewriteObject(source, uniformPlan(DEFAULT_PASSES, { ...SET_PC, sgprPolicy }));
    assert.ok(sites.some(({ placement }) => placement === "set-pc"));
    const object = readCodeObject(bytes);
    return object.codeSections.map((section) => sectionBytes(object, section));
  };
  assert.deepEqual(await codeUnder("dead-pair"), await codeUnder("watermark-only"));
});
