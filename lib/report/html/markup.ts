/**
 * Markup in which every value is text unless it is markup itself, so that no name from a file can become a tag.
 *
 * @module
 */

import { printable } from "../../support/text.ts";

export class Markup {
  constructor(readonly source: string) {}
}

export type Content = Markup | string | number | undefined | false | readonly Content[];

/** A template tag. Put values only between tags, or inside double quotes. */
export function markup(parts: TemplateStringsArray, ...values: readonly Content[]): Markup {
  return new Markup(parts.reduce((source, part, n) => source + sourceOf(values[n - 1]) + part));
}

function sourceOf(content: Content): string {
  if (content instanceof Markup) return content.source;
  if (content === undefined || content === false) return "";
  if (typeof content === "object") return content.map(sourceOf).join("");
  return printable(String(content)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Numbers are aligned to the right. Rows past `most` are only counted. */
export function tableOf(
  headings: readonly string[],
  rows: readonly (readonly Content[])[],
  most: number = 200,
): Markup {
  const kind = (column: number): string => typeof rows[0]?.[column] === "number" ? "number" : "text";
  const cell = (value: Content, column: number): Markup =>
    markup`<td class="${kind(column)}">${typeof value === "number" ? value.toLocaleString("en-US") : value}</td>`;
  const head = headings.map((heading, column) => markup`<th class="${kind(column)}">${heading}</th>`);
  const body = rows.slice(0, most).map((row) => markup`<tr>${row.map(cell)}</tr>\n`);
  const rest = rows.length > most && markup`<p class="aside">The report has ${rows.length - most} more.</p>`;
  return markup`<table><thead><tr>${head}</tr></thead><tbody>${body}</tbody></table>${rest}`;
}
