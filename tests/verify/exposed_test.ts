import { hazardsAside } from "./pairs.ts";

const { accepts, rejects } = hazardsAside;

const CALLS = "s_call_i64 s[30:31], f";
const STORES_POINTER = `s_get_pc_i64 s[4:5]
  s_add_nc_u64 s[4:5], s[4:5], lit64({f - .})
  v_mov_b64 v[2:3], s[4:5]
  global_store_b64 v0, v[2:3], s[0:1]`;
const THROUGH_G = `s_endpgm\n.function g\n${CALLS}`;

const listing = (kernel, body) => `${kernel}\ns_endpgm\n.function f\n${body}\ns_nop 0\ns_set_pc_i64 s[30:31]`;
const spill = (place) =>
  `+user scratch_store_b32 off, v5, ${place}
   +user v_mov_b32 v5, 0
   +user scratch_load_b32 v5, off, ${place}
   +user s_wait_loadcnt 0`;

Deno.test("verifyRewrite() rejects a spill to the stack in a function that another object can reach", () => {
  const noRoom = /^missing-resource .*a caller in another object has no room/;
  accepts(listing("", spill("s32")));
  accepts(listing(THROUGH_G, spill("s32")));
  rejects(listing("", spill("s32")), noRoom, { globals: ["f"] });
  rejects(listing("", spill("s32")), noRoom, { table: "f" });
  rejects(listing(THROUGH_G, spill("s32")), noRoom, { globals: ["g"] });
  rejects(listing(STORES_POINTER, spill("s32")), noRoom);
});

Deno.test("verifyRewrite() minds callers in other objects, though a kernel here calls the function too", () => {
  for (
    const [body, pattern, options] of [
      [spill("off"), /private memory of a caller that is not known/, { changes: { scratchBytes: 4 } }],
      ["+user v_mov_b32 v16, 0", /uses v16, which a caller|changes v16/],
      ["+user v_mov_b32 v16, 0", /uses v16, which a caller/, { declares: ["v16"] }],
      ["+user v_mov_b32 v5, 0", /changes v5, which a caller/],
      ["+user s_mov_b32 s48, 0", /changes s48, which a caller/],
    ]
  ) {
    accepts(listing(CALLS, body), options);
    rejects(listing(CALLS, body), pattern, { ...options, globals: ["f"] });
    rejects(listing(CALLS, body), pattern, { ...options, table: "f" });
    rejects(listing(`${STORES_POINTER}\n${CALLS}`, body), pattern, options);
  }
  accepts(listing(CALLS, "+user s_mov_b32 s56, 0"), { globals: ["f"] });
});

Deno.test("verifyRewrite() follows a function's address to a store, however long after a call that comes", () => {
  const calls = (name, pair) =>
    `s_get_pc_i64 ${pair}\ns_add_nc_u64 ${pair}, ${pair}, lit64({${name} - .})\ns_swap_pc_i64 s[30:31], ${pair}`;
  const stores = (pair) => `v_mov_b64 v[2:3], ${pair}\nglobal_store_b64 v0, v[2:3], s[0:1]`;
  const throughStack = `v_writelane_b32 v8, s34, 0
    v_writelane_b32 v8, s35, 1
    scratch_store_b32 off, v8, off offset:4
    s_mov_b64 s[34:35], 0
    scratch_load_b32 v9, off, off offset:4
    v_readlane_b32 s34, v9, 0
    v_readlane_b32 s35, v9, 1`;
  const text = (after) =>
    listing(
      `${calls("g", "s[36:37]")}\n${calls("f", "s[34:35]")}\n${after}\ns_endpgm\n.function g\ns_set_pc_i64 s[30:31]`,
      "+user v_mov_b32 v16, 0",
    );
  for (const between of ["s_nop 0", "s_nop 0\n".repeat(100), throughStack]) {
    rejects(text(`${between}\n${stores("s[34:35]")}`), /v16, which a caller/);
    accepts(text(`${between}\n${stores("s[36:37]")}`));
  }
});

Deno.test("verifyRewrite() lets a caller in the object keep what clang's copy of a kernel leaves alone", () => {
  const copy = "__clang_ocl_kern_imp_k";
  const text = (call) =>
    `s_endpgm\n.function g\nv_mov_b32 v5, 0\n${call}\nv_mov_b32 v0, v5\ns_set_pc_i64 s[30:31]
     .function ${copy}\n+user v_mov_b32 v5, 1\ns_nop 0\ns_set_pc_i64 s[30:31]`;
  accepts(text(""));
  rejects(
    text(`s_get_pc_i64 s[4:5]\ns_add_nc_u64 s[4:5], s[4:5], lit64({${copy} - .})\ns_swap_pc_i64 s[30:31], s[4:5]`),
    /changes v5/,
  );
});

Deno.test("CDNA: a caller in another object has only the SGPRs and AGPRs that a function shows", () => {
  const machine = { processor: "gfx942", waveSize: 64, kernel: { sgprCount: 108, vgprCount: 128, accumOffset: 64 } };
  const text = (added) =>
    `s_call_b64 s[30:31], f\ns_endpgm\n.function f\n+user ${added}\nv_accvgpr_write_b32 a3, 0\ns_setpc_b64 s[30:31]`;
  const options = (name, globals) => ({ ...machine, declares: [name], globals });
  for (const [name, added] of [["s41", "s_mov_b32 s41, 0"], ["a2", "v_accvgpr_write_b32 a2, 0"]]) {
    accepts(text(added), options(name, ["f"]));
  }
  for (
    const [name, added] of [["s42", "s_mov_b32 s42, 0"], ["vcc", "s_mov_b64 vcc, 0"], [
      "a4",
      "v_accvgpr_write_b32 a4, 0",
    ]]
  ) {
    accepts(text(added), options(name, []));
    rejects(text(added), new RegExp(`uses ${name}, which a caller that is not known`), options(name, ["f"]));
  }
});
