/** What the functions do that their commands do not show. */

import assert from "node:assert/strict";
import { bisect, diff, disasm, exec, explain, loadPlans, openAll, rewrite, scan } from "../../mod.ts";
import { repositoryPath } from "../support/cli.ts";
import { assembleProgram } from "../support/program.ts";

const LIBRARY = repositoryPath("fixtures/containers/libboth.so");
const { bytes: SOURCE, labels } = assembleProgram(
  ".kernel k lds=64\ns_nop 1\nsite:\nds_load_2addr_b32 v[2:3], v1 offset1:1\ns_endpgm",
);
const LACKING = { version: 1, extends: "gfx1250-b0-to-a0", skip: ["ds-2addr"] };

Deno.test("a listing can be read twice, and a diff is plain data", async () => {
  const { code } = await disasm(SOURCE);
  assert.deepEqual([[...code].length, [...code].length], [4, 4]);
  const { changes } = structuredClone(await diff(SOURCE, (await rewrite(SOURCE)).bytes));
  assert.deepEqual(changes.map(({ address }) => address), [labels.site]);
});

Deno.test("disasm() takes a container with a member, or the member itself", async () => {
  const object = (await Array.fromAsync(openAll(LIBRARY))).findLast(({ processor }) => processor === "gfx1250");
  const { symbols } = await disasm(LIBRARY, { member: object.member });
  assert.deepEqual(symbols, (await disasm(object)).symbols);
  assert.ok([...symbols.values()].flat().includes(object.kernels[0].name));
  await assert.rejects(disasm(LIBRARY), /holds 2 code objects/);
});

Deno.test("explain() takes a rewritten object for a source only if it is given a plan", async () => {
  const { bytes } = await rewrite(SOURCE);
  const kinds = [{}, { placement: undefined }, { placement: "trampoline" }, { plans: await loadPlans() }]
    .map(async (options) => (await explain(bytes, options)).kind);
  assert.deepEqual(await Promise.all(kinds), ["rewritten", "rewritten", "source", "source"]);
});

Deno.test("exec() traces until it is told to stop, and the kernel runs on", () => {
  const texts = [];
  const { instructions } = exec(SOURCE, { groups: 1, groupSize: 1, trace: ({ text }) => texts.push(text) < 2 });
  assert.deepEqual([texts, instructions], [["s_nop 1", "ds_load_2addr_b32 v[2:3], v1 offset1:1"], 3]);
});

Deno.test("a test that writes to its candidate spoils neither the source nor the search", async () => {
  const source = SOURCE.slice();
  const { sites, recipe } = await bisect(source, {
    bad: LACKING,
    test(candidate) {
      const { length } = scan(candidate).sites;
      candidate.fill(0);
      return length > 0 ? "fail" : "pass";
    },
  });
  assert.deepEqual([sites.map(({ address }) => address), recipe, source], [[labels.site], undefined, SOURCE]);
});

Deno.test("a script's slips with these functions are named", async () => {
  await assert.rejects(disasm(SOURCE, { kernal: "k" }), /did you mean kernel/);
  await assert.rejects(diff(SOURCE, undefined), /give a path/);
  await assert.rejects(explain(SOURCE, { at: "0x1400" }), /must be a bigint or a safe integer/);
  await assert.rejects(explain(SOURCE, { loadBase: 0 }), /needs at/);
  await assert.rejects(explain(SOURCE, { plans: await loadPlans(), skip: ["clause"] }), /either plans/);
  await assert.rejects(bisect(SOURCE, { bad: LACKING }), /must be a function/);
  await assert.rejects(bisect(SOURCE, { bad: LACKING, test: () => true }), /"pass", "fail" or "skip", not true/);
});
