/** Accesses whose meaning is gfx1250's own: flat pointers to scratch, masked copies, and releases. */

import assert from "node:assert/strict";
import { raiseToIR } from "../../lib/raise/raise.ts";
import {
  assertSameEverywhere,
  BARRIER,
  failureOf,
  GFX1250,
  GFX942,
  inPairs,
  kernels,
  outputOf,
  program,
  transpiled,
  transpilerTest,
  WAVE32,
  WAVE64,
} from "./support.ts";

/** Stores the input in scratch, and leaves a flat pointer to it in v[6:7]. */
const OWN_POINTER = `
  scratch_store_b32 off, v2, off offset:4
  s_wait_storecnt 0
  s_mov_b64 s[8:9], src_flat_scratch_base_lo
  v_mbcnt_lo_u32_b32 v7, -1, 0
  v_lshlrev_b32 v7, 20, v7
  v_mov_b32 v6, 4
  v_add_nc_u64 v[6:7], s[8:9], v[6:7]`;
const LOAD = "flat_load_b32 v3, v[6:7]\ns_wait_loadcnt_dscnt 0";

transpilerTest("a flat pointer to a variable is not taken for one to scratch", async () => {
  const bytes = program(
    `.data 16\n` + kernels({
      k: `${OWN_POINTER}
      ${LOAD}
      s_get_pc_i64 s[10:11]
    pc:
      s_add_nc_u64 s[10:11], s[10:11], lit64({data - pc + 4})
      v_mov_b64 v[6:7], s[10:11]
      flat_load_b32 v4, v[6:7]
      s_wait_loadcnt_dscnt 0
      v_add_nc_u32 v3, v3, v4`,
    }, "scratch=16"),
  );
  await assertSameEverywhere(bytes);
});

const SEEN = {
  changed: `${OWN_POINTER}\nv_xor_b32 v7, 0x100000, v7\n${LOAD}`,
  permuted: `${OWN_POINTER}\nv_mov_b32_dpp v7, v7 row_xmask:1\n${LOAD}`,
  untagged: `${OWN_POINTER.replace("v_lshlrev_b32 v7, 20, v7", "v_mov_b32 v7, 0")}\n${LOAD}`,
  neighbour: `${OWN_POINTER.replace("v_lshlrev_b32", "v_xor_b32 v7, 1, v7\n$&")}\n${LOAD}`,
  shared: `${OWN_POINTER}
    v_lshlrev_b32 v4, 3, v0
    ds_store_b64 v4, v[6:7]
    ${BARRIER}
    v_xor_b32 v4, 8, v4
    ds_load_b64 v[6:7], v4
    s_wait_dscnt 0
    ${LOAD}`,
};

transpilerTest("another lane's scratch is reached on gfx1250, and refused elsewhere", async () => {
  await assertSameEverywhere(program(kernels(SEEN, "scratch=16 lds=512")), { targets: [GFX1250] });
  for (const [name, body] of Object.entries(SEEN)) {
    for (const target of [WAVE32, GFX942]) {
      const { reason, detail } = failureOf(program(kernels({ [name]: body }, "scratch=16 lds=512")), target);
      assert.match(`${reason}: ${detail}`, /^unsupported-on-target: .* another lane's$/, name);
    }
  }
});

transpilerTest(
  "a pointer to scratch that cannot be followed works in its own lane, and faults in any other",
  async () => {
    const through = (distance) =>
      `${OWN_POINTER}
    v_lshlrev_b32 v4, 3, v0
    flat_store_b64 v4, v[6:7], s[6:7] offset:4096
    ${BARRIER}
    v_xor_b32 v4, ${8 * distance}, v4
    global_load_b64 v[6:7], v4, s[6:7] offset:4096
    s_wait_loadcnt 0
    ${LOAD}`;
    const source = program(
      kernels({ own: through(0), lane: through(1), half: through(32), wave: through(64) }, "scratch=16"),
    );
    const launch = { groups: 1, groupSize: 128 };
    await inPairs([WAVE32, WAVE64, GFX942], async (target) => {
      const output = await transpiled(source, target);
      assert.deepEqual(outputOf(output, { kernel: "own", ...launch }), outputOf(source, { kernel: "own", ...launch }));
      for (const kernel of ["lane", "half", "wave"]) {
        assert.throws(() => outputOf(output, { kernel, ...launch }), /faults: .*stray-access/);
      }
    });
  },
);

transpilerTest("an asynchronous load fetches nothing for a lane whose address is past the end of LDS", async () => {
  const bytes = program(kernels({
    k: `
      v_lshlrev_b32 v6, 2, v0
      ds_store_b32 v6, v1
      s_wait_dscnt 0
      v_cmp_gt_u32 vcc_lo, 20, v0
      v_cndmask_b32 v5, 0x7f8, v6, vcc_lo
      v_cndmask_b32 v4, 0x40000000, v6, vcc_lo
      global_load_async_to_lds_b32 v5, v4, s[6:7] offset:8
      s_wait_asynccnt 0
      ds_load_b32 v3, v6
      s_wait_dscnt 0`,
  }, "lds=512"));
  await assertSameEverywhere(bytes);
});

Deno.test("gfx942 writes its cache back for a release, and for nothing else", () => {
  const DATA = "global_store_b32 v1, v2, s[4:5]", WAIT = "s_wait_storecnt 0";
  const FLAG = "global_store_b32 v1, v2, s[6:7] scope:SCOPE_DEV",
    ADD = "global_atomic_add_u32 v1, v2, s[6:7] scope:SCOPE_DEV";
  const MEET = "s_barrier_signal -1\ns_barrier_wait -1";
  const cases = [
    [1, DATA, WAIT, FLAG],
    [1, DATA, WAIT, ADD, ADD],
    [1, DATA, WAIT, "s_cbranch_scc0 on", "s_nop 0", "on:", FLAG],
    [1, "s_bitcmp1_b32 ttmp9, 0", "s_cbranch_scc0 on", DATA, WAIT, MEET, "s_endpgm", "on:", MEET, ADD],
    [1, DATA, "global_wb scope:SCOPE_DEV", WAIT, FLAG],
    [0, DATA, ADD],
    [0, "ds_store_b32 v1, v2", BARRIER, ADD],
    [0, DATA, WAIT, DATA],
  ];
  for (const [count, ...lines] of cases) {
    const { ir } = raiseToIR(program(kernels({ k: lines.join("\n") }, "lds=512")), { to: "gfx942" });
    assert.equal(ir.split('fence syncscope("agent") release').length - 1, count, lines.join("\n"));
  }
});
