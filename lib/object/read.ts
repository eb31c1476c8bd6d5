/**
 * Parses a linked AMDGPU code object. Everything is checked here, so that the rest of the engine can trust it.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";
import { itemAtOrBelow } from "../support/search.ts";
import { hex } from "../support/text.ts";
import { type KernelMetadata, readMetadata } from "./metadata.ts";
import {
  ACCUM_GRANULE,
  featuresOf,
  hasUnifiedVgprs,
  onlyWaveSize,
  processorOf,
  SGPR_GRANULE,
  sgprAllocationUnit,
  targetOf,
  vgprGranule,
} from "./processor.ts";
import { readRelocations, readSymbols } from "./symbols.ts";
import type { CodeObject, Descriptor, Kernel, ObjectSymbol, Section } from "./types.ts";
import { isCode, validateLayout } from "./validate.ts";
import * as elf from "./elf.ts";

const ELFOSABI_AMDGPU_HSA = 64;
export const DESCRIPTOR_SIZE = 64;
const DESCRIPTOR_SUFFIX = ".kd";
const MACHINES: Readonly<Record<number, string>> = {
  3: "x86",
  21: "POWER",
  40: "Arm",
  62: "x86-64",
  183: "AArch64",
  190: "NVIDIA GPUs",
  243: "RISC-V",
};

/** Where the fields of a kernel descriptor are. */
export const DescriptorField = {
  ldsBytes: 0,
  scratchBytes: 4,
  kernargBytes: 8,
  entryOffset: 16,
  rsrc3: 44,
  rsrc1: 48,
  rsrc2: 52,
  properties: 56,
  kernargPreload: 58,
} as const;

/** The processor that the header names, if `bytes` start like an AMDGPU ELF file. Looks at 64 bytes; never throws. */
export function sniffProcessor(bytes: Uint8Array): string | undefined {
  if (bytes.length < elf.HEADER_SIZE || !elf.isElf64LittleEndian(bytes)) return undefined;
  const view = elf.viewOf(bytes);
  if (view.getUint16(elf.Header.machine, true) !== elf.EM_AMDGPU) return undefined;
  return processorOf(view.getUint32(elf.Header.flags, true));
}

/**
 * The result refers to `bytes`, which must not change afterwards.
 *
 * @throws {InputError} If this is not a sound, linked code object of version 4 to 6.
 */
export function readCodeObject(bytes: Uint8Array): CodeObject {
  const version = checkHeader(bytes);
  const flags = elf.viewOf(bytes).getUint32(elf.Header.flags, true);
  const { sections, segments } = elf.readElfTables(bytes);
  validateLayout(bytes, { sections, segments });
  const loads = segments.filter((segment) => segment.type === elf.PT_LOAD);
  const lastLoad = loads[loads.length - 1];
  const symbols = readSymbols(bytes, sections);
  const loadedSections = sections.filter((section) => elf.isLoaded(section) && section.size > 0)
    .sort((a, b) => a.address - b.address);
  const { xnack, sramecc, genericVersion } = featuresOf(flags);
  const kernels: Kernel[] = [];
  const object = {
    bytes,
    processor: processorOf(flags),
    target: targetOf(flags),
    xnack,
    sramecc,
    genericVersion,
    version,
    sections,
    segments,
    loadedSections,
    codeSections: loadedSections.filter(isCode),
    symbols: symbols.all,
    relocations: readRelocations(bytes, sections, loads, symbols),
    imageEnd: lastLoad.address + lastLoad.memorySize,
    kernels,
  };
  object.kernels = readKernels(object);
  return object;
}

/** A view of a section's bytes; empty for one that the file does not store, such as `.bss`. */
export function sectionBytes(object: CodeObject, section: Section): Uint8Array {
  return elf.contentsOf(object.bytes, section);
}

/** A section's whole words: a view where they are aligned in memory, else a copy. Do not write to it. */
export function sectionWords(object: CodeObject, section: Section): Uint32Array {
  const stored = sectionBytes(object, section);
  const aligned = stored.byteOffset % 4 === 0 ? stored : new Uint8Array(stored);
  return new Uint32Array(aligned.buffer, aligned.byteOffset, Math.floor(aligned.length / 4));
}

/** The loaded section that holds `address`. */
export function sectionAt(object: Pick<CodeObject, "loadedSections">, address: number): Section | undefined {
  const section = itemAtOrBelow(object.loadedSections, address);
  return section !== undefined && address < section.address + section.size ? section : undefined;
}

/** The first section with this name. */
export function findSection(object: CodeObject, name: string): Section | undefined {
  return object.sections.find((section) => section.name === name);
}

/** Returns the code object version. */
function checkHeader(bytes: Uint8Array): number {
  if (!elf.isElf(bytes)) {
    throw new InputError(`Not an ELF file: ${bytes.length === 0 ? "it is empty" : "it lacks the ELF magic number"}`);
  }
  if (bytes.length < elf.HEADER_SIZE) {
    throw new InputError(`Truncated file: it has ${bytes.length} bytes, an ELF header ${elf.HEADER_SIZE}`);
  }
  if (!elf.isElf64LittleEndian(bytes)) {
    throw new InputError("Not an AMDGPU code object: it is not a 64-bit little-endian ELF file");
  }
  const view = elf.viewOf(bytes);
  const machine = view.getUint16(elf.Header.machine, true);
  if (machine !== elf.EM_AMDGPU) {
    const name = MACHINES[machine] ?? `number ${machine}`;
    throw new InputError(`Not an AMDGPU code object: it is for another machine (${name})`);
  }
  const type = view.getUint16(elf.Header.type, true);
  if (type === elf.ET_REL) throw new InputError("An unlinked object file: link it first, with ld.lld -shared");
  if (type !== elf.ET_DYN) throw new InputError(`Not a loadable code object: its ELF type is ${type}`);
  if (bytes[elf.Header.osAbi] !== ELFOSABI_AMDGPU_HSA) {
    throw new InputError(`Not an HSA code object: its OS ABI is ${bytes[elf.Header.osAbi]}, not 64`);
  }
  const version = bytes[elf.Header.abiVersion] + 2;
  if (version < 4 || version > 6) {
    throw new InputError(`Code object version ${version} is not supported, only versions 4 to 6`);
  }
  return version;
}

type Image = Omit<CodeObject, "kernels">;

function readKernels(image: Image): Kernel[] {
  const descriptors = image.symbols.filter((symbol) =>
    (symbol.isGlobal || symbol.kind === "object") && symbol.section !== 0 && symbol.name.endsWith(DESCRIPTOR_SUFFIX)
  );
  const byName = new Map<string, ObjectSymbol>();
  for (const symbol of descriptors) {
    const other = byName.get(symbol.name);
    if (other?.isGlobal && symbol.isGlobal) {
      throw new InputError(`Broken symbol ${elf.quoted(symbol.name)}: it has two definitions that differ`);
    }
    if (!other?.isGlobal) byName.set(symbol.name, symbol);
  }

  // A kernel that several linked files define has one descriptor, but an entry in each file's note.
  const described = new Map<ObjectSymbol, KernelMetadata | undefined>();
  for (const metadata of readMetadata(image.bytes, image.sections)) {
    const symbol = byName.get(metadata.symbol);
    if (symbol === undefined) {
      throw new InputError(
        `Broken metadata: it lists a kernel whose descriptor ${elf.quoted(metadata.symbol)} is missing`,
      );
    }
    if (!described.has(symbol)) described.set(symbol, metadata);
  }
  for (const symbol of descriptors) if (!described.has(symbol)) described.set(symbol, undefined);

  const addresses = descriptors.map((symbol) => symbol.address).sort((a, b) => a - b);
  for (let i = 1; i < addresses.length; i++) {
    const distance = addresses[i] - addresses[i - 1];
    if (distance > 0 && distance < DESCRIPTOR_SIZE) {
      throw new InputError(`Broken descriptor at ${hex(addresses[i])}: it overlaps the one before it`);
    }
  }

  const view = elf.viewOf(image.bytes);
  return Array.from(described, ([symbol, metadata]) => {
    const name = metadata?.name ?? symbol.name.slice(0, -DESCRIPTOR_SUFFIX.length);
    const offset = descriptorOffset(image, symbol);
    const entry = symbol.address + elf.getI64(view, offset + DescriptorField.entryOffset);
    const code = sectionAt(image, entry);
    if (code === undefined || !isCode(code) || entry % 4 !== 0) {
      throw new InputError(
        `Broken descriptor of kernel ${elf.quoted(name)}: its entry ${hex(entry)} points at no code`,
      );
    }
    return {
      name,
      entry,
      descriptor: readDescriptor(image.processor, view, offset, symbol),
      sgprCount: metadata?.sgprCount,
      vgprCount: metadata?.vgprCount,
      sgprSpills: metadata?.sgprSpills,
      vgprSpills: metadata?.vgprSpills,
      maxWorkgroupSize: metadata?.maxWorkgroupSize,
      hasFixedWorkgroupSize: metadata?.hasFixedWorkgroupSize ?? false,
      clusterDims: metadata?.clusterDims,
      revision: metadata?.revision,
      arguments: metadata?.arguments ?? [],
    };
  });
}

function descriptorOffset(image: Image, symbol: ObjectSymbol): number {
  if (symbol.kind === "function") {
    throw new InputError(`Broken descriptor ${elf.quoted(symbol.name)}: its symbol is a function`);
  }
  const section = sectionAt(image, symbol.address);
  if (section?.type !== elf.SHT_PROGBITS || symbol.address + DESCRIPTOR_SIZE > section.address + section.size) {
    throw new InputError(
      `Broken descriptor ${elf.quoted(symbol.name)}: the file holds no ${DESCRIPTOR_SIZE} bytes of data at ${
        hex(symbol.address)
      }`,
    );
  }
  if (section.index !== symbol.section) {
    throw new InputError(`Broken descriptor ${elf.quoted(symbol.name)}: its symbol names a section that it is not in`);
  }
  return section.offset + symbol.address - section.address;
}

function readDescriptor(processor: string, view: DataView, offset: number, symbol: ObjectSymbol): Descriptor {
  const word = (field: number): number => view.getUint32(offset + field, true);
  const rsrc1 = word(DescriptorField.rsrc1);
  const properties = view.getUint16(offset + DescriptorField.properties, true);
  const rsrc3 = word(DescriptorField.rsrc3);
  const kernargPreload = view.getUint16(offset + DescriptorField.kernargPreload, true);
  const waveSize = onlyWaveSize(processor) ?? (properties & 1 << 10 ? 32 : 64);
  const sgprUnit = sgprAllocationUnit(processor);
  return {
    address: symbol.address,
    symbol: symbol.name,
    ldsBytes: word(DescriptorField.ldsBytes),
    scratchBytes: word(DescriptorField.scratchBytes),
    kernargBytes: word(DescriptorField.kernargBytes),
    rsrc1,
    rsrc2: word(DescriptorField.rsrc2),
    rsrc3,
    properties,
    kernargPreload,
    waveSize,
    allocatedVgprs: ((rsrc1 & 0x3f) + 1) * vgprGranule(processor, waveSize),
    accumOffset: hasUnifiedVgprs(processor) ? ((rsrc3 & 0x3f) + 1) * ACCUM_GRANULE : undefined,
    allocatedSgprs: sgprUnit && elf.alignUp(((rsrc1 >> 6 & 15) + 1) * SGPR_GRANULE, sgprUnit),
    preloadCount: kernargPreload & 0x7f,
    preloadOffset: kernargPreload >> 7,
    usesDynamicStack: (properties & 1 << 11) !== 0,
  };
}
