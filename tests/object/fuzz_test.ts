import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { writeCodeObject } from "../../lib/object/write.ts";
import { buildObject } from "../../lib/object/build.ts";
import { fuzz } from "./mutate.ts";
import { moveSection, SAMPLE } from "./support.ts";

/** Uses every part of the writer, where the object allows it. */
function rewrite(object) {
  const [section] = object.codeSections;
  const canMove = section && object.kernels.every((kernel) => (kernel.entry - section.address) % 256 === 0);
  return writeCodeObject(object, {
    ...(canMove ? moveSection(object) : {}),
    kernels: new Map(object.kernels.map((kernel) => [kernel, { vgprCount: 256, scratchBytes: 70000 }])),
    revision: "A0",
    processor: "gfx1250-strict",
    attachments: new Map([[".notebook", new Uint8Array(9)]]),
  }).bytes;
}

Deno.test("readCodeObject() turns damaged input into an InputError, or an object that can be rewritten", async () => {
  const seeds = [buildObject({ ...SAMPLE, applyRelocations: true }), buildObject({ ...SAMPLE, stripped: true })];
  seeds.push(rewrite(readCodeObject(seeds[0])));
  const { accepted, rejected } = await fuzz(seeds, 6000, (bytes) => {
    const object = readCodeObject(bytes);
    const output = rewrite(object);
    assert.ok(output.length < 2 ** 17);
    try {
      assert.deepEqual(readCodeObject(output).kernels.map((k) => k.name), object.kernels.map((k) => k.name));
    } catch (cause) {
      throw new Error("The output does not read back", { cause });
    }
  });
  assert.ok(accepted > 600 && rejected > 600, `${accepted} accepted, ${rejected} rejected`);
});
