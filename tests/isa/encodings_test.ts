import assert from "node:assert/strict";
import fc from "fast-check";
import { registersOf } from "../../lib/analysis/scalar_set.ts";
import { assemble } from "../../lib/isa/assemble.ts";
import { scalarEffects } from "../../lib/isa/effects.ts";
import { EncodingTable, NO_ENCODING, sharedEncodings } from "../../lib/isa/encodings.ts";
import { gfx1201 } from "../../lib/isa/gfx12/gfx1201.ts";
import { gfx1250 } from "../../lib/isa/gfx12/gfx1250.ts";
import { EXEC_LO, M0, NO_REGISTER, Registers } from "../../lib/isa/registers.ts";
import { decodedId, decodedWords, MAX_VECTOR_EFFECTS, ScalarEffect, UNDECODABLE } from "../../lib/isa/types.ts";

function assertFacts(table, words, at, end) {
  const { isa } = table;
  const decoded = isa.decode(words, at, end);
  const encoding = table.find(words, at, end);
  assert.equal(encoding === NO_ENCODING, decoded === UNDECODABLE);
  assert.deepEqual([table.ids[encoding], table.lengths[encoding]], [decodedId(decoded), decodedWords(decoded)]);
  if (encoding === NO_ENCODING) return;
  const [scalars, vectors] = [new Int32Array(ScalarEffect.Length), new Int32Array(MAX_VECTOR_EFFECTS)];
  isa.scalarEffects(decodedId(decoded), words, at, scalars);
  const count = isa.vectorEffects(decodedId(decoded), words, at, vectors);
  const start = table.scalarStarts[encoding];
  assert.deepEqual(table.scalarSets.subarray(start, start + ScalarEffect.Length), scalars);
  assert.deepEqual(
    table.vectorEffects.subarray(table.vectorStarts[encoding], table.vectorStarts[encoding + 1]),
    vectors.subarray(0, count),
  );
}

for (const isa of [gfx1250(), gfx1201(64)]) {
  Deno.test(`EncodingTable.find() gives the decoder's facts for ${isa.processor}, at first sight and again`, () => {
    const table = new EncodingTable(isa);
    const words = Uint32Array.from(
      fc.sample(fc.noBias(fc.integer({ min: 0, max: 2 ** 32 - 1 })), { seed: 1, numRuns: 20000 }),
    );
    for (const room of [6, 6, 1, 2]) {
      for (let at = 0; at + room <= words.length; at++) assertFacts(table, words, at, at + room);
    }
    assert.ok(table.count > 8192, "the table had to grow");
  });
}

Deno.test("EncodingTable.find() tells a matrix prefix alone from one with its instruction, in either order", () => {
  const scaled = assemble(gfx1250(), "v_wmma_scale_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], v[0:7], v40, v41");
  const alone = Uint32Array.of(scaled[0], scaled[1], 0xbfb00000);
  for (const order of [[scaled, alone], [alone, scaled]]) {
    const table = new EncodingTable(gfx1250());
    for (const words of [...order, ...order]) {
      for (let end = 1; end <= words.length; end++) assertFacts(table, words, 0, end);
    }
    assert.equal(table.count, 3);
  }
});

Deno.test("instructions that differ only in a literal share an encoding", () => {
  const table = new EncodingTable(gfx1250());
  const words = assemble(gfx1250(), "s_mov_b32 s0, 0x1234\ns_mov_b32 s0, 0x5678\ns_mov_b32 s1, 0x1234");
  assert.deepEqual([0, 2, 4].map((at) => table.find(words, at, words.length)), [1, 1, 2]);
});

Deno.test("sharedEncodings() starts a new table once the old one is past its limit", () => {
  const tableFor = sharedEncodings(3);
  const first = tableFor(gfx1250());
  const words = assemble(gfx1250(), "s_nop 0\ns_nop 1\ns_nop 2");
  first.find(words, 0, 3);
  assert.equal(tableFor(gfx1250()), first);
  for (const at of [1, 2]) first.find(words, at, 3);
  assert.equal(tableFor(gfx1250()).count, 1);
  assert.equal(first.find(words, 2, 3), 3);
});

Deno.test("effects go by a register's number, whatever its code: 124 is M0 on CDNA", () => {
  const isa = gfx1250();
  const scalarsByCode = [...Array(124).keys(), M0, NO_REGISTER, EXEC_LO, EXEC_LO + 1];
  const other = {
    waveSize: 32,
    registers: new Registers({ sgprCount: 102, vgprCount: 256, scalarsByCode, mirrors: {} }),
  };
  const words = assemble(isa, "s_mov_b32 null, s3");
  const written = (processor) => {
    const effects = new Int32Array(ScalarEffect.Length);
    scalarEffects(processor, isa.opcode(isa.id("s_mov_b32")), words, 0, effects);
    return registersOf(effects, ScalarEffect.Writes);
  };
  assert.deepEqual([written(isa), written(other)], [[], [M0]]);
});
