/** `check` notices a wait or a gap that is taken out of compiled code, and `--fix` restores the kernel. */

import assert from "node:assert/strict";
import { basename } from "node:path";
import { Random } from "../../lib/support/random.ts";
import { machineName } from "../../scripts/dev/hazards/machines.ts";
import { Mutator, Verdict } from "../../scripts/dev/hazards/mutation.ts";
import { casesIn, casesWithout, KERNEL_OBJECTS, runCase } from "../../scripts/dev/kernel_cases/catalogue.ts";
import { BUILD_MACHINES, compiledFor } from "./oracle_builds.ts";
import { oracleTest } from "./oracle_compare.ts";

const SEED = Number(Deno.env.get("HOTSWAP_SEED") ?? 0);
const PER_OBJECT = 6;

/** `objects` has `{ name, bytes, cases }`. */
async function mutate(objects) {
  const random = new Random(SEED);
  let found = 0;
  for (const { name, bytes, cases } of objects) {
    const mutator = new Mutator(bytes);
    for (let n = 0; n < PER_OBJECT; n++) {
      const { verdict, removed, address, detail, fixed } = await mutator.takeOut(random.pick(mutator.sites));
      const place = `${name}: ${removed} at 0x${address.toString(16)}: ${detail}`;
      assert.ok(verdict !== Verdict.Missed && verdict !== Verdict.Unmended, `${verdict}: ${place}`);
      if (fixed === undefined) continue;
      found++;
      for (const testCase of cases) assert.equal(runCase(fixed, testCase).failure, undefined, place);
    }
  }
  assert.ok(found > objects.length * PER_OBJECT / 3, `only ${found} were found`);
}

oracleTest("what is taken out of the fixtures is found, and the mended kernels give the right results", () =>
  mutate(
    KERNEL_OBJECTS.filter((path) => /\/(lds|float|calls|atomics|matrix|private|integer)\.O2\.co$/.test(path))
      .map((path) => ({ name: basename(path), bytes: Deno.readFileSync(path), cases: casesIn(path) })),
  ));

for (const machine of BUILD_MACHINES.filter(({ processor, isExpert }) => processor !== "gfx1250" || isExpert)) {
  oracleTest(`what is taken out of the fixtures built for ${machineName(machine)} is found and mended`, async () => {
    const objects = await compiledFor(machine, ["lds.cl", "float.cl", "control.cl"]);
    const cases = casesWithout("gfx1250-only", "large");
    await mutate(objects.map(({ source, bytes }) => ({
      name: source,
      bytes,
      cases: cases.filter((each) => each.source === source),
    })));
  });
}
