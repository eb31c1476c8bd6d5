/**
 * Reads the pages of the manual.
 *
 * @module
 */

import { repositoryPath } from "../support/cli.ts";

const DOCS = Array.from(Deno.readDirSync(repositoryPath("docs")), ({ name }) => `docs/${name}`);
export const PAGES = ["README.md", ...DOCS.sort()];

export const read = (path) => Deno.readTextFileSync(repositoryPath(path));

const FENCED = /^ *(?:```|~~~)(.*)\n([^]*?)^ *(?:```|~~~)/gm;

export const proseOf = (text) => text.replace(FENCED, "");

/** The blocks of code. One that opens with a comment of just a file's name has that `file`. */
export function blocksOf(text) {
  return [...text.matchAll(FENCED)].map(([, kind, body]) => ({
    kind,
    body,
    file: /^(?:#|\/\/) ([\w-]+\.\w+)\n/.exec(body)?.[1],
  }));
}

/** A file that the manual shows, for a test that looks closer at what it does. */
export function fileInManual(name) {
  return PAGES.flatMap((page) => blocksOf(read(page))).find(({ file }) => file === name).body;
}
