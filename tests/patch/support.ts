import assert from "node:assert/strict";
import { describeEntry, disasm, patch } from "../../mod.ts";
import { buildKernels } from "../../scripts/dev/build_fixtures.ts";
import { inTemporaryFolder } from "../support/cli.ts";
import { listing } from "../support/cases.ts";

export const GFX942 = { processor: "gfx942", waveSize: 64 };

export const compile = (source, machine) =>
  inTemporaryFolder(async (folder) => {
    await buildKernels(source, "O2", machine, `${folder}/object`);
    return await Deno.readFile(`${folder}/object`);
  });

/** What `hotswap disasm` prints, without its first comment. */
export async function listingOf(source, options = {}) {
  const { identity, code, symbols } = await disasm(source, options);
  return [identity, ...[...code].flatMap((entry) => describeEntry(entry, symbols)), ""].join("\n");
}

/** Patches an object with its `.ident` line and then `code`, whose first line is line 2. Gives that object's result. */
export async function patchWith(bytes, code, options) {
  const { identity } = await disasm(bytes);
  return await patchText(bytes, `${identity}\n${code.replace(/^\n/, "")}`, options);
}

export async function patchText(source, text, options) {
  const { bytes, objects: [result] } = await patch(source, { text, path: "k.s" }, options);
  return { ...result, bytes };
}

/** The instructions and labels of a result that was not refused, on one line. */
export function codeOf({ bytes, refusals }) {
  assert.deepEqual(refusals, []);
  return listing(bytes).split("\n").map((line) => line.trim()).join("; ");
}

export const placesOf = (findings) =>
  findings.map(({ line, column, code, instruction }) => `${line}:${column} ${code ?? instruction}`);

/** Replaces text that must be there. */
export function replaced(text, pattern, replacement) {
  const result = text.replace(pattern, replacement);
  assert.notEqual(result, text, `${pattern} is in the listing`);
  return result;
}
