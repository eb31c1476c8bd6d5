/**
 * A worker thread.
 *
 * @module
 */

import { FixingPlans, type FixSettings } from "../batch/fixing_plans.ts";
import { serveJobs } from "../batch/worker.ts";
import { loadPlans } from "./plans.ts";

serveJobs(async (options) => "fixes" in options ? new FixingPlans(options as FixSettings) : await loadPlans(options));
