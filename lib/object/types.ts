/**
 * A linked AMDGPU code object, parsed and validated, and the changes that the writer can make to one. Addresses are
 * virtual addresses from a load base of 0.
 *
 * @module
 */

import type { AddressMap } from "./address_map.ts";
import type { Features } from "./processor.ts";

export interface Section {
  readonly index: number;
  readonly name: string;
  readonly type: number;
  readonly flags: number;
  readonly address: number;
  readonly offset: number;
  readonly size: number;
  readonly link: number;
  readonly info: number;
  readonly alignment: number;
  readonly entrySize: number;
}

export interface Segment {
  readonly type: number;
  readonly flags: number;
  readonly offset: number;
  readonly address: number;
  readonly fileSize: number;
  readonly memorySize: number;
  readonly alignment: number;
}

export interface ObjectSymbol {
  readonly name: string;
  readonly address: number;
  readonly size: number;
  readonly kind: "function" | "object" | "other";
  readonly isGlobal: boolean;
  /** The index of its section; 0 if it is undefined or absolute. */
  readonly section: number;
}

/** A relocation that the loader applies. */
export interface Relocation {
  /** The address that the loader writes to. */
  readonly address: number;
  readonly type: number;
  readonly symbol: ObjectSymbol | undefined;
  readonly addend: number;
  /** The address in this object that the written value points at; undefined if it is another object's. */
  readonly target: number | undefined;
}

/** The 64 bytes from which the hardware launches a kernel. */
export interface Descriptor {
  readonly address: number;
  /** The name of its symbol, which ends in `.kd`. */
  readonly symbol: string;
  readonly ldsBytes: number;
  readonly scratchBytes: number;
  readonly kernargBytes: number;
  readonly rsrc1: number;
  readonly rsrc2: number;
  readonly rsrc3: number;
  readonly properties: number;
  readonly kernargPreload: number;
  readonly waveSize: 32 | 64;
  /** The VGPRs that a wave is given, with its AGPRs where the two share a file. */
  readonly allocatedVgprs: number;
  /** Where they do, the register that a0 is. */
  readonly accumOffset: number | undefined;
  /**
   * The SGPRs that a wave is given, of which VCC, XNACK_MASK and FLAT_SCRATCH may take six. The hardware rounds the
   * descriptor's count up to this. Undefined where every wave has them all.
   */
  readonly allocatedSgprs: number | undefined;
  /** How many words of the arguments arrive in SGPRs, and how many words into the arguments they start. */
  readonly preloadCount: number;
  readonly preloadOffset: number;
  readonly usesDynamicStack: boolean;
}

export interface KernelArgument {
  readonly name: string | undefined;
  readonly offset: number;
  readonly size: number;
  /** `.value_kind`: `global_buffer`, `by_value`, `hidden_block_count_x`... */
  readonly kind: string;
}

export interface Kernel {
  readonly name: string;
  /** The address of its first instruction: word-aligned, inside a code section. */
  readonly entry: number;
  readonly descriptor: Descriptor;
  /** From the metadata, as are the keys below; undefined where it does not say. */
  readonly sgprCount: number | undefined;
  readonly vgprCount: number | undefined;
  /** How many registers the compiler spilled. */
  readonly sgprSpills: number | undefined;
  readonly vgprSpills: number | undefined;
  readonly maxWorkgroupSize: number | undefined;
  /** Whether it requires one size, which is then the largest. */
  readonly hasFixedWorkgroupSize: boolean;
  readonly clusterDims: readonly number[] | undefined;
  readonly revision: string | undefined;
  readonly arguments: readonly KernelArgument[];
}

export interface CodeObject extends Features {
  readonly bytes: Uint8Array;
  /** `gfx1250`, `gfx1250-strict`, `gfx942`... */
  readonly processor: string;
  /** `amdgcn-amd-amdhsa--gfx1250`, with features if the header sets any. */
  readonly target: string;
  /** The code object version: 4, 5 or 6. */
  readonly version: number;
  readonly sections: readonly Section[];
  readonly segments: readonly Segment[];
  /** The loaded, non-empty sections, by address. No two overlap. */
  readonly loadedSections: readonly Section[];
  /** The loaded, executable, non-empty sections, by address. Word-aligned, and no two overlap. */
  readonly codeSections: readonly Section[];
  /** Both tables as one, without repeats. */
  readonly symbols: readonly ObjectSymbol[];
  readonly relocations: readonly Relocation[];
  /** One per descriptor symbol, in the order of the metadata. */
  readonly kernels: readonly Kernel[];
  /** The end of the last loaded segment. */
  readonly imageEnd: number;
}

/** Code in a new section, above everything that the object has. */
export interface AppendedCode {
  /** Must be `nextCodeAddress(object)`. */
  readonly address: number;
  readonly bytes: Uint8Array;
  /** Local names for parts that no moved symbol covers. */
  readonly symbols: readonly AppendedSymbol[];
}

export interface AppendedSymbol {
  readonly name: string;
  readonly address: number;
  readonly size: number;
  /** Whether it may be called. Otherwise it is a plain label, which no reader takes for an entry point. */
  readonly isFunction?: boolean;
}

/** Addresses of a code section that the file leaves out. The end is not part of it. */
export interface Hole {
  readonly start: number;
  readonly end: number;
}

/** A buffer that a pass has added. Its first `bytes` are followed by `bytesPerSite` for each of its sites in turn. */
export interface BufferRecord {
  readonly name: string;
  readonly address: number;
  readonly size: number;
  readonly bytes: number;
  readonly bytesPerSite: number;
  /** SHA-256 of the object that the pass was run on, whose addresses the sites have. */
  readonly sourceHash: string;
  /** In the order of their numbers, in runs of one kernel or function. */
  readonly sites: readonly { readonly kernel: string; readonly addresses: readonly number[] }[];
}

/** Where code went. Both methods give undefined for an address that stayed. */
export interface CodeMoves {
  /** The new address of the instruction that started at `address`. */
  start(address: number): number | undefined;
  /** The new size of a symbol that covered `size` bytes from `address`. */
  size(address: number, size: number): number | undefined;
}

/** New values for one kernel. The writer keeps its descriptor and its metadata in step. */
export interface KernelChanges {
  /** Counts of registers only rise, in the descriptor and in the metadata. */
  readonly sgprCount?: number;
  readonly vgprCount?: number;
  readonly agprCount?: number;
  /** Where the AGPRs start: a multiple of 4, up to 256. `vgprCount` must cover them in their new place. */
  readonly accumOffset?: number;
  readonly scratchBytes?: number;
  /** Where waves start, 256-aligned, in place of the kernel's own first instruction. Its symbol does not follow. */
  readonly entry?: number;
  /** Takes over this kernel's metadata, `.args` included. The kernarg size and alignment rise to cover its. */
  readonly metadataFrom?: MetadataSource & { readonly kernel: Kernel };
}

export interface MetadataSource {
  readonly object: CodeObject;
  /** The keys that are not taken. */
  readonly except: readonly string[];
}

export interface ObjectChanges {
  /** New contents, of the same size, by section index. */
  readonly sections?: ReadonlyMap<number, Uint8Array>;
  readonly appended?: AppendedCode;
  /** In order. Each is aligned, and some of its section follows it. */
  readonly holes?: readonly Hole[];
  /** New ones, in the order of their addresses, which are above the appended code. */
  readonly buffers?: readonly BufferRecord[];
  /** Given if any function moved: symbols, descriptors and relocations follow it. */
  readonly moves?: CodeMoves;
  /** Given if any instruction left its place: debug data follows it. */
  readonly map?: AddressMap;
  readonly kernels?: ReadonlyMap<Kernel, KernelChanges>;
  /** Takes over the keys at the top of this object's metadata, other than its kernels. Lists in several notes are joined. */
  readonly metadataFrom?: MetadataSource;
  /** The value for every `.gfx1250_revision` key that exists. */
  readonly revision?: string;
  /** Another name for the processor, such as `gfx1250-strict`: it changes the ELF flags and the metadata's target. */
  readonly processor?: string;
  /** Sections that are not loaded, by name. Each replaces an existing section of that name. */
  readonly attachments?: ReadonlyMap<string, Uint8Array>;
}

export interface WrittenObject {
  readonly bytes: Uint8Array;
  /** What the user should know, such as new code that has no debug data. */
  readonly notices: readonly string[];
}
