import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const LIB = new URL("../../lib/", import.meta.url).href;

/** Every module that `entry` leads to, type-only imports included, by its path under lib/. */
function closure(entry) {
  const found = new Set([LIB + entry]);
  for (const url of found) {
    if (!url.endsWith(".ts")) continue;
    for (const [, specifier] of readFileSync(new URL(url), "utf8").matchAll(/(?:\bfrom|\bimport)\s*\(?"([^"]+)"/g)) {
      found.add(specifier.startsWith(".") ? new URL(specifier, url).href : specifier);
    }
  }
  return [...found].map((url) => url.replace(LIB, ""));
}

const SHARED = /^(isa\/|object\/(?!write|draft)|bytes\.ts$|errors\.ts$|text\.ts$)/;

Deno.test("verifyRewrite() imports only the object reader and the instruction tables", () => {
  const modules = closure("verify/verify.ts");
  assert.ok(modules.includes("verify/walk.ts") && modules.includes("object/elf.ts"));
  assert.deepEqual(modules.filter((path) => !SHARED.test(path) && !/^verify\/\w+\.ts$/.test(path)), []);
});

Deno.test("the import check sees through the engine's own entry point", () => {
  assert.ok(closure("rewrite/rewrite.ts").some((path) => path.startsWith("analysis/") && !SHARED.test(path)));
});

Deno.test("verifyByExecution() adds only the emulator to that", () => {
  const modules = closure("verify/execute/execute.ts");
  assert.deepEqual(modules.filter((path) => !SHARED.test(path) && !/^(verify|emulate)\//.test(path)), []);
});

const CONTAINER_READERS =
  /^(container\/(bundle|codecs|compressed_bundle|identify|members|types)\.ts|bytes\.ts|node:\w+|@msgpack\/msgpack)$/;

Deno.test("the comparison of containers adds only their readers to that", () => {
  const entries = [...Deno.readDirSync(new URL("verify/", LIB))].filter(({ name }) => name.startsWith("container"));
  const modules = entries.flatMap(({ name }) => closure(`verify/${name}`));
  const isAllowed = (path) => SHARED.test(path) || CONTAINER_READERS.test(path) || /^verify\/\w+\.ts$/.test(path);
  assert.deepEqual(modules.filter((path) => !isAllowed(path)), []);
  assert.ok(!closure("container/container.ts").every(isAllowed));
});
