/** The verifier finds by itself what a file leaves out, and whether anything needs it. */

import assert from "node:assert/strict";
import { AddressMap, SpanKind } from "../../lib/object/address_map.ts";
import { encodeProvenance, PROVENANCE_SECTION, provenanceOf } from "../../lib/object/provenance.ts";
import { readCodeObject, sectionBytes } from "../../lib/object/read.ts";
import { writeCodeObject } from "../../lib/object/write.ts";
import { describeViolation, verifyRewrite } from "../../lib/verify/verify.ts";
import { parseElf } from "../object/loader_model.ts";
import { fillOf, grown, threeKernels } from "../support/holes.ts";
import { assembleProgram, GFX1250 } from "../support/program.ts";

const GFX942 = { processor: "gfx942", waveSize: 64 };

const problemsOf = (source, bytes) => verifyRewrite(source, bytes).violations.map(describeViolation).join("\n");

const withProvenance = (provenance) => new Map([[PROVENANCE_SECTION, encodeProvenance(provenance)]]);

/**
 * What the verifier says of a copy without the 512 bytes from the label `hole` on. `guard` bytes of fill follow them, and
 * the map calls `claimed` bytes fill.
 */
function leftOut(text, machine, { guard = 4, claimed = 512 + guard } = {}) {
  const { bytes: source, labels: { hole } } = assembleProgram(text, {}, machine);
  const object = readCodeObject(source);
  const [section] = object.codeSections;
  const contents = sectionBytes(object, section).slice();
  const at = (hole + 512 - section.address) / 4;
  new Uint32Array(contents.buffer).fill(fillOf(machine), at, at + guard / 4);
  const map = new AddressMap();
  if (claimed > 0) map.add(hole + 512 + guard - claimed, claimed, 0, SpanKind.Fill);
  const { bytes } = writeCodeObject(object, {
    sections: new Map([[section.index, contents]]),
    holes: [{ start: hole, end: hole + 512 }],
    attachments: withProvenance({ sourceHash: "", recipe: "", recipeHash: "", passes: [], map }),
  });
  return problemsOf(source, bytes);
}

/** `head` is `words` long. Padding follows it up to the hole, which holds `body`. */
const around = (head, words, body = ".repeat 140, s_nop 0") =>
  `${head}\n.repeat ${64 - words}, s_nop 0\nhole:\n${body}\ns_endpgm`;

for (const machine of [GFX1250, GFX942]) {
  const { processor } = machine;
  const [getPc, addLow, addHigh, load] = machine === GFX942
    ? ["s_getpc_b64", "s_add_u32", "s_addc_u32", "s_load_dword"]
    : ["s_get_pc_i64", "s_add_co_u32", "s_add_co_ci_u32", "s_load_b32"];
  const UNUSED = around("s_endpgm", 1);

  Deno.test(`a hole in padding that nothing uses is accepted, if fill ends it and the map has it: ${processor}`, () => {
    assert.equal(leftOut(UNUSED, machine), "");
    assert.match(leftOut(UNUSED, machine, { guard: 0 }), /left out of the file, and no fill follows it/);
    for (const claimed of [0, 260]) {
      assert.match(leftOut(UNUSED, machine, { claimed }), /the map does not call it fill/);
    }
  });

  Deno.test(`a hole that is still needed is found, though it held only what pads: ${processor}`, () => {
    const read = `${getPc} s[2:3]\nbase:\n${addLow} s2, s2, lit({hole + 8 - base})\n${addHigh} s3, s3, 0
      ${load} s4, s[2:3], 0\ns_endpgm`;
    const NEEDS = [
      ["code runs into it", around("s_nop 1", 1), /runs off the end of the code/],
      ["a branch leads to it", around("s_cbranch_scc0 hole\ns_endpgm", 2), /where there is no code/],
      ["a pointer leads to it", `.data 8\n.pointer 0, hole\n${UNUSED}`, /does not lead to the code/],
      ["it is read", around(read, 7), /the data at 0x\w+ changed/],
      [
        "a variable lies in it",
        around("s_endpgm", 1, ".object zeros 8\n.words 0 0\n.repeat 140, s_nop 0"),
        /names code that is left out/,
      ],
    ];
    for (const [why, text, pattern] of NEEDS) assert.match(leftOut(text, machine), pattern, why);
  });

  Deno.test(`a hole over words that are not padding, and live nowhere else, is found: ${processor}`, () => {
    const text = around("s_endpgm", 1, ".words 0 0x12345678\n.repeat 140, s_nop 0");
    assert.match(leftOut(text, machine), /neither padding nor moved code, and is gone/);
  });
}

const { bytes: SOURCE } = threeKernels();
const REWRITTEN = await grown(SOURCE, "v_xor_b32");

function damaged(change) {
  const bytes = REWRITTEN.slice();
  change(parseElf(bytes));
  return problemsOf(SOURCE, bytes);
}

Deno.test("a segment must map the hole after it, and load nothing into it", () => {
  const beforeHole = ({ segments }) =>
    segments.find(({ flags, fileSize, memorySize }) => flags & 1 && fileSize < memorySize);
  assert.equal(damaged(() => {}), "");
  assert.match(
    damaged((file) => file.view.setUint32(beforeHole(file).at + 40, beforeHole(file).fileSize, true)),
    /the segment at 0x\w+ changed/,
  );
  // The segment takes in the next word of the file, and what had that word is copied to the end.
  const part = parseElf(REWRITTEN).section(".text.part2");
  const bytes = Uint8Array.of(...REWRITTEN, ...REWRITTEN.subarray(part.offset, part.offset + part.size));
  const file = parseElf(bytes);
  const segment = beforeHole(file);
  const next = file.segments[file.segments.indexOf(segment) + 1];
  for (const at of [next.at + 8, part.at + 24]) file.view.setUint32(at, REWRITTEN.length, true);
  assert.equal(problemsOf(SOURCE, bytes), "");
  file.view.setUint32(segment.at + 32, segment.fileSize + 4, true);
  assert.match(problemsOf(SOURCE, bytes), /the segment at 0x\w+ changed/);
});

Deno.test("a variable must name the part of its section that holds it", async () => {
  const { bytes: source } = assembleProgram(
    ".kernel stays\ns_endpgm\n.kernel k\nv_xor_b32 v1, 1, v1\n.repeat 600, v_nop\ns_endpgm\n.object v 4\n.words 5",
  );
  const bytes = await grown(source, "v_xor_b32");
  const { view, sections, section, symbolsOf } = parseElf(bytes);
  const symbol = symbolsOf(section(".symtab")).find(({ name }) => name === "v");
  assert.equal(symbol.section.name, ".text.part2");
  view.setUint16(symbol.at + 6, sections.indexOf(section(".text")), true);
  assert.match(problemsOf(source, bytes), /symbol "v" does not lie in the section that it names/);
});

Deno.test("code that came from a hole cannot be passed off as an earlier trampoline", async () => {
  const object = readCodeObject(await grown(REWRITTEN, "v_or_b32"));
  const { entry } = object.kernels.find(({ name }) => name === "c");
  const earlierTrampolines = [[entry + 1024, entry + 1028]];
  const { bytes } = writeCodeObject(object, {
    attachments: withProvenance({ ...provenanceOf(object), earlierTrampolines }),
  });
  assert.match(problemsOf(REWRITTEN, bytes), /calls this an earlier trampoline/);
});
