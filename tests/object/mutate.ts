import { InputError } from "../../lib/support/errors.ts";
import { FUZZ_SEED } from "../support/seed.ts";

const EDGES = [0, 1, 0x7f, 0xff, 0xffff, 0x7fffffff, 0xffffffff];

/** Seconds to fuzz for, in place of the short fixed run. */
const SECONDS = Number(Deno.env.get("HOTSWAP_FUZZ_SECONDS") ?? 0);

function mutate(seed, random) {
  const bytes = seed.slice(0, random(10) === 0 ? random(seed.length) : seed.length);
  const view = new DataView(bytes.buffer);
  for (let left = bytes.length < 8 ? 0 : 1 + random(3); left > 0; left--) {
    // Headers and tables are at the two ends.
    const span = Math.min(bytes.length - 4, [64, 1500, Infinity][random(3)]);
    const at = random(2) ? random(span) : bytes.length - 4 - random(span);
    const word = at & ~3;
    const kind = random(5);
    if (kind === 0) bytes[at] ^= 1 << random(8);
    else if (kind === 1) bytes[at] = random(256);
    else if (kind === 2) view.setUint32(word, EDGES[random(EDGES.length)], true);
    else if (kind === 3) view.setUint32(word, view.getUint32(word, true) + 4 * (random(17) - 8), true);
    else view.setUint32(word, view.getUint32(random(bytes.length - 4) & ~3, true), true);
  }
  return bytes;
}

/** Runs `check` on damaged copies of `seeds`. It may throw only a one-line `InputError`. Returns how often it did. */
export async function fuzz(seeds, runs, check) {
  let state = FUZZ_SEED;
  const random = (limit) => {
    state ^= state << 13, state ^= state >>> 17, state ^= state << 5;
    return (state >>> 0) % limit;
  };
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
