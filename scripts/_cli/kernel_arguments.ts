/**
 * A kernel's arguments, from their form on the command line.
 *
 * @module
 */

import { dirname, resolve } from "node:path";
import { InputError } from "../../lib/toolkit/errors.ts";
import type { Argument } from "../../lib/toolkit/execution.ts";
import { exists, PIPE, readInput } from "../../lib/toolkit/files.ts";
import { printable } from "../../lib/toolkit/text.ts";
import { integerIn } from "./number_options.ts";

export interface KernelArguments {
  readonly values: readonly Argument[];
  /** The buffers to save after the run. */
  readonly outputs: readonly { readonly path: string; readonly bytes: Uint8Array }[];
}

export const ARGUMENT_FORMS = `
Arguments, in the kernel's order:
  in:FILE          a buffer with the file's bytes
  out:BYTES:FILE   a buffer of zeros, saved to the file afterwards
  inout:FILE       a buffer with the file's bytes, saved to it afterwards
  u32:N            an integer; also u8, u16, u64, i8, i16, i32 and i64
  f32:X, f64:X     a float; also inf, -inf and nan
  bytes:FILE       a structure passed by value
  lds:BYTES        an OpenCL local pointer, with that much LDS behind it`;

const INTEGER_TYPES = ["u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64"] as const;
const SPECIAL_FLOATS = new Map([["inf", Infinity], ["-inf", -Infinity], ["nan", NaN]]);
const LARGEST_BUFFER = 2 ** 32;

export function readKernelArguments(texts: readonly string[]): KernelArguments {
  const outputs: { path: string; bytes: Uint8Array }[] = [];
  const values = texts.map((text): Argument => {
    const invalid = (cause: string): InputError => new InputError(`Cannot use --arg ${printable(text)}: ${cause}`);
    const [form, rest] = splitAtColon(text);
    const file = (path: string): string => {
      if (path === "") throw invalid("it names no file");
      return path;
    };
    const saved = (path: string, bytes: Uint8Array): Uint8Array => {
      if (outputs.some((output) => resolve(output.path) === resolve(path))) throw invalid("that file is written twice");
      // Better now than after a long run.
      if (path !== PIPE && !exists(`${dirname(path)}/`)) throw invalid("that folder does not exist");
      outputs.push({ path, bytes });
      return bytes;
    };
    const size = (digits: string): number => {
      const bytes = Number(integerIn(digits));
      if (!(bytes >= 0 && bytes <= LARGEST_BUFFER)) throw invalid("the size must be a number of bytes, up to 4 GiB");
      return bytes;
    };

    if (form === "in") return readInput(file(rest));
    if (form === "inout") return saved(rest, readInput(file(rest)));
    if (form === "out") {
      const [digits, path] = splitAtColon(rest);
      const bytes = new Uint8Array(size(digits));
      return saved(file(path), bytes);
    }
    if (form === "bytes") return { type: form, value: readInput(file(rest)) };
    if (form === "lds") return { type: form, value: size(rest) };
    if (form === "f32" || form === "f64") {
      if (!SPECIAL_FLOATS.has(rest) && !/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(rest)) {
        throw invalid("it is no decimal number");
      }
      return { type: form, value: SPECIAL_FLOATS.get(rest) ?? Number(rest) };
    }
    const type = INTEGER_TYPES.find((each) => each === form);
    if (type === undefined) throw invalid("it must start with in:, out:, inout:, bytes:, lds: or a type such as u32:");
    const value = integerIn(rest);
    if (value === undefined) throw invalid("it is no integer");
    return { type, value };
  });
  return { values, outputs };
}

function splitAtColon(text: string): [string, string] {
  const colon = text.indexOf(":");
  return colon < 0 ? [text, ""] : [text.slice(0, colon), text.slice(colon + 1)];
}
