import assert from "node:assert/strict";
import { HOTSWAP, hotswap, inTemporaryFolder, repositoryPath, spawnHotswap } from "../support/cli.ts";
import { denoFolder, hookTest } from "./support.ts";

function start(plainHook, script) {
  const args = [...HOTSWAP.slice(1), "launch", "--hook", plainHook, "--", "sh", "-c", script];
  return new Deno.Command(HOTSWAP[0], { args, stdin: "null", stdout: "piped", stderr: "null" }).spawn();
}

hookTest("launch passes on arguments, streams and the exit status, and keeps other tools", async ({ plainHook }) => {
  const script = 'cat; echo "$1|$HSA_TOOLS_LIB|$HSA_HOTSWAP_DISABLE"; echo oops >&2; exit 42';
  const { code, stdout, stderr } = await spawnHotswap([
    "launch",
    "--hook",
    plainHook,
    "sh",
    "-c",
    script,
    "sh",
    "--force $(x)",
  ], {
    stdin: "in ",
    env: { HSA_TOOLS_LIB: "other.so", HSA_HOTSWAP_DISABLE: "" },
  });
  assert.deepEqual([code, stdout.replaceAll("\\", ""), stderr], [
    42,
    `in --force $(x)|other.so ${plainHook}|1\n`,
    "oops\n",
  ]);
});

hookTest("launch dies of the signal that killed the program, but leaves no core of its own", async ({ plainHook }) => {
  assert.equal((await start(plainHook, "kill -TERM $$").output()).signal, "SIGTERM");
  const { code, signal } = await start(plainHook, "ulimit -c 0; kill -SEGV $$").output();
  assert.deepEqual([code, signal], [139, null]);
});

hookTest("launch forwards signals to the program", async ({ plainHook }) => {
  for (const signal of ["TERM", "INT"]) {
    const child = start(plainHook, `trap 'exit 33' ${signal}; echo ready; while :; do sleep 0.05; done`);
    const reader = child.stdout.getReader();
    await reader.read();
    child.kill(`SIG${signal}`);
    assert.equal((await child.status).code, 33);
    await reader.cancel();
  }
});

hookTest("launch says what is wrong before it runs anything", async ({ plainHook }) => {
  for (
    const [args, message] of [
      [["launch", "--hook", plainHook], /Name the program/],
      [["launch", "--hook", plainHook, "--", "/no/such/program"], /Cannot run \/no\/such\/program: no such program/],
      [["launch", "--hook", plainHook, "--skip", "nonsense", "--", "/no/such/program"], /nonsense/],
      ...["deno.json", "fixtures/containers/libboth.so", "fixtures/kernels/lds.O2.co"].map((
        path,
      ) => [
        ["launch", "--hook", repositoryPath(path), "--", "/no/such/program"],
        /not this hotswap's load hook.*unpatched/,
      ]),
    ]
  ) {
    const { code, stderr } = await hotswap(...args);
    assert.equal(code, 2);
    assert.match(stderr, message);
  }
});

Deno.test("launch says what to install when it cannot build the hook, and shuns a shared cache", async () => {
  await inTemporaryFolder(async (folder) => {
    const launch = async (CC) =>
      await spawnHotswap(["launch", "echo", "ran"], {
        env: { CC, XDG_CACHE_HOME: folder, DENO_DIR: await denoFolder() },
      });
    for (const compiler of ["/no/such/cc", "false"]) {
      const { code, stdout, stderr } = await launch(compiler);
      assert.deepEqual([code, stdout], [2, ""]);
      assert.match(stderr, /Cannot build the load hook[^]*libhsa-runtime-dev[^]*--hook/);
    }
    assert.deepEqual([...Deno.readDirSync(`${folder}/hotswap/hook`)], []);
    Deno.chmodSync(`${folder}/hotswap`, 0o777);
    assert.match((await launch("cc")).stderr, /Other users can write/);
  });
});
