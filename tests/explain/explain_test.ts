import assert from "node:assert/strict";
import fc from "fast-check";
import { scalarLiveness } from "../../lib/analysis/liveness.ts";
import { Changes } from "../../lib/explain/changes.ts";
import { CodeView } from "../../lib/explain/code_view.ts";
import { fateOf } from "../../lib/explain/fate.ts";
import { listCode } from "../../lib/explain/listing.ts";
import { locate } from "../../lib/explain/locate.ts";
import { provenanceOf } from "../../lib/object/provenance.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { hex } from "../../lib/support/text.ts";
import { repositoryPath } from "../support/cli.ts";
import { HANG } from "../support/hang.ts";
import { assembleProgram, buildProgram } from "../support/program.ts";
import { withFiles } from "./support.ts";

const { culprit, first, end, rewrites_top: rewritesTop } = HANG.labels;
const SET_PC = uniformPlan(undefined, { placement: "trampoline", farJump: "set-pc" });
const RECIPE = `version: 1
extends: gfx1250-b0-to-a0
rules:
  - kernels: { name: spin }
    placement: trampoline
  - kernels: { name: bystander }
    skip: [ds-2addr]
`;

Deno.test("explain names the rule, the pass, the placement, and why the borrowed pair is dead", async () => {
  const files = { k: HANG.bytes, "r.yaml": RECIPE };
  const { code, stdout } = await withFiles(
    files,
    "explain",
    "@k",
    "--recipe=@r.yaml",
    "--far-jump=set-pc",
    `--at=${culprit}`,
  );
  assert.equal(code, 0);
  assert.ok(stdout.includes(`spin ${hex(culprit)}: ds-2addr, in a trampoline, by set-PC\n`));
  assert.ok(!stdout.includes(hex(first)));
  assert.match(
    stdout,
    /turned on by built-in gfx1250-b0-to-a0; placement trampoline \(r\.yaml:4:\d+\), far-jump set-pc \(command line\)/,
  );
  assert.ok(
    stdout.endsWith(`  borrows s[104:105] for the jump in and for the jump back: dead here
    s105 is overwritten at ${hex(rewritesTop)}: s_mov_b32 s105, 0
    s104 is unread when the wave ends at ${hex(end)}: s_endpgm
`),
    stdout,
  );
  const skipped = await withFiles(files, "explain", "@k", "--recipe=@r.yaml", "--kernel=bystander");
  assert.match(skipped.stdout, /not fit for A0[^]*bystander 0x\w+: ds-2addr is not fixed: skipped by r\.yaml:6/);
});

Deno.test("explain gives the grounds for scratch registers", async () => {
  const kernel = (sgprs, more = "") =>
    buildProgram(`.kernel k sgprs=${sgprs}\n${more}\n.repeat 2, tensor_load_to_lds s[12:15], s[24:31]\ns_endpgm`);
  assert.match(
    (await withFiles({ k: kernel(40) }, "explain", "@k")).stdout,
    /borrows s40 as scratch: above every register/,
  );
  assert.match(
    (await withFiles({ k: kernel(108) }, "explain", "@k")).stdout,
    /borrows s105 as scratch: named by no instruction/,
  );
});

Deno.test("explain says of a spilled VGPR that it is restored", async () => {
  // A return may show any register to the caller, and the function has no kernel whose count could grow.
  const source = buildProgram(
    "s_endpgm\n.function f\nds_load_addtid_b32 v1\nds_store_addtid_b32 v1\ns_set_pc_i64 s[30:31]",
  );
  const { bytes } = await rewriteObject(source);
  const rewritten = readCodeObject(bytes);
  const changes = [...new Changes(new CodeView(rewritten), provenanceOf(rewritten)).all()];
  const spill = changes.flatMap(({ body }) => body).find(({ text }) => text.startsWith("scratch_store"));
  const { stdout } = await withFiles({ k: bytes }, "explain", "@k", `--at=${spill.address}`);
  assert.match(stdout, /v\d+ is saved first, and restored/);
  assert.doesNotMatch(stdout, /v\d+ (reaches other code|is READ)/);
});

Deno.test("explain says why a site is refused, down to the read that is in the way", async () => {
  const { bytes, labels } = assembleProgram(
    "s_nop 0\ns_barrier_signal_isfirst -3\ns_nop 0\nread:\ns_cselect_b32 s2, 1, 0\ns_endpgm",
  );
  const { code, stdout } = await withFiles({ k: bytes }, "explain", "@k", `--at=${labels.k}`);
  assert.equal(code, 0);
  assert.match(stdout, /refuses the object[^]*refused \(scc-live\)[^]*why: .*\n.*\n {2}try: /);
  assert.ok(stdout.includes(`scc is READ at ${hex(labels.read)}: s_cselect_b32 s2, 1, 0`));
  const undecodable = await withFiles({ k: buildProgram(".long 0xffffffff") }, "explain", "@k", `--at=${labels.k}`);
  assert.match(undecodable.stdout, /refused \(undecodable-word\)/);
});

Deno.test("fateOf() finds a read exactly where the engine's liveness has the register live", () => {
  const view = new CodeView(readCodeObject(Deno.readFileSync(repositoryPath("fixtures/kernels/control.O2.co"))));
  const outcomes = new Set();
  fc.assert(
    fc.property(fc.nat(view.program.length - 1), fc.nat(15), (index, register) => {
      const ends = fateOf(view, [register], view.program.addressOf(index));
      const isSeen = ends.some(({ kind }) => kind === "read" || kind === "leaves");
      outcomes.add(isSeen);
      assert.equal(isSeen, scalarLiveness(view.program).isLiveAfter(index, register));
    }),
    { seed: 3, numRuns: 1000 },
  );
  assert.equal(outcomes.size, 2);
});

Deno.test("locate() leads from every new instruction to the source's, without the source", async () => {
  const source = Deno.readFileSync(repositoryPath("fixtures/kernels/lds.O2.co"));
  const original = new CodeView(readCodeObject(source));
  const kinds = new Set();
  for (const plan of [uniformPlan(), SET_PC]) {
    const view = new CodeView(readCodeObject((await rewriteObject(source, plan)).bytes));
    const changes = new Changes(view, provenanceOf(view.object));
    for (
      const { address } of [...listCode(view, { kernel: "reduce_sum" })].filter(({ kind }) => kind === "instruction")
    ) {
      const { origin, original: text, kernel } = locate(changes, address);
      const unlabelled = (line) => line.replace(/\.L\w+$/, "");
      assert.deepEqual([kernel, unlabelled(text)], ["reduce_sum", unlabelled(original.lineAt(origin.source).text)]);
      kinds.add(origin.kind);
    }
  }
  assert.deepEqual([...kinds].sort(), ["added", "original", "route"]);
});

Deno.test("explain --at --load-base takes a PC that no double can hold", async () => {
  const { bytes } = await rewriteObject(HANG.bytes, SET_PC);
  const base = 0xfff8_0000_ffff_f100n;
  const at = async (address, ...more) =>
    await withFiles(
      { k: bytes },
      "explain",
      "@k",
      `--at=${hex(base + BigInt(address))}`,
      `--load-base=${hex(base)}`,
      ...more,
    );
  const { body, exits } = (await at(culprit, "--json")).json[0].change;
  const added = body.find(({ origin }) => origin.kind === "added");
  const original = `the source's ${hex(culprit)}: ds_load_2addr_b32 v[2:3], v1 offset1:1\n`;

  const { stdout } = await at(added.address);
  assert.ok(
    stdout.startsWith(
      `${hex(added.address)} in spin: ds_load_b32 v2, v1\nThe pass ds-2addr put it there, for ${original}`,
    ),
  );
  assert.match(stdout, /\n=>\+ .*ds_load_b32 v2, v1\n/);
  assert.ok((await at(culprit)).stdout.includes(`part of a route that hotswap added, on the way to ${original}`));
  assert.match(
    (await at(exits[0].at(-1).address)).stdout,
    /s_set_pc_i64.*\n.*on the way to the source's 0x\w+: v_add_nc_u32/,
  );
  assert.match((await at(body.at(-1).address)).stdout, /own instruction, moved from 0x/);
  assert.match((await at(end)).stdout, /at its old address[^]*s_mov_b32 s105, 0\n=> .*s_endpgm/);
  assert.match((await at(added.address + 4)).stdout, /4 bytes into it/);
});

Deno.test("explain --at knows fill, and says what is wrong with other addresses", async () => {
  const files = { old: HANG.bytes, new: (await rewriteObject(HANG.bytes)).bytes };
  const explained = async (address) => (await withFiles(files, "explain", "@new", `--at=${address}`)).stdout;
  assert.match(await explained(readCodeObject(files.new).codeSections[0].address), /s_code_end\nThis is fill/);
  assert.match(await explained(culprit), /v_illegal\nThis is fill/, "the loader zeroes what the file leaves out");
  const { descriptor } = readCodeObject(HANG.bytes).kernels[0];
  for (
    const [args, message] of [
      [["@new", "--at=0x7f0000001400"], /outside the object.*load base/],
      [["@new", "--at=0x10", "--load-base=0x20"], /outside the object, which spans 0x20 to/],
      [["@new", `--at=${descriptor.address}`], /is not code: .* is in \.rodata/],
      [["@new", "--at=1a40"], /such as 0x/],
      [["@new", "--at=0x10000000000000000"], /64-bit/],
      [["@new", "--load-base=0"], /needs --at/],
      [["@old", `--at=${HANG.labels.bystander - 4}`], /No path reaches/],
    ]
  ) {
    const { code, stderr } = await withFiles(files, "explain", ...args);
    assert.equal(code, 2);
    assert.match(stderr, message);
  }
});

Deno.test("explain survives any damage to the provenance", async () => {
  const { bytes } = await rewriteObject(
    buildProgram(".repeat 3, ds_load_2addr_b32 v[2:3], v1\ns_endpgm\n.bss 200000"),
    SET_PC,
  );
  const { offset, size } = readCodeObject(bytes).sections.find(({ name }) => name === ".hotswap.provenance");
  await fc.assert(
    fc.asyncProperty(fc.nat(59), fc.nat(255), async (back, value) => {
      for (const more of [[], ["--at=0x1400"]]) {
        const { code, stderr } = await withFiles(
          { k: bytes.with(offset + size - 1 - back, value) },
          "explain",
          "@k",
          ...more,
        );
        assert.ok(code === 0 || code === 2, stderr);
      }
    }),
    { seed: 4, numRuns: 100 },
  );
});
