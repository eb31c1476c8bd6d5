/**
 * Seeded kernels that use a few registers all the time, so that most gaps interfere and most captures share a register.
 * `HOTSWAP_PROGRAMS` and `HOTSWAP_SEED` choose how many for each processor, and from where.
 */

import assert from "node:assert/strict";
import { Random } from "../../lib/support/random.ts";
import { rewrite } from "../../mod.ts";
import { FUSE, isCdna, kernel, MACHINES, nameOf, recipeOf, run } from "./sequence_support.ts";

const PROGRAMS = Number(Deno.env.get("HOTSWAP_PROGRAMS") ?? 25);
const FIRST_SEED = Number(Deno.env.get("HOTSWAP_SEED") ?? 0);

const PASSES = {
  fuse: { ...FUSE, where: { t: "dead", a: "vgpr" } },
  // It works in the dead register, and in a borrowed one.
  subtract: {
    sequence: ["v_not_b32 $t, $a", "v_and_b32 $d, $t, $b"],
    where: { t: ["dead"], a: "vgpr" },
    scratch: { both: "vgpr" },
    replace: ["v_and_b32 $both, $a, $b", "v_xor_b32 $d, $both, $b"],
  },
  shift: {
    sequence: ["s_lshl_b32 $t, $a, 2", "s_add_u32 $d, $t, $c"],
    where: { t: "dead", scc: "dead" },
    scratch: { sum: "sgpr" },
    replace: ["s_lshl2_add_u32 $sum, $a, $c", "s_mov_b32 $d, $sum"],
  },
  loads: {
    sequence: ["ds_read_b32 $x, v20 offset:$n", "ds_read_b32 $y, v20 offset:$m"],
    where: { y: "!=$x" },
    scratch: { pair: "2 vgprs" },
    replace: ["ds_read2_b32 $pair, v20 offset0:$n/4 offset1:$m/4", "v_mov_b32 $x, $pair[0]", "v_mov_b32 $y, $pair[1]"],
  },
  three: {
    sequence: ["s_mov_b32 $x, $k", "v_or_b32 $d, $a, $b", "s_cselect_b32 $y, $p, $q"],
    where: { x: "sgpr" },
    replace: ["$instruction[1]", "$instruction[0]", "$instruction[2]"],
  },
  spoil: {
    match: "v_sub_u32 $d, $a, $b",
    where: { a: "dead", b: "!=$a" },
    replace: ["v_sub_u32_e64 $a, $a, $b", "v_mov_b32 $d, $a"],
  },
};

/** Each runs before the sequences or after them, at their instructions and in their gaps. */
const BYSTANDERS = {
  scribble: {
    match: ["v_mov_b32", "v_add_u32", "s_lshl_b32"],
    scratch: { x: "vgpr" },
    before: "v_mov_b32 $x, 1",
    after: "v_mov_b32 $x, 2",
  },
  // A branch round a write could rightly undo what an earlier pass found dead.
  idle: { match: ["ds_write_b32", "s_nop"], before: "s_cbranch_execz idle", after: "idle:" },
  mark: { match: "block-start", scratch: { x: "sgpr" }, before: "s_movk_i32 $x, 1" },
  respell: { match: "s_xor_b32 $d, $a, 5", replace: "s_xor_b32 $d, 5, $a" },
};

function randomRecipe(machine, random) {
  const turns = Object.groupBy(Object.entries(BYSTANDERS), () => random.pick(["before", "after", "never", "never"]));
  const recipe = recipeOf(
    machine,
    Object.fromEntries([...turns.before ?? [], ...Object.entries(PASSES), ...turns.after ?? []]),
  );
  const fixesErrata = machine.processor === "gfx1250" && random.below(2) === 0;
  return fixesErrata ? { ...recipe, extends: "gfx1250-b0-to-a0", to: "gfx1250-a0" } : recipe;
}

function randomBody(machine, random) {
  const v = () => `v${1 + random.below(8)}`;
  const s = () => `s${4 + random.below(6)}`;
  const load = () => [`ds_read_b32 ${v()}, v20 offset:${4 * random.below(4)}`];
  const chains = [
    (t = v()) => [`v_mul_u32_u24 ${t}, ${v()}, ${v()}`, `v_add_u32 ${v()}, ${t}, ${v()}`, `v_mov_b32 ${t}, ${s()}`],
    (t = v()) => [`v_not_b32 ${t}, ${v()}`, `v_and_b32 ${v()}, ${t}, ${v()}`, `v_mov_b32 ${t}, ${v()}`],
    (t = s()) => [`s_lshl_b32 ${t}, ${s()}, 2`, `s_add_u32 ${s()}, ${t}, ${s()}`, `s_xor_b32 ${t}, ${s()}, 5`],
    () => [`s_mov_b32 ${s()}, 9`, `v_or_b32 ${v()}, ${v()}, ${v()}`, `s_cselect_b32 ${s()}, ${s()}, 3`],
    (a = v()) => [`v_sub_u32 ${v()}, ${a}, ${v()}`, `v_mov_b32 ${a}, 1`],
    () => [[...load(), `s_mov_b32 m0, ${s()}`, ...load(), "WAIT"].join("\n")],
  ];
  const others = [
    () => `v_cmp_lt_u32 VCC, ${v()}, ${v()}`,
    () => `v_cndmask_b32 ${v()}, ${v()}, ${v()}, VCC`,
    () => `v_readlane_b32 ${s()}, ${v()}, ${random.below(32)}`,
    () => `v_writelane_b32 ${v()}, ${s()}, ${random.below(32)}`,
    () => `v_mov_b32 ${v()}, ${v()} row_shr:1`,
    () => `v_lshlrev_b64 v[${random.pick(["2:3", "4:5", "6:7"])}], 1, v[2:3]`,
    () => `s_cmp_lt_u32 ${s()}, ${s()}`,
    () => `ds_write_b32 v20, ${v()} offset:${4 * random.below(4)}`,
    () => random.pick(["s_mov_bN EXEC, MASK", "s_mov_bN EXEC, -1", "s_not_bN EXEC, EXEC"]),
    () => random.pick(["WAIT", "s_nop 1", "s_barrier"]),
    () =>
      machine.processor === "gfx1250"
        ? `s_set_vgpr_msb 0x41\nv_add_u32 ${v()}, ${v()}, ${v()}\ns_set_vgpr_msb 0x4100`
        : isCdna(machine)
        ? random.pick([`v_accvgpr_write_b32 a1, ${v()}`, `v_accvgpr_write_b32 a2, 3\nv_accvgpr_read_b32 ${v()}, a2`])
        : "s_delay_alu instid0(VALU_DEP_1)",
  ];
  // Several chains are under way at once, and their lines are dealt out in any order.
  const open = [];
  const lines = [];
  for (let label = 0; lines.length < 60;) {
    if (open.length === 0 || (open.length < 3 && random.below(3) === 0)) open.push(random.pick(chains)());
    const chain = random.below(open.length);
    lines.push(random.below(5) === 0 ? random.pick(others)() : open[chain].shift());
    if (open[chain].length === 0) open.splice(chain, 1);
    if (random.below(25) > 0) continue;
    lines.splice(random.below(lines.length), 0, `s_cbranch_scc0 l${label}`);
    lines.push(`l${label++}:`);
  }
  return lines;
}

for (const machine of MACHINES) {
  Deno.test(`right passes over random code are never refused, and change no result (${nameOf(machine)})`, async () => {
    const edited = new Set();
    for (let seed = FIRST_SEED; seed < FIRST_SEED + PROGRAMS; seed++) {
      const random = Random.of(seed, MACHINES.indexOf(machine));
      const body = randomBody(machine, random);
      const results = ["v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "s4", "s5", "s6", "s7"]
        .filter(() => random.below(3) > 0);
      const source = kernel(machine, body, [...results, ...machine.processor === "gfx1250" ? ["v257", "v260"] : []]);
      const recipe = randomRecipe(machine, random);
      const placement = random.pick(["relocate", "trampoline"]);
      const { bytes, sites, refusals } = await rewrite(source, { recipe, placement, execute: seed % 4 === 0 });
      assert.deepEqual(refusals, [], `seed ${seed}: ${refusals[0]?.pass}: ${refusals[0]?.reason}`);
      assert.deepEqual(run(machine, bytes), run(machine, source), `seed ${seed}`);
      for (const { pass } of sites) edited.add(pass);
    }
    assert.deepEqual(Object.keys(PASSES).filter((name) => !edited.has(name)), []);
  });
}
