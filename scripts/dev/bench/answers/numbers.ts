/**
 * Number formats and seeded inputs for the references. They judge the emulator, so they use nothing of it.
 *
 * @module
 */

/** Gives whole numbers from 0 to `limit - 1`. */
export type Draw = (limit: number) => number;

/** Marsaglia's xorshift. */
export function seeded(seed: number): Draw {
  let state = Math.imul(seed, 0x9e3779b9) | 1;
  return (limit) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return Math.floor((state >>> 0) / 2 ** 32 * limit);
  };
}

const FP4_SIZES = [0, 0.5, 1, 1.5, 2, 3, 4, 6];

export function fromFp4(code: number): number {
  return (code & 8 ? -1 : 1) * FP4_SIZES[code & 7];
}

/** E4M3. */
export function fromFp8(code: number): number {
  const exponent = code >> 3 & 15, eighths = code & 7;
  if (exponent === 15 && eighths === 7) return NaN;
  return (code & 0x80 ? -1 : 1) * (exponent === 0 ? eighths / 512 : (8 + eighths) * 2 ** (exponent - 10));
}

export function fromE8M0(code: number): number {
  return 2 ** (code - 127);
}

export function fromBf16(codes: Uint16Array): Float32Array {
  return new Float32Array(Uint32Array.from(codes, (code) => code << 16).buffer);
}

/** Drops the bits that bf16 lacks. */
export function truncateToBf16(values: Float32Array): Uint16Array {
  return Uint16Array.from(new Uint32Array(values.buffer), (bits) => bits >>> 16);
}

/** The distance between the two bf16 values around `x`. */
export function bf16Step(x: number): number {
  return 2 ** (Math.max(Math.floor(Math.log2(Math.abs(x))), -126) - 7);
}

/** The nearest bf16 value; of two, the even one. */
export function roundToBf16(x: number): number {
  const step = bf16Step(x), below = Math.floor(x / step), rest = x / step - below;
  return step * (rest > 0.5 || rest === 0.5 && below % 2 !== 0 ? below + 1 : below);
}
