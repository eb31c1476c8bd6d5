/**
 * How kernels and functions are named to people, and by them.
 *
 * @module
 */

// @ts-types="@types/picomatch"
import picomatch from "picomatch";
import { demangle, demangledForms } from "./demangle.ts";
import { InputError } from "./errors.ts";
import { expandRange, fitsGlob } from "./glob.ts";
import { counted, printable } from "./text.ts";

interface Named {
  readonly name: string;
}

const NAMES_SHOWN = 8;
/** The most that the library takes, were every letter escaped. */
const LONGEST_GLOB = 1 << 15;

/**
 * The names that a pattern picks, as every `--kernel` does. The pattern is a real name; or else a demangled one, which
 * may lack its parameters, then its template arguments, then its namespaces; or else a glob for any of those.
 *
 * ```ts
 * import { namesMatching } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const names = ["_ZN2ck5scaleIfEEvPT_", "_ZN2ck5scaleIdEEvPT_", "copy"];
 * assert.deepEqual(namesMatching("ck::scale<float>", names), [names[0]]);
 * assert.deepEqual(namesMatching("sca*", names), [names[0], names[1]]);
 * ```
 */
export function namesMatching(pattern: string, names: Iterable<string>): string[] {
  const distinct = new Set(names);
  if (distinct.has(pattern)) return [pattern];
  const spellings = [...distinct].map((name) => [name, ...demangledForms(name)]);
  const having = (test: (form: string) => boolean): string[] =>
    spellings.filter((forms) => forms.some((form) => test(form))).map(([name]) => name);
  const exact = having((form) => form === pattern);
  if (exact.length > 0 || pattern === "" || pattern.length > LONGEST_GLOB) return exact;
  return having(globTest(pattern));
}

function globTest(pattern: string): (name: string) => boolean {
  // The library takes these for a regular expression's, and C++ names are full of them.
  const escaped = pattern.replace(/[()|+]/g, "\\$&");
  const fits = picomatch(escaped, { bash: true, dot: true, nonegate: true, posix: true, expandRange });
  // To turn down a long name, it would try every way to share it among the stars.
  const outline = pattern.replace(/\\./gs, "?").replace(/[[{].*[\]}]/s, "*");
  return (name) => fitsGlob(outline, name) && fits(name);
}

/** The first few, demangled and fit to be shown. */
function listNames(names: readonly string[]): string {
  const shown = names.slice(0, NAMES_SHOWN).map((name) => printable(demangle(name)));
  return [...shown, ...names.length > NAMES_SHOWN ? ["..."] : []].join(", ");
}

/** What to say of a pattern that picks nothing. */
export function noSuchName(noun: string, pattern: string, kernels: readonly Named[]): string {
  const known = listNames(kernels.map(({ name }) => name)) || "no kernel";
  return `No ${noun} is named ${printable(pattern)}: the object has ${known}`;
}

/**
 * The one name that a launch's pattern picks, if there is any.
 *
 * @throws {InputError} If it picks several.
 */
export function nameToLaunch(pattern: string, names: readonly string[]): string | undefined {
  const picked = namesMatching(pattern, names);
  if (picked.length <= 1) return picked[0];
  const found = `${printable(pattern)} matches ${counted(picked.length, "kernel")}`;
  throw new InputError(`A launch is of one kernel, but ${found}: ${listNames(picked)}`);
}

/**
 * The kernel of a launch. Without a pattern it is the only one.
 *
 * @throws {InputError} Unless that leaves exactly one.
 */
export function kernelToLaunch<Kernel extends Named>(pattern: string | undefined, kernels: readonly Kernel[]): Kernel {
  const names = kernels.map(({ name }) => name);
  if (pattern === undefined) {
    if (kernels.length === 1) return kernels[0];
    throw new InputError(`Name the kernel to run: the object has ${listNames(names) || "none"}`);
  }
  const name = nameToLaunch(pattern, names);
  if (name === undefined) throw new InputError(noSuchName("kernel", pattern, kernels));
  return kernels[names.indexOf(name)];
}
