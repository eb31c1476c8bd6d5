import assert from "node:assert/strict";
import { printInstruction } from "../../lib/isa/print.ts";
import { isaFor } from "../../lib/isa/processors.ts";
import { inLlvmCase } from "../../lib/isa/syntax/letter_case.ts";
import { buildObject } from "../../lib/object/build.ts";
import { Random } from "../../lib/support/random.ts";
import { InputError, patch } from "../../mod.ts";
import { sample } from "../isa/samples.ts";
import { buildProgram } from "../support/program.ts";
import { FUZZ_SEED, fuzzRounds } from "../support/seed.ts";
import { codeOf, listingOf, patchText, patchWith, placesOf, replaced } from "./support.ts";

const LAUNCH = Deno.readFileSync("fixtures/kernels/launch.O2.co");
const utf8 = (text) => new TextEncoder().encode(text);
const utf16 = (text) => new Uint8Array(Uint16Array.from(`\ufeff${text}`, (each) => each.charCodeAt(0)).buffer);

const edited = async () =>
  replaced(
    await listingOf(LAUNCH, { kernel: "saxpy" }),
    /^ {2}global_store_b32.*/m,
    "  s_getreg_b32 s9, hwreg(HW_REG_WAVE_MODE, 0, 4)\n  global_store_b32 v0, v2, s[4:5] scale_offset scope:SCOPE_SYS",
  );

Deno.test("line ends, a BOM, tabs, letter case and comments do not matter", async () => {
  const text = await edited();
  const { bytes, objects: [{ status, refusals }] } = await patch(LAUNCH, utf8(text));
  assert.deepEqual([status, refusals], ["patched", []]);
  const forms = {
    "CRLF": utf8(text.replaceAll("\n", "\r\n")),
    "CR": utf8(text.replaceAll("\n", "\r")),
    "a BOM": utf8(`\ufeff${text}`),
    "UTF-16": utf16(text),
    "tabs": utf8(text.replace(/ +/g, "\t")),
    "no-break spaces": utf8(text.replaceAll(" ", "\u00a0")),
    "capitals": utf8(text.toUpperCase()),
    "small letters": utf8(text.toLowerCase()),
    "no comments": utf8(text.replace(/ *;.*/g, "")),
    "a profile's counts": utf8(text.replace(/; (0x\w+)/g, "; $1  ran 1,024 times: 12%")),
    "other comments": utf8(`# mine\n/* a\n s_endpgm\n*/ ${text.replaceAll(";", "/* ; */ // it's \"")}`),
    "labels on their lines": utf8(text.replace(/:\n/g, ": ")),
  };
  for (const [name, form] of Object.entries(forms)) assert.deepEqual((await patch(LAUNCH, form)).bytes, bytes, name);
});

Deno.test("any instruction in capitals goes back to LLVM's letter case", () => {
  const random = new Random(1);
  for (const isa of [isaFor("gfx1250", 32), isaFor("gfx1201", 64), isaFor("gfx950", 64)]) {
    for (let id = 1; id < isa.opcodeCount; id++) {
      const text = printInstruction(isa, sample(isa, isa.opcode(id), random), 0);
      assert.equal(inLlvmCase(text.toUpperCase()), text);
    }
  }
});

Deno.test("names that need quotes, or differ only in case, are told apart", async () => {
  const kernels = ['a; "b"\x1b', "Sum", "sum"].map((name, n) => ({ name, offset: 256 * n }));
  const source = buildObject({ code: Array(129).fill(0xbfb00000), kernels });
  const listing = await listingOf(source);
  const result = await patchText(source, replaced(listing, /^(sum|".*"):/gm, "$& s_sleep 1"));
  assert.equal(codeOf(result), 'Sum:; s_endpgm; a; "b"\x1b:; s_sleep 1; s_endpgm; sum:; s_sleep 1; s_endpgm');
});

Deno.test("a listing of another object is rejected, with or without its comments", async () => {
  const other = await listingOf("fixtures/kernels/launch.O0.co");
  for (const text of [other, other.replace(/;.*/g, "")]) {
    await assert.rejects(patchText(LAUNCH, text), /^InputError: k\.s:1:1: the listing is of another object/);
  }
  await assert.rejects(patchText(LAUNCH, other.replace(/.*/, "")), /k\.s:3:1: expected the \.ident line/);
});

const TWO_KERNELS = buildProgram(".kernel a\ns_setprio 1\ns_endpgm\n.kernel b\ns_endpgm");

for (
  const [code, message] of [
    ["a:\n  v_mov_b23 v0, v1\ns_endpgm", "3:3: gfx1250 has no instruction named v_mov_b23; did you mean v_mov_b32?"],
    ["a:\n\tv_mov_b32 /* to */ v0, s200\ns_endpgm", "3:25: s200 does not exist: the last register is s105"],
    ["a:\ns_branch nowhere", "3:10: the listing has no label nowhere"],
    ["a:\ns_branch 4", "3:10: a branch takes a label, not 4"],
    ["a:\ns_branch end\nend:", "4:1: no instruction follows the label end"],
    ["a:\nx:\nx: s_endpgm", "4:1: the label x is on line 3 too"],
    ["a:\n.long 0xbfa00001", "3:1: this is a branch: write it by name, with a label"],
    ["a:\n.long 0xffffffff", "3:1: these words are not one whole gfx1250 instruction"],
    ["a:\n.p2align 8", "3:1: expected an instruction, a label with its colon, or .long, not .p2align"],
    ["a:\n\x1a", "3:1: expected an instruction, not \\x1a"],
    ["a: /* so\ns_endpgm", "2:4: this comment is not closed"],
    ["c:\ns_endpgm", "2:1: code must follow the label of a kernel or function, and the object has none named c"],
    ["a:\ns_endpgm\nc:\ns_sleep 1", "5:1: nothing leads to this line; a listing cannot add a kernel or a function"],
    ["s_sleep 1\na:\ns_endpgm", "3:1: the label a must stay before all code"],
    ["b:\ns_endpgm\na:\ns_endpgm", "4:1: the label a must stay before all code"],
    ['.ident "clang"', '2:1: expected .ident "sha256:..." as hotswap disasm wrote it, not .ident "clang"'],
  ]
) {
  Deno.test(`a mistake is reported at its place: ${message}`, () =>
    assert.rejects(patchWith(TWO_KERNELS, code), { name: "InputError", message: `k.s:${message}` }));
}

Deno.test("a listing that is cut short is refused", async () => {
  assert.deepEqual(placesOf((await patchWith(TWO_KERNELS, "a:\ns_setprio 1")).refusals), ["3:1 bad-control-flow"]);
  assert.deepEqual(placesOf((await patchWith(TWO_KERNELS, "a:")).refusals), ["2:1 bad-control-flow"]);
  assert.deepEqual(placesOf((await patchWith(TWO_KERNELS, "a:\nb:\ns_endpgm")).refusals), ["4:1 bad-control-flow"]);
});

Deno.test("a damaged listing gives an object, a refusal or an error with its place", async () => {
  const random = new Random(FUZZ_SEED);
  const pick = (items) => items[random.below(items.length)];
  const sources = [LAUNCH, Deno.readFileSync("fixtures/kernels/calls.O2.co")];
  const listings = [await listingOf(sources[0], { kernel: "add_2d" }), await listingOf(sources[1])];
  const scraps = [
    ":",
    '"',
    "/*",
    "*/",
    ";",
    ",",
    "\n",
    "\\",
    "[",
    "-",
    "9",
    "\x1b",
    "\ud800",
    ".ident ",
    ".long ",
    "x:",
  ];
  const damages = [
    (lines, n) => lines.toSpliced(n, 1 + random.below(3)),
    (lines, n) => lines.toSpliced(n, 0, pick(lines)),
    (lines, n) => lines.toSpliced(n, 1).toSpliced(random.below(lines.length), 0, lines[n]),
    (lines, n) => lines.slice(0, n),
    (lines, n) => lines.with(n, [...lines[n]].toSpliced(random.below(40), random.below(3), pick(scraps)).join("")),
  ];
  const outcomes = new Set();
  for (const round of fuzzRounds(150)) {
    let lines = listings[round % 2].split("\n");
    for (let count = 1 + random.below(2); count > 0 && lines.length > 0; count--) {
      lines = pick(damages)(lines, random.below(lines.length));
    }
    const text = lines.join("\n");
    try {
      const { status, refusals } = await patchText(sources[round % 2], text);
      for (const { line } of refusals) assert.ok(line >= 1 && line <= text.split("\n").length);
      outcomes.add(status);
    } catch (error) {
      if (!(error instanceof InputError)) throw new Error(`Round ${round}:\n${text}`, { cause: error });
      assert.match(error.message, /^k\.s:\d+:\d+: \P{Cc}+$/u);
      outcomes.add("error");
    }
  }
  assert.ok(["patched", "refused", "error"].every((outcome) => outcomes.has(outcome)));
});
