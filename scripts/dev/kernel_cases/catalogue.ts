/**
 * The catalogue of compiled kernels in `fixtures/kernels/`: how to launch each one, and what it must compute.
 *
 * @module
 */

import type { ScalarArgument } from "../../../lib/emulate/arguments.ts";
import { describeFault } from "../../../lib/emulate/fault.ts";
import { runKernel, type RunOptions, type RunResult } from "../../../lib/emulate/run.ts";
import { readCodeObject } from "../../../lib/object/read.ts";
import { CDNA_CASES } from "./cdna.ts";
import type { Elements, KernelCase, Tag } from "./define.ts";
import { FLOAT_CASES } from "./float.ts";
import { INTEGER_CASES } from "./integer.ts";
import { MATRIX_CASES } from "./matrix.ts";
import { PROGRAM_CASES } from "./program.ts";
import { SHARING_CASES } from "./sharing.ts";

export type { KernelCase, Tag };

export const KERNEL_CASES: readonly KernelCase[] = [
  ...SHARING_CASES,
  ...INTEGER_CASES,
  ...FLOAT_CASES,
  ...PROGRAM_CASES,
  ...MATRIX_CASES,
];

/** The path of every checked-in object. */
export const KERNEL_OBJECTS: readonly string[] = [...new Set(KERNEL_CASES.flatMap((testCase) => testCase.objects))];

export function kernelCase(kernel: string): KernelCase {
  const found = KERNEL_CASES.find((testCase) => testCase.kernel === kernel);
  if (!found) throw new Error(`The catalogue has no kernel named ${kernel}`);
  return found;
}

/** The cases whose kernels are in the object at this path. */
export function casesIn(objectPath: string): KernelCase[] {
  return KERNEL_CASES.filter((testCase) => testCase.objects.includes(objectPath));
}

export function casesWithout(...tags: Tag[]): KernelCase[] {
  return KERNEL_CASES.filter((testCase) => !testCase.tags.some((tag) => tags.includes(tag)));
}

/** The cases of gfx90a, gfx942 or gfx950. No object of theirs is checked in: `buildKernels` makes it from `source`. */
export function cdnaCases(processor: string): KernelCase[] {
  return [
    ...casesWithout("gfx1250-only", ...processor === "gfx950" ? [] : ["ocp-fp8" as const]),
    ...CDNA_CASES[processor],
  ];
}

/** Names the first element of `args` that is not what the case expects. Any NaN passes for any other. */
export function firstMismatch(
  testCase: KernelCase,
  args: readonly (Elements | ScalarArgument)[],
  seed?: number,
): string | undefined {
  const close = (found: number, wanted: number) =>
    Number.isFinite(wanted) && Math.abs(found - wanted) <= testCase.tolerance! * Math.max(1, Math.abs(wanted));
  for (const [position, expected] of testCase.expected(seed).entries()) {
    if (!ArrayBuffer.isView(expected)) continue;
    for (const [index, wanted] of expected.entries()) {
      const found = (args[position] as Elements)[index];
      if (Object.is(found, wanted) || testCase.tolerance && close(Number(found), Number(wanted))) continue;
      return `${testCase.kernel}: argument ${position}, element ${index} is ${found}, not ${wanted}`;
    }
  }
}

export interface CaseOptions extends Partial<RunOptions> {
  /** Chooses the inputs. Default: 1. */
  readonly seed?: number;
}

export interface CaseResult extends RunResult {
  /** The arguments after the launch. */
  readonly args: readonly (Elements | ScalarArgument)[];
  /** The fault, or else the first wrong element, in words. Undefined if the case passed. */
  readonly failure: string | undefined;
}

/** Runs a case in the emulator against any object that has its kernel: rewritten, or built for another processor. */
export function runCase(objectBytes: Uint8Array, testCase: KernelCase, options: CaseOptions = {}): CaseResult {
  const { kernel, groups, groupSize, dynamicLds } = testCase, args = testCase.args(options.seed);
  const launch = { kernel, groups, groupSize, dynamicLds, stepBudget: 2_000_000, ...options, args };
  const result = runKernel(readCodeObject(objectBytes), launch);
  const failure = result.fault
    ? `${kernel}: ${describeFault(result.fault)}`
    : firstMismatch(testCase, args, options.seed);
  return { ...result, args, failure };
}
