import assert from "node:assert/strict";
import { HOTSWAP, hotswap, inTemporaryFolder, spawn } from "../support/cli.ts";
import { testWith } from "../support/tools.ts";
import { assertExit, putFiles } from "./batch_support.ts";

const CASES = {
  "hotswap rewr": ["rewrite"],
  "hotswap rewrite --placem": ["--placement"],
  "hotswap rewrite k.co --placement tr": ["trampoline"],
  "hotswap cache cl": ["clear"],
};

/** Runs a script in a folder that has `kernel.co`, with `hotswap` on the path. */
function inShell(shell, script) {
  const files = { "kernel.co": "", "bin/hotswap": `#!/bin/sh\nexec ${HOTSWAP.join(" ")} "$@"\n` };
  return inTemporaryFolder(async (cwd) => {
    putFiles(cwd, files);
    Deno.chmodSync(`${cwd}/bin/hotswap`, 0o755);
    const env = { PATH: `${cwd}/bin:${Deno.env.get("PATH")}`, XDG_CONFIG_HOME: cwd, XDG_DATA_HOME: cwd };
    return assertExit(await spawn([shell, "-c", script], { cwd, env }), 0).stdout.trimEnd().split("\n");
  });
}

testWith("fish")("fish completes commands, options, choices and files", async () => {
  const cases = { ...CASES, "hotswap check ker": ["kernel.co"] };
  const questions = Object.keys(cases).map((line) => `complete -C '${line}'`).join("\n");
  const answers = await inShell("fish", `hotswap complete fish | source\n${questions}`);
  assert.deepEqual(answers.map((line) => line.split("\t")[0]), Object.values(cases).flat());
});

testWith("bash-completion")("bash completes commands, options and choices, and is left to find files", async () => {
  const answers = await inShell(
    "bash",
    `. /usr/share/bash-completion/bash_completion
    . <(hotswap complete bash)
    complete -p hotswap
    compopt() { echo "compopt $*"; }
    ask() {
      COMP_LINE=$1 COMP_POINT=\${#1} COMP_WORDS=($1)
      COMP_CWORD=$((\${#COMP_WORDS[@]} - 1))
      __hotswap_complete
      echo "[\${COMPREPLY[*]}]"
    }
    ${[...Object.keys(CASES), "hotswap check ker"].map((line) => `ask '${line}'`).join("\n")}`,
  );
  const chosen = Object.values(CASES).flatMap((words) => ["compopt +o default", `[${words.join(" ")}]`]);
  assert.deepEqual(answers, ["complete -o default -F __hotswap_complete hotswap", ...chosen, "[]"]);
});

Deno.test("complete names the shells that it knows", async () => {
  assertExit(await hotswap("complete", "csh"), 2, /bash, zsh, fish, powershell/);
});

Deno.test("the help lists every command under a job", async () => {
  const { stdout } = assertExit(await hotswap("--help"), 0);
  assert.match(stdout, /^Check and compare:\n {2}check .*\n {2}verify /m);
  assert.doesNotMatch(stdout, /^Commands:/m);
});
