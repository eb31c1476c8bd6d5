import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { decodeProvenance, PROVENANCE_SECTION } from "../../lib/object/provenance.ts";
import { findSection, readCodeObject, sectionBytes } from "../../lib/object/read.ts";
import { ds2addr } from "../../lib/passes/gfx1250/ds_2addr.ts";
import { DEFAULT_PASSES } from "../../lib/passes/list.ts";
import { eachSite } from "../../lib/passes/pass.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { checkRewrite } from "../../lib/rewrite/verification.ts";
import { InternalError } from "../../lib/support/errors.ts";
import { buildObject } from "../../lib/object/build.ts";
import { assembleProgram, buildProgram } from "../support/program.ts";

const SITE = "ds_load_2addr_b32 v[2:3], v1 offset1:1";

function revisionsOf(bytes) {
  return readCodeObject(bytes).kernels.map(({ revision }) => revision);
}

/** A user's pass that makes one edit at each instruction with this name. */
function editing(name, edit) {
  const pass = {
    name: "mine",
    matches: (opcode) => opcode.name === name,
    plan: eachSite((site) => ({ kind: "edit", site, ...edit })),
  };
  return uniformPlan([pass, ...DEFAULT_PASSES]);
}

Deno.test("rewriteObject() retags each revision key that exists, even if no code changes", async () => {
  const source = buildProgram(".kernel a revision=B0\ns_endpgm\n.kernel b\ns_endpgm");
  const { status, bytes } = await rewriteObject(source);
  assert.equal(status, "rewritten");
  assert.deepEqual(revisionsOf(bytes), ["A0", undefined]);
  assert.equal((await rewriteObject(bytes)).status, "unchanged");
});

Deno.test("rewriteObject() holds the tag back, and says so, if the plan leaves an erratum", async () => {
  const { bytes, labels } = assembleProgram(`.kernel k revision=B0\ns_clause 0\ns_nop 0\nsite:\n${SITE}\ns_endpgm`);
  const result = await rewriteObject(bytes, uniformPlan(DEFAULT_PASSES.filter((pass) => pass !== ds2addr)));
  assert.equal(result.status, "partial");
  assert.deepEqual(result.remaining, [{ kernel: "k", address: labels.site, instruction: SITE, pass: "ds-2addr" }]);
  assert.deepEqual(revisionsOf(result.bytes), ["B0"]);
});

Deno.test("rewriteObject() copies data-only objects, and those built for A0", async () => {
  const strict = buildObject({
    processor: "gfx1250-strict",
    code: [0xbf850000, 0xbf800000, 0xbfb00000],
    kernels: [{ name: "k" }],
  });
  for (const source of [buildObject({ data: 16 }), strict]) assert.ok((await rewriteObject(source)).bytes === source);
});

Deno.test("rewriteObject() is deterministic, leaves its input alone, and records where the output came from", async () => {
  const { bytes: source, labels } = assembleProgram(`s_nop 0\nsite:\n${SITE}\ns_endpgm`);
  const untouched = source.slice();
  const { bytes, sites } = await rewriteObject(source);
  assert.deepEqual(source, untouched);
  assert.deepEqual((await rewriteObject(source)).bytes, bytes);
  assert.deepEqual(sites, [{
    kernel: "k",
    address: labels.site,
    pass: "ds-2addr",
    placement: "relocated",
    borrowed: [],
  }]);

  const object = readCodeObject(bytes);
  const { sourceHash, map, passes } = decodeProvenance(sectionBytes(object, findSection(object, PROVENANCE_SECTION)));
  assert.equal(sourceHash, createHash("sha256").update(source).digest("hex"));
  const span = map.find(object.kernels[0].entry + 8);
  assert.deepEqual([map.oldAddress(span), passes[map.pass(span)]], [labels.site, "ds-2addr"]);
});

Deno.test("rewriteObject() refuses edits that would change control flow", async () => {
  const source = buildProgram("s_sleep 1\ns_cbranch_scc1 done\ns_get_pc_i64 s[0:1]\ndone:\ns_endpgm");
  for (
    const plan of [
      editing("s_sleep", { after: "s_branch 0" }),
      editing("s_sleep", { replace: "s_get_pc_i64 s[2:3]" }),
      editing("s_sleep", { replace: 0xffffffff }),
      editing("s_cbranch_scc1", { after: "s_nop 0" }),
      editing("s_cbranch_scc1", { replace: "s_nop 0" }),
      editing("s_get_pc_i64", { replace: "s_nop 0" }),
    ]
  ) assert.deepEqual((await rewriteObject(source, plan)).refusals.map(({ code }) => code), ["unsupported-edit"]);
  assert.equal(
    (await rewriteObject(source, editing("s_endpgm", { replace: "s_wait_idle\ns_endpgm" }))).status,
    "rewritten",
  );
});

Deno.test("rewriteObject() does not take the site's words under other banks for the site", async () => {
  const source = buildProgram(".kernel k vgprs=1024\ns_set_vgpr_msb 9\nv_add_nc_u32 v1, v1, v1\ns_endpgm");
  const swapped = [
    "s_wait_xcnt 0",
    "s_set_vgpr_msb 0x906",
    "v_add_nc_u32 v1, v1, v1",
    "s_wait_xcnt 0",
    "s_set_vgpr_msb 0x609",
  ];
  assert.deepEqual((await rewriteObject(source, editing("v_add_nc_u32", { replace: swapped }))).refusals, []);
});

Deno.test("rewriteObject() blames a user's pass for its own clobber, and itself for a built-in one's", async () => {
  const source = buildProgram(`s_sleep 1\n${SITE}\nv_mov_b32 v0, s4\ns_endpgm`);
  const { bytes, refusals } = await rewriteObject(source, editing("s_sleep", { after: "s_mov_b32 s4, 0" }));
  assert.equal(bytes, undefined);
  assert.deepEqual(refusals.map(({ code, pass, instruction }) => [code, pass, instruction]), [[
    "failed-verification",
    "mine",
    "s_sleep 1",
  ]]);

  const broken = {
    ...ds2addr,
    plan: (...args) => [...ds2addr.plan(...args)].map((edit) => ({ ...edit, after: "s_mov_b32 s4, 0" })),
  };
  await assert.rejects(rewriteObject(source, uniformPlan([broken])), InternalError);
});

Deno.test("checkRewrite() takes an output that cannot be read for a bug, not for bad input", () => {
  const source = buildProgram("s_endpgm");
  assert.throws(() => checkRewrite(readCodeObject(source), source.slice(0, 100), uniformPlan()), InternalError);
});

/** The object with one field of a section header changed. */
function withSectionField(source, name, offset, change) {
  const bytes = source.slice();
  const view = new DataView(bytes.buffer);
  const at = Number(view.getBigUint64(0x28, true)) + 64 * findSection(readCodeObject(source), name).index + offset;
  view.setUint32(at, change(view.getUint32(at, true)), true);
  return bytes;
}

Deno.test("rewriteObject() moves a kernel whose descriptor lies in a code section", async () => {
  const source = withSectionField(buildProgram(`${SITE}\ns_endpgm`), ".rodata", 8, (flags) => flags | 4);
  assert.equal(readCodeObject(source).codeSections.length, 2);
  assert.equal((await rewriteObject(source)).sites[0].placement, "relocated");
});

Deno.test("rewriteObject() rejects a function symbol that leaves its section, or that the two tables disagree on", async () => {
  const source = buildProgram(`${SITE}\ns_endpgm`);
  const symbol = findSection(readCodeObject(source), ".dynsym").offset + 24;
  for (
    const [offset, value, cause] of [[6, 4, /does not lie in/], [17, 0x70, /does not lie in/], [
      16,
      4,
      /two definitions/,
    ]]
  ) {
    await assert.rejects(rewriteObject(source.with(symbol + offset, value)), cause);
  }
});
