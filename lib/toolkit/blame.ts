/**
 * Finds the user's own lines in a stack trace.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";

/** By the number in a module's source URL, its path as the user gave it. */
const paths: string[] = [];

/** A name for a user's module that a stack trace keeps, and that nothing else has. */
export function sourceUrlFor(path: string): string {
  return `hotswap-module-${paths.push(path) - 1}`;
}

/** `script.ts:12: TypeError: ...`, then one line for each call that led there in the user's own files. */
export function describeThrown(error: unknown): string {
  if (!(error instanceof Error)) return printable(`the value ${String(error)} was thrown`);
  const places = [...error.stack?.matchAll(/^ +at .*hotswap-module-(\d+)\D*?:(\d+):\d+\)?$/gm) ?? []]
    .map(([, module, line]) => `${paths[Number(module)]}:${line}`);
  const text = error instanceof InputError ? error.message : `${error.name}: ${error.message}`;
  const [first, ...callers] = new Set(places);
  const lines = [first === undefined ? text : `${first}: ${text}`, ...callers.map((place) => `  called from ${place}`)];
  return lines.join("\n").split("\n").map(printable).join("\n");
}
