/**
 * Builds a linked code object, laid out as lld would, from code words. It needs no LLVM, and shares no code with
 * the reader or the writer but the table of processors.
 *
 * ```ts
 * const bytes = buildObject({ code: [0xbfb00000], kernels: [{ name: "k", sgprCount: 8 }] });
 * ```
 *
 * Code that refers to addresses learns them first from `layoutObject()`, giving sizes in place of contents.
 *
 * @module
 */

import { Output } from "./build/output.ts";
import { NOBITS, PAGE, type Part, Plan } from "./build/plan.ts";
import { flagsOfSpec, type ObjectSpec, type Place } from "./build/spec.ts";

export interface ObjectLayout {
  /** The address of `.text`. */
  readonly text: number;
  /** The address of the caller's part of `.rodata`. Like the next two, meaningful only if the spec has that part. */
  readonly rodata: number;
  readonly data: number;
  readonly bss: number;
  /** The address of each kernel's descriptor. */
  readonly descriptors: readonly number[];
  readonly imageEnd: number;
  addressOf(place: Place): number;
}

/** The addresses that `buildObject()` will use. They depend on all of the spec except what the contents hold. */
export function layoutObject(spec: ObjectSpec): ObjectLayout {
  const plan = new Plan(spec);
  const start = (section: string): number => plan.addressOf({ section, offset: 0 });
  const last = plan.loads.at(-1)!.at(-1)!;
  return {
    text: start(".text"),
    rodata: start(".rodata"),
    data: spec.data === undefined ? 0 : start(".data"),
    bss: spec.bss === undefined ? 0 : start(".bss"),
    descriptors: (spec.kernels ?? []).map((_, index) => plan.part(".rodata").address + 64 * index),
    imageEnd: last.address + last.size,
    addressOf: (place) => plan.addressOf(place),
  };
}

export function buildObject(spec: ObjectSpec): Uint8Array {
  const plan = new Plan(spec);
  const { parts, loads, sectionTable } = plan;
  const out = new Output(new Uint8Array(sectionTable + 64 * (parts.length + 1)));
  const segmentCount = loads.length + 4;
  out.put(1, 0x7f, 0x45, 0x4c, 0x46, 2, 1, 1, 64, (spec.version ?? 6) - 2).seek(16).put(2, 3, 224).put(4, 1);
  out.put(8, 0, 64, sectionTable).put(4, flagsOfSpec(spec));
  out.put(2, 64, 56, segmentCount, 64, parts.length + 1, parts.length);

  const segment = (type: number, flags: number, alignment: number, members: readonly Part[]): void => {
    const { offset, address } = type === 1 && members[0].load === 0 ? { offset: 0, address: 0 } : members[0];
    const [stored, last] = [members.findLast((part) => part.type !== NOBITS), members.at(-1)!];
    const fileSize = stored ? stored.offset + stored.size - offset : 0;
    out.put(4, type, flags).put(8, offset, address, address, fileSize, last.address + last.size - address, alignment);
  };
  out.put(4, 6, 4).put(8, 64, 64, 64, 56 * segmentCount, 56 * segmentCount, 8);
  for (const members of loads) segment(1, [4, 5, 6, 6][members[0].load!], PAGE, members);
  segment(2, 6, 8, [plan.part(".dynamic")]);
  out.put(4, 0x6474e551, 6).copy(48);
  segment(4, 4, 4, [plan.part(".note")]);

  parts.forEach((part, index) => {
    part.write?.(out.seek(part.offset));
    out.seek(sectionTable + 64 * (index + 1)).put(4, plan.sectionNames[index], part.type);
    out.put(8, part.flags, part.address, part.offset, part.size);
    out.put(4, part.link ? plan.indexOf(part.link) : 0, part.info ?? 0).put(8, part.alignment, part.entrySize ?? 0);
  });
  for (const { at, target } of spec.applyRelocations ? spec.relocations ?? [] : []) {
    const home = plan.part(at.section);
    out.seek(home.offset + plan.addressOf(at) - home.address).put(8, plan.addressOf(target));
  }
  return out.bytes;
}
