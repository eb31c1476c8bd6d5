import assert from "node:assert/strict";
import { familyOf } from "../../lib/emulate/families.ts";
import { Stop } from "../../lib/emulate/fault.ts";
import { Instruction } from "../../lib/emulate/instruction.ts";
import { Wave } from "../../lib/emulate/wave.ts";
import { writeField } from "../../lib/isa/fields.ts";
import { isaFor } from "../../lib/isa/processors.ts";
import { BankSlot } from "../../lib/isa/registers.ts";
import {
  Accepts,
  Access,
  effectAccess,
  effectCount,
  effectFirst,
  effectSlot,
  MAX_VECTOR_EFFECTS,
  ScalarEffect,
  Trait,
} from "../../lib/isa/types.ts";
import { Random } from "../../lib/support/random.ts";
import { waveFor } from "./support.ts";

const CDNA = ["gfx90a", "gfx942", "gfx950", "gfx9-4-generic"];
const ACCUM_OFFSET = 160;

/** The rows that the emulator models, or those that it does not. */
function rowsOf(processor, areModelled) {
  const isa = isaFor(processor, CDNA.includes(processor) ? 64 : 32);
  return Array.from({ length: isa.opcodeCount - 1 }, (_, index) => isa.opcode(index + 1))
    .filter((opcode) => (familyOf(processor).instructions(opcode) !== undefined) === areModelled);
}

Deno.test("The emulator models all of CDNA but formatted buffers, global wave sync, forks and a few rare instructions", () => {
  const missing = new Set(CDNA.flatMap((processor) => rowsOf(processor, false)).map(({ name }) => name));
  assert.deepEqual([...missing].filter((name) => !/_format_|^ds_gws_|_fork$|^s_scratch_|^s_rfe_/.test(name)).sort(), [
    "ds_read_b96_tr_b6",
    "s_cbranch_join",
    "s_setkill",
    "v_mfma_ld_scale_b32",
    "v_screen_partition_4se_b32",
  ]);
});

Deno.test("The emulator models all of gfx1250 but privileged instructions and gfx1201's matrix shapes", () => {
  const missing = new Set(rowsOf("gfx1250", false).map(({ name }) => name));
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

/** The row's encoding, with different registers in its operands. They are AGPRs if `usesAgprs` and they can be. */
function sample(opcode, usesAgprs) {
  const words = Uint32Array.of(...opcode.template, 0x12345, 0x3f800000);
  opcode.operands.forEach(({ kind, field, accepts, acc }, index) => {
    if (acc !== undefined && usesAgprs) words[acc >> 5] |= 1 << acc;
    const width = field.bits[0]?.width, vgpr = 32 * (index % 4) + 2 * (index >> 2) + 8, sgpr = 16 * index % 96;
    if (kind === "vector") writeField(field, words, 0, width === 7 ? vgpr / 2 : vgpr);
    if (kind === "scalar") writeField(field, words, 0, sgpr >> Math.max(7 - width, 0));
    if (kind === "source") {
      writeField(field, words, 0, width === 9 && accepts & (Accepts.Vgpr | Accepts.Agpr) ? 256 + vgpr : sgpr);
    }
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
function declared(isa, opcode, words) {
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
    const first = effectFirst(effect) + (effectSlot(effect) === BankSlot.Accumulator ? ACCUM_OFFSET : 0);
    for (let number = first; number < first + effectCount(effect); number++) {
      if (effectAccess(effect) & (Access.Read | Access.Partial)) allowed.add(`read v${number}`);
      if (effectAccess(effect) & Access.Write) allowed.add(`write v${number}`);
    }
  }
  return allowed;
}

for (const processor of ["gfx1250", ...CDNA]) {
  Deno.test(`compile() runs every modelled row of ${processor}, and touches only what the tables declare`, () => {
    const machine = { processor, waveSize: CDNA.includes(processor) ? 64 : 32 };
    const random = new Random(5),
      { program } = waveFor("", { machine }),
      { isa } = program,
      anything = { load: () => 7, store: () => true };
    // Addresses are aligned. On CDNA none is in the scratch aperture, which needs FLAT_SCRATCH.
    const allowedBits = CDNA.includes(processor) ? ~7 & ~(1 << 29) : ~7;
    const [sgprs, vgprs] = [random.ints(106), random.ints(2 * ACCUM_OFFSET * isa.waveSize)].map((words) =>
      words.map((word) => word & allowedBits)
    );
    const undeclared = [], stopped = new Set();
    for (const opcode of rowsOf(processor, true)) {
      const wave = new WatchedWave(program, {
        vgprCount: 2 * ACCUM_OFFSET,
        accumOffset: ACCUM_OFFSET,
        global: anything,
        lds: anything,
        scratch: anything,
        onTensor() {},
      });
      wave.sgprs.set(sgprs);
      wave.sgprs[125] = opcode.traits & (Trait.IndexedSgpr | Trait.IndexedVgpr) ? 0 : 3;
      wave.vgprs.set(vgprs);
      const words = sample(opcode, random.below(2));
      try {
        program.compile(new Instruction(0, opcode, words, isa))(wave);
      } catch (error) {
        if (!(error instanceof Stop)) throw new Error(opcode.mnemonic, { cause: error });
        stopped.add(opcode.name);
      }
      const allowed = declared(isa, opcode, words);
      for (const use of wave.touched) if (!allowed.has(use)) undeclared.push(`${opcode.mnemonic}: ${use}`);
    }
    assert.deepEqual(undeclared, []);
    assert.deepEqual(
      [...stopped].filter((name) => !/^s_([gs]etreg|sendmsg)/.test(name)).sort(),
      CDNA.includes(processor) ? ["s_trap"] : ["s_code_end", "s_trap", "v_illegal"],
    );
  });
}
