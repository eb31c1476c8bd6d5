import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { dirname } from "node:path";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { buildObject } from "../../lib/object/build.ts";
import { HOTSWAP, inTemporaryFolder, repositoryPath, spawn } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";

/** An object with two sites. Objects with different `variant`s differ. */
export function withErrata(variant = 0, name = "k") {
  return buildProgram(`
    .kernel ${name}
    s_clause 0x1
    s_mov_b32 s0, ${variant}
    ds_load_2addr_b32 v[2:3], v1 offset1:1
    s_wait_dscnt 0x0
    s_endpgm`);
}

export const CLEAN = buildProgram("s_endpgm");
export const UNDECODABLE = buildObject({ code: [0xbf800000, 0xffffffff, 0xbfb00000], kernels: [{ name: "odd" }] });
export const GFX942_OBJECT = buildObject({ processor: "gfx942", code: [0xbf810000], kernels: [{ name: "other" }] });
export const ZIP = new TextEncoder().encode("PK\x03\x04 and so on");

/** What the engine makes of an object, without the command line. */
export async function rewritten(bytes) {
  return (await rewriteObject(bytes)).bytes;
}

export function sha256(bytes) {
  return createHash("sha256").update(bytes).digest("hex");
}

export function read(path) {
  return Deno.readFileSync(path);
}

export function names(folder) {
  return Array.from(Deno.readDirSync(folder), ({ name }) => name).sort();
}

/** A value is bytes, text, or `{ link }`. */
export function putFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    const path = `${folder}/${name}`;
    Deno.mkdirSync(dirname(path), { recursive: true });
    if (typeof content === "string") Deno.writeTextFileSync(path, content);
    else if (content instanceof Uint8Array) Deno.writeFileSync(path, content);
    else Deno.symlinkSync(content.link, path);
  }
}

/** Everything below a folder, hidden files too: each name with its mode and its hash or target. */
export function snapshot(folder, prefix = "") {
  return Object.fromEntries(
    names(folder).flatMap((name) => {
      const path = `${folder}/${name}`;
      const { isSymlink, isDirectory, mode } = Deno.lstatSync(path);
      const own = isSymlink ? `-> ${Deno.readLinkSync(path)}` : isDirectory ? "folder" : sha256(read(path));
      const below = isDirectory ? Object.entries(snapshot(path, `${prefix}${name}/`)) : [];
      return [[prefix + name, `${(mode & 0o7777).toString(8)} ${own}`], ...below];
    }),
  );
}

/** A test that gets a new folder with these files in it. */
export function testIn(name, files, body) {
  Deno.test(name, inFolderWith(files, body));
}

export function inFolderWith(files, body) {
  return () =>
    inTemporaryFolder((folder) => {
      putFiles(folder, files);
      return body(folder);
    });
}

/** A test that needs another program. Without it the test is skipped, or fails if `HOTSWAP_REQUIRE_LLVM` is 1. */
export function toolTest(program, name, fn) {
  if (spawnSync(program, ["--version"]).status === 0) Deno.test(name, fn);
  else if (Deno.env.get("HOTSWAP_REQUIRE_LLVM") === "1") {
    Deno.test(name, () => assert.fail(`HOTSWAP_REQUIRE_LLVM is 1, but ${program} is not installed`));
  } else Deno.test({ name: `${name} (skipped: needs ${program})`, ignore: true, fn });
}

/** A test that gives files away, and drops its own rights with `setpriv`. */
export function rootTest(name, fn) {
  if (Deno.uid() === 0 && spawnSync("getcap", ["/"]).status === 0) toolTest("setpriv", name, fn);
  else Deno.test({ name: `${name} (skipped: needs root and getcap)`, ignore: true, fn });
}

/** Runs hotswap with a `kill`, or a `full` disk, in the middle of writing the file whose path contains `part`. */
export function withFault(fault, part, args, options) {
  const script = repositoryPath("tests/scripts/faulty_hotswap.ts");
  return spawn([...HOTSWAP.slice(0, -1), script, fault, part, ...args], options);
}

export function assertExit(result, code, stderr = undefined) {
  assert.equal(result.code, code, `exit status ${result.code}:\n${result.stderr}`);
  if (stderr !== undefined) assert.match(result.stderr, stderr);
  return result;
}

/** A pass of the user's own that does harm if it runs twice. */
export const SETTLE_RECIPE = `
version: 1
extends: gfx1250-b0-to-a0
define:
  settle:
    match: s_mov_b32 $d, $n
    replace:
      - s_mov_b32 $d, $n
      - s_nop 0
rules:
  - kernels: { name: "*" }
    passes: [settle]
`;
