import assert from "node:assert/strict";
import { buildKernels } from "../../scripts/dev/build_fixtures.ts";
import { HOST, makeBundle, unbundle } from "../container/support.ts";
import { hotswap } from "../support/cli.ts";
import { testWith } from "../support/tools.ts";
import { withFiles } from "./support.ts";

/** Sends what is stored to LDS through a borrowed VGPR, and takes from it what a borrowed SGPR has just added. */
const recipe = (amount = "$step") =>
  `version: 1
processor: [gfx1250, gfx1200, gfx1201]
extends: gfx1250-b0-to-a0
passes: detour
define:
  detour:
    match: ds_store_b32 $address, $data $rest...
    scratch: { step: sgpr, copy: vgpr }
    replace: |
      s_mov_b32 $step, 1234
      s_wait_alu 0
      v_add_nc_u32 $copy, $step, $data
      v_subrev_nc_u32 $copy, ${amount}, $copy
      s_wait_alu 0
      ds_store_b32 $address, $copy $rest
      s_wait_dscnt 0
`;
const MACHINES = ["gfx1200", "gfx1201"].flatMap((processor) => [32, 64].map((waveSize) => ({ processor, waveSize })));
const INPUT = Uint32Array.from({ length: 128 }, (_, n) => n * n + 7);
const FILES = { "r.yaml": recipe(), "wrong.yaml": recipe("1"), "in.bin": new Uint8Array(INPUT.buffer) };
const test = testWith("clang-22", "lld-22", "clang-tools-22");

async function succeeding(...args) {
  const result = await hotswap(...args);
  assert.equal(result.code, 0, result.stdout + result.stderr);
  return result;
}

async function assertSums(folder, object) {
  const launch = ["--kernel", "reduce_sum", "--groups", "1", "--group-size", "128"];
  await succeeding("exec", object, ...launch, "--arg", `out:4:${folder}/sum.bin`, `in:${folder}/in.bin`, "u32:128");
  assert.equal(new Uint32Array(Deno.readFileSync(`${folder}/sum.bin`).buffer)[0], INPUT.reduce((a, b) => a + b));
}

for (const machine of MACHINES) {
  test(`a recipe rewrites, verifies and executes ${machine.processor} code in waves of ${machine.waveSize}`, () =>
    withFiles(FILES, async (folder) => {
      const [source, output, good] = [`${folder}/k.co`, `${folder}/new.co`, ["--recipe", `${folder}/r.yaml`]];
      await buildKernels("lds.cl", "O2", machine, source);
      for (const [placement, policy] of [["relocate", "dead-pair"], ["trampoline", "watermark-only"]]) {
        const options = [...good, "--placement", placement, "--sgpr-policy", policy];
        const [{ status, siteCounts }] = (await succeeding("rewrite", source, "-o", output, ...options, "--json")).json;
        assert.deepEqual([status, Object.keys(siteCounts).filter((name) => name !== "hints" && name !== "hazards")], [
          "rewritten",
          [
            "detour",
          ],
        ]);
        await succeeding("verify", source, output, ...options, "--execute");
        await assertSums(folder, output);
      }
      const wrong = ["--recipe", `${folder}/wrong.yaml`];
      await succeeding("rewrite", source, "-o", output, ...wrong);
      const { code, stdout } = await hotswap("verify", source, output, ...wrong, "--execute");
      assert.equal(code, 1);
      assert.match(stdout, /static: no violation/);
    }));
}

test("a recipe rewrites each object of a bundle that it is for, and copies the others", () =>
  withFiles({ ...FILES, "one.yaml": recipe().replace("gfx1200, ", "") }, async (folder) => {
    const entries = [];
    for (const [processor, waveSize] of [["gfx1200", 32], ["gfx1201", 64], ["gfx1250", 32]]) {
      await buildKernels("lds.cl", "O2", { processor, waveSize }, `${folder}/k.co`);
      entries.push([`hipv4-amdgcn-amd-amdhsa--${processor}`, Deno.readFileSync(`${folder}/k.co`)]);
    }
    const [source, output] = [`${folder}/all.bundle`, `${folder}/new.bundle`];
    Deno.writeFileSync(source, makeBundle([[HOST, new Uint8Array()], ...entries]));
    for (
      const [options, expected] of [
        [["--recipe", `${folder}/r.yaml`], [true, true, true]],
        [["--recipe", `${folder}/one.yaml`], [false, true, true]],
        [[], [false, false, true]],
      ]
    ) {
      await succeeding("rewrite", source, "-o", output, ...options);
      await succeeding("verify", source, output, ...options, "--execute");
      for (const [n, [id, old]] of entries.entries()) {
        const bytes = unbundle(folder, Deno.readFileSync(output), id);
        assert.equal(bytes.join() !== old.join(), expected[n], id);
        await assertSums(folder, `${folder}/entry`);
      }
    }
  }));
