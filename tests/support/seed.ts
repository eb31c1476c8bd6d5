/**
 * Lets a loop run the fuzz tests over other inputs. `docs/development.md` has the loop.
 *
 * @module
 */

export const FUZZ_SEED = Number(Deno.env.get("HOTSWAP_FUZZ_SEED") ?? 1);
