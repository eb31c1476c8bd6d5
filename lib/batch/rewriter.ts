/**
 * Gets an object's result by the cheapest way: from an identical object of this run, from the cache, or by rewriting it.
 *
 * @module
 */

import type { Place } from "../container/place.ts";
import type { Plans } from "../recipe/plans.ts";
import type { Plan } from "../rewrite/plan.ts";
import { once } from "../support/cached.ts";
import { sha256 } from "../support/hash.ts";
import { buildId } from "./build_id.ts";
import type { Cache } from "./cache.ts";
import type { JobSettings, ObjectResult } from "./object_job.ts";
import { Pool, type PoolSettings } from "./pool.ts";

/** How much of the results is kept for duplicates yet to come. */
const REMEMBERED_BYTES = 256 * 2 ** 20;
const BYTES_PER_SITE = 200;

/** A run that the cache serves never loads the engine. */
const objectJob = once(() => import("./object_job.ts"));

export interface RewriterSettings extends PoolSettings {
  /** From which a worker loads its plans. */
  readonly planOptions: object;
  readonly job: JobSettings;
  readonly deduplicates: boolean;
  readonly cache: Cache | undefined;
}

export class Rewriter {
  /** Objects that needed no rewrite of their own. */
  readonly reused = { duplicates: 0, cached: 0, resumed: 0 };
  readonly #pool: Pool<ObjectResult>;
  /** The one used longest ago comes first. */
  readonly #remembered = new Map<string, { readonly result: Promise<ObjectResult>; size: number }>();
  #rememberedBytes = 0;
  readonly #planKeys = new WeakMap<Plan, Promise<string>>();

  constructor(
    readonly settings: RewriterSettings,
    private readonly plans: Plans,
  ) {
    this.#pool = new Pool(settings);
  }

  /** `mayRepeat` is false for a run's only object. `hash` is that of `bytes`, if the caller has it. */
  async rewrite(bytes: Uint8Array, place: Place, mayRepeat: boolean, hash?: string): Promise<ObjectResult> {
    const plan = this.plans.planFor(place);
    const cache = this.runsScripts ? undefined : this.settings.cache;
    const remembers = mayRepeat && this.settings.deduplicates;
    const { planOptions: options, job: settings } = this.settings;
    const run = (): Promise<ObjectResult> =>
      this.#pool.run({
        bytes,
        order: { kind: "rewrite", options, settings, place, description: plan.description, hash },
        runHere: async () => await (await objectJob()).runObjectJob(bytes, plan, settings, hash),
      }, !mayRepeat);
    if (!remembers && cache === undefined) return run();
    hash ??= await sha256(bytes);
    const key = [hash, await this.planKey(place), this.settings.job.detail].join();
    const make = cache === undefined ? run : () => this.#throughCache(cache, key, bytes.length, run);
    return remembers ? this.#once(key, make) : make();
  }

  /** Whether a pass is a script, whose inputs no key covers, so that no other run's result can stand for this one's. */
  get runsScripts(): boolean {
    return this.plans.runsScripts;
  }

  /** A hash of all but the bytes and the build that decides the result for an object at this place. */
  planKey(place: Place): Promise<string> {
    const plan = this.plans.planFor(place);
    let key = this.#planKeys.get(plan);
    if (key === undefined) {
      const { leftovers, execute } = this.settings.job;
      key = sha256(JSON.stringify([plan.description, plan.skipped, plan.assumesA0, leftovers, execute]));
      this.#planKeys.set(plan, key);
    }
    return key;
  }

  /** About the recipe. A rule that matched nothing is named only if this run `isWhole`, not one shard of several. */
  async warnings(isWhole: boolean): Promise<readonly string[]> {
    const { plans } = this;
    if (!isWhole) return plans.recipe.warnings;
    for (const usage of await this.#pool.usages()) plans.addUsage(usage);
    // No thread looked at a duplicate, but it has the same kernels and rules as an object that one did look at.
    const usage = plans.usage();
    if (usage.asked.length - usage.seen.length === this.reused.duplicates) {
      plans.addUsage({ ...usage, seen: usage.asked });
    }
    return plans.warnings();
  }

  close(): void {
    this.#pool.close();
    this.settings.cache?.close();
  }

  async #throughCache(
    cache: Cache,
    key: string,
    size: number,
    run: () => Promise<ObjectResult>,
  ): Promise<ObjectResult> {
    let isHit = true;
    const result = await cache.obtain(await sha256(`${key},${await buildId()}`), size, () => {
      isHit = false;
      return run();
    });
    if (isHit) this.reused.cached++;
    return result;
  }

  async #once(key: string, make: () => Promise<ObjectResult>): Promise<ObjectResult> {
    const known = this.#remembered.get(key);
    const memory = known ?? { result: make(), size: 0 };
    this.#remembered.delete(key);
    this.#remembered.set(key, memory);
    const result = await memory.result;
    if (known !== undefined) this.reused.duplicates++;
    else {
      const { sites = [], refusals = [], findings = [] } = result.record;
      const places = sites.length + refusals.length + findings.length;
      memory.size = 1024 + (result.bytes?.length ?? 0) + BYTES_PER_SITE * places;
      this.#rememberedBytes += memory.size;
      this.#forgetOldest();
    }
    return result;
  }

  #forgetOldest(): void {
    for (const [key, { size }] of this.#remembered) {
      if (this.#rememberedBytes <= REMEMBERED_BYTES) break;
      // One without a size is still being made.
      if (size > 0) this.#remembered.delete(key);
      this.#rememberedBytes -= size;
    }
  }
}
