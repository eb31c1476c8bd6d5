import assert from "node:assert/strict";
import { withFiles } from "../recipe/support.ts";
import { hotswap, repositoryPath } from "../support/cli.ts";

/** In this process, so a script shows its results by its status or by throwing. */
const runScript = (files, ...args) =>
  withFiles(files, async (folder) => {
    const { code, stderr } = await hotswap("run", `${folder}/${Object.keys(files)[0]}`, ...args);
    return { code, stderr: stderr.replaceAll(`${folder}/`, "") };
  });

Deno.test("a script imports files, cycles, JSON, node: modules and the toolkit", async () => {
  const result = await runScript(
    {
      "bin/main.ts": `#!/usr/bin/env hotswap run
import assert from "node:assert/strict";
import { open } from "hotswap";
import { scan } from ${JSON.stringify(repositoryPath("mod.ts"))};
import data from "../data.json" with { type: "json" };
import { isEven, Kind } from "../lib/even.ts";
export default async (hotswap, args: string[]) => {
  const { late } = await import("./late.js");
  assert.deepEqual([isEven(4), Kind.B, data.n, late, args], [true, 1, 5, "import.meta", ["--help", "-x"]]);
  assert.ok(open === hotswap.open && scan === hotswap.scan && import.meta.url.endsWith("/bin/main.ts"));
  return 1;
};`,
      "bin/late.js": `\ufeffexport const late = await Promise.resolve("import.meta");\r\n`,
      "lib/even.ts": `import { isOdd } from "./odd.ts"; export enum Kind { A, B }
export function isEven(n: number): boolean { return n === 0 || isOdd(n - 1); }`,
      "lib/odd.ts": `import { isEven } from "./even.ts"; export const isOdd = (n: number) => n !== 0 && isEven(n - 1);`,
      "data.json": `{ "n": 5 }`,
    },
    "--help",
    "-x",
  );
  assert.deepEqual(result, { code: 1, stderr: "" });
});

Deno.test("an error is shown at the script's own lines", async () => {
  const helper = `interface A {\n  b: { c: number };\n}\nexport function read(a: A): number {\n  return a.b.c;\n}`;
  const main = `import { read } from "./helper.ts";\n\nexport default () => {\n  read({});\n};`;
  assert.deepEqual(await runScript({ "main.ts": main, "helper.ts": helper }), {
    code: 1,
    stderr:
      "hotswap: helper.ts:5: TypeError: Cannot read properties of undefined (reading 'c')\n  called from main.ts:4\n",
  });
  for (
    const [script, expected] of [
      ["\nconst a = ;", /^hotswap: s\.ts:2:11: Unexpected token\n$/],
      [`\n\nimport "./none.ts";`, /^hotswap: s\.ts:3: Cannot read none\.ts: no such file/],
      [`import "left-pad";`, /^hotswap: s\.ts:1: Cannot import "left-pad"/],
      ["export const a = 1;", /a script is: export default/],
      [
        `export default async (h) => {\n  await h.open("/none.co");\n};`,
        /^hotswap: s\.ts:2: Cannot read \/none\.co: no such file/,
      ],
    ]
  ) {
    const { code, stderr } = await runScript({ "s.ts": script });
    assert.equal(code, 2, stderr);
    assert.match(stderr, expected);
  }
});
