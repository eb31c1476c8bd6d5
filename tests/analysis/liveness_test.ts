import assert from "node:assert/strict";
import { open } from "../../mod.ts";
import { Random } from "../../lib/support/random.ts";
import { buildProgram } from "../support/program.ts";

async function instructionsOf(text, machine) {
  return [...(await open(buildProgram(text, {}, machine))).kernels[0].instructions()];
}

Deno.test("an instruction lists the registers that are live around it, through banks and branches", async () => {
  const [first, , second, , branch, , , last] = await instructionsOf(`
    v_add_f32 v2, s4, v1
    s_set_vgpr_msb 0x40
    v_mov_b32 v3, v2
    s_set_vgpr_msb 0x4001
    s_cbranch_scc1 other
    v_mov_b32 v0, v3
  other:
    v_mov_b32 v0, s7
    s_endpgm`);
  assert.deepEqual(first.liveBefore(), { sgprs: [4, 7], vgprs: [1], agprs: [] });
  assert.deepEqual(first.liveAfter(), { sgprs: [7], vgprs: [2], agprs: [] });
  assert.deepEqual([second, branch, last].map((each) => each.liveAfter().vgprs), [[259], [259], []]);
  assert.deepEqual(["v1", "v2", "s[4:5]", "s5", "scc"].map((name) => first.isLiveBefore(name)), [
    true,
    false,
    true,
    false,
    true,
  ]);
});

Deno.test("AGPRs are listed apart, and a write under a narrower EXEC ends nothing", async () => {
  const [first, , write] = await instructionsOf(
    `v_accvgpr_write_b32 a3, v1
    s_mov_b64 exec, 1
    v_mov_b32 v2, 0
    s_mov_b64 exec, -1
    v_accvgpr_read_b32 v0, a3
    v_mov_b32 v0, v2
    s_endpgm`,
    { processor: "gfx942", waveSize: 64 },
  );
  assert.deepEqual(write.liveBefore(), { sgprs: [], vgprs: [2], agprs: [3] });
  assert.ok(first.isLiveAfter("a3") && !first.isLiveAfter("v3"));
});

Deno.test("a search from one instruction finds the scalars live that the whole function's solution has", async () => {
  const random = new Random(1);
  const answers = { true: 0, false: 0 };
  for (let round = 0; round < 200; round++) {
    const count = 2 + random.below(10);
    const lines = Array.from({ length: count }, (_, n) => {
      const moves = Array.from({ length: random.below(3) }, () => `s_mov_b32 s${random.below(6)}, s${random.below(6)}`);
      const to = `b${random.below(count)}`;
      const ends = [`s_cbranch_scc1 ${to}`, `s_cbranch_scc0 ${to}`, `s_branch ${to}`, "s_nop 0", "s_endpgm"];
      return [`b${n}:`, ...moves, random.below(20) === 0 ? "s_trap 2" : ends[random.below(5)]].join("\n");
    });
    const instructions = await instructionsOf(`${lines.join("\n")}\ns_endpgm`);
    for (let n = 0; n < 20; n++) {
      const [instruction, sgpr] = [instructions[random.below(instructions.length)], random.below(6)];
      const isLive = instruction.isLiveAfter(sgpr);
      assert.equal(isLive, instruction.liveAfter().sgprs.includes(sgpr));
      answers[isLive]++;
    }
  }
  assert.ok(answers.true > 500 && answers.false > 500);
});
