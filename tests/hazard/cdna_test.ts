/** What LLVM cannot judge in CDNA's table: modes, ranks, and the generic processor. */

import assert from "node:assert/strict";
import { decodeObject } from "../../lib/analysis/decode.ts";
import { findHazards } from "../../lib/hazard/check.ts";
import { isaFor } from "../../lib/isa/processors.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { Random } from "../../lib/support/random.ts";
import { fix } from "../../mod.ts";
import { excessOf, paddingOf } from "../../scripts/dev/hazards/oracle.ts";
import { buildProgram } from "../support/program.ts";
import { ourMends } from "./oracle_compare.ts";
import { Probes } from "./oracle_probes.ts";

const load = (vgpr) => `global_load_dword v${vgpr}, v0, s[0:1]`;
const MFMA = "v_mfma_f32_32x32x4_2b_f16 a[0:31], v[0:1], v[2:3], a[0:31]";

const build = (lines, machine) =>
  buildProgram([...lines.flat(), "s_endpgm"].join("\n"), { vgprCount: 512 }, {
    processor: "gfx942",
    waveSize: 64,
    ...machine,
  });

function findings(lines, { all, ...machine } = {}) {
  return findHazards(decodeObject(readCodeObject(build(lines, machine))), { all })
    .map(({ severity, rule, mend }) => `${severity} ${rule}: ${mend.before}`);
}

Deno.test("an access under VSKIP does not count as younger", () => {
  const use = ["s_waitcnt vmcnt(1)", "v_mov_b32 v3, v1"];
  assert.deepEqual(findings([load(1), "s_setvskip 0, 0", load(2), use], { all: true }), []);
  assert.deepEqual(findings([load(1), "s_setvskip s4, 0", load(2), "s_setvskip 0, 0", use], { all: true }), [
    "warning load-result: s_waitcnt vmcnt(0)",
  ]);
});

Deno.test("a soft clause is an error with XNACK on, a warning with either, and nothing with XNACK off", async () => {
  const clause = [load(1), load(0), "s_waitcnt vmcnt(0)"];
  assert.deepEqual(findings(clause, { xnack: "on" }), ["error xnack-clause: s_nop 0"]);
  assert.deepEqual(findings(clause, { xnack: "any" }), ["warning xnack-clause: s_nop 0"]);
  assert.deepEqual(findings(clause, { xnack: "off" }), []);
  // The verifier reads the same setting: this wait parts no clause.
  const { mended } = await fix(build([load(1), load(0), "v_mov_b32 v2, v1"], { xnack: "off" }));
  assert.deepEqual(Object.keys(mended), ["load-result"]);
});

Deno.test("a soft clause ends after a load that overwrites a store's data", async () => {
  const clause = ["global_store_dword v0, v1, s[0:1]", load(1)];
  assert.deepEqual(findings(clause), []);
  assert.deepEqual(findings([clause, load(2)]), ["warning xnack-clause: s_nop 0"]);
  assert.deepEqual(Object.keys((await fix(build([clause, load(2)]))).mended), ["xnack-clause"]);
});

Deno.test("a load to LDS counts on vmcnt alone, and a read of LDS under it is a warning", () => {
  const copy = ["buffer_load_dword v0, s[4:7], 0 offen lds"];
  assert.deepEqual(findings([copy, "s_waitcnt lgkmcnt(0)", "ds_read_b32 v1, v0"]), [
    "warning copy-to-lds: s_waitcnt vmcnt(0)",
  ]);
  assert.deepEqual(findings([copy, load(2), "s_waitcnt vmcnt(1)", "ds_read_b32 v1, v0"]), []);
});

Deno.test("the patterns of shipped kernels are warnings, and their neighbours errors", () => {
  const compare = "v_cmp_eq_u32 s[4:5], v0, v1";
  assert.deepEqual(findings([compare, "v_cndmask_b32 v2, v0, v1, s[4:5]"]), ["warning valu-mask-gap: s_nop 1"]);
  assert.deepEqual(findings([compare, "v_mov_b32 v2, s4"]), ["error valu-sgpr-gap: s_nop 1"]);
  const setM0 = "s_mov_b32 m0, s4";
  assert.deepEqual(findings([setM0, "global_load_lds_dword v0, s[0:1]"]), ["warning m0-copy-gap: s_nop 0"]);
  assert.deepEqual(findings([setM0, "ds_write_addtid_b32 v0"]), ["error m0-gap: s_nop 0"]);
  const write = "v_mov_b32 v1, 0";
  assert.deepEqual(findings([write, "v_add_f32_dpp v2, v0, v1 row_shl:1"]), ["warning dpp-operand-gap: s_nop 1"]);
  assert.deepEqual(findings([write, "v_add_f32_dpp v2, v1, v0 row_shl:1"]), ["error dpp-gap: s_nop 1"]);
});

Deno.test("an SALU that reads a VALU's result settles that, and no other gap", () => {
  const lane = ["v_readfirstlane_b32 s4, v0", "s_and_b32 s4, s4, 1", "v_mov_b32 v9, s4"];
  assert.deepEqual(findings(lane), []);
  assert.deepEqual(findings([MFMA, lane, "v_accvgpr_read_b32 v8, a0"]), ["error mfma-result: s_nop 15"]);
});

Deno.test("a gap of more than 16 wait states takes two s_nop", () => {
  assert.deepEqual(findings([MFMA, "v_accvgpr_read_b32 v8, a0"], { processor: "gfx950" }), [
    "error mfma-result: s_nop 15\ns_nop 3",
  ]);
});

Deno.test("the guides' gaps after s_setvskip and before VCCZ as data", () => {
  assert.deepEqual(findings(["s_setvskip 0, 0", "s_getreg_b32 s4, hwreg(HW_REG_MODE)"]), ["error setreg-gap: s_nop 1"]);
  assert.deepEqual(findings(["v_cmp_eq_u32 vcc, v0, v1", "v_mov_b32 v2, src_vccz"]), ["error vcc-gap: s_nop 4"]);
});

Deno.test("gfx9-4-generic asks for as much as each of its members", () => {
  const generator = new Probes(isaFor("gfx9-4-generic"), new Random(0));
  const probes = Array.from({ length: 600 }, () => generator.next());
  const [generic, ...members] = ["gfx9-4-generic", "gfx942", "gfx950"].map((processor) =>
    ourMends({ processor, waveSize: 64 }, probes)({ all: true })
      .map((mends) => paddingOf(mends.flatMap(({ lines }) => lines)))
  );
  for (const member of members) member.forEach((padding, n) => assert.deepEqual(excessOf(padding, generic[n]), {}));
  assert.notDeepEqual(members[0], members[1]);
});
