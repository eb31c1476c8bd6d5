/**
 * Runs a user's script.
 *
 * @module
 */

import type { Severity } from "../batch/severity.ts";
import { InputError, InternalError } from "../support/errors.ts";
import { describeThrown } from "./blame.ts";
import { host } from "./host.ts";

export interface ScriptResult {
  /** What the script's function returned. */
  readonly value?: unknown;
  /** If it threw, or could not be loaded. The message names the script's own file and line. */
  readonly failure?: { readonly severity: Severity; readonly message: string };
}

/** Loads a file of TypeScript or JavaScript, and calls its default export with the toolkit and `args`. */
export async function runScript(path: string, args: readonly string[] = []): Promise<ScriptResult> {
  const [{ ModuleLoader }, toolkit] = await Promise.all([import("./modules.ts"), host.current!.toolkit()]);
  try {
    const { default: script } = (await new ModuleLoader().load(path)).exports;
    if (typeof script !== "function") {
      throw new InputError(`${path}: a script is: export default async (hotswap, args) => { ... }`);
    }
    return { value: await script(toolkit, [...args]) };
  } catch (error) {
    // Its reader has left, as `head` does.
    if (error instanceof Deno.errors.BrokenPipe) return {};
    const severity = error instanceof InternalError ? "bug" : error instanceof InputError ? "badInput" : "failed";
    return { failure: { severity, message: describeThrown(error) } };
  }
}
