/**
 * Reads YAML, and JSON as a part of it. Nothing in the file can run code, or cost much time or memory.
 *
 * @module
 */

import stripJsonComments from "strip-json-comments";
import { type Document, isAlias, isMap, isNode, isScalar, isSeq, parseDocument, visit } from "yaml";
import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import { type Detail, type Path, placesIn, type RecipeDocument } from "./document.ts";
import { canonicalName } from "./names.ts";
import { decodeText } from "./text_file.ts";
import { checkScalars } from "./yaml_scalars.ts";

export const LARGEST_RECIPE = 1 << 20;
const MOST_VALUES = 100_000;
const DEEPEST = 64;

export async function readYaml(bytes: Uint8Array, file: string): Promise<RecipeDocument> {
  const fail = (place: string, cause: string): never => {
    throw new InputError(printable(`${place}: ${cause}`));
  };
  if (bytes.length > LARGEST_RECIPE) fail(`${file}:1:1`, "a recipe may be at most 1 MiB long");
  // Text that is pasted from a page may have no-break spaces.
  const typed = (await decodeText(bytes, file)).replaceAll("\u00a0", " ");
  // In YAML, what looks like a comment of JSON is part of a glob.
  const text = /\.jsonc?$/i.test(file) ? stripJsonComments(typed) : typed;
  const placeAt = placesIn(file, text);
  const failAt = (offset: number, cause: string): never => fail(placeAt(offset), cause);
  const nesting = new RegExp(`(?:[[{]\\s*|[-?] +){${DEEPEST}}`).exec(text);
  if (nesting !== null) failAt(nesting.index, `a recipe may nest at most ${DEEPEST} deep`);

  // The schema finds repeated keys; the parser's own search for them is quadratic.
  const document = parseDocument(text, {
    merge: true,
    prettyErrors: false,
    uniqueKeys: false,
    keepSourceTokens: true,
    logLevel: "error",
  });
  const [error] = [...document.errors, ...document.warnings];
  if (error !== undefined) {
    const line = text.slice(text.lastIndexOf("\n", error.pos[0] - 1) + 1).split("\n", 1)[0];
    const hint = /[:,[-]\s*(>\S|[*!@%&])/.test(line) ? "; put quotes around a value that starts with > * ! or &" : "";
    if (line.startsWith("```")) failAt(error.pos[0], "this is a Markdown fence; remove the lines that start with ```");
    const cause = error.code === "MULTIPLE_DOCS" ? "a recipe is one YAML document, and here is another" : error.message;
    failAt(error.pos[0], cause + hint);
  }
  checkNodes(document, failAt);
  let data: unknown;
  try {
    data = document.toJS({ maxAliasCount: 1000 });
  } catch (error) {
    const cause = error instanceof ReferenceError ? "its aliases expand to too much data" : (error as Error).message;
    failAt(0, `cannot read the recipe: ${cause}`);
  }
  if (!isModest(data)) failAt(0, `a recipe may hold at most ${MOST_VALUES} values, ${DEEPEST} deep, aliases included`);
  checkScalars(document, text, failAt);
  return { data, locate: (path, detail) => placeAt(offsetOf(document, text, path, detail)) };
}

function checkNodes(document: Document, failAt: (offset: number, cause: string) => never): void {
  const anchors = new Set<string>();
  let aliases = 0;
  visit(document, (_, node) => {
    if (!isNode(node)) return;
    const offset = node.range?.[0] ?? 0;
    if (isAlias(node)) {
      if (++aliases > 200) failAt(offset, "a recipe may use at most 200 aliases");
      if (!anchors.has(node.source)) failAt(offset, `*${node.source} names no anchor; put quotes around a pattern`);
    } else if (node.anchor !== undefined) anchors.add(node.anchor);
    if (!isMap(node)) return;
    const keys = new Set<string>();
    for (const { key } of node.items) {
      if (!isScalar(key)) failAt(isNode(key) ? key.range![0] : offset, "a key must be a plain name");
      const name = String(key.source);
      if (keys.has(name) && name !== "<<") failAt(key.range![0], `the key ${name} is given twice`);
      keys.add(name);
    }
  });
}

/** An alias may repeat data without end, or hold itself. */
function isModest(data: unknown): boolean {
  let count = 0;
  const fits = (value: unknown, depth: number): boolean =>
    ++count <= MOST_VALUES && depth <= DEEPEST &&
    (typeof value !== "object" || value === null || Object.values(value).every((part) => fits(part, depth + 1)));
  return fits(data, 0);
}

/** A step that leads nowhere is passed over: the schema reads a single value as a list, and a name as a mapping. */
function offsetOf(document: Document, text: string, path: Path, detail: Detail | undefined): number {
  let node: unknown = document.contents;
  let key: unknown;
  for (const step of path) {
    if (isAlias(node)) node = node.resolve(document);
    if (isSeq(node) && typeof step === "number") node = node.items[step] ?? node;
    if (!isMap(node) || typeof step !== "string") continue;
    const pair = node.items.find(({ key }) => String(key) === step) ??
      node.items.find(({ key }) => canonicalName(String(key), [step]) === step);
    if (pair !== undefined) [key, node] = [pair.key, pair.value ?? pair.key];
  }
  if (detail === "key") node = key ?? node;
  const [start = 0, end = 0] = isNode(node) ? node.range ?? [] : [];
  if (typeof detail !== "object") return start;
  const within = text.slice(start, end).indexOf(detail.text);
  return within < 0 ? start : start + within + detail.column - 1;
}
