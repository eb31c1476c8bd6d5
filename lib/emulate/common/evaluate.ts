/**
 * Applies an `Operation` to all lanes: loads its sources, and leaves its results in stages.
 *
 * @module
 */

import { operandHalf } from "../../isa/fields.ts";
import { INLINE_FLOATS, LITERAL64, VCC_LO } from "../../isa/registers.ts";
import type { Operand } from "../../isa/types.ts";
import type { Instruction } from "../instruction.ts";
import { loopsOf } from "../loops.ts";
import { type FloatType, flushesResults, FP16_OVERFLOW, roundingOf } from "../mode.ts";
import { isSignallingNan, nanResult } from "../nans.ts";
import { MOST_LANES } from "../operands.ts";
import { type Compute, Control, type Operation } from "../operation.ts";
import type { Execute, Wave } from "../wave.ts";
import { generationOf, IEEE_MODE } from "./generations.ts";
import { bitTypeOf, type Commit, loader, maskLoader, rangeOf, type Source, Stage } from "./staging.ts";

type Values = ReturnType<Stage["view"]>;

const SOURCE_STAGES = [new Stage(), new Stage(), new Stage(), new Stage()];
const LANE_NUMBERS = Float64Array.from({ length: MOST_LANES }, (_, lane) => lane);

/** An instruction has at most two results, which it computes before it writes either. */
export const RESULT_STAGES: readonly Stage[] = [new Stage(), new Stage()];

/** A 64-bit result wraps as it is staged, so it must be clamped before. */
function saturating(operation: Operation): Operation {
  const [low, high] = rangeOf(operation.result);
  const compute: Compute = (...values) => {
    const exact = operation.compute(...values) as bigint;
    return exact < low ? low : exact > high ? high : exact;
  };
  return { ...operation, compute };
}

function controlLoader(instruction: Instruction, { numbers }: Stage): Execute {
  const { selectorOf, clampsNan } = generationOf(instruction);
  const fixed = selectorOf(instruction) | instruction.field("clamp") * Control.Clamp;
  return ({ mode }) => {
    const flushing = flushesResults(mode, "f16") ? Control.FlushesF16Results : 0;
    const clamping = clampsNan(mode) ? Control.ClampsNan : 0;
    numbers.fill(fixed | flushing | clamping | (mode & FP16_OVERFLOW ? Control.Fp16Overflow : 0));
  };
}

const BITS_STAGE = new Stage();

/** Fills the stage after those of `sources`, which have been loaded. */
function signallingLoader(instruction: Instruction, sources: readonly Source[], type: FloatType): Execute {
  const loads = sources.map((source) => loader(instruction, source, bitTypeOf(type), BITS_STAGE));
  const { numbers } = SOURCE_STAGES[sources.length], bits = BITS_STAGE.view(bitTypeOf(type));
  return (wave) => {
    numbers.fill(0);
    if ((wave.mode & IEEE_MODE) === 0) return;
    loads.forEach((load, index) => {
      if (!SOURCE_STAGES[index].numbers.includes(NaN)) return;
      load(wave);
      for (let lane = 0; lane < wave.size; lane++) numbers[lane] |= +isSignallingNan(type, BigInt(bits[lane])) << index;
    });
  };
}

/**
 * The ISA guide puts a bf16 inline constant in the high half, and LLVM 22 in the low one. Where only the high half is
 * selected the code follows the guide, since it would otherwise be a roundabout 0.
 */
export function selectsHighBf16(instruction: Instruction, operand: Operand): boolean {
  const code = instruction.code(operand), selectors = [operand.opSel, operand.opSelHigh ?? operand.opSel];
  return operand.type.endsWith("bf16") && operand.kind === "source" && code >= INLINE_FLOATS && code < LITERAL64 &&
    selectors.every((position) => instruction.bit(position));
}

/** An operand with the modifiers of an instruction that is not packed. */
export function plainSource(instruction: Instruction, operand: Operand): Source {
  const half = operand.half === undefined ? instruction.bit(operand.opSel) : operandHalf(operand, instruction.words, 0);
  const neg = instruction.bit(operand.neg), abs = instruction.bit(operand.abs);
  const clearsRest = generationOf(instruction).clearsHighHalf && operand.opSel === undefined;
  return { operand, word: 0, half: selectsHighBf16(instruction, operand) ? 0 : half, neg, abs, clearsRest };
}

/** Gives the function that finds the bits of each NaN result, for which it loads the sources again. */
function nanFinder(
  instruction: Instruction,
  operation: Operation,
  sources: readonly Source[],
  { numbers }: Stage,
): (wave: Wave, lanes: readonly number[]) => Stage["nans"] {
  const { nan } = operation, type = operation.result as FloatType;
  if (!nan) return () => undefined;
  const stages = SOURCE_STAGES.slice(0, operation.sources.filter((each) => each === type).length),
    bitType = bitTypeOf(type);
  const loads = stages.map((stage, index) => loader(instruction, sources[index], bitType, stage));
  return (wave, lanes) => {
    const found = lanes.filter((lane) => Number.isNaN(numbers[lane]));
    if (found.length === 0) return undefined;
    for (const load of loads) load(wave);
    const bitsIn = (lane: number) => stages.map((stage) => BigInt(stage.view(bitType)[lane]));
    return new Map(found.map((lane) => [lane, nanResult(nan, type, bitsIn(lane))]));
  };
}

/**
 * `sources` are the instruction's, followed by its destination. The result goes to `RESULT_STAGES[stage]`, and a carry
 * to the second stage.
 */
export function evaluator(
  instruction: Instruction,
  given: Operation,
  sources: readonly Source[],
  stage: number,
): Commit {
  const operation = /^[iu]64$/.test(given.result) && instruction.field("clamp") ? saturating(given) : given;
  const waiting = [...sources], loads: Execute[] = [];
  const [a, b, c, d] = operation.sources.map((type, index): Values => {
    const into = SOURCE_STAGES[index];
    if (type === "lane") return LANE_NUMBERS;
    if (type === "control") loads.push(controlLoader(instruction, into));
    else if (type === "signalling") {
      loads.push(signallingLoader(instruction, sources.slice(0, index), operation.result as FloatType));
    } else if (type === "vcc") loads.push(maskLoader((wave, word) => wave.readScalar(VCC_LO + word), into));
    else if (type === "old") loads.push(loader(instruction, sources[sources.length - 1], "i32", into));
    else loads.push(loader(instruction, waiting.shift()!, type, into));
    return into.view(type);
  });
  const { staged, carry } = loopsOf(operation), out = RESULT_STAGES[stage].view(operation.result);
  const findNans = nanFinder(instruction, operation, sources, RESULT_STAGES[stage]);
  return (wave, lanes) => {
    for (let i = 0; i < loads.length; i++) loads[i](wave);
    const directed = operation.directed?.[roundingOf(wave.mode, operation.result as FloatType)];
    (directed ? loopsOf(directed).staged : staged)(lanes, out, a, b, c, d);
    carry?.(lanes, RESULT_STAGES[1].numbers, a, b, c, d);
    RESULT_STAGES[stage].nans = findNans(wave, lanes);
  };
}
