/** gfx950's faulty `v_pk_fma_f32`: the rule, the pass and the recipe. */

import assert from "node:assert/strict";
import { check, fix, rewrite } from "../../mod.ts";
import { listing } from "../support/cases.ts";
import { buildProgram } from "../support/program.ts";

const RECIPE = { recipe: "gfx950-packed-fma" };
const FAULTY = "v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[0:1] op_sel:[0,1,0]";

const build = (lines, processor = "gfx950") =>
  buildProgram([...lines, "s_endpgm"].join("\n"), {}, { processor, waveSize: 64 });
const linesOf = (bytes) => listing(bytes).split("\n").map((line) => line.trim()).filter((line) => /^v_/.test(line));

/** Runs the lines on names in place of numbers, and gives what each register then holds. */
function evaluate(lines) {
  const registers = new Map();
  for (const line of lines) {
    const [mnemonic, result, ...sources] = line.split(/,? /);
    const values = sources.map((source) => source.replace(/v\d+/, (name) => registers.get(name) ?? name));
    registers.set(result, mnemonic === "v_fma_f32" ? `fma(${values})` : values[0]);
  }
  return registers;
}

Deno.test("each half gets its own sources and signs, however the operands overlap", async () => {
  for (let overlaps = 0; overlaps < 8; overlaps++) {
    for (let highs = 0; highs < 8; highs++) {
      const bits = (value) => [0, 1, 2].map((n) => value >> n & 1);
      const firsts = bits(overlaps).map((isResult, n) => isResult ? 0 : 2 + 2 * n);
      const [lowSigns, highSigns] = [bits(overlaps + highs), bits(highs + 3)];
      const line = `v_pk_fma_f32 v[0:1], ${firsts.map((first) => `v[${first}:${first + 1}]`).join(", ")} ` +
        `op_sel:[0,1,0] op_sel_hi:[${bits(highs)}] neg_lo:[${lowSigns}] neg_hi:[${highSigns}]`;
      const expected = (selects, signs) =>
        `fma(${firsts.map((first, n) => `${signs[n] ? "-" : ""}v${first + selects[n]}`)})`;
      const { bytes, refusals } = await rewrite(build([line]), { ...RECIPE, execute: true });
      assert.deepEqual(refusals, [], line);
      const registers = evaluate(linesOf(bytes));
      assert.equal(registers.get("v0"), expected([0, 1, 0], lowSigns), line);
      assert.equal(registers.get("v1"), expected(bits(highs), highSigns), line);
    }
  }
});

Deno.test("constants, SGPRs and clamp carry over, and what cannot is refused", async () => {
  const source = build([
    "v_pk_fma_f32 v[0:1], v[2:3], s[4:5], 1.0 op_sel:[0,1,0] op_sel_hi:[1,1,0] neg_hi:[0,0,1] clamp",
  ]);
  assert.deepEqual(linesOf((await rewrite(source, RECIPE)).bytes), [
    "v_fma_f32 v0, v2, s5, 1.0 clamp",
    "v_fma_f32 v1, v3, s5, neg(1.0) clamp",
  ]);
  for (const sources of ["s[4:5], s[4:5], v[0:1]", "v[2:3], 1.0, v[0:1]"]) {
    const { refusals } = await rewrite(build([`v_pk_fma_f32 v[0:1], ${sources} op_sel:[0,1,0]`]), RECIPE);
    assert.deepEqual(refusals.map(({ code }) => code), ["pass-refused"]);
  }
});

Deno.test("check finds the form where gfx950 may run it, and fix mends only that", async () => {
  const others = ["v_pk_fma_f32 v[6:7], v[2:3], v[4:5], v[6:7]"];
  const rules = async (bytes) => (await check(bytes)).findings.map(({ rule }) => rule);
  for (const processor of ["gfx950", "gfx9-4-generic"]) {
    const source = build([FAULTY, ...others], processor);
    assert.deepEqual(await rules(source), ["packed-fma"]);
    const { bytes } = await fix(source);
    assert.deepEqual(linesOf(bytes), ["v_fma_f32 v0, v2, v5, v0", "v_fma_f32 v1, v3, v5, v1", ...others]);
    assert.deepEqual(await rules(bytes), []);
    assert.deepEqual(linesOf((await fix(source, { skip: ["packed-fma"] })).bytes), [FAULTY, ...others]);
  }
  const unaffected = build([FAULTY], "gfx942");
  assert.deepEqual([await rules(unaffected), linesOf((await fix(unaffected)).bytes)], [[], [FAULTY]]);
});
