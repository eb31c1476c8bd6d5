/**
 * Follows a page of the manual from top to bottom, as a reader would. It is a program, since it needs a working folder of
 * its own: the page comes on standard input, and the first thing that fails ends it.
 *
 * | Block                                      | Is                                                            |
 * | ------------------------------------------ | ------------------------------------------------------------- |
 * | `sh`                                       | Commands                                                      |
 * | `console`                                  | Commands after `$ `, each with its output; `...` is any lines |
 * | One that opens with `# NAME` or `// NAME`  | A file, which a later command must name                       |
 * | `diff`, which opens with `--- NAME`        | An edit of that file, with `...` between its hunks            |
 * | `sh install`                               | Left to `.ci/distribution`                                    |
 * | `sh ci`                                    | A task that `.ci/run` runs                                    |
 *
 * Any other block is an error. A command must exit with 0, unless it ends in a comment such as `# status 1`.
 *
 * @module
 */

import assert from "node:assert/strict";
import { redirect } from "../../scripts/_cli/output.ts";
import { main } from "../../scripts/hotswap.ts";
import { spawn } from "../support/cli.ts";
import { blocksOf, read } from "./page.ts";

/** These need no process of their own, which would take several times as long. */
const IS_PLAIN = /^hotswap (?!run |launch |bisect )(?:'[^']*'|[^'|<>&;])*$/;

let assignments = "";
const shell = (command) => spawn(["sh", "-c", `exec 2>&1\n${assignments}${command}`]);

async function run(command) {
  if (/^(export )?\w+=/.test(command)) assignments += `${command}\n`;
  if (!IS_PLAIN.test(command)) return shell(command);
  const words = (await shell(command.replace("hotswap", "printf '%s\\0'"))).stdout.split("\0").slice(0, -1);
  let stdout = "";
  const stream = { writeSync: (bytes) => (stdout += new TextDecoder().decode(bytes), bytes.length) };
  redirect({ stdout: stream, stderr: stream });
  const code = await main(words);
  return { code, stdout };
}

const squeezed = (text) => text.replace(/ +/g, " ").replace(/^ | $/gm, "").trim();

function isShown(output, shown) {
  const parts = squeezed(shown).split(/\n?^\.\.\.$\n?/m).map((part) => part.replace(/[^\w\s]/g, "\\$&"));
  return new RegExp(`^${parts.join("[^]*")}$`).test(squeezed(output));
}

/** Each hunk is found by the one line of it that the file has. */
function applyDiff(body) {
  const [, path, hunks] = /^--- (.*)\n([^]*)\n$/.exec(body);
  const lines = Deno.readTextFileSync(path).split("\n");
  for (const hunk of hunks.split("\n...\n").map((text) => text.split("\n"))) {
    const old = hunk.find((line) => !line.startsWith("+")).slice(1);
    const at = lines.findIndex((line) => line.startsWith(`${old} `));
    assert.ok(at >= 0, `${path} has no line ${old}`);
    lines.splice(at, 1, ...hunk.flatMap((line) => line[0] === "+" ? line.slice(1) : line[0] === " " ? lines[at] : []));
  }
  Deno.writeTextFileSync(path, lines.join("\n"));
}

function commandsOf({ kind, body }) {
  const text = body.replaceAll("\\\n", "");
  if (kind === "sh") return text.trim().split("\n").map((command) => ({ command }));
  assert.ok(kind === "console" && text.startsWith("$ "), `nothing runs this block:\n${body}`);
  return text.split(/^\$ /m).slice(1).map((step) => /(?<command>.*)\n(?<shown>[^]*)/.exec(step).groups);
}

async function follow(page) {
  let unused = [];
  for (const block of blocksOf(page)) {
    const { kind, body, file } = block;
    if (kind === "sh install") continue;
    if (kind === "sh ci") {
      const task = /^npx -y deno@\S+ (task \w+)\n$/.exec(body)?.[1];
      assert.ok(task && read(".ci/run").includes(task), `nothing runs this block:\n${body}`);
    } else if (kind === "diff") applyDiff(body);
    else if (file !== undefined) {
      Deno.writeTextFileSync(file, body);
      unused.push(file);
    } else {
      for (const { command, shown } of commandsOf(block)) {
        const { code, stdout } = await run(command);
        const said = `$ ${command}\n${stdout}`;
        assert.ok(code === Number(/# status (\d)$/.exec(command)?.[1] ?? 0), `the status is ${code}:\n${said}`);
        assert.ok(shown === undefined || isShown(stdout, shown), `the output is not as shown:\n${said}`);
        unused = unused.filter((name) => !command.split(" ").includes(name));
      }
    }
  }
  assert.ok(unused.length === 0, `no command uses ${unused}`);
}

await follow(await new Response(Deno.stdin.readable).text());
