/**
 * Raises gfx1250 kernels to LLVM IR, as text. It needs no LLVM.
 *
 * ```ts ignore
 * const result = raiseToIR(bytes, { to: "gfx942" });
 * console.log(result.ok ? result.ir : result.failures.map(describeFailure).join("\n"));
 * ```
 *
 * @module
 */

import { Instruction } from "../analysis/instruction.ts";
import { readCodeObject } from "../object/read.ts";
import type { Kernel } from "../object/types.ts";
import { InputError } from "../support/errors.ts";
import { namesMatching } from "../support/kernel_names.ts";
import { unsupportedProcessor } from "../support/text.ts";
import { clusterShape } from "./entry.ts";
import { NO_SITE, type RaiseFailure, Unraisable } from "./failure.ts";
import { type KernelBody, raiseKernel } from "./kernel.ts";
import { initialMode } from "./modes.ts";
import { defineKernel, EMPTY_BODY, type KernelMetadata, printModule, type Signature } from "./module.ts";
import { globalName } from "./names.ts";
import { PORTABLE, type Profile, profileFor, SOURCE_PROCESSORS, TARGET_PROCESSORS } from "./profile.ts";
import { Source } from "./source.ts";

export { describeFailure as describeRaiseFailure, type RaiseFailure, type RaiseReason } from "./failure.ts";
export type { KernelMetadata };

/** A kernel that is described, but has no code. */
export interface KernelOutline extends KernelMetadata {
  /** The source processor: `gfx1250`. */
  readonly processor: string;
}

export interface RaiseOptions {
  /** The kernels to raise. Default: all. For an object that has none, an empty list raises its variables. */
  readonly kernels?: readonly string[];
  /**
   * The processor that the IR is for: gfx1250, gfx1200, gfx1201, gfx942 or gfx950. Without it the IR lowers for all of
   * them, in either wave size, except for the kernels listed in `pinned`.
   */
  readonly to?: string;
  /** The target's wave size. Default: its usual one. */
  readonly waveSize?: 32 | 64;
}

export interface Raised {
  readonly ok: true;
  readonly ir: string;
  readonly kernels: readonly string[];
  /** When no target was named: why each kernel that lowers only for gfx1250 does so. */
  readonly pinned: readonly RaiseFailure[];
}

export interface NotRaised {
  readonly ok: false;
  /** The first failure of each kernel that has one, or one failure of the whole request. */
  readonly failures: readonly RaiseFailure[];
  /** As in `Raised`, of the kernels that did not fail. */
  readonly pinned?: readonly RaiseFailure[];
}

export type RaiseResult = Raised | NotRaised;

const NEWEST_VERSION = 6;

/**
 * Raises the kernels of a code object, or makes the empty module for an outline. One refused kernel fails the request.
 * Bad input is a failure too, with the reason `bad-input`.
 */
export function raiseToIR(input: Uint8Array | KernelOutline, options: RaiseOptions = {}): RaiseResult {
  try {
    const profile = chooseProfile(options);
    return input instanceof Uint8Array ? raiseObject(input, profile, options.kernels) : raiseOutline(input, profile);
  } catch (error) {
    if (!(error instanceof Unraisable || error instanceof InputError)) throw error;
    return { ok: false, failures: [{ reason: "reason" in error ? error.reason : "bad-input", detail: error.message }] };
  }
}

function badInput(detail: string): never {
  throw new Unraisable("bad-input", detail);
}

function chooseProfile({ to, waveSize }: RaiseOptions): Profile {
  if (to === undefined) return waveSize === undefined ? PORTABLE : badInput("a wave size needs a target");
  if (!profileFor(to)) badInput(unsupportedProcessor(to, TARGET_PROCESSORS, "the transpiler"));
  return profileFor(to, waveSize) ?? badInput(`${to} has no wave${waveSize}`);
}

function checkSource(processor: string): void {
  if (!SOURCE_PROCESSORS.includes(processor)) {
    badInput(unsupportedProcessor(processor, SOURCE_PROCESSORS, "the raiser"));
  }
}

function raiseOutline(outline: KernelOutline, profile: Profile): Raised {
  const { processor, name, kernargBytes, ldsBytes, maxWorkgroupSize } = outline;
  checkSource(processor);
  if (typeof name !== "string") badInput("the kernel has no name");
  const sizes = { kernargBytes, ldsBytes, maxWorkgroupSize };
  for (const [key, size = 0] of Object.entries(sizes)) if (size !== size >>> 0) badInput(`${key} cannot be ${size}`);
  const ir = printModule(NEWEST_VERSION, [], [defineKernel({ name, ...sizes }, profile, EMPTY_BODY)]);
  return { ok: true, ir, kernels: [name], pinned: [] };
}

function chooseKernels(kernels: readonly Kernel[], names: readonly string[] | undefined): readonly Kernel[] {
  const known = new Set(kernels.map(({ name }) => name));
  if (known.size < kernels.length) badInput("two kernels have the same name");
  const pick = (pattern: string): string[] => {
    if (pattern === "") badInput("the name is empty");
    const picked = known.has(pattern) ? [pattern] : namesMatching(pattern, known);
    return picked.length > 0 ? picked : badInput(`no kernel is named ${pattern}`);
  };
  const wanted = new Set(names?.flatMap(pick) ?? known);
  const isOnlyData = kernels.length === 0 && names !== undefined;
  return wanted.size > 0 || isOnlyData
    ? kernels.filter(({ name }) => wanted.has(name))
    : badInput("there is no kernel to raise");
}

function raiseObject(bytes: Uint8Array, profile: Profile, names: readonly string[] | undefined): RaiseResult {
  const object = readCodeObject(bytes);
  checkSource(object.processor);
  const kernels = chooseKernels(object.kernels, names);
  const source = new Source(object);
  const definitions: string[] = [], own: string[] = [], data = new Set<number>();
  const failures: RaiseFailure[] = [], pinned: RaiseFailure[] = [];
  for (const kernel of kernels) {
    let used = profile, outcome = attempt(source, kernel, profile);
    if ("reason" in outcome && profile === PORTABLE) {
      pinned.push(outcome);
      outcome = attempt(source, kernel, used = profileFor("gfx1250")!);
    }
    if ("reason" in outcome) failures.push(outcome);
    else {
      const { setsRounding, isCrowded, text } = outcome;
      definitions.push(defineKernel({ ...signatureOf(kernel), setsRounding, isCrowded }, used, text));
      own.push(...outcome.globals);
      for (const span of outcome.data) data.add(span);
    }
  }
  if (failures.length > 0) {
    const failed = new Set(failures.map(({ kernel }) => kernel));
    return { ok: false, failures, pinned: pinned.filter(({ kernel }) => !failed.has(kernel)) };
  }
  const raised = kernels.map(({ name }) => name);
  const globals = source.data.definitions(data, new Set(raised.flatMap((name) => [name, `${name}.kd`])));
  return { ok: true, ir: printModule(object.version, [...globals, ...own], definitions), kernels: raised, pinned };
}

function signatureOf(kernel: Kernel): Signature {
  const { name, maxWorkgroupSize, descriptor: { kernargBytes, ldsBytes } } = kernel;
  return {
    name,
    kernargBytes,
    ldsBytes,
    maxWorkgroupSize,
    mode: initialMode(kernel),
    clusterDims: clusterShape(kernel),
  };
}

function attempt(source: Source, kernel: Kernel, profile: Profile): KernelBody | RaiseFailure {
  try {
    globalName(kernel.name);
    return raiseKernel(source, kernel, profile);
  } catch (error) {
    if (!(error instanceof Unraisable)) throw error;
    const { reason, message: detail, site } = error;
    const failure = { reason, detail, kernel: kernel.name, source: source.object.processor, target: profile.name };
    if (site === NO_SITE) return failure;
    const instruction = new Instruction(source.program, site), { mnemonic, format } = instruction.opcode;
    return {
      ...failure,
      address: instruction.address,
      offset: instruction.address - kernel.entry,
      mnemonic,
      instruction: instruction.text(),
      format,
    };
  }
}
