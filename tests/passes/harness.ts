/**
 * Runs a few instructions inside a kernel that fills every register first, and stores every register, some LDS and its
 * private memory afterwards.
 *
 * A site may use v8 and above. In every bank, v8 is 16 times the lane and v9 is 4 more. s[0:1] points at random data,
 * and s4 and above hold constants.
 *
 * @module
 */

import assert from "node:assert/strict";
import { describeFault } from "../../lib/emulate/fault.ts";
import { runKernel } from "../../lib/emulate/run.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { Random } from "../../lib/support/random.ts";
import { BUILT_IN_PASSES } from "../../lib/passes/list.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { llvm } from "../support/llvm.ts";
import { buildProgram } from "../support/program.ts";

export const PLACEMENTS = ["relocate", "trampoline"];

/** src0 in bank 1, src1 in bank 2, src2 in bank 0, and results in bank 3. */
export const MIXED_BANKS = 0xc9;
const SOME_LANES = "0x6b3a90f1";
const FULL = { vgprs: 1024, sgprs: 106, banks: MIXED_BANKS, exec: SOME_LANES };

/** `vgprs` and `sgprs` are live, apart from the `dead` ones. `loan` is where scratch VGPRs should come from. */
export const SETTINGS = {
  "registers to spare": { vgprs: 128, declared: 160, sgprs: 48, loan: "unnamed" },
  "room to grow": { vgprs: 128, sgprs: 48, exec: SOME_LANES, isExpert: true, loan: "growth" },
  "a few dead registers": { ...FULL, deadVgprs: [200, 216], deadSgprs: [60, 64], loan: "dead" },
  "every register live": { ...FULL, isExpert: true, loan: "spill" },
  "no active lane": { ...FULL, banks: 0x55, exec: "0", loan: "spill" },
};

/** Bytes per four VGPRs, in the buffers. */
const ROW = 512;
const HIGH_LDS = 0xfff0;

function range(from, to, step = 1) {
  return Array.from({ length: Math.ceil((to - from) / step) }, (_, n) => from + n * step);
}

function inBank(register, line) {
  return register % 256 === 0 ? [`s_wait_xcnt 0`, `s_set_vgpr_msb ${register / 256 * 0x44}`, line] : line;
}

function quad(register) {
  return `v[${register % 256}:${register % 256 + 3}]`;
}

/** `early` runs in bank 0 with every lane on, `code` is the site, and `rest` follows the kernel. */
export function kernelAround({ early = "", code, rest = "", kernel = {} }, setting) {
  const { vgprs, declared = vgprs, sgprs, banks = 0, exec = "-1", deadVgprs = [0, 0], deadSgprs = [0, 0] } = setting;
  const scalars = [...range(4, sgprs).map((n) => `s${n}`), "vcc_lo", "vcc_hi", "m0"];
  const quads = range(4, vgprs, 4);
  const load = (v) => inBank(v, `global_load_b128 ${quad(v)}, v0, s[0:1] offset:${v / 4 * ROW}`);
  const store = (v, row = v / 4) => inBank(v, `global_store_b128 v0, ${quad(v)}, s[2:3] offset:${row * ROW}`);
  const lines = [
    setting.isExpert ? "s_setreg_imm32_b32 hwreg(26, 0, 2), 2" : "",
    "s_load_b128 s[0:3], s[0:1], 0",
    "v_lshlrev_b32 v0, 4, v0",
    range(1, 4).map((v) => `v_add_nc_u32 v${v}, ${v}, v0`),
    "s_wait_idle",
    quads.map(load),
    "s_wait_idle",
    range(0, vgprs, 256).map((v) => inBank(v, ["v_mov_b32 v8, v0", "v_add_nc_u32 v9, v0, 4"])),
    "s_set_vgpr_msb 0",
    "ds_store_b128 v0, v[12:15]",
    `ds_store_b128 v0, v[16:19] offset:${HIGH_LDS}`,
    "scratch_store_b128 off, v[20:23], off",
    "s_wait_idle",
    scalars.map((register, n) => `s_mov_b32 ${register}, ${0x10203 * (n + 1)}`),
    "s_cmp_eq_u32 0, 0",
    early,
    `s_mov_b32 exec_lo, ${exec}`,
    `s_set_vgpr_msb ${banks}`,
    code,
    "s_wait_idle",
    // This shows the banks that the site leaves.
    "v_mad_u16 v12.l, v13.l, v14.l, v15.l",
    "s_set_vgpr_msb 0",
    range(...deadSgprs).map((s) => `s_mov_b32 s${s}, 0`),
    [...scalars, "s0", "s1", "exec_lo", "src_scc"].map((register, n) =>
      `v_writelane_b32 v${4 + (n >> 5)}, ${register}, ${n & 31}`
    ),
    "s_mov_b32 exec_lo, -1",
    range(...deadVgprs).map((v) => `v_mov_b32 v${v}, 0`),
    "s_wait_idle",
    [0, ...quads].map((v) => store(v)),
    "s_wait_idle",
    "s_set_vgpr_msb 0",
    "ds_load_b128 v[4:7], v0",
    `ds_load_b128 v[8:11], v0 offset:${HIGH_LDS}`,
    "scratch_load_b128 v[12:15], off, off",
    "s_wait_idle",
    [4, 8, 12].map((v) => store(v, 255 + v / 4)),
    "s_endpgm",
    rest,
  ];
  return buildProgram(lines.flat(Infinity).join("\n"), {
    sgprCount: sgprs + 2,
    vgprCount: declared,
    maxWorkgroupSize: 128,
    ldsBytes: 0x11000,
    scratchBytes: 16,
    arguments: [{}, {}],
    ...kernel,
  });
}

/** The default mask leaves no NaN or infinity in any format. */
export function randomWords(mask = 0xb7b7b7b7) {
  return new Random(1).words(256 * ROW / 4).map((word) => word & mask);
}

const DATA = randomWords();

/** What a kernel stores, the tensor descriptors that it issues, and its fault. */
export function execute(bytes, stepping, { data = DATA, launch = {} } = {}) {
  const out = new Uint32Array(259 * ROW / 4);
  const tensors = [];
  const { fault } = runKernel(readCodeObject(bytes), {
    kernel: "k",
    groups: 1,
    groupSize: 32,
    args: [data, out],
    stepping,
    onTensor: ({ descriptor }) => tensors.push([...descriptor]),
    ...launch,
  });
  return { out, tensors, fault };
}

export function runs(bytes, stepping, options) {
  const result = execute(bytes, stepping, options);
  assert.equal(result.fault && describeFault(result.fault), undefined);
  return result;
}

/** Where a lane of a VGPR is, in the data and in the output. */
export function placeOf(vgpr, lane) {
  return (vgpr >> 2) * ROW / 4 + 4 * lane + (vgpr & 3);
}

export function assertSameState(actual, expected) {
  const at = expected.findIndex((word, n) => word !== actual[n]);
  if (at < 0) return;
  const [vgpr, lane] = [(at >> 7) * 4 + (at & 3), at >> 2 & 31];
  assert.fail(`lane ${lane} of v${vgpr} is ${actual[at].toString(16)}, not ${expected[at].toString(16)}`);
}

/** The default passes and the named opt-in ones, after any of the user's. */
export function planWith({ optIn = [], users = [] }, placement = "auto") {
  const builtIn = BUILT_IN_PASSES.filter(({ name, role }) => role !== "opt-in" || optIn.includes(name));
  return uniformPlan([...users, ...builtIn], { placement });
}

export async function rewritten(source, plan = planWith({})) {
  const result = await rewriteObject(source, plan);
  assert.deepEqual(result.refusals, []);
  assert.equal(result.status, "rewritten");
  return result;
}

/** Holds the rewrite on A0 to the original on B0, under both placements. Gives the results of the rewrites. */
export async function checkSite(site, setting) {
  const source = kernelAround(site, setting);
  if (site.erratum !== undefined) assert.equal(execute(source, "a0", site).fault?.erratum, site.erratum);
  const expected = runs(source, "b0", site);
  const results = [];
  for (const placement of PLACEMENTS) {
    const result = await rewritten(source, planWith(site, placement));
    const actual = runs(result.bytes, "a0", site);
    assertSameState(actual.out, expected.out);
    // A0 has no multicast, so the mask must be gone, and nothing else.
    assert.deepEqual(actual.tensors, expected.tensors.map((words) => words.with(4, words[4] >>> 16 << 16 >>> 0)));
    results.push(result);
  }
  return results;
}

/** The object that clang makes of `text`. */
export function compiled(options, text) {
  const path = Deno.makeTempFileSync();
  try {
    const target = ["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx1250"];
    const { code, stderr } = llvm("clang", [...target, ...options, "-", "-o", path], text);
    assert.equal(code, 0, stderr);
    return Deno.readFileSync(path);
  } finally {
    Deno.removeSync(path);
  }
}
