/**
 * How a program that loads only some parts of the toolkit, as a command does, makes the rest known.
 *
 * @module
 */

import { VERSION, WORKER_NAME } from "../support/version.ts";
import { type Host, host } from "./host.ts";

export { VERSION };
export type { Host };

/**
 * `mod.ts` calls this itself, and only the first call counts. The module at `url` must make the call as it loads, and
 * do nothing else: worker threads start there.
 */
export function registerHost(given: Host): void {
  if (host.current !== undefined) return;
  host.current = given;
  if (globalThis.name === WORKER_NAME) import("./worker.ts");
}
