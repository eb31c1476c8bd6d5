import assert from "node:assert/strict";
import { decodeOperands } from "../../lib/analysis/operands.ts";
import { gfx1250 } from "../../lib/isa/gfx12/gfx1250.ts";
import { decodedWords } from "../../lib/isa/types.ts";
import { Random } from "../../lib/support/random.ts";
import { hasTrait, memoize, open, VectorCode } from "../../mod.ts";
import { llvmDisassemble, mcTest } from "../isa/llvm_mc.ts";
import { sample } from "../isa/samples.ts";
import { buildProgram } from "../support/program.ts";

async function instructionsOf(...lines) {
  const { functions } = await open(buildProgram([...lines, "s_endpgm"].join("\n"), { vgprCount: 1024 }));
  return functions.flatMap((code) => [...code.instructions()]);
}

/** After it, paths disagree about the bank of src0. */
const UNKNOWN_SRC0 = ["s_cbranch_scc0 join", "s_set_vgpr_msb 1", "join:"];

Deno.test("operands have LLVM's names, physical registers and constants", async () => {
  const [, fma, load, atomic] = await instructionsOf(
    "s_set_vgpr_msb 0x81",
    "v_fma_f64 v[2:3], v[44:45], s[4:5], 0.5",
    "s_load_b32 s9, vcc, null offset:16",
    "global_atomic_add_u32 v1, v2, s[0:1]",
  );
  const describe = ({ operands }) =>
    Object.values(operands).map(({ name, kind, registers, value, isWritten }) =>
      [name, kind, ...registers, value?.toString(16) ?? [], isWritten ? "written" : []].flat().join(" ")
    );
  assert.deepEqual(describe(fma), [
    "vdst vgpr v514 v515 written",
    "src0 vgpr v300 v301",
    "src1 scalar s4 s5",
    "src2 constant 3fe0000000000000",
  ]);
  assert.deepEqual(describe(load).slice(0, 3), [
    "sdst scalar s9 written",
    "sbase scalar vcc_lo vcc_hi",
    "soffset special",
  ]);
  assert.deepEqual(Object.keys(atomic.operands), ["vaddr", "vdata", "saddr"]);
});

mcTest("every opcode's operands name the registers that LLVM prints", () => {
  const isa = gfx1250();
  const random = new Random(5);
  const opcodes = Array.from({ length: isa.opcodeCount - 1 }, (_, n) => isa.opcode(n + 1));
  const samples = opcodes.map((opcode) => {
    const words = sample(isa, opcode, random);
    return words.slice(0, decodedWords(isa.decode(words, 0, words.length)));
  });
  let compared = 0;
  llvmDisassemble(isa, samples).forEach((text, n) => {
    if (text === undefined) return;
    const printed = [...text.matchAll(/\b([sv]|ttmp)(?:(\d+)\b|\[(\d+):(\d+)\])/g)].flatMap((match) => {
      const [first, last] = [match[2] ?? match[3], match[2] ?? match[4]].map(Number);
      return Array.from({ length: last - first + 1 }, (_, k) => match[1] + (first + k));
    });
    const named = Object.values(decodeOperands(isa, opcodes[n], samples[n], 0, 0)).flatMap(({ registers }) =>
      registers
    );
    assert.deepEqual(named.filter((name) => /^([sv]|ttmp)\d/.test(name)), printed, text);
    compared++;
  });
  assert.ok(compared > 0.9 * opcodes.length, `${compared} of ${opcodes.length}`);
});

Deno.test("reads() and writes() know implicit registers, tuples and banks", async () => {
  const names = ["s4", "s[5:6]", "s7", "vcc", "scc", "m0", "exec", "v44", "v300", "v[0:2]", 124];
  for (
    const [lines, read, written] of [
      [["s_add_co_ci_u32 s7, s4, 1"], ["s4", "scc", 124], ["s7", "scc", 124]],
      [["v_cndmask_b32 v2, s6, v44, vcc_lo"], ["s[5:6]", "vcc", "exec", "v44"], ["v[0:2]"]],
      [["v_cmpx_eq_u32 0, v9"], ["exec"], ["exec"]],
      [["s_set_vgpr_msb 1", "v_mov_b32 v44, v44"], ["exec", "v300"], ["v44"]],
      [[...UNKNOWN_SRC0, "v_mov_b32 v44, v44"], ["exec", "v44", "v300"], ["v44"]],
      [["v_movrelsd_b32 v9, v10"], ["m0", "exec", "v44", "v300", "v[0:2]"], ["v44", "v300", "v[0:2]"]],
    ]
  ) {
    const instruction = (await instructionsOf(...lines)).at(-2);
    assert.deepEqual(names.filter((name) => instruction.reads(name)), read, lines.at(-1));
    assert.deepEqual(names.filter((name) => instruction.writes(name)), written, lines.at(-1));
  }
});

Deno.test("an operand in an unknown bank lists each register that it may be", async () => {
  const { src0, vdst } = (await instructionsOf(...UNKNOWN_SRC0, "v_mov_b32 v1, v2")).at(-2).operands;
  assert.deepEqual([src0.isPhysical, src0.registers], [false, ["v2", "v258", "v514", "v770"]]);
  assert.deepEqual([vdst.isPhysical, vdst.registers], [true, ["v1"]]);
});

Deno.test("isLiveAfter() takes names, and follows both arms of a branch", async () => {
  const [first, branch] = await instructionsOf(
    "s_cmp_eq_u32 s0, 0",
    "s_cbranch_scc0 other",
    "v_mov_b32 v2, s5",
    "ds_store_b32 v1, v2",
    "s_endpgm",
    "other:",
    "s_set_vgpr_msb 4",
    "ds_store_b32 v1, v44",
  );
  const names = ["scc", "s4", "s[4:5]", 5, "v1", "v2", "v44", "v300"];
  assert.deepEqual(names.filter((name) => first.isLiveAfter(name)), ["scc", "s[4:5]", 5, "v1", "v300"]);
  assert.deepEqual(names.filter((name) => branch.isLiveAfter(name)), ["s[4:5]", 5, "v1", "v300"]);
});

Deno.test("every VGPR is live after a return", async () => {
  const [exit] = await instructionsOf(".function f", "s_set_pc_i64 s[30:31]", ".kernel k");
  assert.deepEqual([exit.flow, exit.isLiveAfter("v900")], ["return", true]);
});

Deno.test("an unknown register or trait is an error that lists what is known", async () => {
  const [end] = await instructionsOf();
  for (const name of ["s106", "v1024", "s[5:4]", "s[4", "s4x", "VCC", "", 128]) {
    assert.throws(() => end.reads(name), { name: "InputError", message: /expected a name such as s4/ }, `${name}`);
  }
  assert.throws(() => end.is("wmma"), { name: "InputError", message: /expected salu, .*matrix/ });
});

Deno.test("traits go by name", async () => {
  const [exp, load] = await instructionsOf("v_exp_f32 v1, v2", "ds_load_b32 v1, v2");
  const traits = ["salu", "valu", "transcendental", "lds", "loads", "stores"];
  assert.deepEqual(traits.filter((trait) => exp.is(trait)), ["valu", "transcendental"]);
  assert.deepEqual(traits.filter((trait) => hasTrait(load.opcode, trait)), ["lds", "loads"]);
});

Deno.test("successors and predecessors cross blocks, and following ignores the flow", async () => {
  const all = await instructionsOf("top:", "s_nop 0", "s_cbranch_scc0 end", "s_branch top", "end:");
  const positions = (instructions) => instructions.map(({ position }) => position).sort();
  assert.deepEqual(
    all.map((at) => [at.flow, positions(at.predecessors), positions(at.successors), at.following?.position]),
    [["next", [2], [1], 1], ["branch", [0], [2, 3], 2], ["jump", [1], [0], 3], ["end", [1], [], undefined]],
  );
  assert.deepEqual(all.map(({ entries }) => entries.includes("launch")), [true, false, false, false]);
});

Deno.test("with() changes the named fields of a copy, and rejects what does not fit", async () => {
  const [load, wanted] = await instructionsOf("ds_load_b32 v1, v2 offset:4", "ds_load_b32 v7, v2 offset:16");
  assert.deepEqual(load.with({ vdst: 7, offset: 16 }), wanted.words());
  assert.equal(load.text(), "ds_load_b32 v1, v2 offset:4");
  assert.throws(() => load.with({ vdst: 256 }), /it has 8 bits/);
});

Deno.test("memoize() asks once for each instruction that differs in words, literal or banks", async () => {
  const all = await instructionsOf(
    ...[1000, 2000, 1000].map((literal) => `v_mov_b32 v1, ${literal}`),
    ...["0x100000001", "0x100000002", "0x200000001"].map((literal) => `v_mov_b64 v[2:3], ${literal}`),
    "s_set_vgpr_msb 0x40",
    "v_mov_b32 v1, 1000",
  );
  const moves = all.filter((instruction) => instruction.is("valu"));
  const describe = ({ operands: { vdst, src0 } }) => `${vdst.first} ${src0.value}`;
  let calls = 0;
  const remembered = memoize((instruction) => (calls++, describe(instruction)));
  assert.deepEqual([...moves, ...moves].map(remembered), [...moves, ...moves].map(describe));
  assert.equal(calls, moves.length - 1);
});

Deno.test("VectorCode names no VGPR where the banks are unknown", async () => {
  const { bankMode } = (await instructionsOf(...UNKNOWN_SRC0)).at(-1);
  assert.throws(() => new VectorCode(bankMode).valu("v_mov_b32", 1, 2), /banks at the site are not known/);
});
