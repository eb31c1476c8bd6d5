import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { contentsOf, readElfTables } from "../../lib/object/elf.ts";
import { readCodeObject, sectionBytes } from "../../lib/object/read.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { buildObject } from "../../lib/object/build.ts";
import { hotswap, inTemporaryFolder, repositoryPath } from "../support/cli.ts";
import { llvm, llvmTest } from "../support/llvm.ts";
import { buildProgram } from "../support/program.ts";
import { withFiles } from "./support.ts";

const squeezed = (text) => text.replace(/ +;/g, " ;").trim();

Deno.test("disasm shows labels, addresses, banks, long branches and gaps", async () => {
  const object = buildProgram(`
  s_cbranch_scc1 join
  s_set_vgpr_msb 0x41
  v_mov_b32 v1, v2
join:
  v_mov_b32 v3, 0
  s_get_pc_i64 s[4:5]
pc:
  s_add_nc_u64 s[4:5], s[4:5], lit({far - pc})
  s_set_pc_i64 s[4:5]
  .long 0x12345678
far:
  s_endpgm`);
  const { code, stdout } = await withFiles({ "k.co": object }, "disasm", "@k.co");
  assert.equal(code, 0);
  assert.equal(
    squeezed(stdout),
    `; k.co: amdgcn-amd-amdhsa--gfx1250
.ident "sha256:${createHash("sha256").update(object).digest("hex")}"

k:
  s_cbranch_scc1 .L140c ; 0x1400
  s_set_vgpr_msb 0x41 ; 0x1404
  v_mov_b32_e32 v1 /*v257*/, v2 /*v258*/ ; 0x1408
.L140c:
  v_mov_b32_e32 v3, 0 ; 0x140c  bank unknown
  s_get_pc_i64 s[4:5] ; 0x1410
  s_add_nc_u64 s[4:5], s[4:5], lit(0x10) ; 0x1414
  s_set_pc_i64 s[4:5] ; 0x141c  to .L1424
 ; 0x1420: 4 bytes that nothing reaches
.L1424:
  s_endpgm ; 0x1424
 ; 0x1428: 472 bytes of s_code_end`,
  );
});

for (const name of ["control.O2", "calls.stripped", "many_registers", "matrix.O2", "indirect.O0"]) {
  llvmTest(`LLVM assembles the listing of ${name} back into the same bytes`, () =>
    inTemporaryFolder(async (folder) => {
      const path = repositoryPath(`fixtures/kernels/${name}.co`);
      const object = readCodeObject(Deno.readFileSync(path));
      const { stdout } = await hotswap("disasm", path);
      const text = stdout.replace(/; 0x\w+: (\d+) bytes of s_code_end/g, ".fill $1 / 4, 4, 0xbf9f0000")
        .replace(/; 0x\w+: (\d+) bytes of s_nop 0/g, ".fill $1 / 4, 4, 0xbf800000");
      const target = ["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1250"];
      const { code, stderr } = llvm(
        "llvm-mc",
        [...target, "-mattr=+real-true16", "-filetype=obj", "-o", `${folder}/o`],
        text,
      );
      assert.equal(code, 0, stderr);
      const bytes = Deno.readFileSync(`${folder}/o`);
      const section = readElfTables(bytes).sections.find(({ name }) => name === ".text");
      assert.deepEqual(contentsOf(bytes, section), sectionBytes(object, object.codeSections[0]));
    }));
}

const CALLER = buildProgram(`
.kernel a
  s_call_i64 s[30:31], helper
  s_endpgm
.kernel b
  s_nop 1
  .long 0xffffffff
.function helper
  s_set_pc_i64 s[30:31]`);

Deno.test("disasm --kernel keeps a kernel and what it calls, and names the kernels if it is wrong", async () => {
  const labels = async (kernel) =>
    (await withFiles({ k: CALLER }, "disasm", "@k", "--kernel", kernel, "--json")).json[0].code
      .flatMap(({ kind, labels }) => labels ?? kind);
  assert.deepEqual(await labels("a"), ["a", "helper"]);
  assert.deepEqual(await labels("helper"), ["helper"]);
  assert.deepEqual(await labels("b"), ["b", "stop"]);
  const { code, stdout, stderr } = await withFiles({ k: CALLER }, "disasm", "@k", "--kernel", "c", "--json");
  assert.deepEqual([code, stdout], [2, ""]);
  assert.match(stderr, /No kernel or function is named c: the object has a, b/);
});

Deno.test("disasm says where decoding stopped", async () => {
  const { stdout, stderr } = await withFiles({ k: CALLER }, "disasm", "@k");
  assert.match(stdout, /s_nop 1 .*\n {2}; 0x\w+: decoding stopped at "\.long 0xffffffff": execution reaches a word/);
  assert.match(stderr, /decoding stopped in 1 place/);
});

Deno.test("disasm says where each line of a rewritten object came from", async () => {
  const { bytes } = await rewriteObject(buildProgram("s_nop 3\nds_load_2addr_b32 v[2:3], v1 offset1:1\ns_endpgm"));
  const { stdout } = await withFiles({ k: bytes }, "disasm", "@k");
  assert.match(
    squeezed(stdout),
    /s_nop 3 ; 0x\w+ {2}from 0x1400\n {2}ds_load_b32 v2, v1 ; 0x\w+ {2}ds-2addr, for 0x1404\n/,
  );
});

Deno.test("disasm lists a container's members, and passes over those it cannot decode", async () => {
  const library = repositoryPath("fixtures/containers/libboth.so");
  const { code, json, stderr } = await hotswap("disasm", library, "--json");
  assert.equal(code, 0, stderr);
  assert.ok(json.length >= 2 && json.every(({ member, code }) => member !== undefined && code.length > 0));
  assert.deepEqual((await hotswap("disasm", library, "--json", "--member", json[1].member)).json, [json[1]]);
  assert.match(
    (await hotswap("disasm", library, "--kernel", "none")).stderr,
    /No member of .* has a kernel or function none/,
  );
});

Deno.test("no command lets a kernel's name drive the terminal", async () => {
  const code = [0xbf850000, 0xbfa00000, 0xbfb00000];
  const source = buildObject({ code, kernels: [{ name: "a\x1b[2J\nb", revision: "B0" }] });
  const files = { old: source, new: (await rewriteObject(source)).bytes };
  const entry = String(readCodeObject(source).kernels[0].entry);
  for (
    const args of [["disasm", "@new"], ["diff", "@old", "@new"], ["explain", "@old"], [
      "explain",
      "@new",
      "--at",
      entry,
    ]]
  ) {
    const { stdout } = await withFiles(files, ...args);
    assert.ok(stdout.includes("a\\x1b[2J\\x0ab") && !stdout.includes("\x1b"), stdout);
  }
});

llvmTest(
  "disasm lists gfx1201 code of either wave size as llvm-objdump does, without symbols too",
  () =>
    inTemporaryFolder(async (folder) => {
      const source = "static __attribute__((noinline)) int f(int x) { return x * x + 3; }\n" +
        "kernel void k(global int *p) { for (int i = __builtin_amdgcn_workitem_id_x(); i < p[0]; i++) p[i] = f(p[i]); }";
      for (const flag of ["-mwavefrontsize64", "-Wl,--strip-all"]) {
        const target = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1201", "-nogpulib", "-O2", flag];
        const built = llvm("clang", ["-x", "cl", ...target, "-", "-o", `${folder}/k`], source);
        assert.equal(built.code, 0, built.stderr);
        const wave = `--mattr=+real-true16${flag.endsWith("64") ? ",+wavefrontsize64" : ""}`;
        const expected = [
          ...llvm("llvm-objdump", ["-d", wave, `${folder}/k`]).stdout.matchAll(/^\t(.*?) *\/\/ (\w+):/gm),
        ]
          .map(([, text, address]) => [parseInt(address, 16), text]).filter(([, text]) =>
            !/^s_(code_end|nop)/.test(text)
          );
        const { json: [{ code }] } = await hotswap("disasm", `${folder}/k`, "--json");
        const listed = code.filter(({ kind, text }) => kind === "instruction" && !text.startsWith("s_nop"));
        const offset = ({ address, target }) => (target - address - 4) / 4 & 0xffff;
        assert.deepEqual(listed.map((line) => [line.address, line.text.replace(/\.L\w+$/, offset(line))]), expected);
      }
    }),
);
