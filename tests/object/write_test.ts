import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { buildObject, layoutObject } from "../../lib/object/build.ts";
import { findSection, readCodeObject, sectionBytes } from "../../lib/object/read.ts";
import { nextCodeAddress, writeCodeObject } from "../../lib/object/write.ts";
import { llvmTest } from "../support/llvm.ts";
import { load, parseElf } from "./loader_model.ts";
import { compile, ENDPGM, inspectWith, moveSection, SAMPLE } from "./support.ts";

const sample = (more = {}) => readCodeObject(buildObject({ ...SAMPLE, ...more }));
const layout = layoutObject(SAMPLE);
const forKernel = (object, index, change) => ({ kernels: new Map([[object.kernels[index], change]]) });
const differences = (a, b) => [...a.keys()].filter((index) => a[index] !== b[index]);
const bytesOf = (...words) => new Uint8Array(Uint32Array.from(words).buffer);
const appending = (object, bytes) => ({ appended: { address: nextCodeAddress(object), bytes, symbols: [] } });

Deno.test("writeCodeObject() changes no byte that it was not asked to", () => {
  const object = sample();
  assert.deepEqual(writeCodeObject(object, {}), { bytes: object.bytes, notices: [] });
  const [text] = object.codeSections;
  const { bytes } = writeCodeObject(object, {
    sections: new Map([[text.index, sectionBytes(object, text).with(4, 9)]]),
  });
  assert.deepEqual([bytes.length, differences(bytes, object.bytes)], [object.bytes.length, [text.offset + 4]]);
  assert.deepEqual(object.bytes, buildObject(SAMPLE));
});

Deno.test("nextCodeAddress() is the first aligned address past the end of the image", () => {
  assert.equal(nextCodeAddress({ imageEnd: 0x30ff }), 0x3100);
  assert.equal(nextCodeAddress({ imageEnd: 0x3100 }), 0x3200);
});

Deno.test("writeCodeObject() appends code, and keeps debug data while nothing moves", () => {
  const object = sample();
  const { bytes, notices } = writeCodeObject(object, appending(object, bytesOf(ENDPGM)));
  const [before, after] = [load(object.bytes), load(bytes)];
  const start = before.section(".note").address;
  assert.deepEqual(after.memory.subarray(start, object.imageEnd), before.memory.subarray(start));
  assert.equal(after.image.getUint32(nextCodeAddress(object), true), ENDPGM);
  assert.deepEqual([after.u32(after.section(".debug_line").offset), notices], [7, []]);
});

for (const stripped of [false, true]) {
  Deno.test(`writeCodeObject() makes everything follow moved code${stripped ? " in a stripped object" : ""}`, () => {
    const object = sample({ stripped });
    const changes = moveSection(object);
    const to = changes.appended.address;
    changes.moves.size = (address) => address === layout.text + 256 ? 16 : undefined;
    const { bytes } = writeCodeObject(object, changes);
    const loaded = load(bytes);
    const more = layout.addressOf({ section: ".text.more", offset: 0 });
    assert.deepEqual([loaded.kernels.get("a").entry, loaded.kernels.get("b").entry], [to, to + 256]);
    assert.deepEqual(loaded.symbols.get("b"), { address: to + 256, size: 16 });
    assert.deepEqual(loaded.symbols.get("g"), { address: more, size: 8 });
    assert.deepEqual([0, 8, 16].map((at) => loaded.pointerAt(layout.data + at)), [to + 264, more, layout.bss + 8]);
    assert.equal(loaded.image.getUint32(layout.data + 24, true), 0xcafe);
    const locals = loaded.symbolsOf(loaded.section(".symtab")).filter((symbol) => symbol.isLocal && symbol.name);
    assert.deepEqual(
      locals.map(({ name, address, section }) => [name, address, section.name]),
      [["f", to + 264, ".text.hotswap"], ["pool", to, ".text.hotswap"]].slice(stripped ? 1 : 0),
    );
    assert.equal(loaded.u32(loaded.section(".debug_line").offset), 7);
    assert.equal(loaded.u32(loaded.section(".comment").offset), 0x21);
    assert.deepEqual(writeCodeObject(object, changes).bytes, bytes);
  });
}

Deno.test("writeCodeObject() keeps a payload at the end of the file, and makes the entry point follow", () => {
  const payload = Buffer.from("\0\0signature\0");
  const source = new Uint8Array(Buffer.concat([buildObject(SAMPLE), payload]));
  new DataView(source.buffer).setUint32(24, layout.text + 256, true);
  const object = readCodeObject(source);
  const { bytes } = writeCodeObject(object, moveSection(object));
  assert.deepEqual(Buffer.from(bytes.subarray(-payload.length)), payload);
  assert.equal(load(bytes.subarray(0, -payload.length)).u32(24), nextCodeAddress(object) + 256);
});

Deno.test("writeCodeObject() keeps a note segment that has no section", () => {
  const source = buildObject(SAMPLE);
  const file = parseElf(source);
  const { offset, at } = file.section(".note");
  file.view.setUint32(at + 4, 1, true);
  const object = readCodeObject(source);
  const { segments } = readCodeObject(writeCodeObject(object, moveSection(object)).bytes);
  assert.deepEqual(segments.filter(({ type }) => type === 4).map((segment) => segment.offset), [offset]);
});

Deno.test("writeCodeObject() updates a stored addend only where the linker wrote one", () => {
  for (const applyRelocations of [false, true]) {
    const object = sample({ applyRelocations });
    const file = parseElf(writeCodeObject(object, moveSection(object)).bytes);
    assert.equal(file.u64(file.section(".data").offset), applyRelocations ? nextCodeAddress(object) + 264 : 0);
  }
});

Deno.test("writeCodeObject() moves a relocation with its instruction, unless that was replaced", () => {
  const relocations = [{ at: { section: ".text", offset: 4 }, target: { section: ".data", offset: 0 } }];
  const object = sample({ relocations });
  const changes = moveSection(object);
  const { pointerAt } = load(writeCodeObject(object, changes).bytes);
  assert.equal(pointerAt(changes.appended.address + 4), findSection(object, ".data").address);
  changes.appended.bytes = changes.appended.bytes.with(0, 1);
  assert.throws(() => writeCodeObject(object, changes), { name: "InternalError", message: /was replaced/ });
});

Deno.test("writeCodeObject() leaves data in a code section where it is", () => {
  const object = sample({
    variables: [{ name: "constants", section: ".text", offset: 8, isGlobal: true }],
    relocations: [],
  });
  const { symbols } = load(writeCodeObject(object, moveSection(object)).bytes);
  assert.equal(symbols.get("constants").address, object.codeSections[0].address + 8);
});

Deno.test("writeCodeObject() can rewrite its own output again and again", () => {
  let object = sample();
  for (let round = 1; round <= 4; round++) {
    const changes = moveSection(object, object.codeSections.at(round === 1 ? 0 : -1));
    const attachments = new Map([[".notebook", new Uint8Array(10 - round).fill(round)]]);
    const growth = forKernel(object, 0, { scratchBytes: 20 ** round });
    const { bytes } = writeCodeObject(object, { ...changes, ...growth, attachments });
    const loaded = load(bytes);
    assert.equal(loaded.kernels.get("a").entry, changes.appended.address);
    assert.equal(loaded.metadata[0]["amdhsa.kernels"][0][".private_segment_fixed_size"], 20 ** round);
    object = readCodeObject(bytes);
    assert.deepEqual(sectionBytes(object, findSection(object, ".notebook")), attachments.get(".notebook"));
  }
  const suffixes = ["", ".more", ".hotswap", ".hotswap.2", ".hotswap.3", ".hotswap.4"];
  assert.deepEqual(object.codeSections.map(({ name }) => name.slice(".text".length)), suffixes);
});

Deno.test("writeCodeObject() keeps descriptor and metadata in step, and lets the note grow", () => {
  const object = sample();
  const before = load(object.bytes);
  const after = load(
    writeCodeObject(object, forKernel(object, 1, { sgprCount: 108, vgprCount: 257, scratchBytes: 70000 })).bytes,
  );
  const old = before.kernels.get("b");
  assert.deepEqual(after.kernels.get("b"), { ...old, rsrc1: old.rsrc1 + 9, rsrc2: old.rsrc2 | 1, scratchBytes: 70000 });
  assert.deepEqual(after.kernels.get("a"), before.kernels.get("a"));
  const expected = { ".sgpr_count": 108, ".vgpr_count": 257, ".private_segment_fixed_size": 70000 };
  Object.assign(before.metadata[0]["amdhsa.kernels"][1], expected);
  assert.deepEqual(after.metadata, before.metadata);
  assert.ok(after.section(".note").size > before.section(".note").size);
});

Deno.test("writeCodeObject() lets the note shrink, and never lowers a count of VGPRs", () => {
  const object = sample({ kernels: [{ name: "k", vgprCount: 1024, scratchBytes: 70000 }] });
  const after = load(writeCodeObject(object, forKernel(object, 0, { vgprCount: 8, scratchBytes: 4 })).bytes);
  assert.ok(after.section(".note").size < findSection(object, ".note").size);
  assert.deepEqual([after.kernels.get("k").rsrc1 & 63, after.metadata[0]["amdhsa.kernels"][0][".vgpr_count"]], [
    63,
    1024,
  ]);
});

Deno.test("writeCodeObject() adds a count that the metadata lacks", () => {
  const metadata = { ".w": 0, ".x": 1, ".y": 2, ".z": 3 };
  const object = sample({ kernels: [{ name: "k", sgprCount: null, metadata }] });
  const [kernel] =
    load(writeCodeObject(object, forKernel(object, 0, { sgprCount: 40 })).bytes).metadata[0]["amdhsa.kernels"];
  assert.deepEqual([Object.keys(kernel).length, kernel[".sgpr_count"], kernel[".z"]], [16, 40, 3]);
});

Deno.test("writeCodeObject() retags only existing revisions, and keeps every other byte of the note", () => {
  const bytes = buildObject({
    ...SAMPLE,
    kernels: [{ ...SAMPLE.kernels[0], metadata: { ".scale": 1.5 } }, SAMPLE.kernels[1]],
  });
  // The float 1.0, which would come back from a decoder as an integer.
  bytes[Buffer.from(bytes).indexOf(".scale") + 8] = 0xf0;
  const retagged = writeCodeObject(readCodeObject(bytes), { revision: "A0" }).bytes;
  assert.deepEqual(differences(retagged, bytes), [Buffer.from(bytes).indexOf("B0")]);
  assert.deepEqual(readCodeObject(retagged).kernels.map((kernel) => kernel.revision), ["A0", undefined]);
});

Deno.test("writeCodeObject() points a descriptor at a stub, and keeps its prefetch in the image", () => {
  const object = sample({ kernels: [{ name: "k", descriptor: { rsrc3: 0x2ff0 } }] });
  const entry = nextCodeAddress(object);
  const loaded = load(
    writeCodeObject(object, { ...appending(object, new Uint8Array(300)), ...forKernel(object, 0, { entry }) }).bytes,
  );
  assert.deepEqual([loaded.kernels.get("k").entry, loaded.kernels.get("k").rsrc3], [entry, 0x2020]);
  assert.equal(loaded.symbols.get("k").address, object.kernels[0].entry);
});

Deno.test("writeCodeObject() renames the processor in the header and the metadata", () => {
  const { bytes } = writeCodeObject(sample(), { processor: "gfx1250-strict" });
  const { u32, metadata } = load(bytes);
  assert.deepEqual([u32(48), metadata[0]["amdhsa.target"]], [0x5eb, "amdgcn-amd-amdhsa--gfx1250-strict"]);
});

Deno.test("writeCodeObject() copies another object's arguments", () => {
  const list = [{ ".offset": 0, ".size": 40, ".value_kind": "by_value", ".type_name": "Params" }];
  const source = sample({ kernels: [{ name: "old", kernargBytes: 40, metadata: { ".args": list } }] });
  for (const kernargBytes of [8, 64]) {
    const object = sample({ processor: "gfx942", kernels: [{ name: "new", kernargBytes }] });
    const metadataFrom = { object: source, kernel: source.kernels[0], except: [".name", ".symbol"] };
    const { bytes } = writeCodeObject(object, forKernel(object, 0, { metadataFrom }));
    const [kernel] = load(bytes).metadata[0]["amdhsa.kernels"];
    const size = Math.max(40, kernargBytes);
    assert.deepEqual([kernel[".args"], kernel[".kernarg_segment_size"]], [list, size]);
    assert.equal(readCodeObject(bytes).kernels[0].descriptor.kernargBytes, size);
  }
});

Deno.test("writeCodeObject() rejects changes that do not fit the object", () => {
  const object = sample();
  const { appended } = moveSection(object);
  for (
    const [changes, message] of [
      [{ sections: new Map([[object.codeSections[0].index, bytesOf(1)]]) }, /not the size of the old/],
      [{ appended: { ...appended, address: appended.address + 256 } }, /Cannot append/],
      [forKernel(object, 0, { entry: layout.text + 4 }), /not aligned/],
      [forKernel(object, 0, { entry: appended.address }), /no code at/],
      [forKernel(object, 0, { vgprCount: 1025 }), /more than its descriptor/],
      [forKernel(sample(), 0, { sgprCount: 4 }), /not one of this object's/],
      [{ processor: "gfx0" }, /No machine number/],
    ]
  ) assert.throws(() => writeCodeObject(object, changes), { name: "InternalError", message });
  const attachments = new Map([[".data", bytesOf(1)]]);
  assert.throws(() => writeCodeObject(object, { attachments }), { name: "InputError", message: /for something else/ });
});

Deno.test("the loader model notices each rule that is broken", () => {
  const dynamicSymbol = (file) => file.symbolsOf(file.section(".dynsym")).find(({ name }) => name === "b").at;
  for (
    const [where, value, message] of [
      [(file) => file.segments[3].at + 16, 0, /segments ascend/],
      [(file) => file.segments[2].at + 8, 4, /congruent/],
      [(file) => dynamicSymbol(file) + 16, 4, /tables agree/],
      [(file) => dynamicSymbol(file) + 8, 4, /in its section/],
      [(file) => file.section(".symtab").at + 44, 1, /locals come first/],
      [(file) => file.section(".rela.dyn").offset + 8, 4, /relocation type/],
      [(file) => file.section(".rodata").offset + 16, 0, /aligned code/],
      [(file) => file.section(".rodata").offset + 44, 0xff0, /prefetch/],
      [(file) => file.segments.at(-1).at + 32, 0, /note segments/],
    ]
  ) {
    const bytes = buildObject(SAMPLE);
    const file = parseElf(bytes);
    file.view.setUint32(where(file), value, true);
    assert.throws(() => load(bytes), message);
  }
});

const SOURCES = [
  `#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable
   static int twice(int x) { return 2 * x; }
   __attribute__((visibility("default"))) int thrice(int x) { return 3 * x; }
   __attribute__((visibility("default"))) int (*global table[2])(int) = { twice, thrice };
   kernel void one(global int *p) { *p = table[p[1]](*p); }`,
  "kernel void two(global int *p) { *p = 2; }",
];

const BUILDS = {
  "debug data": [["-g"], []],
  "unwind tables": [["-g", "-fasynchronous-unwind-tables", "-Xclang", "-funwind-tables=2"], ["--eh-frame-hdr"]],
  "a build ID and applied relocations": [["-g"], ["--build-id", "--apply-dynamic-relocs"]],
  "no symbol table": [[], ["-s"]],
  "code in the first segment": [[], ["--no-rosegment"]],
};

for (const [name, [flags, linkFlags]] of Object.entries(BUILDS)) {
  llvmTest(`LLVM reads a twice rewritten object with ${name}`, () => {
    let object = readCodeObject(compile(SOURCES, flags, linkFlags));
    const listing = (bytes) =>
      inspectWith("llvm-objdump", ["--disassemble-symbols=two"], bytes).match(/^\t.*?(?= *\/\/)/gm).slice(0, 4);
    const original = { listing: listing(object.bytes), ...load(object.bytes) };
    for (const vgprCount of [300, 600]) {
      const changes = moveSection(object, object.codeSections.at(-1));
      const { bytes } = writeCodeObject(object, {
        ...changes,
        ...forKernel(object, 1, { vgprCount, scratchBytes: 70000 }),
      });
      const report = inspectWith("llvm-readelf", ["--all", "--wide"], bytes);
      for (const { name } of object.sections) assert.ok(report.includes(` ${name}`), name);
      assert.match(report, new RegExp(`\\.vgpr_count: +${vgprCount}\\b`));
      assert.equal(/Build ID/.test(report), linkFlags.includes("--build-id"));
      const descriptor = inspectWith("llvm-objdump", ["-D", "--disassemble-symbols=two.kd"], bytes);
      assert.match(descriptor, new RegExp(`next_free_vgpr ${Math.ceil(vgprCount / 16) * 16}\\b`));
      assert.match(descriptor, /enable_private_segment 1/);
      assert.deepEqual(listing(bytes), original.listing);

      const loaded = load(bytes);
      const shift = changes.appended.address - original.section(".text").address;
      const table = original.symbols.get("table").address;
      for (const at of [table, table + 8]) assert.equal(loaded.pointerAt(at), original.pointerAt(at) + shift);
      for (const [name, { entry }] of original.kernels) assert.equal(loaded.kernels.get(name).entry, entry + shift);
      object = readCodeObject(bytes);
    }
  });
}
