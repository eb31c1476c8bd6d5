import assert from "node:assert/strict";
import { runKernel } from "../../lib/emulate/run.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { rewrite, verify } from "../../mod.ts";
import { listing } from "../support/cases.ts";
import { buildProgram } from "../support/program.ts";

const RELEASE = "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)";
const USE = { match: "s_sleep", changes: "v7", before: "v_mov_b32 v7, 1" };
const MACHINES = [["gfx1250", 32], ["gfx1200", 32], ["gfx1201", 64]]
  .map(([processor, waveSize]) => ({ processor, waveSize }));

async function rewritten(machine, text, define, choices = {}) {
  const source = buildProgram(text, { vgprCount: 8 }, machine);
  const recipe = { version: 1, processor: machine.processor, passes: Object.keys(define), define };
  return { source, ...await rewrite(source, { recipe, ...choices }) };
}

for (const machine of MACHINES) {
  const test = (name, body) => Deno.test(`${machine.processor}: ${name}`, body);
  const bits = machine.processor === "gfx1250" ? "i64" : "b64";
  const call = `s_call_${bits} s[30:31], f`;
  const back = `${bits === "i64" ? "s_set_pc_i64" : "s_setpc_b64"} s[30:31]`;
  const outcome = async (text, define) => {
    const { status, refusals } = await rewritten(machine, text, define);
    return refusals.map(({ code, pass, reason }) => `${code} ${pass}: ${reason}`).join("\n") || status;
  };

  test("added code may not use a VGPR wherever a release can have run", async () => {
    for (
      const text of [
        `${RELEASE}\ns_sleep 1\ns_endpgm`,
        `s_cbranch_scc0 on\n${RELEASE}\non:\ns_sleep 1\ns_endpgm`,
        `again:\ns_sleep 1\n${RELEASE}\ns_cbranch_scc0 again\ns_endpgm`,
        `${RELEASE}\n${call}\ns_endpgm\n.function f\ns_sleep 1\n${back}`,
        `${call}\ns_sleep 1\ns_endpgm\n.function f\n${RELEASE}\n${back}`,
      ]
    ) {
      const later = { match: "s_endpgm", before: "s_nop 1" };
      assert.match(
        await outcome(text, { use: USE, later }),
        /^unsupported-edit use: the new code uses a VGPR.*$/,
      );
      assert.equal(await outcome(text.replace("DEALLOC_VGPRS", "INTERRUPT"), { use: USE }), "rewritten");
    }
  });

  test("added code may use a VGPR before a release, and on another path", async () => {
    assert.equal(await outcome(`s_sleep 1\n${RELEASE}\ns_endpgm`, { use: USE }), "rewritten");
    const use = { ...USE, match: "s_sendmsg" };
    assert.equal(await outcome(`s_nop 0\n${RELEASE}\ns_endpgm`, { use }), "rewritten");
    const branches = `s_cbranch_scc0 on\n${RELEASE}\ns_endpgm\non:\ns_sleep 1\ns_endpgm`;
    assert.equal(await outcome(branches, { use: USE }), "rewritten");
  });

  test("a pass may add a release only after the last use of a VGPR", async () => {
    const release = { match: "s_sleep", before: RELEASE };
    assert.match(
      await outcome("s_sleep 1\ns_branch on\non:\nv_mov_b32 v1, 0\nv_mov_b32 v2, 0\ns_endpgm", { release }),
      /^unsupported-edit release: the new code gives up the wave's VGPRs, and v_mov_b32 at.*$/,
    );
    assert.equal(await outcome("v_mov_b32 v1, 0\ns_sleep 1\ns_endpgm", { release }), "rewritten");
  });

  test("the emulator faults on a VGPR after a release", () => {
    const faultOf = (text) =>
      runKernel(readCodeObject(buildProgram(`${text}\ns_endpgm`, {}, machine)), { groups: 1, groupSize: 128 }).fault;
    for (const use of ["v_mov_b32 v1, 0", "v_readfirstlane_b32 s4, v0", "ds_load_b32 v1, v0"]) {
      const { kind, reason } = faultOf(`${RELEASE}\n${use}`);
      assert.match(`${kind}: ${reason}`, /^register-range: v\d is \w+, but the wave has given up its VGPRs/);
      assert.equal(faultOf(`${use}\n${RELEASE}\ns_mov_b32 s5, 0`), undefined);
      assert.equal(faultOf(`s_sendmsg sendmsg(MSG_INTERRUPT)\n${use}`), undefined);
    }
  });
}

const GFX1201 = { processor: "gfx1201", waveSize: 32 };
const NOP_AND_RELEASE = /s_nop 0\s+s_sendmsg/;

Deno.test("gfx1201: a release has its nop after any edit", async () => {
  for (
    const pass of [
      { match: "s_sendmsg", before: "s_sleep 1" },
      { match: "s_sendmsg", after: "s_sleep 1" },
      { match: "s_sendmsg", replace: "s_sleep 1\n$instruction" },
      { match: "s_nop", after: "s_sleep 1" },
      { match: "s_nop", before: "s_sleep 1" },
      { match: "s_nop", replace: "s_sleep 1" },
      { match: "v_mov_b32", after: "s_sleep 1" },
    ]
  ) {
    for (const placement of ["relocate", "trampoline"]) {
      for (const middle of [`s_nop 0\n${RELEASE}\non:`, `s_nop 0\non:\n${RELEASE}`]) {
        const text = `s_cbranch_scc0 on\nv_mov_b32 v1, 0\n${middle}\ns_endpgm`;
        const { source, bytes, refusals } = await rewritten(GFX1201, text, { pass }, { placement });
        assert.deepEqual(refusals, []);
        assert.match(await listing(bytes), NOP_AND_RELEASE, JSON.stringify([pass, placement, middle]));
        assert.ok((await verify(source, bytes)).isSound);
      }
    }
  }
});

Deno.test("an added release gets a nop only where the processor needs one", async () => {
  for (const machine of MACHINES) {
    const { bytes } = await rewritten(machine, "s_endpgm", { pass: { match: "s_endpgm", before: RELEASE } });
    assert.equal(NOP_AND_RELEASE.test(await listing(bytes)), machine.processor !== "gfx1250");
  }
});
