import assert from "node:assert/strict";
import { findPairs } from "../../mod.ts";
import { withFiles } from "../explain/support.ts";
import { hotswap, inTemporaryFolder, spawnHotswap } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";
import { GFX942, listingOf, replaced } from "./support.ts";

const SOURCE = buildProgram(
  ".kernel k vgprs=8\nglobal_load_dword v1, v0, s[0:1]\ns_waitcnt vmcnt(0)\nv_add_u32 v2, v1, v1\ns_endpgm",
  {},
  GFX942,
);
const listed = async () => (await withFiles({ "k.co": SOURCE }, "disasm", "@k.co")).stdout;
const run = (text, ...options) => withFiles({ "k.co": SOURCE, "k.s": text }, "patch", "@k.co", "@k.s", ...options);
const withNewLines = (text) => replaced(text, "  global_load", "  v_readfirstlane_b32 s0, v9\n$&");

Deno.test("patch writes the object, and says what it changed and added", async () => {
  const { code, stdout, stderr, after } = await run(withNewLines(await listed()), "-o", "@new.co");
  assert.deepEqual([code, stderr], [0, ""]);
  assert.equal(
    stdout,
    `k.co: patched: 1 line added
  k: vgpr-count 8 -> 10
  k: allocated-vgprs 8 -> 16
  k: accum-offset 8 -> 12
  k.s:6:3: added s_nop 4 before this line
`,
  );
  const verified = await withFiles({ old: SOURCE, new: after["new.co"] }, "verify", "@old", "@new");
  assert.equal(verified.code, 0, verified.stdout);
});

Deno.test("an untouched listing gives a copy, and --dry-run gives nothing", async () => {
  const copy = await run(await listed(), "-o", "@new.co");
  assert.deepEqual([copy.stdout, copy.after["new.co"]], ["k.co: unchanged\n", SOURCE]);
  const { json, after } = await run(withNewLines(await listed()), "--dry-run", "--json");
  assert.deepEqual(Object.keys(after).sort(), ["k.co", "k.s"]);
  assert.deepEqual(json.map(({ path, status, additions }) => [path, status, additions[0].line]), [[
    "k.co",
    "patched",
    6,
  ]]);
});

Deno.test("a refusal has status 1 and a mistake status 2, each with its place, and nothing is written", async () => {
  const refused = await run(replaced(await listed(), /.*s_waitcnt.*\n/, ""), "-o", "@new.co");
  assert.deepEqual([refused.code, refused.stdout, refused.after["new.co"]], [1, "", undefined]);
  assert.match(refused.stderr, /^hotswap: k\.co: refused at 1 place\nk\.s:6:3: lost-wait: the listing takes out/);
  const mistaken = await run(replaced(await listed(), "v2, v1", "v2, \x1b[2J"), "-o", "@new.co");
  assert.deepEqual([mistaken.code, mistaken.after["new.co"]], [2, undefined]);
  assert.match(mistaken.stderr, /^hotswap: k\.s:7:\d+: \P{Cc}*\n$/u);
});

Deno.test("the output may not replace the listing, and one must be named", async () => {
  const text = await listed();
  const { code, stderr, after } = await run(text, "-o", "@k.s");
  assert.deepEqual([code, new TextDecoder().decode(after["k.s"])], [2, text]);
  assert.match(stderr, /would replace the listing/);
  assert.match((await run(text)).stderr, /Give exactly one of -o and --dry-run/);
});

Deno.test("patch works as a filter, and a program stays executable", () =>
  inTemporaryFolder(async (folder) => {
    Deno.writeFileSync(`${folder}/k.co`, SOURCE, { mode: 0o700 });
    const text = withNewLines(await listed());
    Deno.writeTextFileSync(`${folder}/k.s`, text);
    await hotswap("patch", `${folder}/k.co`, `${folder}/k.s`, "-o", `${folder}/new.co`);
    assert.equal(Deno.statSync(`${folder}/new.co`).mode & 0o777, 0o700);
    const { bytes } = await spawnHotswap(["patch", `${folder}/k.co`, "-", "-o", "-"], {
      stdin: new TextEncoder().encode(text),
    });
    assert.deepEqual(bytes, Deno.readFileSync(`${folder}/new.co`));
  }));

const CONTAINERS = ["first.ccob", "first.hipfb", "libboth.so"];

Deno.test("in each kind of container, the member that was edited changes and no other", async () => {
  for (const name of CONTAINERS) {
    const source = Deno.readFileSync(`fixtures/containers/${name}`);
    const { stdout: whole } = await withFiles({ source }, "disasm", "@source");
    const parts = whole.split(/^(?=\.ident)/m);
    const text = parts.with(-1, replaced(parts.at(-1), "  s_endpgm", "  s_sleep 7\n$&")).join("");
    const { code, stderr, after } = await withFiles({ source, text }, "patch", "@source", "@text", "-o", "@new");
    assert.equal(code, 0, `${name}: ${stderr}`);
    const changed = [];
    for await (const [old, now] of findPairs(source, after.new)) {
      if (Buffer.compare(old.bytes, now.bytes) !== 0) changed.push(await listingOf(now));
    }
    assert.deepEqual(changed.map((listing) => listing.includes("s_sleep 7")), [true], name);
    const verified = await withFiles({ source, new: after.new }, "verify", "@source", "@new", "--no-execute");
    assert.equal(verified.code, 0, `${name}: ${verified.stdout}`);
  }
});
