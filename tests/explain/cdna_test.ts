/** The debugging tools and scripts on CDNA code. */

import assert from "node:assert/strict";
import { buildObject } from "../../lib/object/build.ts";
import { bisect, liveness, open, PROCESSORS, rewrite } from "../../mod.ts";
import { resultOf } from "../support/crowded.ts";
import { cdnaMachine, epilogue, FULL, KERNEL_DEFAULTS, prologue } from "../support/crowded_cdna.ts";
import { buildProgram } from "../support/program.ts";
import { withFiles } from "./support.ts";

const build = (text) => buildProgram(text, KERNEL_DEFAULTS, cdnaMachine());
const recipeOf = (p) => ({ version: 1, processor: "gfx942", passes: "p", define: { p } });
const PARKING = recipeOf({ match: "s_sleep", scratch: { t: "vgpr" }, after: "v_mov_b32 $t, 1" });
const SOURCE = build(`${prologue(FULL)}\ns_sleep 1\nv_accvgpr_write_b32 a5, 1\n${epilogue(FULL)}`);

Deno.test("explain, diff, disasm, inspect and verify show a VGPR that is parked in an AGPR", async () => {
  const files = {
    "old.co": SOURCE,
    "new.co": (await rewrite(SOURCE, { recipe: PARKING })).bytes,
    "r.json": JSON.stringify(PARKING),
  };
  const output = async (...args) => {
    const { code, stdout, stderr } = await withFiles(files, ...args);
    assert.equal(code, 0, stderr);
    return stdout;
  };
  const forecast = await output("explain", "@old.co", "--recipe", "@r.json");
  assert.match(forecast, /v0.*kept in other registers meanwhile/);
  assert.match(forecast, /a5[^]*overwritten.*v_accvgpr_write_b32 a5, 1/);
  assert.match(await output("diff", "@old.co", "@new.co"), /\+.*v_accvgpr_write_b32 a5, v0/);
  const listing = await output("disasm", "@new.co");
  assert.match(listing, /v_accvgpr_read_b32 v0, a5/);
  assert.ok(listing.split("\n").filter((line) => line.includes("0xffffffff")).length < 4, "fill is summed up");
  assert.match(await output("inspect", "@new.co"), /gfx942/);
  assert.match(await output("verify", "@old.co", "@new.co", "--recipe", "@r.json"), /passed/);
});

Deno.test("bisect finds the site that breaks a CDNA kernel", async () => {
  const source = build(
    `${prologue(FULL)}\ns_sleep 1\nv_accvgpr_write_b32 a5, 1\ns_sleep 2\nv_mov_b32 v9, 0\n${epilogue(FULL)}`,
  );
  const bad = recipeOf({ match: "s_sleep", after: "v_accvgpr_write_b32 a5, 0", changes: "a5" });
  const test = (bytes) => resultOf(bytes).join() === resultOf(source).join() ? "pass" : "fail";
  const { sites } = await bisect(source, { good: { version: 1, processor: "gfx942" }, bad, test });
  assert.deepEqual(sites.map(({ instruction }) => instruction), ["s_sleep 2"]);
});

Deno.test("scripts see AGPRs, under both their names where the code uses both", async () => {
  const firstOf = async (rest) => {
    const { kernels: [kernel] } = await open(
      build(`.kernel k vgprs=16 accum=8\nds_read_b64 a[2:3], v1\n${rest}\ns_endpgm`),
    );
    return [...kernel.instructions()][0];
  };
  const plain = await firstOf("v_accvgpr_read_b32 v0, a3\ns_mov_b32 s0, flat_scratch_lo");
  assert.deepEqual([plain.operands.vdst.kind, plain.operands.vdst.registers], ["agpr", ["a2", "a3"]]);
  assert.deepEqual(["a2", "v2", "v10"].map((name) => plain.writes(name)), [true, false, false]);
  assert.deepEqual(["a2", "a3"].map((name) => plain.isLiveAfter(name)), [false, true]);
  assert.ok(liveness(plain).after.includes("flat_scratch_lo"));
  assert.equal(liveness(plain).deadPairs.at(-1), 100);
  const aliased = await firstOf("v_mov_b32 v0, v10");
  assert.deepEqual([aliased.writes("v10"), aliased.isLiveAfter("a2"), aliased.isLiveAfter("a3")], [true, true, false]);
});

Deno.test("every command says in one way that it does not support a processor, and lists those that it does", async () => {
  const objectOf = (...code) =>
    buildObject({ processor: "gfx1100", code: [...code, 0xbfb00000], kernels: [{ name: "k" }] });
  const files = { "a.co": objectOf(), "b.co": objectOf(0xbf800000) };
  const message = `unsupported processor "gfx1100"; hotswap works on ${PROCESSORS.join(", ")}`;
  for (
    const args of [
      ["rewrite", "@a.co", "--dry-run"],
      ["check", "@a.co"],
      ["disasm", "@a.co"],
      ["explain", "@a.co"],
      ["exec", "@a.co", "--groups", "1", "--group-size", "1"],
      ["diff", "@a.co", "@b.co"],
      ["verify", "@a.co", "@b.co"],
      ["raise", "@a.co"],
    ]
  ) {
    const { code, stderr } = await withFiles(files, ...args);
    assert.equal(code, 2, args[0]);
    const expected = args[0] === "raise" ? `unsupported processor "gfx1100"; the raiser works on gfx1250` : message;
    assert.ok(stderr.includes(expected), `${args[0]}: ${stderr}`);
  }
});
