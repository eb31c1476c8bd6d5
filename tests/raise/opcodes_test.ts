/**
 * Every ALU operation that has a handler, in seeded random encodings, against the emulator's own idea of it: the kernel
 * and its transpiled form must store the same results.
 */

import assert from "node:assert/strict";
import { assemble } from "../../lib/isa/assemble.ts";
import { readBit, readField, writeField } from "../../lib/isa/fields.ts";
import { gfx1250 } from "../../lib/isa/gfx12/gfx1250.ts";
import { printInstruction } from "../../lib/isa/print.ts";
import { Access, Flow, Trait } from "../../lib/isa/types.ts";
import { handlerFor } from "../../lib/raise/handlers/mod.ts";
import { raiseToIR } from "../../lib/raise/raise.ts";
import { Random } from "../../lib/support/random.ts";
import {
  EXECUTED,
  GFX1250,
  GFX942,
  inPairs,
  IS_THOROUGH,
  nameOf,
  outputOf,
  program,
  SIBLINGS,
  transpiled,
  transpilerTest,
  WAVE64,
} from "./support.ts";

const isa = gfx1250();
const BATCH = 130;
const [GROUPS, GROUP_SIZE] = [3, 64];
const ITEMS = GROUPS * GROUP_SIZE;
const NO_INPUT = new Uint32Array(1);
/** Bits 7:4 of MODE, by the seed: most keep denormals, some flush those of f32, and some flush all. */
const DENORMAL_MODES = [0, 15, 12, 15, 15, 15, 12, 15];
const NOT_ARITHMETIC =
  /barrier|reg_|movrel|_pc_|version|sendmsg|cycles|sleep|swaprel|permlane_|nop|pipeflush|cvt_scale/;
const DPP_CONTROLS = [0x1b, 0xe4, 0x103, 0x112, 0x125, 0x140, 0x141, 0x153, 0x169];

// deno-fmt-ignore
const EDGES = [
  0, 1, 2, 5, 16, 31, 32, 33, 0xff, 0x8000, 0xffff, 0x7fffffff, 0x80000000, 0xffffffff, 0xfffffff0, 0x00050003,
  0x3f800000, 0xbfc00000, 0x40200000, 0x7f800000, 0xff800000, 0x7fc00000, 0x4f800000, 0x43e80000, 0x3b000000,
  0x3c00bc00, 0x7c00fc00, 0x41003800, 0x3ff00000, 0xc0040000, 0x7ff00000, 0x41f00000, 0x3f804040, 0x00400000,
];

function makeInput(random) {
  const float = () => new Uint32Array(Float32Array.of(random.between(-500, 500)).buffer)[0];
  const kinds = [() => EDGES[random.below(EDGES.length)], () => random.word(), float];
  return Uint32Array.from({ length: 8 * ITEMS }, () => kinds[random.below(3)]());
}

/** Sources are in v8 to v13 and s8 to s13, results go to v16 to v19 and s16 to s19. */
function encode(opcode, random) {
  const words = Uint32Array.from([...opcode.template, 0, 0]);
  words.fill(EDGES[random.below(EDGES.length)], opcode.words);
  const setBit = (bit, on) => bit >= 0 && (words[bit >> 5] = words[bit >> 5] & ~(1 << (bit & 31)) | on << (bit & 31));
  let sources = 0, results = 0;
  for (const operand of opcode.operands) {
    const { kind, field, access, type } = operand;
    const number = access & Access.Write
      ? 16 + 2 * (results++ % 2)
      : 8 + 2 * ((sources++ + (operand.component === "Y")) % 3);
    const odd = operand.words === 1 && (access & Access.Write ? operand.component === "Y" : random.below(2)) ? 1 : 0;
    if (kind === "immediate") writeField(field, words, 0, random.below(0x10000));
    if (kind === "scalar") writeField(field, words, 0, number);
    if (kind === "vector") writeField(field, words, 0, field.bits[0].width === 7 ? number / 2 : number + odd);
    if (kind === "source") {
      const isScalar = opcode.format[0] === "S" || type === "mask";
      const constant = [128 + random.below(80), 240 + random.below(8), 255][random.below(3)];
      const choices = [number + odd, constant, ...Array(isScalar ? 0 : 5).fill(256 + number + odd), number];
      writeField(field, words, 0, choices[random.below(choices.length)]);
    }
    for (const name of ["half", "neg", "abs", "negHigh", "opSel", "opSelHigh"]) {
      const fitsType = !/^v2i|^i16/.test(type) || !/neg|abs/.test(name) || opcode.name.includes("cndmask");
      const isSelector = /Sel|half/.test(name);
      if (isSelector && operand.half === undefined && opcode.format !== "VOP3P") continue;
      if (name === "half" && kind === "source" && operand.opSel === undefined && opcode.format !== "VOP3") continue;
      if (fitsType) setBit(operand[name] ?? -1, Number(random.below(isSelector ? 2 : 4) === 0));
    }
  }
  if (opcode.name.startsWith("v_div_scale")) {
    // Its first source must repeat one of the others.
    const [first, ...others] = opcode.operands.slice(2), other = others[random.below(2)];
    writeField(first.field, words, 0, readField(other.field, words, 0));
    setBit(first.neg, readBit(other.neg, words, 0));
  }
  const modifiers = {
    clamp: () => Number(random.below(4) === 0),

    bitop3: () => random.below(256),
    byte_sel: () => random.below(4),
    dpp8: () => random.below(1 << 24),
    dpp_ctrl: () => DPP_CONTROLS[random.below(DPP_CONTROLS.length)],
    row_mask: () => random.below(16) | 1,
    bank_mask: () => random.below(16) | 2,
    bound_ctrl: () => random.below(2),
    fi: () => random.below(2),
    ...opcode.name.includes("permlane") && { op_sel: () => random.below(4) },
  };
  for (const field of opcode.modifiers) if (modifiers[field.name]) writeField(field, words, 0, modifiers[field.name]());
  return printInstruction(isa, words, 0);
}

const PROLOGUE = `
  s_load_b128 s[4:7], s[0:1], 0
  v_lshl_add_u32 v1, ttmp9, 6, v0
  v_lshlrev_b32 v2, 5, v1
  v_lshlrev_b32 v1, 4, v1
  s_wait_kmcnt 0
  global_load_b128 v[8:11], v2, s[6:7]
  global_load_b128 v[12:15], v2, s[6:7] offset:16
  s_wait_loadcnt 0
  ${[8, 9, 10, 11, 12, 13, 14, 15].map((n) => `v_readlane_b32 s${n}, v${n}, ${n}`).join("\n")}
  v_cmp_lt_u32_e64 s20, v14, v15
  
  s_bfe_u32 s21, s14, 0x30000
  s_lshl_b32 s21, 0x01010103, s21
  s_not_b32 s21, s21`;

/** Runs the instruction with some lanes off, and stores all that it may have written. */
function trial({ text, opcode }, slot) {
  const writesVgpr = opcode.operands.some(({ kind, access }) => kind === "vector" && access & Access.Write);
  const writesMask = opcode.operands.some(({ type, access }) => type === "mask" && access & Access.Write);
  const flags = opcode.traits & Trait.WritesExec ? "s22" : "vcc_lo";
  const collect = writesVgpr
    ? writesMask ? "v_mov_b32 v18, s18\nv_mov_b32 v19, vcc_lo" : ""
    : `v_mov_b32 v16, s16\nv_mov_b32 v17, s17\nv_mov_b32 v18, s23\nv_mov_b32 v19, ${flags}`;
  return `
    v_mov_b64 v[16:17], v[14:15]
    v_mov_b64 v[18:19], v[14:15]
    s_mov_b64 s[16:17], s[14:15]
    s_mov_b32 s18, 0
    s_mov_b32 vcc_lo, s20
    s_bitcmp1_b32 s15, 0
    s_mov_b32 exec_lo, s21
    ${text}
    v_nop
    s_cselect_b32 s23, 1, 0
    s_mov_b32 s22, exec_lo
    s_mov_b32 exec_lo, -1
    ${collect}
    global_store_b128 v1, v[16:19], s[4:5] offset:${16 * ITEMS * slot}
    s_wait_xcnt 0`;
}

const kernelOf = (name, trials) => `.kernel ${name}\n${PROLOGUE}\n${trials.map(trial).join("\n")}\ns_endpgm`;

/** An encoding that assembles, that the emulator runs and that the raiser takes. */
function sampleOf(opcode, random, spec) {
  for (let attempt = 0; attempt < 40; attempt++) {
    const sample = { opcode, text: encode(opcode, random) };
    try {
      assemble(isa, sample.text);
    } catch {
      continue;
    }
    const bytes = program(`${sample.text}\ns_endpgm`, spec);
    try {
      outputOf(bytes, { groups: 1, groupSize: 32, words: 1, input: NO_INPUT });
    } catch (error) {
      if (attempt > 8 && /model/.test(error.message)) return undefined;
      continue;
    }
    const isPortable = raiseToIR(bytes, GFX942).ok;
    if (isPortable || raiseToIR(bytes, GFX1250).ok) return { ...sample, isPortable };
  }
}

function chooseSamples(random, spec) {
  const rows = Array.from({ length: isa.opcodeCount - 1 }, (_, n) => isa.opcode(n + 1)).filter((row) =>
    row.traits & (Trait.Salu | Trait.Valu) && !(row.traits & Trait.Matrix) && row.flow === Flow.Next &&
    row.format !== "SOPP" && !NOT_ARITHMETIC.test(row.name) &&
    (row.components ?? [row.name]).every((name) => handlerFor(name.replace("_dual", "")))
  );
  // Comparisons share one handler, as do the pairs of a VOPD, so a part of them is enough.
  const groups = [...Map.groupBy(rows, (row) => row.name).values()]
    .filter(([row]) => IS_THOROUGH || random.below(row.components ? 12 : /^v_cmp/.test(row.name) ? 3 : 1) === 0);
  const chosen = groups.flatMap((group) => {
    const plain = group.filter((row) => row.dpp === "none"), pick = (list) => list[random.below(list.length)];
    return IS_THOROUGH ? [...plain, pick(group)] : [pick(random.below(6) === 0 ? group : plain)];
  });
  const samples = chosen.flatMap((row) => sampleOf(row, random, spec) ?? []);
  assert.ok(samples.length > 0.9 * chosen.length, `only ${samples.length} of ${chosen.length} rows have a sample`);
  return samples;
}

/** The bits of a NaN are not kept, so each becomes the same one. */
function withoutPayloads(words, { name, operands }, half) {
  const { type } = operands.filter(({ access }) => access & Access.Write)[half] ?? {};
  const kind = /fma_mix(?:lo|hi)_(\w+)/.exec(name)?.[1] ??
    (/pack_b32_f16|pk_rtz/.test(name) ? "f16" : type?.replace("v2", ""));
  const small = /cvt_(?:pk|sr)_(fp8|bf8)/.exec(name)?.[1];
  const [bits, infinity] =
    { f16: [16, 0x7c00], bf16: [16, 0x7f80], f32: [32, 0x7f800000], fp8: [8, 0x7e], bf8: [8, 0x7c] }[small ?? kind] ??
      [];
  if (kind === "f64") return Number.isNaN(new Float64Array(Uint32Array.from(words).buffer)[0]) ? [-1, -1] : [...words];
  if (bits === undefined) return [...words];
  const parts = new { 8: Uint8Array, 16: Uint16Array, 32: Uint32Array }[bits](Uint32Array.from(words).buffer);
  return [...parts].map((part) => part % 2 ** (bits - 1) > infinity ? -1 : part);
}

function differences(batch, wanted, found, input) {
  return batch.flatMap(({ text, opcode }, slot) => {
    for (let item = 0; item < ITEMS; item++) {
      const [before, after] = [wanted, found].map((words) => words.subarray(4 * (slot * ITEMS + item)).subarray(0, 4));
      if (before.every((word, n) => word === after[n])) continue;
      const plain = (words) =>
        [0, 1].map((half) => withoutPayloads(words.subarray(2 * half, 2 * half + 2), opcode, half)).join();
      if (plain(before) === plain(after)) continue;
      const hex = (words) => [...words].map((word) => word.toString(16)).join(" ");
      return [
        `${text}: ${hex(after)}, not ${hex(before)}; lane ${item} has ${hex(input.subarray(8 * item, 8 * item + 8))}`,
      ];
    }
    return [];
  });
}

async function checkSeed(seed) {
  const random = new Random(seed), input = makeInput(random);
  const spec = { descriptor: { rsrc1: DENORMAL_MODES[seed % DENORMAL_MODES.length] << 16 | 1 } };
  const samples = chooseSamples(random, spec);
  const launch = (n) => ({ kernel: `k${n}`, groups: GROUPS, groupSize: GROUP_SIZE, words: 4 * ITEMS * BATCH, input });
  // The samples that only gfx1250 can run have the last kernels.
  const [portable, pinned] = [true, false].map((wanted) => {
    const list = samples.filter(({ isPortable }) => isPortable === wanted);
    return Array.from({ length: Math.ceil(list.length / BATCH) }, (_, n) => list.slice(n * BATCH, (n + 1) * BATCH));
  });
  const all = [...portable, ...pinned],
    bytes = program(all.map((batch, n) => kernelOf(`k${n}`, batch)).join("\n"), spec);
  const wanted = all.map((_, n) => outputOf(bytes, launch(n)));
  await inPairs(IS_THOROUGH ? [...EXECUTED, ...SIBLINGS] : [GFX1250, WAVE64, GFX942], async (target) => {
    const batches = target === GFX1250 ? all : portable;
    const output = await transpiled(bytes, { ...target, kernels: batches.map((_, n) => `k${n}`) });
    const wrong = batches.flatMap((batch, n) => differences(batch, wanted[n], outputOf(output, launch(n)), input));
    assert.ok(wrong.length === 0, `With seed ${seed}, on ${nameOf(target)}:\n${wrong.join("\n")}`);
  });
}

const FIRST_SEED = Number(Deno.env.get("HOTSWAP_SEED") ?? 1);
for (let seed = FIRST_SEED; seed < FIRST_SEED + Number(Deno.env.get("HOTSWAP_SEEDS") ?? 1); seed++) {
  transpilerTest(`every ALU operation computes the same after transpiling, with seed ${seed}`, () => checkSeed(seed));
}
