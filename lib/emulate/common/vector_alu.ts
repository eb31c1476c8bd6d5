/**
 * The encodings of vector operations: plain, dual-issue, packed, mixed-precision, and with a scalar result.
 *
 * @module
 */

import { findOperand } from "../../isa/fields.ts";
import { EXEC_LO, INLINE_ZERO, LITERAL32, NO_REGISTER } from "../../isa/registers.ts";
import { Access, type Operand, Trait } from "../../isa/types.ts";
import { fmaNarrow, fmaNarrowDirected } from "../arithmetic.ts";
import { FORMATS } from "../formats.ts";
import type { Instruction } from "../instruction.ts";
import { loopsOf } from "../loops.ts";
import { floatResult, isPlainF32 } from "../mode.ts";
import { isVgpr, rowReader, scalarWriter, vgprNumber } from "../operands.ts";
import { type Operation, Operations } from "../operation.ts";
import type { Compile, Semantics } from "../semantics.ts";
import type { Execute, Wave } from "../wave.ts";
import { CONVERSIONS } from "./conversions.ts";
import { writtenLanes } from "./dpp.ts";
import { evaluator, plainSource, RESULT_STAGES, selectsHighBf16 } from "./evaluate.ts";
import { generationOf } from "./generations.ts";
import { type Commit, maskStorer, outputModifier, type Source, storer } from "./staging.ts";
import { FLOAT_OPERATIONS } from "./vector_float.ts";
import { INTEGER_OPERATIONS } from "./vector_integer.ts";

/** By their names on GFX12. */
export const OPERATIONS: ReadonlyMap<string, Operation> = new Map([
  ...INTEGER_OPERATIONS.byName,
  ...FLOAT_OPERATIONS.byName,
  ...CONVERSIONS.byName,
]);

/** The operands that are only read, and then the vector result, which may be an accumulator. */
function inputsOf(operands: readonly Operand[]): Operand[] {
  const results = operands.filter(({ name }) => name.startsWith("vdst"));
  return [...operands.filter(({ access }) => access === Access.Read), ...results];
}

function inOrder(instruction: Instruction, steps: readonly Commit[]): Execute {
  const lanesOf = writtenLanes(instruction);
  return (wave) => {
    const lanes = lanesOf(wave);
    for (let i = 0; i < steps.length; i++) steps[i](wave, lanes);
  };
}

function staged(instruction: Instruction, operation: Operation, sources: readonly Source[]): Execute {
  const steps = [evaluator(instruction, operation, sources, 0)];
  const isTest = operation.result === "mask", scalar = findOperand(instruction.opcode, "sdst");
  if (!isTest) steps.push(storer(instruction, sources[sources.length - 1], operation.result, RESULT_STAGES[0]));
  if (scalar) steps.push(maskStorer(scalarWriter(instruction, scalar), RESULT_STAGES[isTest ? 0 : 1]));
  if (instruction.opcode.traits & Trait.WritesExec) steps.push(maskStorer(writeExec, RESULT_STAGES[0]));
  return inOrder(instruction, steps);
}

function writeExec(wave: Wave, word: number, bits: number): void {
  wave.writeScalar(EXEC_LO + word, bits);
}

/** Most instructions have no modifiers and work on single words, and so can go from register to register. */
export function plain(operation: Operation): Compile {
  return (instruction) => {
    const sources = inputsOf(instruction.opcode.operands).map((operand) => plainSource(instruction, operand));
    const { direct } = loopsOf(operation);
    const isModified = instruction.opcode.dpp !== "none" || instruction.field("clamp") || instruction.field("omod") ||
      instruction.opcode.traits & Trait.Sdwa || sources.some(({ neg, abs }) => neg || abs);
    if (!direct || isModified) return staged(instruction, operation, sources);

    const [readA, readB, readC] = operation.sources.map((_, index) => rowReader(instruction, sources[index].operand));
    const target = vgprNumber(instruction, instruction.operand("vdst"));
    const hasFloats = operation.result === "f32" || operation.sources.includes("f32");
    let general: Execute | undefined;
    return (wave) => {
      if (hasFloats && !isPlainF32(wave.mode)) return (general ??= staged(instruction, operation, sources))(wave);
      const a = readA(wave, 0), b = readB?.(wave, 0), c = readC?.(wave, 0);
      direct(wave.activeLanes(), wave.writeVector(target(wave)), a, b, c);
    };
  };
}

/** Two operations, which both read before either writes. */
function paired(
  instruction: Instruction,
  operations: readonly Operation[],
  sourcesOf: (part: number) => Source[],
): Execute {
  const sources = [sourcesOf(0), sourcesOf(1)];
  return inOrder(instruction, [
    ...operations.map((operation, part) => evaluator(instruction, operation, sources[part], part)),
    ...operations.map(({ result }, part) => storer(instruction, sources[part].at(-1)!, result, RESULT_STAGES[part])),
  ]);
}

function dual(operations: readonly Operation[]): Compile {
  return (instruction) =>
    paired(instruction, operations, (part) => {
      const own = instruction.opcode.operands.filter(({ component }) => component === "XY"[part]);
      const sources = inputsOf(own).map((operand) => plainSource(instruction, operand));
      // The short encoding of a selection leaves VCC out of its operands.
      const lacksMask = operations[part].sources.includes("mask") && own.length === 3;
      const vcc: Source = { ...sources[0], operand: { ...own[1], kind: "vcc" } };
      return lacksMask ? sources.toSpliced(2, 0, vcc) : sources;
    });
}

/** Whether a packed pair of 32-bit values is two registers. */
export function hasTwoWords(instruction: Instruction, operand: Operand): boolean {
  return isVgpr(instruction, operand) ||
    generationOf(instruction).readsScalarPairs && instruction.scalar(operand) !== NO_REGISTER;
}

/** One half of a packed operand. In a pair of 32-bit values a constant gives its first word to both. */
function packedSource(instruction: Instruction, operand: Operand, part: number): Source {
  const selector = part === 0 ? operand.opSel : operand.opSelHigh, code = instruction.code(operand);
  const isInline = code >= INLINE_ZERO && code < LITERAL32;
  const isResult = operand.name === "vdst";
  const chosen = isResult ? part : selector === undefined ? isInline ? 0 : part : instruction.bit(selector);
  const neg = instruction.bit(part === 0 ? operand.neg : operand.negHigh);
  if (selectsHighBf16(instruction, operand)) return { operand, word: 0, half: 0, neg, abs: 0 };
  if (operand.words === 1) return { operand, word: 0, half: chosen, neg, abs: 0 };
  return { operand, word: hasTwoWords(instruction, operand) ? chosen : 0, half: 0, neg, abs: 0 };
}

function packed(operation: Operation): Compile {
  return (instruction) =>
    paired(
      instruction,
      [operation, operation],
      (part) => inputsOf(instruction.opcode.operands).map((operand) => packedSource(instruction, operand, part)),
    );
}

const MIXED = new Operations();

/** An f32 FMA, of which each source, and the result, may instead be one half of a register. */
function mixed(narrow: "f16" | "bf16", resultHalf: number | undefined): Compile {
  return (instruction) => {
    const sources = inputsOf(instruction.opcode.operands).map((operand) => plainSource(instruction, operand));
    const typeOf = (index: number) => instruction.bit(sources[index].operand.opSelHigh) ? narrow : "f32";
    const types = [typeOf(0), typeOf(1), typeOf(2)] as const, result = resultHalf === undefined ? "f32" : narrow;
    const name = [result, ...types].join();
    if (!MIXED.byName.has(name)) {
      MIXED.define(name, result, types, result === "f32" ? fmaNarrow : (a, b, c) => Math.fround(fmaNarrow(a, b, c)));
      MIXED.defineDirected(name, (rounding) => (a, b, c) => fmaNarrowDirected(a, b, c, rounding));
    }
    // An inline constant has the type in which it is read.
    const typed = types.map((type, index) => ({ ...sources[index], operand: { ...sources[index].operand, type } }));
    return inOrder(instruction, [
      evaluator(instruction, MIXED.byName.get(name)!, typed, 0),
      storer(instruction, { ...sources[3], half: resultHalf ?? 0, clearsRest: false }, result, RESULT_STAGES[0]),
    ]);
  };
}

/** A function of one scalar, which runs whatever EXEC holds. */
function pseudoScalar(operation: Operation): Compile {
  return (instruction) => {
    const evaluate = evaluator(instruction, operation, [plainSource(instruction, instruction.operand("src0"))], 0);
    const write = scalarWriter(instruction, instruction.operand("vdst"));
    const modify = outputModifier(instruction, operation.result) ?? ((x: number) => x);
    return (wave) => {
      evaluate(wave, [0]);
      const value = modify(RESULT_STAGES[0].numbers[0], wave.mode),
        nan = Number.isNaN(value) && RESULT_STAGES[0].nans?.get(0);
      write(wave, 0, nan ? Number(nan) : floatResult(FORMATS[operation.result], value, wave.mode));
    };
  };
}

export const vectorAlu = (known: ReadonlyMap<string, Operation>): Semantics => ({ name, components }) => {
  if (components) {
    const operations = components.map((component) => known.get(component.slice("v_dual_".length)));
    return operations.every((operation) => operation !== undefined) ? dual(operations) : undefined;
  }
  const mix = /^v_fma_mix(lo|hi)?_/.exec(name);
  if (mix) return mixed(name.endsWith("bf16") ? "bf16" : "f16", mix[1] === undefined ? undefined : +(mix[1] === "hi"));
  const [, form, base] = /^v_(pk_|s_)?(.*)/.exec(name) ?? [];
  const operation = known.get(base);
  return operation && (form === "pk_" ? packed : form === "s_" ? pseudoScalar : plain)(operation);
};
