import assert from "node:assert/strict";
import { cdna } from "../../lib/isa/gfx9/cdna.ts";
import { decodedWords, UNDECODABLE } from "../../lib/isa/types.ts";
import { Random } from "../../lib/support/random.ts";
import { check, fix, inspect, profile } from "../../mod.ts";
import { listingOf, patchText } from "../patch/support.ts";
import { buildProgram } from "../support/program.ts";
import { FUZZ_SEED, fuzzRounds } from "../support/seed.ts";

/** Few whole kernels would decode if their words were not picked. One instruction in a hundred is not. */
function randomInstruction(isa, random) {
  for (const isPicked = random.below(100) > 0;;) {
    // Sparse bits make for low register numbers, and for few modifiers.
    const words = Uint32Array.from({ length: 4 }, () => random.word() & (random.word() | 0xffff0000));
    const decoded = isa.decode(words, 0, 4);
    if (decoded !== UNDECODABLE) return [...words.subarray(0, decodedWords(decoded))];
    if (!isPicked) return [words[0]];
  }
}

Deno.test("CDNA: a kernel of random words is listed, checked and rewritten, or refused, without a fault", async () => {
  const random = new Random(FUZZ_SEED);
  const outcomes = new Set();
  for (const round of fuzzRounds(150)) {
    const processor = random.pick(["gfx90a", "gfx942", "gfx950"]);
    const words = Array.from({ length: 1 + random.below(12) }, () => randomInstruction(cdna(processor), random)).flat();
    const text = `.words ${words.join(" ")}\ns_endpgm`;
    const bytes = buildProgram(text, { vgprs: 512, accum: 256, sgprs: 102 }, { processor, waveSize: 64 });
    try {
      inspect(bytes);
      await check(bytes, { all: true });
      // A branch that leaves the code has no label, and an invalid field no syntax.
      const patched = await patchText(bytes, await listingOf(bytes))
        .catch((error) => assert.match(error.message, /^k\.s:\d+:\d+: /));
      if (patched?.bytes !== undefined) assert.deepEqual(patched.bytes, bytes);
      for (const { status } of [await fix(bytes, { all: true }), await profile(bytes)]) outcomes.add(status);
    } catch (error) {
      throw new Error(`Round ${round}, on ${processor}:\n${text}`, { cause: error });
    }
  }
  assert.ok(outcomes.has("rewritten") && outcomes.has("refused"));
});
