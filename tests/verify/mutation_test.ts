import assert from "node:assert/strict";
import { SpanKind } from "../../lib/object/address_map.ts";
import { findSection, readCodeObject } from "../../lib/object/read.ts";
import { nextCodeAddress } from "../../lib/object/write.ts";
import { describeViolation, verifyRewrite } from "../../lib/verify/verify.ts";
import { LABELS, Mutant, REWRITES, SOURCE } from "./subject.ts";

const swap = (from, to) => (text) => text.replaceAll(from, to);
const nop = () => "s_nop 0";
const all = (found) => found;
const last = (found) => found.slice(-1);
const plus = (amount) => (text) =>
  text.replace(/(?<= |\()(0x[0-9a-f]+|\d+)(?=\)?$)/, (number) => `0x${(BigInt(number) + BigInt(amount)).toString(16)}`);

/** Gives the first far jump another pair. */
const withPair = (pair) => (mutant) =>
  mutant.edit(/^route s_\w+_[iu]64/, (text) => text.replace(/s\[\d+:\d+\]/g, pair), (found) => found.slice(0, 3));

/** Puts back the source's bytes of one field of the file. `locate` gives its offset in either object. */
const restore = (locate, size) => (mutant) => {
  const from = locate(readCodeObject(SOURCE));
  mutant.bytes.set(SOURCE.subarray(from, from + size), locate(mutant.object));
  return mutant;
};
const descriptorField = (field) => (object) => findSection(object, ".rodata").offset + field;
/** Where its section, value and size are. */
const symbolPlace = (table, name) => (object) => {
  const { offset, size } = findSection(object, table);
  const { address } = object.symbols.find((symbol) => symbol.name === name);
  const view = new DataView(object.bytes.buffer);
  for (let at = offset; at < offset + size; at += 24) if (view.getUint32(at + 8, true) === address) return at + 6;
};
const flipMetadata = (text, offset, change) => (mutant) => {
  const at = new TextDecoder("latin1").decode(mutant.bytes).indexOf(text) + text.length + offset;
  mutant.bytes[at] = change(mutant.bytes[at]);
  return mutant;
};

const BOTH = ["relocate", "trampoline"];

/** The damage, the rewrites that it suits, how it is done, and what a violation must say. */
const MUTATIONS = [
  ["a live pair", ["trampoline"], withPair("s[8:9]"), /^clobber .*changes s8, and s_cselect_b32 /],
  ["a pair whose vcc_hi is live", ["trampoline"], withPair("vcc"), /^clobber .*changes vcc_hi/],
  [
    "a pair that a scalar load has yet to write",
    ["trampoline"],
    withPair("s[6:7]"),
    /^busy-register .*s6.*s_wait_kmcnt 0/,
  ],
  ["a far jump that is a word too long", ["trampoline"], (m) => m.edit(/^route s_add_nc/, plus(4)), /^wrong-target/],
  ["a route that never arrives", ["trampoline"], (m) => m.edit(/^route s_wait/, () => "s_branch -1"), /^bad-route/],
  ["a clobbered SCC", BOTH, (m) => m.edit(/^mode-write/, () => "s_cmp_eq_u32 0, 1"), /^clobber .*changes scc/],
  ["a live scratch register", BOTH, (m) => m.edit(/^tensor\S+ s_mov/, swap("s32", "s8"), all), /^clobber .*changes s8/],
  ["a descriptor not restored", BOTH, (m) => m.edit(/^tensor\S+ s_mov/, nop, last), /^clobber .*changes s16/],
  ["a branch off by one", BOTH, (m) => m.edit(/^copy s_cbranch/, plus(1)), /^wrong-target/],
  ["a long branch to the wrong place", BOTH, (m) => m.edit(/^add-pc/, plus(1)), /^wrong-target/],
  ["a lost instruction", BOTH, (m) => m.edit(/^copy s_cselect/, nop), /^changed-code/],
  ["a changed operand", BOTH, (m) => m.edit(/^copy v_add3_u32 v7, v8/, swap("v9", "v8")), /^changed-code/],
  ["a lost half of a load", BOTH, (m) => m.edit(/^ds-2addr ds_load_b32 v3/, nop), /^bad-replacement .*makes 1 access/],
  [
    "a lost half of a WMMA",
    BOTH,
    (m) => m.edit(/^wmma-m-split/, nop, last),
    /^bad-replacement .*does not (read|write)/,
  ],
  ["a lost wait", BOTH, (m) => m.edit(/^ds-2addr s_wait_dscnt/, () => "s_wait_dscnt 1"), /s_wait_dscnt 0/],
  [
    "a half read from the wrong bank",
    BOTH,
    (m) => m.edit(/^ds-2addr s_set_vgpr_msb/, () => "s_set_vgpr_msb 0x1010", all),
    /does not read v261/,
  ],
  ["a bank not restored", BOTH, (m) => m.edit(/^ds-2addr s_set_vgpr_msb/, nop, last), /^bank-mode .*0x14, not 0x10/],
  [
    "a stale data address",
    ["relocate"],
    (m) => m.edit(/^copy s_add_nc/, () => `s_add_nc_u64 s[2:3], s[2:3], ${LABELS.rodata - LABELS.base}`),
    /^stale-address/,
  ],
  [
    "a call past the start of a function",
    BOTH,
    (m) => m.edit(/^copy s_add_nc/, plus(8), last),
    /^(stale-address|wrong-target|changed-code)/,
  ],
  [
    "no padding after the new code",
    BOTH,
    (m) => m.bump(m.offsetOf(m.object.imageEnd - 4), -0x1f0000),
    /^missing-padding/,
  ],
  ["changed data", BOTH, (m) => m.bump(m.offsetOf(LABELS.rodata), 1), /^changed-data .*\.rodata/],
  ["moved data", BOTH, (m) => {
    const header = m.view.getUint32(40, true) + 64 * findSection(m.object, ".bss").index;
    return m.bump(header + 16, 8).bump(header + 32, -8);
  }, /^changed-data.*\.bss/],
  ["a site left out", BOTH, (m) => m.edit(/^clause/, () => "s_clause 0"), /^erratum .*clause/],
  ["a lost mask", BOTH, (m) => m.edit(/^tensor\S+ s_pack/, nop), /^erratum .*tensor-multicast/],
  ["a missing hazard slot", BOTH, (m) => m.edit(/^wmma-hazard v_nop/, nop), /^erratum .*wmma-gap.*lacks v_nop/],
  ["a missing completion wait", BOTH, (m) => m.edit(/^wmma-hazard s_wait_alu/, nop), /^erratum .*no wait/],
  [
    "a register count not raised",
    BOTH,
    flipMetadata(".sgpr_count", 0, () => 32),
    /^missing-resource .*\.sgpr_count is 32/,
  ],
  ["changed metadata", BOTH, flipMetadata(".wavefront_size", 0, () => 64), /^bad-metadata.*\.wavefront_size/],
  ["a changed float mode", BOTH, (m) => m.bump(descriptorField(48)(m.object), 1 << 12), /^bad-descriptor/],
  [
    "an entry prefetch past the image",
    ["relocate"],
    (m) => m.bump(descriptorField(44)(m.object), 0xff0),
    /^bad-descriptor .*prefetch/,
  ],
  ["a stale descriptor", ["relocate"], restore(descriptorField(16), 8), /^bad-descriptor .*entry/],
  ["a stale symbol", ["relocate"], restore(symbolPlace(".symtab", "f"), 18), /^stale-symbol.*"f"/],
  [
    "a stale kernel symbol",
    ["relocate"],
    (m) => restore(symbolPlace(".dynsym", "k"), 18)(restore(symbolPlace(".symtab", "k"), 18)(m)),
    /^stale-symbol.*"k"/,
  ],
  [
    "a stale relocation",
    ["relocate"],
    restore((object) => findSection(object, ".rela.dyn").offset + 16, 8),
    /^stale-relocation/,
  ],
  [
    "stale debug data",
    ["relocate"],
    (m) => m.write(() => ({ attachments: new Map([[".debug_line", Uint8Array.of(1)]]) })),
    /^stale-debug-data/,
  ],
  [
    "a map that shifts a copy",
    BOTH,
    (m) => m.remap((span) => span[2] += span[3] === SpanKind.Copy && span[2] > LABELS.loop ? 4 : 0),
    /^(wrong-target|changed-code)/,
  ],
  ["a map that calls a change a replacement", BOTH, (m) =>
    m.edit(/^copy s_cselect/, nop).remap((span) => {
      if (span[3] === SpanKind.Copy && span[2] === LABELS.loop + 12) span.splice(3, 2, SpanKind.Added, 0);
    }), /^(wrong-target|bad-replacement)/],
  [
    "a map that calls code fill",
    BOTH,
    (m) => m.remap((span) => span[3] === SpanKind.Added && span.splice(3, 2, SpanKind.Fill, 0)),
    /^bad-map/,
  ],
  ["a map that names the wrong pass", BOTH, (m) => m.remap((span) => span[4] = 0), /^bad-replacement/],
  ["no map at all", BOTH, (m) => m.remap((span) => span[0] += 1 << 24), /^(changed-code|bad-map)/],
];

for (const placement of BOTH) {
  Deno.test(`verifyRewrite() accepts the undamaged rewrite under ${placement}`, () => {
    const { violations, sites, farJumps } = verifyRewrite(
      SOURCE,
      new Mutant(REWRITES[placement]).remap(() => {}).bytes,
    );
    assert.deepEqual([violations, sites, farJumps > 0], [[], 9, placement === "trampoline"]);
  });
}

for (const [damage, placements, mutate, reason] of MUTATIONS) {
  Deno.test(`verifyRewrite() rejects ${damage}`, () => {
    for (const placement of placements) {
      const lines = verifyRewrite(SOURCE, mutate(new Mutant(REWRITES[placement])).bytes).violations.map(
        describeViolation,
      );
      assert.ok(lines.some((line) => reason.test(line)), `under ${placement}: ${lines.join("\n") || "accepted"}`);
    }
  });
}

Deno.test("verifyRewrite() accepts a new local symbol that has a kernel's name", () => {
  const { bytes } = new Mutant(REWRITES.relocate).write((object) => {
    const address = nextCodeAddress(object);
    const padding = new Uint8Array(new Uint32Array(96).fill(0xbf9f0000).buffer);
    return { appended: { address, bytes: padding, symbols: [{ name: "k", address, size: 0 }] } };
  });
  assert.deepEqual(verifyRewrite(SOURCE, bytes).violations, []);
});

Deno.test("verifyRewrite() does not even read an object whose dynamic symbols alone are stale", () => {
  const { bytes } = restore(symbolPlace(".dynsym", "k"), 18)(new Mutant(REWRITES.relocate));
  assert.throws(() => verifyRewrite(SOURCE, bytes), { name: "InputError", message: /symbol "k"/ });
});
