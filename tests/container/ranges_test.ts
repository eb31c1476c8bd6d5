import assert from "node:assert/strict";
import { openContainer } from "../../lib/container/container.ts";
import { readByRange } from "../../lib/support/system/read.ts";
import { walk } from "../../mod.ts";
import {
  assertSameBytes,
  compressBundle,
  fixture,
  GFX1250,
  GFX942,
  inFolder,
  join,
  makeBundle,
  makeKpack,
  noisyObject,
} from "./support.ts";

const objects = [noisyObject(20_000), noisyObject(20_001, "gfx942")];
const bundle = makeBundle([[GFX1250, objects[0]], [GFX942, objects[1]]]);
const eight = (bytes) => join(...Array.from({ length: 8 }, () => join(bytes, new Uint8Array(5000))));
const entries = Array.from({ length: 16 }, (_, n) => [`lib${n}`, n % 2 ? "gfx942" : "gfx1250", objects[n % 2]]);

const FILES = {
  "plain bundles": eight(bundle),
  "compressed bundles": eight(compressBundle(bundle, 3, "zstd")),
  "compressed bundles that do not give their size": eight(compressBundle(bundle, 1, "zlib")),
  "a plain kpack archive": makeKpack(entries, "none"),
  "a compressed kpack archive": makeKpack(entries, "zstd-per-kernel"),
  "a host library": fixture("libboth.so"),
};

for (const [name, bytes] of Object.entries(FILES)) {
  Deno.test(`openContainer() reads ${name} by range, and rebuilds the same`, async () => {
    let longest = 0;
    const subarray = (start, end) => {
      const part = bytes.slice(start, end);
      longest = Math.max(longest, part.length);
      return part;
    };
    const [whole, ranged] = [await openContainer(bytes), await openContainer({ length: bytes.length, subarray })];
    assert.deepEqual(ranged.members.map(({ path }) => path), whole.members.map(({ path }) => path));
    ranged.members.forEach((member, n) => assertSameBytes(member.read(), whole.members[n].read()));
    assert.ok(longest < bytes.length / 2, `it read ${longest} of ${bytes.length} bytes at once`);
    const replacements = new Map([[whole.members.find(({ processor }) => processor === "gfx1250").path, objects[0]]]);
    replacements.set(whole.members.findLast(({ processor }) => processor === "gfx1250").path, noisyObject(30_000));
    assertSameBytes(ranged.rebuild(replacements).bytes, whole.rebuild(replacements).bytes);
  });
}

Deno.test("walk() gives each member of a large file, and an error once the file has changed", () =>
  inFolder(async (folder) => {
    const path = `${folder}/large.hipfb`;
    Deno.writeFileSync(path, join(...Array.from({ length: 14 }, () => FILES["plain bundles"])));
    const all = await Array.fromAsync(walk(path));
    assert.equal(all.length, 2 * 8 * 14);
    all.forEach(({ bytes }, n) => assertSameBytes(bytes, objects[n % 2]));

    const walking = walk(path);
    await walking.next();
    Deno.utimeSync(path, 0, 0);
    assert.match((await walking.next()).value.error.message, /large\.hipfb: it changed while it was being read/);
  }));

Deno.test("readByRange() cuts a range short at the end of the file", () =>
  inFolder((folder) => {
    Deno.writeFileSync(`${folder}/f`, Uint8Array.of(1, 2, 3));
    const file = readByRange(`${folder}/f`);
    assert.deepEqual([file.subarray(1, 9), file.subarray(5, 9)], [Uint8Array.of(2, 3), new Uint8Array()]);
  }));
