/** The comparison of a kernel with its port. The ports here are written by hand, so these tests need no LLVM. */

import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { mendHazards } from "../../lib/transpile/hazards.ts";
import { PortComparer } from "../../lib/verify/port/compare.ts";
import { check } from "../../mod.ts";
import { buildProgram } from "../support/program.ts";

const WAVE64 = { processor: "gfx1201", waveSize: 64 };

/** `body` makes v3 from the input in v2, and it is stored at the offset in v1. */
function kernel(body, machine) {
  const text = `
    s_load_b128 s[4:7], s[0:1], 0
    v_lshlrev_b32 v1, 2, v0
    s_wait_kmcnt 0
    global_load_b32 v2, v1, s[6:7]
    s_wait_loadcnt 0
    ${body}
    global_store_b32 v1, v3, s[4:5]
    s_endpgm`;
  return buildProgram(text, { arguments: [{}, {}] }, machine);
}

function compare(source, port, options = {}) {
  const [from, to] = [kernel(source), kernel(port, WAVE64)].map((bytes) => readCodeObject(bytes));
  return new PortComparer(from, to, options).compare("k");
}

const constant = (bits) => `v_mov_b32 v3, ${bits}`;
const ADD = "v_add_nc_u32 v3, v2, v0";

Deno.test("a port in another wave size agrees with its source", () => {
  const { status, launches, words, inexactWords, reason } = compare(ADD, "v_add_nc_u32 v3, v0, v2");
  assert.deepEqual([status, launches, words, inexactWords, reason], ["same", 3, 3 * 128, 0, undefined]);
});

Deno.test("a wrong value, a lost or added store, a fault and a hang are differences", () => {
  const ports = [
    ["v_sub_nc_u32 v3, v2, v0", /^memory at 0x\w+ holds/],
    [`${ADD}\ns_mov_b32 exec_hi, 0`, /^memory at 0x\w+80 holds/],
    [`${ADD}\nglobal_store_b32 v1, v3, s[4:5] offset:4096`, /^memory at 0x\w+1000 holds/],
    ["s_trap 2", /the output stops with trap/],
    ["again:\ns_branch again", /the output has not ended/],
  ];
  for (const [port, expected] of ports) {
    const { status, reason } = compare(ADD, port);
    assert.equal(status, "different", port);
    assert.match(reason, expected);
  }
});

Deno.test("floats may differ only as far as the source's instructions explain", () => {
  const [FLOAT, ROOT] = ["v_add_f32 v4, v2, v2", "v_sqrt_f32 v4, v2"];
  const cases = [
    [FLOAT, "0x7fc00000", "0xffc00123", "same"],
    ["", "0x7fc00000", "0xffc00123", "different"],
    [FLOAT, "-2", "-3", "different"],
    [FLOAT, "0x7fc00000", "0x7f800000", "different"],
    [ROOT, "0x3f800000", "0x3f800002", "same"],
    [FLOAT, "0x3f800000", "0x3f800001", "different"],
    [ROOT, "0x3f800000", "0x3f801000", "different"],
    [ROOT, "0x3f800000", "0xbf800000", "different"],
    [ROOT, "1000000", "1000001", "different"],
    ["v_rcp_iflag_f32 v4, v2", "0x3f800000", "0x3f800001", "different"],
  ];
  for (const [ran, was, is, expected] of cases) {
    const { status, words, inexactWords } = compare(`${ran}\n${constant(was)}`, constant(is));
    assert.deepEqual([status, inexactWords], [expected, words], `${ran}: ${was} and ${is}`);
  }
});

Deno.test("a race excuses a difference, but one wave alone must still agree", () => {
  const race = "v_and_b32 v1, 0x7c, v1\nv_mov_b32 v3, v0";
  const firstWins = `${race}\nv_and_b32 v3, 31, v0`;
  const { status, reason, words } = compare(race, firstWins);
  assert.deepEqual([status, reason, words], ["same", "the source's results depend on the order of its waves", 3 * 32]);
  assert.equal(compare(race, `${race}\nv_add_nc_u32 v3, 1, v0`).status, "different");
});

Deno.test("a kernel without fixed results is not compared, and says why", () => {
  const sources = [
    ["", /registers or scratch memory that nothing wrote/],
    ["v_and_b32 v1, 0x180, v1\nv_mov_b32 v3, v0", /which of the lanes that store to one address wins/],
    ["s_endpgm", /without a store/],
    ["again:\ns_branch again", /the source has not ended after 500 instructions/],
  ];
  for (const [source, expected] of sources) {
    const { status, reason } = compare(source, /s_/.test(source) ? source : constant(0), { stepBudget: 500 });
    assert.equal(status, "not-compared");
    assert.match(reason, expected);
  }
});

Deno.test("a given launch runs every workgroup, on copies of the buffers", () => {
  const args = [new Uint32Array(64), new Uint32Array(64).fill(5)];
  const launch = { kernel: "k", groupSize: 64, args };
  const port = "v_add_nc_u32 v3, ttmp9, v2", source = "v_mov_b32 v3, v2";
  assert.equal(compare(source, port, { launch: { ...launch, groups: 1 } }).status, "same");
  assert.match(compare(source, port, { launch: { ...launch, groups: 3 } }).reason, /holds 0x7, not 0x5/);
  assert.ok(args[0].every((word) => word === 0));
});

Deno.test("mendHazards() mends a missing wait, and refuses code that it cannot follow", async () => {
  const hasty = kernel("global_load_b32 v4, v1, s[6:7]\nv_mov_b32 v3, v4", WAVE64);
  const { bytes, mended, failures } = await mendHazards(hasty);
  assert.deepEqual([mended, failures], [{ "load-result": 1 }, []]);
  assert.deepEqual([(await check(hasty)).status, (await check(bytes)).status], ["hazards", "clean"]);
  const [failure] = (await mendHazards(kernel(".long 0xffffffff", WAVE64))).failures;
  assert.deepEqual([failure.reason, failure.kernel], ["output-hazard", "k"]);
});
