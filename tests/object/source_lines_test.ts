import assert from "node:assert/strict";
import { sourceLinesOf } from "../../lib/object/dwarf/source_lines.ts";
import { findSection, readCodeObject } from "../../lib/object/read.ts";
import { repositoryPath } from "../support/cli.ts";
import { llvm, llvmTest } from "../support/llvm.ts";
import { fuzz } from "./mutate.ts";
import { compile } from "./support.ts";

/** Two units, with files in a relative folder, an absolute one and none. */
const SOURCES = [
  `#line 5 "include/mix.h"
   static int mix(int x) { return x * x + 77; }
   #line 9 "/src/one.cl"
   kernel void one(global int *p) {
     for (int n = 0; n < p[0]; n++) p[n + 1] = mix(p[n + 9]);
   }`,
  `#line 3 "two.cl"
   kernel void two(global int *p) { *p = 2; }`,
];

function addressesOf({ codeSections: [{ address, size }] }) {
  return Array.from({ length: size / 4 }, (_, n) => address + 4 * n);
}

for (const version of [2, 4, 5]) {
  llvmTest(`sourceLinesOf() agrees with llvm-symbolizer on DWARF ${version}`, () => {
    const bytes = compile(SOURCES, ["-g", `-gdwarf-${version}`]);
    const object = readCodeObject(bytes);
    const [addresses, lineAt] = [addressesOf(object), sourceLinesOf(object)];
    const path = Deno.makeTempFileSync();
    Deno.writeFileSync(path, bytes);
    const { stdout } = llvm("llvm-symbolizer", [`--obj=${path}`, "--output-style=JSON"], addresses.join("\n"));
    Deno.removeSync(path);
    const answers = stdout.trim().split("\n").map((line) => JSON.parse(line).Symbol[0]);
    const known = answers.filter(({ Line }) => Line > 0);
    assert.ok(new Set(known.map(({ FileName }) => FileName)).size >= 3);
    answers.forEach(({ FileName, Line, Column }, n) => {
      const { file = "", line = 0, column = 0 } = lineAt(addresses[n]) ?? {};
      assert.deepEqual([line, column], [Line, Line && Column]);
      if (Line > 0) assert.ok(version < 5 ? file && FileName.endsWith(file) : FileName === file, `${FileName} ${file}`);
    });
  });
}

Deno.test("sourceLinesOf() gives fewer lines for a damaged table, and no error", async () => {
  const bytes = Deno.readFileSync(repositoryPath("fixtures/kernels/calls.debug.co"));
  const { offset, size } = findSection(readCodeObject(bytes), ".debug_line");
  const counts = new Set();
  await fuzz([bytes.slice(offset, offset + size)], 300, (table) => {
    const damaged = bytes.slice();
    damaged.set(table.subarray(0, size), offset);
    const object = readCodeObject(damaged);
    counts.add(addressesOf(object).filter(sourceLinesOf(object)).length);
  });
  assert.ok(counts.has(0) && counts.size > 1);
});
