/**
 * `v_cvt_scale*`: conversions of 8 or 16 elements that also multiply or divide by a power of two. Targets other than
 * gfx1250 do them in integer arithmetic. `scale_sel` means what the tables in AMD's Composable Kernel say.
 *
 * @module
 */

import { decode, E8M0_BIAS, E8M0_NAN, encode, F32_NAN, FORMATS, pack, unpack } from "../float_formats.ts";
import type { Builder } from "../ir/builder.ts";
import { type Type, type Value, vectorOf } from "../ir/graph.ts";
import { fromHalf } from "../matrix/operands.ts";
import type { Handler, Handlers, Operation } from "../operands.ts";

const WIDE_TYPES: Readonly<Record<string, Type>> = { f32: "float", f16: "half", bf16: "bfloat" };
const COUNTS = { fp8: 8, bf8: 8, fp4: 8, fp6: 16, bf6: 16 };
/** The feedback of the shift register that gives each two elements their random bits. */
const RANDOM_TAPS = 197;

interface Conversion {
  readonly count: number;
  readonly from: string;
  readonly to: string;
}

function typeOf(name: string, count: number): Type {
  return name in WIDE_TYPES ? vectorOf(count, WIDE_TYPES[name]) : vectorOf(count * FORMATS[name].bits / 32, "i32");
}

function callIntrinsic(operation: Operation, name: string, { count, from, to }: Conversion, rest: Value[]): void {
  const { b } = operation, elements = b.join(operation.registers(operation.sources[0]), typeOf(from, count));
  const intrinsic = `amdgcn.${name.slice(2).replaceAll("_", ".")}`;
  operation.write(b.call(intrinsic, typeOf(to, count), [elements, ...rest], to in WIDE_TYPES ? "lanes" : "pure"));
}

/** `scale` is an E8M0 byte, which multiplies when the elements get wider and otherwise divides. */
function convert(operation: Operation, { count, from, to }: Conversion, scale: Value, randoms: Value[] = []): void {
  const { b } = operation, words = operation.registers(operation.sources[0]), isNan = b.compare("eq", scale, E8M0_NAN);
  const power = to in WIDE_TYPES ? b.sub(scale, E8M0_BIAS) : b.sub(b.i32(E8M0_BIAS), scale);
  const codes = Array.from({ length: count }, (_, n) => {
    const single = decode(b, unpack(b, words, FORMATS[from].bits, n), FORMATS[from]);
    return encode(b, b.select(isNan, F32_NAN, single), FORMATS[to], power, randoms[n]);
  });
  operation.writeRegisters(pack(b, codes, FORMATS[to].bits));
}

function widening(name: string, conversion: Conversion): Handler {
  return (operation) => {
    const { b, context } = operation, selector = operation.field("scale_sel");
    const [scales] = operation.allLanes(operation.sources[1], 1), isByte = FORMATS[conversion.from].bits === 8;
    // The scale may come from a lane that is off.
    context.readsIdleLanes = true;
    if (context.profile.isGfx1250) return callIntrinsic(operation, name, conversion, [scales, b.i32(selector)]);
    if (selector >= (isByte ? 12 : 8)) operation.unsupported(`the meaning of scale_sel:${selector} is unpublished`);
    const [half, second, third] = [0, 1, 2].map((bit) => selector >> bit & 1);
    const upper = b.shift("lshr", context.projection.lane, 4);
    const byte = isByte && selector < 8
      ? b.i32(2 * second + third)
      : third
      ? b.add(b.mul(upper, 2), second)
      : b.add(upper, 2 * second);
    convert(operation, conversion, b.field(b.shift("lshr", fromHalf(operation, scales, half), b.mul(byte, 8)), 0, 8));
  };
}

function randomBits(b: Builder, seed: Value, count: number): Value[] {
  const randoms: Value[] = [];
  for (let state = seed; randoms.length < count;) {
    randoms.push(b.shift("shl", state, 16), b.and(state, ~0xffff));
    state = b.xor(b.shift("shl", state, 1), b.and(b.shift("ashr", state, 31), RANDOM_TAPS));
  }
  return randoms;
}

function narrowing(name: string, conversion: Conversion, isStochastic: boolean): Handler {
  return (operation) => {
    const { b, context } = operation, seeds = isStochastic ? [operation.source(1)] : [];
    const scale = operation.source(seeds.length + 1, "float");
    if (context.profile.isGfx1250) return callIntrinsic(operation, name, conversion, [...seeds, scale]);
    const exponent = b.field(b.bitcast(scale, "i32"), FORMATS.f32.mantissaBits, 8);
    convert(operation, conversion, exponent, seeds.flatMap((seed) => randomBits(b, seed, conversion.count)));
  };
}

export function addScaledConversions(handlers: Handlers): void {
  for (const wide of Object.keys(WIDE_TYPES)) {
    for (const [narrow, count] of Object.entries(COUNTS)) {
      const widens = `v_cvt_scale_pk${count}_${wide}_${narrow}`;
      handlers.set(widens, widening(widens, { count, from: narrow, to: wide }));
      for (const isStochastic of [false, true]) {
        const narrows = `v_cvt_scalef32${isStochastic ? "_sr" : ""}_pk${count}_${narrow}_${wide}`;
        handlers.set(narrows, narrowing(narrows, { count, from: wide, to: narrow }, isStochastic));
      }
    }
  }
}
