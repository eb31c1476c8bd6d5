/**
 * Compares what is not code: the header, the loaded data and the descriptors.
 *
 * @module
 */

import { UNWIND_SECTIONS } from "../../object/debug_data.ts";
import * as elf from "../../object/elf.ts";
import { withProcessor } from "../../object/processor.ts";
import { sectionAt, sectionBytes } from "../../object/read.ts";
import { isLoaderRelocations, isSymbolTable } from "../../object/symbols.ts";
import type { CodeObject, Hole, Section } from "../../object/types.ts";
import { isCode as isCodeSection } from "../../object/validate.ts";
import { isSameBytes } from "../../support/bytes.ts";
import { hex } from "../../support/text.ts";
import { isDroppedBy01, isWrittenBy01 } from "../debug/released.ts";
import type { Findings } from "../program/findings.ts";
import { descriptorWords, type KernelPair } from "../program/kernels.ts";
import type { Rules } from "../program/rules.ts";
import { subtract } from "./holes.ts";

const ENTRY_ALIGNMENT = 256;

/** Whether the new object says that it is for the stepping with errata, and the old one did not. */
export function claimsErrataMended(
  { tags }: Rules,
  old: CodeObject,
  object: CodeObject,
  kernels: readonly KernelPair[],
): boolean {
  return object.processor !== old.processor ||
    kernels.some(({ old, kernel }) => kernel.revision === tags?.stepping && old.revision !== tags?.stepping);
}

/** Undefined if the two objects do not have the same kernels. */
export function pairKernels(old: CodeObject, object: CodeObject, findings: Findings): KernelPair[] | undefined {
  const isSame = old.kernels.length === object.kernels.length && old.kernels.every(({ name, descriptor }, index) => {
    const kernel = object.kernels[index];
    return kernel.name === name && kernel.descriptor.address === descriptor.address;
  });
  if (isSame) return old.kernels.map((before, index) => ({ old: before, kernel: object.kernels[index] }));
  findings.inKernel({ kind: "bad-descriptor" }, undefined, "the two objects do not have the same kernels");
  return undefined;
}

/** False if the old code's sections, but for their holes, are not as they were, so that nothing more can be compared. */
export function checkSections(
  { tags }: Rules,
  old: CodeObject,
  object: CodeObject,
  holes: readonly Hole[],
  findings: Findings,
): boolean {
  const fail = (message: string): void => findings.inKernel({ kind: "changed-data" }, undefined, message);
  const isRetargeted = object.processor === tags?.processor &&
    object.target === withProcessor(old.target, tags.processor);
  const flags = (bytes: Uint8Array): number => elf.viewOf(bytes).getUint32(elf.Header.flags, true) >>> 8;
  if (
    (object.target !== old.target && !isRetargeted) || object.version !== old.version ||
    flags(old.bytes) !== flags(object.bytes)
  ) {
    fail(`the header changed: it was for ${old.target}, and is for ${object.target}`);
  }
  for (const address of changedSegments(old, object, holes)) fail(`the segment at ${hex(address)} changed`);

  const payload = elf.undescribedParts(old.bytes, old).find(({ end }) => end === old.bytes.length);
  if (
    payload && !isWrittenBy01(object) &&
    !isSameBytes(old.bytes.subarray(payload.start), object.bytes.subarray(payload.start - payload.end))
  ) {
    fail("what was appended to the file is no longer at its end");
  }

  const mutable = mutableWords(old, object);
  let keepsCode = true;
  for (const section of old.sections) {
    if (!elf.isLoaded(section) || section.size === 0 || section.type === elf.SHT_NOTE) continue;
    const now = sectionAt(object, section.address);
    const isCode = (section.flags & elf.SHF_EXECINSTR) !== 0;
    // `checkDebugData` answers for these.
    if (!isCode && (UNWIND_SECTIONS.includes(section.name) || (now === undefined && isDroppedBy01(section)))) continue;
    const parts = subtract({ start: section.address, end: section.address + section.size }, holes);
    const isKept = parts.at(-1)?.end === section.address + section.size && parts.every(({ start, end }) => {
      const part = sectionAt(object, start);
      return part?.address === start && part.size === end - start && part.type === section.type &&
        part.flags === section.flags;
    });
    if (!isKept) {
      fail(`${elf.describeSection(section)} is no longer at ${hex(section.address)} as it was`);
      keepsCode &&= !isCode;
    } else if (!isCode && !isSymbolTable(section) && !isLoaderRelocations(section)) {
      const address = firstChange(section, sectionBytes(old, section), sectionBytes(object, now!), mutable);
      if (address === undefined) continue;
      findings.atAddress({ kind: "changed-data" }, address, address, `${elf.describeSection(section)} changed`);
    }
  }
  for (const { address } of object.codeSections) {
    const under = sectionAt(old, address);
    if (under !== undefined && !isCodeSection(under)) fail(`new code lies over data at ${hex(address)}`);
  }
  return keepsCode;
}

/**
 * The addresses of the source's segments that do not load what they did, less the holes. Where a hole follows a part of
 * a segment, that part's memory must include it, since instruction fetch runs on into it.
 */
function changedSegments(old: CodeObject, object: CodeObject, holes: readonly Hole[]): number[] {
  const loads = (from: CodeObject) => from.segments.filter(({ type }) => type === elf.PT_LOAD);
  const newLoads = loads(object);
  let next = 0;
  return loads(old).filter(({ address, memorySize, fileSize, flags }, index) => {
    const whole = { start: address, end: address + fileSize };
    const parts = fileSize === 0 ? [whole] : subtract(whole, holes);
    const found = newLoads.slice(next, next += parts.length);
    // Loaders count every address from that of the first segment.
    if (index === 0 && parts[0]?.start !== address) return true;
    return parts.some(({ start, end }, n) =>
      found[n]?.address !== start || found[n].fileSize !== end - start || found[n].flags !== flags ||
      start + found[n].memorySize !== (parts[n + 1]?.start ?? address + memorySize)
    );
  }).map(({ address }) => address);
}

/** The addresses of the words that other checks answer for: descriptors' fields, and what relocations overwrite. */
function mutableWords(old: CodeObject, object: CodeObject): Set<number> {
  const words = descriptorWords(old);
  old.relocations.forEach(({ address, addend }, index) => {
    if (object.relocations[index]?.addend !== addend) words.add(address).add(address + 4);
  });
  return words;
}

function firstChange(
  section: Section,
  before: Uint8Array,
  after: Uint8Array,
  mutable: Set<number>,
): number | undefined {
  for (let index = 0; index < before.length; index++) {
    if (before[index] === after[index]) continue;
    const address = section.address + index;
    if (![0, 1, 2, 3].some((back) => mutable.has(address - back))) return address;
  }
  return undefined;
}

export function checkDescriptor(
  rules: Rules,
  { old, kernel }: KernelPair,
  object: CodeObject,
  findings: Findings,
): void {
  const fail = (message: string): void => findings.inKernel({ kind: "bad-descriptor" }, kernel.name, message);
  const before = old.descriptor;
  const after = kernel.descriptor;
  if (rules.changesLaunch(before, after)) fail("a field changed that a rewrite has no reason to change");
  if (after.scratchBytes < before.scratchBytes) fail("it asks for less private memory than it did");
  if (after.allocatedVgprs < before.allocatedVgprs) fail("it asks for fewer VGPRs than it did");
  const [sgprsBefore, sgprs] = [before.allocatedSgprs ?? 0, after.allocatedSgprs ?? 0];
  if (sgprs < sgprsBefore) fail("it asks for fewer SGPRs than it did");
  if (sgprs > Math.max(sgprsBefore, rules.sgprAllocation?.most ?? 0)) {
    fail("it asks for more SGPRs than a wave can have");
  }
  if (after.allocatedVgprs > before.allocatedVgprs) {
    const { vgprCount, agprCount } = rules.isa.registers;
    if (after.allocatedVgprs > vgprCount + agprCount) fail("it asks for more VGPRs than a wave can have");
    const needed = Math.ceil((kernel.maxWorkgroupSize ?? Infinity) / (rules.simdsPerWorkgroup(after) * after.waveSize));
    if (rules.wavesPerSimd(after) < Math.min(needed, rules.wavesPerSimd(before))) {
      fail(`with ${after.allocatedVgprs} VGPRs its largest workgroup may not launch`);
    }
  }
  if (kernel.entry !== old.entry && kernel.entry % ENTRY_ALIGNMENT !== 0) fail("its entry is not 256-byte aligned");
  const prefetchEnd = kernel.entry + rules.entryPrefetch(after);
  if ((kernel.entry !== old.entry || after.rsrc3 !== before.rsrc3) && prefetchEnd > object.imageEnd) {
    fail(`its entry prefetch runs to ${hex(prefetchEnd)}, past the end of the image`);
  }
}
