import assert from "node:assert/strict";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { cached } from "../../lib/support/cached.ts";
import { loadPlans, rewrite } from "../../mod.ts";
import { resultOf } from "../support/crowded.ts";
import { GFX1250 } from "../support/program.ts";
import { CDNA_RECIPE, randomCdnaProgram } from "../support/random_cdna_program.ts";
import { CHOICES, randomProgram, RDNA4_RECIPE } from "../support/random_program.ts";

const PROGRAMS = Number(Deno.env.get("HOTSWAP_PROGRAMS") ?? 40);
const FIRST_SEED = Number(Deno.env.get("HOTSWAP_SEED") ?? 0);

/** Rewrites each program in every way, and runs the results. `isExcused` says which refusals may come. */
async function compareRewrites({ machine, recipe, steppings: [before, after], isExcused, placements }) {
  const seen = {};
  const count = (key) => seen[key] = (seen[key] ?? 0) + 1;
  for (let seed = FIRST_SEED; seed < FIRST_SEED + PROGRAMS; seed++) {
    const source = randomProgram(seed, machine);
    const expected = resultOf(source, before);
    for (const choices of CHOICES) {
      try {
        const { bytes, sites, refusals } = await rewrite(source, { recipe, ...choices });
        if (bytes === undefined) {
          assert.deepEqual(refusals.filter((refusal) => !isExcused(refusal, choices)), []);
          count("refused");
          continue;
        }
        assert.deepEqual(resultOf(bytes, after), expected);
        assert.equal((await rewrite(bytes, { recipe, ...choices })).status, "unchanged", "a second rewrite");
        count("rewritten");
        for (const { placement } of sites) count(placement);
      } catch (cause) {
        throw new Error(`Seed ${seed} under ${JSON.stringify(choices)}`, { cause });
      }
    }
  }
  if (Deno.env.has("HOTSWAP_PROGRAMS")) console.log(seen);
  for (const placement of placements) assert.ok(seen[placement] > 0, `some site is placed by ${placement}`);
}

const placements = ["relocated", "padding", "near-pool", "set-pc", "gateway", "islands"];

/** Only set-pc has no way out when no pair is dead. */
const lacksJumpRegisters = ({ code }, { farJump }) => farJump === "set-pc" && code === "no-scratch-sgpr";

Deno.test("random programs store the same on A0 after a rewrite as on B0 before it", () =>
  compareRewrites({ machine: GFX1250, steppings: ["b0", "a0"], isExcused: lacksJumpRegisters, placements }));

for (const waveSize of [32, 64]) {
  Deno.test(`random programs for gfx1201 in waves of ${waveSize} store the same after a rewrite`, () =>
    compareRewrites({
      machine: { processor: "gfx1201", waveSize },
      recipe: RDNA4_RECIPE,
      steppings: [],
      isExcused: (refusal, choices) =>
        lacksJumpRegisters(refusal, choices) || refusal.code === "no-scratch-sgpr" && refusal.pass === "through-pair",
      placements,
    }));
}

Deno.test("random CDNA programs store the same after a rewrite", async () => {
  const seen = {};
  const count = (key) => seen[key] = (seen[key] ?? 0) + 1;
  const planFor = cached(async (choices) =>
    (await loadPlans({ recipe: CDNA_RECIPE, ...choices })).planFor({ path: "" })
  );
  // Each is rewritten in one way only, so it takes more of them.
  const programs = Deno.env.has("HOTSWAP_PROGRAMS") ? PROGRAMS : 3 * PROGRAMS;
  for (let seed = FIRST_SEED; seed < FIRST_SEED + programs; seed++) {
    const { source, processor, choices } = randomCdnaProgram(seed);
    try {
      const { bytes, sites, refusals } = await rewriteObject(source, await planFor(choices));
      if (bytes === undefined) {
        const isExcused = ({ code, reason }) =>
          code === "no-scratch-sgpr" || (code === "no-scratch-vgpr" && processor === "gfx90a") ||
          (code === "no-route" && choices.farJump === "set-pc" && /no room nearby/.test(reason));
        assert.deepEqual(refusals.filter((refusal) => !isExcused(refusal)), []);
        count(`refused ${refusals[0].code}`);
        continue;
      }
      assert.deepEqual(resultOf(bytes), resultOf(source));
      count("rewritten");
      for (const { placement, borrowed } of sites) {
        count(placement);
        for (const { registers, source } of borrowed) {
          count(`${registers[0] === "v" && !registers.startsWith("vcc") ? "VGPR" : "SGPR"} ${source}`);
        }
      }
    } catch (cause) {
      throw new Error(`Seed ${seed} for ${processor} under ${JSON.stringify(choices)}`, { cause });
    }
  }
  if (Deno.env.has("HOTSWAP_PROGRAMS")) console.log(seen);
  const loans = ["SGPR watermark", "SGPR dead", "VGPR dead", "VGPR growth", "VGPR parked", "VGPR spill"];
  for (const key of ["relocated", "near-pool", "set-pc", "islands", ...loans]) assert.ok(seen[key] > 0, key);
});
