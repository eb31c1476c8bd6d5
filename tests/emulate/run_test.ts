import assert from "node:assert/strict";
import { runKernel } from "../../lib/emulate/run.ts";
import { buildObject } from "../../lib/object/build.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { InputError } from "../../lib/support/errors.ts";
import { kernelCase } from "../../scripts/dev/kernel_cases/catalogue.ts";
import { buildProgram } from "../support/program.ts";
import { waveFor } from "./support.ts";

const objectOf = (kernel) => readCodeObject(Deno.readFileSync(kernelCase(kernel).objects[0]));
const saxpy = { kernel: "saxpy", groups: 3, groupSize: 64, args: kernelCase("saxpy").args() };

Deno.test("runKernel() lets every wave leave one barrier before any leaves the next", () => {
  // The last wave completes both barriers itself, and so need wait for neither.
  const object = readCodeObject(buildProgram(`s_barrier_signal -1
    s_barrier_wait -1
    v_nop
    s_bitcmp0_b32 ttmp8, 25
    s_cbranch_scc1 wait
    s_barrier_signal -3
    wait:
    s_barrier_wait -3
    s_endpgm`));
  const order = [];
  const trace = (_, { opcode }) => /v_nop|s_endpgm/.test(opcode.name) && order.push(opcode.name);
  assert.equal(runKernel(object, { groups: 2, clusterSize: 2, groupSize: 64, trace }).fault, undefined);
  assert.deepEqual(order, [...Array(4).fill("v_nop"), ...Array(4).fill("s_endpgm")]);
});

Deno.test("runKernel() names what is wrong with a launch", () => {
  const object = objectOf("saxpy"), withLast = (last) => ({ args: saxpy.args.with(3, last) });
  const cases = [
    [{ kernel: "ax\x1bpy" }, /^No kernel is named ax\\x1bpy: the object has saxpy, add_2d, /],
    [{ kernel: undefined }, /^Name the kernel to run/],
    [{ args: [] }, /^Cannot launch saxpy: it takes 4 arguments, not 0$/],
    [withLast({ type: "u64", value: 1 }), /argument 3 has 4 bytes, not 8$/],
    [withLast({ type: "u32", value: -1 }), /^Cannot pass -1 as argument 3: it is not a value of type u32$/],
    [withLast({ type: "i32", value: 0.5 }), /^Cannot pass 0.5/],
    [withLast({ type: "u24", value: 1 }), /^Cannot pass argument 3: it is neither a typed array nor/],
    [withLast(7), /^Cannot pass argument 3/],
    [{ groups: [1, 0] }, /workgroups must be one to three positive 32-bit integers, not \[1,0\]$/],
    [{ groups: [1, 65536] }, /over 65535/],
    [{ groupSize: [32, 9] }, /288 work-items, over its 256$/],
    [{ clusterSize: 2 }, /3,1,1 workgroups do not divide into clusters of 2,1,1$/],
    [{ dynamicLds: 1 << 20 }, /1048576 bytes of LDS/],
    [{ stepBudget: 0 }, /budget must be positive/],
    [{ stepping: "A0" }, /must be a0 or b0/],
  ];
  for (const [change, message] of cases) {
    assert.throws(() => runKernel(object, { ...saxpy, ...change }), { name: InputError.name, message });
  }
});

Deno.test("runKernel() refuses a processor that it has no tables for", () => {
  const object = readCodeObject(buildObject({ processor: "gfx1100", code: [0xbf810000], kernels: [{ name: "k" }] }));
  assert.throws(() => runKernel(object, { groups: 1, groupSize: 1 }), /^InputError: unsupported processor "gfx1100"/);
});

Deno.test("runKernel() updates a view in place, and traces every instruction", () => {
  const storage = Float32Array.of(9, 1, 2, 9), addresses = [], object = objectOf("saxpy");
  const args = [storage.subarray(1, 3), Float32Array.of(10, 20), { type: "f32", value: 2 }, { type: "u32", value: 2 }];
  const { instructions } = runKernel(object, { ...saxpy, args, trace: (_, { address }) => addresses.push(address) });
  assert.deepEqual([...storage], [9, 21, 42, 9]);
  assert.deepEqual([addresses.length, addresses[0]], [instructions, object.kernels[0].entry]);
});

Deno.test("runKernel() starts each run with fresh global data", () => {
  const object = objectOf("global_data"), testCase = kernelCase("global_data");
  for (let run = 0; run < 2; run++) {
    const args = testCase.args();
    runKernel(object, { ...testCase, args });
    assert.deepEqual(args, testCase.expected());
  }
});

Deno.test("runKernel() takes a raw argument segment, and sends other addresses to the caller's memory", () => {
  const stores = [], otherMemory = { load: () => 0x3f800000, store: (...store) => stores.push(store) > 0 };
  const kernarg = new Uint8Array(320);
  kernarg.set(new Uint8Array(Uint32Array.of(16, 0xfffffff0, 0, 1, 0x40000000, 1).buffer));
  const { fault } = runKernel(objectOf("saxpy"), { kernel: "saxpy", groups: 1, groupSize: 32, kernarg, otherMemory });
  assert.deepEqual([fault, stores], [undefined, [[0xfffffff0, 16, 4, 0x40400000]]]);
});

Deno.test("runKernel() tells a wave its place in a cluster", () => {
  const object = readCodeObject(buildProgram("s_getreg_b32 s0, hwreg(HW_REG_IB_STS2)\ns_endpgm")), seen = new Map();
  const trace = ({ workgroup, sgprs }) => seen.set(workgroup.id.join(), [sgprs[0], sgprs[114], sgprs[117]]);
  runKernel(object, { groups: [4, 3], groupSize: 1, clusterSize: [2, 3], trace });
  assert.equal(seen.size, 12);
  assert.deepEqual(seen.get("3,2,0"), [5 << 21 | 1 << 6, 0x5021021, 1]);
});

Deno.test("runKernel() holds only the waves that joined a named barrier", () => {
  const text = `s_bfe_u32 s0, ttmp8, 0x50019
    s_cmp_eq_u32 s0, 1
    s_cbranch_scc1 done
    s_mov_b32 m0, 0x20003
    s_barrier_join m0
    s_barrier_signal m0
    s_barrier_wait 1
    done:
    s_endpgm`;
  const orderFor = (source) => {
    const { kernels: [kernel], ...rest } = readCodeObject(buildProgram(source)), ends = [];
    const object = { ...rest, kernels: [{ ...kernel, descriptor: { ...kernel.descriptor, rsrc3: 1 << 14 } }] };
    const trace = (wave, { opcode }) => opcode.name === "s_endpgm" && ends.push(wave.index);
    return runKernel(object, { groups: 1, groupSize: 96, trace }).fault?.kind ?? ends;
  };
  assert.deepEqual(orderFor(text), [1, 0, 2]);
  assert.equal(orderFor(text.replace("0x20003", "0x30003")), "deadlock");
});

Deno.test("Wave.run() stops at the caller's address, and step() goes on from there", () => {
  const wave = waveFor("s_mov_b32 s0, 1\ns_mov_b32 s0, 2\ns_mov_b32 s0, 3"), stop = wave.pc + 4;
  wave.run(100, (pc) => pc === stop);
  assert.deepEqual([wave.sgprs[0], wave.pc, wave.executed], [1, stop, 1]);
  wave.step();
  assert.deepEqual([wave.sgprs[0], wave.state], [2, "running"]);
});

Deno.test("Wave gives a tensor descriptor to the hook, and copies nothing", () => {
  const copies = [], wave = waveFor("tensor_store_from_lds s[0:3], s[8:15]", { onTensor: (copy) => copies.push(copy) });
  wave.sgprs.set(Array.from({ length: 16 }, (_, index) => index + 1));
  assert.equal(wave.run(2), undefined);
  const descriptor = Uint32Array.of(1, 2, 3, 4, 9, 10, 11, 12, 13, 14, 15, 16, 0, 0, 0, 0, 0, 0, 0, 0);
  assert.deepEqual(copies, [{ isStore: true, descriptor }]);
});

Deno.test("runKernel() places an lds argument after the kernel's own LDS", () => {
  const text = ".kernel k lds=100\ns_load_b64 s[2:3], s[0:1], 0\ns_wait_kmcnt 0\ns_endpgm";
  const { kernels: [kernel], ...rest } = readCodeObject(buildProgram(text)), seen = [];
  const descriptor = { ...kernel.descriptor, properties: 1 << 3, rsrc2: 2 << 1 };
  const args = [{ type: "lds", value: 200 }, { type: "lds", value: 4000 }];
  const trace = (wave, { opcode }) =>
    opcode.name === "s_endpgm" && seen.push(wave.sgprs[2], wave.sgprs[3], wave.options.lds.size);
  runKernel({ ...rest, kernels: [{ ...kernel, descriptor }] }, { groups: 1, groupSize: 1, args, trace });
  assert.deepEqual(seen, [128, 384, 6144]);
});

Deno.test("a wave that keeps taking a lock does not starve another, whatever the length of its loop", () => {
  const take = (label) =>
    `${label}:\nds_storexchg_rtn_b32 v3, v1, v2\ns_wait_dscnt 0
    v_cmp_ne_u32 vcc_lo, 0, v3\ns_cbranch_vccnz ${label}`;
  for (let padding = 0; padding < 16; padding++) {
    const text = `
      v_readfirstlane_b32 s4, v0
      s_mov_b32 exec_lo, 1
      v_mov_b32 v1, 0
      v_mov_b32 v2, 1
      v_mov_b64 v[4:5], 0
      ds_store_b64 v1, v[4:5]
      s_wait_dscnt 0
      s_barrier_signal -1
      s_barrier_wait -1
      s_cmp_eq_u32 s4, 0
      s_cbranch_scc0 greedy
      ${take("once")}
      ds_store_b32 v1, v2 offset:4
      ds_store_b32 v1, v1
      s_endpgm
      ${take("greedy")}
      .repeat ${padding}, s_nop 0
      ds_load_b32 v3, v1 offset:4
      s_wait_dscnt 0
      v_cmp_eq_u32 vcc_lo, 0, v3
      ds_store_b32 v1, v1
      s_cbranch_vccnz greedy
      s_endpgm`;
    const object = readCodeObject(buildProgram(text, { ldsBytes: 8 }));
    assert.equal(runKernel(object, { groups: 1, groupSize: 64, stepBudget: 200_000 }).fault, undefined, `${padding}`);
  }
});
