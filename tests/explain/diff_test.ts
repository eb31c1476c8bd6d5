import assert from "node:assert/strict";
import { Changes } from "../../lib/explain/changes.ts";
import { CodeView } from "../../lib/explain/code_view.ts";
import { diffObjects } from "../../lib/explain/diff.ts";
import { listCode } from "../../lib/explain/listing.ts";
import { stepsOf } from "../../lib/explain/paths.ts";
import { provenanceOf } from "../../lib/object/provenance.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { diff } from "../../mod.ts";
import { hotswap, inTemporaryFolder, repositoryPath } from "../support/cli.ts";
import { HANG } from "../support/hang.ts";
import { buildProgram } from "../support/program.ts";
import { withFiles } from "./support.ts";

const SET_PC = uniformPlan(undefined, { placement: "trampoline", farJump: "set-pc" });
const FAR = buildProgram(`
.kernel k sgprs=40 revision=B0
  s_clause 0
  s_load_b32 s2, s[0:1], 0x0
  s_cbranch_scc1 next
next:
  ds_load_2addr_b32 v[2:3], v1 offset1:1
  v_mov_b32 v4, 0x1234
  s_endpgm
.bss 200000`);

Deno.test("diff shows each site in the order of execution, with its routes and borrowed registers", async () => {
  const { bytes } = await rewriteObject(FAR, SET_PC);
  const { code, stdout } = await withFiles({ old: FAR, new: bytes }, "diff", "@old", "@new");
  assert.equal(code, 0);
  assert.equal(
    stdout.replace(/ +;/g, " ;"),
    `k 0x1500: clause, in place
  -  0x1500  s_clause 0x0
  +  0x1500  s_nop 0

k 0x1510: ds-2addr, in a trampoline, by set-PC
  >  0x1510  s_get_pc_i64 s[40:41]
  >  0x1514  s_add_nc_u64 s[40:41], s[40:41], 0x32fec
  >  0x151c  s_set_pc_i64 s[40:41] ; to 0x34500
  -  0x1510  ds_load_2addr_b32 v[2:3], v1 offset1:1
  + 0x34500  ds_load_b32 v2, v1
  + 0x34508  ds_load_b32 v3, v1 offset:4
  + 0x34510  s_wait_dscnt 0x0
    0x34514  v_mov_b32_e32 v4, 0x1234 ; from 0x1518
  > 0x3451c  s_get_pc_i64 s[40:41]
  > 0x34520  s_add_nc_u64 s[40:41], s[40:41], 0xfffffffffffcd000
  > 0x3452c  s_set_pc_i64 s[40:41] ; to 0x1520
  borrows s[40:41] for the jump in and for the jump back

k: sgpr-count 40 -> 44
k: revision B0 -> A0
new: 2 sites changed
`,
  );
});

const PLACEMENTS = { "padding": "branch", "near-pool": "branch" };
const PLANS = [uniformPlan(), SET_PC, uniformPlan(undefined, { placement: "trampoline", farJump: "islands" })];
const fixture = (name) => Deno.readFileSync(repositoryPath(`fixtures/kernels/${name}.co`));

Deno.test("what diff reads from the bytes is what the engine says that it did", async () => {
  const seen = new Set();
  for (const source of [HANG.bytes, ...["lds.O2", "multicast", "matrix_k128.O2", "e5m3", "long_branch"].map(fixture)]) {
    for (const plan of PLANS) {
      const { bytes, sites } = await rewriteObject(source, plan);
      const changes = [...(await diffObjects(readCodeObject(source), readCodeObject(bytes))).changes];
      const bySite = new Map(changes.flatMap((change) => change.sites.map((site) => [site.address, { change, site }])));
      assert.deepEqual([...bySite.keys()], [...new Set(sites.map(({ address }) => address))]);
      const original = new CodeView(readCodeObject(source));
      for (const { address, kernel, placement, borrowed } of sites) {
        const { change, site } = bySite.get(address);
        assert.deepEqual([change.kernel, site.instruction], [kernel, original.lineAt(address).text]);
        const expected = PLACEMENTS[placement] ?? placement;
        // A chain of no islands is a branch.
        if (expected !== "islands" || change.placement !== "branch") assert.equal(change.placement, expected);
        const pairs = (loans, isJump) =>
          new Set(loans.filter(({ use }) => isJump(use)).map(({ registers }) => registers));
        assert.deepEqual(pairs(change.borrowed, (use) => use !== "scratch"), pairs(borrowed, (use) => use === "jump"));
        if (borrowed.some(({ use }) => use === "scratch")) {
          assert.ok(change.borrowed.some((loan) => loan.site === address));
        }
        seen.add(change.placement);
      }
    }
  }
  assert.deepEqual([...seen].sort(), ["branch", "gateway", "in-place", "islands", "relocated", "set-pc"]);
});

Deno.test("with trampolines, every added instruction and every jump of a route is in exactly one change", async () => {
  for (const plan of PLANS.slice(1)) {
    const view = new CodeView(readCodeObject((await rewriteObject(HANG.bytes, plan)).bytes));
    const provenance = provenanceOf(view.object);
    const isNew = ({ origin, address }) =>
      origin !== undefined && (origin.kind !== "original" || origin.source !== address);
    const shown = [...new Changes(view, provenance).all()].flatMap(stepsOf).filter(isNew).map(({ address }) => address);
    const listed = [...listCode(view, { provenance })].filter(isNew).map(({ address }) => address);
    assert.deepEqual(shown.sort((a, b) => a - b), listed);
  }
});

Deno.test("diff --kernel keeps one kernel", async () => {
  const files = { old: HANG.bytes, new: (await rewriteObject(HANG.bytes)).bytes };
  const [{ changes, values }] = (await withFiles(files, "diff", "@old", "@new", "--kernel=bystander", "--json")).json;
  assert.deepEqual([changes.map(({ kernel }) => kernel), values.map(({ subject }) => subject)], [["bystander"], [
    "bystander",
  ]]);
});

Deno.test("diff() turns down objects that are not a source and its rewrite, and diff a file that is no object", async () => {
  const files = { old: FAR, new: (await rewriteObject(FAR)).bytes, other: HANG.bytes, junk: "junk" };
  await assert.rejects(diff(files.new, files.old), /name the source first/);
  await assert.rejects(diff(files.other, files.new), /made from a source with SHA-256/);
  await assert.rejects(diff(files.old, files.other), /hotswap did not write it/);
  const { code, stderr } = await withFiles(files, "diff", "@junk", "@new");
  assert.equal(code, 2);
  assert.match(stderr, /^hotswap: junk: Not an ELF file/);
  assert.equal((await withFiles(files, "diff", "@new", "@new")).stdout, "new: no change\n");
});

Deno.test("diff and verify pair a container's members, even renamed ones", () =>
  inTemporaryFolder(async (folder) => {
    const [old, rewritten] = [repositoryPath("fixtures/containers/libboth.so"), `${folder}/lib.so`];
    await hotswap("rewrite", old, "-o", rewritten, "--to", "gfx1250-strict");
    const { json } = await hotswap("diff", old, rewritten, "--json");
    const renamed = json.filter(({ values }) => values.some((value) => value.new === "gfx1250-strict"));
    assert.equal(renamed.length, 2);
    const verdict = await hotswap("verify", old, rewritten, "--json");
    assert.deepEqual([verdict.code, verdict.json.filter(({ status }) => status === "passed").length], [0, 2]);
    const fewer = await hotswap("verify", old, repositoryPath("fixtures/containers/first.hipfb"));
    assert.equal(fewer.code, 2);
    assert.match(fewer.stderr, /has fewer code objects/);
  }));
