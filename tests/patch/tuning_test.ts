/** Runs the walk through tuning a kernel in docs/tuning.md. */

import assert from "node:assert/strict";
import { HOTSWAP, inTemporaryFolder, repositoryPath, spawn } from "../support/cli.ts";

const PAGE = Deno.readTextFileSync(repositoryPath("docs/tuning.md"));
const squeezed = (text) => text.replace(/ +/g, " ").replace(/^ | $/gm, "").trim();

/** `...` stands for any lines. */
function pattern(shown) {
  const parts = squeezed(shown).split(/\n?^\.\.\.$\n?/m).map((part) => part.replace(/[^\w\s]/g, "\\$&"));
  return new RegExp(`^${parts.join("[^]*")}$`);
}

/** Each hunk is found by the one line of it that the listing has. */
function applyDiff(listing, diff) {
  const lines = listing.split("\n");
  for (const hunk of diff.trimEnd().split("\n...\n").map((text) => text.split("\n"))) {
    const old = hunk.find((line) => !line.startsWith("+")).slice(1);
    const at = lines.findIndex((line) => line.startsWith(`${old} `));
    assert.ok(at >= 0, old);
    lines.splice(at, 1, ...hunk.flatMap((line) => line[0] === "+" ? line.slice(1) : line[0] === " " ? lines[at] : []));
  }
  return lines.join("\n");
}

function follow(page) {
  return inTemporaryFolder(async (cwd) => {
    Deno.copyFileSync(repositoryPath("fixtures/kernels/control.O2.co"), `${cwd}/control.co`);
    let prelude = `exec 2>&1; hotswap() { ${HOTSWAP.map((word) => `'${word}'`).join(" ")} "$@"; }`;
    const commands = [];
    for (const [, kind, body] of page.matchAll(/^```(console|diff)\n([^]*?)^```/gm)) {
      const listing = `${cwd}/collatz.s`;
      if (kind === "diff") Deno.writeTextFileSync(listing, applyDiff(Deno.readTextFileSync(listing), body));
      for (const [, command, shown] of kind === "console" ? body.matchAll(/^\$ (.*)\n((?:[^$].*\n)*)/gm) : []) {
        if (/^\w+=/.test(command)) prelude += `\n${command}`;
        const { code, stdout } = await spawn(["sh", "-c", `${prelude}\n${command}`], { cwd });
        assert.equal(code, 0, `${command}\n${stdout}`);
        assert.match(squeezed(stdout), pattern(shown), command);
        commands.push(command);
      }
    }
    return commands;
  });
}

Deno.test("the walk through tuning a kernel prints what the page shows", async () => {
  const used = (await follow(PAGE)).flatMap((command) => /^hotswap (\w+)/.exec(command)?.[1] ?? []);
  assert.deepEqual([...new Set(used)], ["profile", "exec", "disasm", "patch", "check", "verify", "diff"]);
});

Deno.test("with a wrong edit, the walk stops at verify", () =>
  assert.rejects(follow(PAGE.replace("v5, v4, -1", "v5, v4, 0")), /hotswap verify .*\ntuned\.co: incomplete/));
