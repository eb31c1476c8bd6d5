/**
 * Gives floating-point operations the MODE that they had in the source.
 *
 * Rounding and denormals are left to the target's own MODE. LLVM takes that to be constant, and would fold operations
 * and move them past a change. So in a kernel that needs a change, every operation is pinned: its inputs and its result
 * pass through empty assembly, which keeps its order. Each block ends in the descriptor's mode, so that the halves of a
 * wave64 can go separate ways.
 *
 * LLVM also takes flushing to be optional, and folds `x * 1` or `ceil(c)` as if denormals were kept. So in a kernel
 * that flushes them, it is shown no operation's inputs.
 *
 * FP16_OVFL becomes arithmetic, since other targets make some of the same results in several steps.
 *
 * @module
 */

import type { RaiseContext } from "./context.ts";
import { Unraisable } from "./failure.ts";
import type { Builder } from "./ir/builder.ts";
import { bitsOf, type Block, elementOf, isFloat, lengthOf, sweep, type Value, valuesOf, vectorOf } from "./ir/graph.ts";
import { DENORMALS, FP16_OVERFLOW, initialMode, type Modes, RESULT_BITS, ROUNDING } from "./modes.ts";

/** The operation that marks a float on its way to 8 bits. Its second argument has the bits of the largest that fits. */
export const MAY_OVERFLOW = "may_overflow";

const MAY_FLUSH = "may_flush";

/** The bits of MODE that keep denormals of f32. */
export const KeptF32 = { inputs: 0x10, results: 0x20, both: 0x30 } as const;

/** Marks an f32 that is flushed unless MODE has all the bits of `kept`, where no arithmetic of the target's does that. */
export function mayFlush(b: Builder, value: Value, kept: number): Value {
  return kept === 0 ? value : b.emit(MAY_FLUSH, "float", [value, b.i32(kept)], "bitcast $0 to float");
}

// deno-fmt-ignore
const MOVES = new Set([
  "bitcast", "select", "merge", "phi", "insertelement", "extractelement", "shufflevector", "extractvalue", "fneg",
  "fabs", "opaque", "amdgcn.class", MAY_OVERFLOW, MAY_FLUSH,
]);
/** Instructions that round in their own way, whatever MODE says. */
const IGNORES_ROUNDING = /(?<!mix_f32)_bf16|fp8|bf8|mma|cvt_(scale|sr_|nearest|norm|pk_f16|pk_norm|pk_u8)/;
/** Instructions that never flush, with the bits of MODE that keep the operations which they become from doing so. */
const KEEPS_DENORMALS = [[/^v_(pk_|fma_mix).*_bf16$|^v_wmma/, DENORMALS], [
  /pk_(fp|bf)8_f16$|_f16_(fp|bf)8$/,
  0xc0,
]] as const;
/** Instructions that FP16_OVFL changes in a way that is not reproduced. */
const OWN_OVERFLOW = /mmac?_b?f16|cvt_scale|sr_pk_bf16/;
/** By operation, the argument that makes it infinite by being zero, which is no overflow. */
const POLES: Readonly<Record<string, number>> = {
  "amdgcn.rcp": 0,
  "amdgcn.rsq": 0,
  "amdgcn.log": 0,
  "amdgcn.div.fixup": 1,
};
const MANTISSA_BITS: Readonly<Record<string, number>> = { half: 10, bfloat: 7, float: 23, double: 52 };

function isArithmetic({ op, kind, type, args }: Value): boolean {
  if (op === "atomicrmw") return isFloat(type);
  return kind === "pure" && !MOVES.has(op) && (isFloat(type) || args.some((input) => isFloat(input.type)));
}

/** Rebuilds each block. `visit` adds values to it, and gives what is to stand for the one that it is shown. */
function rebuild(
  blocks: readonly Block[],
  b: Builder,
  visit: (value: Value) => Value | undefined,
  end?: () => void,
): void {
  for (const block of blocks) {
    const { values } = b.block = block;
    block.values = [];
    for (const value of values) {
      b.site = value.site;
      value.replacement = visit(value);
      if (value.replacement === undefined) block.values.push(value);
    }
    end?.();
  }
  sweep(blocks);
}

function copy(b: Builder, { op, type, form }: Value, args: readonly Value[]): Value {
  return b.emit(op, type, [...args], form);
}

/** A float's bits, those of them below the sign, and those of an infinity. */
function takeApart(b: Builder, value: Value): { bits: Value; size: Value; infinity: Value } {
  const element = elementOf(value.type), width = bitsOf(element), type = vectorOf(lengthOf(value.type), `i${width}`);
  const bits = b.bitcast(value, type), sign = 1n << BigInt(width - 1);
  const infinity = b.number(type, sign - (1n << BigInt(MANTISSA_BITS[element])));
  return { bits, size: b.and(bits, b.number(type, sign - 1n)), infinity };
}

/** The result of a 16-bit operation, with the largest number in place of an infinity that came from finite inputs. */
function saturated(b: Builder, value: Value, flushes: boolean): Value {
  const { bits, size, infinity } = takeApart(b, copy(b, value, value.args));
  let overflows = b.compare("eq", size, infinity);
  value.args.forEach((input, n) => {
    // The first argument of a fix-up is the quotient itself.
    if (!isFloat(input.type) || (value.op === "amdgcn.div.fixup" && n === 0)) return;
    const parts = takeApart(b, input);
    overflows = b.and(overflows, b.compare("ult", parts.size, parts.infinity));
    if (POLES[value.op] !== n) return;
    overflows = b.and(overflows, b.compare("ne", flushes ? b.and(parts.size, parts.infinity) : parts.size, 0));
  });
  return b.bitcast(b.select(overflows, b.sub(bits, 1), bits), value.type);
}

function limited(b: Builder, [value, largest]: readonly Value[]): Value {
  const { bits, size, infinity } = takeApart(b, value);
  const within = b.or(b.xor(bits, size), b.math("umin", size, largest));
  return b.bitcast(b.select(b.compare("ugt", size, infinity), bits, within), value.type);
}

function saturate(blocks: readonly Block[], b: Builder, modes: Modes): void {
  rebuild(blocks, b, (value) => {
    const { op, type, args, site } = value;
    if (op === MAY_OVERFLOW) return modes.at(site, FP16_OVERFLOW) ? limited(b, args) : undefined;
    const isNarrow = isFloat(type) && bitsOf(elementOf(type)) === 16 &&
      lengthOf(args[0]?.type ?? type) === lengthOf(type);
    if (!isNarrow || op === "atomicrmw" || !isArithmetic(value) || !modes.at(site, FP16_OVERFLOW)) return undefined;
    return saturated(b, value, elementOf(type) === "half" && modes.at(site, 0x40) === 0);
  });
}

function flushMarked(blocks: readonly Block[], b: Builder, modes: Modes): void {
  rebuild(blocks, b, ({ op, args: [input, kept], site }) => {
    if (op !== MAY_FLUSH || kept.isConstant(modes.at(site, Number(kept.constant)))) return undefined;
    const { bits, size, infinity } = takeApart(b, input);
    return b.bitcast(b.select(b.compare("eq", b.and(size, infinity), 0), b.xor(bits, size), bits), input.type);
  });
}

/** For gfx942 and gfx950, LLVM 22 negates two floats with a `v_pk_add_f32`, which flushes them. */
function negateAsIntegers(blocks: readonly Block[], b: Builder): void {
  rebuild(blocks, b, ({ op, type, args: [input] }) => {
    if (op !== "fneg" || elementOf(type) !== "float") return undefined;
    return b.bitcast(b.xor(b.opaque(takeApart(b, input).bits), 2 ** 31), type);
  });
}

function pin(b: Builder, value: Value): Value {
  const { type } = value;
  if (elementOf(type) === "i1") return b.compare("ne", pin(b, b.resize(value, vectorOf(lengthOf(type), "i32"))), 0);
  if (!isFloat(type) && bitsOf(type) < 16) return b.resize(pin(b, b.resize(value, "i32")), type);
  const form =
    `call ${type} asm sideeffect "", "=v,0"($0) nounwind willreturn nomerge memory(inaccessiblemem: readwrite)`;
  return b.emit("opaque", type, [value], form, "read");
}

function setMode(context: RaiseContext, from: number, to: number): void {
  const changed = from ^ to;
  if (changed === 0) return;
  context.setsRounding ||= (changed & ROUNDING) !== 0;
  const lines = context.requireTarget("a change of MODE")
    ? [changed & ROUNDING && `s_round_mode ${to & ROUNDING}`, changed & DENORMALS && `s_denorm_mode ${to >> 4}`]
    : [`s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 8), ${to}`, "s_nop 1"];
  context.b.assembly(lines.filter(Boolean).join("\n"), "", "void");
}

function pinAll(
  context: RaiseContext,
  blocks: readonly Block[],
  usual: number,
  modeOf: (site: number) => number,
): void {
  const { b } = context;
  let current = usual;
  const enter = (mode: number): void => {
    setMode(context, current, mode);
    current = mode;
  };
  rebuild(blocks, b, (value) => {
    const { op, type, args } = value;
    if (op === "extractvalue" && isArithmetic(args[0])) return pin(b, copy(b, value, args));
    if (!isArithmetic(value)) return undefined;
    enter(modeOf(value.site) & (op === "atomicrmw" ? DENORMALS : -1));
    if (op === "atomicrmw") return undefined;
    const result = copy(b, value, args.map((input, n) => n === 0 || isFloat(input.type) ? pin(b, input) : input));
    return type.startsWith("{") ? result : pin(b, result);
  }, () => enter(usual));
}

function hideInputs(blocks: readonly Block[], b: Builder): void {
  rebuild(blocks, b, (value) => {
    if (value.op === "atomicrmw" || !isArithmetic(value)) return undefined;
    return copy(b, value, value.args.map((input, n) => isFloat(input.type) ? b.opaque(input, n) : input));
  });
}

/** @throws {Unraisable} */
export function applyModes(context: RaiseContext, blocks: readonly Block[], modes: Modes): void {
  const { b, kernel, source: { program: { isa, ids } } } = context;
  if (modes.sitesOutside(DENORMALS, RESULT_BITS).length === 0) return;
  const saturating = modes.sitesOutside(0, FP16_OVERFLOW);
  for (const site of saturating.filter((site) => OWN_OVERFLOW.test(isa.name(ids[site])))) {
    throw new Unraisable("unsupported-floating-point-mode", "it may run with FP16_OVFL set", site);
  }
  if (saturating.length > 0) saturate(blocks, b, modes);
  flushMarked(blocks, b, modes);
  negateAsIntegers(blocks, b);

  const modeOf = (site: number): number => {
    const name = isa.name(ids[site]);
    const kept = KEEPS_DENORMALS.find(([pattern]) => pattern.test(name))?.[1] ?? 0;
    return kept | modes.at(site, IGNORES_ROUNDING.test(name) ? DENORMALS : DENORMALS | ROUNDING);
  };
  // LLVM's descriptor has the source's denormal modes, and always rounds to nearest.
  const usual = initialMode(kernel) & DENORMALS;
  const differs = [...valuesOf(blocks)].some((value) => isArithmetic(value) && modeOf(value.site) !== usual);
  if (differs) pinAll(context, blocks, usual, modeOf);
  else if (usual !== DENORMALS) hideInputs(blocks, b);
}
