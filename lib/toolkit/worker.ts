/**
 * A worker thread.
 *
 * @module
 */

import { serveJobs } from "../batch/worker.ts";
import { loadPlans } from "./plans.ts";

serveJobs(loadPlans);
