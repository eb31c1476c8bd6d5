import assert from "node:assert/strict";
import { hazardsAside } from "./pairs.ts";

const { accepts, rejects, violationsOf } = hazardsAside;

const split = (source = "v[2:3], v1", pass = "ds-2addr") =>
  `- ds_load_2addr_b32 ${source} offset1:1
  +${pass} ds_load_b32 v2, v1
  +${pass} ds_load_b32 v3, v1 offset:4
  +${pass} s_wait_dscnt 0`;

Deno.test("a site that repeats a sound one is still checked if its source, pass or banks differ", () => {
  accepts(`${split()}\n${split()}\ns_endpgm`);
  rejects(`${split()}\n${split("v[2:3], v9")}\ns_endpgm`, /^bad-replacement/);
  rejects(`${split()}\n${split(undefined, "ds-addtid")}\ns_endpgm`, /no pass of this site may replace/);
  const site = "+user v_mov_b32 v9, 0\ns_nop 0";
  rejects(`${site}\ns_set_vgpr_msb 0x40\n${site}\ns_set_vgpr_msb 0x4001\nv_mov_b32 v1, v9\ns_endpgm`, /changes v265/);
});

Deno.test("a site that repeats another has its obligations at its own place", () => {
  const site = "+user s_mov_b32 s6, 0\ns_nop 0";
  const twice = (between, after) => `${site}\n${between}\n${site}\n${after}\ns_endpgm`;
  accepts(twice("s_mov_b32 s6, 1", "s_mov_b32 s6, 2"));
  const [clobber, ...others] = violationsOf(twice("s_mov_b32 s6, 1", "s_mov_b32 s0, s6"));
  assert.deepEqual([clobber.kind, clobber.path.at(-1) - clobber.address, others], ["clobber", 8, []]);
  rejects(twice("s_load_b32 s6, s[0:1], 0", ""), /^busy-register/);
});

Deno.test("a faulty site is reported each time", () => {
  assert.equal(violationsOf(`${split("v[2:3], v9")}\n${split("v[2:3], v9")}\ns_endpgm`).length, 2);
});
