import assert from "node:assert/strict";
import { runKernel } from "../../lib/emulate/run.ts";
import { allRuleTables } from "../../lib/isa/rules/tables.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { assembleProgram } from "../support/program.ts";

const GFX1201 = { processor: "gfx1201", waveSize: 32 };

/** `s[2:3]` points to a buffer. */
function run(text, { machine, ...options } = {}) {
  const start = machine?.waveSize === 64
    ? "s_load_dwordx2 s[2:3], s[0:1], 0\ns_waitcnt 0\n"
    : "s_load_b64 s[2:3], s[0:1], 0\ns_wait_kmcnt 0\n";
  const { bytes, labels } = assembleProgram(`${start}${text}\ns_endpgm`, { vgprCount: 512, ldsBytes: 1024 }, machine);
  const launch = { groups: 1, groupSize: 32, args: [new Uint32Array(64)], ...options };
  return { ...runKernel(readCodeObject(bytes), launch), labels };
}

const rulesOf = (text, options) => {
  const { hazards, fault } = run(text, options);
  assert.equal(fault, undefined);
  return hazards.map(({ rule }) => rule);
};

const ZERO = "v_mov_b32 v1, 0\n";
const EXPERT = `${ZERO}s_wait_alu 0\ns_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2\n`;
const REPLAY = `${ZERO}s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1\n`;
const WMMA = "v_wmma_f32_16x16x32_f16 v[8:15], v[16:23], v[24:31], 0";
const NO_TENSOR = "tensor_load_to_lds s[4:7], s[8:15]";

/** By rule: the code before, the first instruction, what mends it, the second instruction, and the machine. */
const CASES = {
  "load-result": [ZERO, "global_load_b32 v2, v1, s[2:3]", "s_wait_loadcnt 0", "v_mov_b32 v3, v2"],
  "lds-result": [ZERO, "ds_load_b32 v2, v1", "s_wait_dscnt 0", "v_mov_b32 v3, v2"],
  "scalar-result": ["", "s_load_b32 s4, s[2:3], 0", "s_wait_kmcnt 0", "s_mov_b32 s5, s4"],
  "expert-valu-result": [EXPERT, "v_mov_b32 v2, 0", "s_wait_alu depctr_va_vdst(0)", "ds_store_b32 v1, v2"],
  "expert-valu-source": [EXPERT, "v_mov_b32 v3, v2", "s_wait_alu depctr_va_vdst(0)", "ds_load_b32 v2, v1"],
  "expert-memory-source": [EXPERT, "global_store_b32 v1, v2, s[2:3]", "s_wait_storecnt 0", "v_mov_b32 v2, 0"],
  "replay-source": [REPLAY, "global_store_b32 v1, v2, s[2:3]", "s_wait_xcnt 0", "v_mov_b32 v1, 4"],
  "wmma-gap": ["", WMMA, ".repeat 4, v_nop", "v_mov_b32 v1, v9"],
  "transcendental-gap": ["", "v_rcp_f32 v1, v0", "v_nop", "v_mov_b32 v2, v1"],
  "cmpx-permlane": ["", "v_cmpx_eq_u32 v0, v0", "v_mov_b32 v1, 0", "v_permlane16_b32 v2, v0, 0, 0"],
  "state-read": ["", "s_sethalt 0", "s_nop 0", "s_getreg_b32 s4, hwreg(HW_REG_WAVE_STATUS)", GFX1201],
  "null-prefetch": ["", undefined, ZERO, "global_prefetch_b8 v[0:1], off"],
  "tensor-count": [`s_mov_b32 s4, 0\n`, `.repeat 11, ${NO_TENSOR}`, "s_wait_tensorcnt 10", NO_TENSOR],
  "async-arrival": [
    ZERO,
    "ds_store_b32 v1, v1",
    "s_wait_alu depctr_vm_vsrc(0)",
    "ds_atomic_async_barrier_arrive_b64 v1\ns_wait_alu depctr_vm_vsrc(0)",
  ],
  "scratch-base": [
    "",
    "s_mov_b32 s102, 0",
    "s_wait_alu depctr_sa_sdst(0) depctr_va_sdst(0)",
    "s_mov_b32 s4, src_flat_scratch_base_lo",
  ],
  "status-read": ["", "s_mov_b32 s5, 0", "s_wait_alu 0", "s_getreg_b32 s4, hwreg(HW_REG_WAVE_STATUS)"],
  "bank-switch": ["", "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 2), 0", "s_nop 0", "s_set_vgpr_msb 0"],
  "sgpr-reread": ["v_mov_b32 v1, s4\n", "s_mov_b32 s5, 0", "s_wait_alu depctr_sa_sdst(0)", "s_mov_b32 s6, s5", GFX1201],
};

const GFX942 = { processor: "gfx942", waveSize: 64 };
const MFMA = "v_mfma_f32_16x16x16_f16 v[8:11], v[2:3], v[2:3], v[12:15]";
const PAUSE = "s_nop 7\n";

const CDNA_CASES = {
  "setreg-gap": [
    "",
    "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 0",
    "s_nop 1",
    "s_getreg_b32 s4, hwreg(HW_REG_MODE)",
  ],
  "m0-gap": ["", "s_mov_b32 m0, 0", "s_nop 0", "s_movrels_b32 s4, s5"],
  "load-result": [ZERO, "global_load_dword v2, v1, s[2:3]", "s_waitcnt vmcnt(0)", "v_mov_b32 v3, v2"],
  "lds-result": [ZERO, "ds_read_b32 v2, v1", "s_waitcnt lgkmcnt(0)", "v_mov_b32 v3, v2"],
  "scalar-result": ["", "s_load_dword s4, s[2:3], 0", "s_waitcnt lgkmcnt(0)", "s_mov_b32 s5, s4"],
  "store-data": [ZERO, "global_store_dwordx4 v1, v[4:7], s[2:3]", "s_nop 1", "v_mov_b32 v5, 0"],
  "vmem-sgpr-gap": [
    `${ZERO}v_mov_b32 v2, s2\n${PAUSE}`,
    "v_readfirstlane_b32 s2, v2",
    "s_nop 4",
    "global_store_dword v1, v1, s[2:3]",
  ],
  "lane-select-gap": ["", "v_readfirstlane_b32 s4, v0", "s_nop 3\n", "s_nop 1\nsecond:\nv_readlane_b32 s5, v0, s4"],
  "vcc-gap": ["", "v_cmp_eq_u32 vcc, v0, v0", "s_nop 3", "s_nop 1\nsecond:\nv_div_fmas_f32 v1, v0, v0, v0"],
  "dpp-gap": ["", ZERO, "s_nop 1", "v_mov_b32_dpp v2, v1 row_shr:1"],
  "mfma-source-gap": ["", "v_mov_b32 v2, 0", "s_nop 1", MFMA],
  "dot-gap": ["", "v_dot4_i32_i8 v1, v0, v0, v0", "s_nop 2", "v_mov_b32 v2, v1"],
  "valu-sgpr-gap": ["", "v_readfirstlane_b32 s4, v0", "s_nop 1", "v_mov_b32 v1, s4"],
  "lane-read-gap": ["", ZERO, "s_nop 0", "v_readfirstlane_b32 s4, v1"],
  "transcendental-gap": ["", "v_rcp_f32 v1, v0", "s_nop 0", "v_mov_b32 v2, v1"],
  "partial-result-gap": [
    "",
    "v_mov_b32_sdwa v1, v0 dst_sel:WORD_1 dst_unused:UNUSED_PAD",
    "s_nop 0",
    "v_mov_b32 v2, v1",
  ],
  "mfma-result": ["", MFMA, PAUSE, "v_mov_b32 v1, v9"],
  "mfma-accumulator": ["", MFMA, PAUSE, "v_mfma_f32_16x16x16_f16 v[16:19], v[2:3], v[2:3], v[6:9]"],
  "mfma-addend": ["", MFMA, PAUSE, "v_mov_b32 v13, 0"],
  "xnack-clause": ["", "s_load_dword s4, s[2:3], 0", "s_nop 0", "s_load_dwordx2 s[2:3], s[0:1], 0", {
    ...GFX942,
    xnack: "on",
  }],
};

const ALL_CASES = [
  ...Object.entries(CASES),
  ...Object.entries(CDNA_CASES).map(([rule, parts]) => [rule, [...parts, GFX942]]),
];

for (const [rule, [before, first, mend, second, machine]] of ALL_CASES) {
  Deno.test(`runKernel() reports ${rule} on ${machine?.processor ?? "gfx1250"}, and nothing once it is mended`, () => {
    const { hazards, labels } = run(`${before}first:\n${first ?? ""}\nsecond:\n${second}`, { machine });
    assert.deepEqual(
      hazards.map((each) => [each.rule, each.first?.address, each.address]),
      [[rule, first && labels.first, labels.second]],
    );
    assert.deepEqual(rulesOf(`${before}${first ?? ""}\n${mend}\n${second}`, { machine }), []);
  });
}

Deno.test("Every certain rule of GFX12 has an executed case", () => {
  const rules = allRuleTables().filter(({ processor }) => processor.startsWith("gfx12"))
    .flatMap(({ table }) => table.rules).filter(({ certainty }) => certainty === "certain");
  assert.deepEqual([...new Set(rules.map(({ name }) => name))].sort(), Object.keys(CASES).sort());
});

Deno.test("A broken rule is listed once, and the kernel still gives its answer", () => {
  const text = `${ZERO}v_sqrt_f32 v2, 4.0\nv_add_f32 v2, v2, v2\nglobal_store_b32 v1, v2, s[2:3]`;
  const out = new Float32Array(1), launch = { groups: 3, groupSize: 64, args: [out] };
  const { hazards, fault } = run(text, launch);
  assert.deepEqual([fault, out[0]], [undefined, 4]);
  assert.deepEqual(hazards.map(({ workgroup, wave }) => [workgroup, wave]), [[[0, 0, 0], 0]]);
  assert.deepEqual(rulesOf(text, { ...launch, findHazards: false }), []);
});

Deno.test("Rules follow the VGPR banks, the path taken and the stepping", () => {
  const banked = (mode) => rulesOf(`s_set_vgpr_msb 0x40\nv_rcp_f32 v1, v0\ns_set_vgpr_msb ${mode}\nv_mov_b32 v2, v1`);
  assert.deepEqual([banked(0), banked(1)], [[], ["transcendental-gap"]]);
  const skipped = (branch) => rulesOf(`v_rcp_f32 v1, v0\n${branch} use\nv_nop\nuse:\nv_mov_b32 v2, v1`);
  assert.deepEqual([skipped("s_cbranch_execz"), skipped("s_cbranch_execnz")], [[], ["transcendental-gap"]]);
  const fp8 = "v_wmma_f32_16x16x64_fp8_fp8 v[8:15], v[16:23], v[24:31], 0\nv_nop\nv_mov_b32 v1, v9";
  assert.deepEqual(["b0", "a0"].map((stepping) => run(fp8, { stepping }).hazards.length), [0, 1]);
});

Deno.test("What the table calls doubtful is not reported", () => {
  const store = "global_store_b32 v1, v2, s[2:3]\n", overwrite = "v_mov_b32 v1, 4";
  assert.deepEqual(rulesOf(ZERO + store + overwrite), []);
  assert.deepEqual(rulesOf(`${REPLAY}${store}s_cbranch_execz 0\n${overwrite}`), []);
  assert.deepEqual(rulesOf(`${REPLAY}${store}global_load_b32 v2, v1, s[2:3]\ns_wait_loadcnt 0\n${overwrite}`), []);
  assert.deepEqual(rulesOf("v_rcp_f32 v1, v0\ns_call_i64 s[4:5], 0\nv_mov_b32 v2, v1"), []);
});

const COPY_IN = `global_load_async_to_lds_b32 v1, v1, s[2:3]\n`;
const COPY_OUT = `global_store_async_from_lds_b32 v1, v1, s[2:3]\n`;
const WAIT = "s_wait_asynccnt 0\n";
const READ = "ds_load_b32 v2, v1\n";
const BARRIER = "s_barrier_signal -1\ns_barrier_wait -1\n";

Deno.test("An access to the bytes of a wave's own copy needs the wait for it", () => {
  const later = "global_load_async_to_lds_b32 v1, v1, s[2:3] offset:4\n";
  const cases = [
    [COPY_IN + READ, "copy-to-lds"],
    [COPY_IN + "ds_store_b8 v1, v1 offset:3", "copy-to-lds"],
    [COPY_IN + COPY_OUT, "copy-to-lds"],
    [COPY_IN + "ds_load_b32 v2, v1 offset:4"],
    [COPY_IN + WAIT + READ],
    [COPY_IN + later + "s_wait_asynccnt 1\n" + READ],
    [later + COPY_IN + "s_wait_asynccnt 1\n" + READ, "copy-to-lds"],
    [COPY_IN + COPY_OUT.replace("\n", " offset:8\n") + "s_wait_asynccnt 1\n" + READ, "copy-to-lds"],
    [COPY_OUT + READ],
    [COPY_OUT + "ds_store_b32 v1, v1", "copy-from-lds"],
    [COPY_OUT + COPY_IN, "copy-from-lds"],
    [COPY_OUT + WAIT + "ds_store_b32 v1, v1"],
  ];
  for (const [text, ...rules] of cases) assert.deepEqual(rulesOf(ZERO + text), rules, text);
});

/** Wave 0 runs `first`, and then wave 1 runs `second`. */
function twoWaves(first, second) {
  const text = `${ZERO}v_readfirstlane_b32 s20, v0\ns_cmp_eq_u32 s20, 0\ns_cbranch_scc0 other
    ${first}\ns_endpgm\nother:\n${second}`;
  return run(text, { groupSize: 64 }).hazards.map(({ rule, first, wave }) => [rule, first.wave, wave]);
}

Deno.test("Another wave needs that wait, and a barrier after it", () => {
  const broken = [["copy-to-lds", 0, 1]], consumer = BARRIER + READ + BARRIER;
  assert.deepEqual(twoWaves(COPY_IN + WAIT + BARRIER + BARRIER, consumer), []);
  assert.deepEqual(twoWaves(COPY_IN + BARRIER + WAIT + BARRIER, consumer), broken);
  assert.deepEqual(twoWaves(COPY_IN + WAIT + BARRIER, READ + BARRIER), broken);
  assert.deepEqual(twoWaves(COPY_IN + WAIT + BARRIER, `s_barrier_signal -1\n${READ}s_barrier_wait -1`), broken);
});

Deno.test("A copy that signals a barrier in LDS is done for a wave that has read that", () => {
  // One word to LDS address 0, with or without an arrival at address 64.
  const tensor = (signals) =>
    [1, 0, "s2", "s3", 2 << 16 | signals << 18, 1 << 16 | 8, 0, 1 << 16, 0, 0, 0, 0]
      .map((word, at) => `s_mov_b32 s${4 + at}, ${word}\n`).join("") + `s_bitset1_b32 s7, 31\n${NO_TENSOR}\n`;
  const drain = "s_wait_alu depctr_vm_vsrc(0)\n";
  const arrival = `${COPY_IN}${drain}ds_atomic_async_barrier_arrive_b64 v1 offset:64\n${drain}`;
  const poll = "ds_load_b64 v[4:5], v1 offset:64\ns_wait_dscnt 0\n", broken = [["copy-to-lds", 0, 1]];
  for (const copy of [tensor(1), arrival]) {
    assert.deepEqual(twoWaves(copy + BARRIER, poll + READ + BARRIER), []);
    assert.deepEqual(twoWaves(copy + BARRIER, READ + BARRIER), broken);
  }
  assert.deepEqual(twoWaves(tensor(0) + BARRIER, poll + READ + BARRIER), broken);
});
