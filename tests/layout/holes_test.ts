/** The old code of relocated functions is left out of the file. */

import assert from "node:assert/strict";
import { Program } from "../../lib/emulate/program.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { verifyRewrite } from "../../lib/verify/verify.ts";
import { bisect, diff, disasm, exec, explain, profile, profileFrom, rewrite } from "../../mod.ts";
import { assembled, assembly, assertSameDescriptions, objcopy } from "../object/debug_support.ts";
import { load } from "../object/loader_model.ts";
import { inspectWith } from "../object/support.ts";
import { listingOf, patchText, replaced } from "../patch/support.ts";
import { assertWorks, fillOf, growing, grown, stored, threeKernels } from "../support/holes.ts";
import { llvmTest } from "../support/llvm.ts";
import { assembleProgram, GFX1250, MACHINES } from "../support/program.ts";

const GFX942 = { processor: "gfx942", waveSize: 64 };
const SITE = "ds_load_2addr_b32 v[2:3], v1 offset1:1";

const codeSections = (bytes) => load(bytes).sections.filter(({ flags }) => flags & 4);
const isInFile = (bytes, address) =>
  codeSections(bytes).some((section) => address >= section.address && address < section.address + section.size);

for (const machine of MACHINES) {
  Deno.test(`moved kernels are in the file once, and a wave at an old address is stopped: ${machine.processor}`, async () => {
    const { bytes: source, labels } = threeKernels(machine);
    const bytes = await grown(source, "v_xor_b32", machine);
    assertWorks(bytes);
    assert.ok(bytes.length < 1.3 * source.length, `${source.length} bytes became ${bytes.length}`);
    assert.deepEqual(codeSections(bytes).map(({ name }) => name), [".text", ".text.part2", ".text.hotswap"]);

    const [before, after] = [load(source), load(bytes)];
    assert.deepEqual(after.memory.subarray(labels.b, labels.c - 256), before.memory.subarray(labels.b, labels.c - 256));
    for (const start of [labels.a, labels.c]) {
      // On CDNA a wave runs through zeros, so it is the next other word that counts.
      for (let address = start; address < start + 4000; address += 4) {
        assert.equal(wordAfterZeros(after.image, address), fillOf(machine));
      }
    }
    assert.throws(() => new Program(readCodeObject(bytes)).fetch(labels.c + 1024), /outside the code/);
  });
}

function wordAfterZeros(image, address) {
  while (image.getUint32(address, true) === 0) address += 4;
  return image.getUint32(address, true);
}

for (const machine of [GFX1250, GFX942]) {
  const { processor } = machine;
  const { bytes: source, labels } = threeKernels(machine);
  const bytes = await grown(source, "v_xor_b32", machine);

  Deno.test(`an object with holes is rewritten again, and does not keep what moves then: ${processor}`, async () => {
    for (const placement of ["relocate", "trampoline"]) {
      const second = await grown(bytes, "v_or_b32", machine, placement);
      const third = await grown(second, "v_mov_b32", machine);
      for (const each of [second, third]) assertWorks(each), load(each);
      assert.equal(isInFile(second, labels.b + 1024), placement === "trampoline");
      const code = codeSections(third).reduce((sum, { size }) => sum + size, 0);
      assert.ok(code < 1.5 * codeSections(source)[0].size, `${code} bytes of code`);
    }
  });

  Deno.test(`explain, diff and disasm read an object with holes: ${processor}`, async () => {
    for (const at of [labels.a, labels.c + 1026]) {
      assert.ok(!isInFile(bytes, at));
      assert.deepEqual((await explain(bytes, { at })).origin, { kind: "fill" });
    }
    await assert.rejects(explain(bytes, { at: labels.a - 4 }), /is not code/);
    assert.equal((await explain(bytes, { at: labels.b })).kernel, "b");
    const { changes } = await diff(source, bytes);
    assert.deepEqual(changes.flatMap(({ sites }) => sites).map(({ instruction }) => instruction.slice(0, 9)), [
      "v_xor_b32",
      "v_xor_b32",
    ]);
    const count = async (object) => [...(await disasm(object)).code].filter(({ text }) => text !== undefined).length;
    assert.equal(await count(bytes), await count(source) + 2);
  });

  Deno.test(`patch, profile and bisect take an object with holes: ${processor}`, async () => {
    const listing = replaced(await listingOf(bytes), /^(\s*v_or_b32.*)$/m, "$1\n  v_mov_b32 v2, 9");
    const patched = await patchText(bytes, listing);
    assert.deepEqual([patched.refusals, stored(patched.bytes, "b"), stored(patched.bytes, "c")], [[], 2009, 3007]);

    const counted = (await profile(bytes)).bytes;
    assertWorks(counted);
    const { buffers } = exec(counted, { kernel: "b", groups: 3, groupSize: 1, args: [new Uint32Array(1)] });
    const entered = profileFrom(buffers).blocks.filter(({ count }) => count > 0);
    assert.deepEqual(entered.map(({ address, count }) => [address, count]), [[labels.b, 3]]);

    const good = growing("v_or_b32", machine);
    const spoil = { match: "v_xor_b32", before: "v_mov_b32 v2, 1", changes: ["v2"] };
    const { sites } = await bisect(bytes, {
      good,
      bad: { ...good, passes: [...good.passes, "spoil"], define: { ...good.define, spoil } },
      test: (candidate) => stored(candidate, "c") === 3007 ? "pass" : "fail",
    });
    assert.deepEqual(sites.map(({ kernel }) => kernel), ["c"]);
  });

  llvmTest(`LLVM lists an object with holes, and stripping it keeps its image: ${processor}`, () => {
    inspectWith("llvm-readelf", ["--all"], bytes);
    const text = inspectWith("llvm-objdump", ["-d"], bytes);
    assert.deepEqual(text.match(/(?<=<)[abc](?=>:)/g), ["b", "a", "c"]);
    assert.equal(text.match(/\tv_add_/g).length, 3000);
    const stripped = objcopy(bytes, "--strip-all");
    assert.deepEqual(load(stripped).memory.subarray(labels.a), load(bytes).memory.subarray(labels.a));
  });
}

Deno.test("data among the old code stays in the file, between holes", async () => {
  const { bytes: source, labels } = assembleProgram(
    `.kernel k lds=64
       s_load_b64 s[0:1], s[0:1], 0
       ${SITE}
       s_wait_dscnt 0
       s_get_pc_i64 s[2:3]
     base:
       s_add_nc_u64 s[2:3], s[2:3], lit64({table - base})
       s_load_b32 s4, s[2:3], 0
       .repeat 600, v_mov_b32 v1, 0
       s_branch on
     .object table 4
       .words 1234
     on:
       .repeat 600, v_mov_b32 v1, 0
       s_wait_kmcnt 0
       v_mov_b32 v2, s4
       global_store_b32 v1, v2, s[0:1]
       s_endpgm`,
    { arguments: [{}] },
  );
  const { bytes } = await rewrite(source, { placement: "relocate" });
  assert.deepEqual([-1024, 0, 1024].map((offset) => isInFile(bytes, labels.table + offset)), [false, true, false]);
  assert.deepEqual([stored(bytes, "k"), load(bytes).image.getUint32(labels.table, true)], [1234, 1234]);
});

Deno.test("slots that islands leave unused in the pool are not taken for old code", async () => {
  const { bytes: source } = assembleProgram(
    `.kernel moves\nv_xor_b32 v1, 1, v1\n.repeat 600, v_nop\ns_endpgm
     .kernel stays\n${"v_xor_b32 v1, 1, v1\n.repeat 8, v_nop\n".repeat(200)}s_endpgm`,
  );
  const { bytes, sites } = await rewrite(source, {
    recipe: {
      version: 1,
      passes: ["grow"],
      define: { grow: { match: "v_xor_b32", before: Array(200).fill("s_nop 1") } },
      rules: [{ kernels: { name: "stays" }, placement: "trampoline", "far-jump": "islands" }],
    },
  });
  assert.deepEqual([sites[0].placement, sites.at(-1).placement], ["relocated", "islands"]);
  assert.deepEqual(verifyRewrite(source, bytes).violations, []);
});

Deno.test("however many functions move, the object has few enough segments to be read again", async () => {
  const text = Array.from(
    { length: 300 },
    (_, n) => `.function f${n}\n${SITE}\n.repeat 400, v_nop\ns_endpgm\n.function g${n}\ns_endpgm`,
  );
  const { bytes: source } = assembleProgram(`.kernel k\ns_endpgm\n${text.join("\n")}`);
  const { bytes } = await rewrite(source, { placement: "relocate" });
  const { length } = load(bytes).segments;
  assert.ok(length > 200 && length < 270, `${length} segments`);
  assert.deepEqual(verifyRewrite(source, bytes).violations, []);
});

for (const [name, linkFlags] of [["its own segment", []], ["the first segment", ["--no-rosegment"]]]) {
  llvmTest(`debug data stays true around a hole, and through a second rewrite: code in ${name}`, async () => {
    const stays = (name) => `.type ${name},@function\n${name}:\nv_or_b32 v1, v1, v1\ns_set_pc_i64 s[30:31]\n`;
    const text = assembly({ sections: ".eh_frame, .debug_frame", filler: 700 })
      .replace(".globl k", `${stays("first")}.globl k`).replace(".fill 128", `${stays("last")}.fill 128`);
    const source = assembled(text, ["-g"], ["--eh-frame-hdr", ...linkFlags]);
    const { bytes, notices } = await rewrite(source, { placement: "relocate" });
    assert.deepEqual([notices, isInFile(bytes, load(source).kernels.get("k").entry + 1024)], [[], false]);
    const again = await grown(bytes, "v_or_b32");
    for (const [old, rewritten] of [[source, bytes], [bytes, again]]) {
      assertSameDescriptions(old, rewritten);
      inspectWith("llvm-readelf", ["--all", "--unwind"], rewritten);
      assert.match(inspectWith("llvm-dwarfdump", ["--verify"], rewritten), /No errors/);
      load(rewritten);
    }
  });
}

Deno.test("where islands would have to cross a hole, the refusal says so, and one rewrite does both", async () => {
  const { bytes: source } = assembleProgram(
    ".kernel stays\nv_or_b32 v1, 1, v1\ns_endpgm\n.kernel moves\nv_xor_b32 v1, 1, v1\n.repeat 34000, v_nop\ns_endpgm",
  );
  const [first, second] = [growing("v_xor_b32"), growing("v_or_b32")];
  const rules = [{ kernels: { name: "stays" }, placement: "trampoline", "far-jump": "islands" }];
  const { refusals } = await rewrite(await grown(source, "v_xor_b32"), { recipe: { ...second, rules } });
  assert.deepEqual(refusals.map(({ code }) => code), ["no-route"]);
  assert.match(refusals[0].reason, /islands cannot cross the old code that the file leaves out/);
  assert.match(refusals[0].advice, /run the passes of both on its source/);

  const both = { passes: [...first.passes, ...second.passes], define: { ...first.define, ...second.define } };
  assert.equal((await rewrite(source, { recipe: { version: 1, ...both, rules } })).status, "rewritten");
});
