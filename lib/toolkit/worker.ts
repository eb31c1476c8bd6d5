/**
 * A worker thread.
 *
 * @module
 */

import { FixingPlans, type FixSettings } from "../batch/fixing_plans.ts";
import { serveJobs } from "../batch/worker.ts";
import { loadPlans } from "./plans.ts";
import type { ProfileSettings } from "./profile_recipe.ts";

serveJobs(async (options) => {
  if ("fixes" in options) return new FixingPlans(options as FixSettings);
  if (!("counters" in options)) return await loadPlans(options);
  return await loadPlans((await import("./profile_recipe.ts")).profilingOptions(options as ProfileSettings));
});
