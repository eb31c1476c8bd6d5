/**
 * Wraps a few instructions as a code object with one kernel, so that a recipe's tests go through the real rewrite.
 *
 * @module
 */

import { encode } from "@msgpack/msgpack";
import { alignUp } from "../object/elf.ts";

export interface SampleKernel {
  readonly name: string;
  readonly sgprCount: number;
  readonly vgprCount: number;
  readonly code: Uint32Array;
}

type Size = 1 | 2 | 4 | 8;

const GFX1250_FLAGS = 0x549;
const CODE_END = 0xbf9f0000;
const PAGE = 0x1000;
const [PROGBITS, STRTAB, NOTE, DYNSYM] = [1, 3, 7, 11];
const [ALLOCATED, EXECUTABLE] = [2, 6];

/** Little-endian numbers, each after its size in bytes. */
function pack(...fields: (readonly [Size, ...number[]])[]): number[] {
  return fields.flatMap(([size, ...values]) =>
    values.flatMap((value) => [...new Uint8Array(BigInt64Array.of(BigInt(value)).buffer, 0, size)])
  );
}

const utf8 = (text: string): number[] => [...new TextEncoder().encode(text)];

function noteOf({ name, sgprCount, vgprCount }: SampleKernel): number[] {
  const metadata = encode({
    "amdhsa.kernels": [{
      ".name": name,
      ".symbol": `${name}.kd`,
      ".group_segment_fixed_size": 0,
      ".private_segment_fixed_size": 0,
      ".kernarg_segment_size": 0,
      ".max_flat_workgroup_size": 32,
      ".sgpr_count": sgprCount,
      ".vgpr_count": vgprCount,
      ".wavefront_size": 32,
    }],
    "amdhsa.target": "amdgcn-amd-amdhsa--gfx1250",
    "amdhsa.version": [1, 2],
  });
  const padding = Array(alignUp(metadata.length, 4) - metadata.length).fill(0);
  return [...pack([4, 7, metadata.length, 32]), ...utf8("AMDGPU\0\0"), ...metadata, ...padding];
}

/** Every section starts on a page, and its address is its offset. */
export function sampleObject(kernel: SampleKernel): Uint8Array {
  const { name, vgprCount, code } = kernel;
  const note = noteOf(kernel);
  const step = alignUp(2 * note.length, PAGE);
  const [noteAt, symbolsAt, namesAt, descriptorAt, codeAt] = [1, 2, 3, 4, 5].map((n) => n * step);
  const text = pack([4, ...code, ...Array(96 + -code.length % 32 + 32).fill(CODE_END)]);
  const granules = Math.max(1, Math.ceil(vgprCount / 16));
  const descriptor = pack(
    [8, 0, 0, codeAt - descriptorAt, 0, 0],
    [4, 0, 0, 0xc00f0000 + granules - 1, 0x84],
    [8, 1 << 3 | 1 << 10],
  );
  const symbol = (nameAt: number, info: number, section: number, address: number, size: number): number[] =>
    pack([4, nameAt], [1, info, 3], [2, section], [8, address, size]);
  const symbols = [
    ...pack([8, 0, 0, 0]),
    ...symbol(1, 0x12, 5, codeAt, 4 * code.length),
    ...symbol(utf8(name).length + 2, 0x11, 4, descriptorAt, descriptor.length),
  ];
  const sectionNames = "\0.note\0.dynsym\0.dynstr\0.rodata\0.text\0.shstrtab\0";
  const sections = [
    { name: ".note", type: NOTE, flags: ALLOCATED, at: noteAt, bytes: note },
    { name: ".dynsym", type: DYNSYM, flags: ALLOCATED, at: symbolsAt, bytes: symbols },
    { name: ".dynstr", type: STRTAB, flags: ALLOCATED, at: namesAt, bytes: utf8(`\0${name}\0${name}.kd\0`) },
    { name: ".rodata", type: PROGBITS, flags: ALLOCATED, at: descriptorAt, bytes: descriptor },
    { name: ".text", type: PROGBITS, flags: EXECUTABLE, at: codeAt, bytes: text },
    { name: ".shstrtab", type: STRTAB, flags: 0, at: codeAt + text.length, bytes: utf8(sectionNames) },
  ];
  const tableAt = alignUp(codeAt + text.length + sectionNames.length, 8);
  const segment = (type: number, flags: number, at: number, size: number, alignment: number): number[] =>
    pack([4, type, flags], [8, at, at, at, size, size, alignment]);

  const file = new Uint8Array(tableAt + 64 * (sections.length + 1));
  file.set([
    ...pack([1, 0x7f, 0x45, 0x4c, 0x46, 2, 1, 1, 64], [8, 4], [2, 3, 224], [4, 1], [8, 0, 64, tableAt]),
    ...pack([4, GFX1250_FLAGS], [2, 64, 56, 3, 64, sections.length + 1, sections.length]),
    ...segment(1, 4, 0, descriptorAt + descriptor.length, PAGE),
    ...segment(1, 5, codeAt, text.length, PAGE),
    ...segment(4, 4, noteAt, note.length, 4),
  ]);
  sections.forEach(({ name, type, flags, at, bytes }, n) => {
    file.set(bytes, at);
    const [link, info, entrySize] = type === DYNSYM ? [3, 1, 24] : [0, 0, 0];
    const header = pack(
      [4, sectionNames.indexOf(`${name}\0`), type],
      [8, flags, flags === 0 ? 0 : at, at, bytes.length],
      [4, link, info],
      [8, type === PROGBITS ? 256 : type === DYNSYM ? 8 : 4, entrySize],
    );
    file.set(header, tableAt + 64 * (n + 1));
  });
  return file;
}
