import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { targetFor } from "../../lib/target/targets.ts";
import { rewrite } from "../../mod.ts";
import { buildProgram } from "../support/program.ts";

const machine = { processor: "gfx1201", waveSize: 32 };
const recipe = {
  version: 1,
  processor: "gfx1201",
  passes: "p",
  define: { p: { match: "s_sleep", before: "s_nop 0" } },
};

async function refusalOf(text, choices = {}) {
  const { refusals: [{ code, reason }] } = await rewrite(buildProgram(text, {}, machine), { recipe, ...choices });
  return `${code}: ${reason}`;
}

Deno.test("a refusal names the kind of instruction that the tables leave out", async () => {
  // What llvm-mc gives for image_load, image_sample, export, v_interp_p10_f32 and ds_param_load.
  for (
    const [words, reason] of [
      ["0xd0400000 0 0", /gfx1201's image instructions/],
      ["0xe446c000 0x04000000 0", /gfx1201's image instructions/],
      ["0xf800000f 0", /gfx1201's exports/],
      ["0xcd000000 0x040e0501", /gfx1201's interpolation/],
      ["0xce000001", /gfx1201's LDS parameter/],
      ["0xffffffff", /^undecodable-word: .* no gfx1201 instruction/],
    ]
  ) assert.match(await refusalOf(`.words ${words}\ns_endpgm`), reason);
});

Deno.test("a refusal names SCC where a far jump would destroy it", async () => {
  const moves = ".repeat 12, v_mov_b32 v2, 1";
  const text = `.bss 1000000\n${moves}\ns_sleep 1\n${moves}\nagain:\ns_cbranch_scc1 again\ns_endpgm`;
  assert.match(
    await refusalOf(text, { placement: "trampoline", farJump: "set-pc" }),
    /^no-scratch-sgpr: .* or scc, which a far jump destroys, is live/,
  );
});

Deno.test("an object with both wave sizes is an error that says what to do", () => {
  const [narrow, wide] = [32, 64].map((waveSize) =>
    readCodeObject(buildProgram("s_endpgm", {}, { ...machine, waveSize }))
  );
  assert.throws(
    () => targetFor({ ...narrow, kernels: [...narrow.kernels, ...wide.kernels] }),
    /wave64, and k is wave32\. Link the kernels of each wave size into an object of their own/,
  );
});
