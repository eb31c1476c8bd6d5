import assert from "node:assert/strict";
import { readCodeObject, sectionWords } from "../../lib/object/read.ts";
import { scaleSrc2 } from "../../lib/passes/gfx1250/scale_src2.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { buildProgram } from "../support/program.ts";

const FIELD = 0x1ffn << 50n;

function codeOf(bytes) {
  const object = readCodeObject(bytes);
  assert.equal(object.codeSections.length, 1, "the edit is made in place");
  return sectionWords(object, object.codeSections[0]);
}

async function rewritten(words) {
  const source = buildProgram(`v_nop\n.long ${words.join(", ")}\ns_endpgm`);
  const { bytes } = await rewriteObject(source, uniformPlan([scaleSrc2]));
  return { before: codeOf(source).subarray(1), after: codeOf(bytes).subarray(1) };
}

Deno.test("scale-src2 changes bits 58:50 of the prefix, and no other bit", async () => {
  for (const prefix of [0xcc356b00, 0xcc3a6b00]) {
    for (const body of [0xcc336480, 0xcc884480]) {
      for (const held of [0n, 0x1ffn, 0x100n]) {
        // The bits on both sides of the field are set, to show a mask that is too wide.
        const others = 0x68020f06n << 32n | BigInt(prefix);
        const { before, after } = await rewritten([prefix, (others | held << 50n) >> 32n, body, 0x8602a93c]);
        assert.equal(BigInt(after[1]) << 32n | BigInt(after[0]), others & ~FIELD | 0x100n << 50n);
        assert.deepEqual(after.subarray(2), before.subarray(2));
      }
    }
  }
});

Deno.test("scale-src2 leaves plain WMMAs alone, whose bits 58:50 are matrix C", async () => {
  for (const body of [0xcc330008, 0xcc620008, 0xcc800008, 0xcc884080]) {
    const { before, after } = await rewritten([body, 0x1a028128]);
    assert.deepEqual(after, before);
  }
});
