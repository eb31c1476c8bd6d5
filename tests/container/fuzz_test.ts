import assert from "node:assert/strict";
import { openContainer } from "../../lib/container/container.ts";
import { sniffProcessor } from "../../lib/object/read.ts";
import { compareContainers } from "../../lib/verify/container.ts";
import { fuzz } from "../object/mutate.ts";
import { assertSameBytes, compressBundle, fixture, GFX1250, GFX942, makeBundle, makeKpack } from "./support.ts";
import { noisyObject } from "./support.ts";

Deno.test("openContainer() and rebuild() turn damaged input into a sound container or an InputError", async () => {
  const [small, strict] = [noisyObject(4).subarray(0, 100), noisyObject(1500, "gfx1250-strict")];
  const bundle = makeBundle([[GFX1250, small], [GFX942, small]], 8);
  const entries = [["a#0", "gfx1250", small], ["a#0", "gfx942", small]];
  const seeds = [
    ...[bundle, compressBundle(bundle, 1, "zlib"), compressBundle(bundle, 1, "zstd"), fixture("first.ccob")],
    ...[fixture("libboth.so"), makeKpack(entries, "none"), makeKpack(entries, "zstd-per-kernel")],
  ];
  const { accepted, rejected } = await fuzz(seeds, 3000, async (bytes) => {
    const container = await openContainer(bytes);
    const expected = container.members.map((member, index) => index === 0 ? strict : member.read());
    const rebuilt = container.rebuild(new Map([[container.members[0]?.path, strict]])).bytes;
    assert.ok(rebuilt.length < 2 ** 27);
    const { members } = await openContainer(rebuilt).catch((error) => assert.fail(error.message));
    assert.equal(members.length, expected.length);
    members.forEach((member, index) => assertSameBytes(member.read(), expected[index]));
    const isRewrite = members.length > 0 && sniffProcessor(container.members[0].read()) === "gfx1250";
    if (isRewrite) assert.deepEqual(await compareContainers(bytes, rebuilt), []);
  });
  assert.ok(accepted > 300 && rejected > 300, `${accepted} accepted, ${rejected} rejected`);
});
