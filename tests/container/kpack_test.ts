import assert from "node:assert/strict";
import zlib from "node:zlib";
import { decode } from "@msgpack/msgpack";
import { openContainer } from "../../lib/container/container.ts";
import { assertSameBytes, makeKpack, noisyObject } from "./support.ts";

const [small, large, other] = [noisyObject(10), noisyObject(20000), noisyObject(20, "gfx942")];
const strict = noisyObject(10, "gfx1250-strict");
const SCHEMES = ["none", "zstd-per-kernel"];
const ENTRIES = [["lib/a.so#0", "gfx1250", small], ["lib/a.so#0", "gfx942", other], ["lib/b.so#0", "gfx1250", small]];

/** Finds a code object the way the runtime does. */
function unpack(bytes) {
  const view = new DataView(bytes.buffer, bytes.byteOffset);
  const toc = decode(bytes.subarray(Number(view.getBigUint64(8, true))));
  const stored = (toc.blobs ?? []).map(({ offset, size }) => bytes.subarray(offset, offset + size));
  if (toc.compression_scheme !== "none") {
    let at = toc.zstd_offset + 4;
    for (let left = view.getUint32(toc.zstd_offset, true); left > 0; left--) {
      const end = at + 4 + view.getUint32(at, true);
      stored.push(zlib.zstdDecompressSync(bytes.subarray(at + 4, end)));
      at = end;
    }
    assert.equal(at, toc.zstd_offset + toc.zstd_size);
  }
  const find = (binary, architecture) => {
    assert.ok(toc.gfx_arches.includes(architecture));
    const entry = toc.toc[binary][architecture];
    assert.equal(stored[entry.ordinal].length, entry.original_size);
    return stored[entry.ordinal];
  };
  return { toc, find };
}

for (const scheme of SCHEMES) {
  Deno.test(`rebuild() replaces a kpack member, and keeps the rest (${scheme})`, async () => {
    const extra = { tool: ["x", 1.5, null] };
    const container = await openContainer(makeKpack(ENTRIES, scheme, (toc) => toc.extra = extra));
    assert.deepEqual(container.members.map((member) => member.path), ENTRIES.map(([a, b]) => `${a}/${b}`));
    container.members.forEach((member, index) => assertSameBytes(member.read(), ENTRIES[index][2]));
    const { toc, find } = unpack(container.rebuild(new Map([["lib/a.so#0/gfx1250", large]])).bytes);
    assertSameBytes(find("lib/a.so#0", "gfx1250"), large);
    assertSameBytes(find("lib/a.so#0", "gfx942"), other);
    assertSameBytes(find("lib/b.so#0", "gfx1250"), small);
    assert.deepEqual(toc.extra, extra);
  });

  Deno.test(`rebuild() renames kpack keys and the list of architectures (${scheme})`, async () => {
    const container = await openContainer(makeKpack(ENTRIES, scheme));
    const all = container.rebuild({ get: (path) => path.endsWith("gfx1250") ? strict : undefined });
    assert.deepEqual(unpack(all.bytes).toc.gfx_arches, ["gfx1250-strict", "gfx942"]);
    assertSameBytes(unpack(all.bytes).find("lib/b.so#0", "gfx1250-strict"), strict);
    assert.match(all.notices[0], /gfx1250-strict in the file's name/);
    const one = unpack(container.rebuild(new Map([["lib/a.so#0/gfx1250", strict]])).bytes);
    assertSameBytes(one.find("lib/a.so#0", "gfx1250-strict"), strict);
    assertSameBytes(one.find("lib/b.so#0", "gfx1250"), small);
  });

  Deno.test(`rebuild() serves every entry that shares an ordinal (${scheme})`, async () => {
    const container = await openContainer(
      makeKpack(ENTRIES, scheme, ({ toc }) => toc["lib/b.so#0"].gfx1250.ordinal = 0),
    );
    assert.equal(container.members.length, 2);
    const { find } = unpack(container.rebuild(new Map([["lib/a.so#0/gfx1250", large]])).bytes);
    assertSameBytes(find("lib/b.so#0", "gfx1250"), large);
  });
}

Deno.test("openContainer() keeps kpack paths inside a folder", async () => {
  const { members } = await openContainer(makeKpack([["/../a/./b", "../x", small]], "none"));
  assert.equal(members[0].path, "_./a/_/b/.._x");
});

Deno.test("openContainer() names what is wrong with a kpack archive", async () => {
  const first = ({ toc }) => toc["lib/a.so#0"].gfx1250;
  for (
    const [scheme, edit, message] of [
      ["none", (toc) => toc.compression_scheme = "brotli", /scheme "brotli" is not supported/],
      ["none", (toc) => toc.blobs[2].size++, /outside the blob area/],
      ["none", (toc) => toc.blobs[0].size++, /blobs overlap/],
      ["none", (toc) => first(toc).ordinal = 3, /ordinal 3, which is missing/],
      ["none", (toc) => toc.toc = [], /toc is not a map/],
      [SCHEMES[1], (toc) => toc.zstd_size--, /run past zstd_size/],
      [SCHEMES[1], (toc) => first(toc).original_size = 2 ** 31, /may expand to at most/],
    ]
  ) await assert.rejects(openContainer(makeKpack(ENTRIES, scheme, edit)), { name: "InputError", message });
  await assert.rejects(openContainer(makeKpack(ENTRIES, "none").subarray(0, -1)), /ends in the middle of a value/);
  const wrongSize = await openContainer(makeKpack(ENTRIES, SCHEMES[1], (toc) => first(toc).original_size++));
  assert.throws(() => wrongSize.members[0].read(), { name: "InputError", message: /but declares/ });
});
