import assert from "node:assert/strict";
import { readCodeObject, sectionAt } from "../../lib/object/read.ts";
import { DEFAULT_PASSES } from "../../lib/passes/list.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { epilogue, filler, hash, KERNEL_DEFAULTS, PROLOGUE, resultOf } from "../support/crowded.ts";
import { assembleProgram, buildProgram } from "../support/program.ts";

const SITE = "ds_load_2addr_b32 v[2:3], v1 offset0:1\ns_wait_dscnt 0\nv_add3_u32 v4, v4, v2, v3";
const CALLEE = `.function f\n${SITE}\ns_set_pc_i64 s[30:31]`;
const END = epilogue(["s8", "s9", "s10", "s11", "s30", "s31"]);

function addressOf(target, pair = "s[8:9]", pc = "pc") {
  return `s_get_pc_i64 ${pair}\n${pc}:\ns_add_nc_u64 ${pair}, ${pair}, lit64({${target} - ${pc}})`;
}

/** Takes the address in s[8:9] out of the tracer's sight, and brings it back. */
const THROUGH_VGPRS = "v_mov_b64 v[8:9], s[8:9]\nv_readfirstlane_b32 s8, v8\nv_readfirstlane_b32 s9, v9";
const LOAD = `s_load_b32 s10, s[8:9], 0\ns_wait_kmcnt 0\n${hash("s10")}`;
const CALL_BY_OFFSET = `s_load_b32 s10, s[8:9], 0\ns_wait_kmcnt 0\ns_ashr_i32 s11, s10, 31
  s_add_nc_u64 s[8:9], s[8:9], s[10:11]`;

/** Calls `f`, which is to skip the 20 bytes after the call. */
const CALL_AND_SKIP = `${addressOf("f")}\ns_swap_pc_i64 s[30:31], s[8:9]\n${SITE}\n${END}`;
const SKIP = "s_add_nc_u64 s[30:31], s[30:31], 20";
const RETURN = "s_set_pc_i64 s[30:31]";
/** Loads the address of `f`, whose first 8 bytes are to be skipped. */
const LOAD_POINTER = `.data 32\n.pointer 0, f\n${PROLOGUE}\n${addressOf("data")}\ns_mov_b64 s[10:11], s[8:9]
  s_load_b64 s[8:9], s[8:9], 0\ns_wait_kmcnt 0`;
const CALL_POINTER = `s_swap_pc_i64 s[30:31], s[8:9]\n${END}\n.function f\nds_load_2addr_b32 v[2:3], v1 offset0:1
  v_add_nc_u32 v4, 1, v4\ns_wait_dscnt 0\n${RETURN}`;
const FROM_VGPRS = "s_wait_idle\nv_readfirstlane_b32 s8, v8\nv_readfirstlane_b32 s9, v9";
/** `f` starts with a literal, 4 bytes in. */
const WITH_LITERAL = `.function f\nv_mov_b32 v5, 0x12345678\n.repeat 8, v_nop\n${SITE}\n${RETURN}`;

/** `word` gives the first word of `.rodata`. Each has one site, which is relocated only if it `moves`. */
const PROGRAMS = {
  "a loop that steps through data, which lies before the code": {
    text: `${PROLOGUE}\n${SITE}\n${addressOf("rodata")}\ns_mov_b32 s11, 4\nagain:\n${LOAD}
      s_add_nc_u64 s[8:9], s[8:9], 4\ns_sub_co_u32 s11, s11, 1\ns_cmp_lg_u32 s11, 0\ns_cbranch_scc1 again\n${END}`,
    moves: true,
  },
  "the address of data, with an offset folded in that lands in the code": {
    text: `${PROLOGUE}\n${SITE}\nmiddle:\ns_nop 1\n${addressOf("middle")}\n${THROUGH_VGPRS}
      s_add_nc_u64 s[8:9], s[8:9], lit64({rodata - middle})\n${LOAD}\n${END}`,
  },
  "the same, from a relocation": {
    text: `.data 8\n.pointer 0, middle\n${PROLOGUE}\n${SITE}\nmiddle:\nv_nop\n${addressOf("data")}
      s_load_b64 s[8:9], s[8:9], 0\ns_wait_kmcnt 0\ns_add_nc_u64 s[8:9], s[8:9], lit64({rodata - middle})
      ${LOAD}\n${END}`,
  },
  ...Object.fromEntries(["", ".stripped"].map((stripped) => [`a relative vtable ${stripped}`, {
    text: `${stripped}\n.kernel k\n${PROLOGUE}\n${addressOf("rodata")}\n${THROUGH_VGPRS}\n${CALL_BY_OFFSET}
      s_swap_pc_i64 s[30:31], s[8:9]\n${END}\n${CALLEE}`,
    word: ({ f, rodata }) => f - rodata,
  }])),
  "a computed call to a stripped function before the kernel": {
    text: `.stripped\n${CALLEE}\n.kernel k\n${PROLOGUE}\n${addressOf("rodata")}\n${CALL_BY_OFFSET}
      s_add_nc_u64 s[8:9], s[8:9], 2\ns_swap_pc_i64 s[30:31], s[8:9]\n${END}`,
    word: ({ f, rodata }) => f - rodata - 2,
  },
  "a computed call into the middle of a function, whose site is far from new code": {
    text: `${PROLOGUE}\n${
      addressOf("f")
    }\ns_load_b64 s[10:11], s[0:1], 0x80\ns_wait_kmcnt 0\ns_add_nc_u64 s[10:11], s[10:11], 24
      s_add_nc_u64 s[8:9], s[8:9], s[10:11]\ns_swap_pc_i64 s[30:31], s[8:9]\n${END}
      .function f\n.repeat 7, s_mov_b64 s[8:9], 1\nds_load_2addr_b32 v[2:3], v1 offset0:1\nhere:
      s_mov_b64 s[10:11], 1\ns_cbranch_execz here\ns_wait_dscnt 0\ns_set_pc_i64 s[30:31]\n${filler()}`,
  },
  "an address beyond 2^53": {
    text: `${PROLOGUE}\n${SITE}\ns_get_pc_i64 s[8:9]\npc:\ns_add_nc_u64 s[8:9], s[8:9], lit64(0x4000000000000004)
      ${THROUGH_VGPRS}\ns_sub_nc_u64 s[8:9], s[8:9], lit64(0x4000000000000004)
      s_add_nc_u64 s[8:9], s[8:9], lit64({rodata - pc})\n${LOAD}\n${END}`,
  },
  "the base of a load that lands on a site": {
    text: `${PROLOGUE}\nmiddle:\n${SITE}\n${addressOf("middle", "s[8:9]", "base")}
      v_mov_b32 v8, lit({lo data - middle})\nglobal_load_b32 v4, v8, s[8:9]\ns_wait_loadcnt 0\n${END}\n.data 8`,
  },
  "the address of data that lands inside an instruction": {
    text: `${PROLOGUE}\nmiddle:\n${SITE}\n${addressOf("middle + 4")}\n${THROUGH_VGPRS}
      s_add_nc_u64 s[8:9], s[8:9], lit64({rodata - middle - 4})\n${LOAD}\n${END}`,
  },
  "the address of data that lands in the padding before a function": {
    text: `${PROLOGUE}\n${
      addressOf("padding")
    }\n${THROUGH_VGPRS}\ns_add_nc_u64 s[8:9], s[8:9], lit64({rodata - padding})
      ${LOAD}\ns_call_i64 s[30:31], f\n${END}\npadding:\n.repeat 4, s_nop 0\n${CALLEE}`,
  },
  "a table in the code, with no symbol, whose address goes to VGPRs": {
    text: `${PROLOGUE}\n${SITE}\n${
      addressOf("table")
    }\n${THROUGH_VGPRS}\n${LOAD}\n${END}\ntable:\n.long 0x7e000000\n.long 0xffffffff`,
    moves: true,
  },
  "an offset from a return address": { text: `${PROLOGUE}\n${CALL_AND_SKIP}\n.function f\n${SKIP}\n${RETURN}` },
  "an offset from a return address that a spill and a call have carried": {
    text: `${PROLOGUE}\n${CALL_AND_SKIP}\n.function f\nv_writelane_b32 v9, s30, 3\nv_writelane_b32 v9, s31, 4
      scratch_store_b32 off, v9, off offset:4\ns_wait_idle\nv_mov_b32 v9, 0\ns_call_i64 s[30:31], g
      scratch_load_b32 v9, off, off offset:4\ns_wait_idle\nv_readlane_b32 s30, v9, 3\nv_readlane_b32 s31, v9, 4
      ${SKIP}\n${RETURN}\n.function g\n${RETURN}`,
  },
  "an offset that another function adds to a return address": {
    text: `${PROLOGUE}\n${CALL_AND_SKIP}\n.function f\ns_call_i64 s[10:11], g\n${RETURN}
      .function g\n${SKIP}\ns_set_pc_i64 s[10:11]`,
  },
  ...Object.fromEntries(
    Object.entries({
      "that went through LDS":
        "ds_store_b32 v1, v6 offset:512\ns_wait_idle\nds_load_b32 v6, v1 offset:512\ns_wait_idle\nv_add_nc_u32 v6, 20, v6",
      "added by an atomic":
        "v_mov_b32 v7, 20\nds_store_b32 v1, v6 offset:512\nds_add_u32 v1, v7 offset:512\nds_load_b32 v6, v1 offset:512",
      "that is permuted afterwards": "v_add_nc_u32 v6, 20, v6\nds_bpermute_b32 v6, v1, v6",
    }).map(([name, code]) => [`an offset from a return address ${name}`, {
      text: `${PROLOGUE}\n${CALL_AND_SKIP}\n.function f\nv_mov_b32 v6, s30\n${code}\ns_wait_idle
        v_readfirstlane_b32 s30, v6\n${RETURN}`,
    }]),
  ),
  "an offset from a pointer that is loaded in halves": {
    text: `${LOAD_POINTER}\nv_mov_b32 v7, 0\nglobal_load_b32 v8, v7, s[10:11]\nglobal_load_b32 v9, v7, s[10:11] offset:4
      s_wait_idle\nv_add_nc_u32 v8, 8, v8\n${FROM_VGPRS}\n${CALL_POINTER}`,
  },
  "code that is read through a pointer kept in LDS": {
    text:
      `${LOAD_POINTER}\nv_mov_b64 v[8:9], s[8:9]\nds_store_b64 v1, v[8:9] offset:512\nds_load_b64 v[6:7], v1 offset:512
      s_wait_idle\nglobal_load_b32 v4, v[6:7], off offset:4\n${END}\n${WITH_LITERAL}`,
  },
  "code that is read from the data before it, by an index in that data": {
    text: `${PROLOGUE}\n${addressOf("rodata")}\ns_load_b32 s10, s[8:9], 0\ns_wait_kmcnt 0\ns_load_b32 s10, s[8:9], s10
      s_wait_kmcnt 0\n${hash("s10")}\ns_call_i64 s[30:31], f\n${END}\n${WITH_LITERAL}`,
    word: ({ f, rodata }) => f + 4 - rodata,
  },
  "data at an offset from a return address": {
    text: `${PROLOGUE}\n${addressOf("f")}\ns_swap_pc_i64 s[30:31], s[8:9]\nback:\n${SITE}\n${END}
      .function f\ns_add_nc_u64 s[8:9], s[30:31], lit64({rodata - back})\n${LOAD}\n${RETURN}`,
  },
  "an offset from a loaded pointer": { text: `${LOAD_POINTER}\ns_add_nc_u64 s[8:9], s[8:9], 8\n${CALL_POINTER}` },
  "an offset from a loaded pointer, added in VGPRs": {
    text: `${LOAD_POINTER}\nv_add_nc_u64 v[8:9], s[8:9], 8\n${FROM_VGPRS}\n${CALL_POINTER}`,
  },
  "an offset from a loaded pointer, with the sum kept in LDS": {
    text: `${LOAD_POINTER}\nv_add_nc_u64 v[8:9], s[8:9], 8\nds_store_b64 v1, v[8:9] offset:512\ns_wait_idle
      v_add_nc_u32 v7, 512, v1\nds_load_b64 v[8:9], v7\n${FROM_VGPRS}\n${CALL_POINTER}`,
  },
  "an offset added to a variable in memory, as unoptimised code does it": {
    text:
      `${LOAD_POINTER}\nv_mov_b64 v[6:7], s[10:11]\nv_mov_b64 v[8:9], s[8:9]\nflat_store_b64 v[6:7], v[8:9] offset:16
      s_wait_idle\nflat_load_b64 v[8:9], v[6:7] offset:16\ns_wait_idle\nv_add_nc_u64 v[8:9], 8, v[8:9]
      flat_store_b64 v[6:7], v[8:9] offset:16\ns_wait_idle\nflat_load_b64 v[8:9], v[6:7] offset:16
      ${FROM_VGPRS}\n${CALL_POINTER}`,
  },
  "an offset from a pointer that is passed to the function that calls it": {
    text:
      `${LOAD_POINTER}\nv_add_nc_u64 v[8:9], s[8:9], 8\ns_call_i64 s[10:11], g\n.function g\n${FROM_VGPRS}\n${CALL_POINTER}`,
  },
  "an offset from a function's address, long after its first call": {
    text: `${PROLOGUE}\n${addressOf("f")}\ns_swap_pc_i64 s[30:31], s[8:9]\n.repeat 60, v_nop
      s_add_nc_u64 s[8:9], s[8:9], 8\n${CALL_POINTER}`,
  },
  "a loaded pointer that is called as it is": { text: `${LOAD_POINTER}\n${CALL_POINTER}`, moves: true },
  "code that is read through a loaded pointer": {
    text: `${LOAD_POINTER}\ns_load_b32 s10, s[8:9], 4\ns_wait_kmcnt 0\n${hash("s10")}\ns_swap_pc_i64 s[30:31], s[8:9]
      ${END}\n${WITH_LITERAL}`,
  },
  ...Object.fromEntries(
    Object.entries({
      "a constant index": "s_mov_b32 s10, lit({lo f + 4 - pool})\ns_load_b32 s10, s[8:9], s10",
      "an index that is not known": "s_or_b32 s10, m0, lit({lo f + 4 - pool})\ns_load_b32 s10, s[8:9], s10",
      "the end of a wide load": "s_load_b128 s[8:11], s[8:9], 4",
      "an address that is made in VGPRs": `v_mov_b32 v8, 12\nv_mov_b32 v9, 0\nv_add_nc_u64 v[8:9], s[8:9], v[8:9]
        global_load_b32 v8, v[8:9], off\ns_wait_idle\nv_readfirstlane_b32 s10, v8`,
    }).map(([name, load]) => [`code that is read from a pool before it, by ${name}`, {
      text: `${PROLOGUE}\n${addressOf("pool")}\n${load}\ns_wait_kmcnt 0\n${hash("s10")}\ns_call_i64 s[30:31], f\n${END}
        pool:\n.long 7\n.long 8\n${WITH_LITERAL}`,
    }]),
  ),
  "code that is read from the data before it, by a constant index": {
    text: `${PROLOGUE}\n${addressOf("rodata")}\ns_mov_b32 s10, lit({lo f + 4 - rodata})\ns_load_b32 s10, s[8:9], s10
      s_wait_kmcnt 0\n${hash("s10")}\ns_call_i64 s[30:31], f\n${END}\n${WITH_LITERAL}`,
  },
  "the cases that follow a jump table's symbol": {
    text: `${PROLOGUE}\n${addressOf("table")}\n${CALL_BY_OFFSET}\ns_set_pc_i64 s[8:9]
      .object table 4\n.long 8\ns_endpgm\n${SITE}\n${END}`,
  },
  "a prefetch of data at the end of its reach": {
    text: `${PROLOGUE}\n${SITE}\ns_prefetch_data_pc_rel -0x7fff00, null, 3\n${END}`,
  },
  "a jump whose target is computed in VGPRs": {
    text: `${PROLOGUE}\ns_get_pc_i64 s[8:9]\npc:\nv_mov_b64 v[8:9], s[8:9]\nv_add_nc_u32 v8, lit({lo on - pc}), v8
      v_readfirstlane_b32 s10, v8\nv_readfirstlane_b32 s11, v9\ns_set_pc_i64 s[10:11]\non:\n${SITE}\n${END}`,
  },
  "a jump of which one half is computed out of sight": {
    text: `${PROLOGUE}\ns_get_pc_i64 s[8:9]\npc:\nv_writelane_b32 v8, s8, 0\nv_add_nc_u32 v8, lit({lo on - pc}), v8
      v_readfirstlane_b32 s8, v8\ns_set_pc_i64 s[8:9]\non:\n${SITE}\n${END}`,
  },
  "an unused address that a long branch carries along": {
    text: `${PROLOGUE}\n${addressOf("rodata", "s[10:11]", "unused")}\n${addressOf("on")}\ns_set_pc_i64 s[8:9]
      on:\n${SITE}\n${END}`,
    moves: true,
  },
  "null in an address sequence, while SCC and M0 are constants": {
    text: `${PROLOGUE}\ns_mov_b32 m0, 0\ns_cmp_ge_i32 1, 0\n${addressOf("on")}\ns_add_nc_u64 s[8:9], s[8:9], null
      s_set_pc_i64 s[8:9]\non:\n${SITE}\n${END}`,
    moves: true,
  },
};

function build({ text, word = () => 0x1234567 }) {
  const { bytes, labels } = assembleProgram(`.rodata 16\n${text}`, { ...KERNEL_DEFAULTS, scratchBytes: 16 });
  const { address, offset } = sectionAt(readCodeObject(bytes), labels.rodata);
  new DataView(bytes.buffer, bytes.byteOffset).setInt32(offset + labels.rodata - address, word(labels), true);
  return bytes;
}

for (const [name, program] of Object.entries(PROGRAMS)) {
  Deno.test(`a rewrite keeps ${name}`, async () => {
    const source = build(program);
    const { bytes, sites } = await rewriteObject(source);
    assert.deepEqual(resultOf(bytes, "a0"), resultOf(source, "b0"));
    const own = sites.filter(({ pass }) => pass !== "hazards");
    assert.deepEqual(own.map(({ placement }) => placement === "relocated"), [program.moves ?? false]);
    assert.ok((await rewriteObject(bytes)).bytes === bytes, "a second rewrite changes nothing");
  });
}

Deno.test("what the kernel after a call that never returns reads is not the callee's address", async () => {
  for (const stripped of ["", ".stripped"]) {
    const source = buildProgram(`${stripped}\n.kernel k\n${addressOf("f", "s[0:1]")}\ns_swap_pc_i64 s[30:31], s[0:1]
      .repeat 59, s_nop 0\n.kernel next\ns_load_b64 s[2:3], s[0:1], 0\ns_endpgm\n.function f\n${SITE}\ns_endpgm`);
    const { sites } = await rewriteObject(source, uniformPlan(DEFAULT_PASSES, { placement: "relocate" }));
    assert.deepEqual(new Set(sites.map(({ placement }) => placement)), new Set(["relocated"]));
  }
});

function adding(side, opcode) {
  return {
    name: "mark",
    matches: ({ name }) => name === opcode,
    plan: (sites) => sites.map((site) => ({ kind: "edit", site, [side]: "s_nop 1" })),
  };
}

Deno.test("a long branch whose get-pc went into a far trampoline is still an edge in a second rewrite", async () => {
  const source = buildProgram(`v_nop\ntop:\nv_wmma_i32_16x16x64_iu8 v[64:71], v[40:47], v[0:7], 0
    .repeat 6, s_nop 2\n${addressOf("top")}\ns_set_pc_i64 s[8:9]\n${filler()}`);
  const choices = { placement: "trampoline", farJump: "set-pc" };
  const { bytes } = await rewriteObject(
    source,
    uniformPlan([adding("before", "s_get_pc_i64"), ...DEFAULT_PASSES], choices),
  );
  assert.equal((await rewriteObject(bytes)).status, "unchanged");
});

Deno.test("a user's pass may add code beside a barrier that a built-in pass replaces", async () => {
  const source = buildProgram("s_barrier_signal_isfirst -3\ns_endpgm");
  const { refusals, siteCounts } = await rewriteObject(
    source,
    uniformPlan([adding("after", "s_barrier_signal_isfirst"), ...DEFAULT_PASSES]),
  );
  assert.deepEqual([refusals, siteCounts], [[], { "mark": 1, "barrier-isfirst": 1 }]);
});
