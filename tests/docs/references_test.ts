/** What the manual names exists, and what a user can meet is named in the manual. */

import assert from "node:assert/strict";
import { existsSync, readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import * as api from "../../mod.ts";
import { hotswap, repositoryPath } from "../support/cli.ts";
import { PAGES, proseOf, read } from "./page.ts";

const matches = (text, pattern) => [...text.matchAll(pattern)].map(([, found]) => found);
const codeIn = (page) => matches(proseOf(read(page)), /`([^`]+)`/g);
const CODE = PAGES.flatMap(codeIn);

/** Whether a file is there, with the anchor as GitHub makes them from headings. */
function resolves(reference) {
  const [path, anchor] = reference.split("#");
  if (!existsSync(repositoryPath(path))) return false;
  return anchor === undefined || matches(proseOf(read(path)), /^#+ (.*)/gm)
    .some((heading) => heading.toLowerCase().replace(/[^\w -]/g, "").replaceAll(" ", "-") === anchor);
}

function brokenLinks(page, text = proseOf(read(page))) {
  return matches(text, /\]\((?!\w+:)([^)\s]+)\)/g)
    .filter((link) => !resolves(link.startsWith("#") ? page + link : join(dirname(page), link)));
}

Deno.test("every relative link in the manual and the changelog resolves", () => {
  const broken = [...PAGES, "CHANGELOG.md"].flatMap((page) => brokenLinks(page).map((link) => `${page}: ${link}`));
  assert.deepEqual(broken, []);
});

Deno.test("a link to a missing page or heading counts as broken", () => {
  const text = "[a](#hotswap) [b](#nowhere) [c](docs/nothing.txt) [d](mod.ts)";
  assert.deepEqual(brokenLinks("README.md", text), ["#nowhere", "docs/nothing.txt"]);
});

Deno.test("the README leads to every page", () => {
  assert.deepEqual(PAGES.filter((page) => !read("README.md").includes(`(${page})`)), ["README.md"]);
});

Deno.test("every page that the source, the tests and the package name exists", () => {
  const files = [".ci", "bin", "examples", "lib", "scripts", "tests"]
    .flatMap((folder) => readdirSync(repositoryPath(folder), { recursive: true }).map((name) => `${folder}/${name}`))
    .filter((path) => statSync(repositoryPath(path)).isFile())
    .concat("mod.ts", "package.json", "recipe.schema.json");
  const named = files.flatMap((path) => matches(read(path), /\b(docs\/[\w-]+\.md(?:#[\w-]+)?)/g));
  assert.ok(named.length > 0);
  assert.deepEqual(named.filter((reference) => !resolves(reference)), []);
});

Deno.test("every path and task of the checkout that the manual names exists", () => {
  const paths = CODE.filter((code) => /^(\.ci|fixtures|lib|scripts|tests)\/[\w./]+$/.test(code));
  assert.deepEqual([...paths, "lib/nothing"].filter((path) => !resolves(path)), ["lib/nothing"]);
  const tasks = CODE.flatMap((code) => matches(code, /^deno task (\w+)/g));
  assert.deepEqual([...tasks, "none"].filter((task) => !(task in JSON.parse(read("deno.json")).tasks)), ["none"]);
});

async function helpTexts(...command) {
  const { stdout } = await hotswap(...command, "--help");
  const texts = [stdout];
  const names = new Set(matches(stdout.split("Examples:")[0], /^ {2}([a-z][\w-]+) /gm));
  if (!/^Usage:.*\bcommand\]/.test(stdout)) return texts;
  for (const name of names) if (name !== "help") texts.push(...await helpTexts(...command, name));
  return texts;
}

Deno.test("every option that the guides name is in some command's help", async () => {
  const known = new Set(matches((await helpTexts()).join(), /(--[\w-]+)/g));
  const ofOtherTools = ["--install-links", "--global", "--emit-relocs"];
  const named = PAGES.filter((page) => !/benchmark|development/.test(page)).flatMap(codeIn)
    .filter((code) => /^(--|hotswap )/.test(code)).flatMap((code) => matches(code, /(--[\w-]+)/g));
  assert.deepEqual([...named, "--none"].filter((name) => !known.has(name) && !ofOtherTools.includes(name)), ["--none"]);
});

Deno.test("the manual names every built-in pass, refusal, reason, violation and fault", async () => {
  const membersOf = (path, type) => matches(new RegExp(`type ${type} =[^]*?";`).exec(read(path))[0], /\| "([\w-]+)"/g);
  const lists = [
    (await hotswap("passes", "--json")).json.map(({ name }) => name),
    membersOf("lib/support/refusal.ts", "RefusalCode"),
    membersOf("lib/raise/failure.ts", "RaiseReason"),
    matches(read("lib/verify/violation.ts"), /readonly kind: "([\w-]+)"/g),
    membersOf("lib/emulate/fault.ts", "FaultKind"),
  ];
  assert.ok(lists.every((names) => names.length > 5));
  assert.deepEqual([...lists.flat(), "no-such-code"].filter((name) => !CODE.includes(name)), ["no-such-code"]);
});

Deno.test("docs/scripts.md names every function, class and constant that mod.ts exports", () => {
  const named = new Set(codeIn("docs/scripts.md").map((code) => /^\w*/.exec(code)[0]));
  const exported = Object.keys(api).filter((name) => !name.startsWith("describe"));
  assert.deepEqual([...exported, "notAnExport"].filter((name) => !named.has(name)), ["notAnExport"]);
});
