import assert from "node:assert/strict";
import fc from "fast-check";
import { narrow } from "../../lib/bisect/narrow.ts";

const LEVELS = [(n) => n >> 6, (n) => n >> 3, (n) => n];
const upTo = (count) => Array.from({ length: count }, (_, n) => n);
const ascending = (items) => items.toSorted((a, b) => a - b);

function failsWith(causes, isSkipped = () => false) {
  const test = (chosen) => {
    test.calls++;
    return Promise.resolve(isSkipped(chosen) ? "skip" : causes.every((n) => chosen.includes(n)) ? "fail" : "pass");
  };
  test.calls = 0;
  return test;
}

const causesAmong = (count, most) => fc.uniqueArray(fc.nat(count - 1), { minLength: 1, maxLength: most });

Deno.test("narrow() finds exactly the one, two or three items that a failure needs", async () => {
  await fc.assert(
    fc.asyncProperty(causesAmong(500, 3), async (causes) => {
      const test = failsWith(causes);
      const { needed, isExact, others } = await narrow(upTo(500), LEVELS, test);
      assert.deepEqual([ascending(needed), isExact, others], [ascending(causes), true, []]);
      assert.ok(test.calls <= 15 * causes.length, `${test.calls} tests`);
    }),
    { seed: 1, numRuns: 200 },
  );
});

Deno.test("narrow() ends with a set that still fails, whatever is skipped", async () => {
  await fc.assert(
    fc.asyncProperty(causesAmong(200, 6), fc.nat(6), async (causes, rarity) => {
      const isSkipped = (chosen) => chosen.reduce((sum, n) => sum + n * n, 0) % (rarity + 1) === 0;
      const { needed, others } = await narrow(upTo(200), LEVELS, failsWith(causes, isSkipped));
      assert.ok(causes.every((n) => needed.includes(n) || others.includes(n)));
    }),
    { seed: 2, numRuns: 200 },
  );
});

Deno.test("narrow() goes round cuts that cannot be tested, and says when it cannot", async () => {
  const around = await narrow(upTo(64), [(n) => n], failsWith([5], ({ length }) => length >= 24 && length <= 40));
  assert.deepEqual([around.needed, around.isExact], [[5], true]);
  const glued = await narrow(
    upTo(64),
    [(n) => n],
    failsWith([5], (chosen) => chosen.includes(5) !== chosen.includes(6)),
  );
  assert.deepEqual([glued.needed, glued.isExact], [[5, 6], false]);
});

Deno.test("narrow() stops early where a failure needs everything", async () => {
  const test = failsWith(upTo(1000));
  const { needed, others } = await narrow(upTo(1000), [(n) => n], test);
  assert.deepEqual([needed.length, others.length], [3, 997]);
  assert.ok(test.calls < 40);
});
