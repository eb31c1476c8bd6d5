/**
 * Checks the tables of hazards against compiled code: `deno task hazards FOLDER... [--sample N] [--seed N] [--verbose]`.
 * For each folder it explains every error that `check` finds, and takes out a sample of the waits and gaps. The status
 * is 1 if there is a false alarm, a miss, or a finding that `--fix` leaves.
 *
 * @module
 */

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { entryOf } from "../../../lib/support/cached.ts";
import { Random } from "../../../lib/support/random.ts";
import { explainErrors, FALSE_ALARM } from "./false_alarms.ts";
import { mnemonicOf } from "./oracle.ts";
import { Mutator, Verdict } from "./mutation.ts";

const FAILURES: readonly string[] = [FALSE_ALARM, Verdict.Missed, Verdict.Unmended];

const { values, positionals: folders } = parseArgs({
  allowPositionals: true,
  options: {
    sample: { type: "string", default: "500" },
    seed: { type: "string", default: "0" },
    verbose: { type: "boolean" },
  },
});
const [sample, seed] = [Number(values.sample), Number(values.seed)];
if (folders.length === 0 || ![sample, seed].every(Number.isInteger)) {
  console.error("Usage: deno task hazards FOLDER... [--sample N] [--seed N] [--verbose]");
  Deno.exit(2);
}

/** By verdict, how often each kind of thing got it. */
class Tally {
  readonly #counts = new Map<string, Map<string, number>>();

  add(verdict: string, kind: string, place: string): void {
    const kinds = entryOf(this.#counts, verdict, () => new Map());
    kinds.set(kind, (kinds.get(kind) ?? 0) + 1);
    if (FAILURES.includes(verdict)) Deno.exitCode = 1;
    if (FAILURES.includes(verdict) || values.verbose) console.log(`  ${verdict}: ${place}`);
  }

  print(title: string): void {
    console.log(title);
    for (const [verdict, kinds] of [...this.#counts].sort()) {
      const total = [...kinds.values()].reduce((sum, count) => sum + count);
      const parts = [...kinds].sort(([, a], [, b]) => b - a).map(([kind, count]) => `${kind} ${count}`);
      console.log(`${String(total).padStart(7)}  ${verdict} (${parts.join(", ")})`);
    }
  }
}

for (const folder of folders) {
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".co"))
    .sort().map((name) => join(folder, name));
  const errors = new Tally();
  for (const path of paths) {
    for (const { finding: { rule, address, instruction }, verdict } of explainErrors(Deno.readFileSync(path))) {
      errors.add(verdict, rule, `${path}:0x${address.toString(16)} ${instruction} [${rule}]`);
    }
  }
  errors.print(`${folder}: the errors in ${paths.length} objects`);

  // Objects are drawn first, so that a few large ones do not make up the sample.
  const [random, outcomes] = [new Random(seed), new Tally()];
  const pools = sample === 0 ? [] : paths.map((path) => {
    const mutator = new Mutator(Deno.readFileSync(path));
    return { path, mutator, sites: [...mutator.sites] };
  });
  let count = 0;
  for (; count < sample && pools.some(({ sites }) => sites.length > 0); count++) {
    const { path, mutator, sites } = random.pick(pools.filter(({ sites }) => sites.length > 0));
    const { verdict, removed, address, detail } = await mutator.takeOut(sites.splice(random.below(sites.length), 1)[0]);
    const kind = verdict === Verdict.Found || verdict === Verdict.FoundUnderAll
      ? detail.split(",")[0]
      : mnemonicOf(removed);
    outcomes.add(verdict, kind, `${path}:0x${address.toString(16)} ${removed}: ${detail}`);
  }
  outcomes.print(`${folder}: ${count} waits and gaps taken out`);
}
