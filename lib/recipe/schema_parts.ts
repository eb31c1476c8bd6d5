/**
 * The pieces from which the schema is built. Each accepts what people type, and gives one form.
 *
 * @module
 */

import { z } from "zod";
import type { Mistakes } from "./document.ts";
import { canonicalName, unknownName } from "./names.ts";

/** In the JSON Schema's metadata: what may stand for the whole. */
export const SHORT_FORMS = "x-short-forms";
export const ONE_ITEM = "one item";

const EXPECTED = "expected ";

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A list, or its one item alone. */
export function list<Out, In>(item: z.ZodType<Out, In>): z.ZodType<Out[], In | readonly In[]> {
  const wrap = (value: unknown): unknown => Array.isArray(value) || value === undefined ? value : [value];
  const schema: z.ZodType = z.preprocess(wrap, z.array(item).meta({ [SHORT_FORMS]: ONE_ITEM }));
  return schema as z.ZodType<Out[], In | readonly In[]>;
}

export function choice<const T extends string>(
  noun: string,
  values: readonly T[],
  unknown: (name: string) => string = (name) => unknownName(noun, name, values),
): z.ZodType<T, T> {
  const schema: z.ZodType = z.preprocess(
    (value) => typeof value === "string" && values.find((known) => known === canonicalName(value, values)) || value,
    z.enum(values, {
      error: ({ input }) => typeof input === "string" ? unknown(input) : `expected ${values.join(", ")}`,
    }),
  );
  return schema as z.ZodType<T, T>;
}

/** `true`, and YAML 1.1's words for it. */
export function flag(): z.ZodType<boolean, boolean> {
  const read = (value: unknown): unknown =>
    /^(true|yes|on)$/i.test(String(value)) || (/^(false|no|off)$/i.test(String(value)) ? false : value);
  return z.preprocess(read, z.boolean()) as z.ZodType as z.ZodType<boolean, boolean>;
}

/** A whole number, also in quotes. */
export function count(most: number = Number.MAX_SAFE_INTEGER): z.ZodType<number, number> {
  const read = (value: unknown): unknown =>
    typeof value === "string" && /^\s*(\d+|0x[\da-f]+)\s*$/i.test(value) ? Number(value) : value;
  return z.preprocess(read, z.int().min(0).max(most)) as z.ZodType as z.ZodType<number, number>;
}

export interface ShortForm<Short> {
  /** For editors. */
  readonly schemas: readonly object[];
  /** Gives back a value that is no short form, for the message to say what is `expected`. */
  expand(value: Short): unknown;
  readonly expected?: string;
}

/** A mapping with fixed keys, in any letter case. Anything else that is given goes through `short`. */
export function mapping<Shape extends z.ZodRawShape, Short = never>(
  shape: Shape,
  short?: ShortForm<Short>,
): z.ZodType<z.output<z.ZodObject<Shape>>, z.input<z.ZodObject<Shape>> | Short> {
  const known = Object.keys(shape);
  const respell = (given: unknown): unknown => {
    const value = short === undefined || isMapping(given) || given === undefined ? given : short.expand(given as Short);
    if (!isMapping(value)) return value;
    const taken = new Set(Object.keys(value));
    return Object.fromEntries(
      Object.entries(value).map(([key, part]) => {
        const name = canonicalName(key, known);
        const isFree = known.includes(name) && !taken.has(name);
        taken.add(name);
        return [isFree ? name : key, part];
      }),
    );
  };
  const object = z.strictObject(shape, {
    // `reportIssues` words the message, key by key.
    error: ({ code }) => code === "unrecognized_keys" ? known.join(" ") : short?.expected && EXPECTED + short.expected,
  });
  const schema: z.ZodType = z.preprocess(respell, short ? object.meta({ [SHORT_FORMS]: short.schemas }) : object);
  return schema as z.ZodType<z.output<z.ZodObject<Shape>>, z.input<z.ZodObject<Shape>> | Short>;
}

const KINDS: Readonly<Record<string, string>> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  object: "a mapping of keys to values",
  record: "a mapping of names to values",
  array: "a list",
};

function describeValue(value: unknown): string {
  if (value === null) return "nothing";
  if (typeof value === "object") return Array.isArray(value) ? "a list" : "a mapping";
  return typeof value === "string"
    ? `"${value.slice(0, 60)}"`
    : typeof value === "function"
    ? "a function"
    : `${value}`;
}

/** Undefined if `data` does not fit; `mistakes` then says why. */
export function parseWith<T>(schema: z.ZodType<T>, data: unknown, mistakes: Mistakes): T | undefined {
  const { data: parsed, error } = schema.safeParse(data, { reportInput: true });
  for (const issue of error?.issues ?? []) {
    const { path, input } = issue;
    if (issue.code === "unrecognized_keys") {
      const known = issue.message.split(" ");
      for (const key of issue.keys) {
        const name = canonicalName(key, known);
        const cause = known.includes(name) ? `the key ${name} is given twice` : unknownName("key", key, known);
        mistakes.add([...path, key], cause, "key");
      }
    } else if (input === undefined && issue.code !== "custom") {
      mistakes.add(path, `the key ${String(path.at(-1))} is missing`);
    } else if (issue.code === "invalid_type") {
      const wanted = issue.message.startsWith(EXPECTED)
        ? issue.message
        : EXPECTED + (KINDS[issue.expected] ?? issue.expected);
      mistakes.add(path, `${wanted}, but found ${describeValue(input)}`);
    } else if (issue.code === "too_small" || issue.code === "too_big") {
      const bound = issue.code === "too_small" ? `at least ${issue.minimum}` : `at most ${issue.maximum}`;
      mistakes.add(path, typeof input === "number" ? `expected ${bound}, but found ${input}` : "this may not be empty");
    } else mistakes.add(path, issue.message);
  }
  return parsed;
}
