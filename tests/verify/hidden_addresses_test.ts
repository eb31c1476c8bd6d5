import assert from "node:assert/strict";
import { readCodeObject, sectionAt } from "../../lib/object/read.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { verifyRewrite } from "../../lib/verify/verify.ts";
import { assembleProgram } from "../support/program.ts";
import { accepts, rejects } from "./pairs.ts";

const MOVED = /^(stale-address|wrong-target|changed-(code|data)|stale-relocation)/;
const addressOf = (target) => `s_get_pc_i64 s[0:1]\ns_add_nc_u64 s[0:1], s[0:1], lit64({${target} - .})`;
const CALL = "s_swap_pc_i64 s[30:31], s[0:1]";
const RETURN = "s_set_pc_i64 s[30:31]";
const CALLEE = `s_endpgm\n.function f\nv_nop\nv_nop\n${RETURN}`;
const LOAD_POINTER = `${addressOf("data")}\ns_load_b64 s[0:1], s[0:1], 0`;
const FROM_VGPRS = "v_readfirstlane_b32 s0, v0\nv_readfirstlane_b32 s1, v1";

/** Each may be relocated as long as the line that starts with `!` is left out. */
const LISTINGS = {
  "an offset from a return address": `${addressOf("f")}\n${CALL}\nv_nop\ns_endpgm
    .function f\n! s_add_nc_u64 s[30:31], s[30:31], 4\n${RETURN}`,
  "the same, after a trip through a lane and the stack": `${addressOf("f")}\n${CALL}\nv_nop\ns_endpgm
    .function f\nv_writelane_b32 v2, s30, 5\nscratch_store_b32 off, v2, s32\nv_mov_b32 v2, 0
    scratch_load_b32 v3, off, s32\n! v_add_nc_u32 v3, 4, v3\nv_readlane_b32 s30, v3, 5\n${RETURN}`,
  "the same, after a trip through LDS as one word": `${addressOf("f")}\n${CALL}\nv_nop\ns_endpgm
    .function f\nv_mov_b32 v2, s30\n! ds_store_b32 v4, v2\nds_load_b32 v3, v4\nv_add_nc_u32 v3, 4, v3
    v_readfirstlane_b32 s30, v3\n${RETURN}`,
  "the same, added by an atomic": `${addressOf("f")}\n${CALL}\nv_nop\ns_endpgm
    .function f\nv_mov_b32 v2, s30\n! ds_store_b32 v4, v2\nds_add_u32 v4, v5\nds_load_b32 v3, v4
    v_readfirstlane_b32 s30, v3\n${RETURN}`,
  "an offset from a pointer that is loaded in halves": `${addressOf("data")}\nv_mov_b32 v2, 0
    global_load_b32 v0, v2, s[0:1]\nglobal_load_b32 v1, v2, s[0:1] offset:4\n! v_add_nc_u32 v0, 4, v0
    ${FROM_VGPRS}\n${CALL}\n${CALLEE}`,
  "a load from a return address": `${addressOf("f")}\n${CALL}\ns_endpgm
    .function f\n! s_load_b32 s2, s[30:31], 0x2000\n${RETURN}`,
  "an offset from a loaded pointer": `${LOAD_POINTER}\n! s_add_co_u32 s0, s0, 4\n${CALL}\n${CALLEE}`,
  "an offset that a callee adds to its argument": `${LOAD_POINTER}\ns_call_i64 s[4:5], g\n${CALL}\n${CALLEE}
    g:\n! s_add_co_u32 s0, s0, 4\ns_set_pc_i64 s[4:5]`,
  "an offset that a caller adds to an argument": `${LOAD_POINTER}\n! s_add_co_u32 s0, s0, 4\ns_call_i64 s[4:5], g
    s_endpgm\ng:\n${CALL}\n${CALLEE}`,
  "an offset added to a variable in memory": `flat_load_b64 v[0:1], v[2:3]\n! v_add_nc_u64 v[0:1], 4, v[0:1]
    flat_store_b64 v[2:3], v[0:1]\nflat_load_b64 v[0:1], v[2:3]\n${FROM_VGPRS}\n${CALL}\n${CALLEE}`,
  "a loaded pointer that is stored with an offset": `${LOAD_POINTER}\nv_mov_b64 v[0:1], s[0:1]
    ! v_add_nc_u64 v[0:1], 4, v[0:1]\nglobal_store_b64 v[2:3], v[0:1], off\n${CALLEE}`,
  "a load from a loaded pointer": `${LOAD_POINTER}\n! s_load_b32 s2, s[0:1], 4\n${CALL}\n${CALLEE}`,
  "an offset from a function's address after its first call": `${addressOf("f")}\n${CALL}\n${"v_nop\n".repeat(60)}
    ! s_add_nc_u64 s[0:1], s[0:1], 4\n${CALL}\n${CALLEE}`,
  "a relative vtable": `global_load_b64 v[0:1], v[2:3], off\nglobal_load_b32 v4, v[0:1], off
    ! v_add_nc_u32 v0, v0, v4\n${FROM_VGPRS}\n${CALL}\n${CALLEE}`,
  "an address of code that is the base of data": `${addressOf("on")}\non:\nv_mov_b64 v[0:1], s[0:1]
    ! global_load_b32 v4, v[0:1], off offset:0x2000\n${CALLEE}`,
};

for (const [name, listing] of Object.entries(LISTINGS)) {
  Deno.test(`verifyRewrite() lets no code move under ${name}`, () => {
    accepts(listing.replace(/^\s*!.*/m, ""), { table: "f" });
    rejects(listing.replace("! ", ""), MOVED, { table: "f" });
  });
}

Deno.test("verifyRewrite() follows an address through a chain of islands", () => {
  const chain = (name) => [1, 2, 3, 4].map((n) => `> s_branch ${name}${n}\n${name}${n}:`).join("\n");
  for (const name of ["an offset from a return address", "an offset from a loaded pointer"]) {
    const listing = LISTINGS[name].replace(/^\s*!.*/m, (line) => `${chain("in")}\nv_nop\n${line}\n${chain("out")}`);
    accepts(listing.replace(/^\s*!.*/m, ""), { table: "f" });
    rejects(listing.replace("! ", ""), MOVED, { table: "f" });
  }
});

/** The engine rewrites a harmless program, and the instruction that does the harm is then put into both objects. */
async function violationsAfterSwap(text, harmless, harmful) {
  const [before, after] = [harmless, harmful].map((line) => assembleProgram(text.replace("SWAP", `swap:\n${line}`)));
  const { bytes } = await rewriteObject(before.bytes);
  assert.deepEqual(verifyRewrite(before.bytes, bytes).violations, []);
  const { address, offset } = sectionAt(readCodeObject(bytes), before.labels.swap);
  const at = offset + before.labels.swap - address;
  bytes.set(after.bytes.subarray(at, at + 8), at);
  return verifyRewrite(after.bytes, bytes).violations.map(({ kind }) => kind);
}

Deno.test("verifyRewrite() sees that a load with an index may read code that moved", async () => {
  const text = (index) =>
    `.rodata 16\ns_get_pc_i64 s[0:1]\npc:\ns_add_nc_u64 s[0:1], s[0:1], lit64({BASE - pc})\n${index}\nSWAP\ns_endpgm
    pool:\n.long 7\n.function f\nds_load_2addr_b32 v[2:3], v1 offset1:1\ns_endpgm`;
  const swap = (base, index) =>
    violationsAfterSwap(text(index).replace("BASE", base), "s_load_b32 s2, s[0:1], 0", "s_load_b32 s2, s[0:1], s4");
  assert.deepEqual(await swap("pool", "s_mov_b32 s4, m0"), ["stale-address"]);
  assert.deepEqual(await swap("rodata", "s_mov_b32 s4, lit({lo f - rodata})"), ["changed-data"]);
  assert.deepEqual(await swap("rodata", "s_mov_b32 s4, 8"), []);
});

Deno.test("verifyRewrite() wants every instruction to keep its address if a jump is computed", async () => {
  const text = `s_load_b64 s[0:1], s[0:1], 0\nSWAP\ns_set_pc_i64 s[0:1]\n.function f\ns_endpgm\ns_clause 0\ns_endpgm
    .function g\ns_clause 0\ns_endpgm`;
  const kinds = await violationsAfterSwap(text, "s_mov_b32 s4, 0x100", "s_add_co_u32 s0, s0, 0x100");
  assert.deepEqual(kinds, ["erratum"]);
});
