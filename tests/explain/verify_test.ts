import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { repositoryPath } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";
import { withFiles } from "./support.ts";

const LDS = Deno.readFileSync(repositoryPath("fixtures/kernels/lds.O2.co"));
const SMALL = buildProgram(
  ".kernel k lds=1024\ns_clause 0\ns_sleep 1\nds_load_2addr_b32 v[2:3], v1 offset1:1\ns_wait_dscnt 0\nds_store_b32 v1, v3\ns_endpgm",
);

async function pair(old, files, ...options) {
  return {
    ...files,
    old,
    new: (await withFiles({ ...files, old }, "rewrite", "@old", "-o", "@new", ...options)).after.new,
  };
}

Deno.test("verify executes by default, and says how much ran", async () => {
  const files = await pair(LDS, {});
  const { code, stdout } = await withFiles(files, "verify", "@old", "@new");
  assert.equal(code, 0);
  assert.match(stdout, /^new: passed\n.*\n {2}executed: no difference in 39 of 39 sites, .*9 of 9 kernels/);
  assert.equal((await withFiles(files, "verify", "@old", "@new", "--execute")).stdout, stdout);
  assert.match(
    (await withFiles(files, "verify", "@old", "@new", "--no-execute")).stdout,
    /^new: passed, but no values were compared\n {2}static: no violation in \d+ instr.*\n$/,
  );
  assert.equal((await withFiles(files, "verify", "@old", "@new", "--no-execute", "--seed=2")).code, 2);
});

Deno.test("verify fails a copy that still has errata, and a rewrite of another source", async () => {
  const files = { ...await pair(SMALL, {}), other: SMALL.with(SMALL.length - 1, 1) };
  const copy = await withFiles(files, "verify", "@old", "@old");
  assert.equal(copy.code, 1);
  assert.match(copy.stdout, /erratum in k at 0x\w+: clause/);
  assert.equal((await withFiles(files, "verify", "@old", "@old", "--from=gfx1250-a0")).code, 0);
  assert.equal((await withFiles(files, "verify", "@new", "@new")).code, 0);
  const other = await withFiles(files, "verify", "@other", "@new");
  assert.equal(other.code, 1);
  assert.match(other.stdout, /^new: failed\n.*made from a source with SHA-256/);
});

Deno.test("verify allows what the recipe skips and declares, and only with that recipe", async () => {
  const recipe = "version: 1\nextends: gfx1250-b0-to-a0\nskip: [clause]\npasses: [count]\ndefine:\n" +
    "  count: { match: s_sleep $n, after: 'v_mov_b32 v1, 0', changes: [v1] }\n";
  const files = await pair(SMALL, { "r.yaml": recipe }, "--recipe=@r.yaml");
  const declared = await withFiles(files, "verify", "@old", "@new", "--recipe=@r.yaml");
  assert.equal(declared.code, 0);
  assert.match(declared.stdout, /^new: passed, but it is not fit for A0/);
  assert.match(
    (await withFiles(files, "diff", "@old", "@new")).stdout,
    /v_mov_b32_e32 v1, 0 +; count\n {2}writes v1\n/,
  );
  assert.match(
    (await withFiles(files, "explain", "@old", "--recipe=@r.yaml")).stdout,
    /writes v1\n +v1 is READ at .*ds_load_b32/,
  );
  const { code, stdout } = await withFiles(files, "verify", "@old", "@new");
  assert.equal(code, 1);
  assert.match(stdout, /clobber.*v1[^]*erratum.*clause[^]*made with other settings/);
});

Deno.test("verify fails on an erratum that the recipe overlooks, as rewrite does", async () => {
  for (const [recipe, code] of [["passes: [ds-2addr]", 1], ["passes: [ds-2addr]\nskip: [clause]", 0]]) {
    const files = { ...await pair(SMALL, {}, "--skip=clause"), "r.yaml": `version: 1\n${recipe}\n` };
    assert.equal((await withFiles(files, "rewrite", "@old", "--dry-run", "--recipe=@r.yaml")).code, code);
    assert.equal((await withFiles(files, "verify", "@old", "@new", "--recipe=@r.yaml")).code, code);
  }
});

Deno.test("verify catches a wrong offset", async () => {
  const { bytes } = await rewriteObject(SMALL);
  const { offset } = readCodeObject(bytes).codeSections.at(-1);
  const load = new Uint32Array(bytes.slice(offset, offset + 64).buffer).indexOf(0xd8d80004);
  assert.ok(load > 0);
  const { code, json } = await withFiles(
    { old: SMALL, new: bytes.with(offset + 4 * load, 8) },
    "verify",
    "@old",
    "@new",
    "--json",
  );
  assert.deepEqual([code, json[0].status, json[0].execution.failures[0].subject], [1, "failed", "site"]);
});

Deno.test("verify does not pass a site that it could not run", async () => {
  const recipe = "version: 1\npasses: [p]\ndefine:\n  p: { match: kernel-entry, before: s_nop 0 }\n";
  const unmodelled = "s_sendmsg_rtn_b32 s0, sendmsg(MSG_RTN_GET_DOORBELL)";
  const files = await pair(buildProgram(`${unmodelled}\ns_endpgm`), { "r.yaml": recipe }, "--recipe=@r.yaml");
  const { code, stdout } = await withFiles(files, "verify", "@old", "@new", "--recipe=@r.yaml");
  assert.equal(code, 1);
  assert.match(stdout, /^new: incomplete\n[^]*0 of 1 site[^]*not run: site in k/);
});

for (
  const [what, code, reason] of [
    ["does not end", "loop:\ns_branch loop", /runs too long/],
    ["stores nothing", "s_endpgm", /ends without a store/],
  ]
) {
  Deno.test(`verify owns up to a kernel that ${what}`, async () => {
    const files = await pair(buildProgram(`s_clause 0\n${code}`), {});
    const text = await withFiles(files, "verify", "@old", "@new", "--step-budget=100");
    assert.equal(text.code, 0);
    assert.match(text.stdout, /^new: passed, but the results of 1 of 1 kernel were not compared\n[^]*--arg/);
    const [{ summary, execution }] =
      (await withFiles(files, "verify", "@old", "@new", "--step-budget=100", "--json")).json;
    assert.match(summary, /1 of 1 kernel were not compared/);
    assert.equal(execution.kernels.executed, 0);
    assert.match(execution.notRun[0].reason, reason);
    assert.match(execution.advice, /--arg/);
  });
}

Deno.test("verify takes exec's launch, and leaves its files alone", async () => {
  const floats = (value) => new Uint8Array(new Float32Array(100).fill(value).buffer);
  const source = Deno.readFileSync(repositoryPath("fixtures/kernels/launch.O2.co"));
  const files = await pair(source, { y: floats(1), x: floats(2) });
  const launch = (...options) =>
    withFiles(files, "verify", "@old", "@new", "--json", "--groups=2", "--group-size=64", ...options);
  const saxpy = (y, count) => launch("--kernel=saxpy", "--arg", y, "in:@x", "f32:2", `u32:${count}`);

  const [full, short] = [await saxpy("inout:@y", 100), await saxpy("out:400:@z", 70)];
  assert.deepEqual([full.code, short.code], [0, 0]);
  assert.equal(full.json[0].execution.wordsCompared - short.json[0].execution.wordsCompared, 30);
  assert.deepEqual([full.after.y, short.after.z], [files.y, undefined]);

  for (const [count, reason] of [[0, /without a store/], [101, /source stops with stray-access/]]) {
    const { code, json: [{ status, execution }] } = await saxpy("in:@y", count);
    assert.deepEqual([code, status], [1, "incomplete"]);
    assert.match(execution.notRun.find(({ kernel }) => kernel === "saxpy").reason, reason);
  }
  for (
    const [options, cause] of [[[], /Name the kernel/], [["--kernel=no"], /named no/], [["--kernel=saxpy"], /takes 4/]]
  ) {
    const { code, stderr } = await launch(...options);
    assert.equal(code, 2);
    assert.match(stderr, cause);
  }
  assert.match((await withFiles(files, "verify", "@old", "@new", "--kernel=saxpy")).stderr, /needs --groups/);
});

Deno.test("verify checks the source instructions that explain would quote", async () => {
  const { bytes } = await rewriteObject(SMALL);
  const { offset, size } = readCodeObject(bytes).sections.find(({ name }) => name === ".hotswap.provenance");
  const { code, stdout } = await withFiles(
    { old: SMALL, new: bytes.with(offset + size - 1, 9) },
    "verify",
    "@old",
    "@new",
  );
  assert.equal(code, 1);
  assert.match(stdout, /misquotes the source's instruction at 0x1408/);
});
