/** Every case is run before and after its rewrite. A count is that of the instructions edited: two for each fusion. */

import assert from "node:assert/strict";
import { rewrite, testRecipe, verify } from "../../mod.ts";
import {
  FUSE,
  GFX1250,
  GFX942,
  isCdna,
  kernel,
  MACHINES,
  nameOf,
  namesIn,
  outcomeOf,
  recipeOf,
  run,
} from "./sequence_support.ts";
import { mistakeIn, onePass, plansOf } from "./support.ts";

const [MUL, ADD] = ["v_mul_u32_u24 v3, v1, v2", "v_add_u32 v4, v3, v5"];
const NARROW = ["s_mov_bN EXEC, MASK", "v_mov_b32 v3, 0"];

/** Its name, the code, the registers that are stored, and the count. */
const FUSIONS = [
  ["side by side", [MUL, ADD], ["v4"], 2],
  ["other registers between", [MUL, "v_mov_b32 v6, v1", "s_add_u32 s4, s5, s6", "s_nop 0", ADD], ["v4", "v6", "s4"], 2],
  ["the gap overwrites a factor", [MUL, "v_mov_b32 v1, 3", ADD], ["v4", "v1"], 2],
  ["the gap makes the addend", [MUL, "v_mov_b32 v5, 3", ADD], ["v4"], 2],
  ["the gap does both", [MUL, "v_mov_b32 v1, 3", "v_mov_b32 v5, 3", ADD], ["v4"], 0],
  ["the gap overwrites a factor, and reads the old sum", [MUL, "v_mov_b32 v1, v4", ADD], ["v4", "v1"], 0],
  ["the gap reads the product", [MUL, "v_mov_b32 v6, v3", ADD], ["v4", "v6"], 0],
  ["a pair in the gap covers the product", [MUL, "v_lshlrev_b64 v[2:3], 1, v[6:7]", ADD], ["v4"], 0],
  ["the gap writes one lane of the product", [MUL, "v_writelane_b32 v3, s4, 2", ADD], ["v4"], 0],
  ["the gap writes EXEC", [MUL, "s_mov_bN EXEC, MASK", ADD], ["v4"], 0],
  ["the gap writes EXEC without naming it", [MUL, "v_cmpx_gt_u32 vcc, 5, v0", ADD], ["v4"], 0],
  ["the gap has a barrier", [MUL, "s_barrier", ADD], ["v4"], 0],
  ["the gap writes MODE", [MUL, "s_setreg_imm32_b32 hwreg(1, 0, 4), 3", ADD], ["v4"], 0],
  ["the addend is waited for", ["ds_read_b32 v5, v20", MUL, "WAIT", ADD], ["v4"], 2],
  ["only going ahead of the wait would do", ["ds_read_b32 v5, v20", MUL, "v_mov_b32 v1, 3", "WAIT", ADD], ["v4"], 0],
  ["a branch leads into the gap", ["s_cbranch_scc1 in", MUL, "in:", ADD], ["v4"], 0],
  ["a branch leaves the gap", [MUL, "s_cbranch_scc0 out", ADD, "out:"], ["v4"], 0],
  ["a branch leads to the first", ["s_cbranch_scc1 in", "v_mov_b32 v1, 0", "in:", MUL, ADD], ["v4"], 2],
  ["the product is stored", [MUL, ADD], ["v3", "v4"], 0],
  ["the product is read on one path", [MUL, ADD, "s_cbranch_scc1 out", "v_mov_b32 v3, 0", "out:"], ["v3", "v4"], 0],
  ["the product is overwritten", [MUL, ADD, "v_mov_b32 v3, 0"], ["v3", "v4"], 2],
  ["the product is overwritten in some lanes", [MUL, ADD, ...NARROW], ["v3", "v4"], 0],
  ["a lane that is off is read", [MUL, ADD, ...NARROW, "v_readlane_b32 s4, v3, 0"], ["s4", "v4"], 0],
  ["the lanes that keep it never had it", ["s_mov_bN EXEC, MASK", MUL, ADD, "v_mov_b32 v3, 0"], ["v3", "v4"], 2],
  [
    "the next turn of a loop reads it",
    [
      ...["s_mov_b32 s4, 3", "top:", "v_add_u32 v6, v6, v3", MUL, ADD],
      ...["s_sub_u32 s4, s4, 1", "s_cmp_lg_u32 s4, 0", "s_cbranch_scc1 top"],
    ],
    ["v4", "v6"],
    0,
  ],
  ["the sum overwrites the product", [MUL, "v_add_u32 v3, v3, v5"], ["v3"], 2],
  ["the product overwrites a factor", ["v_mul_u32_u24 v1, v1, v2", "v_add_u32 v4, v1, v5"], ["v4"], 2],
  ["the addend is the product too", [MUL, "v_add_u32 v4, v3, v3"], ["v4"], 0],
  ["two are interleaved", [MUL, "v_mul_u32_u24 v6, v2, v2", ADD, "v_add_u32 v7, v6, v4"], ["v4", "v7"], 4],
  ["two sums share a product", [MUL, ADD, "v_add_u32 v6, v3, v5"], ["v4", "v6"], 0],
];

const SHIFT = {
  sequence: ["s_lshl_b32 $t, $a, 2", "s_add_u32 $d, $t, $c"],
  where: { t: "dead", scc: "dead" },
  replace: "s_lshl2_add_u32 $d, $a, $c",
};
const LOADS = {
  sequence: ["ds_read_b32 $x, $p offset:$n", "ds_read_b32 $y, $p offset:$m"],
  where: { m: "$n+4", y: "!=$x" },
  scratch: { t: "2 vgprs" },
  replace: ["ds_read2_b32 $t, $p offset0:$n/4 offset1:$m/4", "v_mov_b32 $x, $t[0]", "v_mov_b32 $y, $t[1]"],
};

for (const machine of MACHINES) {
  Deno.test(`a multiply and an add are fused just where nothing can tell (${nameOf(machine)})`, async () => {
    for (const [name, body, results, count] of FUSIONS) {
      assert.equal(await outcomeOf(machine, FUSE, body, results), count, name);
    }
  });

  Deno.test(`SCC, VCC and M0 count in a gap, and for dead (${nameOf(machine)})`, async () => {
    const [shift, add] = ["s_lshl_b32 s6, s4, 2", "s_add_u32 s7, s6, s5"];
    const count = (pass, body, results = ["s7", "s8"]) => outcomeOf(machine, pass, body, results);
    assert.equal(await count(SHIFT, [shift, "s_mov_b32 s8, 1", add]), 2);
    assert.equal(await count(SHIFT, [shift, "s_cselect_b32 s8, 1, 2", add]), 0);
    assert.equal(await count(SHIFT, [shift, add, "s_cselect_b32 s8, 1, 2"]), 0);
    assert.equal(await count(SHIFT, [shift, add], ["s6", "s7"]), 0);
    const choose = {
      sequence: ["v_mov_b32 $t, $a", "v_cndmask_b32 $d, $t, $b, $mask"],
      where: { t: "dead" },
      replace: "v_cndmask_b32 $d, $a, $b, $mask",
    };
    const chosen = (gap) => count(choose, ["v_mov_b32 v3, v1", ...gap, "v_cndmask_b32 v4, v3, v2, VCC"], ["v4"]);
    assert.equal(await chosen(["v_mov_b32 v1, 0"]), 2);
    assert.equal(await chosen(["v_mov_b32 v1, 0", "v_cmp_lt_u32 VCC, 3, v0"]), 0);
    const copy = {
      sequence: ["s_mov_b32 $t, $a", "s_not_b32 $d, $t"],
      where: { t: "dead" },
      replace: "s_not_b32 $d, $a",
    };
    assert.equal(await count(copy, ["s_mov_b32 m0, s4", "s_not_b32 s7, m0"]), 2);
    assert.equal(await count(copy, ["s_mov_b32 m0, 1", "s_not_b32 s7, m0", "s_nop 1", "s_movrels_b32 s8, s4"]), 0);
  });

  Deno.test(`two loads become one, unless memory or a wait is between them (${nameOf(machine)})`, async () => {
    const count = (gap, first = "v3") =>
      outcomeOf(machine, LOADS, [`ds_read_b32 ${first}, v20 offset:4`, ...gap, "ds_read_b32 v4, v20 offset:8"], [
        "v3",
        "v4",
      ]);
    assert.equal(await count(["v_mov_b32 v6, v1"]), 2);
    assert.equal(await count(["ds_write_b32 v20, v6 offset:4", "ds_write_b32 v20, v7 offset:8"]), 0);
    assert.equal(await count(["WAIT"]), 0);
    assert.equal(await outcomeOf(machine, LOADS, ["ds_read_b32 v3, v20", "ds_read_b32 v4, v20 offset:8"]), 0);
    // The wait counts loads, and one fewer now comes after the first.
    const counted = isCdna(machine) ? "s_waitcnt lgkmcnt(2)" : "s_wait_dscnt 2";
    const body = ["ds_read_b32 v6, v20 offset:12", "ds_read_b32 v3, v20 offset:4", "ds_read_b32 v4, v20 offset:8"];
    assert.equal(await outcomeOf(machine, LOADS, [...body, counted, "v_mov_b32 v7, v6"], ["v3", "v4", "v7"]), 2);
  });

  Deno.test(`verify accepts a right fusion without its recipe, and catches a wrong one (${nameOf(machine)})`, async () => {
    const source = kernel(machine, [MUL, "v_mov_b32 v6, v1", ADD], ["v4", "v6"]);
    const verdictOn = async (replace) => {
      const recipe = recipeOf(machine, { fuse: { ...FUSE, replace } });
      const { bytes } = await rewrite(source, { recipe });
      assert.deepEqual((await namesIn(bytes)).filter((name) => name.startsWith("v_mul")), []);
      return (await verify(source, bytes, machine === GFX1250 ? { to: "gfx1250-b0" } : {})).isSound;
    };
    assert.equal(await verdictOn(FUSE.replace), true);
    assert.equal(await verdictOn("v_mad_u32_u24 $d, $a, $c, $b"), false);
  });
}

Deno.test("without dead, a result that is left out and read refuses the object", async () => {
  const careless = { ...FUSE, where: undefined };
  assert.equal(await outcomeOf(GFX942, careless, [MUL, ADD]), 2);
  assert.match(
    await outcomeOf(GFX942, careless, [MUL, ADD], ["v3"]),
    /the sequence writes v3, its replacement does not/,
  );
});

Deno.test("a capture is one register in one bank", async () => {
  const inMode = (mode, line) => [`s_set_vgpr_msb ${mode}`, line, `s_set_vgpr_msb ${mode << 8}`];
  const count = (body, results = ["v4"]) => outcomeOf(GFX1250, FUSE, body, results);
  assert.equal(await count([...inMode(0x40, MUL), ADD]), 0);
  assert.equal(await count([...inMode(0x44, MUL), ...inMode(0x01, ADD)]), 2);
  assert.equal(await count([...inMode(0x44, MUL), ...inMode(0x01, ADD)], ["v259"]), 0);
  const gap = (mode) => [...inMode(mode, "v_mov_b32 v1, 0"), ...inMode(mode, "v_mov_b32 v5, 0")];
  assert.equal(await count([MUL, ...gap(0x40), ADD], ["v4", "v257"]), 2);
  assert.equal(await count([MUL, ...gap(0), ADD]), 0);
  const unknown = ["s_cbranch_scc1 join", "s_set_vgpr_msb 0x40", "join:"];
  assert.equal(await count([...unknown, MUL, "s_set_vgpr_msb 0", ADD]), 0);
  const reversed = {
    sequence: ["v_not_b32 $x, $a", "v_bfrev_b32 $y, $b"],
    replace: ["$instruction[1]", "$instruction[0]"],
  };
  const pair = [...inMode(0x40, "v_not_b32 v3, v1"), ...inMode(1, "v_bfrev_b32 v4, v1")];
  assert.equal(await outcomeOf(GFX1250, reversed, pair, ["v3", "v259", "v4"]), 2);
});

Deno.test("AGPRs count, and nothing matches where GPR indexing or VSKIP may be on", async () => {
  const through = {
    sequence: ["v_accvgpr_write_b32 $t, $a", "v_accvgpr_read_b32 $d, $t"],
    where: { t: "dead" },
    replace: "v_mov_b32 $d, $a",
  };
  const count = (gap, results) =>
    outcomeOf(GFX942, through, ["v_accvgpr_write_b32 a1, v1", gap, "v_accvgpr_read_b32 v4, a1"], results);
  assert.equal(await count("v_accvgpr_write_b32 a2, v2", ["v4", "a2"]), 2);
  assert.equal(await count("v_accvgpr_mov_b32 a2, a1", ["v4", "a2"]), 0);
  assert.equal(await count("s_nop 0", ["v4", "a1"]), 0);
  // The AGPRs start at v32.
  assert.equal(await count("v_mov_b32 v33, 7", ["v4"]), 0);
  const indexed = ["s_mov_b32 s4, 1", "s_set_gpr_idx_on s4, gpr_idx(DST)", MUL, ADD, "s_set_gpr_idx_off"];
  assert.equal(await outcomeOf(GFX942, FUSE, indexed), 0);
  assert.equal(await outcomeOf(GFX942, FUSE, ["s_setvskip s4, 3", MUL, ADD, "s_setvskip 0, 0"]), 0);
});

Deno.test("the match that starts first wins, then the nearest instruction, and max-gap bounds it", async () => {
  const pairs = { sequence: ["s_mov_b32 $x, 1", "s_mov_b32 $y, 1"], replace: ["s_movk_i32 $x, 1", "s_movk_i32 $y, 1"] };
  const edited = async (pass, body) => {
    const { sites } = await rewrite(kernel(GFX942, body, []), { recipe: recipeOf(GFX942, { p: pass }) });
    const addresses = sites.filter(({ pass }) => pass === "p").map(({ address }) => address);
    return addresses.map((address) => (address - addresses[0]) / 4);
  };
  const moves = [4, 5, 6].map((n) => `s_mov_b32 s${n}, 1`);
  assert.deepEqual(await edited(pairs, moves), [0, 1]);
  const apart = (gap) => [moves[0], ...Array(gap).fill("s_nop 0"), moves[1]];
  assert.deepEqual(await edited(pairs, apart(16)), [0, 17]);
  assert.deepEqual(await edited(pairs, apart(17)), []);
  assert.deepEqual(await edited({ ...pairs, "max-gap": 0 }, apart(1)), []);
  const both = {
    sequence: ["v_not_b32 $t, $a", "v_not_b32 $u, $b", "v_and_b32 $d, $t, $u"],
    replace: ["$instruction[0]", "$instruction[1]", "$instruction[2]"],
  };
  const nots = ["v_not_b32 v3, v1", "v_not_b32 v6, v1", "v_not_b32 v7, v2", "v_and_b32 v4, v3, v7"];
  assert.deepEqual(await edited(both, nots), [0, 2, 3]);
});

Deno.test("a replacement that would overwrite a capture which it still needs is refused", async () => {
  const inTwo = { ...FUSE, replace: ["v_mul_u32_u24_e64 $d, $a, $b", "v_add_u32_e64 $d, $d, $c"] };
  assert.equal(await outcomeOf(GFX942, inTwo, [MUL, ADD]), 2);
  const inPlace = [MUL, "v_add_u32 v5, v3, v5"];
  assert.match(await outcomeOf(GFX942, inTwo, inPlace, ["v5"]), /\$d and \$c share .* writes \$d before it reads \$c/);
  assert.equal(
    await outcomeOf(GFX942, { ...inTwo, where: { t: "vgpr and dead", d: "!=$a and !=$c" } }, inPlace, ["v5"]),
    0,
  );
  assert.equal(await outcomeOf(GFX942, { ...inTwo, where: { t: "vgpr and dead", d: "!=$a and !=$c" } }, [MUL, ADD]), 2);
  const spoils = { ...FUSE, replace: [FUSE.replace, "v_mov_b32 $t, 0"] };
  assert.equal(await outcomeOf(GFX942, spoils, [MUL, ADD]), 2);
  assert.match(
    await outcomeOf(GFX942, spoils, [MUL, "v_add_u32 v3, v3, v5"], ["v3"]),
    /writes \$t after the result \$d/,
  );
  const doubled = {
    ...FUSE,
    where: { t: "dead", c: "$t" },
    replace: [`v_mul_u32_u24_e64 $d, $a, $b`, "v_lshlrev_b32 $d, 1, $d"],
  };
  assert.equal(await outcomeOf(GFX942, doubled, [MUL, "v_add_u32 v4, v3, v3"]), 2);
});

Deno.test("a borrowed register is none that a moved instruction still needs", async () => {
  // All but v1 are stored or spoken for, and v1 looks dead once the first multiply has read it.
  const pass = { ...FUSE, scratch: { x: "vgpr" }, replace: ["v_mov_b32 $x, 0", FUSE.replace] };
  const crowd = Array.from({ length: 64 }, (_, n) => n).filter((n) => n > 8 && n < 32 && (n < 20 || n > 22));
  const body = [
    ...crowd.map((n) => `v_mov_b32 v${n}, 1`),
    ...[MUL, "v_mul_u32_u24 v6, v2, v2", "v_add_u32 v7, v6, v5", ADD],
    ...crowd.map((n) => `v_add_u32 v8, v8, v${n}`),
    "v_add_u32 v8, v8, v0",
  ];
  assert.equal(await outcomeOf(GFX942, pass, body, ["v2", "v4", "v5", "v7", "v8"]), 4);
});

Deno.test("without replace, code goes before the first instruction and after the last", async () => {
  const marks = { sequence: FUSE.sequence, before: "s_sleep 1", after: "s_setprio 0" };
  const source = kernel(GFX942, [MUL, "v_not_b32 v6, v1", ADD], ["v4"]);
  const { bytes } = await rewrite(source, { recipe: recipeOf(GFX942, { marks }), execute: true });
  assert.match(`${await namesIn(bytes)}`, /s_sleep,v_mul_u32_u24,v_not_b32,v_add_u32,s_setprio/);
  assert.deepEqual(run(GFX942, bytes), run(GFX942, source));
  const test = { sequence: ["s_cmp_eq_u32", "s_cbranch_scc1"], before: "s_sleep 1" };
  assert.equal(await outcomeOf(GFX942, test, ["s_cbranch_scc1 out", "out:"]), 1);
  assert.match(await outcomeOf(GFX942, { sequence: FUSE.sequence, refuse: "no" }, [MUL, ADD]), /^pass-refused: no$/);
});

Deno.test("one instruction may have dead and live captures too", async () => {
  const drop = { match: "v_not_b32 $d, _", where: { d: "dead" }, replace: [] };
  const body = ["v_not_b32 v3, v1", "v_not_b32 v4, v1"];
  assert.equal(await outcomeOf(GFX942, drop, body), 1);
  assert.equal(await outcomeOf(GFX942, { ...drop, where: { d: "live" }, replace: "$instruction\ns_nop 0" }, body), 1);
  const quick = { match: "s_mov_b32 $d, 9", where: { SCC: "Dead" }, replace: "s_add_u32 $d, 4, 5" };
  assert.equal(
    await outcomeOf(GFX942, quick, ["s_mov_b32 s4, 9", "s_cselect_b32 s5, 1, 2", "s_mov_b32 s6, 9"], ["s5"]),
    1,
  );
});

Deno.test("a modifier of any instruction of a sequence is not lost unseen", async () => {
  for (const machine of MACHINES) {
    for (const pair of [[MUL, "v_add_u32_e64 v4, v3, v5 clamp"], [`${MUL} quad_perm:[1,0,3,2]`, ADD]]) {
      assert.equal(await outcomeOf(machine, FUSE, [...pair, MUL, "v_add_u32 v6, v3, v5"], ["v4", "v6"]), 2);
    }
  }
  const source = kernel(GFX942, [MUL, `${ADD} clamp`], ["v4"]);
  const { warnings } = await rewrite(source, { recipe: recipeOf(GFX942, { p: FUSE }) });
  assert.match(warnings[0].message, /left as it is, since the replacement would lose clamp/);
  const same = {
    sequence: ["v_or_b32 $t, $a, $b", "v_*or_b32 $d, $t, $t"],
    replace: ["$mnemonic[0] $t, $a, $b", "$mnemonic[1] $d, $t, $t"],
  };
  assert.equal(await outcomeOf(GFX942, same, ["v_or_b32 v3, v1, v2", "v_xor_b32 v4, v3, v3"]), 2);
});

Deno.test("a sequence whose operands the replacement cannot take is no match", async () => {
  const body = ["v_mul_u32_u24 v3, 65, v2", ADD, "v_mul_u32_u24 v3, 64, v2", "v_add_u32 v6, v3, v5"];
  assert.equal(await outcomeOf(GFX942, FUSE, body, ["v4", "v6"]), 2);
  assert.equal(await outcomeOf(GFX1250, FUSE, body, ["v4", "v6"]), 4);
  assert.equal(await outcomeOf(GFX942, FUSE, ["v_mul_u32_u24 v3, s4, v2", "v_add_u32_e64 v4, v3, s5"]), 0);
  assert.equal(await outcomeOf(GFX942, { ...FUSE, where: { t: "dead", a: "!=literal" } }, body, ["v4", "v6"]), 2);
});

Deno.test("a sequence that fits in too many ways is an error, and no silent miss", async () => {
  const vague = { sequence: [...Array(12).fill("v_mov_b32"), "s_sleep"], "max-gap": 64, refuse: "found" };
  const source = kernel(GFX942, Array(80).fill("v_mov_b32 v9, 0"), []);
  await assert.rejects(rewrite(source, { recipe: recipeOf(GFX942, { vague }) }), /in too many ways/);
});

Deno.test("a recipe's tests show the filler that a removed instruction leaves", async () => {
  const plans = await plansOf(`
version: 1
processor: [gfx942, gfx950]
passes: fuse
define:
  fuse:
    sequence: |
      v_mul_u32_u24 $t, $a, $b  // the product
      v_add_u32 $d, $t, $c
    where: { t: dead }
    replace: v_mad_u32_u24 $d, $a, $b, $c
tests:
  - name: fused
    before: ["${MUL}", "${ADD}"]
    after: [s_nop 0, "v_mad_u32_u24 v4, v1, v2, v5"]
`);
  assert.deepEqual((await testRecipe(plans)).map(({ passed }) => passed), [true, true]);
});

Deno.test("a mistake in a sequence is named before any object is read", async () => {
  const two = ["s_mov_b32 $a, $b", "s_not_b32 $c, $a"];
  for (
    const [pass, expected] of [
      [{ match: "s_nop", sequence: two, replace: [] }, /give match or sequence, not both/],
      [{ sequence: [], replace: [] }, /a sequence has 1 to 32 patterns/],
      [{ match: "s_nop", "max-gap": 1, replace: [] }, /max-gap is for a sequence/],
      [{ sequence: two, "max-gap": 999, replace: [] }, /expected at most 256/],
      [{ sequence: [two[0], "s_nott_b32"], replace: [] }, /no gfx1250 instruction matches s_nott_b32/],
      [{ sequence: two.join("; "), replace: [] }, /";" starts a comment/],
      [{ sequence: two, replace: "s_not_b32 $c, $x" }, /unknown capture "\$x"/],
      [{ sequence: two, replace: "$instruction" }, /expected \$instruction\[0\] to \$instruction\[1\]/],
      [{ sequence: two, replace: "$instruction[2]" }, /expected \$instruction\[0\] to/],
      [{ sequence: two, replace: "$mnemonic $a, $b" }, /unknown capture "\$mnemonic"/],
      [{ sequence: two, where: { a: "ded" }, replace: [] }, /did you mean dead/],
      [{ sequence: two, where: { scc: ">1" }, replace: [] }, /scc is no capture, so it is dead or live/],
      [{ sequence: two, where: { a7: "dead" }, replace: [] }, /gfx1250 has no a7/],
      [{ sequence: ["s_branch", "s_nop"], before: "s_nop 0" }, /s_branch ends a block/],
      [{ sequence: ["s_nop", "s_branch"], replace: [] }, /a sequence that ends in s_branch cannot be replaced/],
      [{ sequence: two, scratch: { t: "sgpr" }, before: "s_mov_b32 $t, 0", after: "s_nop 0" }, /scratch cannot last/],
    ]
  ) assert.match(await mistakeIn(onePass(pass)), expected);
});
