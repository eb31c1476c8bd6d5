import assert from "node:assert/strict";
import fc from "fast-check";
import { runKernel } from "../../lib/emulate/run.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { memoryFence } from "../../lib/passes/gfx1250/memory_fence.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { scanObject } from "../../lib/rewrite/scan.ts";
import { verifyRewrite } from "../../lib/verify/verify.ts";
import { llvm, llvmTest } from "../support/llvm.ts";
import { buildProgram } from "../support/program.ts";
import { compiled, PLACEMENTS, planWith, rewritten } from "./harness.ts";

const scanned = (bytes) => scanObject(readCodeObject(bytes)).sites.filter(({ pass }) => pass === "memory-fence");
const found = (bytes) =>
  verifyRewrite(bytes, bytes, { mayRemain: (name) => name !== "memory-fence" }).violations.map(({ address }) =>
    address
  );

/** Gives the rewrite, once the verifier has found the same sites by itself, and a second rewrite none. */
async function mended(source, placement = "auto") {
  const sites = scanned(source).map(({ address }) => address);
  assert.deepEqual(new Set(found(source)), new Set(sites));
  if (sites.length === 0) return source;
  const plan = planWith({}, placement);
  const { bytes } = await rewritten(source, plan);
  assert.equal((await rewriteObject(bytes, plan)).status, "unchanged");
  return bytes;
}

const LINES = {
  store: "global_store_b32 v0, v1, s[0:1]",
  load: "global_load_b32 v2, v0, s[0:1]",
  wait: "s_wait_storecnt 0",
  waitOne: "s_wait_storecnt 1",
  idle: "s_wait_idle",
  flag: "global_store_b32 v0, v1, s[2:3] scope:SCOPE_DEV",
  volatile: "global_store_b32 v0, v1, s[2:3] scope:SCOPE_SYS",
  add: "buffer_atomic_add_u32 v1, v0, s[4:7], null offen scope:SCOPE_DEV",
  swap: "flat_atomic_swap_b32 v2, v[4:5], v1 th:TH_ATOMIC_RETURN",
  copy: "global_store_async_from_lds_b32 v0, v1, s[0:1]",
  waitCopy: "s_wait_asynccnt 0",
  poll: "global_load_b32 v2, v0, s[2:3] scope:SCOPE_DEV",
  pollCluster: "global_load_b32 v2, v0, s[2:3] scope:SCOPE_SE",
  wb: "global_wb scope:SCOPE_DEV",
  wbSystem: "global_wb scope:SCOPE_SYS",
  inv: "global_inv scope:SCOPE_SE",
  signal: "s_barrier_signal -1",
  barrier: "s_barrier_signal -1\ns_barrier_wait -1",
  ldsStore: "ds_store_b32 v0, v1",
  ldsLoad: "ds_load_b32 v2, v0",
  call: "s_call_i64 s[30:31], f",
  skip: "s_cbranch_scc0 here",
  here: "here:",
  end: "s_endpgm",
  f: ".function f",
  return: "s_set_pc_i64 s[30:31]",
  other: ".kernel other",
};
const program = (steps) => buildProgram(`${steps.split(" ").map((step) => LINES[step]).join("\n")}\ns_endpgm`);

/** A program, and how many of its instructions are sites. */
const PROGRAMS = {
  "a release": ["store wait flag", 1],
  "a fence, and later a relaxed flag": ["store wait store load add add", 1],
  "a fence on one path": ["store skip wait here flag", 1],
  "a write-back on one path": ["store wait skip wb wait here flag", 1],
  "a fence at the end of a loop": ["here flag store wait skip", 1],
  "a fence with no store of its own": ["wait flag", 1],
  "a release that needs no wait, after a barrier": ["skip store wait barrier end here barrier add", 1],
  "a release of what came through LDS": ["skip store wait ldsStore end here ldsLoad flag", 1],
  "a release of what came through memory": ["skip store wait store end here load flag", 1],
  "a release of an atomic that returns": ["swap flag", 1],
  "a release to the system after one to the device": ["store wait flag volatile", 2],
  "a fence in the caller": ["store wait call end f flag return", 1],
  "a fence in the callee": ["store call flag end f wait return", 1],
  "a release of a copy from LDS": ["copy wb wait waitCopy flag", 1],
  "copies from LDS after the last atomic": ["ldsLoad add barrier copy copy idle", 0],
  "an acquire": ["poll inv", 1],
  "a release after an acquire in the cluster": ["pollCluster inv flag", 1],
  "a relaxed flag after a fence that may be a release": ["store wait barrier add", 1],
  "relaxed accesses": ["store flag load add poll volatile", 0],
  "a release after a store to the system": ["volatile wait volatile", 1],
  "volatile stores, which may have a fence between them": ["volatile wait volatile wait volatile wait", 1],
  "a reduction through LDS": ["ldsStore idle barrier ldsLoad add", 0],
  "a whole release": ["store wb wait flag store wbSystem wait volatile", 0],
  "a barrier's fence with no flag after it": ["flag store wait barrier load ldsStore", 0],
  "a fence in another kernel": ["store wait barrier end other barrier flag", 0],
  "an acquire in the cluster": ["pollCluster inv", 0],
};

for (const [name, [steps, sites]] of Object.entries(PROGRAMS)) {
  Deno.test(`memory-fence has ${sites} of its sites in ${name}`, async () => {
    const source = program(steps);
    assert.equal(scanned(source).length, sites);
    for (const placement of PLACEMENTS) await mended(source, placement);
  });
}

Deno.test("memory-fence leaves the verifier and a second rewrite nothing to find, in random code", async () => {
  const plain = Object.keys(LINES).filter((step) => !/^(here|f|return|other|call|skip)$/.test(step));
  const steps = (...more) => fc.array(fc.constantFrom(...plain, ...more), { minLength: 1, maxLength: 6 });
  const property = fc.asyncProperty(
    steps("skip", "call"),
    steps("skip", "call"),
    steps(),
    async (head, tail, callee) => {
      const source = program(["poll", ...head, "here", ...tail, "end", "f", "poll", ...callee, "return"].join(" "));
      const plan = uniformPlan([memoryFence]);
      const { status, bytes } = await rewriteObject(source, plan);
      if (status === "unchanged") return assert.deepEqual(found(source), []);
      assert.notDeepEqual(found(source), []);
      assert.equal((await rewriteObject(bytes, plan)).status, "unchanged");
    },
  );
  await fc.assert(property, { seed: 4, numRuns: 300 });
});

const SCOPES = ["workgroup", "cluster", "agent", "agent-one-as", ""];
const ORDERINGS = ["monotonic", "acquire", "release", "acq_rel", "seq_cst"];

/** Kernels that write data, synchronise in one way, and read data. */
function kernelsFor(scope, order) {
  const sync = `syncscope("${scope}")`;
  const readFlag = (how, space = "addrspace(1) %flag") =>
    `%seen = load atomic i32, ptr ${space} ${sync} ${how}, align 4`;
  const writeFlag = (how) => `store atomic i32 1, ptr addrspace(1) %flag ${sync} ${how}, align 4`;
  const bodies = {
    store: !order.startsWith("acq") && writeFlag(order),
    load: !order.includes("rel") && readFlag(order),
    add: `%seen = atomicrmw add ptr addrspace(1) %flag, i32 1 ${sync} ${order}`,
    flat: `%seen = atomicrmw xchg ptr %generic, i32 1 ${sync} ${order}`,
    swap: `%pair = cmpxchg ptr addrspace(1) %flag, i32 0, i32 1 ${sync} ${order} monotonic`,
    fence: order !== "monotonic" &&
      `${readFlag("monotonic")}
       fence ${sync} ${order}
       %is = icmp eq i32 %seen, 0
       br i1 %is, label %set, label %done
       set:
       ${order === "acquire" ? "" : writeFlag("monotonic")}
       br label %done
       done:`,
  };
  return Object.entries(bodies).filter(([, body]) => body).map(([kind, body]) => {
    const name = [kind, scope.replaceAll("-", ""), order].join("_");
    const text = `define amdgpu_kernel void @${name}(ptr addrspace(1) %data, ptr addrspace(1) %flag, ptr %generic) {
      store i32 7, ptr addrspace(1) %data
      ${body}
      %after = getelementptr i32, ptr addrspace(1) %flag, i32 1
      %value = load i32, ptr addrspace(1) %after
      store i32 %value, ptr addrspace(1) %data
      ret void
    }`;
    return { name, text };
  });
}

/** The fences that a kernel runs and its accesses beyond the workgroup, as `wb 2` or `access 3`. */
function orderIn(bytes, kernel) {
  const events = [];
  const trace = (_, { opcode: { name }, words }) => {
    const scope = words[1] >> 18 & 3;
    if (/^(global|flat)_/.test(name) && scope > 0) events.push(`${/_(wb|inv)$/.exec(name)?.[1] ?? "access"} ${scope}`);
  };
  const args = [0, 1, 2].map(() => new Uint32Array(2));
  assert.equal(runKernel(readCodeObject(bytes), { kernel, groups: 1, groupSize: 1, args, trace }).fault, undefined);
  return events;
}

for (const level of ["-O0", "-O2"]) {
  llvmTest(`memory-fence leaves LLVM's fences alone, and restores them once they are gone (${level})`, async () => {
    let restored = 0;
    for (const scope of SCOPES) {
      const kernels = ORDERINGS.flatMap((order) => kernelsFor(scope, order));
      const options = ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx1250", level];
      const { stdout: assembly, stderr } = llvm("llc", options, kernels.map(({ text }) => text).join("\n"));
      assert.equal(stderr, "");
      const forB0 = assembly.replace(/global_wb .*/g, "").replace(/global_inv .*/g, "global_inv scope:SCOPE_SE");
      const [original, stripped] = [assembly, forB0].map((text) => compiled(["-x", "assembler"], text));
      assert.deepEqual(scanned(original), []);
      assert.deepEqual(found(original), []);
      const bytes = await mended(stripped);
      for (const { name } of kernels) {
        const [wanted, got] = [original, bytes].map((each) => orderIn(each, name));
        // A write-back may come later than a fence's invalidate, and there may be one too many.
        const without = (events, kind) => events.filter((event) => !event.startsWith(kind));
        assert.deepEqual(without(got, "wb"), without(wanted, "wb"), name);
        if (wanted.some((event) => event.startsWith("wb"))) {
          assert.deepEqual(without(got, "inv"), without(wanted, "inv"), name);
          restored++;
        }
      }
    }
    assert.equal(restored, 3 * 14);
  });
}

llvmTest("memory-fence leaves clang's OpenCL atomics alone, in the kernels and in their copies", () => {
  const kernels = ["work_group", "device", "all_svm_devices"].flatMap((scope) => {
    const how = (order) => `memory_order_${order}, memory_scope_${scope}`;
    return [
      `data[0] = 1; __opencl_atomic_store(flag, 1, ${how("release")});`,
      `while (!__opencl_atomic_load(flag, ${how("acquire")})); data[1] = data[0];`,
      `data[0] = 1; data[1] = __opencl_atomic_fetch_add(flag, 1, ${how("seq_cst")});`,
      `data[0] = 1; __opencl_atomic_fetch_add(flag, data[3], ${how("relaxed")});`,
    ];
  }).map((body, n) => `kernel void k${n}(global int *data, global atomic_int *flag) { ${body} }`);
  for (const level of ["-O0", "-O2"]) {
    const bytes = compiled(["-x", "cl", "-cl-std=CL2.0", "-nogpulib", level], kernels.join("\n"));
    assert.deepEqual([scanned(bytes), found(bytes)], [[], []], level);
  }
});

llvmTest("memory-fence follows a fence through a table of functions, and into another object", async () => {
  const start = `#define DEVICE __attribute__((device))
    #define KERNEL extern "C" __attribute__((global)) void k(int *data, int *flag, int n)
    #define RELEASE *data = 1; __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");`;
  const sources = [
    `DEVICE void set(int *flag) { __hip_atomic_store(flag, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); }
     DEVICE void skip(int *) {}
     DEVICE void (*table[])(int *) = {set, skip};
     KERNEL { RELEASE table[n](flag); }`,
    `DEVICE __attribute__((weak, visibility("default"))) void set(int *flag);
     KERNEL { RELEASE set(flag); }`,
  ];
  for (const text of sources) {
    const options = ["-x", "hip", "--offload-arch=gfx1250", "--cuda-device-only", "-nogpulib", "-nogpuinc", "-O2"];
    const { stdout, stderr } = llvm("clang", [...options, "-S", "-", "-o", "-"], `${start}\n${text}`);
    assert.equal(stderr, "");
    const source = compiled(["-x", "assembler"], stdout);
    assert.equal(scanned(source).length, 1);
    await mended(source);
  }
});
