/**
 * The registers that an instruction reads and writes. A row's operands are compiled, on its first use, to a few
 * integers; answering a query then touches only typed arrays.
 *
 * @module
 */

import { atomicReturns, halfIsInField, sizedWords } from "./fields.ts";
import { EXEC_LO, M0, NULL_OPERAND, SCC, SRC_EXECZ, SRC_SCC, SRC_VCCZ, TTMP0, VCC_LO } from "./registers.ts";
import { Accepts, Access, type Opcode, type Operand, ScalarEffect, Sizing, Trait } from "./types.ts";

/** A step is one operand: `shift | width << 7 | count << 11 | access << 17 | slot << 20 | sizing << 23 | flags`. */
const Step = {
  /** A nine-bit source, which holds a VGPR only from 256 on. */
  Source: 1 << 27,
  HalfInField: 1 << 28,
  /** `s_movrel*` adds M0 to this register number. */
  Indexed: 1 << 29,
  /** The hardware drops this operand's writes to M0 and EXEC. */
  PlainSgprsOnly: 1 << 30,
  /** Not a register but a `hwreg()` that is read. */
  HardwareRegister: 1 << 31,
} as const;

/** A program is the implicit uses as the last words of the three sets, two step counts, and the steps. */
const Header = { Reads: 0, Writes: 1, Kills: 2, ScalarSteps: 3, VectorSteps: 4, Length: 5 } as const;

/** All named registers lie in the last word of a set. */
const LAST_WORD = 3;
const SCC_BIT = 1 << (SCC & 31);
const TTMP_BITS = 0xffff << (TTMP0 & 31);
const STATUS = 2;
const STATE_PRIV = 4;

function step(operand: Operand, flags: number): number {
  const { shift, width } = operand.field.bits[0];
  return shift | width << 7 | operand.words << 11 | operand.access << 17 | operand.slot << 20 |
    operand.sizing << 23 | flags;
}

function scalarSteps(opcode: Opcode): number[] {
  const steps: number[] = [];
  for (const operand of opcode.operands) {
    if (operand.syntax === "hwreg" && opcode.name === "s_getreg_b32") steps.push(Step.HardwareRegister);
    if (operand.kind !== "scalar" && operand.kind !== "source") continue;
    // `s_movrels` indexes its source, `s_movreld` its result, and `s_movrelsd` both.
    const indexed = opcode.traits & Trait.IndexedSgpr &&
      (operand.name === "sdst" ? /^s_movrels?d/ : /^s_movrels/).test(opcode.name);
    steps.push(
      step(operand, (indexed ? Step.Indexed : 0) | (operand.accepts & Accepts.Exec ? 0 : Step.PlainSgprsOnly)),
    );
  }
  return steps;
}

function vectorSteps(opcode: Opcode): number[] {
  const steps: number[] = [];
  for (const operand of opcode.operands) {
    const isSource = operand.kind === "source" && operand.field.bits[0].width === 9;
    if (!isSource && operand.kind !== "vector") continue;
    steps.push(step(operand, (isSource ? Step.Source : 0) | (halfIsInField(operand) ? Step.HalfInField : 0)));
  }
  return steps;
}

function addRange(out: Int32Array, set: number, first: number, end: number): void {
  for (let register = first; register < end; register++) {
    if (register !== NULL_OPERAND) out[set + (register >> 5)] |= 1 << register;
  }
}

/** M0 may select any register in the base's region, and s0 stands in for one outside it. */
function addIndexed(out: Int32Array, access: number, base: number): void {
  const set = access & Access.Write ? ScalarEffect.Writes : ScalarEffect.Reads;
  addRange(out, set, 0, base < TTMP0 ? TTMP0 : NULL_OPERAND);
  if (base < 128) addRange(out, set, base, base + 1);
}

/** A misaligned tuple, or one that leaves its region, is unpredictable: it may touch either reading, and kills nothing. */
function addIrregular(out: Int32Array, access: number, code: number, count: number): void {
  const first = code & (count > 2 ? ~3 : count === 2 ? ~1 : ~0);
  const end = Math.min(code + count, 128);
  if (access & Access.Read) addRange(out, ScalarEffect.Reads, first, end);
  if (access & Access.Write) addRange(out, ScalarEffect.Writes, first, end);
}

export class Effects {
  /** By opcode id, where its program starts; 0 until it is compiled. */
  readonly #starts: Uint32Array;
  #programs = new Int32Array(2048);
  #used = 1;
  readonly #opcode: (id: number) => Opcode;
  readonly #vccBits: number;
  readonly #execBits: number;

  constructor(opcodeCount: number, waveSize: number, opcode: (id: number) => Opcode) {
    this.#starts = new Uint32Array(opcodeCount);
    this.#opcode = opcode;
    const laneMask = waveSize === 64 ? 3 : 1;
    this.#vccBits = laneMask << (VCC_LO & 31);
    this.#execBits = laneMask << (EXEC_LO & 31);
  }

  #compile(id: number): number {
    const opcode = this.#opcode(id);
    const scalar = scalarSteps(opcode);
    const vector = vectorSteps(opcode);
    const program = [0, 0, 0, scalar.length, vector.length].concat(scalar, vector);
    for (const { first, count, access } of opcode.implicit) {
      const bits = (1 << count) - 1 << (first & 31);
      if (access & Access.Read) program[Header.Reads] |= bits;
      if (access & Access.Write) program[Header.Writes] |= bits;
      if (access & Access.Write && !(access & Access.Partial)) program[Header.Kills] |= bits;
    }
    const start = this.#used;
    this.#used += program.length;
    if (this.#used > this.#programs.length) {
      const larger = new Int32Array(2 * this.#used);
      larger.set(this.#programs);
      this.#programs = larger;
    }
    this.#programs.set(program, start);
    return this.#starts[id] = start;
  }

  scalar(id: number, words: Uint32Array, at: number, out: Int32Array): void {
    const start = this.#starts[id] || this.#compile(id);
    const programs = this.#programs;
    out[0] =
      out[1] =
      out[2] =
      out[4] =
      out[5] =
      out[6] =
      out[8] =
      out[9] =
      out[10] =
        0;
    out[3] = programs[start];
    out[7] = programs[start + 1];
    out[11] = programs[start + 2];
    for (let i = start + Header.Length, end = i + programs[start + Header.ScalarSteps]; i < end; i++) {
      const step = programs[i];
      const width = step >> 7 & 15;
      let code = words[at + (step >> 5 & 3)] >>> step & (1 << width) - 1;
      if (code >= 256) continue;
      if (width === 6) code <<= 1;
      const count = step >> 11 & 63;
      const unusual = step & (Step.Indexed | Step.HardwareRegister);
      if (unusual || code + count > TTMP0 || code & (count > 2 ? 3 : count - 1) || (code & 31) + count > 32) {
        // Inline constants and literals are the common case here.
        if (unusual || code < 128 || (code >= SRC_VCCZ && code <= SRC_SCC)) this.#addRare(step, code, words[at], out);
        continue;
      }
      const bits = -1 >>> 32 - count << code;
      const word = code >> 5;
      if (step & Access.Read << 17) out[word] |= bits;
      if (step & Access.Write << 17) {
        out[ScalarEffect.Writes + word] |= bits;
        if (!(step & Access.Partial << 17)) out[ScalarEffect.Kills + word] |= bits;
      }
    }
  }

  /** Everything but an aligned SGPR or VCC tuple inside one word of a set. */
  #addRare(step: number, code: number, firstWord: number, out: Int32Array): void {
    const count = step >> 11 & 63;
    const access = step >> 17 & 7;
    if (step & Step.HardwareRegister) {
      // STATUS holds VCCZ and EXECZ, and STATE_PRIV holds SCC.
      if ((firstWord & 63) === STATUS) out[LAST_WORD] |= this.#vccBits | this.#execBits;
      if ((firstWord & 63) === STATE_PRIV) out[LAST_WORD] |= SCC_BIT;
    } else if (step & Step.Indexed) addIndexed(out, access, code);
    else if (code >= 128) {
      if (!(access & Access.Read)) return;
      out[LAST_WORD] |= code === SRC_VCCZ ? this.#vccBits : code === SRC_EXECZ ? this.#execBits : SCC_BIT;
    } else if (code !== NULL_OPERAND) {
      addIrregular(out, access, code, count);
      if (!(access & Access.Write)) return;
      const aligned = (code & (count > 2 ? 3 : count - 1)) === 0;
      const inRegion = code >= M0 ? code + count <= 128 && !(step & Step.PlainSgprsOnly) : code + count <= TTMP0;
      if (aligned && inRegion && !(access & Access.Partial)) addRange(out, ScalarEffect.Kills, code, code + count);
      // Outside a trap handler a write to a trap temporary is dropped, and SCC then keeps its value.
      if (out[ScalarEffect.Writes + LAST_WORD] & TTMP_BITS) out[ScalarEffect.Kills + LAST_WORD] &= ~SCC_BIT;
    }
  }

  vector(id: number, words: Uint32Array, at: number, out: Int32Array): number {
    const start = this.#starts[id] || this.#compile(id);
    const programs = this.#programs;
    let found = 0;
    let i = start + Header.Length + programs[start + Header.ScalarSteps];
    for (const end = i + programs[start + Header.VectorSteps]; i < end; i++) {
      const step = programs[i];
      const raw = words[at + (step >> 5 & 3)] >>> step;
      if (step & Step.Source && !(raw & 256)) continue;
      let first = raw & (step & Step.HalfInField ? 0x7f : 0xff);
      if ((step >> 7 & 15) === 7) first = (raw & 0x7f) << 1 | ~words[at + 1] >>> 24 & 1;
      let count = step >> 11 & 63;
      let access = step >> 17 & 7;
      const sizing = step >> 23 & 15;
      if (sizing !== Sizing.Fixed) {
        count = sizedWords(sizing, count, step & 127, words, at);
        if (count === 0) continue;
        if (sizing === Sizing.ReturnedInPlace && !atomicReturns(words, at)) access = Access.Read;
      }
      out[found++] = first | count << 8 | (step >> 20 & 7) << 16 | access << 20;
    }
    return found;
  }
}
