import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { rewriteObject } from "../lib/rewrite/rewrite.ts";
import { describeResult, parseCases, planOf, withExpectations } from "./support/cases.ts";
import { programWithEdits } from "./support/edits.ts";
import { buildProgram } from "./support/program.ts";

const FOLDER = new URL("../fixtures/cases/", import.meta.url);
const isUpdating = Deno.env.get("HOTSWAP_UPDATE") === "1";

async function run({ settings, input }) {
  const machine = settings.processor && { processor: settings.processor, waveSize: 64 };
  const { source, pass } = /^\s*[<=>]/m.test(input)
    ? programWithEdits(input, { changes: settings.changes?.split(/,\s*/) }, {}, machine)
    : { source: buildProgram(input, {}, machine) };
  const plan = planOf(settings, pass);
  const result = await rewriteObject(source, plan);
  if (result.bytes !== undefined) {
    const again = await rewriteObject(result.bytes, plan);
    assert.ok(again.bytes === result.bytes, "a second rewrite changes nothing");
  }
  return describeResult(result, source);
}

for (const file of readdirSync(FOLDER, { recursive: true }).filter((name) => name.endsWith(".case")).sort()) {
  const path = new URL(file, FOLDER);
  const text = Deno.readTextFileSync(path);
  if (isUpdating) {
    Deno.test(`${file}: updated`, async () => {
      const results = [];
      for (const testCase of parseCases(text)) {
        results.push(await run(testCase).catch((error) => Promise.reject(new Error(testCase.name, { cause: error }))));
      }
      Deno.writeTextFileSync(path, withExpectations(text, results));
    });
    continue;
  }
  for (const testCase of parseCases(text)) {
    Deno.test(`${file}: ${testCase.name}`, async () => assert.equal(await run(testCase), testCase.expected));
  }
}
