import assert from "node:assert/strict";
import { assemble, AssemblyError } from "../../lib/isa/assemble.ts";
import { gfx1201 } from "../../lib/isa/gfx12/gfx1201.ts";
import { gfx1250 } from "../../lib/isa/gfx12/gfx1250.ts";
import { cdna, CDNA_PROCESSORS } from "../../lib/isa/gfx9/cdna.ts";
import { printInstruction } from "../../lib/isa/print.ts";
import { BankSlot } from "../../lib/isa/registers.ts";
import {
  decodedId,
  effectCount,
  effectFirst,
  effectSlot,
  Flow,
  type Isa,
  type Opcode,
  Trait,
  UNDECODABLE,
} from "../../lib/isa/types.ts";
import { Random } from "../../lib/support/random.ts";
import { GFX12 } from "../../scripts/dev/tables/gfx12/family.ts";
import { GFX9 } from "../../scripts/dev/tables/gfx9/family.ts";
import { llvm } from "../support/llvm.ts";
import * as CDNA_DIFFERENCES from "./cdna_differences.ts";
import * as GFX12_DIFFERENCES from "./differences.ts";
import { llvmAssemble, llvmDisassemble, mcTest, wordsText } from "./llvm_mc.ts";
import { sample } from "./samples.ts";

const SAMPLES_PER_ROW = 10;

const differencesOf = (isa: Isa) => isa.generation === 9 ? CDNA_DIFFERENCES : GFX12_DIFFERENCES;

interface Case {
  opcode: Opcode;
  words: Uint32Array;
  text: string;
  /** Our words for the text, or why we reject it. */
  assembled: Uint32Array | string;
}

function rowsOf(isa: Isa): Opcode[] {
  return Array.from({ length: isa.opcodeCount - 1 }, (_, index) => isa.opcode(index + 1));
}

function caseOf(isa: Isa, opcode: Opcode, words: Uint32Array): Case {
  const text = printInstruction(isa, words, 0);
  try {
    return { opcode, words, text, assembled: assemble(isa, text) };
  } catch (error) {
    if (!(error instanceof AssemblyError)) throw error;
    return { opcode, words, text, assembled: error.reason };
  }
}

/** Half of a row's samples are drawn again until we accept them, so that every row has legal ones. */
function casesOf(isa: Isa, perRow: number): Case[] {
  const random = new Random(1250);
  return rowsOf(isa).flatMap((opcode) =>
    Array.from({ length: perRow }, (_, index) => {
      for (let tries = 0;; tries++) {
        const drawn = caseOf(isa, opcode, sample(isa, opcode, random));
        if (index % 2 === 1 || typeof drawn.assembled !== "string" || tries === 50) return drawn;
      }
    })
  );
}

/** Gives the disagreements that no listed difference explains, and the rows with a sample that agrees outright. */
function compare(isa: Isa, cases: Case[]) {
  const { ASSEMBLY_DIFFERENCES, TEXT_DIFFERENCES } = differencesOf(isa);
  const usedReasons = new Set<string>();
  const texts = llvmDisassemble(isa, cases.map(({ words }) => words));
  const encodings = llvmAssemble(isa, cases.map(({ text }) => text));
  const faults: string[] = [];
  const agreed = new Set<Opcode>();
  cases.forEach(({ opcode, words, text, assembled }, index) => {
    if (isa.decode(words, 0, words.length) !== (opcode.id | words.length << 16)) faults.push(`size: ${text}`);

    let translated = text;
    for (const { reason, translate } of translated === texts[index] ? [] : TEXT_DIFFERENCES) {
      const next = translate(translated, opcode, texts[index] ?? "");
      if (next !== translated) usedReasons.add(reason);
      translated = next;
    }
    if (translated !== (texts[index] ?? "")) faults.push(`text of ${wordsText(words)}: ${text} | ${texts[index]}`);

    const sides = [assembled, encodings[index]];
    if (sides.every((side) => typeof side === "string")) return;
    const [ours, theirs] = sides.map((side) => typeof side === "string" ? side : wordsText(side));
    if (ours === theirs) return void (translated === texts[index] && agreed.add(opcode));
    const difference = ASSEMBLY_DIFFERENCES.find(({ explains }) => explains(text, ours, theirs));
    if (difference === undefined) faults.push(`encoding of ${text}: ${ours} | ${theirs}`);
    else usedReasons.add(difference.reason);
  });
  return { faults, agreed, usedReasons };
}

for (const isa of [gfx1250(), gfx1201(32), gfx1201(64), ...CDNA_PROCESSORS.map(cdna)]) {
  const target = `${isa.processor} wave${isa.waveSize}`;

  mcTest(`${target}: every row's size, text and encoding agree with llvm-mc`, () => {
    const { faults, agreed } = compare(isa, casesOf(isa, SAMPLES_PER_ROW));
    assert.deepEqual(faults.slice(0, 20), []);
    assert.deepEqual(rowsOf(isa).filter((opcode) => !agreed.has(opcode)).map(({ mnemonic }) => mnemonic), []);
  });

  mcTest(`${target}: llvm-mc knows no opcode that the tables lack, but those left out on purpose`, () => {
    const random = new Random(7);
    const unknown = new Map<string, Uint32Array>();
    const encodings = (isa.generation === 9 ? GFX9 : GFX12).encodings(isa.processor);
    for (const { format, opcodeShift, opcodeWidth } of new Map(encodings.map((each) => [each.format, each])).values()) {
      if (format === "VOP3PX2") continue;
      // One row of each template, so that the bits LLVM insists on are tried in all their forms.
      const mask = (1 << opcodeWidth) - 1 << opcodeShift;
      const rows = rowsOf(isa).filter((opcode) => opcode.format === format);
      const models = new Map(rows.map((row) => [`${row.template[0] & ~mask} ${row.template.slice(1)}`, row]));
      for (const model of models.values()) {
        for (const words of [Uint32Array.from(model.template), sample(isa, model, random)]) {
          for (let code = 0; code < 1 << opcodeWidth; code++) {
            const probe = words.with(0, words[0] & ~mask | code << opcodeShift);
            const padded = Uint32Array.of(...probe, 0, 0, 0);
            const isLeftOut = isa.generation === 9 && isa.leftOut(probe[0]) !== undefined;
            if (isa.decode(padded, 0, padded.length) === UNDECODABLE && !isLeftOut) {
              unknown.set(wordsText(probe), probe);
            }
          }
        }
      }
    }
    assert.ok(unknown.size > 1000);
    const known = llvmDisassemble(isa, [...unknown.values()]).filter((text) => text !== undefined);
    const leftOut = isa.processor === "gfx1250" ? /v_dual_dot2acc/ : /^image_/;
    assert.deepEqual(known.filter((text) => !leftOut.test(text)).slice(0, 20), []);
  });

  Deno.test(`${target}: the effects cover exactly the VGPRs and AGPRs, and at least the SGPRs, that the text names`, () => {
    const out = new Int32Array(12);
    for (const { opcode, words, text } of casesOf(isa, 2)) {
      const named = (file: string) =>
        [...text.matchAll(new RegExp(`\\b${file}(?:(\\d+)|\\[(\\d+):(\\d+)\\])`, "g"))]
          .map(([, only, first, last]) => [Number(only ?? first), only ? 1 : +last - +first + 1]);
      const effects = [...out.subarray(0, isa.vectorEffects(opcode.id, words, 0, out))];
      for (const file of ["v", "a"]) {
        const inFile = effects.filter((effect) => (effectSlot(effect) === BankSlot.Accumulator) === (file === "a"));
        assert.deepEqual(inFile.map((effect) => [effectFirst(effect), effectCount(effect)]), named(file), text);
      }

      isa.scalarEffects(opcode.id, words, 0, out);
      const touched = Array.from({ length: isa.registers.sgprCount }, (_, n) => n).filter((n) =>
        (out[n >> 5] | out[4 + (n >> 5)]) >> n & 1
      );
      const expected = new Set(
        named("s").flatMap(([first, count]) => Array.from({ length: count }, (_, n) => first + n)),
      );
      const usesAll = opcode.traits & Trait.IndexedSgpr ||
        (opcode.flow === Flow.Leave && opcode.traits & Trait.ReadsPc);
      if (!usesAll) assert.deepEqual(new Set(touched), expected, text);
    }
  });
}

for (const isa of [gfx1250(), cdna("gfx950")]) {
  mcTest(`${isa.processor}: each listed difference from llvm-mc shows in its example`, () => {
    const { ASSEMBLY_DIFFERENCES, TEXT_DIFFERENCES } = differencesOf(isa);
    const differences = [...TEXT_DIFFERENCES, ...ASSEMBLY_DIFFERENCES];
    const cases = differences.map(({ example }) => {
      const words = Uint32Array.from(example.split(" "), (word) => parseInt(word, 16));
      return caseOf(isa, isa.opcode(decodedId(isa.decode(words, 0, words.length))), words);
    });
    const { faults, usedReasons } = compare(isa, cases);
    assert.deepEqual(faults, []);
    assert.deepEqual(differences.filter(({ reason }) => !usedReasons.has(reason)), []);
  });
}

mcTest("the comparison with llvm-mc notices a wrong size, text or encoding", () => {
  const isa = gfx1250();
  const good = caseOf(isa, isa.opcode(isa.id("v_add_f32_e32")), Uint32Array.of(0x06000501));
  const faultsOf = (changes: Partial<Case>) =>
    compare(isa, [{ ...good, ...changes }]).faults.map((f) => f.split(/[: ]/)[0]);
  assert.deepEqual(faultsOf({}), []);
  assert.deepEqual(faultsOf({ words: Uint32Array.of(0x06000501, 0xbf800000) }), ["size", "text"]);
  assert.deepEqual(faultsOf({ text: "v_add_f32_e32 v0, v2, v1" }), ["text", "encoding"]);
  assert.deepEqual(faultsOf({ assembled: Uint32Array.of(0x06000502) }), ["encoding"]);
  assert.deepEqual(faultsOf({ assembled: "rejected" }), ["encoding"]);
});

mcTest("every row's bank slots agree with llvm-objdump's comments", () => {
  const isa = gfx1250();
  const all = casesOf(isa, 3).filter(({ assembled }) => typeof assembled !== "string");
  const readable = llvmDisassemble(isa, all.map(({ words }) => words));
  // A write to MODE would change the banks.
  const cases = all.filter(({ text }, index) => readable[index] === text && !/^s_/.test(text));
  const folder = Deno.makeTempDirSync();
  try {
    // Two modes, so that each of the four slots is told from the others and from none.
    for (const bankMode of [0b00_11_10_01, 0b11_00_01_10]) {
      const source = [`s_set_vgpr_msb ${bankMode}`, ...cases.map(({ words }) => `.long ${words.join(", ")}`)];
      const args = ["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-filetype=obj", "-o", `${folder}/a.o`];
      assert.equal(llvm("llvm-mc", args, source.join("\n")).code, 0);
      const listing = llvm("llvm-objdump", ["-dz", "--mattr=+real-true16", `${folder}/a.o`]).stdout;
      const theirs = [...listing.matchAll(/^\t(.*?) *\/\/ /gm)].map(([, text]) => text).slice(1);
      assert.equal(theirs.length, cases.length);
      const faults = cases.map(({ words }, index) => [printInstruction(isa, words, 0, { bankMode }), theirs[index]])
        .filter(([ours, text]) => ours !== text);
      assert.deepEqual(faults.slice(0, 10), []);
    }
  } finally {
    Deno.removeSync(folder, { recursive: true });
  }
});
