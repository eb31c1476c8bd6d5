/** A profile's counts against a trace of the original, on every processor. */

import assert from "node:assert/strict";
import { runKernel } from "../../lib/emulate/run.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { disasm, profile, profilePass, rewrite, scan, verify } from "../../mod.ts";
import { profileAfter, Visits } from "../../scripts/dev/bench/visits.ts";
import { buildKernels } from "../../scripts/dev/build_fixtures.ts";
import { casesIn, casesWithout, cdnaCases, KERNEL_OBJECTS, runCase } from "../../scripts/dev/kernel_cases/catalogue.ts";
import { inTemporaryFolder } from "../support/cli.ts";
import { buildProgram, GFX1250 } from "../support/program.ts";
import { randomCdnaProgram } from "../support/random_cdna_program.ts";
import { randomProgram } from "../support/random_program.ts";
import { testWith } from "../support/tools.ts";

const EVERYTHING = { lanes: true, ticks: true };
const PROGRAMS = Number(Deno.env.get("HOTSWAP_PROGRAMS") ?? 8);

async function profiled(source, options) {
  const { bytes, refusals } = await profile(source, { ...options, ownCallers: true });
  assert.deepEqual(refusals, []);
  return bytes;
}

const rulesOf = ({ hazards }) => new Set(hazards.map(({ rule }) => rule));

/** `run` launches an object with more options, and gives the emulator's result. */
function compareRuns(source, counted, run, options = {}) {
  const visits = new Visits();
  let counts;
  const before = run(source, { trace: visits.trace });
  const after = run(counted, { ...options, onEnd: (launch) => counts = profileAfter(launch) });
  assert.deepEqual([before.fault, after.fault, after.failure], [undefined, undefined, undefined]);
  assert.deepEqual([...rulesOf(after)].filter((rule) => !rulesOf(before).has(rule)), []);
  assert.equal(visits.mismatch(counts), undefined);
  for (const { address, ticks } of counts.loops ?? []) {
    assert.ok(ticks >= visits.countAt(address) && ticks < after.instructions, `the loop at ${address} took ${ticks}`);
  }
  return { before, after, counts };
}

function compareCases(source, counted, cases, options) {
  for (const testCase of cases) {
    try {
      const run = (bytes, more) => runCase(bytes, testCase, { stepBudget: 2e7, ...more });
      if (!testCase.tags.includes("atomic")) compareRuns(source, counted, run, options);
      else {
        // How often a wave tries again depends on how waves take turns, so these are counted with one in each group.
        assert.equal(run(counted, options).failure, undefined);
        const groupSize = readCodeObject(source).kernels[0].descriptor.waveSize;
        const alone = (bytes, more) => ({ ...run(bytes, { ...more, groupSize }), failure: undefined });
        compareRuns(source, counted, alone, options);
      }
    } catch (cause) {
      throw new Error(`In ${testCase.kernel}`, { cause });
    }
  }
}

Deno.test("the counts of the checked-in catalogue are those of a trace, and its results stay", async (t) => {
  for (const [n, path] of KERNEL_OBJECTS.entries()) {
    await t.step(path, async () => {
      const source = Deno.readFileSync(path);
      const options = n % 2 === 0 ? EVERYTHING : { placement: "trampoline" };
      compareCases(source, await profiled(source, options), casesIn(path));
    });
  }
});

for (
  const [processor, waveSize] of [["gfx1200", 64], ["gfx1201", 32], ["gfx90a", 64], ["gfx942", 64], ["gfx950", 64]]
) {
  testWith("clang-22", "lld-22", "libclc-22")(`so are those of the catalogue for ${processor}`, async () => {
    const catalogue = processor.startsWith("gfx9") ? cdnaCases(processor) : casesWithout("gfx1250-only");
    const small = catalogue.filter(({ tags }) => !tags.includes("large"));
    for (const [name, cases] of Map.groupBy(small, ({ source }) => source)) {
      const source = await inTemporaryFolder(async (folder) => {
        await buildKernels(name, "O2", { processor, waveSize }, `${folder}/object`);
        return await Deno.readFile(`${folder}/object`);
      });
      compareCases(source, await profiled(source, EVERYTHING), cases);
    }
  });
}

function runCrowded(bytes, options) {
  const object = readCodeObject(bytes);
  const { waveSize } = object.kernels[0].descriptor;
  const out = new Uint32Array(2 * waveSize);
  return { ...runKernel(object, { kernel: "k", groups: 1, groupSize: waveSize, args: [out], ...options }), out };
}

const RANDOM = {
  gfx1250: (seed) => randomProgram(seed, GFX1250),
  "gfx1201 in waves of 64": (seed) => randomProgram(seed, { processor: "gfx1201", waveSize: 64 }),
  CDNA: (seed) => randomCdnaProgram(seed).source,
};

for (const [name, generate] of Object.entries(RANDOM)) {
  Deno.test(`random programs for ${name}, in which every register is live, are counted right`, async () => {
    const refused = [];
    for (let seed = 0; seed < PROGRAMS; seed++) {
      const source = generate(seed);
      const { bytes, refusals } = await profile(source, EVERYTHING);
      if (bytes === undefined) {
        refused.push(refusals[0].code);
        assert.deepEqual(refusals.filter(({ code }) => !/^no-scratch-/.test(code)), [], `seed ${seed}`);
        continue;
      }
      const { before, after } = compareRuns(source, bytes, runCrowded);
      assert.deepEqual(after.out, before.out, `seed ${seed}`);
    }
    if (Deno.env.has("HOTSWAP_PROGRAMS")) console.log(refused);
    // With neither a free SGPR nor a free VGPR, CDNA has nowhere to keep anything.
    assert.ok(refused.length <= (name === "CDNA" ? PROGRAMS / 4 : 0), `${refused}`);
  });
}

Deno.test("a live SGPR that counters save and restore is reported as parked", async () => {
  const sources = new Set();
  for (let seed = 0; seed < 4; seed++) {
    const { sites } = await profile(RANDOM.gfx1250(seed), EVERYTHING);
    for (const { registers, source } of sites.flatMap(({ borrowed }) => borrowed)) {
      sources.add(`${registers[0]} ${source}`);
    }
  }
  assert.ok(sources.has("s parked"), [...sources].join());
});

Deno.test("a wrong count, wrong lanes and a missing block are each noticed", async () => {
  const [path] = KERNEL_OBJECTS;
  const [source, visits] = [Deno.readFileSync(path), new Visits()];
  let counts;
  runCase(source, casesIn(path)[0], { trace: visits.trace });
  runCase(await profiled(source, EVERYTHING), casesIn(path)[0], { onEnd: (launch) => counts = profileAfter(launch) });
  const first = counts.blocks.find(({ count }) => count > 0);
  const instead = (...blocks) =>
    visits.mismatch({ blocks: counts.blocks.flatMap((each) => each === first ? blocks : each) });
  assert.match(instead({ ...first, count: first.count + 1 }), /has the count/);
  assert.match(instead({ ...first, lanes: first.lanes - 1 }), /lanes, not/);
  assert.match(instead(), /no block starts/);
});

Deno.test("counters and the errata's fixes go together, in either order", async () => {
  for (const name of ["lds.O2", "matrix.O2", "atomics.O2", "calls.debug"]) {
    const path = KERNEL_OBJECTS.find((each) => each.endsWith(`/${name}.co`));
    const source = Deno.readFileSync(path);
    const counted = await profiled(source, EVERYTHING);
    const mendedLater = (await rewrite(counted)).bytes;
    assert.ok((await verify(counted, mendedLater)).isSound, name);
    compareCases(source, mendedLater, casesIn(path), { stepping: "a0" });

    const mended = (await rewrite(source, { entryTrampolines: true })).bytes;
    const countedLater = await profiled(mended, EVERYTHING);
    assert.deepEqual(scan(countedLater).sites, [], name);
    const again = await rewrite(countedLater, { entryTrampolines: true });
    assert.deepEqual(again.sites, [], name);
    compareCases(mended, countedLater, casesIn(path), { stepping: "a0" });
  }
});

Deno.test("counters change no fence for A0, though the kernel's own atomic of the same form does", async () => {
  const fencesOf = async (bytes, options) => {
    const { code } = await disasm((await rewrite(bytes, options)).bytes);
    return [...code].map(({ text }) => text).filter((text) => /^global_(wb|inv)/.test(text));
  };
  const release = "global_store_b32 v0, v1, s[0:1]\ns_wait_storecnt 0\ns_cbranch_scc0 next\ns_nop 0\nnext:";
  const atomic = "global_atomic_add_u64 v1, v[0:1], s[2:3] scope:SCOPE_DEV";
  const padding = { version: 1, to: "gfx1250-b0", passes: "pad", placement: "trampoline" };
  const define = { pad: { match: "v_mov_b32 $d, 0", after: "s_nop 0" } };
  const atOnce = { version: 1, extends: "gfx1250-b0-to-a0", passes: "profile", define: { profile: profilePass() } };
  for (
    const [body, fences] of [
      [release, []],
      ["global_inv scope:SCOPE_SE", ["global_inv scope:SCOPE_SYS"]],
      [`${release}\n${atomic}`, ["global_wb scope:SCOPE_DEV"]],
      [`${atomic}\nglobal_inv scope:SCOPE_SE`, ["global_inv scope:SCOPE_DEV"]],
    ]
  ) {
    const source = buildProgram(`${body}\ns_endpgm`);
    const counted = await profiled(source);
    // Each counter's address and its atomic are then a jump apart.
    const split = (await rewrite(counted, { recipe: { ...padding, define } })).bytes;
    assert.notDeepEqual(split, counted);
    for (const bytes of [source, counted, split]) assert.deepEqual(await fencesOf(bytes), fences, body);
    assert.deepEqual(await fencesOf(source, { recipe: atOnce }), fences, body);
  }
});

Deno.test("a counter at a WMMA leaves it next to the wait that A0 needs", async () => {
  const wmma = "v_wmma_f32_16x16x64_fp8_fp8 v[0:7], v[16:23], v[32:39], 0";
  const { bytes } = await rewrite(buildProgram(`.kernel k vgprs=64\n${wmma}\ns_endpgm`));
  assert.deepEqual(scan(await profiled(bytes, EVERYTHING)).sites, []);
});
