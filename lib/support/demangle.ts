/**
 * C++ names as people write them. The wording is that of `llvm-cxxfilt`.
 *
 * @module
 */

import { Parser } from "./demangle/parser.ts";
import { NotReadable, Printer } from "./demangle/printer.ts";

/** What a compiler adds to a symbol, such as `.kd` or `.intern.5f3a`. */
const SUFFIX = /\..*$/s;

/**
 * The ways to spell a mangled name, from the longest: `void ns::f<int>(int*)`, `ns::f<int>`, `ns::f` and `f`. There are
 * none if it is not mangled, or cannot be read.
 */
export function demangledForms(name: string): string[] {
  if (!name.startsWith("_Z")) return [];
  try {
    const suffix = SUFFIX.exec(name)?.[0] ?? "";
    const symbol = new Parser(name.slice(2, name.length - suffix.length)).symbol();
    const printer = new Printer();
    const { left, template = left, base = template } = printer.print(symbol.name);
    return [printer.whole(symbol.signature) + (suffix && ` (${suffix})`), left, template, base];
  } catch (error) {
    if (error instanceof NotReadable) return [];
    throw error;
  }
}

/**
 * A mangled C++ name as its source spells it. Any other name comes back as it is, and so does one that is too deeply
 * nested or would be longer than 256 KiB.
 *
 * ```ts
 * import { demangle } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * assert.equal(demangle("_Z5scaleIfEvPT_i"), "void scale<float>(float*, int)");
 * assert.equal(demangle("scale"), "scale");
 * ```
 */
export function demangle(name: string): string {
  return demangledForms(name)[0] ?? name;
}
