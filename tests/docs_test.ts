import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import * as api from "../mod.ts";
import { hotswap, inTemporaryFolder, repositoryPath } from "./support/cli.ts";

const DOCS = Array.from(Deno.readDirSync(repositoryPath("docs")), ({ name }) => `docs/${name}`);
const PAGES = ["README.md", ...DOCS.filter((name) => name.endsWith(".md"))];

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
  assert.deepEqual(PAGES.flatMap((page) => brokenLinks(repositoryPath(page)).map((link) => `${page}: ${link}`)), []);
});

Deno.test("a link to a missing page or heading counts as broken", () => {
  const text = "[a](#hotswap) [b](#nowhere) [c](docs/nothing.md) [d](mod.ts)";
  assert.deepEqual(brokenLinks(repositoryPath("README.md"), text), ["#nowhere", "docs/nothing.md"]);
});

Deno.test("docs/scripts.md names every function, class and constant that mod.ts exports", () => {
  const code = prose(repositoryPath("docs/scripts.md")).match(/`[^`]+`/g);
  const named = new Set(code.flatMap((text) => /^`(?:await )?(\w+)[(`]/.exec(text)?.[1] ?? []));
  assert.deepEqual([...Object.keys(api), "notAnExport"].filter((name) => !named.has(name)), ["notAnExport"]);
});

Deno.test("every YAML example is a valid recipe, and passes its own tests", () =>
  inTemporaryFolder(async (folder) => {
    const examples = PAGES.flatMap((page) => [
      ...Deno.readTextFileSync(repositoryPath(page)).matchAll(/^```yaml\n([^]*?)^```/gm),
    ]);
    assert.ok(examples.length > 0);
    for (const [n, [, text]] of examples.entries()) {
      Deno.writeTextFileSync(`${folder}/${n}.yaml`, text);
      const { code, stdout, stderr } = await hotswap(
        "recipe",
        /^tests:/m.test(text) ? "test" : "check",
        `${folder}/${n}.yaml`,
      );
      assert.equal(code, 0, text + stdout + stderr);
    }
  }));
