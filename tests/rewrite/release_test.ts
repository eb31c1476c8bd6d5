import assert from "node:assert/strict";
import { widened } from "../../lib/support/release.ts";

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
