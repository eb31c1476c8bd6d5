/** ROCm reads an object's metadata and symbols through comgr before it loads it. */

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { open, profile, rewrite } from "../../mod.ts";
import { assertExit } from "../scripts/batch_support.ts";
import { inTemporaryFolder, repositoryPath, spawn } from "../support/cli.ts";
import { grown, threeKernels } from "../support/holes.ts";
import { GFX1250 } from "../support/program.ts";
import { testWith } from "../support/tools.ts";

const KERNELS = repositoryPath("fixtures/kernels");
const MAKERS = [
  (object) => rewrite(object, { placement: "trampoline" }),
  (object) => rewrite(object, { placement: "relocate", entryTrampolines: true }),
  (object) => profile(object, { ownCallers: true }),
];
const MAY_CHANGE = [".sgpr_count", ".vgpr_count", ".gfx1250_revision"];

const withoutCounts = (metadata) =>
  JSON.stringify(metadata, (key, value) => MAY_CHANGE.includes(key) ? undefined : value);

testWith("libamd-comgr-dev", "clang-22")(
  "AMD's comgr reads the metadata and symbols of outputs",
  () =>
    inTemporaryFolder(async (folder) => {
      const reader = `${folder}/read_object`;
      assertExit(
        await spawn(["clang-22", repositoryPath("tests/comgr/read_object.c"), "-lamd_comgr", "-o", reader]),
        0,
      );
      const read = async (paths) => assertExit(await spawn([reader, ...paths]), 0).json;
      const made = [];
      for (const name of readdirSync(KERNELS).filter((name) => /\.(O2|v4|stripped|debug)\.co$/.test(name))) {
        const source = await open(`${KERNELS}/${name}`);
        for (const make of MAKERS) {
          const path = `${folder}/${made.length}.${name}`;
          Deno.writeFileSync(path, (await make(source)).bytes);
          made.push({ source: source.path, path });
        }
      }
      for (const machine of [GFX1250, { processor: "gfx942", waveSize: 64 }]) {
        const [source, path] = ["source", "holes"].map((name) => `${folder}/${name}.${machine.processor}.co`);
        const { bytes } = threeKernels(machine);
        Deno.writeFileSync(source, bytes);
        Deno.writeFileSync(path, await grown(bytes, "v_xor_b32", machine));
        made.push({ source, path });
      }
      const [before, after] = [await read(made.map(({ source }) => source)), await read(made.map(({ path }) => path))];
      let moved = 0;
      for (const [n, { metadata, symbols }] of after.entries()) {
        const { path } = made[n];
        assert.equal(withoutCounts(metadata), withoutCounts(before[n].metadata), path);
        for (const [index, kernel] of (await open(path)).kernels.entries()) {
          const entry = metadata["amdhsa.kernels"][index];
          assert.deepEqual(
            [entry[".name"], Number(entry[".sgpr_count"]), Number(entry[".vgpr_count"]), symbols[kernel.name].address],
            [kernel.name, kernel.sgprCount, kernel.vgprCount, kernel.address],
            path,
          );
          assert.deepEqual(symbols[entry[".symbol"]], before[n].symbols[entry[".symbol"]], path);
          if (kernel.address !== before[n].symbols[kernel.name].address) moved++;
        }
      }
      assert.ok(moved > 0);

      Deno.writeFileSync(made[0].path, Deno.readFileSync(made[0].path).subarray(0, 600));
      assertExit(await spawn([reader, made[0].path]), 1, /failed/);
    }),
);
