/**
 * Loads a code object by the rules of ROCm's loader, and asserts each of them. It shares nothing with `lib/`.
 *
 * @module
 */

import assert from "node:assert/strict";
import { decode } from "@msgpack/msgpack";

export const BASE = 0x7f0000000000;

export function parseElf(bytes) {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const u16 = (at) => view.getUint16(at, true);
  const u32 = (at) => view.getUint32(at, true);
  const u64 = (at) => Number(view.getBigInt64(at, true));
  const text = (at) => new TextDecoder().decode(bytes.subarray(at, bytes.indexOf(0, at)));
  const table = (start, count, size, read) => Array.from({ length: count }, (_, i) => read(start + i * size));
  const segments = table(u64(32), u16(56), 56, (at) => {
    const [offset, address, , fileSize, memorySize, alignment] = table(at + 8, 6, 8, u64);
    return { at, type: u32(at), flags: u32(at + 4), offset, address, fileSize, memorySize, alignment };
  });
  const sections = table(u64(40), u16(60), 64, (at) => {
    const [flags, address, offset, size] = table(at + 8, 4, 8, u64);
    const name = text(u64(u64(40) + 64 * u16(62) + 24) + u32(at));
    return { at, name, type: u32(at + 4), flags, address, offset, size, link: u32(at + 40), info: u32(at + 44) };
  });
  const symbolsOf = (section) =>
    table(section.offset, section.size / 24, 24, (at) => ({
      at,
      name: text(sections[section.link].offset + u32(at)),
      isLocal: bytes[at + 4] >> 4 === 0,
      section: sections[u16(at + 6)],
      address: u64(at + 8),
      size: u64(at + 16),
    }));
  const section = (name) => sections.find((section) => section.name === name);
  return { view, u32, u64, table, segments, sections, section, symbolsOf };
}

export function load(bytes) {
  const file = parseElf(bytes);
  const { u32, u64, segments, sections } = file;
  assert.equal(u64(40) + 64 * sections.length, bytes.length, "the section table is last");

  const loads = segments.filter((segment) => segment.type === 1);
  assert.equal(loads[0].address, 0, "the first segment is at 0");
  const memory = new Uint8Array(loads.at(-1).address + loads.at(-1).memorySize);
  let end = 0;
  for (const { offset, address, fileSize, memorySize, alignment } of loads) {
    assert.ok(address >= end && address + memorySize <= memory.length, "segments ascend");
    assert.ok(fileSize <= memorySize && offset + fileSize <= bytes.length, "segments lie in the file");
    assert.equal(offset % alignment, address % alignment, "offset and address are congruent");
    memory.set(bytes.subarray(offset, offset + fileSize), address);
    end = address + memorySize;
  }
  const image = new DataView(memory.buffer);

  const globals = sections.filter(({ type }) => type === 2 || type === 11).map((table) => {
    const symbols = file.symbolsOf(table);
    assert.ok(symbols.every(({ isLocal }, index) => isLocal === index < table.info), "locals come first");
    for (const { section, address, size, name } of symbols.filter(({ section }) => section?.flags & 4)) {
      assert.ok(
        address >= section.address && address + size <= section.address + section.size,
        `${name} is in its section`,
      );
    }
    const named = symbols.filter(({ isLocal }) => !isLocal).map(({ name, address, size }) => [name, { address, size }]);
    assert.equal(new Map(named).size, named.length, "no global is defined twice");
    return new Map(named);
  });
  for (const table of globals) assert.deepEqual(table, globals[0], "both symbol tables agree");

  for (const table of sections.filter(({ type, info }) => type === 4 && info === 0)) {
    const symbols = file.symbolsOf(sections[table.link]);
    for (let at = table.offset; at < table.offset + table.size; at += 24) {
      assert.ok([3, 13].includes(u32(at + 8)), "the relocation type is known");
      const value = BASE + u64(at + 16) + (u32(at + 8) === 3 ? symbols[u32(at + 12)].address : 0);
      image.setBigUint64(u64(at), BigInt(value), true);
    }
  }

  const kernels = new Map();
  for (const [name, { address }] of globals[0]) {
    if (!name.endsWith(".kd")) continue;
    const entry = address + Number(image.getBigInt64(address + 16, true));
    const [rsrc3, rsrc1, rsrc2] = [44, 48, 52].map((field) => image.getUint32(address + field, true));
    const home = loads.findLast((segment) => segment.address <= entry);
    assert.ok(entry % 256 === 0 && home.flags & 1 && entry < home.address + home.fileSize, "the entry is aligned code");
    assert.ok(entry + 128 * (rsrc3 >> 4 & 0xff) <= memory.length, "the entry prefetch stays in the image");
    kernels.set(name.slice(0, -3), { entry, rsrc1, rsrc2, rsrc3, scratchBytes: image.getUint32(address + 4, true) });
  }

  const notesIn = (offset, size) => {
    const documents = [];
    for (let at = offset; at < offset + size;) {
      const start = at + 12 + (u32(at) + 3 & ~3);
      if (u32(at + 8) === 32) documents.push(decode(bytes.subarray(start, start + u32(at + 4))));
      at = start + (u32(at + 4) + 3 & ~3);
    }
    return documents;
  };
  const metadata = sections.filter(({ type }) => type === 7).flatMap(({ offset, size }) => notesIn(offset, size));
  const viaSegments = segments.filter(({ type }) => type === 4).flatMap((note) => notesIn(note.offset, note.fileSize));
  assert.deepEqual(viaSegments, metadata, "note segments and sections agree");

  const pointerAt = (address) => Number(image.getBigUint64(address, true)) - BASE;
  return { ...file, memory, image, symbols: globals[0], kernels, metadata, pointerAt };
}
