/** Instructions that compilers seldom emit, and that the test of ALU operations cannot try at random. */

import { assertSameEverywhere, GFX1250, kernels, program, transpilerTest } from "./support.ts";

const MIX = "s_wait_loadcnt_dscnt 0\nv_mad_u32 v3, v3, 31, v8\nv_mad_u32 v3, v3, 31, v9";
const SOME_LANES = "s_mov_b32 exec_lo, 0xfdff7bf6";
const each = (lines, start = "") =>
  `v_mov_b32 v3, 1\nv_mov_b64 v[8:9], 0\nv_mul_lo_u32 v6, v2, v2\nv_not_b32 v7, v2\n${start}\n${SOME_LANES}\n` +
  lines.map((line) => `${line}\n${MIX}`).join("\n");
const OWN_CELLS = "v_lshlrev_b32 v4, 4, v0\nds_store_b64 v4, v[6:7]\nds_store_b64 v4, v[2:3] offset:8";
const READ_CELLS = ["ds_load_b64 v[8:9], v4", "ds_load_b64 v[8:9], v4 offset:8"];

transpilerTest("LDS atomics that LLVM has no operation for", async () => {
  const bodies = {
    updates: each([
      "ds_rsub_rtn_u32 v8, v4, v2 offset:4",
      "ds_rsub_u64 v4, v[6:7] offset:8",
      "ds_mskor_b32 v4, v2, v6",
      "ds_mskor_rtn_b64 v[8:9], v4, v[6:7], v[2:3]",
      "ds_condxchg32_rtn_b64 v[8:9], v4, v[6:7] offset:8",
      ...READ_CELLS,
      "ds_storexchg_2addr_rtn_b32 v[8:9], v4, v2, v6 offset0:1 offset1:2",
      "ds_storexchg_2addr_rtn_b64 v[8:11], v4, v[2:3], v[6:7] offset1:1",
      ...READ_CELLS,
    ], OWN_CELLS),
    counters: each(["ds_append v8 offset:8", "ds_consume v9 offset:8", "ds_append v8 offset:8"], OWN_CELLS),
  };
  await assertSameEverywhere(program(kernels(bodies, "lds=1024")), { groupSizes: [32] });
  const arrivals = [
    "ds_atomic_barrier_arrive_rtn_b64 v[8:9], v4, v[6:7]",
    "ds_atomic_async_barrier_arrive_b64 v4 offset:8\ns_wait_asynccnt 0",
  ];
  const barriers = each([...arrivals, ...READ_CELLS], OWN_CELLS);
  await assertSameEverywhere(program(kernels({ barriers }, "lds=1024")), { targets: [GFX1250] });
});

transpilerTest("permutes within groups of lanes, and forwards", async () => {
  const shapes = [[1, 2], [3, 8], [9, 8], [5, 32], [40, 16]];
  const bodies = Object.fromEntries(["bcast", "up", "down", "xor"].map((kind) => [
    kind,
    each(shapes.map(([amount, width]) => `v_permlane_${kind}_b32 v8, v2, ${amount}, ${width}`)),
  ]));
  bodies.index = each(shapes.map(([, width]) => `v_permlane_idx_gen_b32 v8, v2, ${width}`));
  bodies.forwards = each(["ds_permute_b32 v8, v2, v6 offset:4"]);
  await assertSameEverywhere(program(kernels(bodies)));
});

transpilerTest("blocks of registers move by the mask in M0, which may also hold two indices", async () => {
  const fill = Array.from({ length: 8 }, (_, n) => `v_add_nc_u32 v${16 + n}, ${n}, v2\ns_movk_i32 s${20 + n}, ${7 * n}`)
    .join("\n");
  const gather = [16, 18, 20, 22].map((n) =>
    `v_add_nc_u32 v8, s${n + 4}, v${n}\nv_add_nc_u32 v9, s${n + 5}, v${n + 1}`
  );
  const withM0 = (mask) => `${fill}\nv_readfirstlane_b32 s8, v2\ns_and_b32 m0, s8, ${mask}`;
  await assertSameEverywhere(program(kernels({
    blocks: each([
      "s_mov_b32 m0, 0xff\nscratch_store_block off, v[16:47], s9",
      "s_and_b32 m0, s8, 0x3f\nscratch_load_block v[16:47], off, s9 offset:8",
      "s_mov_b32 m0, 5\nv_lshlrev_b32 v4, 2, v1\nglobal_load_block v[16:47], v4, s[6:7]",
      "global_load_monitor_b64 v[8:9], v4, s[6:7]",
      ...gather,
    ], `${withM0(0)}\ns_mov_b32 s9, 0`),
    indices: each(
      ["v_movrelsd_2_b32 v16, v19", "v_swaprel_b32 v18, v17", "s_movrelsd_2_b32 s20, s23", ...gather],
      withM0("0x30003"),
    ),
  }, "scratch=160 vgprs=48")));
});
