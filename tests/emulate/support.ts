/** Runs a few lines of assembly in one wave. */

import assert from "node:assert/strict";
import { describeFault } from "../../lib/emulate/fault.ts";
import { BlockMemory } from "../../lib/emulate/memory.ts";
import { Program } from "../../lib/emulate/program.ts";
import { Wave } from "../../lib/emulate/wave.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { buildProgram } from "../support/program.ts";

/**
 * A wave at the start of `text`, to which `s_endpgm` is added. Its registers are 0, and `v0` is the lane's number.
 * `machine` is as for `buildProgram`.
 */
export function waveFor(text, { machine, ...options } = {}) {
  const object = readCodeObject(buildProgram(`${text}\ns_endpgm`, {}, machine));
  const memories = { global: new BlockMemory(4096), lds: new BlockMemory(0x20000), scratch: new BlockMemory(256) };
  const wave = new Wave(new Program(object), { ...memories, ...options });
  wave.pc = object.kernels[0].entry;
  wave.sgprs.fill(0, 0, 126);
  wave.vgprs.fill(0);
  wave.vgpr(0).set(lanes((lane) => lane, wave.size));
  return wave;
}

/** `registers` maps names such as `s4` and `v1` to a value, or to a function of the lane. */
export function setRegisters(wave, registers) {
  for (const [name, value] of Object.entries(registers)) {
    const number = Number(name.slice(1));
    if (name[0] === "s") wave.sgprs[number] = value;
    else wave.vgpr(number).set(lanes(typeof value === "function" ? value : () => value, wave.size));
  }
}

export function finish(wave) {
  const fault = wave.run(10_000);
  assert.equal(fault && describeFault(fault), undefined);
  assert.equal(wave.state, "ended");
  return wave;
}

export function ran(text, registers = {}, options = {}) {
  const wave = waveFor(text, options);
  setRegisters(wave, registers);
  return finish(wave);
}

export function faultOf(text, options = {}) {
  return waveFor(text, options).run(10_000);
}

export const lanes = (valueOf, length = 32) => Array.from({ length }, (_, lane) => valueOf(lane));
export const row = (wave, number) => Array.from(wave.vgpr(number), (value) => value >>> 0);
export const bitsOf = (value) => new Uint32Array(Float32Array.of(value).buffer)[0];

export function fillWords(memory, count, valueOf, high = 0) {
  for (let word = 0; word < count; word++) memory.store(high, 4 * word, 4, valueOf(word));
}

export const wordsAt = (memory, address, count) =>
  Array.from({ length: count }, (_, word) => memory.load(0, address + 4 * word, 4));
