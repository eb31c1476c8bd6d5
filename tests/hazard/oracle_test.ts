/** LLVM judges the tables of hazards. `HOTSWAP_PROBES` and `HOTSWAP_SEED` choose how many probes, and which. */

import assert from "node:assert/strict";
import { isaFor } from "../../lib/isa/processors.ts";
import { Random } from "../../lib/support/random.ts";
import { machineName, MACHINES } from "../../scripts/dev/hazards/machines.ts";
import { DIFFERENCES, explains, EXTRA_RULES, unexplained } from "./differences.ts";
import { describe, disagreement, judged, oracleTest, ourMends } from "./oracle_compare.ts";
import { Probes } from "./oracle_probes.ts";

const COUNT = Number(Deno.env.get("HOTSWAP_PROBES") ?? 800);
const SEED = Number(Deno.env.get("HOTSWAP_SEED") ?? 0);
const BATCH = 4000;
const EXTRA_NAMES = EXTRA_RULES.map(({ rule }) => rule);

const probesFor = ({ processor, waveSize }) => new Probes(isaFor(processor, waveSize), new Random(SEED));

/** For each probe, where we differ from LLVM without the rules in `skip`, if we do. */
function compare(machine, probes, skip) {
  const mends = ourMends(machine, probes)({ all: true, stepping: "a0", skip });
  return probes.map((probe, n) => disagreement(machine, probe, mends[n]));
}

const unlisted = (machine, probes, skip) =>
  compare(machine, probes, skip).flatMap((found) => found && unexplained(found) || []);

for (const machine of MACHINES) {
  oracleTest(`on ${machineName(machine)}, we ask for the waits and gaps that LLVM's passes add`, () => {
    const generator = probesFor(machine);
    for (let done = 0; done < COUNT; done += BATCH) {
      const count = Math.min(BATCH, COUNT - done);
      const probes = judged(machine, Array.from({ length: count }, () => generator.next()));
      assert.ok(probes.length > 0.98 * count, "LLVM reads nearly every probe");
      assert.ok(probes.filter(({ llvm }) => llvm.size > 0).length > 0.05 * count, "LLVM pads many of them");
      assert.equal(unlisted(machine, probes, EXTRA_NAMES).map(describe).join("\n\n"), "");
      assert.notDeepEqual(unlisted(machine, probes, [...EXTRA_NAMES, "load-result"]), [], "a missing rule shows");
    }
  });

  oracleTest(`on ${machineName(machine)}, each listed difference from LLVM still occurs`, () => {
    const [extras, differences] = [EXTRA_RULES, DIFFERENCES].map((list) => list.filter(({ on }) => on(machine)));
    const generator = probesFor(machine);
    const probes = judged(machine, [...extras, ...differences].map(({ example }) => generator.written(example)));
    assert.equal(probes.length, extras.length + differences.length);
    const gone = extras.filter(({ rule }, n) => {
      const [mends] = ourMends(machine, [probes[n]])({ all: true, stepping: "a0", rules: [rule] });
      const [without] = compare(machine, [probes[n]], EXTRA_NAMES);
      return !mends.some(({ rules }) => rules.includes(rule)) || (without && unexplained(without));
    });
    const found = compare(machine, probes.slice(extras.length), EXTRA_NAMES);
    gone.push(...differences.filter((each, n) => !found[n] || !explains(each, found[n]) || unexplained(found[n])));
    assert.deepEqual(gone.map(({ rule, reason }) => rule ?? reason), []);
  });
}
