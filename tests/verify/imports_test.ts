import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const LIB = new URL("../../lib/", import.meta.url).href;

const ANY_IMPORT = /(?:\bfrom|\bimport)\s*\(?"([^"]+)"/g;
const LOADED_AT_START = /^(?:import|export) (?!type )[^;]*?\bfrom "([^"]+)"/gm;

/** Without doc comments, whose examples have imports too. */
function codeOf(url) {
  return readFileSync(new URL(url), "utf8").replace(/^ *\* .*$/gm, "");
}

/** Every module that `entry` leads to, by its path under lib/. */
function closure(entry, pattern = ANY_IMPORT) {
  const found = new Set([LIB + entry]);
  for (const url of found) {
    if (!url.endsWith(".ts")) continue;
    for (const [, specifier] of codeOf(url).matchAll(pattern)) {
      found.add(specifier.startsWith(".") ? new URL(specifier, url).href : specifier);
    }
  }
  return [...found].map((url) => url.replace(LIB, ""));
}

const STATIC = /^verify\/(?!execute\/)/;
const SHARED = /^(isa\/|object\/(?!write|draft)|support\/)/;

Deno.test("verifyRewrite() imports only the object reader and the instruction tables", () => {
  const modules = closure("verify/verify.ts");
  assert.ok(modules.includes("verify/control_flow/walk.ts") && modules.includes("object/elf.ts"));
  assert.deepEqual(modules.filter((path) => !SHARED.test(path) && !STATIC.test(path)), []);
});

Deno.test("the import check sees through the engine's own entry point", () => {
  assert.ok(closure("rewrite/rewrite.ts").some((path) => path.startsWith("analysis/") && !SHARED.test(path)));
});

Deno.test("verifyByExecution() adds only the emulator to that, and globs for the kernel to launch", () => {
  const modules = closure("verify/execute/execute.ts");
  assert.deepEqual(modules.filter((path) => !SHARED.test(path) && !/^(verify|emulate)\//.test(path)), [
    "picomatch",
  ]);
});

const CONTAINER_READERS =
  /^(container\/(bundle|codecs|compressed_bundle|identify|members|types)\.ts|container\/compression\/.*|container\/archive\/(ar|entries|gzip|read|tar|zip)\.ts|tar-stream|@zip\.js\/.*|node:\w+|@msgpack\/msgpack|pako|zstddec\/stream|@hpcc-js\/wasm-zstd)$/;

Deno.test("the comparison of containers adds only their readers to that", () => {
  const modules = closure("verify/container.ts");
  assert.ok(modules.includes("verify/containers/kpack.ts"));
  const isAllowed = (path) => SHARED.test(path) || CONTAINER_READERS.test(path) || STATIC.test(path);
  assert.deepEqual(modules.filter((path) => !isAllowed(path)), []);
  assert.ok(!closure("container/container.ts").every(isAllowed));
});

Deno.test("rewrite loads the emulator only when it is asked to execute", () => {
  const emulator = (pattern) => closure("../scripts/rewrite.ts", pattern).filter((path) => path.startsWith("emulate/"));
  assert.ok(closure("rewrite/rewrite.ts", LOADED_AT_START).includes("rewrite/audit.ts"));
  assert.deepEqual(closure("rewrite/rewrite.ts", LOADED_AT_START).filter((path) => path.startsWith("emulate/")), []);
  assert.deepEqual(emulator(LOADED_AT_START), []);
  assert.notDeepEqual(emulator(ANY_IMPORT), []);
});

Deno.test("no module of the verifier leads back to itself, even by a type", () => {
  const modules = ["verify/execute/execute.ts", "verify/verify.ts", "verify/container.ts"].flatMap((m) => closure(m));
  for (const path of new Set(modules.filter((each) => each.startsWith("verify/")))) {
    for (const [, specifier] of codeOf(LIB + path).matchAll(ANY_IMPORT)) {
      const imported = new URL(specifier, LIB + path).href.replace(LIB, "");
      assert.ok(!imported.startsWith("verify/") || !closure(imported).includes(path), `${path} and ${imported}`);
    }
  }
});

Deno.test("outside a family's folder, the verifier names no mnemonic and no processor", () => {
  const NAME = /\b(gfx\d{3,4}|(s|v|ds|scratch|tensor)_[a-z]|global_(?!buffer))/;
  const modules = ["verify/execute/execute.ts", "verify/verify.ts", "verify/container.ts"].flatMap((m) => closure(m));
  const naming = [...new Set(modules)].filter((path) =>
    path.startsWith("verify/") && NAME.test(readFileSync(new URL(LIB + path), "utf8"))
  );
  assert.ok(naming.includes("verify/gfx1250/errata.ts"));
  assert.deepEqual(naming.filter((path) => !/\/(gfx12|gfx1250|rdna4|cdna)\//.test(path)), ["verify/families.ts"]);
});
