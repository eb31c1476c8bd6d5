import assert from "node:assert/strict";
import { basename } from "node:path";
import { buildKernels, KERNEL_FOLDER, objectName, SOURCES } from "../../scripts/dev/build_fixtures.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import {
  casesIn,
  casesWithout,
  cdnaCases,
  firstMismatch,
  KERNEL_OBJECTS,
  kernelCase,
  runCase,
} from "../../scripts/dev/kernel_cases/catalogue.ts";
import { testWith } from "../support/tools.ts";

function assertPasses(bytes, testCase) {
  const { failure, hazards } = runCase(bytes, testCase);
  assert.equal(failure, undefined);
  assert.deepEqual(hazards, [], testCase.kernel);
}

for (const path of KERNEL_OBJECTS) {
  Deno.test(`runKernel() gives the expected results for every kernel of ${basename(path)}`, () => {
    const bytes = Deno.readFileSync(path), cases = casesIn(path);
    const names = readCodeObject(bytes).kernels.map((kernel) => kernel.name);
    assert.deepEqual(cases.map((testCase) => testCase.kernel).sort(), names.sort());
    for (const testCase of cases) assertPasses(bytes, testCase);
  });
}

Deno.test("runKernel() divides and takes roots correctly over the whole range of each type", () => {
  for (const testCase of ["arithmetic_f16", "arithmetic_f32", "arithmetic_f64"].map(kernelCase)) {
    const bytes = Deno.readFileSync(testCase.objects[0]);
    for (let seed = 2; seed < 22; seed++) assert.equal(runCase(bytes, testCase, { seed }).failure, undefined);
  }
});

Deno.test("firstMismatch() rejects every case whose kernel has not run", () => {
  for (const testCase of new Set([...casesWithout(), ...cdnaCases("gfx942"), ...cdnaCases("gfx950")])) {
    assert.notEqual(firstMismatch(testCase, testCase.args()), undefined, testCase.kernel);
  }
});

Deno.test("runCase() fails an object with one changed opcode", () => {
  const tile = kernelCase("tile"), bytes = Deno.readFileSync(tile.objects[0]);
  const words = new Uint32Array(bytes.buffer, 0, bytes.length >> 2), ADD_F32 = 0x06080300, SUB_F32 = 0x08080300;
  words[words.indexOf(ADD_F32)] = SUB_F32;
  assert.match(runCase(bytes, tile).failure, /^tile: argument 2, element 0 is /);
});

async function inFolder(use) {
  const folder = await Deno.makeTempDir();
  try {
    await use(folder);
  } finally {
    await Deno.remove(folder, { recursive: true });
  }
}

for (const waveSize of [32, 64]) {
  testWith("clang-22", "lld-22", "libclc-22")(
    `runKernel() runs the catalogue built for gfx1201 in waves of ${waveSize}`,
    () =>
      inFolder(async (folder) => {
        const bySource = Map.groupBy(casesWithout("gfx1250-only", "large"), (testCase) => testCase.source);
        for (const [source, cases] of bySource) {
          await buildKernels(source, "O2", { processor: "gfx1201", waveSize }, `${folder}/object`);
          const bytes = await Deno.readFile(`${folder}/object`);
          assert.equal(readCodeObject(bytes).kernels[0].descriptor.waveSize, waveSize);
          for (const testCase of cases) assertPasses(bytes, testCase);
        }
      }),
  );
}

/** Further builds, which reach scratch memory, calls and preloaded arguments in other ways. */
const CDNA_VARIANTS = { "calls.hip": ["O0"], "private.cl": ["O0"], "launch.cl": ["preload"] };

for (const processor of ["gfx90a", "gfx942", "gfx950"]) {
  testWith("clang-22", "lld-22", "libclc-22")(
    `runKernel() runs the catalogue built for ${processor}`,
    () =>
      inFolder(async (folder) => {
        for (const [source, cases] of Map.groupBy(cdnaCases(processor), (testCase) => testCase.source)) {
          for (const variant of ["O2", ...CDNA_VARIANTS[source] ?? []]) {
            await buildKernels(source, variant, { processor, waveSize: 64 }, `${folder}/object`);
            const bytes = await Deno.readFile(`${folder}/object`);
            assert.equal(readCodeObject(bytes).kernels.length, cases.length, source);
            for (const testCase of cases) assertPasses(bytes, testCase);
          }
        }
      }),
  );
}

testWith("clang-22", "lld-22", "libclc-22")(
  "buildKernels() gives the same bytes twice, with no path of this machine in them",
  () =>
    inFolder(async (folder) => {
      for (const [source, variant] of [["tile.cl", "O2"], ["calls.hip", "debug"]]) {
        const builds = [];
        for (const output of [`${folder}/first`, `${folder}/second`]) {
          await buildKernels(source, variant, { processor: "gfx1250", waveSize: 32 }, output);
          builds.push(await Deno.readFile(output));
        }
        assert.deepEqual(builds[0], builds[1]);
        const text = new TextDecoder("latin1").decode(builds[0]);
        assert.ok(!text.includes(folder) && !text.includes(KERNEL_FOLDER.slice(0, -1)));
      }
    }),
);

Deno.test("the fixture folder has exactly the objects that its build task makes", () => {
  const built = Object.entries(SOURCES).flatMap(([source, { variants }]) =>
    variants.map((each) => objectName(source, each))
  );
  const present = [...Deno.readDirSync(KERNEL_FOLDER)].map(({ name }) => name).filter((name) => name.endsWith(".co"));
  assert.deepEqual(present.sort(), built.sort());
  assert.equal(KERNEL_OBJECTS.length, built.length);
});
