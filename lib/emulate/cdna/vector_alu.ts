/**
 * The vector operations that GFX12 has dropped, or defines otherwise.
 *
 * @module
 */

import type { Operand } from "../../isa/types.ts";
import { fmaNarrowDirected, maxNumber, minNumber, Rounding, signExtend, sumToOdd } from "../arithmetic.ts";
import { defineByteConversions } from "../common/conversions.ts";
import { hasTwoWords, OPERATIONS, plain, vectorAlu } from "../common/vector_alu.ts";
import { perLane } from "../common/wide.ts";
import { BF16, F16, F32, type FloatFormat, FORMATS } from "../formats.ts";
import type { Instruction } from "../instruction.ts";
import { flush } from "../mode.ts";
import { firstNan, type NanRule } from "../nans.ts";
import { Control, Operations } from "../operation.ts";
import { byName, type Compile, firstOf, type Semantics } from "../semantics.ts";
import type { Variant } from "./variant.ts";

const ops = new Operations();

/** In IEEE mode a signalling NaN wins, where a quiet one loses. Bits 0 and 1 of `signalling` are for `a` and `b`. */
function select(choose: (a: number, b: number) => number, a: number, b: number, signalling: number): number {
  return signalling & 3 ? NaN : choose(a, b);
}

function selectOfThree(choose: (a: number, b: number) => number) {
  return (a: number, b: number, c: number, signalling: number) =>
    select(choose, select(choose, a, b, signalling), c, signalling >> 2);
}

/** The first of two sources if it signals, and otherwise the last. */
const selectedNan: NanRule = (sources, quiet) => {
  const [first] = sources, signals = sources.length === 2 && first !== undefined && (first & quiet) === 0n;
  return firstNan([signals ? first : sources.at(-1)], quiet);
};

const leastOfThree = selectOfThree(minNumber);

function median(a: number, b: number, c: number, signalling: number): number {
  if (a !== a || b !== b || c !== c) return leastOfThree(a, b, c, signalling);
  return Math.max(Math.min(a, b), Math.min(Math.max(a, b), c));
}

for (const type of ["f16", "f32", "f64"] as const) {
  const two = [type, type, "signalling"] as const, three = [type, type, type, "signalling"] as const;
  ops.define(`min_${type}`, type, two, (a, b, signalling) => select(minNumber, a, b, signalling));
  ops.define(`max_${type}`, type, two, (a, b, signalling) => select(maxNumber, a, b, signalling));
  ops.define(`min3_${type}`, type, three, leastOfThree);
  ops.define(`max3_${type}`, type, three, selectOfThree(maxNumber));
  ops.define(`med3_${type}`, type, three, median);
  ops.defineNan(["min", "max", "min3", "max3", "med3"].map((stem) => `${stem}_${type}`).join(" "), selectedNan);
}

for (const type of ["f16", "f32", "f64", "i16", "u16", "i32", "u32", "i64", "u64"] as const) {
  const always = type[0] === "f" ? "tru" : "t";
  ops.define(`cmp_f_${type} cmpx_f_${type}`, "mask", [type, type], () => false);
  ops.define(`cmp_${always}_${type} cmpx_${always}_${type}`, "mask", [type, type], () => true);
}

/** The product is rounded before the sum, and denormals are flushed whatever MODE says. */
function multiplyAdd(format: FloatFormat, zeroWins: boolean) {
  const normal = (x: number) => flush(x, format.smallestNormal);
  return (rounding: number) => {
    const rounded = (x: number) => normal(format.decode(format.encode(x, rounding)));
    return (a: number, b: number, c: number) => {
      const product = zeroWins && (normal(a) === 0 || normal(b) === 0) ? 0 : rounded(normal(a) * normal(b));
      return rounded(fmaNarrowDirected(product, 1, normal(c), rounding));
    };
  };
}

for (
  const [type, stems] of [["f16", "mad mac madak madmk"], ["f32", "mad mac madak madmk"], [
    "f32",
    "mad_legacy",
  ]] as const
) {
  const names = stems.replace(/\w+/g, `$&_${type}`), compute = multiplyAdd(FORMATS[type], stems === "mad_legacy");
  ops.define(names, type, [type, type, type], compute(Rounding.NearestEven));
  ops.defineDirected(names, compute);
}

ops.byName.set("cvt_pkaccum_u8_f32", OPERATIONS.get("cvt_pk_u8_f32")!);

for (const [name, format] of [["f16", F16], ["bf16", BF16]] as const) {
  ops.define(`cvt_sr_${name}_f32`, "b16", ["f32", "i32", "control"], (a, seed, control) => {
    return format.encodeStochastic(a, seed, (control & Control.Fp16Overflow) !== 0);
  });
}

/** Gives the two halves of a packed source, as its modifiers select and negate them. */
function halvesOf(instruction: Instruction, operand: Operand): ((word: number) => number)[] {
  const isPacked = operand.opSelHigh !== undefined, kept = instruction.bit(operand.abs) ? 0x7fff : 0xffff;
  const shifts = isPacked ? [operand.opSel, operand.opSelHigh].map((bit) => 16 * instruction.bit(bit)) : [0, 16];
  const flips = [operand.neg, isPacked ? operand.negHigh : operand.neg].map((bit) => instruction.bit(bit) << 15);
  return shifts.map((shift, part) => (word) => word >> shift & kept ^ flips[part]);
}

const DOTS = new Operations();

/** Its modifiers act on halves, so each combination of them is an operation of its own. Floats are flushed. */
function dotOfHalves(type: string): Compile {
  return (instruction) => {
    const [[a0, a1], [b0, b1]] = ["src0", "src1"].map((name) => halvesOf(instruction, instruction.operand(name)));
    const name = type + [a0, a1, b0, b1].flatMap((half) => [half(0x80018002), half(0x30004)]).join();
    const format: FloatFormat | undefined = FORMATS[type];
    const valueOf = (bits: number) =>
      format ? flush(format.decode(bits), format.smallestNormal) : type === "i16" ? signExtend(bits, 16) : bits;
    const products = (a: number, b: number) =>
      sumToOdd(valueOf(a0(a)) * valueOf(b0(b)), valueOf(a1(a)) * valueOf(b1(b)));
    const sum = format ? "f32" : type === "i16" ? "i32" : "u32", normal = (x: number) => flush(x, F32.smallestNormal);
    if (!DOTS.byName.has(name)) {
      DOTS.define(name, sum, ["i32", "i32", sum], (a, b, c) => {
        return format ? normal(Math.fround(sumToOdd(products(a, b), normal(c)))) : products(a, b) + c;
      });
    }
    return plain(DOTS.byName.get(name)!)(instruction);
  };
}

for (const width of [8, 4]) {
  const { compute } = OPERATIONS.get(`dot${32 / width}_i32_iu${width}`)!, BOTH_SIGNED = 3;
  const names = `dot${32 / width}_i32_i${width} dot${32 / width}c_i32_i${width}`;
  ops.define(names, "i32", ["i32", "i32", "i32"], (a, b, c) => compute(a, b, c, BOTH_SIGNED) as number);
}

/** Each source gives one word of the result, which its `op_sel` chooses. */
const gather = perLane((instruction) => {
  const words = ["src0", "src1"].map((name) => instruction.operand(name))
    .map((operand) => hasTwoWords(instruction, operand) ? instruction.bit(operand.opSel) : 0);
  return (result, source, lane) => words.forEach((word, index) => result[index] = source(index, lane)[word]);
});

export function cdnaVectorAlu({ formats }: Variant): Semantics {
  const bytes = new Operations();
  for (const name of ["fp8", "bf8"]) defineByteConversions(bytes, name, formats[name]);
  return firstOf(
    byName({ v_pk_mov_b32: gather }),
    ({ name }) => name.startsWith("v_dot2") ? dotOfHalves(name.split("_")[3]) : undefined,
    vectorAlu(new Map([...OPERATIONS, ...ops.byName, ...bytes.byName])),
  );
}
