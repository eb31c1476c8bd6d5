import { InputError } from "../../lib/support/errors.ts";
import { Random } from "../../lib/support/random.ts";
import { FUZZ_SEED } from "../support/seed.ts";

const EDGES = [0, 1, 0x7f, 0xff, 0xffff, 0x7fffffff, 0xffffffff];

/** Seconds to fuzz for, in place of the short fixed run. */
const SECONDS = Number(Deno.env.get("HOTSWAP_FUZZ_SECONDS") ?? 0);

function mutate(seed, random) {
  const bytes = seed.slice(0, random.below(10) === 0 ? random.below(seed.length) : seed.length);
  const view = new DataView(bytes.buffer);
  for (let left = bytes.length < 8 ? 0 : 1 + random.below(3); left > 0; left--) {
    // Headers and tables are at the two ends.
    const span = Math.min(bytes.length - 4, random.pick([64, 1500, Infinity]));
    const at = random.below(2) ? random.below(span) : bytes.length - 4 - random.below(span);
    const word = at & ~3;
    const kind = random.below(5);
    if (kind === 0) bytes[at] ^= 1 << random.below(8);
    else if (kind === 1) bytes[at] = random.below(256);
    else if (kind === 2) view.setUint32(word, random.pick(EDGES), true);
    else if (kind === 3) view.setUint32(word, view.getUint32(word, true) + 4 * (random.below(17) - 8), true);
    else view.setUint32(word, view.getUint32(random.below(bytes.length - 4) & ~3, true), true);
  }
  return bytes;
}

/** Runs `check` on damaged copies of `seeds`. It may throw only a one-line `InputError`. Returns how often it did. */
export async function fuzz(seeds, runs, check) {
  const random = new Random(FUZZ_SEED);
  const outcomes = { accepted: 0, rejected: 0 };
  const deadline = Date.now() + SECONDS * 1000;
  for (let run = 0; run < runs || Date.now() < deadline; run++) {
    try {
      await check(mutate(seeds[run % seeds.length], random));
      outcomes.accepted++;
    } catch (cause) {
      if (!(cause instanceof InputError) || /\p{Cc}/u.test(cause.message)) {
        throw new Error(`Run ${run} failed`, { cause });
      }
      outcomes.rejected++;
    }
  }
  return outcomes;
}
