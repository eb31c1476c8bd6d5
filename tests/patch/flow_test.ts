import assert from "node:assert/strict";
import { disasm, exec } from "../../mod.ts";
import { faultOfListing } from "../../scripts/dev/bench/listings.ts";
import { makeBundle } from "../container/support.ts";
import { buildProgram } from "../support/program.ts";
import { codeOf, listingOf, patchText, patchWith, placesOf, replaced } from "./support.ts";

const patched = (source, code) => patchWith(buildProgram(source.replaceAll("; ", "\n")), code.replaceAll("; ", "\n"));

/** The output's code is the listing's, with these labels. */
async function assertApplied(source, code) {
  assert.equal(codeOf(await patched(source, code)), code);
}

const SKIP = "s_cbranch_scc1 a; s_sleep 1; a:; s_sleep 2; s_sleep 3; s_endpgm";

Deno.test("a branch is retargeted, turned round or removed", async () => {
  await assertApplied(SKIP, "k:; s_cbranch_scc1 L0; s_sleep 1; s_sleep 2; L0:; s_sleep 3; s_endpgm");
  await assertApplied(SKIP, "k:; s_cbranch_scc0 L0; s_sleep 1; L0:; s_sleep 2; s_sleep 3; s_endpgm");
  const removed = await patched(SKIP, "k:; s_sleep 1; s_sleep 2; s_sleep 3; s_endpgm");
  assert.equal(codeOf(removed), "k:; s_nop 0; s_sleep 1; s_sleep 2; s_sleep 3; s_endpgm");
});

Deno.test("a line goes on the side of a label where it is written", async () => {
  await assertApplied(SKIP, "k:; s_cbranch_scc1 L0; s_sleep 1; s_sleep 9; L0:; s_sleep 2; s_sleep 3; s_endpgm");
  await assertApplied(SKIP, "k:; s_cbranch_scc1 L0; s_sleep 1; L0:; s_sleep 9; s_sleep 2; s_sleep 3; s_endpgm");
  await assertApplied(
    "s_cbranch_scc1 a; a:; s_endpgm",
    "k:; s_cbranch_scc1 L0; s_sleep 9; L0:; s_endpgm",
  );
});

Deno.test("new loops, early ends and code after the end", async () => {
  await assertApplied(SKIP, "k:; s_cbranch_scc1 L0; s_sleep 1; s_endpgm; L0:; s_sleep 2; s_sleep 3; s_endpgm");
  await assertApplied("s_endpgm", "k:; s_sleep 1; L0:; s_sleep 2; s_cbranch_scc1 L0; s_cbranch_vccz k; s_endpgm");
  await assertApplied(
    SKIP,
    "k:; s_cbranch_scc1 L1; s_sleep 1; s_cbranch_vccz L2; s_sleep 2; L0:; s_sleep 3; s_endpgm; " +
      "L1:; s_sleep 7; s_branch L0; L2:; s_sleep 8; s_branch L1",
  );
});

Deno.test("a block at a function's end can be removed with the branch to it", async () => {
  const source = "s_cbranch_scc1 a; b:; s_sleep 1; s_endpgm; a:; s_sleep 2; s_branch b";
  assert.equal(codeOf(await patched(source, "k:; s_sleep 1; s_endpgm")), "k:; s_nop 0; s_sleep 1; s_endpgm");
});

Deno.test("a branch to a block that is removed can take the label that follows it", async () => {
  const rest = "s_cbranch_vccz b; s_endpgm; b:; s_sleep 1; c:; s_sleep 2; s_endpgm";
  const source = `s_cbranch_scc1 a; ${rest.replace("b:", "a:; s_branch c; b:")}`;
  assert.equal(
    codeOf(await patched(source, `k:; s_cbranch_scc1 b; ${rest}`)),
    "k:; s_cbranch_scc1 L0; s_cbranch_vccz L1; s_endpgm; L0:; s_nop 0; L1:; s_sleep 1; s_sleep 2; s_endpgm",
  );
});

Deno.test("without the branch over some data, the code still goes on at its next line", async () => {
  const source = "s_sleep 1; s_branch a; .words 0xffffffff; a:; s_sleep 2; s_endpgm";
  assert.equal(
    codeOf(await patched(source, "k:; s_sleep 1; s_sleep 5; s_sleep 2; s_endpgm")),
    "k:; s_sleep 1; s_sleep 5; s_branch L0; L0:; s_sleep 2; s_endpgm",
  );
});

Deno.test("a line can go between a call and a label", async () => {
  const callee = "s_set_pc_i64 s[30:31]";
  const code = "s_cbranch_scc1 L0; s_call_i64 s[30:31], f; s_sleep 9; L0:; s_sleep 1; s_sleep 2; s_endpgm";
  const result = await patched(`${code.replace("s_sleep 9; ", "")}; .function f; ${callee}`, `k:; ${code}`);
  assert.equal(codeOf(result), `k:; ${code}; f:; ${callee}`);
});

Deno.test("new code after a final return is refused", async () => {
  const [start, end] = ["s_endpgm; .function f; s_sleep 1", "s_set_pc_i64 s[30:31]"];
  const { refusals } = await patched(
    `${start}; ${end}`,
    `f:; s_cbranch_scc1 far; back:; s_sleep 1; ${end}; far:; s_branch back`,
  );
  assert.deepEqual(placesOf(refusals), ["8:1 unsupported-edit"]);
});

Deno.test("a branch into another function is refused", async () => {
  const { refusals } = await patched("s_endpgm; .kernel b; s_endpgm", "k:; s_cbranch_scc1 b; s_endpgm; b:; s_endpgm");
  assert.deepEqual(placesOf(refusals), ["3:1 bad-control-flow"]);
});

Deno.test("a new way from an address of code to a load is refused, unless the code stays where it is", async () => {
  const source = buildProgram(`s_get_pc_i64 s[4:5]
  pc:
    s_add_nc_u64 s[4:5], s[4:5], lit({f - pc})
    s_swap_pc_i64 s[30:31], s[4:5]
    s_mov_b64 s[4:5], s[0:1]
    s_load_b32 s6, s[4:5], 0
    s_endpgm
  .function f
    s_set_pc_i64 s[30:31]`);
  const text = replaced(await listingOf(source), /s_mov_b64.*/, "s_cbranch_scc1 on\n$&\non:");
  const [, load] = /s_load_b32.*; (0x\w+)/.exec(text);
  const { refusals: [{ reason, advice }] } = await patchText(source, text);
  assert.match(reason, new RegExp(`an address of code can reach s_load_b32 at \\w+ \\(source ${load}\\)`));
  assert.match(advice, /--placement trampoline/);
  assert.equal((await patchText(source, text, { placement: "trampoline" })).status, "patched");
});

Deno.test("a long jump follows its label, which must stay", async () => {
  const jump = "s_get_pc_i64 s[4:5]\npc:\ns_add_nc_u64 s[4:5], s[4:5], lit({far - pc})\ns_set_pc_i64 s[4:5]";
  const source = buildProgram(`s_cbranch_scc1 near\n${jump}\nnear:\ns_sleep 1\nfar:\ns_sleep 2\ns_endpgm`);
  const listing = await listingOf(source);
  const [, label] = /s_set_pc.* to (\S+)/.exec(listing);
  const without = replaced(listing, `\n${label}:`, "");
  await assert.rejects(patchText(source, without), /the label \S+ is missing/);
  const moved = await patchText(source, replaced(without, "  s_endpgm", `${label}: s_sleep 3\n$&`));
  assert.match(codeOf(moved), /s_set_pc_i64 s\[4:5\] ; L1; L0:; s_sleep 1; s_sleep 2; L1:; s_sleep 3; s_endpgm$/);
});

Deno.test("a new branch reaches further than 128 KiB", async () => {
  const source = buildProgram(
    `s_load_b64 s[2:3], s[0:1], 0
    v_mov_b32 v1, 0
    .repeat 40000, v_add_nc_u32 v1, 1, v1
    s_wait_kmcnt 0
    global_store_b32 v0, v1, s[2:3]
    s_endpgm`,
    { arguments: [{}] },
  );
  const text = replaced(
    await listingOf(source),
    /(v1, 0 .*)([^]*)( {2}s_wait)/,
    "$1\ns_cbranch_execnz far$2far: v_mov_b32 v1, 7\n$3",
  );
  const out = new Uint32Array(1);
  assert.equal(exec((await patchText(source, text)).bytes, { groups: 1, groupSize: 1, args: [out] }).fault, undefined);
  assert.equal(out[0], 7);
});

Deno.test("case counts in a call and a branch where two names differ in nothing else", async () => {
  const functions = (...names) => names.map((name) => `.function ${name}; s_set_pc_i64 s[30:31]`).join("; ");
  const call = (name) => `s_call_i64 s[30:31], ${name}; s_endpgm`;
  const both = `${call("f")}; ${functions("f", "F")}`;
  assert.equal((await patched(both, `k:; ${call("f")}`)).status, "unchanged");
  assert.deepEqual(placesOf((await patched(both, `k:; ${call("F")}`)).refusals), ["3:1 unsupported-edit"]);
  const one = `${call("f")}; ${functions("f")}`;
  assert.equal((await patched(one, `K:; ${call("F").toUpperCase()}`)).status, "unchanged");
  await assert.rejects(patched(both, "f:; s_cbranch_scc1 F; s_set_pc_i64 s[30:31]"), /the listing has no label "?F/);
});

Deno.test("case counts among members that are the same object", async () => {
  const object = buildProgram("s_sleep 1\ns_endpgm");
  const members = ["hip-a--gfx1250", "hip-A--gfx1250"];
  const bundle = makeBundle(members.map((member) => [member, object]));
  const { identity } = await disasm(object);
  for (const member of members) {
    const text = `${identity.replace(/"$/, ` ${member}"`)}\nk:\ns_sleep 2\ns_endpgm`;
    assert.equal((await patchText(bundle, text)).member, member);
  }
});

Deno.test("the benchmark tells an untouched listing from an edited one", async () => {
  const source = buildProgram("s_sleep 1\ns_endpgm");
  const text = await listingOf(source);
  const faultWith = (line) => faultOfListing(source, text.replace("s_sleep 1", line).split("\n"));
  assert.deepEqual([await faultWith("s_sleep 1"), await faultWith("s_sleep 2")], [undefined, "the bytes differ"]);
});
