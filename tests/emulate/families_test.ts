import assert from "node:assert/strict";
import { familyOf } from "../../lib/emulate/families.ts";
import { Program } from "../../lib/emulate/program.ts";
import { runKernel } from "../../lib/emulate/run.ts";
import { Wave } from "../../lib/emulate/wave.ts";
import { assemble } from "../../lib/isa/assemble.ts";
import { isaFor } from "../../lib/isa/processors.ts";
import { M0 } from "../../lib/isa/registers.ts";
import { buildObject } from "../../lib/object/build.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { PROCESSORS } from "../../lib/target/targets.ts";
import { finish, waveFor } from "./support.ts";

function objectOf(processor, waveSize, text) {
  const code = assemble(isaFor(processor, waveSize), `${text}\ns_endpgm`);
  return readCodeObject(buildObject({ processor, waveSize, code, kernels: [{ name: "k", arguments: [{}] }] }));
}

Deno.test("Every processor that can be rewritten can be emulated", () => {
  assert.deepEqual(PROCESSORS.filter((processor) => !familyOf(processor)), []);
});

Deno.test("runKernel() runs gfx1200 and gfx1201 in both wave sizes, and has no A0 for them", () => {
  const text = `s_load_b64 s[2:3], s[0:1], 0
    v_lshlrev_b32 v1, 2, v0
    v_mbcnt_lo_u32_b32 v2, -1, 0
    v_mbcnt_hi_u32_b32 v2, -1, v2
    s_wait_kmcnt 0
    global_store_b32 v1, v2, s[2:3]`;
  for (const processor of ["gfx1200", "gfx1201"]) {
    for (const waveSize of [32, 64]) {
      const object = objectOf(processor, waveSize, text), lanes = new Uint32Array(64);
      const launch = { groups: 1, groupSize: 64, args: [lanes] };
      assert.equal(runKernel(object, launch).fault, undefined);
      assert.deepEqual([...lanes], Array.from(lanes.keys(), (item) => item % waveSize));
      assert.throws(() => runKernel(object, { ...launch, stepping: "a0" }), /has no A0/);
      assert.throws(() => runKernel(object, { ...launch, groups: 2, clusterSize: 2 }), /has no clusters/);
    }
  }
});

Deno.test("The bits of MODE that are banks on gfx1250 select no VGPR elsewhere", () => {
  for (const [processor, written] of [["gfx1250", 257], ["gfx1201", 1]]) {
    const object = objectOf(processor, 32, "v_mov_b32 v1, 7"), wave = new Wave(new Program(object));
    wave.pc = object.kernels[0].entry;
    wave.mode |= 1 << 12;
    assert.equal(finish(wave).vgprs.indexOf(7), 32 * written);
  }
});

Deno.test("A scalar operand is the register that the processor's table gives for its code", () => {
  const machine = { processor: "gfx942", waveSize: 64 };
  const { sgprs } = finish(waveFor("s_mov_b32 m0, 7\ns_mov_b32 s0, m0", { machine }));
  assert.deepEqual([sgprs[M0], sgprs[0]], [7, 7]);
});

Deno.test("A late 64-bit result that goes to null leaves M0 alone", () => {
  const wave = waveFor("s_mov_b32 m0, 7\ns_sendmsg_rtn_b64 null, sendmsg(MSG_RTN_GET_REALTIME)");
  assert.equal(finish(wave).sgprs[M0], 7);
});

Deno.test("Outside its families' folders, the emulator names no instruction and no processor", () => {
  const folder = new URL("../../lib/emulate/", import.meta.url);
  const names = (file) => Deno.readTextFileSync(new URL(file, folder)).match(/\b(gfx\d+|(s|v|ds|global)_[a-z]\w+)/g);
  const files = [...Deno.readDirSync(folder)].filter(({ isFile }) => isFile).map(({ name }) => name);
  assert.deepEqual(files.filter(names), ["families.ts"]);
});
