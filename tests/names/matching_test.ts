import assert from "node:assert/strict";
import { kernelToLaunch } from "../../lib/support/kernel_names.ts";
import { InputError, namesMatching, rewrite } from "../../mod.ts";
import { buildProgram } from "../support/program.ts";

const [FLOAT, POINTERS, DOUBLE] = ["_ZN2ck5scaleIfEEvPT_", "_ZN2ck5scaleIfEEvPPT_", "_ZN2ck5scaleIdEEvPT_"];
const NAMES = [FLOAT, POINTERS, DOUBLE, "copy", "copy_2d", "odd*", "odd/one", "_Z4copyv"];

Deno.test("a pattern is a real name, or else a demangled one, or else a glob", () => {
  const cases = {
    "copy": ["copy"],
    "odd*": ["odd*"],
    [DOUBLE]: [DOUBLE],
    "void ck::scale<float>(float*)": [FLOAT],
    "ck::scale<float>": [FLOAT, POINTERS],
    "scale": [FLOAT, POINTERS, DOUBLE],
    "copy()": ["_Z4copyv"],
    "cop*": ["copy", "copy_2d", "_Z4copyv"],
    "o*": ["odd*", "odd/one"],
    "*(double*)": [DOUBLE],
    "copy_[1-3]?": ["copy_2d"],
    "copy_[!1]?": ["copy_2d"],
    "copy_[!2]?": [],
    "{copy_2d,ck::*<d*>}": [DOUBLE, "copy_2d"],
    "*": NAMES,
    "odd\\*": ["odd*"],
    "cop": [],
    "!copy": [],
    "copy|scale": [],
    "(": [],
    "[": [],
    "": [],
    ["*".repeat(70000)]: [],
  };
  for (const [pattern, names] of Object.entries(cases)) assert.deepEqual(namesMatching(pattern, NAMES), names, pattern);
});

Deno.test("[!a] is any other character in a recipe's glob too", async () => {
  const source = buildProgram(["a", "b"].map((name) => `.kernel ${name}\ns_sleep 1\ns_endpgm`).join("\n"));
  const define = { pad: { match: "s_sleep 1", after: "s_nop 0" } };
  const recipe = { version: 1, define, rules: [{ kernels: { name: "[!a]" }, passes: "pad" }] };
  assert.deepEqual((await rewrite(source, { recipe })).sites.map(({ kernel }) => kernel), ["b"]);
});

Deno.test("a launch's pattern must pick one kernel", () => {
  const kernels = NAMES.map((name) => ({ name }));
  assert.equal(kernelToLaunch("*double*", kernels), kernels[2]);
  assert.throws(() => kernelToLaunch("none", kernels), /No kernel is named none: the object has void ck::/);
  assert.throws(() => kernelToLaunch("scale", kernels), InputError);
  assert.throws(() => kernelToLaunch("scale", kernels), /matches 3 kernels: void ck::scale<float>\(float\*\), /);
});

Deno.test("a glob with many stars turns down a long name", () => {
  const name = `_Z4gemmI${"Li256E".repeat(2000)}Evv`;
  assert.deepEqual(namesMatching(`${"*256".repeat(10)}*bf16*`, [name]), []);
  assert.deepEqual(namesMatching(`${"*256".repeat(10)}*`, [name]), [name]);
});
