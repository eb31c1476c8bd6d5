/**
 * How badly a file or a run went.
 *
 * @module
 */

const SEVERITIES = ["done", "failed", "badInput", "bug"] as const;

/** `failed`: an object was refused, a check found an error, or code could not be opened. */
export type Severity = typeof SEVERITIES[number];

export function worseOf(a: Severity, b: Severity): Severity {
  return SEVERITIES.indexOf(a) < SEVERITIES.indexOf(b) ? b : a;
}
