import assert from "node:assert/strict";
import { bankModes } from "../../lib/analysis/banks.ts";
import { decodeObject } from "../../lib/analysis/decode.ts";
import { perProgram } from "../../lib/analysis/program.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { rewrite } from "../../mod.ts";
import { widened } from "../../lib/support/release.ts";
import { buildProgram } from "../support/program.ts";

Deno.test("widened() keeps the values, and leaves a large array unusable only if it may release it", () => {
  const source = Uint32Array.from({ length: 1 << 20 }, (_, n) => n);
  let array = widened(source, source.length + 1, false);
  for (const length of [source.length + 2, 3 * source.length]) {
    const old = array;
    array = widened(old, length, true);
    assert.deepEqual([old.length, array.length], [0, length]);
    assert.deepEqual(array.subarray(0, 1 << 20), source);
  }
});

Deno.test("a large program's analyses are freed on request, and made again when they are next asked for", () => {
  const { program } = decodeObject(readCodeObject(buildProgram("s_set_vgpr_msb 1\ns_endpgm")));
  const large = perProgram(({ attachments }) => attachments[attachments.push(new Uint8Array(4 << 20)) - 1]);
  const [modes, first] = [bankModes(program), large(program)];
  program.forgetLargeAnalyses();
  assert.deepEqual([first.length, large(program).length], [0, 4 << 20]);
  assert.notEqual(bankModes(program), modes);
  assert.deepEqual([...bankModes(program)], [0, 1]);
});

Deno.test("a pass's searches of the object leave nothing behind in the program", async () => {
  const counts = [];
  const plan = (sites, { object }) =>
    sites.flatMap(({ program }) => {
      assert.equal(object.find(({ name }) => name === "s_sleep").length, 3);
      counts.push(program.analyses.size);
      return [];
    });
  const define = { search: { matches: ({ name }) => name === "s_sleep", plan } };
  await rewrite(buildProgram(".repeat 3, s_sleep 1\ns_endpgm"), { recipe: { version: 1, passes: "search", define } });
  assert.deepEqual(counts, Array(3).fill(counts[0]));
});
