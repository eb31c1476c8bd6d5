import assert from "node:assert/strict";
import zlib from "node:zlib";
import { HEAD_SIZE, identify, openContainer } from "../../lib/container/container.ts";
import { buildObject } from "../../lib/object/build.ts";
import { fixture, integer, join, makeKpack } from "./support.ts";

Deno.test("identify() tells files apart by their first bytes", () => {
  const cases = [
    [buildObject({}), "code-object", /code object for gfx1250/],
    [fixture("first.hipfb"), "bundle", /offload bundle/],
    [fixture("first.ccob"), "compressed-bundle", /compressed/],
    [fixture("libboth.so"), "host-elf", /host/],
    [makeKpack([], "none"), "kpack", /kpack/],
    [join("BC", [0xc0, 0xde]), "bitcode", /LLVM bitcode/],
    [integer(4, 0x07230203), "bitcode", /SPIR-V/],
    [join("PK", [3, 4]), "zip", /ZIP/],
    [join(new Uint8Array(257), "ustar"), "tar", /tar/],
    [join("!<arch>\n"), "ar", /static library/],
    [zlib.gzipSync("x"), "gzip", /gzip/],
    [zlib.zstdCompressSync("x"), "closed-archive", /zstd/],
    [join([0xfd], "7zXZ", [0]), "closed-archive", /xz/],
    [join("AKS2"), "closed-archive", /AOTriton/],
    [join("MZ", new Uint8Array(58), integer(4, 64), "PE", [0, 0]), "windows-program", /Windows/],
    [join("MZ is how this text starts".repeat(4)), "other", /not a code object/],
    [buildObject({}).subarray(0, 40), "other", /cut short/],
    [new Uint8Array(0), "other", /empty/],
  ];
  for (const [bytes, kind, description] of cases) {
    const identity = identify(bytes.subarray(0, HEAD_SIZE));
    assert.equal(identity.kind, kind);
    assert.match(identity.description, description);
  }
});

Deno.test("identify() knows an unlinked object", () => {
  const bytes = buildObject({ processor: "gfx942" });
  bytes[16] = 1;
  const description = "an unlinked object file for gfx942";
  assert.deepEqual(identify(bytes), { kind: "code-object", processor: "gfx942", isLinked: false, description });
});

Deno.test("openContainer() says what a file is when it is no container", async () => {
  await assert.rejects(openContainer(zlib.gzipSync("x")), { name: "InputError", message: /it is a gzip file/ });
});
