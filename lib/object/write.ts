/**
 * Writes a changed code object. No data ever changes its address.
 *
 * @module
 */

import { InputError, InternalError } from "../support/errors.ts";
import { hex } from "../support/text.ts";
import {
  BUFFER_ALIGNMENT,
  BUFFER_SECTION_PREFIX,
  BUFFER_TABLE_SECTION,
  buffersOf,
  encodeBufferTable,
} from "./buffers.ts";
import { readDebugData } from "./debug_data.ts";
import { CODE_ALIGNMENT, Draft } from "./draft.ts";
import { linkRecords } from "./link_records.ts";
import { ACCUM_GRANULE, generationOf, machineNumberOf, SGPR_GRANULE, vgprGranule } from "./processor.ts";
import { DescriptorField, findSection, sectionAt } from "./read.ts";
import type {
  AppendedCode,
  BufferRecord,
  CodeObject,
  Kernel,
  KernelChanges,
  ObjectChanges,
  WrittenObject,
} from "./types.ts";
import { renewBuildId } from "./write_build_id.ts";
import { remapDebugData } from "./write_debug_data.ts";
import { rewriteNotes } from "./write_metadata.ts";
import { putLoadedSectionsFirst } from "./write_section_order.ts";
import { NewCode, rewriteSymbols } from "./write_symbols.ts";
import * as elf from "./elf.ts";

/** The section of appended code. Later rewrites of the same object add `.2`, `.3` and so on. */
const APPENDED_SECTION = ".text.hotswap";

const PREFETCH_LINE = 128;

/**
 * Where appended code goes. It is never the very end of the image, so that a pointer just past the last variable is
 * not also the address of an instruction.
 */
export function nextCodeAddress(object: CodeObject): number {
  return elf.alignUp(object.imageEnd + 1, CODE_ALIGNMENT);
}

/**
 * Returns a new file, and leaves `object` as it is.
 *
 * @throws {InternalError} If the changes do not fit the object.
 */
export function writeCodeObject(object: CodeObject, changes: ObjectChanges): WrittenObject {
  const draft = new Draft(object);
  const code = new NewCode(object, changes);

  for (const [index, contents] of changes.sections ?? []) {
    const section = object.sections[index];
    if (section === undefined || contents.length !== elf.fileSizeOf(section)) {
      throw new InternalError(`The new contents of section ${index} are not the size of the old`);
    }
    if (contents.length > 0) draft.replace(index, contents);
  }
  draft.leaveOut(changes.holes ?? []);
  for (const [index, contents] of rewriteNotes(object, changes)) draft.replace(index, contents);
  const appendedIndex = changes.appended && appendCode(object, draft, changes.appended);
  const bufferIndexes = addBuffers(object, draft, changes.buffers ?? []);
  const touchesSymbols = changes.moves !== undefined || Boolean(changes.holes?.length) || appendedIndex !== undefined ||
    bufferIndexes.length > 0;
  const patches = touchesSymbols ? rewriteSymbols({ object, changes, code, draft, appendedIndex, bufferIndexes }) : [];
  const notices = followWithDebugData(object, changes, draft);
  for (const [name, contents] of changes.attachments ?? []) attach(object, draft, name, contents);

  const file = draft.toFile();
  const { bytes } = file;
  // With link records nothing moves, so no dynamic symbol names a new section.
  if (touchesSymbols && linkRecords(object).length === 0) putLoadedSectionsFirst(file);
  const view = elf.viewOf(bytes);
  if (patches.length > 0) {
    const loads = file.segments.filter((segment) => segment.type === elf.PT_LOAD);
    for (const { address, value } of patches) elf.set64(view, elf.fileOffsetOf(loads, address, 8)!, value);
  }
  writeDescriptors(view, object, changes, code, draft);
  const entry = elf.getU64(view, elf.Header.entry);
  if (code.follow(entry) !== entry) elf.set64(view, elf.Header.entry, code.follow(entry));
  if (changes.processor !== undefined) {
    const machine = machineNumberOf(changes.processor);
    if (machine === undefined) throw new InternalError(`No machine number for ${elf.quoted(changes.processor)}`);
    bytes[elf.Header.flags] = machine;
  }
  if (changes.sections?.size || appendedIndex !== undefined) renewBuildId(file);
  return { bytes, notices };
}

/** Returns notices. */
function followWithDebugData(object: CodeObject, { map, appended, buffers }: ObjectChanges, draft: Draft): string[] {
  if (map === undefined) return [];
  const data = readDebugData(object);
  if ("reason" in data) return [`No function was moved, and trampolines have no debug data: ${data.reason}`];
  const last = buffers?.at(-1);
  const end = last === undefined ? nextCodeAddress(object) + (appended?.bytes.length ?? 0) : last.address + last.size;
  remapDebugData(object, data, map, draft, end);
  return [];
}

/** Returns the index of the new section, if there is any code. */
function appendCode(object: CodeObject, draft: Draft, { address, bytes }: AppendedCode): number | undefined {
  if (address !== nextCodeAddress(object) || bytes.length % 4 !== 0) {
    throw new InternalError(
      `Cannot append ${bytes.length} bytes at ${hex(address)}: whole words go at ${hex(nextCodeAddress(object))}`,
    );
  }
  if (bytes.length === 0) return undefined;
  const taken = new Set(object.sections.map((section) => section.name));
  let name = APPENDED_SECTION;
  for (let round = 2; taken.has(name); round++) name = `${APPENDED_SECTION}.${round}`;
  const flags = elf.SHF_ALLOC | elf.SHF_EXECINSTR;
  return draft.add({ name, type: elf.SHT_PROGBITS, flags, address, alignment: CODE_ALIGNMENT }, bytes);
}

/** Returns the indexes of their sections. */
function addBuffers(object: CodeObject, draft: Draft, buffers: readonly BufferRecord[]): number[] {
  if (buffers.length === 0) return [];
  attach(object, draft, BUFFER_TABLE_SECTION, encodeBufferTable([...buffersOf(object), ...buffers]));
  const kind = { type: elf.SHT_NOBITS, flags: elf.SHF_ALLOC | elf.SHF_WRITE, alignment: BUFFER_ALIGNMENT };
  return buffers.map(({ name, address, size }) =>
    draft.add({ ...kind, name: BUFFER_SECTION_PREFIX + name, address }, size)
  );
}

function attach(object: CodeObject, draft: Draft, name: string, contents: Uint8Array): void {
  const existing = findSection(object, name);
  if (existing && (existing.type !== elf.SHT_PROGBITS || elf.isLoaded(existing))) {
    throw new InputError(`Cannot write ${elf.describeSection(existing)}: the object uses that name for something else`);
  }
  if (existing === undefined) draft.add({ name, type: elf.SHT_PROGBITS, alignment: 4 }, contents);
  else draft.replace(existing.index, contents);
}

function writeDescriptors(
  view: DataView,
  object: CodeObject,
  changes: ObjectChanges,
  code: NewCode,
  draft: Draft,
): void {
  const strangers = new Set(changes.kernels?.keys());
  for (const kernel of object.kernels) {
    strangers.delete(kernel);
    const { address } = kernel.descriptor;
    const section = sectionAt(object, address)!;
    const offset = draft.offsetOf(section.offset + address - section.address);
    const descriptor = new DescriptorWriter(view, offset, object.processor, kernel);
    const change = changes.kernels?.get(kernel);
    const entry = change?.entry ?? code.follow(kernel.entry);
    if (entry !== kernel.entry) {
      const home = code.at(entry);
      descriptor.setEntry(entry, home.address + home.bytes.length);
    }
    if (change !== undefined) descriptor.setResources(change);
  }
  for (const { name } of strangers) throw new InternalError(`Kernel ${elf.quoted(name)} is not one of this object's`);
}

class DescriptorWriter {
  constructor(
    private readonly view: DataView,
    private readonly offset: number,
    private readonly processor: string,
    private readonly kernel: Kernel,
  ) {}

  setEntry(entry: number, codeEnd: number): void {
    if (entry % CODE_ALIGNMENT !== 0) {
      throw new InternalError(`The entry of kernel ${elf.quoted(this.kernel.name)}, ${hex(entry)}, is not aligned`);
    }
    elf.set64(this.view, this.offset + DescriptorField.entryOffset, entry - this.kernel.descriptor.address);
    // The hardware fetches this many lines from the entry on, and faults if they are not mapped.
    const generation = generationOf(this.processor);
    if (generation < 11) return;
    const lines = Math.floor((codeEnd - entry) / PREFETCH_LINE);
    this.#update(DescriptorField.rsrc3, 4, generation === 11 ? 6 : 8, (old) => Math.min(old, lines));
  }

  setResources({ vgprCount, accumOffset, sgprCount, scratchBytes, metadataFrom }: KernelChanges): void {
    if (vgprCount !== undefined) {
      const granules = Math.ceil(vgprCount / vgprGranule(this.processor, this.kernel.descriptor.waveSize));
      this.#update(DescriptorField.rsrc1, 0, 6, (old) => Math.max(old, granules - 1));
    }
    if (accumOffset !== undefined) {
      if (this.kernel.descriptor.accumOffset === undefined || accumOffset <= 0 || accumOffset % ACCUM_GRANULE !== 0) {
        throw new InternalError(`The AGPRs of kernel ${elf.quoted(this.kernel.name)} cannot start at ${accumOffset}`);
      }
      this.#update(DescriptorField.rsrc3, 0, 6, () => accumOffset / ACCUM_GRANULE - 1);
    }
    // From gfx10 on, every wave has all SGPRs and the field is reserved.
    if (sgprCount !== undefined && generationOf(this.processor) < 10) {
      this.#update(DescriptorField.rsrc1, 6, 4, (old) => Math.max(old, Math.ceil(sgprCount / SGPR_GRANULE) - 1));
    }
    if (scratchBytes !== undefined) {
      this.#update(DescriptorField.scratchBytes, 0, 32, () => scratchBytes);
      if (scratchBytes > 0) this.#update(DescriptorField.rsrc2, 0, 1, () => 1);
    }
    if (metadataFrom !== undefined) {
      const { kernargBytes } = metadataFrom.kernel.descriptor;
      this.#update(DescriptorField.kernargBytes, 0, 32, (old) => Math.max(old, kernargBytes));
    }
  }

  #update(field: number, shift: number, width: number, change: (old: number) => number): void {
    const word = this.view.getUint32(this.offset + field, true);
    const old = (word >>> shift) % 2 ** width;
    const value = change(old);
    if (value >= 2 ** width) {
      throw new InternalError(`Kernel ${elf.quoted(this.kernel.name)} needs more than its descriptor can ask for`);
    }
    this.view.setUint32(this.offset + field, word + (value - old) * 2 ** shift, true);
  }
}
