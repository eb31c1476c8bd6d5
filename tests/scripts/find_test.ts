import assert from "node:assert/strict";
import { buildObject } from "../../lib/object/build.ts";
import { compilePattern, findFiles, InputError, open, rewrite } from "../../mod.ts";
import { GFX1250, GFX942, makeBundle } from "../container/support.ts";
import { FUSE, kernel, MACHINES, recipeOf, run, spelt } from "../recipe/sequence_support.ts";
import { hotswap, repositoryPath, spawnHotswap } from "../support/cli.ts";
import { assembleProgram, buildProgram } from "../support/program.ts";
import { assertExit, putFiles, testIn, UNDECODABLE, ZIP } from "./batch_support.ts";

const CDNA = { processor: "gfx942", waveSize: 64 };
const SEQUENCE = "v_mul_u32_u24 $t, $a, $b; v_add_u32 $d, $t, $c";
const { bytes: TWO, labels } = assembleProgram(
  `
.kernel _Z5scalePf
first:
  v_mul_u32_u24 v3, v1, v2
  s_nop 0
  v_add_u32 v4, v3, v5
top:
  v_mul_u32_u24 v6, v1, v2
  v_add_u32 v7, v6, v4
  ds_write_b32 v6, v7 offset:16
  s_cbranch_scc0 top
  s_call_b64 s[30:31], helper
  s_endpgm
.kernel other
  ds_write_b32 v0, v1 offset:4096
  s_endpgm
.function helper
  ds_write_b32 v0, v2
  s_setpc_b64 s[30:31]`,
  {},
  CDNA,
);
const BANKED = buildProgram("s_set_vgpr_msb 0x41\nv_not_b32 v1, v2\ns_set_vgpr_msb 0x4100\ns_endpgm", {
  vgprCount: 300,
});
const hex = (address) => `0x${address.toString(16)}`;

testIn("find lists each match under its kernel, for people and as JSON", { "k.co": TWO }, async (at) => {
  const { code, stdout } = await hotswap("find", SEQUENCE, `${at}/k.co`);
  assert.equal(code, 0);
  assert.deepEqual(stdout.split("\n"), [
    `${at}/k.co: 2 matches`,
    "  scale(float*)",
    `    ${hex(labels.first)}  v_mul_u32_u24_e32 v3, v1, v2`,
    `    ${hex(labels.first + 8)}    v_add_u32_e32 v4, v3, v5`,
    `    ${hex(labels.top)}  v_mul_u32_u24_e32 v6, v1, v2`,
    `    ${hex(labels.top + 4)}    v_add_u32_e32 v7, v6, v4`,
    "",
  ]);
  const [entry] = (await hotswap("find", SEQUENCE, `${at}/k.co`, "--json", "--max-gap", "0")).json;
  assert.deepEqual([entry.path, entry.status, entry.processor], [`${at}/k.co`, "searched", "gfx942"]);
  assert.deepEqual(entry.matches, [{
    kernel: "_Z5scalePf",
    address: labels.top,
    instructions: [
      { address: labels.top, text: "v_mul_u32_u24_e32 v6, v1, v2" },
      { address: labels.top + 4, text: "v_add_u32_e32 v7, v6, v4" },
    ],
    captures: { t: "v6", a: "v1", b: "v2", d: "v7", c: "v4" },
  }]);
  const none = await hotswap("find", "s_sleep", `${at}/k.co`);
  assert.deepEqual([none.code, none.stdout], [0, `${at}/k.co: 0 matches\n`]);
});

testIn("find takes conditions and selectors", { "k.co": TWO, "banked.co": BANKED }, async (at) => {
  const found = async (...options) => {
    const result = await hotswap("find", "ds_write_b32 $p, $x offset:$n", `${at}/k.co`, "--json", ...options);
    assertExit(result, 0);
    return result.json[0].matches.map(({ captures }) => captures.x).join(" ");
  };
  assert.equal(await found(), "v7 v1 v2");
  assert.equal(await found("--where", "n>=16"), "v7 v1");
  assert.equal(await found("--where", "n=>=16", "--where", "n<100"), "v7");
  assert.equal(await found("--where", "x=dead"), "v1");
  assert.equal(await found("--kernel", "scale"), "v7 v2");
  assert.equal(await found("--kernel", "help*"), "v2");
  assert.equal(await found("--loop", "innermost"), "v7");
  assert.equal(await found("--loop", "{has: v_sub*}"), "");
  assert.equal(await found("--at", "other+0..0x100", "--at", hex(labels.helper)), "v1 v2");
  assert.equal(await found("--select", "{demangled: scale, not: {loop: any}}"), "v2");
  const [{ captures }] = (await hotswap("find", "v_not_b32 $d, $a", `${at}/banked.co`, "--json")).json[0].matches;
  assert.deepEqual(captures, { d: "v257", a: "v258" });
});

testIn("find accounts for everything in a tree, on any number of threads", {}, async (at) => {
  putFiles(at, {
    "tree/a.co": TWO,
    "tree/b/bundle.hipfb": makeBundle([[GFX942, TWO], [GFX1250, BANKED]]),
    "tree/c.co": buildObject({ processor: "gfx906", code: [0xbf810000], kernels: [{ name: "k" }] }),
    "tree/notes.txt": "no code",
  });
  const result = await hotswap("find", "ds_write_b32; s_cbranch_scc0", `${at}/tree`, "--summary");
  assertExit(result, 0);
  assert.match(
    result.stdout,
    /a\.co: 1 match\n.*bundle\.hipfb.*: 1 match\n2 matches in 2 of 2 objects; 1 object that the pattern does not suit, 1 object skipped\n$/,
  );
  const only = await hotswap("find", "v_add_u32 _, _, _ clamp; v_mfma*", `${at}/tree`, "--exclude", "a.co");
  assert.equal(only.stdout, "0 matches in 0 of 1 object; 1 object that the pattern does not suit, 2 objects skipped\n");
  const [one, three] = await Promise.all(
    ["1", "3"].map((jobs) => spawnHotswap(["find", SEQUENCE, `${at}/tree`, "--json", "--loop", "any", "--jobs", jobs])),
  );
  assert.deepEqual(one.json.map(({ matches }) => matches.length), [1, 1, 0, 0]);
  assert.deepEqual([three.code, three.stdout], [0, one.stdout]);

  for (
    const [name, bytes, code, words] of [
      ["odd.co", UNDECODABLE, 1, /code cannot be followed/],
      ["z.zip", ZIP, 1, /not searched/],
      ["cut.co", TWO.subarray(0, 200), 2, /cut\.co/],
    ]
  ) {
    putFiles(at, { [`${name}-tree/${name}`]: bytes, [`${name}-tree/a.co`]: TWO });
    const { code: status, stdout, stderr } = await hotswap("find", "s_nop", `${at}/${name}-tree`);
    assert.equal(status, code, name);
    assert.match(stderr, words);
    assert.match(stdout, /a\.co: 1 match/);
  }
});

testIn("a mistake in a search is named, and is never a search that finds nothing", { "k.co": TWO }, async (at) => {
  putFiles(at, {
    "wide.co": buildProgram("v_cmp_eq_u32 vcc, 0, v0\ns_endpgm", {}, { processor: "gfx1201", waveSize: 64 }),
  });
  for (
    const [args, expected] of [
      [["v_nott_b32"], /no processor's instruction matches v_nott_b32; did you mean v_not_b32/],
      [["v_wmma_*"], /suits none of the objects: no gfx942 instruction matches v_wmma_\*/],
      [[" ; "], /a sequence has 1 to 32 patterns/],
      [["s_nop $n", "--where", "m=1"], /unknown capture "m"/],
      [["s_nop $n", "--where", "dead"], /NAME=CONDITION/],
      [["s_nop", "--loop", "{depth: 1"], /It is no YAML/],
      [["s_nop", "--select", "{nme: k}"], /selector: unknown key "nme"; did you mean name/],
      [["s_nop", "--at", "8..4"], /selector: the range 0x8\.\.0x4 ends before it starts/],
      [["s_nop", "--kernel", "absent"], /No kernel or function matches absent/],
      [["fuse", "--recipe", "gfx950-packed-fma"], /defines no pass with patterns/],
      [["\x1b[2J"], /^\P{Cc}+\n$/u],
    ]
  ) {
    const { code, stderr } = await hotswap("find", args[0], `${at}/k.co`, ...args.slice(1));
    assert.equal(code, 2, `${args}`);
    assert.match(stderr, expected);
  }
  for (const pattern of ["v_cmp_eq_u32 vcc_lo, 0, v0", "v_cmp_* vcc_lo, ..."]) {
    const { code, stderr } = await hotswap("find", pattern, `${at}/wide.co`);
    assert.equal(code, 2);
    assert.match(stderr, /wave64/);
  }
});

testIn("with a recipe, find lists just what its pass edits", {}, async (at) => {
  const body = ["v_mul_u32_u24 v3, v1, v2", "v_mul_u32_u24 v6, v1, v1", "v_add_u32 v4, v3, v5", "v_add_u32 v7, v6, v5"];
  for (const machine of MACHINES) {
    const [source, recipe] = [kernel(machine, body, ["v4", "v6"]), recipeOf(machine, { fuse: FUSE })];
    putFiles(at, { "k.co": source, "r.json": JSON.stringify(recipe) });
    const [{ matches }] = (await hotswap("find", "fuse", `${at}/k.co`, "--recipe", `${at}/r.json`, "--json")).json;
    const edited = (await rewrite(source, { recipe })).sites.filter(({ pass }) => pass === "fuse");
    assert.equal(edited.length, 2);
    assert.deepEqual(
      matches.flatMap(({ instructions }) => instructions.map(({ address }) => address)),
      edited.map(({ address }) => address),
    );
  }
});

Deno.test("a script finds patterns in an object, a loop, or its pass's sites", async () => {
  const object = await open(TWO);
  const { sequence } = FUSE;
  assert.deepEqual(object.find(sequence).map(({ instructions }) => instructions[0].address), [
    labels.first,
    labels.top,
  ]);
  assert.deepEqual(object.find("ds_write_b32 _, $x", { kernel: "other" }).map(({ captures }) => captures), [{
    x: "v1",
  }]);
  const [match, ...others] = (await compilePattern(sequence)).findIn(object.kernels[0].loops[0].instructions());
  assert.deepEqual([match.captures.t, match.anchor.address, others], ["v6", labels.top + 4, []]);
  assert.ok(object.kernels[0].loops[0].contains(match.anchor));
  assert.throws(() => object.find("v_wmma_*"), InputError);
  assert.throws(() => object.find("s_nop", { kernels: "other" }), /did you mean kernel/);
  await assert.rejects(compilePattern({ match: "block-start" }), /is a place/);
  await assert.rejects(compilePattern(undefined), InputError);
  await assert.rejects(findFiles(repositoryPath("fixtures"), "s_nop", { job: 2 }), /did you mean jobs/);

  const [machine] = MACHINES;
  const pattern = await compilePattern({ sequence: sequence.map((line) => spelt(machine, line)), where: FUSE.where });
  const fuse = {
    matches: ({ name }) => /^v_(mul|add)/.test(name),
    plan: (sites) =>
      pattern.findIn(sites).map(({ instructions, anchor: site, captures: { d, a, b, c }, dead }) => {
        const absorbs = instructions.filter((each) => each !== site);
        return { kind: "edit", site, absorbs, dead, replace: `v_mad_u32_u24 ${d}, ${a}, ${b}, ${c}` };
      }),
  };
  const source = kernel(machine, ["v_mul_u32_u24 v3, v1, v2", "v_mov_b32 v1, 0", "v_add_u32 v4, v3, v5"], ["v4"]);
  const { bytes, sites } = await rewrite(source, {
    recipe: { ...recipeOf(machine, {}), passes: "fuse", define: { fuse } },
    execute: true,
  });
  assert.equal(sites.filter(({ pass }) => pass === "fuse").length, 2);
  assert.deepEqual(run(machine, bytes), run(machine, source));
});

Deno.test("a modifier matches by its value, though that is the default and is not printed", async () => {
  const cases = [
    [undefined, "v_pk_add_f16 v0, v1, v2", "op_sel_hi:[1,1]", "op_sel_hi:[1,0]"],
    [undefined, "v_pk_fma_f16 v0, v1, v2, v3", "neg_lo:[0,0,0]", "neg_lo:[0,1,0]"],
    [undefined, "global_load_b32 v0, v[2:3], off", "scope:SCOPE_CU", "scope:SCOPE_SYS"],
    [undefined, "global_load_b32 v0, v[2:3], off", "th:TH_LOAD_RT", "th:TH_LOAD_NT"],
    [undefined, "v_add_f32_e64 v0, v1, v2", "mul:1", "mul:2"],
    [CDNA, "v_pk_mul_f32 v[0:1], v[2:3], v[4:5]", "op_sel_hi:[1,1]", "op_sel_hi:[0,1]"],
    [CDNA, "v_pk_mul_f32 v[0:1], v[2:3], v[4:5]", "op_sel:[0,0]", "op_sel:[1,0]"],
  ];
  for (const [machine, instruction, usual, other] of cases) {
    const { bytes } = assembleProgram(`${instruction}\n${instruction} ${other}\ns_endpgm`, {}, machine);
    const object = await open(bytes);
    const matched = (modifier) => object.find(`${instruction} ${modifier}`).map(({ anchor }) => anchor.index);
    assert.deepEqual([matched(usual), matched(other)], [[0], [1]], usual);
  }
});
