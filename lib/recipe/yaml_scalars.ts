/**
 * Finds the values that YAML reads otherwise than they look.
 *
 * YAML joins the lines of every scalar but a `|` block, ends a plain one at ` #`, and takes a leading `!` for a tag. The
 * recipe that results is often still valid, and so only the source can show the mistake.
 *
 * @module
 */

import { CST, type Document, isAlias, isMap, isScalar, isSeq, type Scalar } from "yaml";
import { endsInComment, HASH_BEFORE_VALUE, startsInstruction } from "./comments.ts";
import { canonicalName } from "./names.ts";

/** Prose may be wrapped anywhere, assembly inside an instruction, and a word not at all. */
type Content = "prose" | "assembly" | "word";

const PROSE_KEYS = ["description", "summary", "refuse"];
const ASSEMBLY_KEYS = [
  "match",
  "sequence",
  "has",
  "unless-preceded-by",
  "unless-followed-by",
  "before",
  "replace",
  "after",
];

/** The keys of these mappings are the user's own names. */
const NAMING_KEYS = ["where", "scratch"];

/** Stands for the end of a source line. A recipe cannot hold it. */
const LINE_END = "\0";

type Fail = (offset: number, cause: string) => never;

/** `document` must have its source tokens, and no alias that holds itself. */
export function checkScalars(document: Document, text: string, fail: Fail): void {
  const known = [...PROSE_KEYS, ...ASSEMBLY_KEYS, ...NAMING_KEYS];
  const walk = (node: unknown, keys: readonly string[]): void => {
    if (isAlias(node)) walk(node.resolve(document), keys);
    else if (isSeq(node)) { for (const item of node.items) walk(item, keys); }
    else if (isScalar(node)) checkScalar(node, contentOf(keys), text, fail);
    else if (isMap(node)) {
      for (const { key, value } of node.items) {
        const name = canonicalName(String(isScalar(key) && key.source), known);
        walk(value, name === "<<" ? keys : [...keys, name]);
      }
    }
  };
  walk(document.contents, []);
}

function contentOf(keys: readonly string[]): Content {
  if (keys[0] === "define" && NAMING_KEYS.includes(keys[2])) return "word";
  const key = keys.at(-1) ?? "name";
  const isTitle = key === "name" && (keys.length <= 1 || keys.length === 2 && keys[0] === "tests");
  return isTitle || PROSE_KEYS.includes(key) ? "prose" : ASSEMBLY_KEYS.includes(key) ? "assembly" : "word";
}

function checkScalar(scalar: Scalar, content: Content, text: string, fail: Fail): void {
  const [start, end] = scalar.range ?? [0, 0];
  if (scalar.tag === "!") {
    fail(start, `YAML drops the "!" before this value; write "!=" in quotes to negate a condition`);
  }
  if (scalar.type === "PLAIN") {
    const comment = /^[ \t]*(#.{0,60})/.exec(text.slice(end))?.[1] ?? "";
    if (HASH_BEFORE_VALUE.test(comment) || content === "prose" && /^#[^\s#]/.test(comment)) {
      const cure = "put quotes around the value, or a space after the # of a real comment";
      fail(text.indexOf("#", end), `"#" starts a YAML comment, which would hide "${comment}"; ${cure}`);
    }
  }
  if (content === "prose" || scalar.type === "BLOCK_LITERAL") return;
  for (const { before, after, offset } of foldsIn(scalar)) {
    const isWrapped = content === "assembly" && !endsInComment(before) &&
      (!startsInstruction(after) || before.trimEnd().endsWith("::"));
    if (isWrapped) continue;
    const cure = content === "assembly"
      ? `write a list, or put "|" after the key to keep the lines of assembly apart`
      : `start each item of a list with "- "`;
    fail(offset, `YAML joins this line to the one before; ${cure}`);
  }
}

interface Fold {
  /** The value's line up to the fold, and from it. */
  readonly before: string;
  readonly after: string;
  /** Where the second source line's text starts. */
  readonly offset: number;
}

/** Each place where two lines of the source are one line of the value. The parser reads it again, with the ends marked. */
function* foldsIn({ srcToken: token, type, range }: Scalar): Generator<Fold> {
  if (!CST.isScalar(token) || !token.source.includes("\n")) return;
  const base = range![1] - token.source.length;
  const offsets: number[] = [];
  const source = token.source.replace(/(\S)([ \t]*\n\s*)/g, (whole, last: string, gap: string, at: number) => {
    offsets.push(base + at + whole.length);
    const isEscaped = type === "QUOTE_DOUBLE" && gap[0] === "\n" && endsInEscape(token.source, at);
    return isEscaped ? LINE_END + whole : last + LINE_END + gap;
  });
  const parts = CST.resolveAsScalar({ ...token, source }, false, () => {}).value.split(LINE_END);
  let before = "";
  for (const [n, part] of parts.slice(0, -1).entries()) {
    before = (before + part).split("\n").at(-1)!;
    const [after] = parts[n + 1].split("\n");
    if (before.trim() !== "" && after.trim() !== "") yield { before, after, offset: offsets[n] ?? base };
  }
}

/** Whether the character at `at` is a backslash that no other escapes. */
function endsInEscape(source: string, at: number): boolean {
  let count = 0;
  while (source[at - count] === "\\") count++;
  return count % 2 === 1;
}
