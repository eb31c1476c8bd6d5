/** The reader keeps recent strings and lists of arguments, and must never take one for another. */

import assert from "node:assert/strict";
import { encode } from "@msgpack/msgpack";
import { viewOf } from "../../lib/object/elf.ts";
import { readDocument } from "../../lib/object/metadata.ts";
import { decodeString } from "../../lib/object/strings.ts";
import { isSameBytes } from "../../lib/support/bytes.ts";

Deno.test("decodeString() tells apart strings that differ in any one byte, or in length", () => {
  const decoder = new TextDecoder();
  for (let length = 0; length <= 36; length++) {
    for (const fill of [0, 0x61]) {
      const bytes = new Uint8Array(length + 1).fill(fill).subarray(1);
      const check = () => assert.equal(decodeString(viewOf(bytes), 0, length), decoder.decode(bytes));
      check();
      for (let at = 0; at < length; at++) {
        for (bytes[at] of [0x62, 0xff, fill]) check();
      }
    }
  }
});

Deno.test("isSameBytes() sees any one byte, at any alignment", () => {
  for (const length of [127, 128, 129, 131]) {
    const [a, b] = [1, 2].map((offset) => new Uint8Array(offset + length).subarray(offset));
    assert.ok(isSameBytes(a, b));
    for (let at = 0; at < length; b[at++] = 0) {
      b[at] = 1;
      assert.ok(!isSameBytes(a, b));
    }
  }
});

Deno.test("a list of arguments is read anew if it differs from a recent one, however late", () => {
  const argument = (offset, size = 8) => ({ ".offset": offset, ".size": size, ".value_kind": "by_value" });
  const first = Array.from({ length: 12 }, (_, n) => argument(8 * n));
  const documentOf = (list) => encode({ "amdhsa.kernels": [{ ".args": list, ".symbol": "k.kd" }] });
  const read = (list) => readDocument(documentOf(list))[0];
  for (const list of [first, first, first.with(-1, argument(88, 4)), first.slice(0, -1), [...first, argument(96)]]) {
    const { symbol, arguments: found } = read(list);
    assert.equal(symbol, "k.kd");
    assert.deepEqual(found.map(({ offset, size }) => argument(offset, size)), list);
  }
  for (const _twice of [1, 2]) assert.throws(() => read(first.with(-1, { ".size": 8 })), /lacks \.offset/);
  assert.throws(() => readDocument(documentOf(first).subarray(0, -20)), /ends in the middle/);
  // Other objects share it.
  assert.throws(() => read(first).arguments[0].size = 1, TypeError);
  assert.throws(() => read(first).arguments.pop(), TypeError);
});
