/** `raiseToIR` as an API: what it makes of outlines, names and bad input, and why it refuses. */

import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { rankBlockers } from "../../lib/raise/coverage.ts";
import { finishObject } from "../../lib/raise/finish.ts";
import { profileFor } from "../../lib/raise/profile.ts";
import { describeRaiseFailure, raiseToIR } from "../../lib/raise/raise.ts";
import { Random } from "../../lib/support/random.ts";
import * as api from "../../mod.ts";
import { lower } from "../../lib/transpile/llvm.ts";
import { buildObject } from "../../lib/object/build.ts";
import { kernelCase } from "../../scripts/dev/kernel_cases/catalogue.ts";
import { llvm, llvmTest } from "../support/llvm.ts";
import { failureOf, GFX1250, llvmTools, program, PROLOGUE, STORE_V3, transpiled, WAVE32, WAVE64 } from "./support.ts";

const END = 0xbfb00000;
const fixture = (kernel) => Deno.readFileSync(kernelCase(kernel).objects[0]);

llvmTest("an outline becomes a module with one kernel that returns", () => {
  const { ir } = api.raiseToIR({ processor: "gfx1250", name: "k", kernargBytes: 28 });
  assert.match(ir, /^define protected amdgpu_kernel void @k\(.*byref\(\[28 x i8\]\).*\{\nentry:\n {2}ret void\n\}$/m);
  assert.equal(llvm("opt", ["-passes=verify", "-disable-output"], ir).code, 0);
  const header = (text) => text.match(/^target .*/gm);
  const native = llvm("clang", ["-x", "cl", "--target=amdgcn-amd-amdhsa", "-nogpulib", "-S", "-emit-llvm", "-o-", "-"]);
  assert.deepEqual(header(ir), header(native.stdout));
});

Deno.test("bad input is a failure, never a success or an exception", () => {
  const bytes = fixture("saxpy");
  const requests = [
    [{ processor: "gfx1250", name: "" }],
    [{ processor: "gfx9999", name: "k" }],
    [{ processor: "", name: "k" }],
    [{ processor: "gfx1250", name: "k", kernargBytes: -1 }],
    [{ processor: "gfx1250", name: "k", ldsBytes: '1" "x' }],
    [{ processor: "gfx1250", name: "llvm.trap" }],
    [{ processor: "gfx1250", name: "k@version" }],
    [new Uint8Array(100)],
    [buildObject({ processor: "gfx942", code: [END], kernels: [{ name: "k" }] })],
    [buildObject({ code: [END] })],
    [bytes, { kernels: [""] }],
    [bytes, { kernels: ["absent"] }],
    [bytes, { to: "gfx900" }],
    [bytes, { to: "gfx942", waveSize: 32 }],
    [bytes, { waveSize: 64 }],
  ];
  for (const [input, options = {}] of requests) assert.equal(failureOf(input, options).reason, "bad-input");
});

Deno.test("a failure names its reason, kernel, offset, instruction and format", () => {
  const failure = failureOf(
    program(".kernel fine\ns_endpgm\n.kernel k\ns_nop 0\ns_alloc_vgpr s0\ns_endpgm"),
    {
      to: "gfx942",
    },
  );
  assert.equal(failure.instruction, "s_alloc_vgpr s0");
  assert.deepEqual([failure.offset, failure.format, failure.target], [4, "SOP1", "gfx942"]);
  assert.equal(
    describeRaiseFailure(failure),
    "k at 0x1804: s_alloc_vgpr s0: unsupported-opcode: s_alloc_vgpr cannot be raised",
  );
});

const SPIN_AFTER_SIGNAL = `${PROLOGUE}
  s_barrier_signal -1
again:
  global_load_b32 v3, v1, s[6:7] scope:SCOPE_DEV
  s_wait_loadcnt 0
  v_cmp_ne_u32 vcc_lo, 0, v3
  s_cbranch_vccnz again
  s_barrier_wait -1
  ${STORE_V3}`;
const SQUARE = `${PROLOGUE}\nv_mul_f32 v3, v2, v2\n${STORE_V3}`;
const SET_OVERFLOW = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 23, 1), 1";
const KEEP_S8 = `${PROLOGUE}\nv_mov_b32 v3, s8\n${STORE_V3}`;

// deno-fmt-ignore
const REFUSALS = [
  ["unsupported-instruction-form", "s_sendmsg 9\ns_endpgm"],
  ["unsupported-instruction-form", "s_sleep 0x8000\ns_endpgm"],
  ["unsupported-instruction-form", "s_mov_b32 ttmp9, 0\ns_endpgm"],
  ["unsupported-instruction-form", "v_pk_mad_u16 v0, v1, v2, v3 clamp\ns_endpgm"],
  ["unsupported-instruction-form", "v_fma_mix_f32 v0, v1, v2, 1.0 op_sel:[0,0,1] op_sel_hi:[0,0,1]\ns_endpgm"],
  ["unsupported-floating-point-mode", `s_setreg_b32 hwreg(HW_REG_WAVE_MODE, 0, 4), s0\ns_nop 0\ns_set_vgpr_msb 0\n${SQUARE}`],
  ["unsupported-floating-point-mode", `s_cbranch_scc0 on\ns_denorm_mode 0\non:\n${SQUARE}`],
  ["unsupported-floating-point-mode", `${SET_OVERFLOW}\nv_wmma_f16_16x16x32_f16 v[0:3], v[8:15], v[8:15], 0\ns_endpgm`],
  ["unsupported-floating-point-mode", "s_denorm_mode 3\nv_add_f32_e64 v0, v0, v0 mul:2\ns_endpgm", { descriptor: { rsrc1: 1 } }],
  ["unsupported-floating-point-mode", "v_add_f32_e64 v0, v0, v0 mul:2\ns_endpgm"],
  ["unsupported-entry-sgpr-source", `s_mov_b32 s8, ttmp8\n${KEEP_S8}`],
  ["unsupported-entry-sgpr-source", `s_lshr_b32 s8, ttmp8, 24\n${KEEP_S8}`],
  ["unsupported-entry-sgpr-source", `s_getreg_b32 s8, hwreg(HW_REG_WAVE_HW_ID1)\n${KEEP_S8}`],
  ["user-sgpr-layout-mismatch", "s_endpgm", { descriptor: { rsrc2: 0x82 } }],
  ["user-sgpr-layout-mismatch", "s_endpgm", { descriptor: { rsrc2: 0x90, kernargPreload: 6 } }],
  ["unsupported-launch", "scratch_store_b32 off, v0, off\ns_endpgm"],
  ["unsupported-source-cluster-dims", "s_endpgm", { clusterDims: [1024, 1024, 1024] }, WAVE32],
  ["unsupported-on-target", "s_endpgm", { ldsBytes: 70_000 }, WAVE32],
  ["unsupported-on-target", "s_barrier_signal -3\ns_barrier_wait -3\ns_endpgm", {}, WAVE32],
  ["unsupported-on-target", "s_barrier_signal 1\ns_endpgm", {}, WAVE32],
  ["unsupported-on-target", "s_barrier_signal_isfirst -1\ns_barrier_wait -1\ns_endpgm", {}, WAVE64],
  ["unsupported-barrier", "s_barrier_signal -2\ns_endpgm"],
  ["unsupported-barrier", "s_cbranch_scc0 on\ns_barrier_signal -1\non:\ns_barrier_wait -1\ns_endpgm", {}, WAVE64],
  ["unsupported-barrier", "s_barrier_signal -1\ns_barrier_signal -1\ns_barrier_wait -1\ns_endpgm", {}, WAVE64],
  ["unsupported-data-reference", `s_get_pc_i64 s[8:9]\n${KEEP_S8.replace("v3, s8", "v3, s8\nv_mov_b32 v4, s9")}`],
  ["undecodable-instruction", "s_nop 0\n.long 0xffffffff"],
  ["undecodable-instruction", ".long 0xffffffff"],
  ["kernel-boundary-violation", "s_branch 30000"],
  ["kernel-boundary-violation", "s_cbranch_scc0 1\ns_mov_b32 s0, 0x12345678\ns_endpgm"],
  ["unknown-bank-mode", "s_cbranch_scc0 on\ns_set_vgpr_msb 0x40\non:\nv_mov_b32 v0, 0\ns_endpgm"],
  ["indirect-control-flow", "s_set_pc_i64 s[0:1]"],
  ["indirect-control-flow", "s_swap_pc_i64 s[30:31], s[0:1]\ns_endpgm"],
  ["indirect-control-flow", "s_call_i64 s[30:31], f\ns_endpgm\n.function f\ns_set_pc_i64 s[0:1]"],
  ["cross-wave-spin", SPIN_AFTER_SIGNAL, {}, WAVE64],
];

Deno.test("what cannot be proved is refused, by name", () => {
  for (const [reason, text, kernel, target] of REFUSALS) {
    const bytes = program(text, kernel), failure = failureOf(bytes, target);
    assert.deepEqual([failure.reason, failure.kernel], [reason, "k"], text);
    if (target) assert.ok(raiseToIR(bytes, GFX1250).ok, `only the target is at fault in ${text}`);
  }
});

Deno.test("code that runs off the end of its section is refused", () => {
  const bytes = buildObject({ code: [0xbf800000], kernels: [{ name: "k" }] });
  assert.equal(failureOf(bytes).reason, "unterminated-kernel-extent");
});

Deno.test("an entry value that cannot be reproduced is no obstacle unless it is used", () => {
  assert.ok(raiseToIR(program("s_mov_b32 s8, ttmp8\ns_getreg_b32 s9, hwreg(HW_REG_WAVE_MODE)\ns_endpgm")).ok);
});

Deno.test("random words raise or are refused, and never throw", () => {
  const random = new Random(3), words = new Uint32Array(fixture("collatz").slice().buffer, 0, 4096);
  const reasons = new Set();
  for (const kernel of ["collatz", "recursion", "constant_table", "reduce_sum"]) {
    const original = fixture(kernel), { codeSections: [text] } = readCodeObject(original);
    for (let round = 0; round < 25; round++) {
      const bytes = original.slice(), code = new Uint32Array(bytes.buffer, text.offset, text.size / 4);
      for (let n = 0; n < 30; n++) {
        const at = random.below(code.length);
        code[at] = n % 3 ? code[at] ^ 1 << random.below(32) : words[random.below(words.length)];
      }
      for (const { reason } of raiseToIR(bytes).failures ?? []) reasons.add(reason);
    }
  }
  assert.ok(reasons.size >= 5, [...reasons].join());
});

llvmTest("names from the file stay text in the IR, and reach the output unchanged", async () => {
  const names = ['a"() { unreachable }\n;', "$0 #1 %v \\00", "0", "größe", "hotswap.data"];
  const bytes = buildObject({
    code: names.flatMap(() => [END, ...Array(63).fill(0)]),
    kernels: names.map((name, n) => ({ name, offset: 256 * n })),
    data: 8,
    variables: [{ name: 'v" = global i8 0', size: 8, isGlobal: true }],
  });
  const { kernels, symbols } = readCodeObject(await transpiled(bytes, WAVE32));
  assert.deepEqual(kernels.map(({ name }) => name), names);
  assert.ok(symbols.some(({ name, size }) => name === 'v" = global i8 0' && size === 8));
});

llvmTest("the output check notices each way in which an object is no drop-in", async () => {
  const bytes = program(`.data 4\n.kernel k lds=64\ns_endpgm`),
    source = readCodeObject(bytes),
    profile = profileFor("gfx942");
  const { ir } = raiseToIR(bytes, { to: "gfx942" });
  const withBody = (line) => ir.replace("ret void", `${line}\nret void`);
  const touch = (size) =>
    `%a = alloca i8, i32 ${size}, addrspace(5)\n%i = call i32 @llvm.amdgcn.workitem.id.x()\n` +
    "%e = getelementptr i8, ptr addrspace(5) %a, i32 %i\nstore volatile i8 0, ptr addrspace(5) %e";
  const broken = [
    [ir.replace("@k(", "@other("), /lacks it/],
    [ir.replace("[16 x i8]", "[32 x i8]"), /32 bytes of arguments, not 16/],
    [ir.replace("64,64", "128,128"), /128 bytes of LDS, not 64/],
    [withBody(`%n = load i32, ptr addrspace(4) %arguments\n${touch("%n")}`), /dynamic stack/],
    [
      withBody("%p = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()\nload volatile i32, ptr addrspace(4) %p")
        .replace('"amdgpu-no-implicitarg-ptr"', ""),
      /hidden_/,
    ],
  ];
  for (const [text, expected] of broken) {
    const { failures } = finishObject(source, await lower(text, profile, await llvmTools()), ["k"], profile);
    assert.match(failures[0].detail, expected);
    assert.equal(failures[0].reason, "output-mismatch");
  }
  const cramped = { ...profile, scratchLimit: 16 },
    linked = await lower(withBody(touch(64)), profile, await llvmTools());
  assert.match(finishObject(source, linked, ["k"], cramped).failures[0].detail, /bytes of scratch/);
});

Deno.test("rankBlockers() puts first what stops most kernels", () => {
  const failures = ["a", "b", "b", "c", "b", "c"].map((mnemonic) => ({
    reason: "unsupported-opcode",
    mnemonic,
    detail: "",
  }));
  assert.deepEqual(rankBlockers(failures).map(({ mnemonic, kernels }) => mnemonic + kernels), ["b3", "c2", "a1"]);
});
