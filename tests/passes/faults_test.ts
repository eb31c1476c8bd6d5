// Mistakes that other rewriters have shipped. Each test runs a kernel that the mistake would break.

import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { assertSameState, checkSite, execute, kernelAround, planWith, rewritten, runs, SETTINGS } from "./harness.ts";

const ROOMY = SETTINGS["registers to spare"];
const CROWDED = SETTINGS["every register live"];
const BANK_0 = { ...CROWDED, banks: 0, exec: "-1" };
const TENSOR_LOAD = "tensor_load_to_lds s[12:15], s[24:31]";

const FAULTS = {
  "a split DS load does not overwrite its own address": [
    { erratum: "ds-2addr", code: "v_mov_b32 v20, v9\nds_load_2addr_b64 v[20:23], v20 offset0:1 offset1:0" },
    ROOMY,
  ],
  "a later s_wait_dscnt still covers both halves of a split load": [{
    erratum: "ds-2addr",
    code: `ds_load_2addr_b64 v[20:23], v9 offset1:1
           ds_load_b32 v24, v8
           s_wait_dscnt 1
           v_add_nc_u32 v25, v20, v23`,
  }, ROOMY],
  "the second half of a split store reads its data from its own bank": [
    { erratum: "ds-2addr", code: "ds_store_2addr_b64 v9, v[20:21], v[20:21] offset1:1" },
    CROWDED,
  ],
  "a cluster load keeps its SGPR base": [
    { erratum: "cluster-load", code: "s_mov_b32 m0, 1\ncluster_load_b128 v[20:23], v8, s[0:1] offset:2048" },
    ROOMY,
  ],
  "a kernel symbol of size 0 does not make live registers look free": [
    { erratum: "tensor-multicast", code: TENSOR_LOAD, kernel: { size: 0, sgprCount: 8 } },
    { ...ROOMY, sgprs: 106, deadSgprs: [70, 71] },
  ],
  "a trigger in a second code section is fixed": [{
    erratum: "ds-2addr",
    code: "s_call_i64 s[30:31], f\ns_mov_b64 s[30:31], 0",
    rest: ".section .text.more\n.function f\nds_load_2addr_b64 v[20:23], v9 offset1:1\ns_set_pc_i64 s[30:31]",
  }, ROOMY],
  "a split WMMA follows operands that cross v255": [
    { erratum: "wmma-m-split", code: "v_wmma_f32_32x16x128_f4 v[248:263], v[40:55], v[56:63], v[248:263]" },
    BANK_0,
  ],
  "an f16 WMMA follows a C and a D that cross v255": [
    { erratum: "wmma-k128", code: "v_wmma_f16_16x16x128_fp8_fp8 v[254:257], v[250:265], v[48:63], v[254:257]" },
    BANK_0,
  ],
  "a literal 230 or 231 is not taken for the flat scratch base": [{
    erratum: "clause",
    code:
      "s_clause 0\ns_mov_b64 s[20:21], 231\nv_add_nc_u64 v[20:21], 230, v[22:23]\nv_mul_u64 v[24:25], v[22:23], 231",
  }, ROOMY],
  // With the banks applied, the scales would seem to overlap D.
  "scale operands stay in bank 0": [{
    erratum: "wmma-m-split",
    early: "v_mov_b32 v24, 0x7f807e81\nv_mov_b32 v25, 0x807f7f7e",
    code: "v_wmma_scale_f32_32x16x128_f4 v[24:39], v[40:55], v[56:63], v[64:79], v24, v25",
  }, { ...CROWDED, banks: 0x55 }],
  "growing the code leaves a kernel reading the same global": [{
    erratum: "ds-2addr",
    code: `.repeat 600, ds_load_2addr_b64 v[20:23], v9 offset1:1
           s_get_pc_i64 s[20:21]
         here:
           s_add_nc_u64 s[20:21], s[20:21], lit64({data - here + 8})
           s_load_b64 s[22:23], s[20:21], 0
           s_wait_kmcnt 0
           s_sub_nc_u64 s[20:21], s[22:23], s[20:21]
           s_mov_b64 s[22:23], 0`,
    // The loader writes the address of `mark` there, so no other word of the object will do. Only its distance is kept,
    // as each object has a load address of its own.
    rest: ".data 16\n.pointer 8, mark\n.object mark 4\n.long 0",
  }, ROOMY],
};

for (const [name, [site, setting]] of Object.entries(FAULTS)) {
  Deno.test(name, async () => void await checkSite(site, setting));
}

Deno.test("s_barrier_signal_isfirst -1 still elects one wave", async () => {
  const code = `s_clause 0
                s_barrier_signal_isfirst -1
                s_wait_kmcnt 0
                s_cselect_b32 s20, 1, 0
                s_barrier_wait -1
                v_mov_b32 v20, s20
                v_mov_b32 v21, 0
                global_atomic_add_u32 v21, v20, s[0:1] offset:4
                s_endpgm`;
  const { bytes } = await rewritten(kernelAround({ code }, { ...ROOMY, exec: "1" }));
  const data = new Uint32Array(1 << 16);
  runs(bytes, "a0", { data, launch: { groupSize: 96 } });
  assert.equal(data[1], 1);
});

Deno.test("a write to vcc_lo does not free vcc_hi", async () => {
  // Out of a short branch's reach, the way back from the site needs a pair, and VCC is the only one that looks dead.
  const code = `ds_load_2addr_b64 v[20:23], v9 offset1:1
                .repeat 8, v_nop
                s_branch on
              on:
                v_cmp_eq_u32 vcc_lo, v13, v14`;
  const rest = ".function filler\n.repeat 11400, v_fma_f32 v1, v2, v3, 0x12345\ns_endpgm";
  const jumpsOf = async (more) => {
    const [, { sites }] = await checkSite({ erratum: "ds-2addr", code: code + more, rest }, { ...ROOMY, sgprs: 106 });
    return sites.flatMap(({ borrowed }) => borrowed.map(({ registers }) => registers));
  };
  assert.deepEqual(await jumpsOf("\ns_mov_b32 vcc_hi, 0"), ["vcc"]);
  assert.deepEqual(await jumpsOf(""), []);
});

Deno.test("scratch VGPRs never stop the largest workgroup from launching", async () => {
  const code = "v_cvt_f32_fp8 v20, v21 clamp";
  for (const [maxWorkgroupSize, allocated] of [[1024, 128], [896, 144]]) {
    const source = kernelAround({ code, kernel: { maxWorkgroupSize } }, { vgprs: 128, sgprs: 48 });
    const { bytes } = await rewritten(source);
    const { allocatedVgprs } = readCodeObject(bytes).kernels[0].descriptor;
    assert.equal(allocatedVgprs, allocated);
    // Four SIMDs share a workgroup's waves, and each has 1024 VGPRs.
    assert.ok(Math.ceil(maxWorkgroupSize / 32 / 4) * allocatedVgprs <= 1024);
    assertSameState(runs(bytes, "a0").out, runs(source, "b0").out);
  }
});

Deno.test("the harness notices a rewrite that changes one lane, or leaves an erratum", async () => {
  const site = { code: "v_cvt_f32_fp8 v20, v21 clamp" };
  const broken = kernelAround({ code: `${site.code}\nv_writelane_b32 v99, s4, 31` }, ROOMY);
  const source = kernelAround(site, ROOMY);
  assert.throws(() => assertSameState(runs(broken, "b0").out, runs(source, "b0").out), /lane 31 of v99/);
  const plan = planWith({});
  const { bytes } = await rewriteObject(source, { ...plan, passes: [], targetsA0: false });
  assert.equal(execute(bytes, "a0").fault.erratum, "fp8-e5m3");
});
