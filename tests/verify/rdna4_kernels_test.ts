import assert from "node:assert/strict";
import { eachSite } from "../../lib/passes/pass.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { describeNote, verifyByExecution } from "../../lib/verify/execute/execute.ts";
import { describeViolation, verifyRewrite } from "../../lib/verify/verify.ts";
import { buildKernels } from "../../scripts/dev/build_fixtures.ts";
import { casesWithout } from "../../scripts/dev/kernel_cases/catalogue.ts";
import { inFolder } from "../container/support.ts";
import { testWith } from "../support/tools.ts";

const BORROWS = {
  name: "borrows",
  summary: "writes scratch registers before each store",
  matches: ({ name }) => /^(global|ds|flat)_store/.test(name),
  plan: eachSite((site, context) => {
    const borrowed = [context.borrowSgprs(site, 1), context.borrowVgprs(site, 1)];
    if (borrowed.some(({ kind }) => kind !== "loan")) return undefined;
    return {
      kind: "edit",
      site,
      borrowed,
      before: `s_mov_b32 ${borrowed[0].name}, 1\nv_mov_b32 ${borrowed[1].name}, 2`,
    };
  }),
};

const CHOICES = [{ placement: "relocate" }, { placement: "trampoline", farJump: "set-pc" }];

for (const waveSize of [32, 64]) {
  testWith("clang-22", "lld-22", "libclc-22")(
    `both checks pass the engine's rewrites of compiled gfx1201 kernels in waves of ${waveSize}`,
    () =>
      inFolder(async (folder) => {
        for (const file of new Set(casesWithout("gfx1250-only", "large").map(({ source }) => source))) {
          await buildKernels(file, "O2", { processor: "gfx1201", waveSize }, `${folder}/object`);
          const source = await Deno.readFile(`${folder}/object`);
          for (const choices of CHOICES) {
            const { bytes, refusals } = await rewriteObject(source, uniformPlan([BORROWS], choices));
            assert.deepEqual(refusals, [], file);
            const verdict = verifyRewrite(source, bytes);
            assert.deepEqual(verdict.violations.map(describeViolation), [], file);
            const { failures, sites } = verifyByExecution(source, bytes, { states: 2, stepBudget: 2000 });
            assert.deepEqual(failures.map(describeNote), [], file);
            assert.ok(sites.executed > 0 && sites.executed === verdict.sites, file);
          }
        }
      }),
  );
}
