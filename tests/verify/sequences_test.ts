/** The verifier against passes that claim sequences without any proof of their own. */

import assert from "node:assert/strict";
import { decodeProvenance, encodeProvenance, PROVENANCE_SECTION, provenanceOf } from "../../lib/object/provenance.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { writeCodeObject } from "../../lib/object/write.ts";
import { verifyRewrite } from "../../lib/verify/verify.ts";
import { rewrite } from "../../mod.ts";
import { assembleProgram } from "../support/program.ts";

const GFX942 = { processor: "gfx942", waveSize: 64 };
const GFX1250 = { processor: "gfx1250", waveSize: 32 };
const MAD = "v_mad_u32_u24 v4, v1, v2, v5";
const [MUL, ADD] = ["a:\nv_mul_u32_u24 v3, v1, v2", "b:\nv_add_u32 v4, v3, v5"];
const USE = "ds_write_b32 v0, v4";

/** Each edit names its instructions by label. */
async function claim(lines, edits, { machine = GFX942, execute = false, changes } = {}) {
  const text = [".kernel k vgprs=512 lds=256", ...lines, "s_endpgm"].join("\n");
  const { bytes: source, labels } = assembleProgram(text, { accumOffset: 256 }, machine);
  const plan = (sites) => {
    const at = (label) => sites.find(({ address }) => address === labels[label]);
    return [edits].flat().map(({ site, absorbs = [], ...rest }) => (
      { kind: "edit", site: at(site), absorbs: absorbs.map(at), ...rest }
    ));
  };
  const define = { p: { matches: () => true, plan, changes } };
  const recipe = { version: 1, processor: machine.processor, passes: "p", define };
  const result = await rewrite(source, { recipe, execute, ...machine === GFX1250 && { to: "gfx1250-b0" } });
  return { ...result, source, labels, why: result.refusals.map(({ reason }) => reason).join("\n") };
}

const SINK = { site: "b", absorbs: ["a"], replace: MAD };
const HOIST = { site: "a", absorbs: ["b"], replace: MAD };

Deno.test("a right fusion passes both checks, at either end, and a wrong one fails by execution", async () => {
  const lines = [MUL, "v_mov_b32 v9, v1", ADD, USE];
  for (const edit of [SINK, HOIST]) {
    assert.equal((await claim(lines, edit, { execute: true })).why, "");
    const wrong = { ...edit, replace: "v_mad_u32_u24 v4, v1, v5, v2" };
    assert.equal((await claim(lines, wrong)).why, "");
    assert.match((await claim(lines, wrong, { execute: true })).why, /^site in k .* of v4 is .* can see it/);
  }
});

Deno.test("a result that the replacement leaves out must not be read", async () => {
  const why = async (after, options) => (await claim([MUL, ADD, USE, ...after], SINK, options)).why;
  const read = "ds_write_b32 v0, v3";
  assert.match(await why([read]), /the sequence writes v3, its replacement does not, and ds_write_b32 at \w+ can see/);
  assert.equal(await why([read], { changes: ["v3"] }), "");
  assert.equal(await why(["v_mov_b32 v3, 0", read]), "");
  // The write reaches fewer lanes than the sequence did.
  const narrow = ["s_and_saveexec_b64 s[4:5], vcc", "v_mov_b32 v3, 0", "s_mov_b64 exec, s[4:5]", read];
  assert.match(await why(narrow), /the sequence writes v3/);
});

Deno.test("a replacement that branches must write its results on every path", async () => {
  const why = async (...replace) => (await claim([MUL, ADD, USE], { ...SINK, replace })).why;
  assert.match(await why("s_cbranch_scc0 skip", MAD, "skip:"), /the sequence writes v4, its replacement does not/);
  assert.equal(await why("s_cbranch_scc0 other", MAD, "s_branch done", "other:", MAD, "done:"), "");
  assert.equal(await why("s_cbranch_execz skip", MAD, "skip:"), "");
  assert.match(
    await why("s_cbranch_scc0 skip", "v_mul_u32_u24 v3, v1, v2", "skip:", "v_add_u32 v4, v3, v5"),
    /reads v3, which the sequence would have written/,
  );
});

Deno.test("a register that the pass calls dead must not be read, though the replacement writes it", async () => {
  const edit = { ...SINK, replace: ["v_mov_b32 v3, 0", MAD] };
  const lines = [MUL, ADD, USE, "ds_write_b32 v0, v3"];
  assert.equal((await claim(lines, edit)).why, "");
  assert.match((await claim(lines, { ...edit, dead: ["v3"] })).why, /the pass calls v3 dead, and ds_write_b32/);
  const scalar = ["a:", "s_add_u32 s4, s5, 0", "s_cselect_b32 s6, 1, 2"];
  const move = { site: "a", replace: "s_mov_b32 s4, s5", dead: ["scc"] };
  assert.match((await claim(scalar, move)).why, /the pass calls scc dead, and s_cselect_b32/);
  const agpr = ["a:", "v_accvgpr_write_b32 a3, v1", "ds_write_b32 v0, a3"];
  assert.match((await claim(agpr, { site: "a", replace: [], dead: ["a3"] })).why, /the pass calls a3 dead/);
});

Deno.test("the replacement must not read what only the sequence would have written", async () => {
  const lines = [MUL, "b:", "v_add_u32 v4, v3, v3", USE];
  const { why } = await claim(lines, { ...SINK, replace: "v_mad_u32_u24 v4, v1, v2, v3" });
  assert.match(why, /v_mad_u32_u24 reads v3, which the sequence would have written/);
});

Deno.test("an instruction may pass only those that it is independent of", async () => {
  for (
    const [gap, sinks, hoists] of [
      ["v_mov_b32 v1, 7", /writes v1/, /^$/],
      ["v_mov_b32 v5, 7", /^$/, /writes v5/],
      ["v_mov_b32 v9, v4", /^$/, /writes v4/],
      ["v_lshlrev_b64 v[2:3], 1, v[8:9]", /writes v[23]/, /writes v3/],
      ["s_mov_b32 exec_hi, 0", /writes exec_hi/, /writes exec_hi/],
      ["v_cmpx_eq_u32 vcc, v8, v9", /writes exec/, /writes exec/],
      ["s_setreg_b32 hwreg(HW_REG_MODE, 0, 4), s9", /more than its operands/, /more than its operands/],
      ["s_barrier", /more than its operands/, /more than its operands/],
      ["s_waitcnt vmcnt(0)", /^$/, /ahead of a wait/],
      ["s_nop 3", /^$/, /^$/],
    ]
  ) {
    assert.match((await claim([MUL, gap, ADD, USE], SINK)).why, sinks, gap);
    assert.match((await claim([MUL, gap, ADD, USE], HOIST)).why, hoists, gap);
  }
});

Deno.test("a load may pass neither another access nor a wait", async () => {
  const edit = { site: "b", absorbs: ["a"], replace: "ds_read2_b32 v[2:3], v1 offset1:1" };
  const lines = (gap) => ["a:", "ds_read_b32 v2, v1", gap, "b:", "ds_read_b32 v3, v1 offset:4", "s_waitcnt lgkmcnt(0)"];
  assert.equal((await claim(lines("v_mov_b32 v9, v1"), edit, { execute: true })).why, "");
  for (const gap of ["ds_write_b32 v8, v9", "s_waitcnt lgkmcnt(0)"]) {
    assert.match((await claim(lines(gap), edit)).why, /memory accesses keep their order/, gap);
  }
});

Deno.test("two sequences may not pass each other's instructions, even outside their own spans", async () => {
  // `a` sinks to `c`, and `d` rises to `b`. Each is independent of what lies in its own span.
  const lines = ["a:", "s_mov_b32 s4, 1", "b:", "s_mov_b32 s5, 2", "c:", "s_mov_b32 s6, 3", "d:", "s_mov_b32 s7, s4"];
  const { why } = await claim(lines, [
    { site: "c", absorbs: ["a"], replace: ["s_mov_b32 s4, 1", "s_mov_b32 s6, 3"] },
    { site: "b", absorbs: ["d"], replace: ["s_mov_b32 s5, 2", "s_mov_b32 s7, s4"] },
  ]);
  assert.match(why, /s_mov_b32 at \w+ now runs before its s_mov_b32 at \w+, but one writes s4/);
});

Deno.test("registers are told apart by their banks", async () => {
  const lines = (bank) => [
    "a:\nv_mul_u32_u24 v3, v1, v2",
    `s_set_vgpr_msb ${bank << 6}\nv_mov_b32 v1, 0\ns_set_vgpr_msb ${bank << 14}`,
    "b:\nv_add_nc_u32 v4, v3, v5\nds_store_b32 v0, v4",
  ];
  assert.equal((await claim(lines(1), SINK, { machine: GFX1250, execute: true })).why, "");
  assert.match((await claim(lines(0), SINK, { machine: GFX1250 })).why, /writes v1/);
});

Deno.test("the engine takes no edit that absorbs across blocks, or that replaces nothing", async () => {
  assert.match((await claim(["s_cbranch_scc0 b", MUL, ADD], SINK)).why, /only instructions of its own block/);
  assert.match((await claim([MUL, ADD], { site: "b", absorbs: ["a"], before: MAD })).why, /must replace its own/);
});

Deno.test("a false claim in the provenance is a violation", async () => {
  const lines = ["s_cbranch_scc0 b", MUL, ADD, "c:", "v_mov_b32 v8, 0", "d:", "v_mov_b32 v9, 0", USE];
  const edits = [{ site: "a", replace: [] }, { site: "b", replace: "v_mov_b32 v4, 0" }, { site: "c", replace: [] }];
  const { source, bytes, labels: { a, b, c, d } } = await claim(lines, edits);
  const violations = (...claims) => {
    const object = readCodeObject(bytes);
    const sequences = claims.map((each) => ({ pass: 0, others: [], dead: [], ...each }));
    const attachments = new Map([[PROVENANCE_SECTION, encodeProvenance({ ...provenanceOf(object), sequences })]]);
    const { violations } = verifyRewrite(source, writeCodeObject(object, { attachments }).bytes);
    return violations.map(({ message }) => message).join("\n");
  };
  assert.equal(violations({ site: b, others: [c] }), "");
  assert.match(violations({ site: b, others: [a] }), /is not straight-line code with one way in/);
  assert.match(violations({ site: b, others: [d] }), /names an instruction that no site replaces/);
  assert.match(violations({ site: b, others: [c] }, { site: c }), /one of another sequence/);
  assert.match(violations({ site: b, dead: ["x"] }), /no register/);
  const damaged = encodeProvenance({ ...provenanceOf(readCodeObject(bytes)), sequences: [{ pass: 9, others: [] }] });
  assert.throws(() => decodeProvenance(damaged), /a sequence is not a pass/);
});
