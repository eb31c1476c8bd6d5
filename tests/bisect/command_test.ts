import assert from "node:assert/strict";
import { hex } from "../../lib/support/text.ts";
import { HOTSWAP, hotswap, inTemporaryFolder, repositoryPath, spawn } from "../support/cli.ts";
import { assembleProgram } from "../support/program.ts";
import { testWith } from "../support/tools.ts";

const { bytes, labels } = assembleProgram(
  `
.kernel one
  s_sleep 1
  s_sleep 2
  ds_load_2addr_b32 v[2:3], v1 offset1:1
a:
  s_sleep 65
  s_endpgm
.kernel two
  s_sleep 3
b:
  s_sleep 66
  s_sleep 5
store:
  ds_store_2addr_b32 v1, v0, v0 offset1:1
  s_endpgm
`,
  { ldsBytes: 1024 },
);

/** `s_sleep N` gains an `s_nop N`, whose bytes a shell test can look for. */
const MARKING = "version: 1\nextends: gfx1250-b0-to-a0\npasses: [mark]\ndefine:\n" +
  "  mark: { match: s_sleep $n, after: s_nop $n }\n";
const has = (n) => `od -An -v -tx4 "$HOTSWAP_CANDIDATE" | grep -q bf8000${n.toString(16)}`;

function withFiles(use) {
  return inTemporaryFolder((folder) => {
    Deno.writeFileSync(`${folder}/in.co`, bytes);
    Deno.writeTextFileSync(`${folder}/bad.yaml`, MARKING);
    const bisect = (script, ...options) =>
      hotswap(
        "bisect",
        `${folder}/in.co`,
        "--bad",
        `${folder}/bad.yaml`,
        ...options,
        "--",
        "sh",
        "-c",
        script,
        "sh",
        "{}",
      );
    return use(bisect, folder);
  });
}

const blamed = ({ json: [{ sites }] }) => sites.map(({ kernel, pass, address }) => [kernel, pass, address]);

Deno.test("bisect prints the site, its diff, and a recipe that changes that site alone", () =>
  withFiles(async (bisect, folder) => {
    const { code, stdout, stderr } = await bisect(`test "$1" = "$HOTSWAP_CANDIDATE" && ! ${has(66)}`);
    assert.equal(code, 0, stderr);
    assert.match(
      stdout,
      new RegExp(`needs this site:\n  two ${hex(labels.b)}, mark: s_sleep 0x42\n[^]*\\+ .* s_nop 0x42`),
    );
    assert.match(stderr, /^good recipe: passes\nbad recipe: fails \(exit status 1\)\n/);

    Deno.writeTextFileSync(`${folder}/fixed.yaml`, stdout.split("With this recipe the test passes:\n")[1]);
    const fixed = await hotswap("explain", `${folder}/in.co`, "--recipe", `${folder}/fixed.yaml`, "--json");
    const marked = fixed.json[0].changes.flatMap(({ sites }) => sites).filter(({ passes }) => passes.includes("mark"));
    assert.equal(marked.length, 5);
    assert.ok(marked.every(({ address }) => address !== labels.b));
  }));

Deno.test("bisect finds a failure that needs sites in two kernels, and notices a second fault", () =>
  withFiles(async (bisect) => {
    const both = await bisect(`! { ${has(65)} && ${has(66)}; }`, "--json");
    assert.deepEqual(blamed(both), [["one", "mark", labels.a], ["two", "mark", labels.b]]);
    const either = await bisect(`! { ${has(65)} || ${has(66)}; }`, "--json");
    assert.deepEqual([blamed(either), either.json[0].avoidance], [[["one", "mark", labels.a]], "fail"]);
  }));

Deno.test("bisect --repeat catches a failure that shows in every third run", () =>
  withFiles(async (bisect, folder) => {
    const flaky = `${has(66)} || exit 0; echo >> '${folder}/runs'; test $(($(wc -l < '${folder}/runs') % 3)) != 0`;
    const once = await bisect(flaky, "--json");
    assert.deepEqual([once.code, once.json[0].status], [1, "bad-passes"]);
    assert.deepEqual(blamed(await bisect(flaky, "--json", "--repeat", "3")), [["two", "mark", labels.b]]);
  }));

Deno.test("bisect checks the good end first, and shows the test's output as text", () =>
  withFiles(async (bisect) => {
    const { code, json, stderr } = await bisect("printf 'no \\033[31mGPU'; exit 9", "--json");
    assert.deepEqual([code, json[0].status, json[0].runs], [1, "good-fails", 1]);
    assert.match(stderr, /fails under the good recipe too\n {2}\| no \\x1b\[31mGPU/);
    assert.equal((await bisect("exit 125", "--json")).json[0].status, "untestable");
  }));

testWith("procps")(
  "bisect --timeout kills a child, an orphan and a process in a session of its own",
  () =>
    withFiles(async (bisect, folder) => {
      const note = `echo $! >> '${folder}/pids'`;
      const script = `sleep 999 & ${note}; (sleep 999 & ${note}); setsid sleep 999 & ${note}; wait`;
      assert.match((await bisect(script, "--timeout", "2")).stderr, /good recipe: fails \(timed out\)/);
      const pids = Deno.readTextFileSync(`${folder}/pids`).trim().split("\n");
      assert.equal(pids.length, 3);
      const { stdout } = await spawn(["ps", "-o", "stat=", "-p", pids.join()]);
      assert.match(stdout, /^(\s*Z\S*)*\s*$/, "only zombies are left");
    }),
);

Deno.test("an interrupted bisect kills the test and removes the candidate", () =>
  withFiles(async (_, folder) => {
    const test = ["sh", "-c", `echo "$$ $HOTSWAP_CANDIDATE" > '${folder}/seen'; kill -INT $PPID; sleep 999`];
    const { code, stderr } = await spawn([
      ...HOTSWAP,
      "bisect",
      `${folder}/in.co`,
      `--bad=${folder}/bad.yaml`,
      "--",
      ...test,
    ]);
    assert.deepEqual([code, stderr], [1, "hotswap: Interrupted\n"]);
    const [pid, candidate] = Deno.readTextFileSync(`${folder}/seen`).trim().split(" ");
    assert.throws(() => Deno.statSync(candidate), Deno.errors.NotFound);
    assert.throws(() => Deno.kill(Number(pid), "SIGCONT"), Deno.errors.NotFound);
  }));

Deno.test("bisect blames a missing fix, with the emulator on A0 as the test, and its recipe adds the fix", () =>
  withFiles(async (_, folder) => {
    Deno.writeTextFileSync(`${folder}/bad.yaml`, "version: 1\nextends: gfx1250-b0-to-a0\nskip: [clause]\n");
    const program = assembleProgram(`
.kernel unused
  s_clause 0
  s_endpgm
.kernel used
site:
  s_clause 0
  s_endpgm`);
    Deno.writeFileSync(`${folder}/in.co`, program.bytes);
    const launch = ["--kernel=used", "--groups=1", "--group-size=32", "--stepping=a0"];
    const result = await hotswap(
      "bisect",
      `${folder}/in.co`,
      `--bad=${folder}/bad.yaml`,
      "--json",
      "--",
      ...HOTSWAP,
      "exec",
      "{}",
      ...launch,
    );
    assert.deepEqual(blamed(result), [["used", "clause", program.labels.site]]);
    Deno.writeTextFileSync(`${folder}/fixed.yaml`, result.json[0].recipe);
    await hotswap("rewrite", `${folder}/in.co`, "-o", `${folder}/out.co`, `--recipe=${folder}/fixed.yaml`);
    assert.equal((await hotswap("exec", `${folder}/out.co`, ...launch)).code, 0);
  }));

Deno.test("bisect tests a library under its own name, and names the member", () =>
  withFiles(async (_, folder) => {
    Deno.writeTextFileSync(
      `${folder}/bad.yaml`,
      MARKING.replace("s_sleep $n, after: s_nop $n", "s_endpgm, before: s_nop 77"),
    );
    const test = ["sh", "-c", `test "$(basename "$HOTSWAP_CANDIDATE")" = libboth.so && ! ${has(77)}`];
    const library = repositoryPath("fixtures/containers/libboth.so");
    const { json: [{ sites, recipe }], stderr } = await hotswap(
      "bisect",
      library,
      `--bad=${folder}/bad.yaml`,
      "--json",
      "--",
      ...test,
    );
    assert.equal(sites?.length, 1, stderr);
    assert.match(sites[0].member, /gfx1250/);
    Deno.writeTextFileSync(`${folder}/fixed.yaml`, recipe);
    const count = async (name) =>
      (await hotswap("explain", library, `--recipe=${folder}/${name}.yaml`, "--json")).json
        .flatMap(({ changes }) => changes.flatMap(({ sites }) => sites)).filter(({ passes }) => passes.includes("mark"))
        .length;
    assert.equal(await count("fixed"), await count("bad") - 1);
  }));

Deno.test("bisect rejects bad usage and a refused recipe before it runs anything", () =>
  withFiles(async (_, folder) => {
    Deno.writeTextFileSync(`${folder}/tight.yaml`, "version: 1\nextends: gfx1250-b0-to-a0\nmax-growth: 0\n");
    for (
      const [options, message] of [
        [[], /two different recipes/],
        [[`--bad=${folder}/tight.yaml`], /The bad recipe is refused in one at 0x/],
        [[`--bad=${folder}/bad.yaml`, "--timeout=0"], /seconds/],
        [[`--bad=${folder}/bad.yaml`], /Cannot run \/no\/such\/test: no such program/],
      ]
    ) {
      const { code, stderr } = await hotswap("bisect", `${folder}/in.co`, ...options, "--", "/no/such/test");
      assert.equal(code, 2);
      assert.match(stderr, message);
    }
  }));
