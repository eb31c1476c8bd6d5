import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { openContainer } from "../../lib/container/container.ts";
import { readElfTables } from "../../lib/object/elf.ts";
import { compareContainers } from "../../lib/verify/container.ts";
import { compressBundle, fixture, GFX1250, HOST, integer, join, makeBundle } from "../container/support.ts";
import { makeKpack, noisyObject } from "../container/support.ts";

const GFX906 = "hipv4-amdgcn-amd-amdhsa--gfx906";
const [source, rewritten, other] = [noisyObject(10), noisyObject(3000), noisyObject(20, "gfx906")];
const strict = noisyObject(10, "gfx1250-strict");
const STRICT = `${GFX1250}-strict`;

const messages = async (old, now) => (await compareContainers(old, now)).map(({ message }) => message).join("\n");
const bundleOf = (object, id = GFX1250, second = other) => makeBundle([[HOST, []], [id, object], [GFX906, second]]);

Deno.test("compareContainers() accepts a bundle in which only gfx1250 code changed", async () => {
  for (const wrap of [(bundle) => bundle, (bundle) => compressBundle(bundle, 2, "zlib")]) {
    for (const bundle of [bundleOf(source), bundleOf(rewritten), bundleOf(strict, STRICT)]) {
      assert.equal(await messages(wrap(bundleOf(source)), wrap(bundle)), "");
    }
  }
});

Deno.test("compareContainers() names each other change to a bundle", async () => {
  const good = bundleOf(rewritten);
  for (
    const [bundle, message] of [
      [bundleOf(rewritten, GFX1250.replace("1250", "1201")), /has the ID ".*gfx1201", and should have ".*gfx1250"/],
      [bundleOf(rewritten, STRICT), /should have ".*gfx1250"/],
      [bundleOf(source, STRICT), /should have ".*gfx1250"/],
      [bundleOf(strict), /should have ".*gfx1250-strict"/],
      [bundleOf(other), /was code for gfx1250, and is code for gfx906/],
      [bundleOf([]), /no longer a code object/],
      [bundleOf(rewritten, GFX1250, noisyObject(21, "gfx906")), /gfx906" changed/],
      [makeBundle([[HOST, []], [GFX906, other], [GFX1250, rewritten]]), /has the ID/],
      [makeBundle([[GFX1250, rewritten], [GFX906, other]]), /had 3 entries, and has 2/],
      [makeBundle([[HOST, []], [GFX1250, rewritten], [GFX906, other]], 8), /less aligned/],
      [good.with(2000, 1), /data outside its entries/],
      [join(good, good), /Bundle 1 is new/],
      [good.subarray(0, -1), /cannot be read\. Truncated bundle/],
      [compressBundle(good, 3, "zstd"), /was an offload bundle, and is a compressed/],
    ]
  ) assert.match(await messages(bundleOf(source), bundle), message);
  assert.match(await messages(join(good, good), good), /Bundle 1 is missing/);
  const both = (first, id) => makeBundle([[id, first], [STRICT, strict]]);
  assert.match(await messages(both(source, GFX1250), both(strict, STRICT)), /took another entry's ID/);
});

Deno.test("compareContainers() holds a compressed bundle to its version, method and hash", async () => {
  const [old, good] = [compressBundle(bundleOf(source), 3, "zstd"), compressBundle(bundleOf(rewritten), 3, "zstd")];
  assert.match(await messages(old, compressBundle(bundleOf(rewritten), 2, "zstd")), /and is .* in version 2/);
  assert.match(await messages(old, compressBundle(bundleOf(rewritten), 3, "zlib")), /and is compressed with zlib/);
  assert.match(await messages(old, good.with(24, good[24] ^ 1)), /do not match its hash/);
  await assert.rejects(compareContainers(old.with(24, old[24] ^ 1), good), { name: "InputError" });
});

for (const scheme of ["none", "zstd-per-kernel"]) {
  const kpackOf = (object, { key = "gfx1250", second = other, edit = () => {} } = {}) =>
    makeKpack([["a#0", key, object], ["a#0", "gfx906", second], ["b#0", "gfx1250", source]], scheme, (toc) => {
      toc.extra = { tool: ["x", 1.5] };
      edit(toc);
    });

  Deno.test(`compareContainers() holds a kpack archive to its keys, tables and other members (${scheme})`, async () => {
    const old = kpackOf(source);
    const listing = (...names) => (toc) => toc.gfx_arches = names;
    const key = "gfx1250-strict";
    assert.equal(await messages(old, kpackOf(rewritten)), "");
    assert.equal(await messages(old, kpackOf(strict, { key, edit: listing("gfx1250", key, "gfx906") })), "");
    const edited = (edit) => kpackOf(rewritten, { edit });
    for (
      const [archive, message] of [
        [kpackOf(strict), /wrong at "toc\/a#0\/gfx1250-strict"/],
        [kpackOf(rewritten, { key }), /wrong at "toc\/a#0\/gfx1250"/],
        [kpackOf(strict, { key, edit: listing("gfx1250", "gfx906") }), /wrong at "gfx_arches/],
        [kpackOf(strict, { key, edit: listing(key, "gfx906") }), /wrong at "gfx_arches/],
        [kpackOf(rewritten, { second: noisyObject(21, "gfx906") }), /"a#0\/gfx906" changed/],
        [edited((toc) => toc.extra.tool[1] = 2), /wrong at "extra\/tool\/1"/],
        [edited((toc) => delete toc.group_name), /wrong at "group_name"/],
        [edited(({ toc }) => toc["b#0"].gfx1250.ordinal = 1), /wrong at "toc\/b#0\/gfx1250\/ordinal"/],
        [edited(({ toc }) => toc["a#0"].gfx1250.original_size = source.length), /original_size|it declares/],
        [kpackOf(rewritten).with(30, 1), /header, padding or trailing data/],
        [join(kpackOf(rewritten), "more"), /header, padding or trailing data/],
        [makeKpack([["a#0", "gfx1250", rewritten]], scheme), /stored 3 members, and stores 1/],
      ]
    ) assert.match(await messages(old, archive), message);
  });
}

const LIBRARY = join(fixture("libboth.so"), "PAYLOAD");
const sectionOf = (bytes, name) => readElfTables(bytes).sections.find((section) => section.name === name);

async function rebuiltLibrary(object) {
  const container = await openContainer(LIBRARY);
  return container.rebuild(new Map([[container.members[0].path, object]])).bytes;
}

Deno.test("compareContainers() names what was damaged in a host file", async () => {
  const grown = await rebuiltLibrary(rewritten);
  assert.equal(await messages(LIBRARY, grown), "");
  const changed = (at, bytes) => join(grown.subarray(0, at), bytes, grown.subarray(at + bytes.length));
  const restored = (name) => {
    const { offset, size } = sectionOf(LIBRARY, name);
    return changed(offset, LIBRARY.subarray(offset, offset + size));
  };
  const text = sectionOf(grown, ".text");
  const fatBinary = sectionOf(grown, ".hip_fatbin");
  const load = 64 + 56 * readElfTables(grown).segments.findLastIndex(({ type }) => type === 1);
  const addend = Buffer.from(grown).indexOf(integer(8, fatBinary.address), sectionOf(grown, ".rela.dyn").offset);
  for (
    const [bytes, message] of [
      [changed(text.offset, new Uint8Array(text.size)), /section "\.text" is wrong/],
      [restored(".rela.dyn"), /section "\.rela\.dyn" is wrong/],
      [changed(addend, integer(8, fatBinary.address + 4096)), /section "\.rela\.dyn" is wrong/],
      [restored(".dynamic"), /section "\.dynamic" is wrong/],
      [restored(".hip_fatbin"), /data outside its sections/],
      [changed(load, integer(4, 0)), /"\.hip_fatbin" is not loaded at its address/],
      [changed(load + 4, integer(4, 7)), /new program header of type 0x1/],
      [changed(24, [1]), /file header changed/],
      [changed(Buffer.from(grown).indexOf("--gfx1250", fatBinary.offset), join("--gfx1201")), /has the ID/],
      [grown.subarray(0, -7), /had 7 bytes appended to it, and has 0/],
      [changed(grown.length - 1, [0]), /appended data is wrong/],
    ]
  ) assert.match(await messages(LIBRARY, bytes), message);
});

Deno.test("compareContainers() sees a change to any byte of a host file outside its bundles", async () => {
  for (const object of [source, rewritten]) {
    const bytes = await rebuiltLibrary(object);
    assert.equal(await messages(LIBRARY, bytes), "");
    const { offset, size } = sectionOf(bytes, ".hip_fatbin");
    const missed = [];
    // The headers are tried byte by byte, and the rest at a stride that reaches every column of its tables.
    for (let at = 0; at < bytes.length; at += at < 700 ? 1 : 13) {
      if (at >= offset && at < offset + size) continue;
      if (await messages(LIBRARY, bytes.with(at, bytes[at] ^ 1)) === "") missed.push(at);
    }
    assert.deepEqual(missed, []);
  }
});

Deno.test("compareContainers() lets gfx1201 code change, but not its processor", async () => {
  const bundle = (size, processor) => bundleOf(noisyObject(size, processor), GFX1250.replace("1250", "1201"));
  const old = bundle(10, "gfx1201");
  assert.equal(await messages(old, bundle(3000, "gfx1201")), "");
  for (const processor of ["gfx1200", "gfx1250-strict"]) {
    assert.match(await messages(old, bundle(10, processor)), /was code for gfx1201, and is code for/);
  }
});
