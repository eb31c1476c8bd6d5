import assert from "node:assert/strict";
import zlib from "node:zlib";
import { Codecs } from "../../lib/container/codecs.ts";
import { openContainer } from "../../lib/container/container.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { llvmTest } from "../support/llvm.ts";
import { assertSameBytes, compressBundle, fixture, GFX1250, GFX942, HOST, inFolder } from "./support.ts";
import { integer, join, makeBundle, mustRun, noisyObject, unbundle } from "./support.ts";

const [small, large, other] = [noisyObject(10), noisyObject(3000), noisyObject(20, "gfx942")];
const huge = noisyObject(60000);
const strict = noisyObject(10, "gfx1250-strict");
const bundleOf = (object, alignment) => makeBundle([[HOST, []], [GFX1250, object], [GFX942, other]], alignment);
const FORMS = [1, 2, 3].flatMap((version) => ["zlib", "zstd"].map((method) => [version, method]));
const rejects = (bytes, message) => assert.rejects(openContainer(bytes), { name: "InputError", message });

Deno.test("openContainer() lists the members of clang's bundles", async () => {
  for (const name of ["first.hipfb", "first.ccob"]) {
    const { members } = await openContainer(fixture(name));
    assert.deepEqual(members.map((member) => [member.path, member.processor]), [[GFX1250, "gfx1250"], [
      GFX942,
      "gfx942",
    ]]);
    for (const member of members) {
      const object = readCodeObject(member.read());
      assert.deepEqual([object.processor, object.kernels[0].name], [member.processor, "first"]);
    }
  }
});

Deno.test("rebuild() keeps a bundle's order, alignment and other members", async () => {
  for (const alignment of [1, 4096]) {
    const container = await openContainer(bundleOf(small, alignment));
    assertSameBytes(container.rebuild(new Map([[GFX1250, large]])).bytes, bundleOf(large, alignment));
  }
});

Deno.test("rebuild() returns the file itself when no member differs", async () => {
  for (const bytes of ["first.hipfb", "first.ccob", "libboth.so"].map(fixture)) {
    const container = await openContainer(bytes);
    const copies = new Map(container.members.map((member) => [member.path, member.read().slice()]));
    assert.equal(container.rebuild(copies).bytes, bytes);
  }
});

Deno.test("rebuild() keeps a compressed bundle's version and method, and renews its sizes and hash", async () => {
  for (const [version, method] of FORMS) {
    const container = await openContainer(compressBundle(bundleOf(small), version, method));
    const { bytes, notices } = container.rebuild(new Map([[GFX1250, large]]));
    const expected = compressBundle(bundleOf(large), version, method);
    const [sizeAt, streamAt] = [[8, 20], [12, 24], [16, 32]][version - 1];
    assertSameBytes(bytes.subarray(0, 8), expected.subarray(0, 8));
    assertSameBytes(bytes.subarray(8, sizeAt), integer(sizeAt - 8, bytes.length));
    assertSameBytes(bytes.subarray(sizeAt, streamAt), expected.subarray(sizeAt, streamAt));
    const expand = method === "zlib" ? zlib.inflateSync : zlib.zstdDecompressSync;
    assertSameBytes(expand(bytes.subarray(streamAt)), bundleOf(large));
    assert.deepEqual(notices, []);
  }
});

llvmTest("clang-offload-bundler finds the replaced object in every form of bundle", () =>
  inFolder(async (folder) => {
    const made = FORMS.map(([version, method]) => compressBundle(bundleOf(small), version, method));
    for (const input of [fixture("first.hipfb"), fixture("first.ccob"), bundleOf(small, 1), ...made]) {
      const { bytes } = (await openContainer(input)).rebuild(new Map([[GFX1250, huge]]));
      assertSameBytes(unbundle(folder, bytes, GFX1250), huge);
      assertSameBytes(unbundle(folder, bytes, GFX942), unbundle(folder, input, GFX942));
    }
  }));

Deno.test("a compressed bundle of many blocks is read back whole", async () => {
  for (const [version, method] of FORMS) {
    const container = await openContainer(compressBundle(bundleOf(small), version, method));
    const { members } = await openContainer(container.rebuild(new Map([[GFX1250, huge]])).bytes);
    assertSameBytes(members[0].read(), huge);
  }
});

Deno.test("openContainer() steps over bundles by size, whatever their payloads hold", async () => {
  for (const [version, method] of FORMS) {
    const decoy = makeBundle([[GFX942, bundleOf(small)]]);
    const compressed = compressBundle(bundleOf(small), version, method);
    const container = await openContainer(join(decoy, [0, 0, 0], compressed, compressed, [0]));
    const paths = [`0/${GFX942}`, `1/${GFX1250}`, `1/${GFX942}`, `2/${GFX1250}`, `2/${GFX942}`];
    assert.deepEqual(container.members.map((member) => member.path), paths);
    const rebuilt = await openContainer(container.rebuild(new Map([[paths[1], large]])).bytes);
    [bundleOf(small), large, other, small, other].forEach((bytes, i) =>
      assertSameBytes(rebuilt.members[i].read(), bytes)
    );
  }
});

Deno.test("rebuild() renames the entry of an object that became gfx1250-strict", async () => {
  for (
    const [id, renamed] of [
      [GFX1250, `${GFX1250}-strict`],
      ["hip-amdgcn-amd-amdhsa-unknown-gfx1250:xnack+", "hip-amdgcn-amd-amdhsa-unknown-gfx1250-strict:xnack+"],
      [`${GFX1250}-strict`, `${GFX1250}-strict`],
      ["hip-gfx4-amd-amdhsa--gfx1250", "hip-gfx4-amd-amdhsa--gfx1250-strict"],
    ]
  ) {
    const container = await openContainer(makeBundle([[id, small]]));
    assertSameBytes(container.rebuild(new Map([[id, strict]])).bytes, makeBundle([[renamed, strict]]));
  }
});

llvmTest("clang-offload-bundler lists a renamed entry", () =>
  inFolder(async (folder) => {
    const { bytes } = (await openContainer(fixture("first.ccob"))).rebuild(new Map([[GFX1250, strict]]));
    Deno.writeFileSync(`${folder}/out`, bytes);
    const ids = mustRun("clang-offload-bundler", ["-type=o", "-list", `-input=${folder}/out`]).trim().split("\n");
    assert.deepEqual(ids.sort(), [`${GFX1250}-strict`, GFX942, HOST]);
  }));

Deno.test("rebuild() refuses a rename that collides, or that pushes the table out of HIP's sight", async () => {
  const replacements = new Map([[GFX1250, strict]]);
  const both = await openContainer(makeBundle([[GFX1250, small], [`${GFX1250}-strict`, strict]]));
  assert.throws(() => both.rebuild(replacements), { name: "InputError", message: /already has code/ });
  const full = await openContainer(makeBundle([[GFX1250, small], ["x".repeat(4096 - 80 - GFX1250.length), []]]));
  assert.throws(() => full.rebuild(replacements), { name: "InputError", message: /outgrow the 4096 bytes/ });
});

Deno.test("openContainer() rejects a compressed bundle that fails its hash", async () => {
  for (const [version, method] of FORMS) {
    const bytes = compressBundle(bundleOf(small), version, method);
    bytes[[12, 16, 24][version - 1] + 7] ^= 1;
    await rejects(bytes, /do not match its hash/);
    await rejects(join(fixture("first.ccob"), bytes), /do not match its hash/);
  }
});

Deno.test("rebuild() refuses to drop data that is in no entry", async () => {
  const padded = bundleOf(small);
  padded[2000] = 1;
  for (const bytes of [padded, compressBundle(join(bundleOf(small), "more"), 3, "zlib")]) {
    const container = await openContainer(bytes);
    assert.throws(() => container.rebuild(new Map([[GFX1250, large]])), { name: "InputError", message: /be lost/ });
  }
  const followed = join(compressBundle(bundleOf(small), 3, "zlib"), "more");
  followed.set(integer(8, followed.length), 8);
  await rejects(followed, /other data follows its stream/);
});

Deno.test("compress() refuses 4 GiB", async () => {
  const codecs = await Codecs.load();
  const input = new Uint8Array(2 ** 32);
  for (const method of ["zlib", "zstd"]) {
    assert.throws(() => codecs.compress(method, input), { name: "InputError", message: /the limit is 4 GiB/ });
  }
});

Deno.test("openContainer() gives every member its own safe path", async () => {
  const ids = ["../../etc/passwd", "..", "a\\b\n", "same", "same", "same~2", ""];
  const { members } = await openContainer(makeBundle(ids.map((id) => [id, small])));
  const paths = [".._.._etc_passwd", "_.", "a_b_", "same", "same~2", "same_2", "_"];
  assert.deepEqual(members.map((member) => member.path), paths);
});

Deno.test("openContainer() names what is wrong with a bundle", async () => {
  const changed = (bytes, at, value) => join(bytes.subarray(0, at), value, bytes.subarray(at + value.length));
  const plain = makeBundle([[GFX1250, small], [GFX942, other]]);
  await rejects(plain.subarray(0, 30), /Truncated bundle: its header/);
  await rejects(plain.subarray(0, 70), /Truncated bundle: its table/);
  await rejects(plain.subarray(0, -1), /Truncated bundle: entry 1/);
  await rejects(changed(plain, 24, integer(8, 2 ** 40)), /entries, the limit is/);
  await rejects(changed(plain, 32, integer(8, 8192)), /entries overlap/);
  await rejects(join(plain, "junk"), /belong to no bundle/);
  const compressed = fixture("first.ccob");
  await rejects(changed(compressed, 4, [4]), /version 4 is not supported/);
  await rejects(changed(compressed, 6, [2]), /method 2 is not supported/);
  await rejects(compressed.subarray(0, -1), /Truncated compressed bundle/);
  await rejects(compressBundle(join("no bundle"), 3, "zstd"), /lacks the offload bundle magic/);
  for (const method of ["zlib", "zstd"]) {
    await rejects(compressBundle(plain, 1, method).subarray(0, -20), /Cannot decompress/);
    await rejects(compressBundle(plain, 3, method, plain.length + 1), /but declares/);
  }
});

Deno.test("openContainer() stops decompression bombs", async () => {
  for (const method of ["zlib", "zstd"]) {
    await rejects(compressBundle(new Uint8Array(2 ** 24), 3, method, 100), /more than the 100 bytes it declares/);
    await rejects(compressBundle(bundleOf(small), 3, method, 2 ** 40), /the limit is 8589934592/);
    await rejects(compressBundle(bundleOf(small), 3, method, 2 ** 30), /may expand to at most/);
  }
});
