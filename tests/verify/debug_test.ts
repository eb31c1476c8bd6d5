import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { readDebugData } from "../../lib/object/debug_data.ts";
import { buildIds } from "../../lib/object/notes.ts";
import { encodeProvenance, PROVENANCE_SECTION, provenanceOf } from "../../lib/object/provenance.ts";
import { findSection, readCodeObject, sectionBytes } from "../../lib/object/read.ts";
import { writeCodeObject } from "../../lib/object/write.ts";
import { describeViolation, verifyRewrite } from "../../lib/verify/verify.ts";
import { assembled, assembly, rewrite } from "../object/debug_support.ts";
import { repositoryPath } from "../support/cli.ts";
import { llvmTest } from "../support/llvm.ts";

const fixture = (path) => Deno.readFileSync(repositoryPath(`fixtures/${path}.co`));
/** One has `.eh_frame` and a build ID, and the other `.debug_frame`, calls and range lists. */
const [TILE, CALLS] = ["released/0.1/debug.source", "kernels/calls.debug"].map(fixture);
const PLACEMENTS = ["relocate", "trampoline"];

const faults = (source, output) => verifyRewrite(source, output).violations.map(describeViolation).join("\n");
const rewritten = async (source, placement) => (await rewrite(source, { placement })).bytes;

/** A view, through which the file can be changed. */
function contents(bytes, name) {
  const object = readCodeObject(bytes);
  return sectionBytes(object, findSection(object, name));
}

function replaceText(bytes, text, replacement) {
  const at = Buffer.from(bytes).indexOf(text);
  assert.ok(at >= 0, text);
  bytes.set(Buffer.from(replacement), at);
  return bytes;
}

const dataOf = (bytes) => readDebugData(readCodeObject(bytes));
const withSection = (bytes, name, part) =>
  writeCodeObject(readCodeObject(bytes), { attachments: new Map([[name, part]]) }).bytes;
const restore = (name) => (bytes, source) => withSection(bytes, name, contents(source, name));
/** `find` is given the debug data, and returns a view that starts with the byte to add to. */
const bump = (find, amount = 4) => (bytes) => {
  find(dataOf(bytes), bytes)[0] += amount;
  return bytes;
};
const at = (part, offset) => part.subarray(offset);
const lastRun = ({ lineTables }) => lineTables[0].sequences.at(-1).bytes;

const DAMAGE = [
  ["a line table left as it was", TILE, restore(".debug_line"), /line \d+:\d+ of file/],
  ["a sequence that starts a word late", TILE, bump((data) => at(lastRun(data), 3)), /line \d+:\d+ of file/],
  ["a changed file name", TILE, bump((data) => at(data.lineTables[0].header, 33), 1), /headers of the line tables/],
  [
    "rows that are all breakpoints, or none",
    TILE,
    (bytes) => {
      // The opcode that flips the flag takes the place of the one that marks the end of the prologue.
      const { bytes: program } = dataOf(bytes).lineTables[0].sequences.find(({ rows }) =>
        rows.some((row) => row.flags & 4)
      );
      program[program.indexOf(10, 11)] = 6;
      return bytes;
    },
    /the breakpoints of line/,
  ],
  [".debug_frame left as it was", CALLS, restore(".debug_frame"), /unwind rule in \.debug_frame/],
  ["an FDE that is a word short", TILE, bump((data) => at(data.ehFrame.frames[0].body, 4), -4), /rule in \.eh_frame/],
  ["another return address column", TILE, bump((data) => at(data.ehFrame.commonEntries[0].bytes, 14)), /rule in \.eh_/],
  ["a wrong search table", TILE, bump((_, bytes) => at(contents(bytes, ".eh_frame_hdr"), 16)), /does not list/],
  [
    "a search table that no program header names",
    TILE,
    (bytes) => replaceText(bytes, Buffer.from("50e57464", "hex"), "\0\0\0\0"),
    /no program header/,
  ],
  [
    "a variable in another register",
    TILE,
    bump(({ units }) => at(units[0].lists.find(({ kind }) => kind === "locations").entries[0].expression, 1), 1),
    /a location of DIE/,
  ],
  [
    "a scope that starts a word late",
    CALLS,
    bump(({ units }, bytes) => {
      const start = new Uint8Array(
        BigUint64Array.of(BigInt(units[0].lists.find(({ kind }) => kind === "ranges").entries[0].start)).buffer,
      );
      const lists = contents(bytes, ".debug_rnglists");
      return at(lists, Buffer.from(lists).indexOf(start));
    }),
    /the scope of DIE/,
  ],
  [
    "a wrong return address",
    CALLS,
    bump(({ points }, bytes) =>
      at(contents(bytes, ".debug_addr"), points.find(({ meaning }) => meaning === "return").at)
    ),
    /is not where .* went/,
  ],
  [
    "a changed attribute",
    TILE,
    bump((_, bytes) => at(contents(bytes, ".debug_info"), 13), 1),
    /more than its addresses/,
  ],
  ["changed strings", TILE, bump((_, bytes) => contents(bytes, ".debug_str")), /"\.debug_str" changed/],
  ["a lost section", TILE, (bytes) => replaceText(bytes, ".debug_str_offsets", ".gone_"), /_offsets" is lost/],
  ["a lost section of another kind", TILE, (bytes) => replaceText(bytes, ".comment", ".gone"), /"\.comment" is lost/],
  [
    "a table that is cut short",
    TILE,
    (bytes) => withSection(bytes, ".debug_line", Uint8Array.of(1)),
    /no longer be read/,
  ],
  [
    "the source's build ID",
    TILE,
    (bytes, source) => {
      const [id, old] = [bytes, source].map((file) => buildIds(file, readCodeObject(file).sections)[0]);
      id.set(old);
      return bytes;
    },
    /its build ID did not/,
  ],
];

for (const [damage, source, mutate, reason] of DAMAGE) {
  Deno.test(`verifyRewrite() rejects ${damage}`, async () => {
    for (const placement of PLACEMENTS) {
      const bytes = await rewritten(source, placement);
      assert.equal(faults(source, bytes), "");
      assert.match(
        faults(source, mutate(bytes, source)),
        new RegExp(`^stale-debug-data.*${reason.source}`, "m"),
        placement,
      );
    }
  });
}

Deno.test("verifyRewrite() rejects code that moves in spite of debug data that cannot follow", async () => {
  const linked = (bytes) => withSection(bytes, ".gnu_debuglink", new Uint8Array(8));
  assert.match(faults(linked(CALLS), linked(await rewritten(CALLS, "relocate"))), /a function moved, though/);
  const bare = fixture("kernels/lds.O2");
  assert.match(faults(linked(bare), linked(await rewritten(bare, "trampoline"))), /lies where other code was/);
  assert.equal(faults(linked(bare), await rewritten(linked(bare), "trampoline")), "");
});

Deno.test("verifyRewrite() rejects a rewrite that loses an appended payload", async () => {
  const source = new Uint8Array([...TILE, 1, 2, 3]);
  const bytes = await rewritten(source, "relocate");
  assert.equal(faults(source, bytes), "");
  assert.match(faults(source, bytes.subarray(0, -3)), /^changed-data.*appended/);
});

llvmTest("verifyRewrite() rejects link records that no longer hold", async () => {
  const source = assembled(assembly(), [], ["--emit-relocs"]);
  const bytes = await rewritten(source, "trampoline");
  contents(bytes, ".symtab")[24 + 5] ^= 2;
  assert.match(faults(source, bytes), /the symbols that link records name changed/);

  const moved = source.slice();
  const { entry } = readCodeObject(source).kernels[0];
  const output = await rewritten(source, "trampoline");
  for (const file of [moved, output]) contents(file, ".rela.text").set([entry & 0xff, entry >> 8]);
  assert.match(faults(moved, output), /code with a link record changed/);
});

Deno.test("a rewrite by release 0.1 is held to what that promised, and today's to more", () => {
  for (const placement of ["relocated", "trampoline"]) {
    const old = fixture(`released/0.1/debug.${placement}`);
    assert.equal(faults(TILE, old), "");
    const provenance = provenanceOf(readCodeObject(old));
    assert.equal(provenance.keepsDebugData, false);
    // Today's writer has no way to claim less.
    const found = faults(TILE, withSection(old, PROVENANCE_SECTION, encodeProvenance(provenance)));
    assert.match(found, /its build ID did not/);
    assert.match(found, placement === "relocated" ? /"\.debug_line" is lost/ : /line \d+:\d+ of file/);
  }
  const kept = withSection(fixture("released/0.1/debug.relocated"), ".debug_line", contents(TILE, ".debug_line"));
  assert.match(faults(TILE, kept), /describes code that has moved/);
  assert.match(
    faults(TILE, withSection(fixture("released/0.1/debug.trampoline"), ".debug_str", Uint8Array.of(0))),
    /changed/,
  );
});
