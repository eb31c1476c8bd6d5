import assert from "node:assert/strict";
import { kernelToLaunch } from "../../lib/support/kernel_names.ts";
import { InputError, namesMatching, rewrite, walk } from "../../mod.ts";
import { withFiles } from "../recipe/support.ts";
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

Deno.test("a range in braces means what it does in a shell, in every kind of glob", async () => {
  const names = ["1", "3", "08", "8", "16", "20", "24", "32", "33", "160", "b"].map((end) => `k${end}`);
  const source = buildProgram(names.map((name) => `.kernel ${name}\ns_sleep 1\ns_endpgm`).join("\n"));
  const define = { pad: { match: "s_sleep 1", after: "s_nop 0" } };
  await withFiles(Object.fromEntries(names.map((name) => [name, source])), async (folder) => {
    for (
      const [glob, expected] of Object.entries({
        "k{16..32}": "k16 k20 k24 k32",
        "k{32..16}": "k16 k20 k24 k32",
        "k{8..32..8}": "k8 k16 k24 k32",
        "k{01..16}": "k08 k16",
        "k{1..3}": "k1 k3",
        "k{16..20}0": "k160",
        "k{a..c}": "kb",
      })
    ) {
      assert.equal(namesMatching(glob, names).join(" "), expected, glob);
      const recipe = { version: 1, define, rules: [{ kernels: { name: glob }, passes: "pad" }] };
      assert.equal((await rewrite(source, { recipe })).sites.map(({ kernel }) => kernel).join(" "), expected, glob);
      const excluded = (await Array.fromAsync(walk([folder], { exclude: [glob] })))
        .filter(({ kind }) => kind === "excluded").map(({ path }) => path.split("/").at(-1));
      assert.deepEqual(excluded.sort(), expected.split(" ").sort(), glob);
    }
  });
  for (const glob of ["k{1..999999999}", "k{1..b}"]) assert.throws(() => namesMatching(glob, names), /must be a range/);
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
