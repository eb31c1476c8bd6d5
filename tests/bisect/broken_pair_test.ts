import assert from "node:assert/strict";
import { findCulprits } from "../../lib/bisect/bisect.ts";
import { runKernel } from "../../lib/emulate/run.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { hex } from "../../lib/support/text.ts";
import { hotswap, inTemporaryFolder } from "../support/cli.ts";
import { HANG, HANG_LAUNCH, HANG_RESULT, rewriteWithBrokenLender } from "../support/hang.ts";

const object = readCodeObject(HANG.bytes);
const { culprit, compare, loop } = HANG.labels;
const RELOCATE = uniformPlan(undefined, { placement: "relocate" });
const SET_PC = uniformPlan(undefined, { placement: "trampoline", farJump: "set-pc" });

function run(bytes) {
  const out = new Uint32Array(32);
  return { ...runKernel(readCodeObject(bytes), { ...HANG_LAUNCH, args: [out] }), out };
}

Deno.test("the real choice of dead pairs leaves the kernel working", async () => {
  const { bytes, sites } = await rewriteObject(HANG.bytes, SET_PC);
  const site = sites.find(({ address }) => address === culprit);
  assert.deepEqual([site.placement, site.borrowed[0].source], ["set-pc", "dead"]);
  for (const each of [HANG.bytes, bytes]) assert.deepEqual([run(each).fault, run(each).out], [undefined, HANG_RESULT]);
});

Deno.test("with that choice broken, exec shows the hang, verify --execute fails, and explain shows the read", async () => {
  await inTemporaryFolder(async (folder) => {
    const [source, broken, out] = ["old.co", "new.co", "out.bin"].map((name) => `${folder}/${name}`);
    Deno.writeFileSync(source, HANG.bytes);
    Deno.writeFileSync(broken, await rewriteWithBrokenLender(object, SET_PC));

    const launch = ["--kernel=spin", "--groups=1", "--group-size=32", "--step-budget=3000", `--arg=out:128:${out}`];
    const hang = await hotswap("exec", broken, ...launch, "--json");
    const { kind, address } = hang.json[0].fault;
    assert.deepEqual([hang.code, kind], [1, "step-budget"]);
    assert.ok(address >= loop && address <= compare + 4, "it spins in the loop");
    assert.throws(() => Deno.statSync(out), Deno.errors.NotFound);

    const verdict = await hotswap("verify", source, broken, "--execute", "--json");
    const [{ status, static: { violations }, execution }] = verdict.json;
    assert.deepEqual([verdict.code, status, execution.status], [1, "failed", "failed"]);
    assert.ok(
      violations.some(({ kind, register, path }) => kind === "clobber" && register === "s6" && path.at(-1) === compare),
    );
    assert.ok(execution.failures.some(({ subject, reason }) => subject === "route" && /s6/.test(reason)));

    const { stdout } = await hotswap("explain", broken, "--at", hex(culprit));
    assert.match(stdout, new RegExp(`borrows s\\[6:7\\].*\n +s6 is READ at ${hex(compare)}: s_cmp_lg_u32 s8, s6`));
  });
});

Deno.test("with that choice broken, findCulprits() names the site", async () => {
  const subject = { object, good: RELOCATE, bad: SET_PC };
  let suspects;
  const result = await findCulprits([subject], async (candidate) => {
    suspects = candidate.suspectCount;
    const bytes = await rewriteWithBrokenLender(object, candidate.planFor(subject));
    return bytes === undefined ? "skip" : run(bytes).fault === undefined ? "pass" : "fail";
  });
  assert.equal(suspects, 6);
  const { status, sites, isExact, others, avoidance } = result;
  assert.deepEqual([status, isExact, others, avoidance], ["found", true, 0, "pass"]);
  assert.deepEqual(sites.map(({ kernel, pass, address }) => [kernel, pass, address]), [["spin", "ds-2addr", culprit]]);
});
