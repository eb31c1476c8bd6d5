/**
 * Generates probes: a first instruction, some fillers, and a second instruction that shares a register with the first.
 *
 * Opcodes are drawn by kind, so that a rare kind comes up as often as a common one. A kind is made of what an opcode's
 * row says, and of nothing that the rules say.
 *
 * @module
 */

import { assemble } from "../../lib/isa/assemble.ts";
import { droppedBits, findField, isAgpr, operandCode, operandWords, writeField } from "../../lib/isa/fields.ts";
import { printInstruction } from "../../lib/isa/print.ts";
import { FIRST_VGPR_OPERAND, M0, SCC } from "../../lib/isa/registers.ts";
import { Role } from "../../lib/isa/roles.ts";
import { Accepts, Access, Flow, Trait } from "../../lib/isa/types.ts";
import { sample } from "../isa/samples.ts";

const VCC = 106;
const EXEC = 126;
/** On gfx1250, `src_flat_scratch_base` is forwarded from these SGPRs. */
const SCRATCH_BASE = { source: 230, sgpr: 102 };
const isScratchBase = ({ first }) => first >> 1 === SCRATCH_BASE.sgpr >> 1;

/** Waits, which are among the fillers; what changes the meaning of later code; and what LLVM rewrites or drops. */
const UNPROBED =
  /^s_(wait|nop|clause|delay_alu|version|set_vgpr_msb|set_gpr_idx|setvskip|set_?pc|get_?pc|cbranch_cdbg|alloc_vgpr|setkill|(prefetch_.*_pc_rel))|^v_(nop|movrel|swaprel|wmma_ld_scale|mfma_ld_scale|pipeflush)/;

/** LLVM's assembler takes these for gfx1250 too, whose guide has none of them. */
const RDNA4_MATRIX = /^v_(wmma_.*x16x16_|swmmac_.*x16x32_|\w+_iu4$(?<=mma.*))/;

/** Compiled code never has these registers in these places, and LLVM's passes make no allowance for them. */
function isForeign(text) {
  return /ttmp|MSG_GS|sendmsg\(3|src_scc|buffer.* src_|xnack_mask|\bflat_scratch|^\w+ null|^s_(\w*(load|atomic|store|prefetch|probe|mem|rtn|barrier)\w*) .*exec/
    .test(text);
}

/** Words of a name that set an opcode apart from others of its format. */
const NOTABLE =
  /dot\d?c?|permlane|perm_pk16|div_(fmas|scale)|fmac?_f64|_f64$|d16(_hi)?|mix(lo|hi)|cvt_(pk|sr)_(fp|bf)8|cvt_scale|_(inv|wb)|prefetch|async|addtid|gws|barrier\w*|sendmsg|setprio|^v_pk_|^v_s_|accvgpr/;

function kindOf(opcode) {
  const { name, format, traits, role, dpp, operands, implicit } = opcode;
  if (traits & Trait.Matrix) return name.replace(/_?((fp|bf)8_(fp|bf)8|b?f16)/g, "");
  const results = operands.filter(({ access }) => access & Access.Write).map(({ kind }) => kind);
  const isWide = operands.some(({ name, words }) => /data/.test(name) && words > 2);
  const notableRole = role >= Role.ReadLane && role <= Role.WriteLane || /[gs]etreg/.test(name) ? role : 0;
  const hidden = implicit.map(({ first }) => first);
  return [format, traits & ~Trait.NoArithmetic, notableRole, dpp, results, hidden, isWide, NOTABLE.exec(name)?.[0]]
    .join();
}

/** By unit of the hardware, its kinds, each a list of opcodes. */
function unitsOf(isa) {
  const opcodes = Array.from({ length: isa.opcodeCount - 1 }, (_, n) => isa.opcode(n + 1))
    // LLVM's passes never see DPP8, and know nothing of its opcodes.
    .filter(({ name, dpp }) => dpp !== "dpp8" && !(isa.processor === "gfx1250" && RDNA4_MATRIX.test(name)))
    .filter(({ name, flow }) => !UNPROBED.test(name) && (flow === Flow.Next || flow === Flow.ConditionalBranch));
  const units = Trait.Salu | Trait.Valu | Trait.Smem | Trait.Vmem | Trait.Lds | Trait.Tensor | Trait.Matrix;
  const unitOf = ({ traits, name }) => `${traits & (units | Trait.Transcendental)} ${name.startsWith("v_dot")}`;
  return [...Map.groupBy(opcodes, unitOf).values()].map((unit) => [...Map.groupBy(unit, kindOf).values()]);
}

/** The registers that an instruction uses, as ranges of operand codes. */
export function rangesOf(isa, { opcode, words }) {
  const explicit = opcode.operands.filter(({ kind }) => kind !== "immediate" && kind !== "literal").map((operand) => ({
    operand,
    first: operandCode(operand, words, 0),
    count: operandWords(operand, words, 0),
    isAgpr: isAgpr(operand, words, 0),
    isWritten: (operand.access & Access.Write) !== 0,
  })).filter(({ first, count }) => count > 0 && (first < 128 || first >= FIRST_VGPR_OPERAND));
  const implicit = opcode.implicit.filter(({ first }) => first !== SCC).map(({ first, count, access }) => ({
    first: isa.registers.codeOf(first),
    count,
    isWritten: (access & Access.Write) !== 0,
  }));
  return [...explicit, ...implicit];
}

/** Moves an operand onto a register of the range, if it can go there. */
function aim(isa, words, { operand, first: old, count }, range, random) {
  if (operand === undefined || operand.kind === "vcc") return false;
  const isVector = range.first >= FIRST_VGPR_OPERAND;
  const needs = isVector
    ? range.isAgpr ? Accepts.Agpr : Accepts.Vgpr
    : range.first === isa.registers.codeOf(M0)
    ? Accepts.M0
    : range.first >= EXEC
    ? Accepts.Exec
    : Accepts.Sgpr;
  const keepsFile = operand.kind !== "source" || operand.isScalar !== undefined || operand.half !== undefined;
  if (!(operand.accepts & needs) || (keepsFile && isVector !== old >= FIRST_VGPR_OPERAND)) return false;
  const alignment = count === 1 ? 1 : isVector || count === 2 ? 2 : 4;
  const code = range.first + random.pick([0, random.below(range.count)]) & -alignment;
  if (code + count > (isVector ? 2 * FIRST_VGPR_OPERAND : code < VCC ? isa.registers.sgprCount : 128)) return false;
  const isNumber = operand.kind === "vector" || (isVector && operand.isScalar !== undefined);
  writeField(operand.field, words, 0, (isNumber ? code - FIRST_VGPR_OPERAND : code) >> droppedBits(operand));
  if (operand.acc !== undefined && isVector) {
    writeField({ bits: [{ shift: operand.acc, width: 1 }] }, words, 0, Number(range.isAgpr));
  }
  return true;
}

export class Probes {
  #units;

  constructor(isa, random) {
    Object.assign(this, { isa, random });
    this.#units = unitsOf(isa);
  }

  /** A legal instruction from a unit, with an operand on one of `ranges` if there are any. */
  instruction(unit = this.random.pick(this.#units), ranges = []) {
    const { isa, random } = this;
    let opcode;
    for (let attempt = 0;; attempt++) {
      if (attempt % 20 === 0) opcode = random.pick(random.pick(unit));
      const words = sample(isa, opcode, random);
      if (opcode.flow !== Flow.Next) writeField(findField(opcode, "simm16"), words, 0, 0);
      if (/[gs]etreg/.test(opcode.name)) {
        const register = random.pick(isa.generation === 9 ? [1, 1, 2, 3] : [1, 2, 4, 17, 18, 20, 21]);
        // The low bits of MODE choose no bank and no kind of replay.
        writeField(findField(opcode, "simm16"), words, 0, register | random.below(4) << 11);
        if (opcode.name.includes("imm32")) words[1] &= 0xf;
      }
      const source = opcode.operands.find(({ kind, words }) => kind === "source" && words === 1);
      if (isa.processor === "gfx1250" && source && ranges.some(isScratchBase) && random.below(2)) {
        writeField(source.field, words, 0, SCRATCH_BASE.source + random.below(2));
        ranges = [];
      }
      const own = rangesOf(isa, { opcode, words });
      const wantsShare = ranges.length > 0 && own.length > 0 && attempt < 60;
      if (wantsShare && !aim(isa, words, random.pick(own), random.pick(ranges), random) && random.below(8) > 0) {
        continue;
      }
      try {
        const text = printInstruction(isa, words, 0);
        if (!isForeign(text)) return { opcode, words: assemble(isa, text), text };
      } catch {
        // It breaks a rule that spans operands.
      }
    }
  }

  #fromText(text) {
    const words = assemble(this.isa, text);
    return {
      opcode: this.isa.opcode(this.isa.decode(words, 0, words.length) & 0xffff),
      words,
      text: printInstruction(this.isa, words, 0),
    };
  }

  /** Independent of the two, and each of the others, but for EXEC and what else they read. */
  #fillers(first, second) {
    const { isa, random } = this;
    const taken = [first, second].flatMap((each) => rangesOf(isa, each));
    const free = (base, limit) => {
      let code;
      do code = base + 2 * random.below(limit / 2); while (
        taken.some(({ first, count }) => first < code + 2 && code < first + count)
      );
      taken.push({ first: code, count: 2 });
      return code - base;
    };
    const [v, s] = [() => free(FIRST_VGPR_OPERAND, 256), () => free(0, 100)];
    const [address, base] = [v(), s()];
    const [dword, read] = isa.generation === 9 ? ["dword", "read"] : ["b32", "load"];
    const kinds = [
      () => `s_mov_b32 s${s()}, 0`,
      () => `v_mov_b32_e32 v${v()}, 0`,
      () => `global_load_${dword} v${v()}, v[${address}:${address + 1}], off`,
      () => `global_store_${dword} v[${address}:${address + 1}], v${address}, off`,
      () => `ds_${read}_b32 v${v()}, v${address}`,
      () => `s_load_${dword} s${s()}, s[${base}:${base + 1}], 0x0`,
    ];
    const wait = () =>
      isa.generation === 9 ? `s_waitcnt ${random.pick(["vmcnt", "lgkmcnt"])}(${random.below(3)})` : random.pick([
        ...["loadcnt", "storecnt", "dscnt", "kmcnt", ...isa.processor === "gfx1250" ? ["xcnt"] : []]
          .map((counter) => `s_wait_${counter} ${random.below(3)}`),
        `s_wait_alu depctr_${random.pick(["va_vdst", "vm_vsrc"])}(${random.below(3)})`,
      ]);
    const chosen = random.pick([[...kinds, wait, wait], kinds, kinds.slice(0, 2), [random.pick(kinds)]]);
    const count = random.pick([0, 0, 0, 1, 1, 2, 3, random.below(10), random.below(21)]);
    // LLVM merges waits that touch.
    return Array.from({ length: count }, () => random.pick(chosen))
      .filter((kind, n, all) => kind !== wait || all[n - 1] !== wait).map((kind) => this.#fromText(kind()));
  }

  /** A probe of given instructions. */
  written(lines) {
    const code = [...lines, "s_endpgm"].map((line) => this.#fromText(line));
    return { first: code[0], code };
  }

  /** Gives `{ first, code }`. Where an SGPR's history matters, `code` may start with a read of it. */
  next() {
    const { isa, random } = this;
    let first;
    // Few instructions would write these by chance.
    const special = [VCC, EXEC, isa.registers.codeOf(M0), ...isa.processor === "gfx1250" ? [SCRATCH_BASE.sgpr] : []];
    do first = this.instruction(undefined, random.below(8) ? [] : [{ first: random.pick(special), count: 2 }]); while (
      first.opcode.flow !== Flow.Next
    );
    const ranges = rangesOf(isa, first);
    const results = ranges.filter(({ isWritten }) => isWritten);
    const second = this.instruction(undefined, results.length > 0 && random.below(3) > 0 ? results : ranges);
    const fillers = this.#fillers(first, second);
    const scalar = results.find(({ first }) => first <= VCC + 1);
    const history = isa.processor === "gfx1201" && scalar && random.below(4) > 0
      ? [this.#fromText(`v_cmp_eq_u32_e64 null, ${isa.registers.nameOf(scalar.first)}, 0`)]
      : [];
    return { first, code: [...history, first, ...fillers, second, this.#fromText("s_endpgm")] };
  }
}
