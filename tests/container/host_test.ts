import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { spawnSync } from "node:child_process";
import { openContainer } from "../../lib/container/container.ts";
import { readElfTables } from "../../lib/object/elf.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { compareContainers } from "../../lib/verify/container.ts";
import { llvm, llvmTest } from "../support/llvm.ts";
import { assertSameBytes, fixture, fixturePath, GFX1250, GFX942, inFolder, join, mustRun } from "./support.ts";
import { noisyObject, unbundle } from "./support.ts";

const sectionOf = (bytes, name) => readElfTables(bytes).sections.find((section) => section.name === name);

/** Gives each gfx1250 member an object of its own. */
async function replaceAll(bytes, words) {
  const container = await openContainer(bytes);
  const members = container.members.filter((member) => member.processor === "gfx1250");
  const objects = members.map((_, index) => noisyObject(words + index));
  const rebuilt = container.rebuild(new Map(members.map((member, index) => [member.path, objects[index]])));
  assert.deepEqual(await compareContainers(bytes, rebuilt.bytes), []);
  return { objects, ...rebuilt };
}

Deno.test("openContainer() lists the members of a host library", async () => {
  const { members, strays, notices } = await openContainer(fixture("libboth.so"));
  assert.deepEqual(
    members.map((member) => [member.path, readCodeObject(member.read()).kernels[0].name]),
    [[`0/${GFX1250}`, "first"], [`1/${GFX1250}`, "second"], [`1/${GFX942}`, "second"]],
  );
  assert.deepEqual([strays, notices], [[], []]);
});

Deno.test("rebuild() changes nothing outside .hip_fatbin when the bundles fit", async () => {
  const input = fixture("libboth.so");
  const { bytes, objects } = await replaceAll(input, 4);
  const { offset, size } = sectionOf(input, ".hip_fatbin");
  assertSameBytes(bytes.subarray(0, offset), input.subarray(0, offset));
  assertSameBytes(bytes.subarray(offset + size), input.subarray(offset + size));
  const { members } = await openContainer(bytes);
  objects.forEach((object, index) => assertSameBytes(members[index].read(), object));
});

Deno.test("rebuild() refuses to move a table that a dynamic tag of another kind points into", async () => {
  const damaged = (damage) => {
    const bytes = fixture("libboth.so").slice();
    const view = new DataView(bytes.buffer);
    const table = sectionOf(bytes, ".dynsym");
    const point = (tag, address) => {
      let at = sectionOf(bytes, ".dynamic").offset;
      while (view.getUint32(at, true) !== tag) at += 16;
      view.setUint32(at + 8, address, true);
    };
    const retype = (type) => view.setUint32(view.getUint32(40, true) + 64 * table.index + 4, type, true);
    damage({ point, retype, address: table.address });
    return bytes;
  };
  const [SHT_STRTAB, DT_STRTAB, DT_SYMTAB, DT_RELA] = [3, 5, 6, 7];
  for (
    const damage of [
      ({ retype }) => retype(SHT_STRTAB),
      ({ point, address }) => point(DT_STRTAB, address),
      ({ point, address }) => point(DT_SYMTAB, address + 24),
      ({ point, address }) => point(DT_RELA, address),
    ]
  ) {
    await assert.rejects(replaceAll(damaged(damage), 5000), { name: "InputError", message: /"\.dynsym" must move/ });
  }
});

Deno.test("rebuild() reuses the segment that an earlier rebuild added", async () => {
  const once = await replaceAll(fixture("libboth.so"), 9000);
  const twice = await replaceAll((await replaceAll(fixture("libboth.so"), 5000)).bytes, 9000);
  assertSameBytes(twice.bytes, once.bytes);
});

Deno.test("rebuild() keeps an appended payload at its offset, and last, behind the section table", async () => {
  let bytes = join(fixture("libboth.so"), "PAYLOAD");
  const offset = bytes.length - 7;
  for (const words of [4, 5000, 9000, 20000]) {
    ({ bytes } = await replaceAll(bytes, words));
    const view = new DataView(bytes.buffer);
    const tableEnd = Number(view.getBigUint64(40, true)) + 64 * view.getUint16(60, true);
    for (const part of [bytes.subarray(offset, offset + 7), bytes.subarray(-7), bytes.subarray(tableEnd)]) {
      assertSameBytes(part, join("PAYLOAD"));
    }
  }
});

Deno.test("rebuild() refuses to move bundles that something else points at", async () => {
  const input = fixture("libboth.so");
  const view = new DataView(input.buffer);
  view.setBigUint64(sectionOf(input, ".rela.dyn").offset + 16, BigInt(sectionOf(input, ".hip_fatbin").address), true);
  await assert.rejects(replaceAll(input, 5000), { name: "InputError", message: /is not a wrapper's/ });
});

Deno.test("rebuild() refuses to grow a file for another machine", async () => {
  const input = fixture("libboth.so");
  input[18] = 183;
  await assert.rejects(replaceAll(input, 5000), { name: "InputError", message: /only x86-64/ });
});

Deno.test("openContainer() says where a split library's code went", async () => {
  const bytes = fixture("libboth.so");
  const { offset } = sectionOf(bytes, ".hipFatBinSegment");
  for (const wrapper of [0, 24]) bytes.set(join("HIPK"), offset + wrapper);
  const { members, notices } = await openContainer(bytes);
  assert.deepEqual(members, []);
  assert.match(notices[0], /split off into \.kpack archives/);
});

Deno.test("openContainer() reports GPU code outside .hip_fatbin", async () => {
  const [library, object] = [fixture("libboth.so"), noisyObject(4)];
  const { strays } = await openContainer(join(library, object, fixture("first.ccob")));
  assert.deepEqual(
    strays.map(({ offset, processor }) => [offset, processor]),
    [[library.length, "gfx1250"], [library.length + object.length, "gfx1250"], [
      library.length + object.length,
      "gfx942",
    ]],
  );
});

const HIP = ["-x", "hip", "-nogpuinc", "-nogpulib", "--offload-arch=gfx1250", "-O2", "-fPIC", "-c"];
const RDC_LINK = ["--hip-link", "-fgpu-rdc", "-no-hip-rt", "--offload-arch=gfx1250"];
const [GNU, LLD, GOLD] = ["-fuse-ld=bfd", "-fuse-ld=lld", "-fuse-ld=gold"];

/** Each: how to compile, how to link. */
const LINKS = {
  "a GNU ld library": { link: [GNU, "-shared", "-Wl,--build-id"] },
  "an lld library": { link: [LLD, "-shared"] },
  "a library of compressed bundles": { compile: ["--offload-compress"], link: [LLD, "-shared"] },
  "a GNU ld library with RELR": { link: [GNU, "-shared", "-Wl,-z,pack-relative-relocs"] },
  "an lld PIE with RELR": { link: [LLD, "-pie", "-Wl,-z,pack-relative-relocs"] },
  "a GNU ld PIE": { link: [GNU, "-pie"] },
  "an lld PIE": { link: [LLD, "-pie"] },
  "a GNU ld executable": { link: [GNU, "-no-pie"] },
  "an lld executable": { link: [LLD, "-no-pie"] },
  "a library with no note": { link: [GNU, "-shared", "-Wl,--build-id=none"] },
  "a library with old hash tables, and code in its first segment": {
    link: [GNU, "-shared", "-Wl,--hash-style=both,-z,noseparate-code"],
  },
  "a library with 2 MiB pages": { link: [GNU, "-shared", "-Wl,-z,max-page-size=0x200000"] },
  "a gold PIE": { link: [GOLD, "-pie"] },
  "an rdc library": { compile: ["-fgpu-rdc"], link: [...RDC_LINK, "-shared"] },
  "an rdc library from the new driver": {
    compile: ["-fgpu-rdc", "--offload-new-driver"],
    link: [...RDC_LINK, "--offload-new-driver", "-shared"],
  },
};

/** Builds the stand-in runtime, and returns functions that compile, link and run programs against it. */
function workshop(folder) {
  mustRun("clang", ["-shared", "-fPIC", fixturePath("stand_in_runtime.c"), "-o", `${folder}/libruntime.so`]);
  Deno.writeTextFileSync(`${folder}/main.c`, "int main(void) { return 0; }");
  mustRun("clang", ["-fPIC", "-c", `${folder}/main.c`, "-o", `${folder}/main.o`]);
  const runtime = [`-L${folder}`, "-Wl,--no-as-needed", "-lruntime", `-Wl,-rpath,${folder}`];
  mustRun("clang", [`${folder}/main.o`, ...runtime, "-o", `${folder}/loader`]);
  const compiled = new Map();
  const compile = (flags) => {
    if (!compiled.has(flags.join())) {
      compiled.set(
        flags.join(),
        ["first", "second"].map((name) => {
          const path = `${folder}/${name}${compiled.size}.o`;
          mustRun("clang", [...HIP, ...flags, fixturePath(`${name}.hip`), "-o", path]);
          return path;
        }),
      );
    }
    return compiled.get(flags.join());
  };
  const link = (objects, flags) => {
    mustRun("clang", [...objects, `${folder}/main.o`, ...flags, ...runtime, "-o", `${folder}/input`]);
    return Deno.readFileSync(`${folder}/input`);
  };
  /** The gfx1250 object of each bundle that the file registers. */
  const registered = (path, isLibrary) => {
    const { status, stdout, stderr } = isLibrary
      ? spawnSync(`${folder}/loader`, [], { env: { LD_PRELOAD: path }, encoding: "utf8" })
      : spawnSync(path, [], { encoding: "utf8" });
    assert.deepEqual([status, stderr], [0, ""]);
    return stdout.trim().split("\n").map((line) => unbundle(folder, Buffer.from(line, "hex"), GFX1250));
  };
  return { compile, link, registered };
}

/** The notes as a core dump shows them: through the program headers, in the first page. */
function notesOf(bytes) {
  return readElfTables(bytes).segments.filter(({ type }) => type === 4)
    .map(({ offset, fileSize }) => bytes.subarray(0, 4096).slice(offset, offset + fileSize));
}

const PACKAGING_TOOLS = [
  ["strip", "-o"],
  ["strip", "--strip-debug", "-o"],
  ["llvm-strip-22", "-o"],
  ["objcopy", "--add-gnu-debuglink=/dev/null"],
  ["llvm-objcopy-22"],
];

function assertSameObjects(actual, expected) {
  assert.equal(actual.length, expected.length);
  expected.forEach((object, index) => assertSameBytes(actual[index], object));
}

llvmTest("a rebuilt host file hands the new bundles to the runtime", (t) =>
  inFolder(async (folder) => {
    const { compile, link, registered } = workshop(folder);
    const path = `${folder}/output`;
    for (const [name, variant] of Object.entries(LINKS)) {
      await t.step(name, async () => {
        const input = link(compile(variant.compile ?? []), variant.link);
        const isLibrary = variant.link.includes("-shared");
        const inPlace = await replaceAll(input, 4);
        assert.equal(inPlace.bytes.length, input.length);
        const grown = await replaceAll(input, 5000);
        assert.deepEqual(notesOf(grown.bytes), notesOf(input));
        const grownAgain = await replaceAll(grown.bytes, 9000);
        for (const { bytes, objects } of [inPlace, grownAgain, grown]) {
          Deno.writeFileSync(path, bytes, { mode: 0o755 });
          assertSameObjects(registered(path, isLibrary), objects);
          assert.equal(llvm("llvm-readelf", ["--all", path]).stderr, "");
        }
        const copy = `${folder}/copy`;
        for (const [tool, ...flags] of PACKAGING_TOOLS) {
          const { status, stderr } = spawnSync(tool, [path, ...flags, copy], { encoding: "utf8" });
          assert.deepEqual([status, stderr], [0, ""]);
          assertSameObjects(registered(copy, isLibrary), grown.objects);
        }
        spawnSync("strip", [path]);
        const last = await replaceAll(join(Deno.readFileSync(path), "PAYLOAD"), 9000);
        Deno.writeFileSync(path, last.bytes);
        assert.equal(spawnSync("strip", [path], { encoding: "utf8" }).stderr, "");
        assertSameObjects(registered(path, isLibrary), last.objects);
      });
    }

    // LLVM 22's llvm-objdump extracts the wrong bytes from compressed bundles, even from untouched ones.
    await t.step("llvm-objdump extracts the new objects", async () => {
      const { bytes, objects } = await replaceAll(link(compile([]), ["-shared"]), 5000);
      const cwd = Deno.makeTempDirSync({ dir: folder });
      Deno.writeFileSync(`${cwd}/lib.so`, bytes);
      assert.equal(spawnSync("llvm-objdump-22", ["--offloading", "lib.so"], { cwd }).status, 0);
      const names = [...Deno.readDirSync(cwd)].map((entry) => entry.name).filter((name) => name.includes("gfx1250"));
      assertSameObjects(names.sort().map((name) => Deno.readFileSync(`${cwd}/${name}`)), objects);
    });

    await t.step("a file is refused if what must move has a reference that cannot follow", async () => {
      const read = `extern char thing[] __attribute__((visibility("hidden"))); char *get(void) { return thing; }`;
      const define = (section, data) =>
        `__asm__(".pushsection ${section}\\n.p2align 2\\nthing: ${data}\\n.popsection");`;
      const note = (owner) => define(`.note.own,\\"a\\",@note`, `.long 4, 0, 99; .asciz \\"${owner}\\"`);
      const bundle = define(`.hip_fatbin,\\"a\\"`, `.incbin \\"${fixturePath("first.hipfb")}\\"`);
      for (
        const [text, flags, message] of [
          [note("own"), ["-fPIC", "-shared"], /"\.note\.own" cannot move/],
          [note("GNU") + read, ["-fPIC", "-shared"], /"\.note\.own" must move aside/],
          [bundle + read, ["-fPIC", "-shared"], /refers to a bundle without a wrapper/],
          [bundle + read, ["-fno-pic", "-no-pie", "-O2"], /refers to a bundle without a wrapper/],
          [`${bundle} extern char thing[]; char *held = thing;`, ["-no-pie"], /refers to a bundle without a wrapper/],
        ]
      ) {
        Deno.writeTextFileSync(`${folder}/extra.c`, text);
        await assert.rejects(replaceAll(link([...compile([]), `${folder}/extra.c`], flags), 5000), { message });
      }
    });

    await t.step("an unlinked object, once linked", async () => {
      const { bytes, objects } = await replaceAll(Deno.readFileSync(compile([])[0]), 5000);
      Deno.writeFileSync(`${folder}/grown.o`, bytes);
      link([`${folder}/grown.o`], []);
      assertSameObjects(registered(`${folder}/input`, false), objects);
    });

    await t.step("an unlinked rdc object has only bitcode", async () => {
      for (const flags of [["-fgpu-rdc"], ["-fgpu-rdc", "--offload-new-driver"]]) {
        const { members, notices } = await openContainer(Deno.readFileSync(compile(flags)[0]));
        assert.deepEqual(members, []);
        assert.match(notices[0], /holds GPU bitcode/);
      }
    });
  }));
