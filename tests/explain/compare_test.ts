import assert from "node:assert/strict";
import { Random } from "../../lib/support/random.ts";
import { commonSubsequence } from "../../lib/support/subsequence.ts";
import { compare, diff, disasm, InputError, rewrite } from "../../mod.ts";
import { assertExit, testIn } from "../scripts/batch_support.ts";
import { hotswap, inTemporaryFolder, repositoryPath } from "../support/cli.ts";
import { llvm, llvmTest } from "../support/llvm.ts";
import { buildProgram, MACHINES } from "../support/program.ts";
import { withFiles } from "./support.ts";

const fixture = (name) => repositoryPath(`fixtures/kernels/${name}.co`);
const statuses = ({ functions }) => Object.fromEntries(functions.map(({ name, status }) => [name, status]));
const changes = ({ hunks }) => hunks.flat().filter(({ kind }) => kind !== "same");
const changedText = (entry) => changes(entry).map(({ kind, text }) => `${kind} ${text}`.replace(/\.L\w+/, "LABEL"));
const compareTexts = (old, now) => compare(buildProgram(old), buildProgram(now));

const LOOP = (body, vgprs) => `
.kernel _Z5scalePf sgprs=8 vgprs=${vgprs}
  s_mov_b32 s2, 0
top:
  ${body}
  s_add_co_i32 s2, s2, 1
  s_cmp_lt_u32 s2, 8
  s_cbranch_scc1 top
  s_endpgm`;

Deno.test("diff shows two builds' resources, loops and instructions, under demangled names", async () => {
  const old = buildProgram(
    `${LOOP("v_mul_f32 v1, v0, v0\nv_add_f32 v0, v1, v0", 8)}\n.kernel gone\ns_endpgm\n.kernel same\ns_endpgm`,
  );
  const now = buildProgram(`.kernel same\ns_endpgm\n.kernel fresh\ns_endpgm${LOOP("v_fmac_f32 v0, v0, v0", 80)}`);
  const { code, stdout } = await withFiles({ old, now }, "diff", "@old", "@now");
  assert.equal(code, 0);
  assert.equal(
    stdout,
    `scale(float*): 2 instructions removed, 1 added
  occupancy 16 -> 12
  limited-by none -> vgprs
  workgroups 8 -> 6
  vgpr-count 8 -> 80
  allocated-vgprs 16 -> 80
  rsrc1 0xc00f0000 -> 0xc00f0004
  instructions 7 -> 6
  bytes 28 -> 24
  live-vgprs 2 -> 1
  valu 2 -> 1
  loop at 0x1904: instructions 5 -> 4, bytes 20 -> 16, live-vgprs 2 -> 1, valu 2 -> 1

                    _Z5scalePf:
     0x1700  0x1900   s_mov_b32 s2, 0
                    .L1904:
  -  0x1704           v_mul_f32_e32 v1, v0, v0
  -  0x1708           v_add_f32_e32 v0, v1, v0
  +          0x1904   v_fmac_f32_e32 v0, v0, v0
     0x170c  0x1908   s_add_co_i32 s2, s2, 1
     0x1710  0x190c   s_cmp_lt_u32 s2, 8
     0x1714  0x1910   s_cbranch_scc1 .L1904

gone: removed

fresh: added

now: 4 kernels (1 added, 1 changed, 1 removed, 1 same)
`,
  );
  const [{ kind, functions }] = (await withFiles({ old, now }, "diff", "@old", "@now", "--json", "--kernel=sca*")).json;
  assert.deepEqual([kind, statuses({ functions })], ["builds", { _Z5scalePf: "changed" }]);
});

Deno.test("a branch that goes elsewhere is a change, and one that only goes further is not", async () => {
  const program = (first, second, filler = "") =>
    `s_cbranch_scc0 ${first}\ns_cbranch_scc1 ${second}\n${filler}\na:\nv_mov_b32 v0, 1\nb:\nv_mov_b32 v0, 2\ns_endpgm`;
  const changedBy = async (text) => changedText((await compareTexts(program("a", "b"), text)).functions[0]);
  assert.deepEqual(await changedBy(program("a", "b", "v_nop")), ["added v_nop"]);
  assert.deepEqual(
    await changedBy(program("b", "a")),
    ["removed", "added"].flatMap((kind) => [`${kind} s_cbranch_scc0 LABEL`, `${kind} s_cbranch_scc1 LABEL`]),
  );
  const hoisted = await compareTexts("top:\ns_nop 1\nv_nop\ns_branch top", "s_nop 1\ntop:\nv_nop\ns_branch top");
  assert.equal(hoisted.functions[0].status, "changed");
});

Deno.test("an address counts by what it is of", async () => {
  const program = (first, target, offset = 0) => `
    ${first}
    .kernel k
      s_get_pc_i64 s[0:1]
    here:
      s_add_nc_u64 s[0:1], s[0:1], lit64({${target} - here})
      ${target.length === 1 ? "s_swap_pc_i64 s[30:31], s[0:1]" : `s_load_b32 s2, s[0:1], ${offset}`}
      s_endpgm
    .function f
      s_set_pc_i64 s[30:31]
    .function g
      s_set_pc_i64 s[30:31]
    .object table 8
      .words 1 2
    .object other 8
      .words 1 2
    .rodata 64`;
  const moved = ".kernel extra\n.repeat 300, v_nop\ns_endpgm";
  const kernelIn = async (old, now) => (await compareTexts(old, now)).functions.find(({ name }) => name === "k");
  for (const target of ["f", "table", "table + 4", "rodata"]) {
    assert.equal((await kernelIn(program("", target), program(moved, target))).status, "same", target);
  }
  for (
    const [old, now, notes] of [["f", "g", "f g f g"], ["table", "other", "table other"], [
      "table",
      "table + 4",
      "table table+0x4",
    ]]
  ) {
    const kernel = await kernelIn(program("", old), program(moved, now));
    assert.equal(changes(kernel).map(({ note }) => note).sort().join(" "), notes.split(" ").sort().join(" "));
  }
});

Deno.test("a constant among the code counts by what it holds, and not by the code after it", async () => {
  const program = (value, later) => `
      s_get_pc_i64 s[0:1]
    here:
      s_add_nc_u64 s[0:1], s[0:1], lit64({constant - here})
      s_load_b32 s2, s[0:1], 0
      s_endpgm
    constant:
      .long ${value}
    .kernel later
      ${later}
      s_endpgm`;
  const old = program(7, "v_nop");
  assert.deepEqual(statuses(await compareTexts(old, program(8, "v_nop"))), { k: "changed", later: "same" });
  assert.deepEqual(statuses(await compareTexts(old, program(7, "s_sleep 1"))), { k: "same", later: "changed" });
});

Deno.test("a change to bits that the text does not show is found", async () => {
  const text = (word) => `.words ${word} 0x00020501\ns_endpgm`;
  const [removed, added] = changes(
    (await compareTexts(text(0xd5030000), text("0xd5030000").replace("0x00020501", "0x02020501"))).functions[0],
  );
  assert.deepEqual([removed.text === added.text, removed.note, added.note], [
    true,
    "d5030000 00020501",
    "d5030000 02020501",
  ]);
});

/** Labels become the numbers of their instructions, so that two listings are equal if their code is. */
function canonical(lines) {
  const numbers = new Map();
  const code = [];
  for (const { text, isLabel } of lines) isLabel ? numbers.set(text.slice(0, -1), code.length) : code.push(text);
  return code.map((text) => text.replace(/\S+$/, (word) => numbers.has(word) ? `@${numbers.get(word)}` : word));
}

async function listingOf(bytes) {
  return [...(await disasm(bytes)).code].filter(({ kind }) => kind === "instruction").flatMap((
    { labels, text, address },
  ) => [
    ...labels.map((name) => ({ text: `${name}:`, isLabel: true, address })),
    { text, isLabel: false, address },
  ]);
}

/** Keeps the old listing's own lines where the diff calls them the same, as `patch` would. */
function applied(olds, news, lines) {
  const at = (kind, key) =>
    new Set(lines.filter((line) => line.kind === kind).map((line) => `${line[key]} ${line.isLabel}`));
  const [removed, added] = [at("removed", "oldAddress"), at("added", "newAddress")];
  const isIn = (set, { address, isLabel }) => set.has(`${address} ${isLabel}`);
  const kept = olds.filter((line) => !isIn(removed, line));
  const tagged = (line) => ({ ...line, text: line.text.replace(/\.L\w+|\bk\b/, "old$&") });
  const result = news.flatMap((line) => {
    if (isIn(added, line)) return [line];
    const old = kept.shift();
    return old.isLabel ? [tagged(old), line] : [tagged(old)];
  });
  return [...result, ...kept];
}

for (const machine of MACHINES) {
  Deno.test(`the hunks turn one random program into its edited copy, on ${machine.processor}`, async () => {
    const random = new Random(1);
    const line = () =>
      random.below(4) === 0
        ? `s_cbranch_scc1 b${random.below(4)}`
        : `v_mov_b32 v${random.below(3)}, ${random.below(3)}`;
    let broken = 0;
    for (let round = 0; round < 40; round++) {
      const lines = Array.from({ length: 60 }, (_, n) => n % 15 === 7 ? `b${(n - 7) / 15}:` : line());
      const edited = [...lines];
      for (let edits = random.below(5); edits > 0; edits--) {
        const [taken] = edited.splice(random.below(edited.length), 1);
        if (taken.endsWith(":") || random.below(2) === 0) edited.splice(random.below(edited.length), 0, taken);
        if (random.below(2) === 0) edited.splice(random.below(edited.length), 0, line());
      }
      const old = buildProgram([...lines, "s_endpgm"].join("\n"), {}, machine);
      const now = buildProgram([...edited, "s_endpgm", ".rodata 4096"].join("\n"), {}, machine);
      const [kernel] = (await compare(old, now)).functions;
      const [olds, news] = [await listingOf(old), await listingOf(now)];
      assert.deepEqual(canonical(applied(olds, news, changes(kernel))), canonical(news));
      if (canonical(olds).join() === canonical(news).join()) assert.equal(kernel.status, "same");
      else if (olds.length === news.length && canonical(applied(olds, news, [])).join() !== canonical(news).join()) {
        broken++;
      }
    }
    assert.ok(broken > 0, "a diff without its hunks fails");
  });
}

Deno.test("lists with thousands of differences are still matched", () => {
  const [a, b] = ["ppqq", "qqpp"].map((rest) => Array.from({ length: 2000 }, (_, n) => [n, ...rest]).flat());
  const matches = commonSubsequence(a, b);
  assert.equal(matches.length, 6000);
  assert.ok(
    matches.every(([m, n], k) => a[m] === b[n] && (k === 0 || (m > matches[k - 1][0] && n > matches[k - 1][1]))),
  );
});

Deno.test("debug data and stripping change nothing, and --kernel takes a kernel's callees", async () => {
  for (const name of ["calls.debug", "calls.stripped", "data.debug"]) {
    const comparison = await compare(fixture(name.replace(/\.\w+/, ".O2")), fixture(name));
    assert.deepEqual(new Set(Object.values(statuses(comparison))), new Set(["same"]), name);
  }
  const { functions } = await compare(fixture("calls.O0"), fixture("calls.O2"), { kernel: "struct_*" });
  assert.deepEqual(functions.filter(({ isKernel }) => isKernel).map(({ name }) => name), ["struct_return"]);
  assert.equal(statuses({ functions })._ZL6powersj, "changed");
  await assert.rejects(compare(fixture("calls.O0"), fixture("calls.O2"), { kernel: "no*" }), InputError);
});

Deno.test("the only kernels of two builds are compared, across names and processors", async () => {
  const old = buildProgram(".kernel a\nv_mov_b32 v0, 1\ns_endpgm", {}, MACHINES[4]);
  const { values, functions: [kernel] } = await compare(old, buildProgram(".kernel b\nv_mov_b32 v0, 1\ns_endpgm"));
  assert.deepEqual([values[0].key, kernel.oldName, kernel.name, kernel.hunks], ["target", "a", "b", []]);
  assert.deepEqual(kernel.values.find(({ key }) => key === "waveSize"), { key: "waveSize", old: 64, new: 32 });
});

Deno.test("code that cannot be followed is not called the same", async () => {
  const [old, now] = [1, 2].map((n) =>
    buildProgram(`s_nop 0\n.long 0xffffffff\ns_nop ${n}\ns_endpgm\n.kernel ok\ns_endpgm`)
  );
  const { code, stdout } = await withFiles({ old, now }, "diff", "@old", "@now");
  assert.equal(code, 1);
  assert.match(stdout, /incomplete: in the new build at 0x\w+, execution reaches a word.*\(1 incomplete, 1 same\)\n$/s);
});

Deno.test("--builds compares a source with its rewrite, and diff() still wants a rewrite", async () => {
  const old = buildProgram("ds_load_2addr_b32 v[2:3], v1 offset1:1\ns_endpgm");
  const files = { old, now: (await rewrite(old)).bytes };
  const kindOf = async (...args) => (await withFiles(files, "diff", "--json", ...args)).json[0].kind;
  assert.equal(await kindOf("@old", "@now"), "rewrite");
  assert.equal(await kindOf("@old", "@now", "--builds"), "builds");
  assert.equal(await kindOf("@now", "@old"), "builds");
  await assert.rejects(diff(files.now, old), /name the source first/);
});

llvmTest(
  "members are paired by their kernels, and a new kernel moves compiled code without changing it",
  () =>
    inTemporaryFolder(async (at) => {
      const kernel = (name, body) => `extern "C" __attribute__((global)) void ${name}(int* out) { ${body}; }\n`;
      const common = "__attribute__((device)) int table[64];\n" +
        "__attribute__((device, noinline)) int pick(int n) { static const int primes[] = {2, 3, 5, 7, 11, 13, 17, 19, 23}; " +
        "return table[n] + primes[n]; }\n" +
        kernel("kept", "for (int n = 0; n < *out; n++) out[n] = pick(n) + table[3]");
      const builds = {
        old: [common, "gfx942", "gfx1250", "gfx90a"],
        now: [
          "__attribute__((device)) int more[9];\n" + kernel("fresh", "*out = more[*out]") + common,
          "gfx1201",
          "gfx1250",
          "gfx942",
        ],
      };
      for (const [name, [source, ...processors]] of Object.entries(builds)) {
        Deno.writeTextFileSync(`${at}/${name}.hip`, source);
        const flags = [
          "-O2",
          "--cuda-device-only",
          "-nogpuinc",
          "-nogpulib",
          ...processors.map((each) => `--offload-arch=${each}`),
        ];
        assert.equal(llvm("clang", [...flags, `${at}/${name}.hip`, "-o", `${at}/${name}`]).stderr, "");
      }
      const { code, json } = await hotswap("diff", `${at}/old`, `${at}/now`, "--json");
      assert.equal(code, 0);
      const moved = { _Z4picki: "same", kept: "same", fresh: "added" };
      assert.deepEqual(Object.fromEntries(json.map((entry) => [/gfx\w+/.exec(entry.member)[0], statuses(entry)])), {
        gfx942: moved,
        gfx1250: moved,
        gfx90a: { kept: "removed" },
        gfx1201: { fresh: "added", kept: "added" },
      });
      await assert.rejects(compare(`${at}/old`, `${at}/now`), /2 objects could be compared/);
      const member = json.find((entry) => entry.member.includes("gfx942")).member;
      assert.deepEqual(statuses(await compare(`${at}/old`, `${at}/now`, { member })), moved);
    }),
);

llvmTest("a change to a table alone is found, with or without its symbol", () =>
  inTemporaryFolder(async (at) => {
    const build = (name, entry, extra = "", ...flags) => {
      const source = `${extra} static constant int table[] = {2, 3, 5, 7, ${entry}, 13, 17, 19, 23, 0};
        kernel void k(global int* out) { *out = table[*out]; }`;
      Deno.writeTextFileSync(`${at}/k.cl`, source);
      const target = ["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx942", "-nogpulib", "-O2"];
      assert.equal(llvm("clang", [...target, ...flags, `${at}/k.cl`, "-o", `${at}/${name}`]).stderr, "");
      return `${at}/${name}`;
    };
    const [old, now] = [build("old", 11), build("now", 12)];
    assert.match(
      (await hotswap("diff", old, now)).stdout,
      /^variable table: its data differs\n.*same\); data differs\n$/,
    );
    const dataWith = async (...args) => (await compare(old, build("bare", ...args, "-Xlinker", "--strip-all"))).data;
    assert.deepEqual(await dataWith(12, ""), [{ kind: "section", name: ".rodata" }]);
    assert.deepEqual(await dataWith(11, "kernel void more() {}"), []);
  }));

llvmTest(
  "a pointer counts by what it points at, and a constant without a symbol by what it holds",
  () =>
    inTemporaryFolder(async (at) => {
      const build = (name, { calls = "a, b", variable = "x", texts = ["abcdefghijk", "abcdefghijz"], more = "" }) => {
        const source = `#define D __attribute__((device))\n${more}
        D int a(int n) { return n + 1; }
        D int b(int n) { return n * 3; }
        D int x, y, (*table[])(int) = {${calls}}, *pointer = &${variable};
        extern "C" __attribute__((global)) void k(int* o) { *o = table[*o](*pointer) + "${texts[0]}"[*o] + "${
          texts[1]
        }"[o[1]]; }`;
        Deno.writeTextFileSync(`${at}/k.hip`, source);
        const flags = ["-O2", "--cuda-device-only", "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib"];
        const target = ["--offload-arch=gfx942", "-Xoffload-linker", "--apply-dynamic-relocs"];
        const linking = more === "" ? target.slice(0, 1) : target;
        assert.equal(llvm("clang", [...flags, ...linking, `${at}/k.hip`, "-o", `${at}/${name}`]).stderr, "");
        return `${at}/${name}`;
      };
      const old = build("old", {});
      const changed = async (options) => {
        const { functions, data } = await compare(old, build("now", options));
        return [...functions.filter(({ status }) => status === "changed"), ...data].map(({ name }) => name);
      };
      assert.deepEqual(
        await changed({ more: `D int z; extern "C" __attribute__((global)) void first() { z++; }` }),
        [],
      );
      assert.deepEqual(await changed({ calls: "b, a" }), ["table"]);
      assert.deepEqual(await changed({ variable: "y" }), ["pointer"]);
      assert.ok((await changed({ texts: ["abcdefghijz", "abcdefghijk"] })).includes("k"));
    }),
);

const ONE = buildProgram("v_nop\ns_endpgm");

testIn("diff pairs the files of two folders, and goes on past a broken one", {
  "old/a/same.co": ONE,
  "old/broken.co": ONE,
  "old/changed.co": ONE,
  "old/gone.co": buildProgram(".kernel gone\ns_endpgm"),
  "old/notes.txt": "no code",
  "new/a/same.co": ONE,
  "new/broken.co": ONE.subarray(0, 200),
  "new/changed.co": buildProgram("s_endpgm"),
  "new/fresh.co": ONE,
}, async (at) => {
  const { json } = assertExit(
    await hotswap("diff", `${at}/old`, `${at}/new`, "--json"),
    2,
    /^hotswap: \S+new.broken\.co: Truncated/,
  );
  assert.deepEqual(json.map(({ path, functions }) => `${path.slice(at.length)} ${functions?.[0].status}`), [
    "/new/a/same.co undefined",
    "/new/changed.co changed",
    "/new/fresh.co added",
    "/old/gone.co removed",
  ]);
  Deno.removeSync(`${at}/new/broken.co`);
  assert.equal(assertExit(await hotswap("diff", `${at}/old`, `${at}/new`, "--json", "--kernel=g*"), 0).json.length, 1);
  const { stdout } = assertExit(await hotswap("diff", `${at}/old`, `${at}/new`, "--summary"), 0);
  assert.match(
    stdout,
    /^(\S+\.co: .*\n){5}\nIn all: 1 object changed, 1 object unchanged, 1 object added, 2 objects removed\n$/,
  );
  assertExit(await hotswap("diff", `${at}/old`, `${at}/new/fresh.co`), 2, /two files or two folders/);
});
