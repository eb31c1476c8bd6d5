/**
 * What `buildObject` is told of the object to build.
 *
 * @module
 */

import { InputError } from "../../support/errors.ts";
import { printable } from "../../support/text.ts";
import { defaultFeatures, featureFlags, type FeatureSetting, machineNumberOf } from "../processor.ts";
import type { Contents } from "./output.ts";

export interface SymbolSpec {
  readonly name: string;
  /** Default: `.text`. */
  readonly section?: string;
  /** In bytes from the start of the section. Default: 0. */
  readonly offset?: number;
  /** Default: 0, as in hand-written code. */
  readonly size?: number;
  /** Default: local. Kernels are always global. */
  readonly isGlobal?: boolean;
}

export interface ArgumentSpec {
  readonly name?: string;
  /** Default: after the one before, aligned to its size or to 8. */
  readonly offset?: number;
  /** Default: 8. */
  readonly size?: number;
  /** Default: `global_buffer`. */
  readonly kind?: string;
}

export interface KernelSpec extends Omit<SymbolSpec, "isGlobal"> {
  /** Default: 32. Here and in the next two, `null` leaves the key out of the metadata. */
  readonly sgprCount?: number | null;
  /** Default: 32. It includes any AGPRs. The descriptor allocates enough for it. */
  readonly vgprCount?: number | null;
  /** Default: 256. */
  readonly maxWorkgroupSize?: number | null;
  /** Where the AGPRs start, on a processor that has them. Default: above the VGPRs, or at 256 if there are more. */
  readonly accumOffset?: number;
  /** How many words of the arguments arrive in the SGPRs after the kernarg pointer. Default: 0. */
  readonly preloadCount?: number;
  readonly ldsBytes?: number;
  readonly scratchBytes?: number;
  /** Default: the end of the last argument. */
  readonly kernargBytes?: number;
  readonly arguments?: readonly ArgumentSpec[];
  readonly revision?: string;
  readonly clusterDims?: readonly number[];
  readonly usesDynamicStack?: boolean;
  /**
   * Whole descriptor fields. By default: denormals kept, the kernarg pointer in s[0:1], workgroup ID X, and no entry
   * prefetch.
   */
  readonly descriptor?: {
    readonly rsrc1?: number;
    readonly rsrc2?: number;
    readonly rsrc3?: number;
    readonly properties?: number;
    readonly kernargPreload?: number;
  };
  /** More keys for its metadata, which win over the others. */
  readonly metadata?: Readonly<Record<string, unknown>>;
}

/** A place in a section: `.text`, another code section, `.rodata` (the caller's part), `.data` or `.bss`. */
export interface Place {
  readonly section: string;
  readonly offset: number;
}

export interface ObjectSpec {
  /** Default: `gfx1250`. */
  readonly processor?: string;
  /** Default, here and in the next: `any` where the processor has the feature. */
  readonly xnack?: FeatureSetting;
  readonly sramecc?: FeatureSetting;
  /** Of every kernel. Default: 32 where the processor has it. */
  readonly waveSize?: 32 | 64;
  /** Default: 6. */
  readonly version?: 4 | 5 | 6;
  /** The contents of `.text`. Nothing is added, not even end padding. */
  readonly code?: Contents;
  /** More code sections by name, after `.text`, each aligned to 256. */
  readonly codeSections?: Readonly<Record<string, Contents>>;
  readonly kernels?: readonly KernelSpec[];
  readonly functions?: readonly SymbolSpec[];
  /** Data symbols; their section is `.data` by default. */
  readonly variables?: readonly SymbolSpec[];
  /** Follows the descriptors in `.rodata`. */
  readonly rodata?: Contents;
  readonly data?: Contents;
  readonly bss?: number;
  /** `R_AMDGPU_RELATIVE64`: the loader writes the address of `target` at `at`. */
  readonly relocations?: readonly { readonly at: Place; readonly target: Place }[];
  /** Also stores each addend in place, as `ld.lld --apply-dynamic-relocs` does. */
  readonly applyRelocations?: boolean;
  /** Sections that are not loaded, such as `.debug_info`. */
  readonly unloaded?: Readonly<Record<string, Contents>>;
  /** Leaves out `.symtab`, and with it every local symbol. */
  readonly stripped?: boolean;
}

export function processorOfSpec({ processor = "gfx1250" }: ObjectSpec): string {
  return processor;
}

/** The flags of the ELF header. */
export function flagsOfSpec(spec: ObjectSpec): number {
  const processor = processorOfSpec(spec);
  const machine = machineNumberOf(processor);
  if (machine === undefined) throw new InputError(`Cannot build an object for ${printable(processor)}: it is unknown`);
  const usual = defaultFeatures(processor);
  return machine | featureFlags({ ...usual, xnack: spec.xnack ?? usual.xnack, sramecc: spec.sramecc ?? usual.sramecc });
}
