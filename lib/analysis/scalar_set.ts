/**
 * Sets of scalar registers: four words, one bit per 32-bit register, anywhere in an `Int32Array`.
 *
 * @module
 */

export const SET_WORDS = 4;

export function emptySet(): Int32Array {
  return new Int32Array(SET_WORDS);
}

export function hasRegister(sets: Int32Array, register: number, base: number = 0): boolean {
  return (sets[base + (register >> 5)] >>> (register & 31) & 1) !== 0;
}

export function hasAnyOf(sets: Int32Array, first: number, count: number, base: number = 0): boolean {
  if ((first & 31) + count < 32) return (sets[base + (first >> 5)] >>> first & (1 << count) - 1) !== 0;
  for (let register = first; register < first + count; register++) {
    if (hasRegister(sets, register, base)) return true;
  }
  return false;
}

export function addRegisters(set: Int32Array, first: number, count: number): void {
  for (let register = first; register < first + count; register++) set[register >> 5] |= 1 << (register & 31);
}

/** Adds one set to another, and says whether that changed it. */
export function addSet(into: Int32Array, intoBase: number, from: Int32Array, fromBase: number): boolean {
  let added = 0;
  for (let word = 0; word < SET_WORDS; word++) {
    added |= from[fromBase + word] & ~into[intoBase + word];
    into[intoBase + word] |= from[fromBase + word];
  }
  return added !== 0;
}

/** The members in ascending order. */
export function registersOf(sets: Int32Array, base: number = 0): number[] {
  const registers: number[] = [];
  for (let word = 0; word < SET_WORDS; word++) {
    for (let bits = sets[base + word]; bits !== 0; bits &= bits - 1) {
      registers.push(32 * word + 31 - Math.clz32(bits & -bits));
    }
  }
  return registers;
}
