import assert from "node:assert/strict";
import { check, rewrite, verify } from "../../mod.ts";
import { withFiles } from "../explain/support.ts";
import { buildProgram } from "../support/program.ts";
import { codeOf, GFX942, patchWith, placesOf } from "./support.ts";

const program = (lines) => [...lines, "s_endpgm"].join("\n");
const on942 = (before, after, options) =>
  patchWith(buildProgram(program(before), {}, GFX942), `k:\n${program(after)}`, options);
const waitsOf = ({ additions }) => placesOf(additions.filter(({ kind }) => kind === "wait"));

const [A, B] = ["global_load_dword v1, v0, s[0:1]", "global_load_dword v2, v0, s[2:3]"];
const [USE_A, USE_B] = ["v_add_u32 v3, v1, v1", "v_add_u32 v4, v2, v2"];
const [ONE_LEFT, NONE_LEFT] = ["s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(0)"];
const COPY = "global_load_lds_dword v0, s[0:1]";
const [READ, WRITE] = ["ds_read_b32 v5, v0", "ds_write_b32 v0, v6"];
const [PAD, MORE_PAD] = ["s_setprio 1", "s_setprio 2"];

Deno.test("a wait state that an edit needs is added, and reported at the line after it", async () => {
  const result = await on942([PAD], [PAD, "v_readfirstlane_b32 s0, v0", `  ${A}`]);
  assert.deepEqual(waitsOf(result), ["5:3 s_nop 4"]);
  assert.deepEqual((await check(result.bytes)).findings, []);
});

Deno.test("a wait state that is taken out comes back", async () => {
  const result = await on942(["v_readfirstlane_b32 s0, v0", "s_nop 4", A], ["v_readfirstlane_b32 s0, v0", A]);
  assert.deepEqual(waitsOf(result), ["4:1 s_nop 3"]);
});

Deno.test("a wait that is removed or weakened is refused where it stood", async () => {
  const removed = await on942([A, PAD, NONE_LEFT, USE_A], [A, PAD, `    ${USE_A}`]);
  assert.deepEqual([placesOf(removed.refusals), removed.bytes], [["5:5 lost-wait"], undefined]);
  assert.equal(removed.refusals[0].instruction, NONE_LEFT);
  assert.deepEqual(placesOf((await on942([A, B, NONE_LEFT, USE_B], [A, B, ONE_LEFT, USE_B])).refusals), [
    "5:1 lost-wait",
  ]);
});

Deno.test("a wait can be split in two, so that work starts sooner", async () => {
  const result = await on942([A, B, NONE_LEFT, USE_A, USE_B], [A, B, ONE_LEFT, USE_A, NONE_LEFT, USE_B]);
  assert.deepEqual([result.status, result.additions], ["patched", []]);
});

Deno.test("when loads are reordered or removed, the uses that a counted wait no longer covers get a wait", async () => {
  const source = [A, B, ONE_LEFT, USE_A, NONE_LEFT];
  assert.deepEqual(waitsOf(await on942(source, [B, A, ONE_LEFT, USE_A, NONE_LEFT])), [`6:1 ${NONE_LEFT}`]);
  assert.deepEqual(waitsOf(await on942(source, [A, ONE_LEFT, USE_A, NONE_LEFT])), [`5:1 ${NONE_LEFT}`]);
});

Deno.test("a copy to LDS that a counted wait no longer covers is refused", async () => {
  const { refusals } = await on942([COPY, B, ONE_LEFT, READ], [B, COPY, ONE_LEFT, READ]);
  assert.deepEqual(placesOf(refusals), ["6:1 lost-wait"]);
  assert.match(refusals[0].reason, /\(copy-to-lds\).* line 4/);
  assert.match(refusals[0].advice, /^Put s_waitcnt vmcnt\(0\) before/);
  assert.deepEqual(placesOf((await on942([COPY, B, ONE_LEFT, READ], [COPY, ONE_LEFT, READ])).refusals), [
    "5:1 lost-wait",
  ]);
  assert.equal((await on942([COPY, B, ONE_LEFT, READ], [B, COPY, NONE_LEFT, READ])).status, "patched");
});

Deno.test("an access that moves or changes across its wait is refused", async () => {
  const source = [COPY, PAD, NONE_LEFT, MORE_PAD, READ];
  for (const read of [READ, `${READ} offset:4`]) {
    assert.deepEqual(placesOf((await on942(source, [COPY, read, PAD, NONE_LEFT, MORE_PAD])).refusals), [
      "4:1 lost-wait",
    ]);
  }
  const wait = "s_waitcnt lgkmcnt(0)";
  const { refusals } = await on942([WRITE, PAD, wait, MORE_PAD, "s_barrier"], [
    PAD,
    wait,
    MORE_PAD,
    WRITE,
    "s_barrier",
  ]);
  assert.deepEqual(placesOf(refusals), ["7:1 lost-wait"]);
});

Deno.test("a load that moves within a pipelined loop adds no wait", async () => {
  const loop = (...body) => ["top:", ...body, "s_waitcnt vmcnt(2)", "s_barrier", READ, "s_cbranch_scc1 top"];
  const result = await on942(loop(COPY, PAD, MORE_PAD, COPY), loop(COPY, COPY, PAD, MORE_PAD));
  assert.deepEqual([result.status, waitsOf(result)], ["patched", []]);
});

Deno.test("in a pipelined loop, a copy may not stay on its way for one more iteration", async () => {
  const STORE = "global_store_dword v0, v9, s[2:3]";
  const loop = (count, ...body) => ["top:", ...body, `s_waitcnt vmcnt(${count})`, READ, "s_cbranch_scc1 top"];
  const source = loop(2, COPY, STORE);
  const { refusals } = await on942(source, loop(2, COPY));
  assert.deepEqual(placesOf(refusals), ["4:1 lost-wait", "6:1 lost-wait"]);
  assert.match(refusals[1].reason, /line 4, which the object waits for an iteration sooner/);
  const skipped = await on942(loop(1, COPY), loop(1, "s_cbranch_vccz last", COPY, "last:"));
  assert.deepEqual(placesOf(skipped.refusals), ["8:1 lost-wait"]);
  assert.equal((await on942(source, loop(1, COPY))).status, "patched");
});

Deno.test("an access that becomes another form of itself still needs its wait", async () => {
  const source = [COPY, B, ONE_LEFT, READ];
  for (const [copy, read] of [[COPY, "ds_read_b64 v[4:5], v0"], [COPY.replace("dword", "ushort"), READ]]) {
    assert.deepEqual(placesOf((await on942(source, [copy, ONE_LEFT, read])).refusals), ["5:1 lost-wait"]);
    assert.equal((await on942(source, [copy, B, ONE_LEFT, read])).status, "patched");
  }
});

Deno.test("only a pass that declares order may take an access from under a counted wait unmended", async () => {
  const source = buildProgram(program([COPY, B, ONE_LEFT, READ]), {}, GFX942);
  const recipe = (changes) => ({
    version: 1,
    processor: "gfx942",
    passes: "drop",
    define: { drop: { match: "global_load_dword", replace: "s_nop 0", changes } },
  });
  const [mended, declared] = [
    await rewrite(source, { recipe: recipe([]) }),
    await rewrite(source, { recipe: recipe(["order"]) }),
  ];
  assert.match(codeOf(mended), /vmcnt\(0\); ds_read/);
  assert.doesNotMatch(codeOf(declared), /vmcnt\(0\)/);
  const { violations } = await verify(source, declared.bytes, { recipe: recipe([]), execute: false });
  assert.deepEqual(new Set(violations.map(({ kind }) => kind)), new Set(["hazard"]));
});

Deno.test("a clause whose instructions change is dropped, and reported", async () => {
  const loads = ["s_load_b32 s4, s[0:1], 0x0", "s_load_b32 s5, s[0:1], 0x4"];
  const source = buildProgram(program(["s_clause 0x1", ...loads]));
  for (const clause of ["s_clause 0x1", "s_clause 0x2"]) {
    const result = await patchWith(source, `k:\n${program([clause, "s_load_b32 s6, s[0:1], 0x8", ...loads])}`);
    assert.doesNotMatch(codeOf(result), /s_clause/);
    assert.deepEqual(placesOf(result.additions.filter(({ kind }) => kind === "hint")), ["3:1 s_nop 0"]);
  }
  const added = await patchWith(buildProgram(program(loads)), `k:\n${program(["s_clause 0x1", ...loads])}`);
  assert.match(codeOf(added), /s_clause 0x1; s_load_b32 s4/);
});

Deno.test("a new clause over instructions of several kinds is dropped, and reported", async () => {
  const lines = ["s_load_b32 s4, s[0:1], 0x0", "v_mov_b32 v1, 0", "s_wait_kmcnt 0x0"];
  const result = await patchWith(buildProgram(program(lines)), `k:\n${program(["s_clause 0x2", ...lines])}`);
  assert.doesNotMatch(codeOf(result), /s_clause/);
  assert.deepEqual(placesOf(result.additions.filter(({ kind }) => kind === "hint")), ["3:1 s_nop 0"]);
});

Deno.test("trustOrder lets a wait between accesses go, but none that a register needs", async () => {
  const trusting = { trustOrder: true };
  const source = [COPY, NONE_LEFT, READ];
  assert.deepEqual(placesOf((await on942(source, [COPY, READ])).refusals), ["4:1 lost-wait"]);
  const { bytes } = await on942(source, [COPY, READ], trusting);
  const files = { old: buildProgram(program(source), {}, GFX942), new: bytes };
  const { code, stdout } = await withFiles(files, "verify", "@old", "@new", "--no-execute");
  assert.equal(code, 0);
  assert.match(stdout, /^new: passed, but the waits between its accesses to memory were not checked/);
  assert.equal((await on942([COPY, B, ONE_LEFT, READ], [B, COPY, ONE_LEFT, READ], trusting)).status, "patched");
  assert.deepEqual(placesOf((await on942([A, NONE_LEFT, USE_A], [A, USE_A], trusting)).refusals), ["4:1 lost-wait"]);
});

Deno.test("a new branch before a wait is not taken for the old one after it", async () => {
  const first = ["v_cmp_eq_u32 vcc, v0, v1", "s_load_dwordx2 vcc, s[0:1], 0"];
  const source = [...first, "s_waitcnt lgkmcnt(0)", "s_cbranch_vccz end", PAD, "end:"];
  const turned = ["s_cbranch_vccnz on", "s_branch .Lend", "on:", PAD, ".Lend:"];
  const result = await on942(source, [...first, "s_cbranch_vccz next", "next: s_waitcnt lgkmcnt(0)", ...turned]);
  assert.deepEqual(waitsOf(result), ["5:1 s_waitcnt lgkmcnt(0)"]);
});

Deno.test("a new branch round a wait gets a register its wait, and is refused for an access", async () => {
  const round = (first, last) =>
    on942([first, PAD, NONE_LEFT, MORE_PAD, last], [first, "s_cbranch_scc1 on", PAD, NONE_LEFT, "on:", MORE_PAD, last]);
  assert.deepEqual(waitsOf(await round(A, USE_A)), [`9:1 ${NONE_LEFT}`]);
  assert.deepEqual(placesOf((await round(COPY, READ)).refusals), ["9:1 lost-wait"]);
});

Deno.test("an access that is moved out of line keeps its place in the order", async () => {
  const outOfLine = (...lines) => [...lines, "s_endpgm", "far:", COPY, "s_branch back"];
  const source = buildProgram(program([PAD, COPY, MORE_PAD, NONE_LEFT, READ]), {}, GFX942);
  const patched = (...lines) => patchWith(source, ["k:", ...outOfLine(...lines)].join("\n"));
  assert.equal((await patched(PAD, "s_branch far", "back:", MORE_PAD, NONE_LEFT, READ)).status, "patched");
  const { refusals } = await patched(PAD, MORE_PAD, NONE_LEFT, "s_branch far", "back:", READ);
  assert.deepEqual(placesOf(refusals), ["8:1 lost-wait"]);
});
