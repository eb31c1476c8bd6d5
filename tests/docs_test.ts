import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { repositoryPath } from "./support/cli.ts";

const prose = (path) => Deno.readTextFileSync(path).replace(/^```[^]*?^```/gm, "");

/** As GitHub makes them from headings. */
function anchorsOf(path) {
  return [...prose(path).matchAll(/^#+ (.*)/gm)]
    .map(([, heading]) => heading.toLowerCase().replace(/[^\w -]/g, "").replaceAll(" ", "-"));
}

function brokenLinks(page, text = prose(page)) {
  return [...text.matchAll(/\]\((?!\w+:)([^)\s]+)\)/g)].map(([, link]) => link).filter((link) => {
    const [file, anchor] = link.split("#");
    const target = file === "" ? page : join(dirname(page), file);
    return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
}

Deno.test("every relative link in the README and the docs resolves", () => {
  const docs = Array.from(Deno.readDirSync(repositoryPath("docs")), ({ name }) => `docs/${name}`);
  const pages = ["README.md", ...docs.filter((name) => name.endsWith(".md"))];
  assert.deepEqual(pages.flatMap((page) => brokenLinks(repositoryPath(page)).map((link) => `${page}: ${link}`)), []);
});

Deno.test("a link to a missing page or heading counts as broken", () => {
  const text = "[a](#hotswap) [b](#nowhere) [c](docs/nothing.md) [d](mod.ts)";
  assert.deepEqual(brokenLinks(repositoryPath("README.md"), text), ["#nowhere", "docs/nothing.md"]);
});
