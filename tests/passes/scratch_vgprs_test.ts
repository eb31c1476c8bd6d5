import assert from "node:assert/strict";
import fc from "fast-check";
import { runKernel } from "../../lib/emulate/run.ts";
import { readCodeObject, sectionAt, sectionWords } from "../../lib/object/read.ts";
import { VectorCode } from "../../lib/passes/vgprs.ts";
import { eachSite } from "../../lib/passes/pass.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { hotswap, inTemporaryFolder } from "../support/cli.ts";
import { llvmTest } from "../support/llvm.ts";
import { buildProgram } from "../support/program.ts";
import {
  assertSameState,
  checkSite,
  compiled,
  kernelAround,
  planWith,
  randomWords,
  rewritten,
  runs,
  SETTINGS,
} from "./harness.ts";

const CROWDED = { vgprs: 32, sgprs: 48 };
/** With no workgroup size in its metadata, a kernel cannot grow. */
const NO_GROWTH = { maxWorkgroupSize: null };

/** A user's pass that takes one loan for each of `counts` at every `name`, and ruins every lane that it may. */
function vandal(name, counts, options = {}, more = () => []) {
  return {
    name: "vandal",
    summary: "",
    matches: (opcode) => opcode.name === name,
    plan: eachSite((site, context) => {
      const borrowed = [];
      const code = new VectorCode(site.bankMode);
      for (const count of counts) {
        const loan = context.borrowVgprs(site, count, { ...options, held: borrowed });
        if (loan.kind === "refusal") return loan;
        borrowed.push(loan);
        for (let vgpr = loan.first; vgpr < loan.first + count; vgpr++) {
          code.valu("v_mov_b32", vgpr, "0xdead");
          if (options.allLanes) { for (const lane of ["0", "1", "31"]) code.valu("v_writelane_b32", vgpr, "7", lane); }
        }
      }
      return { kind: "edit", site, before: [code.finish(), more(borrowed)], borrowed };
    }),
  };
}

function sourcesOf({ sites }) {
  return sites.flatMap(({ borrowed }) => borrowed.filter(({ registers }) => registers[0] === "v"))
    .map(({ source }) => source);
}

Deno.test("no borrowed VGPR is missed, in random code with partial writes, loops and changes of EXEC", async () => {
  const vgpr = fc.integer({ min: 16, max: 21 }).map((n) => `v${n}`);
  const shapes = [
    () => "s_sleep 1",
    (a) => `s_sleep 1\nv_mov_b32 ${a}, v8`,
    (a, b) => `v_add_nc_u32 ${a}, ${b}, v8`,
    (a, b) => `s_sleep 1\nv_mov_b16 ${a}.h, ${b}.l`,
    (a) => `v_add_nc_u32 v24, v24, ${a}`,
    (a) => `v_readlane_b32 s20, ${a}, 1\ns_xor_b32 s21, s21, s20`,
    (a, b) => `v_mov_b32_dpp ${a}, ${b} row_shl:1 fi:1`,
    (a) => `global_load_b32 ${a}, v8, s[0:1]\ns_sleep 1\ns_wait_loadcnt 0`,
    (a) => `s_mov_b32 m0, 1\nv_movrels_b32 v25, ${a}`,
    () => "s_mov_b32 exec_lo, -1",
    () => "s_mov_b32 exec_lo, 0x0f0f0f0d",
    () => "s_not_b32 exec_lo, exec_lo",
    () => "v_cmpx_gt_u32 0x90, v8",
  ];
  const line = fc.tuple(fc.constantFrom(...shapes), vgpr, vgpr).map(([shape, a, b]) => shape(a, b));
  const lines = fc.array(line, { minLength: 2, maxLength: 7 });
  const seen = new Set();
  const property = fc.asyncProperty(lines, lines, lines, fc.boolean(), async (head, body, tail, allLanes) => {
    const code = [head, "s_mov_b32 s22, 3", "again:", body, "s_add_co_i32 s22, s22, -1", "s_cmp_lg_u32 s22, 0"]
      .concat("s_cbranch_scc1 again", "s_sleep 1", tail);
    const source = kernelAround({ code, kernel: NO_GROWTH }, { ...CROWDED, exec: "0xffff", deadVgprs: [16, 18] });
    const result = await rewritten(source, planWith({ users: [vandal("s_sleep", [1, 1], { allLanes })] }));
    for (const kind of sourcesOf(result)) seen.add(kind);
    assertSameState(runs(result.bytes, "a0").out, runs(source, "b0").out);
  });
  await fc.assert(property, { seed: 6, numRuns: 150 });
  assert.deepEqual([...seen].sort(), ["dead", "spill"]);
});

Deno.test("a spill survives a site that changes EXEC", async () => {
  const site = { code: "s_not_b32 exec_lo, exec_lo", users: [vandal("s_not_b32", [3])] };
  for (const result of await checkSite(site, SETTINGS["every register live"])) {
    assert.deepEqual(sourcesOf(result), ["spill"]);
  }
});

Deno.test("a built-in pass spills beside the spill of the user's code that it fixes", async () => {
  const convert = ([{ first }]) => `v_cvt_f32_fp8 v${first}, v${first} clamp`;
  const site = { code: "s_sleep 1", users: [vandal("s_sleep", [2], {}, convert)], kernel: NO_GROWTH };
  for (const result of await checkSite(site, CROWDED)) {
    assert.deepEqual(sourcesOf(result), ["spill", "spill"]);
    assert.equal(readCodeObject(result.bytes).kernels[0].descriptor.scratchBytes, 32);
  }
});

Deno.test("a device function spills above its stack frame, and every caller gets the room", async () => {
  const rest = `
    .kernel other scratch=48
      s_call_i64 s[30:31], f
      s_endpgm
    .kernel bystander
      s_endpgm
    .function f
      scratch_store_b32 off, v21, s32
      v_cvt_f32_fp8 v20, v21 clamp
      scratch_load_b32 v22, off, s32
      s_wait_loadcnt 0
      s_set_pc_i64 s[30:31]`;
  const code = "s_mov_b32 s32, 16\ns_call_i64 s[30:31], f\ns_mov_b64 s[30:31], 0";
  const site = { erratum: "fp8-e5m3", code, rest, kernel: { ...NO_GROWTH, scratchBytes: 20 } };
  for (const { bytes } of await checkSite(site, CROWDED)) {
    assert.deepEqual(readCodeObject(bytes).kernels.map(({ descriptor }) => descriptor.scratchBytes), [56, 56, 20]);
  }
});

Deno.test("a kernel with no private memory is given some", async () => {
  const source = buildProgram(
    "v_movrels_b32 v1, v2\nds_store_addtid_b32 v1\nv_movrels_b32 v1, v2\ns_endpgm",
    NO_GROWTH,
  );
  const { descriptor } = readCodeObject((await rewritten(source)).bytes).kernels[0];
  assert.deepEqual([descriptor.scratchBytes, descriptor.rsrc2 & 1], [4, 1]);
});

async function refusalOf(site, setting) {
  const { refusals } = await rewriteObject(kernelAround(site, setting), planWith(site));
  assert.deepEqual(refusals.map(({ code }) => code), ["no-scratch-vgpr"]);
  return refusals[0].reason;
}

Deno.test("a spill is refused where it has no safe place", async () => {
  const code = "v_cvt_f32_fp8 v20, v21 clamp";
  const withKernel = (kernel) => refusalOf({ code, kernel: { ...NO_GROWTH, ...kernel } }, CROWDED);
  assert.match(await withKernel({ usesDynamicStack: true }), /dynamic stack/);
  assert.match(await withKernel({ scratchBytes: 0x7ffffc }), /too large/);
  const atSwitch = { code: "s_setreg_b32 hwreg(1, 0, 2), s4", users: [vandal("s_setreg_b32", [1])], kernel: NO_GROWTH };
  assert.match(await refusalOf(atSwitch, CROWDED), /change of banks/);
  assert.match(
    await refusalOf({ code: "s_sleep 1", users: [vandal("s_sleep", [34])], kernel: NO_GROWTH }, CROWDED),
    /too few can/,
  );
});

Deno.test("a loan keeps to the bank that the pass asks for", async () => {
  const site = { code: "s_sleep 1", users: [vandal("s_sleep", [2], { bank: 2 })] };
  const [{ sites }] = await checkSite(site, SETTINGS["every register live"]);
  assert.equal(sites[0].borrowed[0].registers, "v[512:513]");
  const impossible = planWith({ users: [vandal("s_sleep", [2], { bank: 4 })] });
  await assert.rejects(rewriteObject(buildProgram("s_sleep 1\ns_endpgm"), impossible), /bank 0 to 3/);
});

Deno.test("a VGPR that a pass declares is allocated and never lent, or else refused", async () => {
  const counter = (vgpr) => ({
    name: "counter",
    summary: "",
    changes: [vgpr],
    matches: (opcode) => opcode.name === "s_sleep",
    plan: eachSite((site) => ({ kind: "edit", site, before: `v_add_nc_u32 ${vgpr}, 1, ${vgpr}` })),
  });
  const code = "s_sleep 1\nv_cvt_f32_fp8 v20, v21 clamp";
  const [{ bytes, sites }] = await checkSite({ code, users: [counter("v33")] }, CROWDED);
  assert.equal(sites.at(-1).borrowed[0].registers, "v[34:35]");
  assert.equal(readCodeObject(bytes).kernels[0].vgprCount, 36);
  const tooHigh = { code: "s_sleep 1", users: [counter("v128")], kernel: { maxWorkgroupSize: 1024 } };
  assert.match(await refusalOf(tooHigh, CROWDED), /only 128 VGPRs/);
});

const DYNAMIC = { descriptor: { rsrc3: 1 << 17 }, vgprCount: 64 };

Deno.test("with dynamic VGPRs, a loan keeps to the blocks that its site shows the wave to own", async () => {
  const keep = Array.from({ length: 8 }, (_, n) => `global_store_b128 v0, v[${4 * n}:${4 * n + 3}], s[0:1]`).join("\n");
  const loanAt = async (site) => {
    const { sites } = await rewritten(buildProgram(`${site}\n${keep}\ns_endpgm`, DYNAMIC));
    return sites[0].borrowed.map(({ source, registers }) => `${source} ${registers}`).join();
  };
  assert.equal(await loanAt("ds_store_addtid_b32 v1"), "spill v0");
  assert.equal(await loanAt("s_alloc_vgpr 48\nds_store_addtid_b32 v33"), "unnamed v32");
});

Deno.test("nothing is lent where a wave may own no VGPR", async () => {
  for (
    const [code, name, kernel] of [
      ["s_alloc_vgpr 32", "s_alloc_vgpr", DYNAMIC],
      ["s_alloc_vgpr 0\ns_sleep 1", "s_sleep", DYNAMIC],
      ["s_alloc_vgpr s4\ns_sleep 1", "s_sleep", DYNAMIC],
      ["s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)", "s_endpgm", {}],
    ]
  ) {
    const plan = planWith({ users: [vandal(name, [1])] });
    const { refusals } = await rewriteObject(buildProgram(`${code}\ns_endpgm`, kernel), plan);
    assert.deepEqual(refusals.map(({ code }) => code), ["no-scratch-vgpr"], code);
  }
});

const OPENCL_COPY = "__clang_ocl_kern_imp_k";

/**
 * Rewrites a function in an object where no kernel calls it. Then runs it, before and after, under a caller that was
 * not there: one that holds a value in every register and below the stack pointer.
 */
async function checkUncalled({ name = "f", body, users, after = "" }, setting = SETTINGS["room to grow"]) {
  const rest = `.function ${name}\n${body}\ns_set_pc_i64 s[30:31]`;
  const result = await rewritten(buildProgram(`s_endpgm\n${rest}`, NO_GROWTH), planWith({ users }, "relocate"));
  const object = readCodeObject(result.bytes);
  assert.equal(object.kernels[0].descriptor.scratchBytes, 0);
  const { address } = object.symbols.find((symbol) => symbol.name === name);
  const section = sectionAt(object, address);
  const words = sectionWords(object, section).subarray((address - section.address) / 4);
  const moved = `.function ${name}\n.long ${[...words.subarray(0, words.indexOf(0xbe80481e) + 1)].join(", ")}`;
  const code = ["s_mov_b32 s32, 16", `s_call_i64 s[30:31], ${name}`, "s_mov_b64 s[30:31], 0", CALLER_SAVED, after];
  const [old, now] = [rest, moved].map((rest) => kernelAround({ code, rest, kernel: { scratchBytes: 512 } }, setting));
  assertSameState(runs(now, "a0").out, runs(old, "b0").out);
  return sourcesOf(result);
}

const CALLER_SAVED = [40, 42, 44, 46].map((s) => `s_mov_b64 s[${s}:${s + 1}], 0`);

Deno.test("a function that no kernel calls spills above its frame, and is right under any caller", async () => {
  const withFrame = (site) =>
    `scratch_store_b128 off, v[12:15], s32 offset:32
     ${site}
     scratch_store_b128 off, v[16:19], s32
     scratch_load_b128 v[16:19], off, s32 offset:32
     s_wait_loadcnt 0`;
  const withFramePointer = (site) =>
    `s_mov_b32 s4, s33
     s_mov_b32 s33, s32
     s_add_co_i32 s32, s32, 0x60
     scratch_store_b128 off, v[12:15], s33
     ${site}
     s_mov_b32 s32, s33
     ${site}
     scratch_store_b128 off, v[16:19], s33 offset:16
     scratch_load_b128 v[16:19], off, s33
     s_wait_loadcnt 0
     s_mov_b32 s33, s4`;
  for (
    const [site, users] of [
      ["v_cvt_f32_fp8 v20, v21 clamp"],
      ["v_cvt_pk_fp8_f32 v20.l, v21, v22 clamp"],
      ["v_wmma_f16_16x16x128_fp8_fp8 v[24:27], v[32:47], v[48:63], 1.0"],
      ["s_mov_b32 m0, 0\nds_store_addtid_b32 v20"],
      ["s_sleep 1", [vandal("s_sleep", [2, 3], { allLanes: true })]],
    ]
  ) {
    for (const frame of [withFrame, withFramePointer]) {
      assert.ok((await checkUncalled({ body: frame(site), users })).includes("spill"), site);
    }
  }
});

Deno.test("with a frame of unknown size, only clang's copy of a kernel has VGPRs to lend", async () => {
  const body = "v_mov_b32 v1, 4\nscratch_store_b32 v1, v0, s32\nv_cvt_f32_fp8 v20, v21 clamp";
  const after = "v_mov_b64 v[2:3], 0";
  assert.deepEqual(await checkUncalled({ name: OPENCL_COPY, body, after }), ["dead"]);
  for (const [name, more] of [["f", ""], [OPENCL_COPY, "s_or_saveexec_b32 s0, -1"]]) {
    const source = buildProgram(`s_endpgm\n.function ${name}\n${more}\n${body}\ns_set_pc_i64 s[30:31]`);
    assert.match((await rewriteObject(source)).refusals[0].reason, /where its stack frame ends/);
  }
});

llvmTest("clang's uncalled copies of OpenCL kernels are rewritten", async () => {
  const kernels = `
    typedef int v16i __attribute__((ext_vector_type(16)));
    typedef _Float16 v8h __attribute__((ext_vector_type(8)));
    #define L __builtin_amdgcn_workitem_id_x()
    kernel void widen(global float *o, global int *in) { o[L] = __builtin_amdgcn_cvt_f32_fp8_e5m3(in[L], 0); }
    kernel void pack(global int *o, global float *in) {
      o[L] = __builtin_amdgcn_cvt_pk_fp8_f32_e5m3(in[L], in[L + 32], 0, false);
    }
    kernel void array(global float *o, global int *in) {
      int a[300];
      for (int i = 0; i < 300; i++) a[i] = in[i + L];
      o[L] = __builtin_amdgcn_cvt_f32_fp8_e5m3(a[in[L] & 255], 0);
    }
    kernel void ones(global v8h *o, global v16i *in) {
      o[L] = __builtin_amdgcn_wmma_f16_16x16x128_fp8_fp8(in[L], in[L + 32], 0, (v8h)1, false, false);
    }
    kernel void sums(global v8h *o, global v16i *in) {
      o[L] = __builtin_amdgcn_wmma_f16_16x16x128_fp8_fp8(in[L], in[L + 32], 0, o[L], false, false);
    }`;
  for (const level of ["-O0", "-O1", "-O2"]) {
    const source = compiled(["-x", "cl", "-cl-std=CL2.0", "-nogpulib", level], kernels);
    const { bytes } = await rewritten(source);
    for (const kernel of ["widen", "pack", "array", "ones", "sums"]) {
      const stored = (object, stepping) => {
        const out = new Uint32Array(128).fill(0x3c003c00);
        const { fault } = runKernel(readCodeObject(object), {
          kernel,
          groups: 1,
          groupSize: 32,
          args: [out, randomWords()],
          stepping,
        });
        assert.equal(fault, undefined);
        return out;
      };
      assert.deepEqual(stored(bytes, "a0"), stored(source, "b0"), `${kernel} ${level}`);
    }
  }
});

Deno.test("a spill to the stack passes the check by execution", () =>
  inTemporaryFolder(async (folder) => {
    const text = "s_endpgm\n.function f\nv_cvt_f32_fp8 v20, v21 clamp\ns_set_pc_i64 s[30:31]";
    Deno.writeFileSync(`${folder}/old.co`, buildProgram(text));
    Deno.writeFileSync(`${folder}/new.co`, (await rewritten(buildProgram(text))).bytes);
    const { json: [{ execution }] } = await hotswap("verify", `${folder}/old.co`, `${folder}/new.co`, "--json");
    assert.deepEqual([execution.sites.executed, execution.failures], [1, []]);
  }));
