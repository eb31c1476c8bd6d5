import assert from "node:assert/strict";
import { Random } from "../../lib/support/random.ts";
import { verify } from "../../mod.ts";
import { casesWithout, runCase } from "../../scripts/dev/kernel_cases/catalogue.ts";
import { FUZZ_SEED } from "../support/seed.ts";
import { testWith } from "../support/tools.ts";
import { EDIT_NAMES, editAtRandom } from "./random_edits.ts";
import { compile, listingOf, patchText, replaced } from "./support.ts";

const ROUNDS = Number(Deno.env.get("HOTSWAP_PATCH_ROUNDS") ?? 2);
const SOURCES = ["control", "lds", "calls", "data", "launch"];
const MACHINES = [["gfx1250", 32], ["gfx1200", 32], ["gfx1201", 32], ["gfx1201", 64]].concat(
  ["gfx90a", "gfx942", "gfx950"].map((processor) => [processor, 64]),
);

const casesOf = (name) => casesWithout("gfx1250-only", "large").filter(({ source }) => source.split(".")[0] === name);
const errorsOf = ({ hazards }) => hazards.filter(({ severity }) => severity === "error").map(({ rule }) => rule);

for (const [processor, waveSize] of MACHINES) {
  testWith("clang-22", "lld-22", "libclc-22")(
    `random edits that keep the meaning keep the results on ${processor} in waves of ${waveSize}`,
    async () => {
      const counts = {};
      const count = (key, more = 1) => counts[key] = (counts[key] ?? 0) + more;
      for (const name of SOURCES) {
        const cases = casesOf(name);
        const compiled = await compile(cases[0].source, { processor, waveSize });
        for (let round = 0; round < ROUNDS; round++) {
          const random = new Random(FUZZ_SEED * 1000 + round);
          let source = compiled;
          // The second patch is of the first one's output.
          for (const placement of round % 2 === 0 ? ["auto", "trampoline"] : ["trampoline", "auto"]) {
            const where = `${name}, round ${round}, ${placement}`;
            const { text, made } = editAtRandom(source, await listingOf(source), random, { sparseness: 2 });
            if (made.length === 0) continue;
            const { bytes, refusals, additions } = await patchText(source, text, { placement });
            assert.deepEqual(refusals.slice(0, 2), [], where);
            for (const testCase of cases) {
              const result = runCase(bytes, testCase);
              assert.deepEqual([result.failure, errorsOf(result)], [undefined, []], where);
            }
            assert.deepEqual((await verify(source, bytes, { execute: false })).violations, [], where);
            for (const edit of made) count(edit);
            count("added waits", additions.filter(({ kind }) => kind === "wait").length);
            count("objects");
            count("launches", cases.length);
            source = bytes;
          }
        }
      }
      if (Deno.env.has("HOTSWAP_PATCH_ROUNDS")) console.log(counts);
      assert.deepEqual([...EDIT_NAMES, "added waits"].filter((name) => !counts[name]), [], "each kind of edit is made");
    },
  );
}

Deno.test("an edit that changes the meaning fails the same comparison", async () => {
  const testCase = casesOf("launch").find(({ kernel }) => kernel === "saxpy");
  const path = "fixtures/kernels/launch.O2.co";
  const { bytes } = await patchText(path, replaced(await listingOf(path), "v_fmac_f32_e32", "v_mul_f32"));
  assert.match(runCase(bytes, testCase).failure, /saxpy: argument \d, element \d+ is/);
});
