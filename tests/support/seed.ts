/**
 * Lets a loop run the fuzz tests over other inputs. `docs/development.md` says how.
 *
 * @module
 */

export const FUZZ_SEED = Number(Deno.env.get("HOTSWAP_FUZZ_SEED") ?? 1);

/** Counts up to `rounds`, and on for as long as HOTSWAP_FUZZ_SECONDS says. */
export function* fuzzRounds(rounds) {
  const end = performance.now() + 1000 * Number(Deno.env.get("HOTSWAP_FUZZ_SECONDS") ?? 0);
  for (let round = 0; round < rounds || performance.now() < end; round++) yield round;
}
