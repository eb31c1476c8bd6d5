/** Runs every command, recipe and script in the manual. */

import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { HOTSWAP, inTemporaryFolder, repositoryPath, spawn } from "../support/cli.ts";
import { testWith } from "../support/tools.ts";
import { blocksOf, PAGES, read } from "./page.ts";

const TOOLS = { "docs/transpiler.md": ["llvm-22", "lld-22"], "docs/integration.md": ["libhsa-runtime-dev"] };

/** The pages get a cache of their own, and Deno keeps the one that it has. */
const { denoDir } = JSON.parse((await spawn([Deno.execPath(), "info", "--json"])).stdout);

/** Follows a page in a folder that has the checkout's samples, with `hotswap` on the `PATH`. */
function follow(text) {
  return inTemporaryFolder(async (cwd) => {
    for (const folder of ["fixtures/kernels", "fixtures/containers", "examples"]) {
      cpSync(repositoryPath(folder), `${cwd}/${folder}`, { recursive: true });
    }
    Deno.mkdirSync(`${cwd}/bin`);
    const command = HOTSWAP.map((word) => `'${word}'`).join(" ");
    Deno.writeTextFileSync(`${cwd}/bin/hotswap`, `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o755 });
    const env = { PATH: `${cwd}/bin:${Deno.env.get("PATH")}`, XDG_CACHE_HOME: `${cwd}/cache`, DENO_DIR: denoDir };
    const program = [...HOTSWAP.slice(0, -1), repositoryPath("tests/docs/follow.ts")];
    const { code, stderr } = await spawn(program, { cwd, env, stdin: text });
    assert.ok(code === 0, stderr);
  });
}

for (const page of PAGES.filter((page) => blocksOf(read(page)).length > 0)) {
  testWith(...TOOLS[page] ?? [])(`the examples in ${page} work as shown`, () => follow(read(page)));
}

Deno.test("a page fails for a wrong status or output, and for a block that nothing runs", async () => {
  const cases = [
    ["sh", "hotswap scan fixtures/kernels/tile.co", /the status is 1/],
    ["sh", "true # status 1", /the status is 0/],
    ["console", "$ echo 1 2\n1", /not as shown/],
    ["yaml", "version: 1", /nothing runs this block/],
    ["sh ci", "npx -y deno@2.9.6 task bench", /nothing runs this block/],
    ["yaml", "# idle.yaml\nversion: 1", /no command uses idle\.yaml/],
  ];
  for (const [kind, body, error] of cases) await assert.rejects(follow(`~~~${kind}\n${body}\n~~~\n`), error);
});

Deno.test("with a wrong edit, the walk through tuning a kernel stops at verify", () =>
  assert.rejects(
    follow(read("docs/tuning.md").replace("v5, v4, -1", "v5, v4, 0")),
    /hotswap verify .*\ntuned\.co: incomplete/,
  ));
