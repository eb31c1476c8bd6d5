import assert from "node:assert/strict";
import { bankModes } from "../../lib/analysis/banks.ts";
import { decodeObject } from "../../lib/analysis/decode.ts";
import { perProgram } from "../../lib/analysis/program.ts";
import { readCodeObject } from "../../lib/object/read.ts";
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
