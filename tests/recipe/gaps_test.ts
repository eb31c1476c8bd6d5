/** The matcher and the verifier each have a list of what nothing may move past. */

import assert from "node:assert/strict";
import { decodedWords, Flow } from "../../lib/isa/types.ts";
import { findTarget } from "../../lib/target/targets.ts";
import { rewrite } from "../../mod.ts";
import { buildProgram } from "../support/program.ts";
import { MACHINES, nameOf, recipeOf } from "./sequence_support.ts";

/** One for each role, and one for each set of traits. */
function kindsOfOpcode(isa) {
  const opcodes = Array.from({ length: isa.opcodeCount - 1 }, (_, n) => isa.opcode(n + 1));
  return [...new Map(opcodes.map((opcode) => [`${opcode.role} ${opcode.traits}`, opcode])).values()]
    .filter(({ flow }) => flow === Flow.Next);
}

const SEQUENCE = ["s_brev_b32 s40, s41", "s_brev_b32 s42, s43"];

/** Moves the first of the sequence down to the second, without asking the matcher. */
const FORCED = {
  matches: ({ name }) => name === "s_brev_b32",
  plan: (sites) => [{ kind: "edit", site: sites.at(-1), absorbs: [sites[0]], replace: SEQUENCE.join("\n") }],
};

for (const machine of [MACHINES[0], MACHINES[1], MACHINES[5]]) {
  Deno.test(`the matcher and the verifier agree on what may lie in a gap, on ${nameOf(machine)}`, async () => {
    const { isa } = findTarget(machine.processor, machine.waveSize);
    const recipe = recipeOf(machine, { p: { sequence: SEQUENCE, refuse: "it matches" } });
    const verdicts = new Set();
    for (const { name, template } of kindsOfOpcode(isa)) {
      const words = Uint32Array.of(...template, 0, 0, 0, 0);
      const gap = [...words.subarray(0, decodedWords(isa.decode(words, 0, words.length)))].map((word) =>
        `.long ${word}`
      );
      const text = [".kernel k vgprs=64 sgprs=48", SEQUENCE[0], ...gap, SEQUENCE[1], "s_endpgm"].join("\n");
      const source = buildProgram(text, {}, machine);
      const reasons = async (define) =>
        (await rewrite(source, { recipe: { ...recipe, define } })).refusals.map(({ reason }) => reason).join();
      const matches = /it matches/.test(await reasons(recipe.define));
      const objection = await reasons({ p: FORCED });
      assert.equal(objection === "", matches, `${name}: ${objection}`);
      verdicts.add(matches);
    }
    assert.equal(verdicts.size, 2);
  });
}
