/** A capture means a value. Where its text would mean another in the new code, the site is refused or is no match. */

import assert from "node:assert/strict";
import { FUSE, GFX1250, GFX942, outcomeOf } from "./sequence_support.ts";

/** Without execution, so that only the rewrite can refuse. What it lets through is still run. */
const outcome = (machine, pass, body, results) => outcomeOf(machine, pass, body, results, { execute: false });

Deno.test("one instruction's replacement may not overwrite an operand that it still needs", async () => {
  const pass = { match: "v_add_u32 $d, $a, $b", replace: ["v_sub_u32_e64 $d, 0, $a", "v_sub_u32 $d, $b, $d"] };
  assert.equal(await outcome(GFX942, pass, ["v_add_u32 v4, v4, v5"]), 1);
  assert.match(await outcome(GFX942, pass, ["v_add_u32 v4, v5, v4"]), /writes \$d before it reads \$b/);
});

Deno.test("code after an instruction may not read an operand that the instruction has overwritten", async () => {
  const pass = { match: "v_not_b32 $d, $a", after: "v_xor_b32 $d, -1, $a", changes: "v4" };
  assert.equal(await outcome(GFX942, pass, ["v_not_b32 v4, v1"]), 1);
  assert.match(await outcome(GFX942, pass, ["v_not_b32 v4, v4"]), /writes \$d before it reads \$a/);
});

Deno.test("code around a sequence gets the operands that the sequence had", async () => {
  const { sequence } = FUSE;
  const between = (line) => ["v_mul_u32_u24 v3, v1, v2", line, "v_add_u32 v4, v3, v5"];
  const again = { sequence, after: FUSE.replace, changes: "v4" };
  assert.equal(await outcome(GFX942, again, between("v_mov_b32 v5, 3")), 1);
  assert.equal(await outcome(GFX942, again, between("v_mov_b32 v1, 3")), 0);
  const early = { sequence, before: "v_mad_u32_u24 v9, $a, $b, $c", changes: "v9" };
  assert.equal(await outcome(GFX942, early, between("v_mov_b32 v1, 3")), 1);
  assert.equal(await outcome(GFX942, early, between("v_mov_b32 v5, 3")), 0);
});

Deno.test("a capture may be a register that the replacement uses without naming it", async () => {
  const pass = {
    match: "v_add_u32 $d, $a, $b",
    where: { vcc: "dead" },
    replace: ["v_add_co_u32 $d, vcc, 0, $b", "v_add_u32 $d, $a, $d"],
  };
  assert.equal(await outcome(GFX942, pass, ["v_add_u32 v4, s4, v5"]), 1);
  assert.match(await outcome(GFX942, pass, ["v_add_u32 v4, vcc_lo, v5"]), /writes vcc\w* before it reads \$a/);
});

Deno.test("a result that is left out does not hide behind another in the same register", async () => {
  const pass = { sequence: ["v_not_b32 $x, $a", "v_bfrev_b32 $y, $b"], replace: "v_not_b32 $x, $a" };
  const body = ["v_not_b32 v4, v1", "v_bfrev_b32 v4, v2"];
  assert.match(await outcome(GFX942, pass, body), /leaves \$x in it, and not the result \$y/);
  assert.equal(await outcome(GFX942, { ...pass, where: { y: "dead" } }, body, ["v5"]), 2);
});

Deno.test("null keeps nothing for a later line", async () => {
  const twice = { match: "s_not_b32 $d, $a", replace: ["s_mov_b32 $d, $a", "s_not_b32 $d, $d"] };
  const after = "s_cselect_b32 s5, 1, 2";
  assert.equal(await outcome(GFX1250, twice, ["s_not_b32 s6, -1", after], ["s5"]), 1);
  assert.match(await outcome(GFX1250, twice, ["s_not_b32 null, -1", after], ["s5"]), /\$d is null here/);
  const pair = { sequence: ["s_not_b32 $t, $a", "s_brev_b32 $d, $t"], refuse: "found" };
  assert.equal(await outcome(GFX1250, pair, ["s_not_b32 null, s4", "s_brev_b32 s5, null"]), 0);
});

Deno.test("a minus before a captured constant flips its sign bit, as it does a register's", async () => {
  const pass = { match: "v_sub_f32_e64 $d, $a, $b", replace: "v_add_f32_e64 $d, $a, -$b" };
  for (const [machine, constants] of [[GFX942, ["1", "2.0", "-4.0"]], [GFX1250, ["1", "-0.5", "0x40490fdb"]]]) {
    for (const b of constants) assert.equal(await outcome(machine, pass, [`v_sub_f32_e64 v4, v1, ${b}`]), 1, b);
  }
  const whole = { match: "v_sub_u32_e64 $d, $a, $b", replace: "v_add_u32_e64 $d, $a, -$b" };
  assert.equal(await outcome(GFX942, whole, ["v_sub_u32_e64 v4, v1, 5"]), 1);
  assert.match(await outcome(GFX942, whole, ["v_sub_u32_e64 v4, v1, 1.0"]), /-1.0 is not the negative/);
});

Deno.test("a captured constant keeps its bits in an operand of another type", async () => {
  const copied = (match, file, move, last) => ({ match, scratch: { t: file }, replace: [move, last] });
  const half = copied("v_add_f16_e32 $d, $a, $b", "vgpr", "v_mov_b32 $t, $a", "v_add_f16_e32 $d, $t, $b");
  const double = copied("v_fmac_f64_e32 $d, $a, $b", "2 vgprs", "v_mov_b64 $t, $a", "v_fmac_f64_e32 $d, $t, $b");
  const widened = { match: "s_movk_i32 $d, $n", replace: "s_mov_b32 $d, $n" };
  const narrowed = { match: "s_mov_b32 $d, $n", where: { d: "s4", n: ">99" }, replace: "s_movk_i32 $d, $n" };
  for (
    const [pass, line, kept, changed] of [
      [half, (a) => `v_add_f16_e32 v4, ${a}, v1`, "0x4248", "1.0"],
      [double, (a) => `v_fmac_f64_e32 v[4:5], ${a}, v[2:3]`, "2.0", "0x40080000"],
      [widened, (n) => `s_movk_i32 s4, ${n}`, "0x7f00", "0xff00"],
      [narrowed, (n) => `s_mov_b32 s4, ${n}`, "0x7f00", "0xff00"],
    ]
  ) {
    assert.equal(await outcome(GFX942, pass, [line(kept)], ["v4", "v5", "s4"]), 1, line(kept));
    assert.match(await outcome(GFX942, pass, [line(changed)]), /stood for the bits 0x\w+, and would stand for/);
  }
});

Deno.test("where takes a constant for the number that its instruction does", async () => {
  const doubled = { match: "s_mul_i32 $d, $a, $n", where: { n: 2, scc: "dead" }, replace: "s_lshl_b32 $d, $a, 1" };
  assert.equal(await outcome(GFX942, doubled, ["s_mul_i32 s4, s5, 2", "s_mul_i32 s6, s5, 2.0"], ["s4", "s6"]), 1);
  const holds = async (pattern, line, k) =>
    (await outcome(GFX942, { match: pattern, where: { k }, refuse: "yes" }, [line])) !== 0;
  for (
    const [name, constant, yes, no] of [
      ["v_mul_f32_e32", "2.0", 2, ">2"],
      ["v_mul_f32_e32", "2", "<1", 2],
      ["v_mul_f32_e32", "0x3e000000", 0.125, ">2"],
      ["v_mul_f32_e32", "0xc0400000", "0xc0400000", ">0"],
      ["v_mul_f16_e32", "0xc280", -3.25, ">0"],
      ["v_mul_f16_e32", "0x7c00", ">1000000", "<0"],
      ["v_and_b32_e32", "1.0", "0x3f800000", 1],
      ["v_and_b32_e32", "lit(1)", "constant", "!=constant"],
    ]
  ) {
    const [pattern, line] = [`${name} _, $k, _`, `${name} v4, ${constant}, v1`];
    assert.deepEqual([await holds(pattern, line, yes), await holds(pattern, line, no)], [true, false], line);
  }
});

Deno.test("one capture stands for two constants only if their bits agree", async () => {
  const pass = {
    sequence: ["s_movk_i32 $a, $n", "s_mov_b32 $b, $n"],
    replace: ["$instruction[0]", "s_mov_b32 $b, $a"],
  };
  const pair = (n) => [`s_movk_i32 s4, ${n}`, `s_mov_b32 s5, ${n}`];
  assert.equal(await outcome(GFX942, pass, pair("0x7f00"), ["s4", "s5"]), 2);
  assert.equal(await outcome(GFX942, pass, pair("0xff00"), ["s4", "s5"]), 0);
});
