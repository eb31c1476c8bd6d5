import assert from "node:assert/strict";
import { buildObject } from "../../lib/object/build.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { modeWrite } from "../../lib/passes/gfx1250/mode_write.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { comgrRewrite } from "../../lib/toolkit/comgr.ts";
import { listing } from "../support/cases.ts";
import { hotswap, inTemporaryFolder, spawnHotswap } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";

const PLAIN = "amdgcn-amd-amdhsa--gfx1250";
const [B0, A0] = [`${PLAIN}:gfx1250-b0-specific+`, `${PLAIN}:gfx1250-b0-specific-`];
const [GFX1251, GENERIC] = ["amdgcn-amd-amdhsa--gfx1251", "amdgcn-amd-amdhsa--gfx12-5-generic"];
const [ENTRY, STRICT] = [0x1, 0x2];
const MACHINE = 48;

const SOURCE = buildProgram(`
.kernel k revision=B0
  s_clause 0
  s_load_b32 s2, s[0:1], 0x0
  ds_load_2addr_b32 v[2:3], v1 offset1:1
  tensor_load_to_lds s[12:15], s[24:31]
  s_endpgm`);
const CLEAN = buildProgram("s_endpgm");
const REFUSED = buildProgram(".long 0xffffffff\ns_endpgm");
const JUNK = new TextEncoder().encode("not an ELF file, and longer than the header of one would be, by a little");

const call = (input, source = PLAIN, target = PLAIN, flags = 0) =>
  comgrRewrite({ input, source, target, options: { size: 16, flags } });

/** What was done, read from the output's instructions. */
async function effects(source, target, flags) {
  const isOther = !source.includes("gfx1250");
  const input = isOther ? SOURCE.with(MACHINE, source === GFX1251 ? 0x5a : 0x5b) : SOURCE.slice();
  const before = input.slice();
  const { status, output, log } = await call(input, source, target, flags);
  assert.equal(status, "SUCCESS", log.join());
  assert.deepEqual([input, output[MACHINE]], [before, input[MACHINE]]);
  if (output.length === input.length && output.every((byte, n) => byte === input[n])) return ["copy"];
  const asGfx1250 = output.with(MACHINE, 0x49);
  const text = listing(asGfx1250);
  return [
    .../s_clause|2addr/.test(text) ? [] : ["fixes"],
    ...readCodeObject(asGfx1250).kernels[0].revision === "A0" ? ["retag"] : [],
    .../IB_STS2/.test(text) ? ["b0-mask"] : [],
    .../global_prefetch_b8/.test(text) ? ["prologue"] : [],
  ];
}

// deno-fmt-ignore
const STEPPING_ROWS = [
  // source, target, passes, with strict mode
  [B0, A0, ["fixes", "retag"], ["fixes", "retag"]],
  [PLAIN, PLAIN, ["fixes", "retag"], ["fixes", "retag"]],
  [`${PLAIN}:xnack-:gfx1250-b0-specific+:sramecc+`, `${PLAIN}:sramecc+`, ["fixes", "retag"], ["fixes", "retag"]],
  [A0, A0, [], []],
  [A0, PLAIN, [], []],
  [B0, B0, [], ["b0-mask"]],
  [PLAIN, B0, [], ["b0-mask"]],
  [A0, B0, [], ["b0-mask"]],
  [GFX1251, GFX1251, [], []],
  [GENERIC, GENERIC, [], []],
];

for (const [source, target, plain, strict] of STEPPING_ROWS) {
  Deno.test(`comgrRewrite() from ${source} to ${target}, under every flag`, async () => {
    for (const [flags, expected] of [[0, plain], [STRICT, strict]]) {
      assert.deepEqual(await effects(source, target, flags), expected.length > 0 ? expected : ["copy"]);
      assert.deepEqual(await effects(source, target, flags | ENTRY), [...expected, "prologue"]);
    }
  });
}

Deno.test("comgrRewrite() copies without parsing if nothing is selected, and copies gfx1250-strict code", async () => {
  assert.deepEqual((await call(JUNK, A0, A0)).output, JUNK);
  assert.deepEqual((await call(SOURCE.with(MACHINE, 0xeb))).output, SOURCE.with(MACHINE, 0xeb));
});

function withoutText(bytes) {
  const at = new TextDecoder("latin1").decode(bytes).lastIndexOf(".text\0");
  return bytes.with(at + 1, "n".charCodeAt(0));
}

Deno.test("comgrRewrite() gives INVALID_ARGUMENT for each cause in the contract", async () => {
  const good = { input: SOURCE, source: PLAIN, target: PLAIN, options: { size: 16, flags: 0 } };
  for (
    const [change, cause] of [
      [{ input: undefined }, /missing or empty/],
      [{ input: new Uint8Array(), source: A0 }, /missing or empty/],
      [{ source: undefined }, /no ISA name/],
      [{ target: "not-an-isa" }, /no ISA name/],
      [{ source: "gfx1250-b0" }, /no ISA name/],
      [{ source: `${PLAIN}:xnack` }, /no ISA name/],
      [{ source: `${B0}:gfx1250-b0-specific+` }, /twice/],
      [{ source: `${GFX1251}:gfx1250-b0-specific+`, target: GFX1251 }, /only gfx1250/],
      [{ source: "amdgcn-amd-amdhsa--gfx942", target: "amdgcn-amd-amdhsa--gfx942" }, /not a gfx125x/],
      [{ target: GFX1251 }, /must match/],
      [{ source: GENERIC, target: GFX1251 }, /must match/],
      [{ options: undefined }, /options/],
      [{ options: { size: 8, flags: 0 } }, /options/],
      [{ options: { size: 16, flags: 0x4 } }, /unknown bit/],
      [{ options: { size: 16, flags: 2 ** 32 } }, /unknown bit/],
      [{ input: JUNK }, /not ELF64/],
      [{ input: SOURCE.with(4, 1) }, /not ELF64/],
      [{ input: withoutText(SOURCE) }, /no \.text/],
      [{ input: SOURCE.with(MACHINE, 0x4c) }, /for gfx942/],
    ]
  ) {
    const { status, log } = await comgrRewrite({ ...good, ...change });
    assert.equal(status, "INVALID_ARGUMENT", String(cause));
    assert.match(log[0], cause);
  }
});

Deno.test("comgrRewrite() copies a data-only object, unless something in it promises code", async () => {
  const data = { code: [], data: 16, variables: [{ name: "table", size: 16, isGlobal: true }] };
  assert.deepEqual((await call(buildObject(data))).output, buildObject(data));
  for (
    const promise of [
      { codeSections: { ".other": [0xbfb00000] } },
      { functions: [{ name: "f" }] },
      { kernels: [{ name: "k" }] },
      { variables: [{ name: "k.kd", size: 16, isGlobal: true }] },
    ]
  ) {
    assert.equal(
      (await call(buildObject({ ...data, ...promise }))).status,
      "INVALID_ARGUMENT",
      JSON.stringify(promise),
    );
  }
});

Deno.test("comgrRewrite() gives ERROR wherever it cannot patch, also where comgr gives SUCCESS", async () => {
  const kernels = [{ name: "k", metadata: { ".gfx1250_revision": 1 } }];
  for (
    const [input, cause] of [
      [buildProgram("ds_load_2addr_b32 v[2:3], v1 offset1:1\ns_endpgm\n.bss 0x80000000"), /2 GiB/],
      [buildProgram("s_barrier_signal_isfirst -3\ns_cselect_b32 s2, 1, 0\ns_endpgm"), /result may be read/],
      [buildObject({ code: [0xbfb00000], kernels }), /revision/],
      [REFUSED, /no gfx1250 instruction/],
    ]
  ) {
    const { status, output, log } = await call(input);
    assert.deepEqual([status, output], ["ERROR", undefined]);
    assert.match(log[0], cause);
  }
});

// An indexed read keeps every SGPR live, so a mask has nowhere to be saved.
const CROWDED = "s_movrels_b32 s0, s0";
const UNPATCHABLE = [
  ["a DS two-address exchange", "ds_storexchg_2addr_rtn_b32 v[8:9], v1, v2, v3", /one address/],
  ["a tensor mask", `tensor_load_to_lds s[12:15], s[24:31]\n${CROWDED}`, /SGPR/],
  ["a B0 tensor mask", `tensor_load_to_lds s[12:15], s[24:31]\n${CROWDED}`, /SGPR/, [B0, B0, "--strict-mode"]],
  ["a cluster mask", `cluster_load_b32 v4, v0, s[2:3]\n${CROWDED}`, /SGPR/],
];

for (const [what, code, cause, options = [B0, A0]] of UNPATCHABLE) {
  Deno.test(`comgr-rewrite gives ERROR and no output for ${what} that it cannot patch`, async () => {
    const input = buildProgram(`${code}\ns_endpgm`);
    const { status, output, log } = await call(input, options[0], options[1], options[2] ? STRICT : 0);
    assert.deepEqual([status, output], ["ERROR", undefined]);
    assert.ok(log[0].includes(code.split("\n")[0]), log[0]);
    assert.match(log[0].replace(code.split("\n")[0], ""), cause);
    assert.deepEqual(await drive(input, ...options, "--expect-status", "ERROR"), [0, "RESULT: ERROR\n", {}]);
    assert.deepEqual(await drive(input, ...options, "--output", "@o"), [1, "", {}]);
  });
}

Deno.test("comgrRewrite() fixes what comgr may leave: addtid, and a second code section", async () => {
  const { output } = await call(buildProgram(`
  ds_store_addtid_b32 v1
  s_endpgm
.section .more
.kernel other
  ds_load_2addr_b32 v[2:3], v1 offset1:1
  s_endpgm`));
  assert.doesNotMatch(listing(output), /addtid|2addr/);
});

/** Gives the exit status, the result lines, and the files that appeared. */
function drive(input, ...options) {
  return inTemporaryFolder(async (folder) => {
    Deno.writeFileSync(`${folder}/in`, input);
    const words = options.map((word) => word.replace("@", `${folder}/`));
    const names = words[0]?.includes("gfx") ? [] : [PLAIN, PLAIN];
    const { code, stdout } = await hotswap("comgr-rewrite", `${folder}/in`, ...names, ...words);
    const written = [...Deno.readDirSync(folder)].filter(({ name }) => name !== "in");
    return [
      code,
      stdout,
      Object.fromEntries(written.map(({ name }) => [name, Deno.readFileSync(`${folder}/${name}`)])),
    ];
  });
}

Deno.test("comgr-rewrite answers no arguments, too few, and an unknown option", async () => {
  const { code, stdout } = await hotswap("comgr-rewrite");
  assert.deepEqual([code, stdout], [0, "NULL_ARGS: INVALID_ARGUMENT\n"]);
  assert.deepEqual(await drive(SOURCE, PLAIN), [2, "", {}]);
  assert.deepEqual(await drive(SOURCE, "--nonsense"), [2, "", {}]);
  assert.equal((await hotswap("comgr-rewrite", "/no/such/file", PLAIN, PLAIN)).code, 2);
});

Deno.test("comgr-rewrite --expect-status prints the status, compares it, and writes nothing", async () => {
  assert.deepEqual(await drive(SOURCE, "--expect-status", "SUCCESS", "--output", "@o"), [0, "RESULT: SUCCESS\n", {}]);
  assert.deepEqual(await drive(SOURCE, "--expect-status", "ERROR"), [1, "RESULT: SUCCESS\n", {}]);
  assert.deepEqual(await drive(REFUSED, "--expect-status", "ERROR"), [0, "RESULT: ERROR\n", {}]);
  assert.deepEqual(await drive(JUNK, "--expect-status", "SUCCESS"), [1, "RESULT: INVALID_ARGUMENT\n", {}]);
});

Deno.test("comgr-rewrite exits with 0 for INVALID_ARGUMENT, and with 1 for any other failure", async () => {
  for (const option of ["--zero-size", "--bad-options-size", "--bad-options-flags"]) {
    assert.deepEqual(await drive(SOURCE, option, "--output", "@o"), [0, "RESULT: INVALID_ARGUMENT\n", {}]);
  }
  assert.deepEqual(await drive(REFUSED, "--output", "@o"), [1, "", {}]);
});

Deno.test("comgr-rewrite --output, --dump and --check-idempotent give the bytes of rewrite", async () => {
  const { bytes } = await rewriteObject(SOURCE);
  const all = ["--output", "@o", "--dump", "@d", "--check-idempotent"];
  assert.deepEqual(await drive(SOURCE, ...all), [0, "RESULT: SUCCESS\n", { o: bytes }]);
  assert.deepEqual(await drive(SOURCE, "--dump", "@d"), [0, "REWRITE: SUCCESS\n", { d: bytes }]);
  assert.deepEqual(await drive(SOURCE, ...all.slice(2)), [0, "REWRITE: SUCCESS\nIDEMPOTENT: YES\n", { d: bytes }]);
  for (
    const options of [["--entry-trampolines"], [B0, B0, "--strict-mode"], [
      B0,
      B0,
      "--strict-mode",
      "--entry-trampolines",
    ]]
  ) {
    const [code, stdout, { d }] = await drive(SOURCE, ...options, ...all.slice(2));
    assert.deepEqual([code, stdout], [0, "REWRITE: SUCCESS\nIDEMPOTENT: YES\n"]);
    assert.equal(/global_prefetch_b8/.test(listing(d)), options.includes("--entry-trampolines"));
    assert.equal(/IB_STS2/.test(listing(d)), options.includes("--strict-mode"));
  }
});

Deno.test("comgr-rewrite says IDEMPOTENT: NO, and exits with 0, if a pass changes its own output", async () => {
  const { plan } = modeWrite;
  modeWrite.plan = (sites) => sites.map((site) => ({ kind: "edit", site, before: ["v_nop", "v_nop"] }));
  try {
    const input = buildProgram("s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1\ns_endpgm");
    const [code, stdout, { d }] = await drive(input, "--dump", "@d", "--check-idempotent");
    const second = (await rewriteObject(d)).bytes;
    assert.deepEqual([code, stdout], [0, `REWRITE: SUCCESS\nIDEMPOTENT: NO (${second.length} vs ${d.length})\n`]);
  } finally {
    modeWrite.plan = plan;
  }
});

Deno.test("comgr-rewrite with no option succeeds only if nothing changes", async () => {
  assert.deepEqual(await drive(CLEAN), [0, "RESULT: SUCCESS\n", {}]);
  assert.deepEqual(await drive(SOURCE), [1, "", {}]);
});

Deno.test("comgr-rewrite logs what changed under AMD_COMGR_EMIT_VERBOSE_LOGS", async () => {
  const args = ["comgr-rewrite", "-", PLAIN, PLAIN, "--expect-status", "SUCCESS"];
  const log = async (value) =>
    (await spawnHotswap(args, { stdin: SOURCE, env: { AMD_COMGR_EMIT_VERBOSE_LOGS: value } })).stderr;
  assert.match(await log("1"), /ds-2addr: 1 site/);
  assert.equal(await log("0"), "");
});
