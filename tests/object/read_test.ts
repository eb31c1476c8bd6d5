import assert from "node:assert/strict";
import { findSection, readCodeObject, sectionAt, sectionWords, sniffProcessor } from "../../lib/object/read.ts";
import { buildObject, layoutObject } from "../../lib/object/build.ts";
import { llvm, llvmTest } from "../support/llvm.ts";
import { parseElf } from "./loader_model.ts";
import { compile, ENDPGM, inspectWith, NOP, SAMPLE } from "./support.ts";

Deno.test("readCodeObject() finds kernels, symbols and relocations", () => {
  const object = readCodeObject(buildObject(SAMPLE));
  const layout = layoutObject(SAMPLE);
  assert.deepEqual([object.target, object.version, object.imageEnd], [
    "amdgcn-amd-amdhsa--gfx1250",
    6,
    layout.imageEnd,
  ]);
  assert.deepEqual(object.codeSections.map((section) => section.name), [".text", ".text.more"]);
  assert.deepEqual(object.symbols.map((symbol) => symbol.name), ["f", "g", "table", "a", "a.kd", "b", "b.kd"]);
  assert.deepEqual(
    object.relocations.map(({ address, target }) => [address, target]),
    SAMPLE.relocations.map(({ at, target }) => [layout.addressOf(at), layout.addressOf(target)]),
  );
  const [a, { descriptor, ...b }] = object.kernels;
  assert.deepEqual([a.revision, a.arguments], ["B0", [{ name: "out", offset: 0, size: 8, kind: "global_buffer" }]]);
  assert.deepEqual(b, {
    name: "b",
    entry: layout.text + 256,
    sgprCount: 106,
    vgprCount: 120,
    sgprSpills: undefined,
    vgprSpills: undefined,
    maxWorkgroupSize: 64,
    hasFixedWorkgroupSize: false,
    clusterDims: [2, 1, 1],
    revision: undefined,
    arguments: [],
  });
  assert.deepEqual([descriptor.address, descriptor.waveSize, descriptor.allocatedVgprs], [
    layout.descriptors[1],
    32,
    128,
  ]);
});

Deno.test("readCodeObject() takes stripped and data-only objects, and kernels without metadata", () => {
  assert.deepEqual(readCodeObject(buildObject({ ...SAMPLE, stripped: true })).kernels.map(({ name }) => name), [
    "a",
    "b",
  ]);
  const { kernels, codeSections } = readCodeObject(buildObject({ data: [1], variables: [{ name: "v" }] }));
  assert.deepEqual([kernels, codeSections], [[], []]);
  const bytes = buildObject(SAMPLE);
  bytes[parseElf(bytes).section(".note").offset + 8] = 99;
  assert.deepEqual(readCodeObject(bytes).kernels.map((k) => [k.name, k.sgprCount]), [["a", undefined], [
    "b",
    undefined,
  ]]);
});

Deno.test("sectionWords() gives a view where it can, and works at any alignment", () => {
  const bytes = buildObject({ code: [NOP, ENDPGM] });
  const words = (bytes) => {
    const object = readCodeObject(bytes);
    return sectionWords(object, findSection(object, ".text"));
  };
  assert.equal(words(bytes).buffer, bytes.buffer);
  assert.deepEqual([...words(Uint8Array.of(0, ...bytes).subarray(1))], [NOP, ENDPGM]);
});

Deno.test("sectionAt() ends where the section does", () => {
  const object = readCodeObject(buildObject(SAMPLE));
  const { address, size } = findSection(object, ".text");
  const names = [-1, 0, size - 1, size].map((offset) => sectionAt(object, address + offset)?.name);
  assert.deepEqual(names, [undefined, ".text", ".text", undefined]);
});

Deno.test("sniffProcessor() needs only the header", () => {
  const header = buildObject({ processor: "gfx1250-strict" }).slice(0, 64);
  assert.equal(sniffProcessor(header), "gfx1250-strict");
  assert.equal(sniffProcessor(header.subarray(0, 63)), undefined);
  assert.equal(sniffProcessor(header.with(48, 0xfe)), "unknown-0xfe");
  assert.equal(sniffProcessor(header.with(18, 62)), undefined);
});

/** The sample, with one 32-bit word changed. */
function damaged(where, value) {
  const bytes = buildObject(SAMPLE);
  const file = parseElf(bytes);
  const at = where(file);
  file.view.setUint32(at, typeof value === "function" ? value(file.u32(at), file) : value, true);
  return bytes;
}

const withMetadata = (metadata) => buildObject({ code: [ENDPGM], kernels: [{ name: "k", metadata }] });
const header = (name, field) => (file) => file.section(name).at + field;
const contents = (name, offset) => (file) => file.section(name).offset + offset;
const symbol = (table, name, field) => (file) =>
  file.symbolsOf(file.section(table)).find((s) => s.name === name).at + field;

const BAD_INPUT = {
  "an empty file": [new Uint8Array(0), /Not an ELF file: it is empty/],
  "text": [new TextEncoder().encode("hello"), /Not an ELF file/],
  "half a header": [buildObject(SAMPLE).subarray(0, 32), /Truncated/],
  "a missing last byte": [buildObject(SAMPLE).subarray(0, -1), /Truncated file: the section header table/],
  "a 32-bit file": [buildObject(SAMPLE).with(4, 1), /not a 64-bit/],
  "another machine": [buildObject(SAMPLE).with(18, 62), /another machine \(x86-64\)/],
  "an unlinked object": [buildObject(SAMPLE).with(16, 1), /unlinked/],
  "a graphics shader": [buildObject(SAMPLE).with(7, 65), /OS ABI is 65/],
  "version 3": [buildObject(SAMPLE).with(8, 1), /version 3 is not supported/],
  "no section headers": [damaged(() => 40, 0), /no section headers/],
  "a section outside the file": [damaged(header(".comment", 32), 1e6), /section ".comment" ends at/],
  "overlapping sections": [damaged(header(".text", 32), 1024), /".text" and section ".text.more" overlap/],
  "code that its segment does not load": [
    damaged(header(".text", 24), (old) => old + 4),
    /not the ones that its segment/,
  ],
  "code outside every segment": [damaged(header(".text", 16), 0x100000), /no segment loads it/],
  "half a word of code": [damaged(header(".text", 32), (old) => old - 2), /not whole words/],
  "code without a section": [damaged((file) => file.segments[4].at + 4, 5), /executable segment .* no code section/],
  "segments out of order": [damaged((file) => file.segments[3].at + 16, 0), /starts below the end/],
  "a descriptor that points nowhere": [damaged(contents(".rodata", 16), 0x100000), /kernel "a": its entry .* no code/],
  "a descriptor that points at data": [damaged(contents(".rodata", 16), 0), /points at no code/],
  "a descriptor that points inside a word": [damaged(contents(".rodata", 16), (old) => old + 2), /points at no code/],
  "symbol tables that disagree": [damaged(symbol(".dynsym", "a.kd", 8), (old) => old + 64), /two definitions/],
  "a function named like a descriptor": [
    buildObject({ code: 64, functions: [{ name: "f.kd", isGlobal: true }] }),
    /its symbol is a function/,
  ],
  "descriptors that overlap": [
    buildObject({ ...SAMPLE, variables: [{ name: "c.kd", section: ".rodata", offset: -8 }] }),
    /overlaps the one before/,
  ],
  "a descriptor in the wrong section": [
    buildObject({ code: 64, variables: [{ name: "v.kd", section: ".dynamic", offset: -4096 - 64 }] }),
    /names a section that it is not in/,
  ],
  "a name outside its table": [damaged(symbol(".symtab", "f", 0), 1e6), /runs past the end of its table/],
  "a relocation outside the image": [damaged(contents(".rela.dyn", 0), 1e6), /which is not loaded/],
  "a relocation without its symbol": [damaged(contents(".rela.dyn", 12), 99), /symbol 99/],
  "a note that overruns": [damaged(contents(".note", 4), 1e6), /Broken note/],
  "metadata that is cut short": [damaged(contents(".note", 20), 0xffffffdf), /Broken metadata: it ends in the middle/],
  "a kernel without a descriptor": [withMetadata({ ".symbol": "x\n.kd" }), /descriptor "x\\x0a.kd" is missing/],
  "a revision that is a number": [withMetadata({ ".gfx1250_revision": 1 }), /revision is not a string/],
  "a negative register count": [withMetadata({ ".sgpr_count": -200 }), /sgpr_count is not a whole number/],
  "an argument without a size": [withMetadata({ ".args": [{ ".offset": 0 }] }), /argument lacks/],
};

for (const [name, [bytes, message]] of Object.entries(BAD_INPUT)) {
  Deno.test(`readCodeObject() rejects ${name}`, () => {
    assert.throws(() => readCodeObject(bytes), { name: "InputError", message });
  });
}

llvmTest("llvm-readelf accepts what buildObject() makes", () => {
  for (const spec of [SAMPLE, { ...SAMPLE, stripped: true }, {}, { data: 8 }]) {
    assert.match(
      inspectWith("llvm-readelf", ["--all"], buildObject(spec)),
      /amdhsa.target: +amdgcn-amd-amdhsa--gfx1250/,
    );
  }
});

llvmTest("sniffProcessor() agrees with llvm-readelf on every processor that it names", () => {
  const folder = Deno.makeTempDirSync();
  const headers = Array.from({ length: 0x40 }, (_, index) => buildObject({}).with(48, 0x20 + index));
  headers.forEach((bytes, index) => Deno.writeFileSync(`${folder}/${index}`, bytes));
  const { stdout } = llvm("llvm-readelf", ["-h", ...headers.map((_, index) => `${folder}/${index}`)]);
  Deno.removeSync(folder, { recursive: true });
  const named = [...stdout.matchAll(/Flags: +0x5(\w\w), (gfx[\w-]+)/g)];
  assert.ok(named.length > 50);
  for (const [, machine, name] of named) assert.equal(sniffProcessor(headers[parseInt(machine, 16) - 0x20]), name);
});

llvmTest("readCodeObject() agrees with LLVM on compiled kernels", () => {
  const source =
    `kernel void k(global int *p) { local int l[9]; l[*p] = 1; __asm volatile("" ::: "v70"); *p = l[p[1]]; }`;
  for (
    const [target, ...flags] of [
      ["gfx1250"],
      ["gfx1201", "-mwavefrontsize64"],
      ["gfx1030", "-mcode-object-version=5"],
      ["gfx942:sramecc-:xnack+"],
      ["gfx906", "-mcode-object-version=4"],
    ]
  ) {
    const bytes = compile([source], [`-mcpu=${target}`, ...flags]);
    const { kernels: [kernel], ...object } = readCodeObject(bytes);
    const listing = inspectWith("llvm-readelf", ["-n"], bytes) +
      inspectWith("llvm-objdump", ["-D", "-j", ".rodata"], bytes);
    const number = (key) => Number(listing.match(new RegExp(`${key}:? +(\\d+)`))[1]);
    assert.equal(object.target, `amdgcn-amd-amdhsa--${target}`);
    assert.equal(object.version, Number(flags.join().match(/version=(\d)/)?.[1] ?? 6));
    assert.equal(kernel.entry, object.symbols.find((symbol) => symbol.name === "k").address);
    assert.deepEqual(
      [kernel.sgprCount, kernel.vgprCount, kernel.descriptor.waveSize, kernel.descriptor.ldsBytes],
      [".sgpr_count", ".vgpr_count", ".wavefront_size", ".group_segment_fixed_size"].map(number),
    );
    assert.equal(kernel.descriptor.allocatedVgprs, number(".amdhsa_next_free_vgpr"), target);
  }
  assert.throws(() => readCodeObject(compile([source], [], ["-r"])), /unlinked/);
});

llvmTest("readCodeObject() takes a data-only object from lld", () => {
  for (const flags of [[], ["--no-rosegment"]]) {
    assert.deepEqual(readCodeObject(compile(["global int x = 1;"], [], flags)).kernels, []);
  }
});

Deno.test("readCodeObject() rejects dynamic symbols that are not loaded", () => {
  const bytes = buildObject({ code: [0xbfb00000], kernels: [{ name: "k" }] });
  const view = new DataView(bytes.buffer, bytes.byteOffset);
  const { index } = readCodeObject(bytes.slice()).sections.find(({ name }) => name === ".dynsym");
  view.setUint32(view.getUint32(40, true) + 64 * index + 8, 0, true);
  assert.throws(() => readCodeObject(bytes), /\.dynsym.* is not loaded/);
});
