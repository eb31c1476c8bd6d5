/** The debugging tools on gfx1200 and gfx1201, in both wave sizes. */

import assert from "node:assert/strict";
import { buildObject } from "../../lib/object/build.ts";
import { readCodeObject, sectionAt } from "../../lib/object/read.ts";
import { bisect, diff, disasm, exec, explain, raiseToIR, rewrite } from "../../mod.ts";
import { hotswap, inTemporaryFolder } from "../support/cli.ts";
import { assembleProgram } from "../support/program.ts";
import { withFiles } from "./support.ts";

const MACHINES = ["gfx1200", "gfx1201"].flatMap((processor) => [32, 64].map((waveSize) => ({ processor, waveSize })));
const SPACER = ".repeat 12, v_mov_b32 v3, 0";

/** It stores 5 for each lane. s6 holds that across `culprit`, and is dead at the other two sleeps. */
function programFor(machine, padding = 0) {
  return assembleProgram(
    `s_load_b64 s[2:3], s[0:1], 0
    s_wait_kmcnt 0
  compare:
    v_cmp_eq_u32 ${machine.waveSize === 32 ? "vcc_lo" : "vcc"}, 0, v0
    s_sleep 1
    ${SPACER}
    s_mov_b32 s6, 5
  culprit:
    s_sleep 2
    ${SPACER}
  use:
    v_mov_b32 v1, s6
    s_sleep 3
    ${SPACER}
    v_lshlrev_b32 v2, 2, v0
    global_store_b32 v2, v1, s[2:3]
    .repeat ${padding}, s_nop 0
    s_endpgm`,
    { arguments: [{}] },
    machine,
  );
}

const harmless = (processor) => ({ version: 1, processor });
const stamping = (processor) => ({
  ...harmless(processor),
  passes: ["stamp"],
  define: { stamp: { match: "s_sleep $n", after: "s_mov_b32 s6, 0", changes: ["s6"] } },
});

for (const machine of MACHINES) {
  const { processor, waveSize } = machine;
  const { bytes, labels } = programFor(machine);
  const recipe = stamping(processor);
  const name = `${processor} wave${waveSize}`;

  Deno.test(`disasm() and exec() name the masks of ${name}`, async () => {
    const { text } = [...(await disasm(bytes)).code].find(({ address }) => address === labels.compare);
    assert.equal(text, `v_cmp_eq_u32_e32 ${waveSize === 32 ? "vcc_lo" : "vcc"}, 0, v0`);
    const steps = [];
    exec(bytes, { groups: 1, groupSize: waveSize, args: [new Uint32Array(64)], trace: (step) => steps.push(step) });
    const { reads } = steps.find(({ address }) => address === labels.compare);
    assert.deepEqual(Object.keys(reads), waveSize === 32 ? ["exec_lo"] : ["exec_lo", "exec_hi"]);
  });

  Deno.test(`diff() and explain() follow a far jump on ${name}`, async () => {
    const options = { recipe, placement: "trampoline", farJump: "set-pc" };
    const far = programFor(machine, 33000).bytes;
    const rewritten = await rewrite(far, options);
    assert.deepEqual(rewritten.refusals, []);
    const { changes } = await diff(far, rewritten.bytes);
    assert.deepEqual(changes.map(({ sites }) => sites[0].instruction), ["s_sleep 1", "s_sleep 2", "s_sleep 3"]);
    const [, { placement, body, borrowed }] = changes;
    assert.equal(placement, "set-pc");
    assert.deepEqual(borrowed.filter(({ registers }) => registers === "scc").map(({ use }) => use), [
      "jump in",
      "jump back",
    ]);

    const { address } = body.find(({ text }) => text === "s_mov_b32 s6, 0");
    const traced = await explain(rewritten.bytes, { at: address });
    assert.deepEqual(traced.origin, { kind: "added", source: labels.culprit, pass: "stamp" });
    const forecast = await explain(far, { ...options, at: labels.culprit });
    for (const loans of [traced.borrowed, forecast.changes[0].borrowed]) {
      const reads = loans.flatMap(({ fate }) => fate).filter(({ kind }) => kind === "read");
      assert.deepEqual(reads.map(({ registers, address }) => [registers, address]), [["s6", labels.use]]);
    }
  });

  Deno.test(`bisect() finds the site that spoils a result on ${name}`, async () => {
    const { status, sites, avoidance } = await bisect(bytes, {
      good: harmless(processor),
      bad: recipe,
      test(candidate) {
        const out = new Uint32Array(waveSize);
        const { fault } = exec(candidate, { groups: 1, groupSize: waveSize, args: [out] });
        return fault === undefined && out.every((value) => value === 5) ? "pass" : "fail";
      },
    });
    assert.deepEqual([status, sites.map(({ address }) => address), avoidance], ["found", [labels.culprit], "pass"]);
    assert.ok(sites[0].change.body.some(({ text }) => text === "s_mov_b32 s6, 0"));
  });

  Deno.test(`the raiser rejects ${name}`, () => {
    const { failures: [{ reason, detail }] } = raiseToIR(bytes);
    assert.deepEqual([reason, detail], [
      "bad-input",
      `unsupported processor "${processor}"; the raiser works on gfx1250, gfx1250-strict`,
    ]);
  });
}

const WAVE64 = programFor(MACHINES.at(-1));

Deno.test("the commands take gfx1201, and say so if the recipe is not for it", async () => {
  const recipe = stamping("gfx1201");
  const files = { old: WAVE64.bytes, new: (await rewrite(WAVE64.bytes, { recipe })).bytes, r: JSON.stringify(recipe) };
  for (const args of [["diff", "@old", "@new"], ["explain", "@new"], ["explain", "@old", "--recipe", "@r"]]) {
    const { code, stdout, stderr } = await withFiles(files, ...args);
    assert.deepEqual([code, stdout.match(/\+ +0x\w+ +s_mov_b32 s6, 0/g)?.length], [0, 3], stderr);
  }
  for (const args of [["explain", "@old"], ["bisect", "@old", "--bad", "@r", "--", "true"]]) {
    const { code, stderr } = await withFiles(files, ...args);
    assert.equal(code, 2);
    assert.match(stderr, /gfx1250-b0-to-a0.* lists (it|gfx1201) under "processor"/);
  }
});

Deno.test("the recipe that bisect prints for gfx1201 avoids the site", () =>
  inTemporaryFolder(async (folder) => {
    const [source, good, bad, fixed] = ["k.co", "good.json", "bad.json", "fixed.yaml"].map((name) =>
      `${folder}/${name}`
    );
    Deno.writeFileSync(source, WAVE64.bytes);
    Deno.writeTextFileSync(good, JSON.stringify(harmless("gfx1201")));
    Deno.writeTextFileSync(bad, JSON.stringify(stamping("gfx1201")));
    const test = ["cmp", "-s", source, "{}"];
    const { json: [{ sites: [site], recipe }] } = await hotswap(
      "bisect",
      source,
      "--good",
      good,
      "--bad",
      bad,
      "--json",
      "--",
      ...test,
    );
    Deno.writeTextFileSync(fixed, recipe);
    const { sites } = await rewrite(WAVE64.bytes, { recipe: fixed });
    assert.deepEqual([sites.length, sites.some(({ address }) => address === site.address)], [2, false]);
  }));

Deno.test("disasm() lists each kernel in its own wave size", async () => {
  const [compare, end] = [0x7c940080, 0xbfb00000];
  const code = [compare, end, ...Array(62).fill(0xbf9f0000), compare, end];
  const bytes = buildObject({
    processor: "gfx1201",
    code,
    kernels: [{ name: "narrow" }, { name: "wide", offset: 256 }],
  });
  const object = readCodeObject(bytes), { address } = object.kernels[1].descriptor;
  const section = sectionAt(object, address);
  // The bit of the descriptor that asks for wave32.
  bytes[section.offset + address - section.address + 57] &= ~4;
  const { code: entries } = await disasm(bytes);
  assert.deepEqual([...entries].filter(({ labels }) => labels?.length > 0).map(({ text }) => text), [
    "v_cmp_eq_u32_e32 vcc_lo, 0, v0",
    "v_cmp_eq_u32_e32 vcc, 0, v0",
  ]);
});
