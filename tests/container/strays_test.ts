import assert from "node:assert/strict";
import zlib from "node:zlib";
import { findStrays, openContainer } from "../../lib/container/container.ts";
import { compressBundle, fixture, GFX1250, GFX942, HOST, join, makeBundle, makeKpack } from "./support.ts";
import { noisyObject } from "./support.ts";

const HEADER = "KERNELPACK0000001";
const processorsOf = (strays) => strays.map(({ processor }) => processor);

/** Each way to wrap a code object. */
const FORMS = {
  "a plain object": (object) => object,
  "a plain bundle": (object) => makeBundle([[GFX942, object]]),
  "a kpack archive": (object) => makeKpack([["a#0", "gfx942", object]], "zstd-per-kernel"),
  "a zlib stream": (object) => zlib.deflateSync(object),
  "a zstd frame": (object) => zlib.zstdCompressSync(object),
  "a gzip stream": (object) => zlib.gzipSync(object),
  "a gzip stream with a name": (object) =>
    join([0x1f, 0x8b, 8, 8, 0, 0, 0, 0, 0, 3], "k.co\0", zlib.gzipSync(object).subarray(10)),
  "a zlib stream of an object after a header": (object) => zlib.deflateSync(join(HEADER, object)),
  "a compressed bundle in a gzip stream": (object) =>
    zlib.gzipSync(compressBundle(makeBundle([[GFX942, object]]), 3, "zstd")),
};
for (const version of [1, 2, 3]) {
  for (const method of ["zlib", "zstd"]) {
    FORMS[`a ${method} bundle of version ${version}`] = (object) =>
      compressBundle(makeBundle([[GFX942, object]]), version, method);
  }
}

for (const [name, wrap] of Object.entries(FORMS)) {
  Deno.test(`the processor of ${name} is found in any file`, async () => {
    for (const [words, processor] of [[4, "gfx1250"], [60000, "gfx1250"], [4, "gfx942"]]) {
      const wrapped = wrap(noisyObject(words, processor));
      assert.deepEqual(processorsOf(await findStrays(join(HEADER, wrapped, HEADER))), [processor]);
      const { strays } = await openContainer(join(fixture("libboth.so"), wrapped));
      assert.deepEqual(processorsOf(strays), [processor]);
    }
  });
}

Deno.test("findStrays() gives the offset, and sees a header that straddles two reads", async () => {
  const bytes = new Uint8Array(2 ** 24 + 2 ** 16);
  bytes.set(noisyObject(4), 2 ** 24 - 3);
  let longest = 0;
  const subarray = (start, end) => {
    longest = Math.max(longest, end - start);
    return bytes.slice(start, end);
  };
  assert.deepEqual(await findStrays({ length: bytes.length, subarray }), [
    { offset: 2 ** 24 - 3, processor: "gfx1250", description: "a code object for gfx1250 at offset 0xfffffd" },
  ]);
  assert.ok(longest < bytes.length);
});

Deno.test("findStrays() reports what it cannot read as code for any processor", async () => {
  const bundle = compressBundle(makeBundle([[GFX942, noisyObject(4, "gfx942")]]), 3, "zlib");
  const withByte = (at, value) => bundle.with(at, value);
  const tar = zlib.gzipSync(join(new Uint8Array(257), "ustar"));
  for (const bytes of [withByte(4, 9), withByte(24, bundle[24] ^ 1), withByte(20, 1), bundle.subarray(0, 60), tar]) {
    assert.ok(processorsOf(await findStrays(join(HEADER, bytes))).includes(undefined));
  }
});

Deno.test("findStrays() passes over text, noise and compressed data of other kinds", async () => {
  const text = "CCOB and KPAK are magics, as __CLANG_OFFLOAD_BUNDLE__ is. x^2\n".repeat(50);
  const noise = noisyObject(2 ** 18).subarray(64);
  const bytes = join(text, noise, zlib.gzipSync(text), zlib.deflateSync(noise), zlib.zstdCompressSync(text));
  assert.deepEqual(await findStrays(bytes), []);
});

Deno.test("findStrays() finds one gfx1250 object after any number of others", async () => {
  const others = Array(5000).fill(noisyObject(4, "gfx942").subarray(0, 64));
  assert.equal((await findStrays(join(HEADER, ...others, noisyObject(4)))).at(-1).processor, "gfx1250");
});

Deno.test("openContainer() reports code in a bundle that is no member", async () => {
  const object = noisyObject(4);
  const bundle = makeBundle([[GFX1250, object]]);
  assert.deepEqual((await openContainer(bundle)).strays, []);
  for (const bytes of [makeBundle([[HOST, join(HEADER, object)]]), compressBundle(join(bundle, bundle), 3, "zstd")]) {
    assert.deepEqual(processorsOf((await openContainer(bytes)).strays), ["gfx1250"]);
  }
});
