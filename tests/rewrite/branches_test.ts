/** Edits that branch, where they meet other edits. `fixtures/cases/layout/new-flow.case` has those of one pass. */

import assert from "node:assert/strict";
import { decodeProvenance, encodeProvenance, provenanceOf } from "../../lib/object/provenance.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { eachSite } from "../../lib/passes/pass.ts";
import { userPass } from "../../lib/recipe/user_pass.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { listing } from "../support/cases.ts";
import { buildProgram } from "../support/program.ts";

const SOURCE = buildProgram(".kernel k sgprs=8\ns_nop 1\ns_sleep 1\ns_setprio 1\ns_endpgm");
const find = ({ object }, text) => object.find(() => true).find((each) => each.text() === text);
const lines = (bytes) => listing(bytes).split("\n").slice(1).map((line) => line.trim());

/** A pass that makes some edits at the instruction with this text. */
const editing = (text, editsFor, changes = ["flow"]) =>
  userPass(text.replaceAll(" ", "-"), {
    changes,
    plan: (_, context) =>
      [editsFor(context)].flat().map((edit) => ({ kind: "edit", site: find(context, text), ...edit })),
  });
const jumping = (from, to) =>
  editing(from, (context) => ({ before: "s_cbranch_scc0 to", targets: { to: find(context, to) } }));
const rewritten = (passes, choices) => rewriteObject(SOURCE, { ...uniformPlan(passes, choices), targetsA0: false });
const reasonsOf = async (...args) => (await rewritten(...args)).refusals.map(({ reason }) => reason).join("\n");

Deno.test("two edits of one instruction each have their own labels and targets", async () => {
  const skip = (body) => `s_cbranch_scc0 skip\n${body}\nskip:\ns_cbranch_vccz to`;
  const pass = editing("s_nop 1", (context) => [
    { before: skip("s_nop 2"), targets: { to: find(context, "s_setprio 1") } },
    { after: skip("s_nop 3"), targets: { to: find(context, "s_endpgm") } },
  ]);
  assert.deepEqual(lines((await rewritten([pass])).bytes), [
    ...["s_cbranch_scc0 L0", "s_nop 2", "L0:", "s_cbranch_vccz L2", "s_nop 1"],
    ...["s_cbranch_scc0 L1", "s_nop 3", "L1:", "s_cbranch_vccz L3"],
    ...["s_sleep 1", "L2:", "s_setprio 1", "L3:", "s_endpgm"],
  ]);
});

Deno.test("a branch arrives before what other passes put before its target, in either order", async () => {
  const [lead, jump] = [editing("s_setprio 1", () => ({ before: "s_nop 7" }), []), jumping("s_nop 1", "s_setprio 1")];
  for (const passes of [[lead, jump], [jump, lead]]) {
    assert.deepEqual(
      lines((await rewritten(passes)).bytes),
      ["s_cbranch_scc0 L0", "s_nop 1", "s_sleep 1", "L0:", "s_nop 7", "s_setprio 1", "s_endpgm"],
    );
  }
});

Deno.test("a branch may not leave or enter the middle of an earlier pass's code", async () => {
  const wrap = { ...editing("s_sleep 1", () => ({ before: "s_nop 6", after: "s_nop 7" }), []), name: "wrap" };
  assert.match(
    await reasonsOf([wrap, jumping("s_sleep 1", "s_endpgm")]),
    /could skip code that an earlier pass has put/,
  );
  assert.match(await reasonsOf([wrap, jumping("s_nop 1", "s_nop 7")]), /inside the code of an earlier pass/);
  const opening = editing("s_nop 1", () => ({ before: "s_nop 6" }), []);
  assert.match(await reasonsOf([opening, jumping("s_sleep 1", "s_nop 1")]), /is a kernel's entry/);
});

Deno.test("a target that is no instruction is refused", async () => {
  const pass = editing("s_nop 1", () => ({ before: "s_branch to", targets: { to: { address: 4 } } }));
  assert.match(await reasonsOf([pass]), /the target to is no instruction that the pass was given/);
});

Deno.test("an error in text with labels has the number of its line", async () => {
  const pass = editing("s_nop 1", () => ({ before: "top:\ns_cbranch_scc0 top ; again\ns_nap 0" }));
  assert.match(await reasonsOf([pass]), /line 3, column 1: .* no instruction named s_nap/);
});

Deno.test("a branch that cannot reach across its own edit is refused under every placement", async () => {
  const filler = (words) => new Uint32Array(words).fill(0xbf800000);
  const pass = (words) => editing("s_sleep 1", () => ({ before: ["s_cbranch_scc0 skip", filler(words), "skip:"] }), []);
  for (const placement of ["auto", "trampoline"]) {
    assert.equal(await reasonsOf([pass(32_000)], { placement }), "");
    assert.match(await reasonsOf([pass(33_000)], { placement }), /too long for the branches in it/);
  }
  assert.match(await reasonsOf([pass(33_000)], { placement: "relocate" }), /would be out of reach/);
});

Deno.test("a probe may branch round its use of a buffer", async () => {
  const plan = eachSite((site, context) =>
    context.probe(site, {
      sgprs: [2],
      before: ({ addressOf, sgprs: [{ name }] }) => [
        "s_cbranch_execz skip",
        addressOf(context.buffer("seen", { bytes: 8 })),
        `s_load_b64 ${name}, ${name}, 0\ns_wait_kmcnt 0\nskip:`,
      ],
    })
  );
  const { bytes, refusals } = await rewritten([userPass("probe", { matches: ({ name }) => name === "s_sleep", plan })]);
  assert.deepEqual(refusals, []);
  assert.match(listing(bytes), /s_cbranch_execz L0\n\s+s_get_pc_i64[^]*s_load_b64[^]*L0:/);
});

Deno.test("the provenance says where each added branch leads, and damage to that is an error", async () => {
  const pass = editing("s_sleep 1", (context) => ({
    after: "top:\ns_cbranch_vccz top\ns_cbranch_scc0 to",
    targets: { to: find(context, "s_endpgm") },
  }));
  const provenance = provenanceOf(readCodeObject((await rewritten([pass])).bytes));
  const { entry } = readCodeObject(SOURCE).kernels[0];
  assert.deepEqual(provenance.branching, [{ site: entry + 4, branches: [{ by: -1 }, { to: entry + 12 }] }]);
  for (
    const branching of [7, [null], [{ site: 4 }], [{ site: 4, branches: [{ by: 1, to: 8 }] }], [{
      site: 4,
      branches: [null],
    }]]
  ) {
    assert.throws(() => decodeProvenance(encodeProvenance({ ...provenance, branching })), /a branching site is not/);
  }
});
