/**
 * Launches one of piglit's tests in the emulator, and compares the buffers with piglit's answers.
 *
 * @module
 */

import type { Argument } from "../../../../lib/emulate/arguments.ts";
import { Rounding } from "../../../../lib/emulate/arithmetic.ts";
import { describeFault } from "../../../../lib/emulate/fault.ts";
import { F16 } from "../../../../lib/emulate/formats.ts";
import { runKernel } from "../../../../lib/emulate/run.ts";
import type { CodeObject } from "../../../../lib/object/types.ts";
import type { PiglitArgument, PiglitRun } from "./parse.ts";

const INTEGER_BYTES: Readonly<Record<string, number>> = { char: 1, short: 2, int: 4, long: 8 };
const FLOAT_BYTES: Readonly<Record<string, number>> = { half: 2, float: 4, double: 8 };
/** Where a test leaves the size of a workgroup open. */
const LARGEST_GROUP = 256;

function sizeOf({ type }: PiglitArgument): number {
  return FLOAT_BYTES[type] ?? INTEGER_BYTES[type.replace(/^u/, "")];
}

/** As C's `strtod`. */
function parseReal(text: string): number {
  const hexadecimal = /^([+-]?)0x([\da-f]*)\.?([\da-f]*)(?:p([+-]?\d+))?/i.exec(text);
  if (hexadecimal === null) return parseFloat(text.replace(/inf\w*/i, "Infinity"));
  const [, sign, whole, fraction, exponent = 0] = hexadecimal;
  return Number(sign + BigInt(`0x${whole}${fraction}`)) / 16 ** fraction.length * 2 ** Number(exponent);
}

function bitsOf(type: string, text: string): bigint {
  if (type === "half") return BigInt(F16.encode(parseReal(text), Rounding.NearestEven));
  if (type === "float") return BigInt(new Uint32Array(Float32Array.of(parseReal(text)).buffer)[0]);
  if (type === "double") return new BigUint64Array(Float64Array.of(parseReal(text)).buffer)[0];
  return text[0] === "-" ? -BigInt(text.slice(1)) : BigInt(text);
}

function realOf(type: string, bits: bigint): number {
  if (type === "half") return F16.decode(Number(bits));
  const { buffer } = BigUint64Array.of(bits);
  return (type === "float" ? new Float32Array(buffer) : new Float64Array(buffer))[0];
}

/** The offset of each element. A vector of three takes the room of four. */
function offsetsOf(argument: PiglitArgument): { offsets: number[]; bytes: number } {
  const { width, length } = argument, size = sizeOf(argument), stride = size * (width === 3 ? 4 : width);
  const offsets = Array.from({ length: width * length }, (_, n) => Math.floor(n / width) * stride + n % width * size);
  return { offsets, bytes: length * stride };
}

/** An element without a value is no likely answer, so that one which is never stored is wrong. */
function bytesOf(argument: PiglitArgument): Uint8Array {
  const { type, values } = argument, { offsets, bytes } = offsetsOf(argument), all = new Uint8Array(bytes).fill(0xcd);
  for (const [n, offset] of values.length > 0 ? offsets.entries() : []) {
    const { buffer } = BigUint64Array.of(bitsOf(type, values[n % values.length]));
    all.set(new Uint8Array(buffer, 0, sizeOf(argument)), offset);
  }
  return all;
}

function agree({ type, tolerance, isToleranceInUlps }: PiglitArgument, found: bigint, wanted: bigint): boolean {
  const isClose = Math.abs(Number(found - wanted)) <= tolerance;
  if (!(type in FLOAT_BYTES)) return isClose;
  const [is, was] = [found, wanted].map((bits) => realOf(type, bits));
  if (Number.isNaN(was)) return Number.isNaN(is);
  return is === was || (isToleranceInUlps ? isClose : Math.abs(is - was) <= tolerance);
}

function differenceIn(output: PiglitArgument, found: Uint8Array): string | undefined {
  const wanted = bytesOf(output);
  for (const [n, offset] of output.values.length > 0 ? offsetsOf(output).offsets.entries() : []) {
    const [is, was] = [found, wanted].map((bytes) =>
      bytes.subarray(offset, offset + sizeOf(output)).reduceRight((high, byte) => high << 8n | BigInt(byte), 0n)
    );
    if (agree(output, is, was)) continue;
    return `element ${n} of argument ${output.index} is 0x${is.toString(16)}, not 0x${was.toString(16)}`;
  }
}

function groupSizeFor(globalSize: readonly number[]): number[] {
  let size = Math.min(globalSize[0], LARGEST_GROUP);
  while (globalSize[0] % size !== 0) size--;
  return globalSize.map((_, axis) => axis === 0 ? size : 1);
}

/** What went wrong, if anything. */
export function failureOf(object: CodeObject, run: PiglitRun): string | undefined {
  const { kernel, globalSize, localSize: groupSize = groupSizeFor(globalSize), inputs, outputs } = run;
  const slots = object.kernels.find(({ name }) => name === kernel)?.arguments;
  if (slots === undefined) return `there is no kernel ${kernel}`;
  if (globalSize.some((size, axis) => size % groupSize[axis] !== 0)) return "its workgroups do not divide its grid";
  const args: Argument[] = [], buffers: Uint8Array[] = [];
  for (const argument of [...outputs.map((output) => ({ ...output, values: [] })), ...inputs]) {
    const { index, isBuffer } = argument, value = buffers[index] = bytesOf(argument);
    const isLocal = slots[index]?.kind === "dynamic_shared_pointer";
    args[index] = isLocal ? { type: "lds", value: value.length } : isBuffer ? value : { type: "bytes", value };
  }
  const groups = globalSize.map((size, axis) => size / groupSize[axis]);
  const { fault } = runKernel(object, { kernel, groups, groupSize, args, findHazards: false });
  return fault ? describeFault(fault) : outputs.map((each) => differenceIn(each, buffers[each.index])).find(Boolean);
}
