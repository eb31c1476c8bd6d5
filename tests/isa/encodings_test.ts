import assert from "node:assert/strict";
import fc from "fast-check";
import { registersOf } from "../../lib/analysis/scalar_set.ts";
import { assemble } from "../../lib/isa/assemble.ts";
import { scalarEffects } from "../../lib/isa/effects.ts";
import { EncodingTable, NO_ENCODING, sharedEncodings } from "../../lib/isa/encodings.ts";
import { gfx1201 } from "../../lib/isa/gfx12/gfx1201.ts";
import { gfx1250 } from "../../lib/isa/gfx12/gfx1250.ts";
import { cdna } from "../../lib/isa/gfx9/cdna.ts";
import { EXEC_LO, M0, NO_REGISTER, Registers } from "../../lib/isa/registers.ts";
import {
  decodedId,
  decodedWords,
  Flow,
  MAX_VECTOR_EFFECTS,
  ScalarEffect,
  Trait,
  UNDECODABLE,
} from "../../lib/isa/types.ts";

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

const randomWords = (seed, numRuns) =>
  Uint32Array.from(fc.sample(fc.noBias(fc.integer({ min: 0, max: 2 ** 32 - 1 })), { seed, numRuns }));

/** Few distinct words, many with a source that announces another word, so that keys agree in part. */
function relatedWords(isa, seed) {
  const codes = [233, 234, 249, 250, 251, 253, 254, 255, 3, 128, 260];
  const pool = randomWords(seed, 600).map((word, n) => n % 2 ? word & ~511 | codes[n % codes.length] : word)
    .filter((word) => isa.decode(Uint32Array.of(word, 0, 0, 0, 0), 0, 5) !== UNDECODABLE);
  pool[0] = 0;
  return randomWords(seed + 1, 20000).map((n) => pool[n % 3 ? n % pool.length : n % 7]);
}

for (const isa of [gfx1250(), gfx1201(64), cdna("gfx950")]) {
  Deno.test(`EncodingTable.find() tells apart instructions of ${isa.processor} that start alike`, () => {
    const table = new EncodingTable(isa);
    const words = relatedWords(isa, 2);
    for (const room of [1, 6, 2]) {
      for (let at = 0; at + room <= words.length; at++) assertFacts(table, words, at, at + room);
    }
  });

  Deno.test(`EncodingTable.findStraight() lists what the decoder does for ${isa.processor}, up to any obstacle`, () => {
    const table = new EncodingTable(isa);
    const words = relatedWords(isa, 4);
    for (let at = 0; at < words.length; at++) table.find(words, at, words.length);
    let listed = 0;
    for (let start = 0; start < 5000; start++) {
      const [end, known] = [start + 1 + start % 23, start + start % 19];
      const lengths = new Uint8Array(words.length);
      lengths[known] = 7;
      const list = { length: 0, at: new Uint32Array(24), encodings: new Uint32Array(24), ids: new Uint16Array(24) };
      const stop = table.findStraight(words, start, end, lengths, list);
      let at = start;
      for (let n = 0; n < list.length; n++, listed++) {
        const decoded = isa.decode(words, at, words.length), id = decodedId(decoded);
        assert.deepEqual([list.at[n], list.ids[n], lengths[at]], [at, id, decodedWords(decoded)]);
        assert.equal(list.encodings[n], table.find(words, at, words.length));
        assert.ok(id > 0 && isa.flow[id] === Flow.Next && !(isa.traits[id] & Trait.ReadsPc));
        at += decodedWords(decoded);
      }
      assert.ok(stop === at && at < end && at <= known);
    }
    assert.ok(listed > 5000);
  });

  Deno.test(`EncodingTable.find() gives the decoder's facts for ${isa.processor}, at first sight and again`, () => {
    const table = new EncodingTable(isa);
    const words = randomWords(1, 20000);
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
