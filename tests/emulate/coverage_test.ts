import assert from "node:assert/strict";
import { familyOf } from "../../lib/emulate/families.ts";
import { Stop } from "../../lib/emulate/fault.ts";
import { Instruction } from "../../lib/emulate/instruction.ts";
import { Wave } from "../../lib/emulate/wave.ts";
import { writeField } from "../../lib/isa/fields.ts";
import { gfx1250 } from "../../lib/isa/gfx12/gfx1250.ts";
import {
  Access,
  effectAccess,
  effectCount,
  effectFirst,
  MAX_VECTOR_EFFECTS,
  ScalarEffect,
  Trait,
} from "../../lib/isa/types.ts";
import { Random } from "../../lib/support/random.ts";
import { waveFor } from "./support.ts";

const isa = gfx1250();
const isModelled = (opcode) => familyOf("gfx1250").instructions(opcode) !== undefined;
const OPCODES = Array.from({ length: isa.opcodeCount - 1 }, (_, index) => isa.opcode(index + 1));

Deno.test("The emulator models all of gfx1250 but privileged instructions and gfx1201's matrix shapes", () => {
  const missing = new Set(OPCODES.filter((opcode) => !isModelled(opcode)).map(({ name }) => name));
  const olderShapes = /^v_(wmma_.*x16_|swmmac_.*x32_|.*iu4$)/;
  assert.deepEqual([...missing].filter((name) => !olderShapes.test(name)).sort(), [
    "s_alloc_vgpr",
    "s_rfe_i64",
    "tensor_save",
    "tensor_stop",
    "v_wmma_ld_scale16_paired_b64",
    "v_wmma_ld_scale_paired_b32",
  ]);
});

/** The row's encoding, with different registers in its operands. */
function sample(opcode) {
  const words = Uint32Array.of(...opcode.template, 0x12345, 0x3f800000);
  opcode.operands.forEach(({ kind, field, accepts }, index) => {
    const width = field.bits[0]?.width, vgpr = 32 * (index % 4) + 2 * (index >> 2) + 8, sgpr = 16 * index % 96;
    if (kind === "vector") writeField(field, words, 0, width === 7 ? vgpr / 2 : vgpr);
    if (kind === "scalar") writeField(field, words, 0, width === 6 ? sgpr / 2 : sgpr);
    if (kind === "source") writeField(field, words, 0, width === 9 && accepts & 1 ? 256 + vgpr : sgpr);
  });
  return words;
}

/** Records the registers that an instruction really touches. */
class WatchedWave extends Wave {
  touched = new Set();

  readVector(number, halves) {
    this.touched.add(`read v${number}`);
    return super.readVector(number, halves);
  }

  writeVector(number, halves) {
    this.touched.add(`write v${number}`);
    return super.writeVector(number, halves);
  }

  writeVectorLate(number, halves, counter) {
    this.touched.add(`write v${number}`);
    return super.writeVectorLate(number, halves, counter);
  }

  readScalar(code) {
    this.touched.add(`read s${code}`);
    return super.readScalar(code);
  }

  writeScalar(code, value) {
    this.touched.add(`write s${code}`);
    super.writeScalar(code, value);
  }

  readScc() {
    this.touched.add("read s124");
    return super.readScc();
  }

  writeScc(value) {
    this.touched.add("write s124");
    super.writeScc(value);
  }
}

/** What the tables let it touch. A partial write may read what it keeps. */
function declared(opcode, words) {
  const allowed = new Set(),
    scalars = new Int32Array(ScalarEffect.Length),
    vectors = new Int32Array(MAX_VECTOR_EFFECTS);
  isa.scalarEffects(opcode.id, words, 0, scalars);
  for (let code = 0; code < 128; code++) {
    const has = (set) => scalars[set + (code >> 5)] >> code & 1;
    if (has(ScalarEffect.Reads) || has(ScalarEffect.Writes) && !has(ScalarEffect.Kills)) allowed.add(`read s${code}`);
    if (has(ScalarEffect.Writes)) allowed.add(`write s${code}`);
  }
  for (const effect of vectors.subarray(0, isa.vectorEffects(opcode.id, words, 0, vectors))) {
    for (let number = effectFirst(effect); number < effectFirst(effect) + effectCount(effect); number++) {
      if (effectAccess(effect) & (Access.Read | Access.Partial)) allowed.add(`read v${number}`);
      if (effectAccess(effect) & Access.Write) allowed.add(`write v${number}`);
    }
  }
  return allowed;
}

Deno.test("compile() runs every modelled row from a random state, and touches only what the tables declare", () => {
  const random = new Random(5), { program } = waveFor(""), anything = { load: () => 7, store: () => true };
  const [sgprs, vgprs] = [random.ints(106), random.ints(160 * 32)].map((words) => words.map((word) => word & ~7));
  const undeclared = [], stopped = new Set();
  for (const opcode of OPCODES.filter(isModelled)) {
    const wave = new WatchedWave(program, {
      vgprCount: 160,
      global: anything,
      lds: anything,
      scratch: anything,
      onTensor() {},
    });
    wave.sgprs.set(sgprs);
    wave.sgprs[125] = opcode.traits & (Trait.IndexedSgpr | Trait.IndexedVgpr) ? 0 : 3;
    wave.vgprs.set(vgprs);
    const words = sample(opcode);
    try {
      program.compile(new Instruction(0, opcode, words, isa))(wave);
    } catch (error) {
      if (!(error instanceof Stop)) throw new Error(opcode.mnemonic, { cause: error });
      stopped.add(opcode.name);
    }
    const allowed = declared(opcode, words);
    for (const use of wave.touched) if (!allowed.has(use)) undeclared.push(`${opcode.mnemonic}: ${use}`);
  }
  assert.deepEqual(undeclared, []);
  assert.deepEqual([...stopped].filter((name) => !/^s_([gs]etreg|sendmsg)/.test(name)).sort(), [
    "s_code_end",
    "s_trap",
    "v_illegal",
  ]);
});
