import assert from "node:assert/strict";
import { decode, encode, ExtData } from "@msgpack/msgpack";
import fc from "fast-check";
import { Cursor, encodeArrayHeader, encodeCount, encodeMapHeader, encodeString } from "../../lib/object/msgpack.ts";

const SIZES = [0, 1, 2, 4, 8, 15, 16, 31, 32, 127, 128, 255, 256, 65535, 65536];
const cursorOn = (bytes) => new Cursor(bytes, "test");

Deno.test("Cursor.skip() ends where the library's encoding does, and fails one byte earlier", () => {
  const check = (value, forceFloat32) => {
    const bytes = encode(value, { forceFloat32 });
    const cursor = cursorOn(bytes);
    cursor.skip();
    assert.equal(cursor.position, bytes.length);
    assert.throws(() => cursorOn(bytes.subarray(0, -1)).skip(), { name: "InputError" });
  };
  fc.assert(fc.property(fc.anything({ withDate: true, withTypedArray: true }), fc.boolean(), check), { seed: 1 });
  for (const size of SIZES) {
    const list = Array(size).fill(-size);
    for (
      const value of [list, { ...list }, "x".repeat(size), new Uint8Array(size), new ExtData(1, new Uint8Array(size))]
    ) {
      check(value, false);
    }
  }
});

Deno.test("Cursor.skip() takes any depth", () => {
  const cursor = cursorOn(new Uint8Array(1e6).fill(0x91, 0, -1));
  cursor.skip();
  assert.equal(cursor.position, 1e6);
});

Deno.test("Cursor and the encoders agree with the library", () => {
  for (const count of [...SIZES, 2 ** 32 - 1, 2 ** 32]) {
    assert.deepEqual(encodeCount(count), encode(count));
    assert.equal(cursorOn(encode(count)).count("it"), count);
  }
  assert.equal(cursorOn(Uint8Array.of(0xd1, 1, 2)).count("it"), 258);
  for (const size of SIZES) {
    const list = Array(size).fill(0);
    for (const [value, header] of [[list, encodeArrayHeader(size)], [{ ...list }, encodeMapHeader(size)]]) {
      assert.deepEqual(header, encode(value).subarray(0, header.length));
      assert.equal(value === list ? cursorOn(header).array("it") : cursorOn(header).map("it"), size);
    }
    assert.deepEqual(encodeString("x".repeat(size)), encode("x".repeat(size)));
  }
  fc.assert(
    fc.property(fc.string({ unit: "grapheme" }), (text) => {
      assert.equal(decode(encodeString(text)), text);
      assert.equal(cursorOn(encode(text)).string("it"), text);
    }),
    { seed: 1 },
  );
});
