import assert from "node:assert/strict";
import { buildObject } from "../../lib/object/build.ts";
import { hookEnvironment, rewrite } from "../../mod.ts";
import { HOTSWAP, hotswap, inTemporaryFolder, repositoryPath, spawn, spawnHotswap } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";
import { denoFolder, hookTest } from "./support.ts";

const LDS = repositoryPath("fixtures/kernels/lds.O2.co");
const CALLS = repositoryPath("fixtures/kernels/calls.O2.co");
const REWRITE = [...HOTSWAP, "rewrite", "-", "-o", "-", "--cache", "--quiet"];
const INVALID_CODE_OBJECT = "failed 0x1010";
const REFUSED = buildProgram(".long 0xffffffff\ns_endpgm");

async function rewritten(path, ...options) {
  return (await hotswap("rewrite", path, "-o", "-", ...options)).bytes;
}

function commandVariables(words) {
  return Object.fromEntries(words.map((word, n) => [`HOTSWAP_HOOK_ARG${n}`, word]));
}

/** An input is a path, or bytes. Gives the stand-in's line for each, and what its executable saw. */
function load({ hook, standIn }, inputs, { agent = "a0", way = "memory", command = REWRITE, env = {}, code = 0 } = {}) {
  return inTemporaryFolder(async (folder) => {
    const paths = inputs.map((input, n) => {
      if (typeof input === "string") return input;
      Deno.writeFileSync(`${folder}/in.${n}`, input);
      return `${folder}/in.${n}`;
    });
    const result = await spawn([standIn, agent, way, `${folder}/out`, ...paths], {
      env: {
        HSA_TOOLS_LIB: hook,
        XDG_CACHE_HOME: folder,
        DENO_DIR: await denoFolder(),
        ...commandVariables(command),
        ...env,
      },
    });
    assert.equal(result.code, code, result.stderr);
    assert.doesNotMatch(result.stderr, /Sanitizer|runtime error/);
    const lines = result.stdout.split("\n").slice(0, -1);
    const seen = lines.map((line, n) =>
      line.startsWith("failed") ? undefined : Deno.readFileSync(`${folder}/out.${n}`)
    );
    return { lines, seen, stderr: result.stderr };
  });
}

/** Stands in for hotswap where only the hook's own behaviour is at stake. */
const shell = (script) => ["sh", "-c", script, "sh"];
const CANNED = shell(`cat '${CALLS}'`);

for (const way of ["memory", "file", "range", "old-range", "address", "program"]) {
  hookTest(`the runtime gets the bytes of hotswap rewrite, for an object given by ${way}`, async (tools) => {
    const { lines, seen, stderr } = await load(tools, [LDS], { way });
    assert.deepEqual([lines, stderr], [["replaced"], ""]);
    assert.deepEqual(seen[0], await rewritten(LDS));
    assert.notDeepEqual(seen[0], Deno.readFileSync(LDS));
  });
}

hookTest("twelve threads get their own objects, and equal objects share one run of hotswap", async (tools) => {
  await inTemporaryFolder(async (folder) => {
    const inputs = Array.from({ length: 12 }, (_, n) => n % 2 ? LDS : CALLS);
    const command = [...shell(`echo run >> '${folder}/runs'; exec "$@"`), ...REWRITE];
    const { seen } = await load(tools, inputs, { way: "file", command });
    const expected = [await rewritten(CALLS), await rewritten(LDS)];
    assert.deepEqual(seen, inputs.map((_, n) => expected[n % 2]));
    assert.equal(Deno.readTextFileSync(`${folder}/runs`), "run\nrun\n");
  });
});

hookTest("another processor's object, and what is no object, reach the runtime untouched", async (tools) => {
  const inputs = [
    buildObject({ processor: "gfx942", code: [0xbf810000], kernels: [{ name: "k" }] }),
    new Uint8Array(3),
  ];
  const { lines, seen, stderr } = await load(tools, inputs, { command: ["/no/such/hotswap"] });
  assert.deepEqual([lines, seen, stderr], [["loaded", "loaded"], inputs, ""]);
});

hookTest("an object that needs no change is loaded through the program's own reader", async (tools) => {
  assert.deepEqual((await load(tools, [buildProgram("s_endpgm")])).lines, ["loaded"]);
});

hookTest("only A0 agents are served, unless the hook is forced", async (tools) => {
  const outcome = async (agent, env) => (await load(tools, [LDS], { agent, env, command: CANNED })).lines[0];
  assert.equal(await outcome("b0"), "loaded");
  assert.equal(await outcome("other"), "loaded");
  assert.equal(await outcome("secretive"), "replaced");
  assert.equal(await outcome("b0", { HOTSWAP_HOOK_FORCE: "0" }), "loaded");
  assert.equal(await outcome("b0", { HOTSWAP_HOOK_FORCE: "1" }), "replaced");
});

hookTest("an agent named gfx1250-strict gets an object for that name", async (tools) => {
  const { seen } = await load(tools, [LDS], { agent: "strict" });
  assert.deepEqual(seen[0], await rewritten(LDS, "--to", "gfx1250-strict"));
  assert.equal(seen[0][48], 0xeb);
});

hookTest("a refusal fails the load with hotswap's message, unless unpatched objects are allowed", async (tools) => {
  const refused = await load(tools, [REFUSED, REFUSED]);
  assert.deepEqual(refused.lines, [INVALID_CODE_OBJECT, INVALID_CODE_OBJECT]);
  assert.match(refused.stderr, /is no gfx1250 instruction[^]*hotswap refused a code object[^]*the load fails/);
  const allowed = await load(tools, [REFUSED], { env: { HOTSWAP_HOOK_ALLOW_UNPATCHED: "1" } });
  assert.deepEqual([allowed.lines, allowed.seen], [["loaded"], [REFUSED]]);
  assert.match(allowed.stderr, /UNPATCHED/);
});

hookTest("no recipe brings an erratum onto A0, unless unpatched objects are allowed", async (tools) => {
  for (const options of [["--skip", "ds-2addr"], ["--to", "gfx1250-b0"], ["--from", "gfx1250-a0"]]) {
    const command = [...REWRITE, ...options];
    const refused = await load(tools, [LDS], { command });
    assert.deepEqual(refused.lines, [INVALID_CODE_OBJECT]);
    assert.match(refused.stderr, /erratum-left \(ds-2addr\)[^]*--allow-unpatched/);
  }
  const command = [...REWRITE, "--skip", "ds-2addr"];
  const partial = await rewritten(LDS, "--skip", "ds-2addr");
  for (const [agent, name] of [["a0", "HOTSWAP_HOOK_ALLOW_UNPATCHED"], ["b0", "HOTSWAP_HOOK_FORCE"]]) {
    assert.deepEqual((await load(tools, [LDS], { agent, command, env: { [name]: "1" } })).seen, [partial]);
  }
  const forced = await load(tools, [LDS], { command, env: { HOTSWAP_HOOK_FORCE: "1" } });
  assert.deepEqual(forced.lines, [INVALID_CODE_OBJECT]);
});

hookTest("code for gfx12-5-generic is rewritten for A0, and loads onto B0 as it is", async (tools) => {
  const generic = [Deno.readFileSync(LDS).with(48, 0x5b)];
  assert.deepEqual((await load(tools, generic)).seen, [(await rewrite(generic[0])).bytes]);
  assert.deepEqual((await load(tools, generic, { agent: "b0" })).lines, ["loaded"]);
});

hookTest("a recipe for other processors serves their agents, and lets no erratum onto A0", async (tools) => {
  await inTemporaryFolder(async (folder) => {
    const objectFor = (processor) => buildProgram("s_endpgm", {}, { processor, waveSize: 64 });
    const [own, generic, foreign] = ["gfx942", "gfx9-4-generic", "gfx90a"].map(objectFor);
    const loadUnder = async (processor, agent, inputs, way) => {
      const recipe = `${folder}/${processor}.json`;
      const define = { p: { match: "s_endpgm", before: "s_nop 0" } };
      Deno.writeTextFileSync(recipe, JSON.stringify({ version: 1, processor, passes: "p", define }));
      const env = await hookEnvironment({ recipe, command: HOTSWAP, hook: tools.plainHook });
      return (await load(tools, inputs, { agent, way, env: { ...env, HSA_TOOLS_LIB: tools.hook } })).lines;
    };
    assert.deepEqual(await loadUnder("gfx942", "other", [own, generic, foreign]), [
      "replaced",
      INVALID_CODE_OBJECT,
      "loaded",
    ]);
    assert.deepEqual(await loadUnder("gfx9-4-generic", "other", [own, generic]), ["loaded", "replaced"]);
    assert.deepEqual(await loadUnder("gfx90a", "other", [own]), ["loaded"]);
    assert.deepEqual(await loadUnder("gfx942", "other", [own], "program"), ["replaced"]);
    assert.deepEqual(await loadUnder("gfx942", "a0", [LDS]), [INVALID_CODE_OBJECT]);
  });
});

const BROKEN_HOTSWAPS = {
  "is missing": [["/no/such/hotswap"], /cannot run \/no\/such\/hotswap: No such file/],
  "crashes before it reads": [shell("kill -KILL $$"), /sh crashed: Killed/],
  "crashes after it wrote": [shell("cat; kill -KILL $$"), /sh crashed: Killed/],
  "reports a bug": [shell("cat; exit 3"), /failed with exit status 3/],
  "writes nothing": [shell("true"), /no whole code object/],
  "writes half an object": [shell("head -c 9000"), /no whole code object/],
  "never ends": [["sleep", "1000"], /gave no answer in 1 s/, { HOTSWAP_HOOK_TIMEOUT: "1" }],
  "crashes where SIGCHLD is ignored": [shell("head -c 99; kill -KILL $$"), /no whole/, {
    STAND_IN_IGNORE_SIGCHLD: "1",
  }],
};

for (const [how, [command, message, env]] of Object.entries(BROKEN_HOTSWAPS)) {
  hookTest(`a hotswap that ${how} fails the load with a clear error`, async (tools) => {
    const { lines, stderr } = await load(tools, [LDS], { command, env });
    assert.deepEqual(lines, [INVALID_CODE_OBJECT]);
    assert.match(stderr, message);
  });
}

hookTest("the hook works in a program that ignores SIGCHLD, and in a second session of the runtime", async (tools) => {
  for (
    const env of [{ STAND_IN_IGNORE_SIGCHLD: "1" }, { STAND_IN_EARLIER_SESSIONS: "1" }, { STAND_IN_CORE_VERSION: "2" }]
  ) {
    assert.deepEqual((await load(tools, [LDS], { command: CANNED, env })).seen, [Deno.readFileSync(CALLS)]);
  }
});

hookTest("a reader that the hook never saw does not slip through to A0", async (tools) => {
  const { lines, stderr } = await load(tools, [LDS], { way: "unseen" });
  assert.deepEqual(lines, ["failed 0x1021"]);
  assert.match(stderr, /cannot see the bytes/);
  assert.deepEqual((await load(tools, [LDS], { way: "unseen", agent: "b0" })).lines, ["loaded"]);
});

hookTest("an unknown table ends the program, rather than let it run unpatched", async (tools) => {
  const env = { STAND_IN_CORE_VERSION: "9" };
  assert.match((await load(tools, [LDS], { env, code: 2 })).stderr, /layout that the hook does not know/);
  assert.deepEqual((await load(tools, [LDS], { env: { ...env, HOTSWAP_HOOK_ALLOW_UNPATCHED: "1" } })).lines, [
    "loaded",
  ]);
});

hookTest("launch builds the hook once, privately, and applies a recipe by a relative path", async ({ standIn }) => {
  await inTemporaryFolder(async (folder) => {
    const cache = `${folder}/a "cache"`;
    const options = { cwd: folder, env: { XDG_CACHE_HOME: cache, DENO_DIR: await denoFolder() } };
    Deno.writeTextFileSync(`${folder}/r.yaml`, "version: 1\nextends: gfx1250-b0-to-a0\nplacement: trampoline\n");
    const result = await spawnHotswap([
      "launch",
      "--recipe",
      "r.yaml",
      "--",
      standIn,
      "a0",
      "file",
      `${folder}/out`,
      LDS,
    ], options);
    assert.deepEqual([result.code, result.stdout, result.stderr], [0, "replaced\n", ""]);
    assert.deepEqual(Deno.readFileSync(`${folder}/out.0`), await rewritten(LDS, "--recipe", `${folder}/r.yaml`));
    assert.equal(Deno.statSync(`${cache}/hotswap`).mode & 0o777, 0o700);
    assert.ok(
      [...Deno.readDirSync(`${cache}/hotswap`)].some(({ name }) => /^[0-9a-f]{64}$/.test(name)),
      "it is cached",
    );

    const again = await spawnHotswap(["launch", "--print-hook"], { env: { ...options.env, CC: "/no/such/cc" } });
    assert.ok(again.stdout.startsWith(`${cache}/hotswap/hook/`), again.stderr);
  });
});
