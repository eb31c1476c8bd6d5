/**
 * Keeps the buffers that passes declare, and gives them addresses.
 *
 * Buffers go above the new code, so their addresses are known last. Until then, code that makes one adds a *token* to
 * the PC: a literal that numbers the buffer and the offset. Once layout has placed that code, the token becomes the
 * distance.
 *
 * @module
 */

import type { Instruction } from "../analysis/instruction.ts";
import { ownerName } from "../analysis/names.ts";
import type { Program } from "../analysis/program.ts";
import { findOperand } from "../isa/fields.ts";
import { NO_REGISTER } from "../isa/registers.ts";
import { Role } from "../isa/roles.ts";
import { integerOperand } from "../isa/scalar_operands.ts";
import { type AddressMap, SpanKind } from "../object/address_map.ts";
import { BUFFER_ALIGNMENT, buffersOf } from "../object/buffers.ts";
import { alignUp } from "../object/elf.ts";
import { linkRecords } from "../object/link_records.ts";
import { sectionAt } from "../object/read.ts";
import type { BufferRecord, CodeObject, ObjectChanges } from "../object/types.ts";
import type { BufferShape, PassBuffer } from "../passes/data.ts";
import { entryOf } from "../support/cached.ts";
import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";

const TOKEN = { first: 0x5b000000, count: 1 << 24 } as const;
/** A token is at most so many words after its get-pc. */
const TOKEN_REACH = 4;
/** The distance from the code is a positive 32-bit number. */
const ADDRESS_LIMIT = 2 ** 31;
const ADDRESS_STEPS: readonly number[] = [Role.Add64, Role.AddLow, Role.AddHigh, Role.SignExtend];

/** Whether the get-pc at `at` starts the address of a buffer. */
export function makesBufferAddress(words: Uint32Array, at: number, end: number): boolean {
  return words.subarray(at + 1, Math.min(end, at + 1 + TOKEN_REACH))
    .some((word) => word >= TOKEN.first && word < TOKEN.first + TOKEN.count);
}

/** Follows the base back to its get-pc, for as long as only one way leads there. */
export function accessesBuffer(access: Instruction): boolean {
  const { object, space: { words }, at } = access.program;
  const base = findOperand(access.opcode, "sbase") ?? findOperand(access.opcode, "saddr");
  const pair = base === undefined ? NO_REGISTER : access.scalar(base.name);
  if (pair === NO_REGISTER) return false;
  const seen = new Set<number>();
  let offset = 0;
  for (let before = access.predecessors; before.length === 1; before = before[0].predecessors) {
    const [step] = before;
    if (seen.size === seen.add(step.index).size) break;
    if (!step.writes(pair) && !step.writes(pair + 1)) continue;
    const { role, index } = step;
    if (role === Role.GetPc && step.scalar("sdst") === pair) {
      if (step.isAdded) return makesBufferAddress(words, at[index], words.length);
      const address = step.address + 4 + offset;
      return buffersOf(object).some((buffer) => address >= buffer.address && address < buffer.address + buffer.size);
    }
    if (!ADDRESS_STEPS.includes(role) || step.scalar("sdst") !== step.scalar("src0")) break;
    if (role === Role.SignExtend) continue;
    const amount = integerOperand(step.operand("src1"), words, at[index]);
    if (amount === undefined) break;
    // A buffer is less than 2 GiB from the code, so the low half tells the distance.
    if (role !== Role.AddHigh) offset += amount | 0;
  }
  return false;
}

class Buffer implements PassBuffer {
  /** By source word. */
  readonly #numbers = new Map<number, number>();
  readonly sites: { kernel: string; addresses: number[] }[] = [];

  constructor(readonly name: string, readonly bytes: number, readonly bytesPerSite: number) {}

  get size(): number {
    return this.bytes + this.bytesPerSite * this.#numbers.size;
  }

  numberOf(site: Instruction): number {
    const origin = site.program.originOf(site.index);
    return entryOf(this.#numbers, origin, () => {
      const kernel = ownerName(site.program, origin);
      if (this.sites.at(-1)?.kernel !== kernel) this.sites.push({ kernel, addresses: [] });
      this.sites.at(-1)!.addresses.push(site.address);
      return this.#numbers.size;
    });
  }

  offsetOf(site: Instruction): number {
    return this.bytes + this.bytesPerSite * this.numberOf(site);
  }
}

export class Buffers {
  readonly #byName = new Map<string, Buffer>();
  /** By token. */
  readonly #places: { readonly buffer: Buffer; readonly offset: number }[] = [];

  constructor(private readonly object: CodeObject) {}

  declare(name: string, { bytes = 0, bytesPerSite = 0 }: BufferShape): PassBuffer {
    const buffer = entryOf(this.#byName, name, () => {
      const problem = this.#problemWith(name, bytes, bytesPerSite);
      if (problem === undefined) return new Buffer(name, bytes, bytesPerSite);
      throw new InputError(`Cannot add the buffer "${printable(String(name))}": ${problem}`);
    });
    if (buffer.bytes === bytes && buffer.bytesPerSite === bytesPerSite) return buffer;
    throw new InputError(`The buffer "${name}" is declared in two shapes`);
  }

  #problemWith(name: string, bytes: number, bytesPerSite: number): string | undefined {
    if (typeof name !== "string" || !/^[A-Za-z_]\w*$/.test(name)) return "its name must be a C identifier";
    if (![bytes, bytesPerSite].every((size) => size >= 0 && size % 4 === 0) || bytes + bytesPerSite === 0) {
      return "bytes and bytesPerSite must be multiples of 4, and not both 0";
    }
    if ([...this.object.symbols, ...buffersOf(this.object)].some((other) => other.name === name)) {
      return "the object has a symbol of that name";
    }
    return linkRecords(this.object).length > 0
      ? "the object's link records allow no new symbol; link it without --emit-relocs"
      : undefined;
  }

  tokenFor(buffer: PassBuffer, offset: number): number {
    const own = this.#byName.get(buffer?.name);
    if (own === undefined || own !== buffer) throw new InputError("A buffer must come from this context's buffer()");
    if (!Number.isInteger(offset) || offset < 0 || offset >= Math.max(own.size, 1)) {
      throw new InputError(`The offset ${offset} is outside the ${own.size} bytes of the buffer "${own.name}"`);
    }
    return TOKEN.first + this.#places.push({ buffer: own, offset }) - 1;
  }

  /** Gives each buffer an address, and puts those into the new code of `changes`. */
  place({ isa, table }: Program, changes: ObjectChanges, map: AddressMap): Omit<BufferRecord, "sourceHash">[] {
    const { appended, sections } = changes;
    let end = appended === undefined ? this.object.imageEnd + 1 : appended.address + appended.bytes.length;
    const addresses = new Map<Buffer, number>();
    for (const buffer of this.#byName.values()) {
      if (buffer.size === 0) continue;
      addresses.set(buffer, alignUp(end, BUFFER_ALIGNMENT));
      end = addresses.get(buffer)! + buffer.size;
      if (end >= ADDRESS_LIMIT) throw new InputError(`The buffer "${buffer.name}" would end 2 GiB into the object`);
    }

    // A wait that the hazard pass put within an address makes a span of its own, so the PC outlasts a span.
    let pc: number | undefined;
    for (let span = 0; this.#places.length > 0 && span < map.count; span++) {
      if (map.kind(span) !== SpanKind.Added) continue;
      const start = map.newAddress(span);
      const section = sectionAt(this.object, start);
      const { address, bytes } = section ? { ...section, bytes: sections!.get(section.index)! } : appended!;
      const words = new Uint32Array(bytes.buffer, bytes.byteOffset + start - address, map.size(span) / 4);
      for (let at = 0, encoding; at < words.length; at += table.lengths[encoding]) {
        encoding = table.find(words, at, words.length);
        const role = isa.roles[table.ids[encoding]];
        if (role === Role.GetPc) pc = start + 4 * at + 4;
        if (pc === undefined || (role !== Role.Add64 && role !== Role.AddLow)) continue;
        const place = this.#places[words[at + 1] - TOKEN.first];
        // If a later pass has changed the sum, the verifier says so.
        if (addresses.has(place?.buffer)) words[at + 1] = addresses.get(place.buffer)! + place.offset - pc;
        pc = undefined;
      }
    }
    return Array.from(
      addresses,
      ([{ name, size, bytes, bytesPerSite, sites }, address]) => ({ name, address, size, bytes, bytesPerSite, sites }),
    );
  }
}
