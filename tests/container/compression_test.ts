import assert from "node:assert/strict";
import zlib from "node:zlib";
import { Codecs } from "../../lib/container/codecs.ts";
import { Expansion } from "../../lib/container/compression/limits.ts";
import { loadZstdEncoder } from "../../lib/container/compression/zstd_encoder.ts";
import { openContainer } from "../../lib/container/container.ts";
import { Random } from "../../lib/support/random.ts";
import { llvmTest } from "../support/llvm.ts";
import { assertSameBytes, compressBundle, GFX1250, inFolder, integer, join, makeBundle } from "./support.ts";
import { makeKpack, noisyObject, unbundle } from "./support.ts";

const MIB = 2 ** 20;
const codecs = await Codecs.load();
await codecs.loadCompressor();

/** The runtime's native libraries judge ours. */
const NATIVE = {
  zlib: { compress: zlib.deflateSync, expand: zlib.inflateSync },
  zstd: { compress: zlib.zstdCompressSync, expand: zlib.zstdDecompressSync },
};

const noise = (size) => new Uint8Array(new Random(size).words(Math.ceil(size / 4)).buffer, 0, size);

/** A zstd frame of `size` bytes of one value, written by hand: four bytes for each block of 128 KiB. */
function frameOf(size, value) {
  const block = (isLast) => [...integer(3, 2 ** 17 << 3 | 2 | isLast), value], count = size / 2 ** 17;
  return join(
    [0x28, 0xb5, 0x2f, 0xfd, 0, 0x38],
    Array.from({ length: count }, (_, n) => block(n === count - 1)).flat(),
  );
}

const bundleAround = (stream, size, hash = new Uint8Array(8)) =>
  join("CCOB", integer(2, 3), integer(2, 1), integer(8, 32 + stream.length), integer(8, size), hash, stream);

for (const [method, native] of Object.entries(NATIVE)) {
  Deno.test(`${method} agrees with the native library, around the size of each chunk`, () => {
    for (const size of [0, 1, 1023, 1024, 1025, 2 ** 17 - 1, 2 ** 17, 2 ** 17 + 1, 2 ** 17 + 1024, 2 ** 19]) {
      for (const data of [noise(size), noise(size).map((byte) => byte & 1), new Uint8Array(size)]) {
        const stream = native.compress(data);
        const { bytes, consumed } = codecs.decompress(method, join(stream, "more"), size, "it");
        assertSameBytes(bytes, data);
        assert.equal(consumed, stream.length);
        assertSameBytes(native.expand(codecs.compress(method, data)), data);
      }
    }
  });

  Deno.test(`decompress() rejects a ${method} stream that is cut anywhere`, () => {
    const data = noise(300).map((byte) => byte & 3), stream = codecs.compress(method, data);
    for (let end = 0; end < stream.length; end++) {
      assert.throws(
        () => codecs.decompress(method, stream.subarray(0, end), 300, "it"),
        /Cannot decompress it: .* cut/,
      );
    }
  });
}

Deno.test("a zstd stream that fails or is left early gives its memory back", () => {
  // Each takes a window of 128 MiB, and the library has 2 GiB.
  const frame = frameOf(2 ** 18, 7).with(5, 0x88), broken = frame.with(10, 6);
  for (let round = 0; round < 40; round++) {
    assert.throws(() => codecs.decompress("zstd", broken, 2 ** 18, "it"), /its data is corrupt/);
    assert.deepEqual(codecs.peek("zstd", frame, 2), Uint8Array.of(7, 7));
  }
  assert.throws(() => codecs.decompress("zstd", frame.with(5, 0x90), 2 ** 18, "it"), /window is larger than 128 MiB/);
});

llvmTest("a bundle in several zstd frames is read by hotswap and by LLVM", () =>
  inFolder(async (folder) => {
    const object = noisyObject(3000), bundle = makeBundle([[GFX1250, object]]);
    const frames = (await loadZstdEncoder())(bundle, 3, 5000);
    assert.equal(codecs.decompressPart("zstd", frames, MIB).bytes.length, 5000);
    const file = bundleAround(frames, bundle.length, compressBundle(bundle, 3, "zstd").subarray(24, 32));
    assertSameBytes((await openContainer(file)).members[0].read(), object);
    assertSameBytes(unbundle(folder, file, GFX1250), object);
  }));

Deno.test("a bundle or kpack member of gigabytes of filler is refused, however much padding its file has", async () => {
  const size = 2 ** 31, padding = new Uint8Array(4 * MIB), refusal = { name: "InputError", message: /other filler/ };
  await assert.rejects(openContainer(join(bundleAround(frameOf(size, 0), size), padding)), refusal);

  const frame = frameOf(size, 0xbf), entries = [["a#0", "gfx1250", noise(4 * MIB)]];
  const archive = makeKpack(entries, "zstd-per-kernel", ({ toc }) => toc["a#0"].gfx1250.original_size = size);
  archive.set(frame, 72);
  const { members } = await openContainer(archive);
  assert.throws(() => members[0].read(), refusal);
});

Deno.test("an Expansion takes memory for what was delivered, not for what was declared", () => {
  const expansion = new Expansion(8 * 2 ** 30);
  expansion.append(noise(100), 100);
  assert.ok(expansion.bytes.buffer.byteLength <= 8 * MIB);
});

Deno.test("past its free size, an Expansion takes code, but neither filler nor what little input gave", () => {
  const fill = (chunkAt, inputPerChunk) => {
    const expansion = new Expansion(16 * MIB, MIB);
    for (let n = 0; n < 128; n++) expansion.append(chunkAt(n), (n + 1) * inputPerChunk);
    return expansion.bytes;
  };
  const data = noise(2 ** 17), zeros = new Uint8Array(2 ** 17);
  assertSameBytes(fill((n) => n % 2 ? data : zeros, 200), join(...Array(64).fill(join(zeros, data))));
  assert.throws(() => fill(() => zeros.with(502, 1), 200), /other filler/);
  assert.throws(() => fill(() => zeros.map((_, at) => data[at % 12]), 200), /other filler/);
  assert.throws(() => fill(() => data, 20), /more than 1000 times as many/);
});
