/** Damages the data that passes keep, in ways that the static check must each reject. */

import assert from "node:assert/strict";
import { assemble } from "../../lib/isa/assemble.ts";
import { BUFFER_TABLE_SECTION, buffersOf, encodeBufferTable } from "../../lib/object/buffers.ts";
import * as elf from "../../lib/object/elf.ts";
import { encodeProvenance, PROVENANCE_SECTION, provenanceOf } from "../../lib/object/provenance.ts";
import { readCodeObject, sectionAt } from "../../lib/object/read.ts";
import { writeCodeObject } from "../../lib/object/write.ts";
import { targetFor } from "../../lib/target/targets.ts";
import { describeViolation, verifyRewrite } from "../../lib/verify/verify.ts";
import { disasm, eachSite, profile } from "../../mod.ts";
import { build, dialectOf, kernelText, kernelWith, MACHINES, rewritten, run, testEach } from "../profile/support.ts";

const [GFX1250, , , , GFX950] = MACHINES;

const complaints = (source, bytes) =>
  verifyRewrite(source, bytes, { mayRemain: () => true }).violations.map(describeViolation).join("\n");

/** Changes the first instruction that matches. Filler takes up what is left of its room. */
async function edited(bytes, pattern, change) {
  const object = readCodeObject(bytes);
  const { isa, emit } = targetFor(object);
  const { address, size, text } = [...(await disasm(bytes)).code].find(({ text }) => pattern.test(text ?? ""));
  const words = [...assemble(isa, change(text.replace(/ *\/\*.*?\*\//g, ""), address))];
  assert.ok(4 * words.length <= size, text);
  const section = sectionAt(object, address);
  const copy = bytes.slice();
  const filled = Uint32Array.from({ length: size / 4 }, (_, n) => words[n] ?? emit.nop);
  copy.set(new Uint8Array(filled.buffer), section.offset + address - section.address);
  return copy;
}

const attached = (bytes, name, contents) =>
  writeCodeObject(readCodeObject(bytes), { attachments: new Map([[name, contents]]) }).bytes;

const SUM = /^s_add_(nc_u64|u32) /;
const plus = (amount) => (text) => text.replace(/0x\w+/, (literal) => Number(literal) + amount);

async function pair(machine, options) {
  const source = kernelWith(machine, "s_sleep 1");
  const { bytes } = await profile(source, options);
  assert.equal(complaints(source, bytes), "");
  return { source, bytes };
}

testEach("an added address must lead into a new buffer, and an access stay in it", async (machine) => {
  const { source, bytes } = await pair(machine);
  assert.match(complaints(source, await edited(bytes, SUM, plus(-256))), /bad-buffer.*makes 0x\w+, in no new buffer/);
  assert.match(
    complaints(source, await edited(bytes, SUM, plus(4))),
    /bad-buffer.*atomic_add\w+ at 0x\w+ leaves the buffer/,
  );
  assert.match(complaints(source, await edited(bytes, SUM, () => "s_nop 0")), /does not lead into a new buffer/);
  const further = (text) => text.replace(/0x0$/, "0x8").replace(" scope:", " offset:8 scope:");
  assert.match(complaints(source, await edited(bytes, /_atomic_add/, further)), /leaves the buffer/);
});

Deno.test("an access counts as the buffer's only if all of its address is known", async () => {
  const UNDECLARED = /profile writes memory with \w+_atomic_add\w+, undeclared/;
  const vector = await pair(GFX1250);
  for (
    const [pattern, change] of [
      [/^v_mov_b32_e32 v\d+, 0$/, null],
      [/^global_atomic/, (text) => text.replace(/ v\d+,/, " v0,")],
      [/^global_atomic/, (text) => text.replace(/s\[.*\]/, "s[0:1]")],
    ]
  ) {
    // The kernel's own `v_mov_b32 v1, 0` comes after the counter's.
    const damaged = await edited(vector.bytes, pattern, change ?? ((text) => text.replace(/0$/, "v0")));
    assert.match(complaints(vector.source, damaged), UNDECLARED, `${pattern}`);
  }
  const scalar = await pair(GFX950);
  for (
    const [pattern, change] of [
      [/^s_addc_u32/, () => "s_nop 0"],
      [/^s_addc_u32/, (text) => text.replace(/0$/, "1")],
      [/^s_atomic/, (text) => text.replace(/0x0$/, "s2")],
    ]
  ) assert.match(complaints(scalar.source, await edited(scalar.bytes, pattern, change)), UNDECLARED, `${pattern}`);
});

Deno.test("a buffer must be new, zeroed, writable and named memory that overlaps nothing", async () => {
  const source = build(GFX950, `.bss 64\n${kernelText(GFX950, "s_sleep 1")}`);
  const { bytes } = await profile(source);
  const object = readCodeObject(bytes);
  const [buffer] = buffersOf(object);
  const listed = (...buffers) => attached(bytes, BUFFER_TABLE_SECTION, encodeBufferTable(buffers));
  const withSegment = (fields) => {
    const copy = bytes.slice();
    const index = object.segments.findIndex(({ address }) => address === buffer.address);
    const at = elf.getU64(elf.viewOf(copy), elf.Header.segmentTable) + index * elf.SEGMENT_SIZE;
    elf.writeSegment(elf.viewOf(copy), at, { ...object.segments[index], ...fields });
    return copy;
  };
  for (
    const [damaged, message] of [
      [listed({ ...buffer, address: readCodeObject(source).imageEnd - 8 }), /within the source's image/],
      [listed({ ...buffer, address: object.codeSections.at(-1).address }), /not a section of its own/],
      [listed(buffer, { ...buffer, name: "twin" }), /overlaps another/],
      [listed({ ...buffer, bytes: 8, size: buffer.size + 8 }), /not a section of its own/],
      [listed({ ...buffer, name: "other" }), /has no symbol/],
      [listed(), /in no new buffer/],
      [withSegment({ flags: elf.PF_R }), /not plain writable memory/],
      [withSegment({ fileSize: 8 }), /does not start as zeros/],
      [withSegment({ memorySize: 16 }), /not a segment of its own/],
    ]
  ) assert.match(complaints(source, damaged), message);

  const again = await rewritten(bytes, { pad: { match: "s_sleep", after: "s_nop 0" } });
  assert.match(complaints(bytes, attached(again, BUFFER_TABLE_SECTION, encodeBufferTable([]))), /no longer listed/);
});

Deno.test("saved banks must be restored, from the register that holds them", async () => {
  const body = "s_cmp_eq_u32 s2, 0\ns_cbranch_scc1 join\ns_set_vgpr_msb 0x40\njoin:\nv_mov_b32 v1, 5\ns_set_vgpr_msb 0";
  const source = build(GFX1250, kernelText(GFX1250, body, ".kernel k vgprs=272"));
  const { bytes } = await profile(source);
  assert.equal(complaints(source, bytes), "");
  for (
    const [pattern, change, message] of [
      [/^s_setreg_b32/, () => "s_nop 0", /bank-mode/],
      [/^s_setreg_b32/, (text) => text.replace(/s\d+$/, "s2"), /writes a hardware register.*undeclared/],
      [/^s_setreg_b32/, (text) => text.replace("20", "12"), /writes a hardware register.*undeclared/],
      [/^s_getreg_b32/, (text) => text.replace("0, 20", "12, 8"), /writes a hardware register.*undeclared/],
    ]
  ) assert.match(complaints(source, await edited(bytes, pattern, change)), message);
});

testEach("a reserved register must be one that the source never names", async (machine, { add }) => {
  const source = kernelWith(machine, "s_sleep 1\ns_mov_b32 s5, 0\nv_mov_b32 v3, 0\ns_sleep 1");
  const keep = {
    matches: ({ name }) => name === "s_sleep",
    plan: eachSite((site, context) => {
      const { name } = context.reserveSgprs(site, "n", 1);
      return context.probe(site, { before: () => `${add} ${name}, ${name}, 1` });
    }),
  };
  const bytes = await rewritten(source, { keep });
  const provenance = provenanceOf(readCodeObject(bytes));
  const [claim] = provenance.reserved;
  const claiming = (...reserved) =>
    complaints(source, attached(bytes, PROVENANCE_SECTION, encodeProvenance({ ...provenance, reserved })));
  assert.equal(claiming(claim), "");
  assert.match(
    claiming(claim, { ...claim, registers: "s5" }),
    /bad-reservation.*keep reserves s5, and the source uses it/,
  );
  assert.match(claiming(claim, { ...claim, registers: "v[3:4]" }), /bad-reservation.*keep reserves v3/);
  assert.match(claiming(claim, { ...claim, registers: "exec" }), /not the SGPRs or VGPRs of a function/);
  assert.match(claiming(claim, { ...claim, pass: "other" }), /so does another pass/);
  // Without the claim, what the first site leaves for the second is a clobber.
  assert.match(claiming(), /clobber/);
});

Deno.test("a reservation covers the functions that the kernel calls", async () => {
  const callee = ".function f\ns_mov_b32 s9, 1\ns_setpc_b64 s[30:31]";
  const source = build(GFX950, `${kernelText(GFX950, "s_sleep 1\ns_call_b64 s[30:31], f")}\n${callee}`);
  const bytes = await rewritten(source, { pad: { match: "s_sleep", after: "s_nop 0" } });
  const object = readCodeObject(bytes);
  const reserved = [{ pass: "pad", registers: "s9", address: readCodeObject(source).kernels[0].entry }];
  const claimed = attached(bytes, PROVENANCE_SECTION, encodeProvenance({ ...provenanceOf(object), reserved }));
  assert.match(complaints(source, claimed), /bad-reservation in f /);
});

Deno.test("counters between loads and their counted waits leave those waits sufficient", async () => {
  for (
    const [machine, start, wait] of [
      [GFX950, "ds_read_b32", "s_waitcnt lgkmcnt"],
      [GFX1250, "ds_load_b32", "s_wait_dscnt "],
    ]
  ) {
    const body = `${start} v2, v1\n${start} v3, v1\ns_branch next\nnext:\n${wait}(1)\nv_mov_b32 v4, v2\n${wait}(0)`;
    const source = build(machine, kernelText(machine, body, ".kernel k lds=16"));
    const { bytes } = await profile(source, { lanes: true });
    assert.equal(complaints(source, bytes), "");
    assert.deepEqual(run(bytes).hazards.map(({ rule }) => rule), run(source).hazards.map(({ rule }) => rule));
  }
});

Deno.test("an added access gives a wait no credit, if it may finish out of order", async () => {
  const { store } = dialectOf(GFX950);
  // The atomic is on the same counter as the read, but may finish first, so the wait for one leaves the read pending.
  const source = build(
    GFX950,
    kernelText(GFX950, `ds_read_b32 v2, v1\ns_waitcnt lgkmcnt(0)\n${store} v1, v2, s[0:1]`, ".kernel k lds=16"),
  );
  const weaken = {
    matches: ({ name }) => name === "s_waitcnt",
    plan: (sites, context) => {
      const buffer = context.buffer("b", { bytes: 8 });
      const edit = context.count(sites[1], { before: [{ buffer, offset: 0 }] });
      return [{ ...edit, replace: "s_waitcnt vmcnt(0) lgkmcnt(0)" }];
    },
  };
  const bytes = await rewritten(source, { weaken });
  const weakened = await edited(bytes, /^s_waitcnt vmcnt\(0\) lgkmcnt\(0\)/, () => "s_waitcnt lgkmcnt(1)");
  assert.match(complaints(source, weakened), /hazard.*lds-result/);
});
