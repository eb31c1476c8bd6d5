import assert from "node:assert/strict";
import { bankModes, bankOf, isKnown } from "../../lib/analysis/banks.ts";
import { decodeObject } from "../../lib/analysis/decode.ts";
import { NO_BLOCK } from "../../lib/analysis/graph.ts";
import { scalarLiveness } from "../../lib/analysis/liveness.ts";
import { owners } from "../../lib/analysis/owners.ts";
import { emptySet, registersOf } from "../../lib/analysis/scalar_set.ts";
import { BankSlot, EXEC_LO, SCC } from "../../lib/isa/registers.ts";
import { buildObject } from "../../lib/object/build.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { InputError } from "../../lib/support/errors.ts";
import { assembleProgram } from "../support/program.ts";

function decode(text) {
  const { bytes, labels } = assembleProgram(text);
  const decoded = decodeObject(readCodeObject(bytes));
  const { space, graph } = decoded.program;
  const nameOf = (word) => Object.keys(labels).find((label) => labels[label] === space.addressOf(word));
  return {
    ...decoded,
    decoded,
    nameOf,
    blockName: (block) => block === NO_BLOCK ? undefined : nameOf(graph.firstWords[block]),
    indexOf: (label) => decoded.program.indexOfOrigin(space.wordAt(labels[label])),
  };
}

Deno.test("decodeObject() gives instructions, block starts and branch targets", () => {
  const { program: { graph, length }, blockName } = decode(`
    s_mov_b32 s0, 0x12345
  top:
    s_cbranch_scc1 done
  body:
    s_branch top
    s_nop 0
  done:
    s_endpgm`);
  assert.equal(length, 4);
  const edges = Array.from(
    graph.firstWords,
    (_, block) => [block, graph.next[block], graph.taken[block]].map(blockName),
  );
  assert.deepEqual(edges, [
    ["k", "top", undefined],
    ["top", "body", "done"],
    ["body", undefined, "top"],
    ["done", undefined, undefined],
  ]);
});

Deno.test("decodeObject() says where it stopped, and keeps what it had", () => {
  const { program, stops, nameOf } = decode("s_nop 0\nbad:\n.long 0xffffffff\ns_endpgm");
  assert.deepEqual(stops.map(({ word, cause }) => [nameOf(word), cause]), [["bad", "undecodable"]]);
  assert.equal(program.length, 1);
  const unended = decodeObject(readCodeObject(buildObject({ code: [0xbf800000], kernels: [{ name: "k" }] })));
  assert.deepEqual(unended.stops, [{ word: 0, cause: "runs-off-section" }]);
});

Deno.test("decodeObject() rejects another processor's code", () => {
  const object = readCodeObject(buildObject({ processor: "gfx1100", code: [0xbfb00000], kernels: [{ name: "k" }] }));
  assert.throws(() => decodeObject(object), (error) => error instanceof InputError && /gfx1100/.test(error.message));
});

Deno.test("decodeObject() classifies each get-pc by what becomes of it", () => {
  const { references, nameOf } = decode(`
  .data 8
  to_code:
    s_get_pc_i64 s[0:1]
    s_add_co_u32 s0, s0, lit({lo f - to_code - 4})
    s_add_co_ci_u32 s1, s1, 0
    s_swap_pc_i64 s[30:31], s[0:1]
  to_data:
    s_get_pc_i64 s[0:1]
    s_add_nc_u64 s[0:1], s[0:1], lit64({data - to_data - 4})
    s_add_nc_u64 s[0:1], s[0:1], s[2:3]
    s_load_b32 s0, s[0:1], 0
  prefetched:
    s_get_pc_i64 s[0:1]
    s_prefetch_inst s[0:1], 0, null, 0
  indexed:
    s_get_pc_i64 s[0:1]
    s_add_nc_u64 s[0:1], s[0:1], s[2:3]
    s_endpgm
  .function f
    s_set_pc_i64 s[30:31]`);
  assert.deepEqual(references.map(({ source, kind }) => [nameOf(source), kind]), [
    ["k", "code"],
    ["to_data", "data"],
    ["prefetched", "prefetch"],
    ["indexed", "opaque"],
  ]);
  assert.deepEqual(references[0].targets.map(nameOf), ["f"]);
});

Deno.test("decodeObject() takes a jump for a long branch only if nothing else can reach it", () => {
  const longBranch = (guard) =>
    `${guard}\ns_get_pc_i64 s[0:1]\npc:\ns_add_nc_u64 s[0:1], s[0:1], lit64({far - pc})
    jump:\ns_set_pc_i64 s[0:1]\nfar:\ns_endpgm`;
  const targetsOf = ({ program, blockName }) => [...program.graph.taken].map(blockName).filter(Boolean);
  assert.deepEqual(targetsOf(decode(longBranch(""))), ["far"]);
  const joined = decode(longBranch("s_cbranch_scc1 jump"));
  assert.deepEqual(targetsOf(joined), ["jump"]);
  assert.ok(joined.indexOf("far") >= 0, "its target is still decoded");
});

Deno.test("bankModes() keeps each bank that all paths agree on", () => {
  const { program, indexOf } = decode(`
    s_set_vgpr_msb 0x41
    s_cbranch_scc1 join
    s_set_vgpr_msb 0x4142
  join:
    s_endpgm`);
  const mode = bankModes(program)[indexOf("join")];
  assert.ok(!isKnown(mode));
  assert.deepEqual([BankSlot.Src0, BankSlot.Src1, BankSlot.Dst].map((slot) => bankOf(mode, slot)), [undefined, 0, 1]);
});

Deno.test("scalarLiveness() carries reads around a loop", () => {
  const { program, indexOf } = decode(`
  top:
    v_mov_b32 v0, s7
    s_mov_b32 s8, s9
  test:
    s_cbranch_scc1 top
    s_mov_b32 s0, s8
    s_endpgm`);
  const liveBefore = (label) => registersOf(scalarLiveness(program).before(indexOf(label), emptySet()));
  assert.deepEqual(liveBefore("top"), [7, 9, SCC, EXEC_LO]);
  assert.deepEqual(liveBefore("test"), [7, 8, 9, SCC, EXEC_LO]);
});

Deno.test("owners() follows calls, and gives a function in a table to every kernel that calls", () => {
  const { decoded, program, indexOf } = decode(`
  .data 8
  .pointer 0, listed
  .kernel a
    s_call_i64 s[30:31], outer
    s_endpgm
  .kernel b
    s_swap_pc_i64 s[30:31], s[0:1]
    s_endpgm
  .kernel c
    s_endpgm
  .function outer
    s_call_i64 s[28:29], inner
    s_set_pc_i64 s[30:31]
  .function inner
    s_set_pc_i64 s[28:29]
  .function listed
    s_set_pc_i64 s[30:31]
  .function unused
    s_set_pc_i64 s[30:31]`);
  const ownersOf = (label) =>
    owners(decoded).of(program.functionOf(program.blockOf(indexOf(label)))).map(({ name }) => name);
  assert.deepEqual(["c", "inner", "listed", "unused"].map(ownersOf), [["c"], ["a"], ["a", "b"], []]);
});

Deno.test("decodeObject() follows a long chain of pointers to functions without symbols, and no pointer that is read", () => {
  const link = (n, use) => `
    f${n}:
    s_get_pc_i64 s[4:5]
    pc${n}:
    s_add_nc_u64 s[4:5], s[4:5], lit64({f${n + 1} - pc${n}})
    ${use}
    ${n === 0 ? "s_endpgm" : "s_set_pc_i64 s[30:31]"}`;
  const handOn = "v_mov_b32 v4, s4\nv_mov_b32 v5, s5\nglobal_store_b64 v[6:7], v[4:5], off";
  const { indexOf, stops } = decode(`
    ${Array.from({ length: 100 }, (_, n) => link(n, handOn)).join("")}
    ${link(100, "s_load_b64 s[4:5], s[4:5], 0")}
    f101:
    s_set_pc_i64 s[30:31]`);
  assert.deepEqual(stops, []);
  for (let n = 0; n <= 100; n++) assert.ok(indexOf(`f${n}`) >= 0, `f${n} is code`);
  assert.equal(indexOf("f101"), -1);
});
