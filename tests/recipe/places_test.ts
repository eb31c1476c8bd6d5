import assert from "node:assert/strict";
import { applyRules, open, rewrite } from "../../mod.ts";
import { assembleProgram } from "../support/program.ts";
import { MACHINES, nameOf } from "./sequence_support.ts";
import { mistakeIn, plansOf } from "./support.ts";

/** Each `s_sleep` has a number of its own. */
const NESTS = `
.kernel _ZN2ck4gemmIfLi3EEEvPT_
  s_sleep 0
outer:
  s_sleep 1
first:
  s_sleep 2
  v_not_b32 v1, v1
  s_cbranch_scc0 first
second:
  s_sleep 3
  s_cbranch_scc0 second
  s_sleep 4
  s_cbranch_scc1 outer
alone:
  s_sleep 5
  s_cbranch_scc0 alone
  s_sleep 6
  s_endpgm
.kernel _ZN2ck4gemmIdLi3EEEvPT_
  s_sleep 7
  s_endpgm
.kernel plain
  s_sleep 8
  s_sleep 9
  s_sleep 10
  s_endpgm`;
const { bytes: OBJECT, labels } = assembleProgram(NESTS, {}, { processor: "gfx942", waveSize: 64 });
const MARK = { match: "s_sleep", after: "s_nop 1" };
const recipeOf = (rules, processor = "gfx942", mark = MARK) => ({ version: 1, processor, define: { mark }, rules });

async function sleepsAt(source, addresses) {
  const all = (await open(source)).functions.flatMap((code) => [...code.instructions()]);
  return all.filter(({ address }) => addresses.includes(address)).map((each) => each.field("simm16"));
}

async function marked(rules, source = OBJECT, processor = undefined, mark = undefined) {
  const { sites, refusals } = await rewrite(source, { recipe: recipeOf(rules, processor, mark) });
  assert.deepEqual(refusals, []);
  return await sleepsAt(source, sites.filter(({ pass }) => pass === "mark").map(({ address }) => address));
}

for (const machine of MACHINES) {
  Deno.test(`loop picks the instructions of loops (${nameOf(machine)})`, async () => {
    const { bytes } = assembleProgram(NESTS, {}, machine);
    for (
      const [loop, expected] of [
        ["any", [1, 2, 3, 4, 5]],
        ["Innermost", [2, 3, 5]],
        ["outermost", [1, 2, 3, 4, 5]],
        [{ innermost: false }, [1, 2, 3, 4]],
        [{ depth: ">=2" }, [2, 3]],
        [{ depth: 3 }, []],
        [{ has: "v_not_*" }, [1, 2, 3, 4]],
        [{ has: "v_not_*", innermost: true }, [2]],
        [[{ has: "s_sleep 5" }, { depth: 2, has: "s_sleep 3" }], [3, 5]],
      ]
    ) {
      assert.deepEqual(
        await marked({ loop, passes: "mark" }, bytes, machine.processor),
        expected,
        JSON.stringify(loop),
      );
    }
  });
}

Deno.test("at takes ranges, with both ends, and an offset's range keeps to its kernel", async () => {
  for (
    const [at, expected] of [
      ["plain+4..8", [9, 10]],
      ["plain + 0x1 .. 0x7", [9]],
      [{ kernel: "plain", last: 4 }, [8, 9]],
      [`${labels.outer}..${labels.second}`, [1, 2, 3]],
      [{ address: labels.alone, last: labels.plain }, [5, 6, 7, 8]],
      ["_ZN2ck4gemmIdLi3EEEvPT_+0..0xffff", [7]],
      [["plain+0..4", "plain+4..8", "plain+4"], [8, 9, 10]],
      ["0..4", []],
    ]
  ) assert.deepEqual(await marked({ at, passes: "mark" }), expected, JSON.stringify(at));
});

Deno.test("places combine with each other, with kernels, and with later rules", async () => {
  const at = `${labels.second}..${labels.plain}`;
  assert.deepEqual(await marked({ at, loop: "innermost", passes: "mark" }), [3, 5]);
  assert.deepEqual(await marked([{ loop: "any", passes: "mark" }, { at, skip: "mark" }]), [1, 2]);
  assert.deepEqual(await marked({ kernels: { name: "_Z*", not: { loop: "any" } }, passes: "mark" }), [0, 6, 7]);
  assert.deepEqual(await marked({ kernels: { any: ["plain", { loop: { depth: 2 } }] }, passes: "mark" }), [
    2,
    3,
    8,
    9,
    10,
  ]);
  assert.deepEqual(await marked({ kernels: "plain", loop: "any", passes: "mark" }), []);
  assert.deepEqual((await open(OBJECT)).select({ loop: { depth: 2 } }).map(({ address }) => address), [
    labels.outer - 4,
  ]);
});

Deno.test("a sequence is edited only if all its instructions are selected", async () => {
  const pair = { sequence: ["s_sleep", "s_sleep"], replace: "s_sleep 63" };
  const edited = (at) => marked({ at, passes: "mark" }, OBJECT, "gfx942", pair);
  assert.deepEqual(await edited("plain+4..8"), [9, 10]);
  assert.deepEqual(await edited("plain+4"), []);
});

Deno.test("demangled takes any of a name's spellings", async () => {
  const [floats, doubles] = [[0, 1, 2, 3, 4, 5, 6], [7]];
  for (
    const [demangled, expected] of [
      ["gemm", [...floats, ...doubles]],
      ["ck::*", [...floats, ...doubles]],
      ["ck::gemm<double,3>", doubles],
      ["void ck::gemm<float, 3>(float*)", floats],
      ["/<DOUBLE, \\d>/i", doubles],
      ["pla?n", [8, 9, 10]],
      ["_Z*", []],
    ]
  ) assert.deepEqual(await marked({ kernels: { demangled }, passes: "mark" }), expected, demangled);
});

Deno.test("recipe show gives the parts of a function that a rule picks", async () => {
  const plans = await plansOf(JSON.stringify(recipeOf({ loop: { depth: 2 }, passes: "mark" })));
  const parts = (await applyRules(plans, OBJECT)).filter(({ passes }) => passes.length > 0);
  assert.deepEqual(parts.map(({ address, lastAddress }) => [address, lastAddress]), [[
    labels.first,
    labels.second + 4,
  ]]);
});

Deno.test("with a rule for each kernel, each kernel is put to its own rule alone", async () => {
  const names = Array.from({ length: 40 }, (_, n) => `k${100 + n}`);
  const text = names.map((name) => `.kernel _Z4${name}v\ns_sleep 1\ns_endpgm`).join("\n");
  const { bytes } = assembleProgram(text, {}, { processor: "gfx942", waveSize: 64 });
  for (
    const ruleFor of [
      (k) => ({ kernels: `_Z4${k}*` }),
      (k) => ({ kernels: { demangled: k } }),
      (k) => ({ at: `_Z4${k}v+0..4` }),
    ]
  ) {
    const plans = await plansOf(JSON.stringify(recipeOf(names.map((name) => ({ ...ruleFor(name), passes: "mark" })))));
    let questions = 0;
    for (const { selector } of plans.layers.filter(({ isRule }) => isRule)) {
      const { matches } = selector;
      selector.matches = (subject) => ++questions > 0 && matches(subject);
    }
    assert.equal((await applyRules(plans, bytes)).filter(({ passes }) => passes.length > 0).length, names.length);
    assert.ok(questions <= 2 * names.length, `${questions} questions`);
  }
});

Deno.test("a mistake in a place is named", async () => {
  for (
    const [rule, expected] of [
      [{ at: "plain+8..4" }, /the range 0x8\.\.0x4 ends before it starts/],
      [{ at: "plain+0..end" }, /expected a number, but found "end"/],
      [{ loop: "inner" }, /expected any, innermost, outermost or a mapping such as \{ depth: 2 \}, but found "inner"/],
      [{ loop: { depth: "deep" } }, /"deep" is no comparison/],
      [{ loop: { has: "v_nott" } }, /no gfx942 instruction matches v_nott/],
      [{ loop: "any", "max-growth": 4 }, /cannot go with loop/],
      [{ kernels: "ck::gemm" }, /use the key demangled/],
    ]
  ) assert.match(await mistakeIn(JSON.stringify(recipeOf({ ...rule, passes: "mark" }))), expected);
});
