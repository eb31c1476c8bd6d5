import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { disasm, patch, rewrite, scan, verify } from "../../mod.ts";
import { KERNEL_OBJECTS, kernelCase, runCase } from "../../scripts/dev/kernel_cases/catalogue.ts";
import { buildProgram } from "../support/program.ts";
import { codeOf, GFX942, listingOf, patchText, patchWith, placesOf, replaced } from "./support.ts";

const LAUNCH = "fixtures/kernels/launch.O2.co";
const NO_LINES = { added: 0, removed: 0, changed: 0, moved: 0 };
const kernelsOf = (bytes) => readCodeObject(bytes).kernels;

Deno.test("an untouched listing gives back the same bytes, for every fixture", async () => {
  for (const path of KERNEL_OBJECTS.filter((path) => !path.includes("long_branch"))) {
    const source = Deno.readFileSync(path);
    const { status, bytes } = await patchText(source, await listingOf(source));
    assert.deepEqual([status, bytes], ["unchanged", source], path);
  }
});

Deno.test("a line that is only spelt another way is untouched", async () => {
  const source = buildProgram("v_add_f32 v1, 2.0, v3\ns_cbranch_scc1 end\ns_wait_loadcnt 0\nend:\ns_endpgm");
  const text = "k: v_add_f32   v1,0x40000000 , v3 // sum\ns_cbranch_scc1 done\ns_wait_loadcnt 1 - 1\ndone: s_endpgm";
  assert.equal((await patchWith(source, text)).status, "unchanged");
});

Deno.test("lines are changed, added, removed and moved, and the code runs straight through", async () => {
  const source = buildProgram(
    "s_mov_b32 s4, 1\ns_mov_b32 s5, 2\ns_mov_b32 s6, 3\ns_not_b32 s7, 4\ns_sleep 1\ns_brev_b32 s8, 5\ns_abs_i32 s9, 6\ns_endpgm",
  );
  const result = await patchWith(
    source,
    `
k:
  s_setprio 1
  s_mov_b32 s5, 2
  s_mov_b32 s4, 1
  s_mov_b32 s6, 0x333
  s_not_b32 s7, 4
  s_sleep 1
  s_abs_i32 s9, 6
  s_endpgm`,
  );
  assert.equal(
    codeOf(result),
    "k:; s_setprio 1; s_mov_b32 s5, 2; s_mov_b32 s4, 1; s_mov_b32 s6, 0x333; s_not_b32 s7, 4; s_sleep 1; s_nop 0; " +
      "s_abs_i32 s9, 6; s_endpgm",
  );
  assert.deepEqual(result.lines, { added: 1, removed: 1, changed: 1, moved: 1 });
  assert.deepEqual(result.additions.map(({ kind, line }) => [kind, line]), [["filler", 9]]);
});

Deno.test("two lines that are swapped stay where the code was", async () => {
  const source = buildProgram("s_mov_b32 s4, 1\ns_mov_b32 s5, 2\ns_endpgm");
  const result = await patchWith(source, "k:\ns_mov_b32 s5, 2\ns_mov_b32 s4, 1\ns_endpgm");
  assert.equal(codeOf(result), "k:; s_mov_b32 s5, 2; s_mov_b32 s4, 1; s_endpgm");
  assert.equal(kernelsOf(result.bytes)[0].entry, kernelsOf(source)[0].entry);
  assert.deepEqual(result.lines, { ...NO_LINES, moved: 1 });
});

Deno.test("a line that is moved or untouched keeps the bits that its text does not show", async () => {
  // v_mov_b32_e64 v1, v2, with two different values in the field of a second source.
  const [first, second] = [[0xd5810001, 0x00000302], [0xd5810001, 0x00000502]];
  const source = buildProgram(
    `.words ${first.join(" ")}\ns_setprio 1\ns_setprio 2\n.words ${second.join(" ")}\ns_setprio 3\ns_sleep 1\ns_endpgm`,
  );
  const lines = (await listingOf(source)).split("\n");
  assert.equal(lines[3].split(";")[0], lines[6].split(";")[0]);
  const { bytes } = await patchText(source, lines.toSpliced(6, 1).toSpliced(8, 0, lines[6]).join("\n"));
  const { code } = await disasm(bytes);
  const object = readCodeObject(bytes);
  const wordAt = (address) => {
    const section = object.codeSections.find((each) => address >= each.address && address < each.address + each.size);
    return new DataView(bytes.buffer, bytes.byteOffset).getUint32(section.offset + address - section.address, true);
  };
  const moves = [...code].filter(({ text }) => text?.startsWith("v_mov"));
  assert.deepEqual(moves.map(({ origin }) => origin.kind), ["original", "added"]);
  assert.deepEqual(moves.map(({ address }) => wordAt(address + 4)), [first[1], second[1]]);
});

Deno.test("the registers that an edit names raise the counts of its own kernel only", async () => {
  const source = buildProgram(".kernel a sgprs=8 vgprs=4\ns_endpgm\n.kernel b sgprs=8 vgprs=4\ns_endpgm");
  const { bytes, values } = await patchWith(source, "a:\nv_mov_b32 v70, s40\ns_endpgm\nb:\nv_mov_b32 v2, v9\ns_endpgm");
  assert.deepEqual(kernelsOf(bytes).map((each) => [each.sgprCount, each.vgprCount, each.descriptor.allocatedVgprs]), [
    [43, 71, 80],
    [8, 10, 16],
  ]);
  assert.deepEqual(values.at(-1), { subject: "b", key: "vgprCount", old: 4, new: 10 });
});

Deno.test("on CDNA, new VGPRs push the AGPRs up, and new AGPRs are counted", async () => {
  const source = buildProgram(".kernel k vgprs=12 accum=8\nv_accvgpr_write_b32 a3, v7\ns_endpgm", {}, GFX942);
  const code = "k:\nv_accvgpr_write_b32 a3, v7\nv_accvgpr_write_b32 a9, v21\ns_endpgm";
  const { bytes, values } = await patchWith(source, code);
  const [{ vgprCount, descriptor }] = kernelsOf(bytes);
  assert.deepEqual([descriptor.accumOffset, vgprCount], [24, 34]);
  assert.deepEqual(values.at(-1), { subject: "k", key: "accumOffset", old: 8, new: 24 });
});

Deno.test("a register that the kernel cannot have is refused at its line", async () => {
  const source = buildProgram(".kernel k vgprs=4 workgroup=1024\ns_setprio 1\ns_endpgm");
  const { refusals, bytes } = await patchWith(source, "k:\ns_sleep 1\ns_setprio 1\n  v_mov_b32 v200, 0\ns_endpgm");
  assert.deepEqual([placesOf(refusals), bytes], [["5:3 no-scratch-vgpr"], undefined]);
  assert.match(refusals[0].reason, /v200, and k can have only 128 VGPRs/);
});

Deno.test("a listing of one kernel leaves the others, and listings can be joined", async () => {
  const [saxpy, other] = [await listingOf(LAUNCH, { kernel: "saxpy" }), await listingOf(LAUNCH, { kernel: "add_2d" })];
  const grown = (text) => replaced(text, "  s_endpgm", "  s_sleep 1\n  s_endpgm");
  const movedBy = async (text) => {
    const before = kernelsOf(Deno.readFileSync(LAUNCH));
    const { bytes } = await patchText(LAUNCH, text);
    return kernelsOf(bytes).filter(({ entry }, n) => entry !== before[n].entry).map(({ name }) => name);
  };
  assert.deepEqual(await movedBy(grown(saxpy)), ["saxpy"]);
  assert.deepEqual(await movedBy(grown(other) + grown(saxpy)), ["saxpy", "add_2d"]);
  await assert.rejects(movedBy(grown(saxpy) + grown(saxpy)), /k\.s:\d+:1: saxpy is edited both after this line and/);
});

Deno.test("addresses that are made from the PC follow the code, with new lines inside their sequence", async () => {
  const testCase = kernelCase("constant_table");
  const path = "fixtures/kernels/data.O2.co";
  const text = replaced(await listingOf(path), /^ {2}s_(get_pc|add_nc_u64).*$/gm, "  s_sleep 0\n$&\n  s_sleep 0");
  const { bytes, refusals } = await patchText(path, text);
  assert.deepEqual(refusals, []);
  assert.equal(runCase(bytes, testCase).failure, undefined);
});

Deno.test("an address sequence, a call or a return cannot be changed, added or removed", async () => {
  const path = "fixtures/kernels/calls.O2.co";
  const listing = await listingOf(path);
  for (
    const [pattern, replacement, offset] of [
      [/^ {2}s_get_pc.*/m, "", 1],
      [/^ {2}s_get_pc.*/m, "$&\n  s_get_pc_i64 s[90:91]", 1],
      [/(?<=s_get_pc.*\n)^( {2}s_add_nc_u64 \S+ \S+) \S+/m, "$1 0x1000", 0],
      [/^ {2}s_swap_pc.*/m, "  s_sleep 0", 0],
      [/^ {2}s_set_pc.*/m, "  s_endpgm", 0],
    ]
  ) {
    const { refusals } = await patchText(path, replaced(listing, pattern, replacement));
    const line = listing.slice(0, listing.search(pattern)).split("\n").length + offset;
    assert.deepEqual(placesOf(refusals), [`${line}:3 unsupported-edit`], `${pattern} to ${replacement}`);
  }
});

Deno.test("a line may not use a half-made address, nor change the constant of a long jump", async () => {
  const path = "fixtures/kernels/data.O2.co";
  const copied = replaced(await listingOf(path), /^ {2}s_get_pc_i64 (\S+).*/m, "$&\n  s_mov_b64 s[40:41], $1");
  const line = copied.split("\n").findIndex((text) => text.includes("s[40:41]")) + 1;
  assert.deepEqual(placesOf((await patchText(path, copied)).refusals), [`${line}:3 unsupported-edit`]);

  const source = buildProgram(`s_get_pc_i64 s[8:9]
  pc:
    s_add_co_i32 s10, lit({lo far - pc - 4}), 4
    s_add_co_u32 s8, s8, s10
    s_add_co_ci_u32 s9, s9, 0
    s_set_pc_i64 s[8:9]
  far:
    s_sleep 1
    s_endpgm`);
  const listing = await listingOf(source);
  assert.deepEqual(placesOf((await patchText(source, replaced(listing, "), 4", "), 8"))).refusals), [
    "5:3 unsupported-edit",
  ]);
  assert.equal((await patchText(source, replaced(listing, "  s_add_co_u32", "  s_sleep 2\n$&"))).status, "patched");
});

Deno.test("a line may not set the carry between the two halves of an address", async () => {
  const source = buildProgram(
    `.rodata 16
    s_getpc_b64 s[4:5]
  pc:
    s_add_u32 s4, s4, lit({lo rodata - pc})
    s_addc_u32 s5, s5, lit({hi rodata - pc})
    s_load_dword s6, s[4:5], 0
    s_endpgm`,
    {},
    GFX942,
  );
  const before = async (name) => patchText(source, replaced(await listingOf(source), name, "s_cmp_eq_u32 s0, 0\n$&"));
  assert.deepEqual(placesOf((await before("s_addc_u32")).refusals), ["6:3 unsupported-edit"]);
  for (const name of ["s_add_u32", "s_load_dword"]) assert.equal((await before(name)).status, "patched");
});

Deno.test("a line may use private memory only in a kernel that has some", async () => {
  const spill = (keys) =>
    patchWith(buildProgram(`.kernel k ${keys}\ns_endpgm`), "k:\nscratch_store_b32 off, v0, off\ns_endpgm");
  assert.deepEqual(placesOf((await spill("")).refusals), ["3:1 unsupported-edit"]);
  assert.equal((await spill("scratch=4")).status, "patched");
});

Deno.test("code can move whose address sequence goes on at a lower address, as in a trampoline", async () => {
  const source = buildProgram(`.function f
    s_set_pc_i64 s[30:31]
  .kernel k
    s_branch start
  high:
    s_add_co_ci_u32 s5, s5, lit({hi f - pc})
    s_swap_pc_i64 s[30:31], s[4:5]
    s_endpgm
  start:
    s_get_pc_i64 s[4:5]
  pc:
    s_add_co_u32 s4, s4, lit({lo f - pc})
    s_branch high`);
  const { status, refusals } = await patchText(
    source,
    replaced(await listingOf(source), "  s_endpgm", "  s_sleep 1\n$&"),
  );
  assert.deepEqual([status, refusals], ["patched", []]);
});

const BANKED = buildProgram(`.kernel k vgprs=600
  v_mov_b32 v3, 1
  s_set_vgpr_msb 0x40
  v_mov_b32 v1, 2
  v_mov_b32 v2, 3
  s_set_vgpr_msb 0x4000
  s_endpgm`);
const inBanks = (...lines) => patchWith(BANKED, ["k:", ...lines, "s_endpgm"].join("\n"));
const [PLAIN, UP, ONE, TWO, DOWN] = [
  "v_mov_b32 v3, 1",
  "s_set_vgpr_msb 64",
  "v_mov_b32 v1, 2",
  "v_mov_b32 v2, 3",
  "s_set_vgpr_msb 0x4000",
];

Deno.test("a line may not come to name other VGPRs, by its own move or a switch's", async () => {
  const { refusals } = await inBanks(PLAIN, ONE, UP, TWO, DOWN);
  assert.deepEqual(placesOf(refusals), ["4:1 wrong-bank"]);
  assert.equal(refusals[0].reason, "here v1 stands for v1, and in the object it stands for v257");
  assert.deepEqual(placesOf((await inBanks(PLAIN, ONE, TWO)).refusals), ["4:1 wrong-bank", "5:1 wrong-bank"]);
  assert.deepEqual(placesOf((await inBanks(PLAIN, "v_mov_b32 v9 /*v265*/, 0", UP, ONE, TWO, DOWN)).refusals), [
    "4:1 wrong-bank",
  ]);
});

Deno.test("a comment with the full number says that another bank is meant, and the counts follow", async () => {
  const moved = await inBanks(PLAIN, "v_mov_b32 v1 /*v1*/, 2", UP, TWO, DOWN);
  assert.equal(
    codeOf(moved),
    `k:; v_mov_b32_e32 v3, 1; v_mov_b32_e32 v1, 2; ${UP}; v_mov_b32_e32 v2, 3; ${DOWN}; s_endpgm`,
  );
  const higher = [
    "s_set_vgpr_msb 0xc0",
    "v_mov_b32 v1 /*v769*/, 2",
    "v_mov_b32 v2 /*v770*/, 3",
    "s_set_vgpr_msb 0xc000",
  ];
  assert.equal(kernelsOf((await inBanks(PLAIN, ...higher)).bytes)[0].vgprCount, 771);
});

Deno.test("a switch of banks can move past lines that it does not bear on, or go with them", async () => {
  const source = buildProgram(`.kernel k vgprs=300\n${UP}\ns_setprio 1\ns_setprio 2\n${ONE}\n${DOWN}\ns_endpgm`);
  const later = await patchWith(source, `k:\ns_setprio 1\ns_setprio 2\n${UP}\n${ONE}\n${DOWN}\ns_endpgm`);
  assert.match(codeOf(later), /s_setprio 2; s_set_vgpr_msb 64; v_mov/);
  assert.doesNotMatch(codeOf(await inBanks(PLAIN)), /msb/);
});

Deno.test("a switch must state the banks that it finds, unless the object's did not", async () => {
  const [OTHER, BACK] = ["s_set_vgpr_msb 0x4001", "s_set_vgpr_msb 0x100"];
  const { refusals } = await inBanks(PLAIN, UP, ONE, TWO, OTHER, DOWN);
  assert.deepEqual([placesOf(refusals), refusals[0].advice], [["8:1 wrong-bank"], `Write ${BACK}.`]);
  assert.deepEqual(placesOf((await inBanks(PLAIN, UP, ONE, TWO, "s_set_vgpr_msb 0")).refusals), ["7:1 wrong-bank"]);
  assert.equal((await inBanks(PLAIN, UP, ONE, TWO, OTHER, BACK)).status, "patched");
  const careless = `${UP}\ns_set_vgpr_msb 0\ns_endpgm`;
  assert.equal((await patchWith(buildProgram(careless), `k:\ns_sleep 1\n${careless}`)).status, "patched");
});

Deno.test("the banks must be back at a call", async () => {
  const call = "s_call_i64 s[30:31], f";
  const source = buildProgram(`${call}\ns_endpgm\n.function f\nv_mov_b32 v0, 0\ns_set_pc_i64 s[30:31]`);
  assert.deepEqual(placesOf((await patchWith(source, `k:\n${UP}\n${call}\ns_endpgm`)).refusals), ["4:1 wrong-bank"]);
});

Deno.test("new lines run under VSKIP and GPR indexing as they are written", async () => {
  const around = (line) =>
    `s_setvskip 1, 0\n${line}\ns_setprio 1\ns_setvskip 0, 0\ns_set_gpr_idx_on s0, gpr_idx(DST)\n${line}\ns_setprio 2\n` +
    "s_set_gpr_idx_off\ns_endpgm";
  const result = await patchWith(buildProgram(around(""), {}, GFX942), `k:\n${around("v_mov_b32_e32 v1, 0")}`);
  assert.equal(
    codeOf(result).replace(/s_nop \d; /g, ""),
    `k:; ${around("v_mov_b32_e32 v1, 0").replaceAll("\n", "; ")}`,
  );
});

const SPLIT = "ds_load_2addr_b32 v[2:3], v1 offset1:1";

Deno.test("no erratum is mended, and no tag is changed", async () => {
  const source = buildProgram(`.kernel k revision=B0\n${SPLIT}\ns_endpgm`);
  const result = await patchWith(source, `k:\ns_sleep 1\n${SPLIT}\ns_endpgm`);
  assert.equal(codeOf(result), `k:; s_sleep 1; ${SPLIT}; s_endpgm`);
  assert.equal(kernelsOf(result.bytes)[0].revision, "B0");
  assert.deepEqual(scan((await rewrite(result.bytes)).bytes).sites, []);
});

Deno.test("an object for A0 takes only edits that keep it fit", async () => {
  const source = buildProgram(`.kernel k revision=B0\n${SPLIT}\ns_endpgm`);
  for (const to of ["gfx1250-a0", "gfx1250-strict"]) {
    const { bytes } = await rewrite(source, { to });
    const listing = await listingOf(bytes);
    const fit = await patchText(bytes, replaced(listing, "  s_endpgm", "  s_sleep 1\n$&"));
    assert.equal(kernelsOf(fit.bytes)[0].revision, "A0");
    const unfit = replaced(listing, "  s_endpgm", `  s_sleep 1\n  ${SPLIT}\n$&`);
    const line = unfit.split("\n").indexOf(`  ${SPLIT}`) + 1;
    assert.deepEqual(placesOf((await patchText(bytes, unfit)).refusals), [`${line}:3 erratum-left`], to);
  }
});

Deno.test("an object without a tag that was fit for A0 gets a notice when it no longer is", async () => {
  const { notices } = await patchWith(buildProgram("s_endpgm"), `k:\n${SPLIT}\ns_endpgm`);
  assert.deepEqual(notices, ["It was fit for A0, and now has errata (ds-2addr); hotswap rewrite mends them"]);
});

Deno.test("an object with trampolines can be patched, in them too, and then patched again", async () => {
  const testCase = kernelCase("tiled_product");
  let { bytes } = await rewrite(Deno.readFileSync("fixtures/kernels/lds.O2.co"), { placement: "trampoline" });
  for (const pass of ["patch", "patch-2"]) {
    const source = bytes;
    const listing = await listingOf(source, { kernel: "tiled_product" });
    ({ bytes } = await patchText(source, replaced(listing, /^ {2}ds_load_b32.*/gm, "  s_sleep 0\n$&")));
    assert.match(await listingOf(bytes), new RegExp(`s_sleep 0 +; 0x\\w+  ${pass}, for`));
    assert.equal(runCase(bytes, testCase, { stepping: "a0" }).failure, undefined);
    assert.deepEqual((await verify(source, bytes, { execute: false })).violations, []);
  }
});

Deno.test("a function that cannot move gets trampolines, and a notice", async () => {
  const source = buildProgram("s_setprio 1\ns_endpgm");
  const { notices } = await patchWith(source, "k:\ns_sleep 1\ns_setprio 1\ns_endpgm", { placement: "trampoline" });
  assert.deepEqual(notices, ["k stays where it is, and jumps to the new code at 1 place"]);
});

Deno.test("patch() rejects an option that it does not know", async () => {
  await assert.rejects(patch(LAUNCH, { text: "" }, { recipe: "x" }), /unknown option/i);
  await assert.rejects(patch(LAUNCH, { text: "" }, { placement: "near" }), /placement/);
});
