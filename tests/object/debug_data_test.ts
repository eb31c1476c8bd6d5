import assert from "node:assert/strict";
import { SpanKind } from "../../lib/object/address_map.ts";
import { findSection, readCodeObject, sectionBytes } from "../../lib/object/read.ts";
import { DEFAULT_PASSES } from "../../lib/passes/list.ts";
import { eachSite } from "../../lib/passes/pass.ts";
import { llvm, llvmTest } from "../support/llvm.ts";
import { assembled, assembly, assertSameDescriptions, compiled, describe, objcopy } from "./debug_support.ts";
import { rewrite, run, UNWIND_TABLES, withFiles, wordsOf } from "./debug_support.ts";
import { load } from "./loader_model.ts";
import { inspectWith } from "./support.ts";

const PLACEMENTS = ["auto", "trampoline"];
const BOTH_FRAMES = { sections: ".eh_frame, .debug_frame" };

const padding = (name, matches, edit) => ({
  name,
  summary: name,
  matches: (opcode) => matches.test(opcode.name),
  plan: eachSite((site) => ({ kind: "edit", site, ...edit })),
});
/** They give code at `-O0` sites, and move calls into trampolines. */
const PASSES = [
  padding("around", /^ds_load_b32$/, { before: "s_nop 1", after: "s_nop 2" }),
  padding("calls", /^s_swap_pc_i64$/, { before: "s_nop 1" }),
  ...DEFAULT_PASSES,
];
const LATER = padding("later", /^(s_sub_co_u32|v_add_nc_u32|s_endpgm)/, { before: "s_nop 3" });

const BUILDS = {
  "clang -g": () => compiled(["-g"]),
  "clang -g -O0": () => compiled(["-g", "-O0"]),
  "clang -gline-tables-only": () => compiled(["-gline-tables-only", "-fdebug-info-for-profiling"]),
  "clang -gdwarf-4 with aranges and names": () => compiled(["-gdwarf-4", "-gdwarf-aranges", "-gpubnames"]),
  "clang -gdwarf-3": () => compiled(["-gdwarf-3"]),
  "clang -gdwarf-2": () => compiled(["-gdwarf-2"]),
  "discarded functions": () => compiled(["-g", "-ffunction-sections", "-fvisibility=hidden"], ["--gc-sections"]),
  "discarded functions in DWARF 4": () =>
    compiled(["-gdwarf-4", "-ffunction-sections", "-fvisibility=hidden"], ["--gc-sections"]),
  "clang's unwind tables": () => compiled(["-g", "-gpubnames", ...UNWIND_TABLES], ["--eh-frame-hdr"]),
  "llvm-mc -g": () => assembled(assembly(BOTH_FRAMES), ["-g", "--dwarf-version=5"], ["--eh-frame-hdr"]),
  "llvm-mc -g in DWARF 2": () => assembled(assembly(), ["-g", "--dwarf-version=2"]),
};

/** LLVM finds fault with a discarded function in DWARF 4 as the linker leaves it. */
function assertValid(source, bytes) {
  const [before, after] = [source, bytes].map((object) =>
    withFiles((file) => llvm("llvm-dwarfdump", ["--verify", file(object)]))
  ).map(({ stdout, stderr }) => (stdout + stderr).match(/^(error|warning|No errors).*/gm));
  assert.ok(before !== null);
  assert.deepEqual(after, before);
  inspectWith("llvm-readelf", ["--all", "--unwind"], bytes);
  load(bytes);
}

for (const [name, build] of Object.entries(BUILDS)) {
  llvmTest(`every word keeps its line, scopes, variables and unwind rule: ${name}`, async () => {
    const source = build();
    for (const placement of PLACEMENTS) {
      const { bytes, sites, notices } = await rewrite(source, { placement }, PASSES);
      assert.deepEqual([sites.some((site) => site.placement === "relocated"), notices], [placement === "auto", []]);
      assertValid(source, bytes);
      assertSameDescriptions(source, bytes);
      const added = wordsOf(bytes, [SpanKind.Added]).filter(({ old, now }) => old !== now).map(({ now }) => now);
      assert.ok(added.length > 8);
      for (const { frames, rules, scopes } of describe(bytes, added)) assert.ok(frames && rules[0] && scopes[0]);
    }
  });
}

llvmTest("LLVM's account differs when debug data is left as it was", async () => {
  const source = assembled(assembly());
  const { bytes } = await rewrite(source);
  for (const name of [".debug_line", ".debug_frame", ".debug_aranges"]) {
    const object = readCodeObject(source);
    const stale = withFiles((file) =>
      objcopy(bytes, `--update-section=${name}=${file(sectionBytes(object, findSection(object, name)))}`)
    );
    assert.throws(() => assertSameDescriptions(source, stale), assert.AssertionError, name);
  }
});

llvmTest("debug data follows code that is rewritten twice, under any two placements", async () => {
  for (const source of [BUILDS["llvm-mc -g"](), BUILDS["clang's unwind tables"]()]) {
    for (const first of PLACEMENTS) {
      const once = (await rewrite(source, { placement: first })).bytes;
      for (const placement of PLACEMENTS) {
        const { bytes, notices, siteCounts } = await rewrite(once, { placement }, [LATER, ...DEFAULT_PASSES]);
        assert.deepEqual([notices, siteCounts.later > 0], [[], true]);
        assertValid(once, bytes);
        assertSameDescriptions(once, bytes);
      }
    }
  }
});

llvmTest("debug data covers islands, gateways and far jumps", async () => {
  // The loop's branch just reaches before the rewrite, and most sites are far from the new code.
  const source = assembled(assembly({ ...BOTH_FRAMES, filler: 32756, extra: ".bss\n.zero 9000" }));
  const seen = new Set();
  for (const choices of [{}, ...["islands", "set-pc"].map((farJump) => ({ placement: "trampoline", farJump }))]) {
    const grow = padding("grow", /^ds_load_2addr/, { before: Array(70).fill("s_nop 1") });
    const { bytes, sites } = await rewrite(source, choices, [grow, ...DEFAULT_PASSES]);
    for (const { placement } of sites) seen.add(placement);
    const routes = wordsOf(bytes, [SpanKind.Route]).filter(({ old, now }) => old !== now);
    assert.ok(routes.length > 0);
    assertValid(source, bytes);
    assertSameDescriptions(source, bytes, [...routes, ...wordsOf(bytes).filter((_, n) => n % 61 === 0)]);
  }
  for (const placement of ["relocated", "islands", "gateway"]) assert.ok(seen.has(placement), placement);
});

const dump = (bytes, option) => withFiles((file) => run("llvm-dwarfdump", [option, file(bytes)]));
const numbers = (text, pattern) => [...text.matchAll(pattern)].map(([, number]) => Number(number));

llvmTest("labels, functions and return addresses follow their instructions", async () => {
  const source = assembled(assembly());
  const { bytes } = await rewrite(source);
  const { symbols } = readCodeObject(bytes);
  const labels = [
    ...dump(bytes, "--debug-info").matchAll(/DW_TAG_label\s+DW_AT_name\s+\("(\w+)"\)[^]*?low_pc\s+\((\w+)/g),
  ];
  assert.deepEqual(
    labels.map(([, name, address]) => [name, +address]),
    ["k", "again", "between", "f"].map((name) => [name, symbols.find((symbol) => symbol.name === name).address]),
  );

  for (const version of [4, 5]) {
    const source = compiled([`-gdwarf-${version}`, "-ggdb"]);
    for (const placement of PLACEMENTS) {
      const { bytes } = await rewrite(source, { placement }, PASSES);
      const calls = numbers(
        inspectWith("llvm-objdump", ["-d"], bytes).replaceAll("// ", "0x"),
        /s_swap_pc_i64.*(0x\w+):/g,
      );
      const info = dump(bytes, "--debug-info");
      const returns = numbers(info, /DW_TAG_(?:GNU_)?call_site\s[^]*?(?:return|low)_pc\s+\((\w+)/g);
      assert.ok(calls.length >= 2);
      assert.deepEqual(returns.toSorted(), calls.map((address) => address + 4).toSorted());
      const entries = numbers(info, /DW_TAG_subprogram\s+DW_AT_low_pc\s+\((\w+)/g);
      const functions = readCodeObject(bytes).symbols.filter(({ kind }) => kind === "function");
      assert.deepEqual(entries.toSorted(), functions.map(({ address }) => address).toSorted());
    }
  }
});

llvmTest("a debugger has one stop for each that it had", async () => {
  const source = compiled(["-g"]);
  const stops = (bytes) =>
    [...dump(bytes, "--debug-line").matchAll(/^0x\w+ (.* is_stmt(?: prologue_end)?)$/gm)].map(([, row]) => row).sort();
  assert.ok(stops(source).length > 20);
  for (const placement of PLACEMENTS) {
    assert.deepEqual(stops((await rewrite(source, { placement }, PASSES)).bytes), stops(source));
  }
});

llvmTest(".eh_frame stays in place while it fits, and its search table leads to every FDE", async () => {
  const source = compiled(UNWIND_TABLES, ["--eh-frame-hdr"]);
  for (const placement of PLACEMENTS) {
    const { bytes } = await rewrite(source, { placement });
    const [before, after] = [source, bytes].map((file) => findSection(readCodeObject(file), ".eh_frame").address);
    assert.equal(after === before, placement === "auto");
    const [table, frames] = inspectWith("llvm-readelf", ["--unwind"], bytes).split(/^\.eh_frame section/m);
    const listed = [...table.matchAll(/initial_location: (\w+)\s+address: (\w+)/g)].map((
      [, start, at],
    ) => [+start, +at]);
    const found = [...frames.matchAll(/\[(\w+)\] FDE.*\s+initial_location: (\w+)/g)].map((
      [, at, start],
    ) => [+start, +at]);
    assert.ok(found.length >= 5);
    assert.deepEqual(listed, found.sort(([a], [b]) => a - b));
  }
});

const TABLE = '.section .sites,"",@progbits\n.byte 1\n.quad between';
const FIXED = {
  "compressed debug data": [() => compiled(["-g"], ["--compress-debug-sections=zlib"]), /is compressed/],
  "split DWARF 5": [() => compiled(["-g", "-gsplit-dwarf=single"]), /split DWARF/],
  "split DWARF 4": [() => compiled(["-gdwarf-4", "-gsplit-dwarf=single"]), /\.debug_addr|split DWARF/],
  "64-bit DWARF": [() => assembled(assembly(), ["-g", "--dwarf64"]), /64-bit DWARF/],
  "a debug link": [() => objcopy(assembled(assembly()), "-g", "--add-gnu-debuglink=FILE"), /kept elsewhere/],
  "a gdb index": [() => compiled(["-g"], ["--gdb-index"]), /gdb_index/],
  "stack sizes": [() => compiled(["-fstack-size-section"]), /stack_sizes/],
  "a table of the user's own": [() => assembled(assembly({ extra: TABLE })), /"\.sites" holds addresses/],
  "a note of the user's own": [
    () => assembled(assembly({ extra: '.section .note.probe,"",@note\n.long 0, 8, 1\n.quad between' })),
    /"\.note\.probe" holds addresses/,
  ],
  "a damaged line table": [() => objcopy(assembled(assembly()), "--update-section=.debug_line=FILE"), /cut short/],
  "an unknown unwind instruction": [
    () => assembled(assembly().replace(".cfi_undefined 40", ".cfi_escape 0x2d")),
    /unknown instruction 0x2d/,
  ],
  "link records": [() => assembled(assembly(), ["-g"], ["--emit-relocs"]), /link records/],
};

for (const [name, [build, reason]] of Object.entries(FIXED)) {
  llvmTest(`an object with ${name} loses nothing: it gets trampolines, or a refusal`, async () => {
    const source = build();
    const { bytes, sites, notices } = await rewrite(source);
    assert.deepEqual(
      new Set(sites.map(({ placement }) => placement)).difference(new Set(["in-place"])),
      new Set(["near-pool"]),
    );
    assert.match(notices.join(), reason);
    const [before, after] = [source, bytes].map(readCodeObject);
    for (const section of before.sections.filter(({ name, address }) => !address && !/tab$/.test(name))) {
      assert.deepEqual(
        sectionBytes(after, findSection(after, section.name)),
        sectionBytes(before, section),
        section.name,
      );
    }
    const [refusal] = (await rewrite(source, { placement: "relocate" })).refusals;
    assert.equal(refusal.code, "function-pinned");
    assert.match(refusal.reason, reason);
    assert.match(refusal.advice, /--placement auto.*--remove-section/);
  });
}

llvmTest("an instruction with a link record stays in place, and cannot be a site", async () => {
  const source = assembled(assembly(), [], ["--emit-relocs"]);
  const beside = padding("beside", /^(s_get_pc_i64|s_swap_pc_i64)$/, { before: "s_nop 1" });
  const { bytes } = await rewrite(source, {}, [beside, ...DEFAULT_PASSES]);
  const records = (file) => inspectWith("llvm-objdump", ["-dr"], file).match(/^.*\n.*R_AMDGPU.*/gm);
  assert.match(records(source).join(), /s_add_nc_u64[^]*REL64/);
  assert.deepEqual(records(bytes), records(source));
  const { refusals } = await rewrite(source, {}, [padding("at", /^s_add_nc_u64$/, { before: "s_nop 1" })]);
  assert.deepEqual(refusals.map(({ reason }) => reason), ["it cannot change: it has a link record"]);
});

llvmTest("text in a section of the user's own does not keep code from moving", async () => {
  const { sites } = await rewrite(assembled(assembly({ extra: '.section .authors,"",@progbits\n.asciz "A. Name"' })));
  assert.ok(sites.some(({ placement }) => placement === "relocated"));
});

llvmTest("changed code gets a build ID of its own, of the same length and the same each time", async () => {
  const idOf = (bytes) => inspectWith("llvm-readelf", ["--notes"], bytes).match(/Build ID: (\w+)/)[1];
  for (const style of ["fast", "sha1", "0x01020304", `0x${"ab".repeat(72)}`]) {
    const source = assembled(assembly(), [], [`--build-id=${style}`]);
    const outputs = await Promise.all([...PLACEMENTS, "auto"].map((placement) => rewrite(source, { placement })));
    const [relocated, trampolined, again] = outputs.map(({ bytes }) => idOf(bytes));
    assert.deepEqual([again, relocated.length], [relocated, idOf(source).length]);
    assert.ok(![relocated, trampolined].includes(idOf(source)));
    assert.notEqual(relocated, trampolined);
    assert.equal(idOf((await rewrite(outputs[0].bytes)).bytes), relocated);
  }
});
