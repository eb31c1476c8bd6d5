/** Buffers, probes and reserved registers, as a user's pass has them. */

import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { disasm, eachSite, InputError, profile, profileFrom, rewrite, VectorCode } from "../../mod.ts";
import { fileInManual } from "../docs/page.ts";
import { inTemporaryFolder, repositoryPath, spawn } from "../support/cli.ts";
import { testWith } from "../support/tools.ts";
import { build, kernelText, kernelWith, MACHINES, recipeOf, rewritten, run, testEach } from "./support.ts";

const [GFX1250, , , , GFX950] = MACHINES;
const atSleeps = (plan, more = {}) => ({ matches: ({ name }) => name === "s_sleep", plan: eachSite(plan), ...more });

const countSleeps = atSleeps((site, context) => {
  const buffer = context.buffer("sleeps", { bytes: 8, bytesPerSite: 8 });
  return context.count(site, {
    before: [{ buffer, offset: 0, amount: 1000 }, { buffer, offset: buffer.offsetOf(site) }],
  });
});

const loop = ({ add }, times, body) =>
  `s_mov_b32 s3, 0\nagain:\n${body}\n${add} s3, s3, 1\ns_cmp_lg_u32 s3, ${times}\ns_cbranch_scc1 again`;

testEach("a buffer has a header and a part for each site, and says which site is which", async (machine, dialect) => {
  const source = kernelWith(machine, `s_sleep 1\n${loop(dialect, 5, "s_sleep 2")}`);
  const { words, buffers: [{ sites }] } = run(await rewritten(source, { countSleeps }), { groups: 3 });
  assert.deepEqual(words, { sleeps: [18000, 0, 3, 0, 15, 0] });
  const sleeps = [...(await disasm(source)).code].filter(({ text }) => text?.startsWith("s_sleep"));
  assert.deepEqual(
    sites.map(({ kernel, address, bytes }) => [kernel, address, bytes[0]]),
    [["k", sleeps[0].address, 3], ["k", sleeps[1].address, 15]],
  );
});

testEach("a count leaves SCC and EXEC alone, and is made with no lane active", async (machine, { setExec }) => {
  const source = kernelWith(
    machine,
    `${setExec(0)}\ns_cmp_eq_u32 s2, 0\ns_sleep 1\ns_cselect_b32 s2, 7, 9\nv_mov_b32 v1, 1
     ${setExec(6)}\ns_cmp_eq_u32 s2, 0\ns_sleep 1\ns_cselect_b32 s2, 11, s2\nv_mov_b32 v1, s2`,
  );
  const { out, words } = run(await rewritten(source, { countSleeps }));
  assert.deepEqual([...out.subarray(0, 4)], [0, 7, 7, 0]);
  assert.deepEqual(words.sleeps, [2000, 0, 1, 0, 1, 0]);
});

testEach("a counter carries into its high half", async (machine) => {
  const large = atSleeps((site, context) =>
    context.count(site, { after: [{ buffer: context.buffer("sum", { bytes: 8 }), offset: 0, amount: 2 ** 32 - 1 }] })
  );
  assert.deepEqual(run(await rewritten(kernelWith(machine, "s_sleep 1"), { large }), { groups: 3 }).words.sum, [
    2 ** 32 - 3,
    2,
  ]);
});

/** The two ways to the sleep are in different banks, and the kernel goes on in those. */
const UNKNOWN_BANKS = (way) =>
  build(
    GFX1250,
    kernelText(
      GFX1250,
      `s_set_vgpr_msb 0x40\nv_mov_b32 v1, 0\ns_set_vgpr_msb 0x4000
       s_cmp_eq_u32 s2, ${way}\ns_cbranch_scc1 join\ns_set_vgpr_msb 0x40\njoin:\ns_sleep 1
       v_mov_b32 v1, 5\ns_set_vgpr_msb 0x04\nv_lshl_add_u32 v2, 1, 0, 0\nv_lshlrev_b32 v2, 4, v1\ns_set_vgpr_msb 0x400
       v_add_nc_u32 v1, v1, v2`,
      ".kernel k vgprs=272",
    ),
  );

Deno.test("where the banks are not known, a probe saves them and puts them back", async () => {
  for (const [way, expected] of [[0, 5], [1, 80]]) {
    const { out, words } = run(await rewritten(UNKNOWN_BANKS(way), { countSleeps }));
    assert.deepEqual([out[0], words.sleeps], [expected, [1000, 0, 1, 0]]);
    assert.deepEqual(out, run(UNKNOWN_BANKS(way)).out);
  }
});

Deno.test("a probe spills beside a switch of banks, if every VGPR is live", async () => {
  const others = Array.from({ length: 126 }, (_, n) => `v${n + 2}`);
  const body = `${others.map((register, n) => `v_add_nc_u32 ${register}, ${n}, v0`).join("\n")}
    s_mov_b32 exec_lo, 6\ns_branch next\nnext:\ns_set_vgpr_msb 0x40\ns_set_vgpr_msb 0x4000\ns_mov_b32 exec_lo, -1
    ${others.map((register) => `v_mad_u32_u24 v1, v1, 3, ${register}`).join("\n")}`;
  const source = build(GFX1250, kernelText(GFX1250, body, ".kernel k vgprs=128 workgroup=1024"));
  const { bytes, sites } = await profile(source, { execute: true });
  assert.ok(sites.flatMap(({ borrowed }) => borrowed).some(({ source }) => source === "spill"));
  assert.deepEqual([run(bytes).out, run(bytes).words.hotswap_profile_blocks], [run(source).out, [1, 0, 1, 0]]);
});

Deno.test("a block that starts by giving up the VGPRs is counted", async () => {
  const source = build(GFX1250, "s_branch next\nnext:\ns_sendmsg sendmsg(MSG_DEALLOC_VGPRS)\ns_endpgm");
  assert.deepEqual(run((await profile(source)).bytes).words.hotswap_profile_blocks, [1, 0, 1, 0]);
});

testEach("a probe may branch within its code", async (machine, { add, store }) => {
  const source = kernelWith(machine, loop({ add }, 5, "s_sleep 1"));
  const third = atSleeps((site, context) =>
    context.probe(site, {
      sgprs: [2],
      vgprs: 2,
      lanes: "first",
      before: ({ sgprs: [address], vgprs: { first }, addressOf }) => [
        "s_cmp_lg_u32 s3, 3\ns_cbranch_scc1 skip",
        addressOf(context.buffer("seen", { bytes: 4 })),
        `v_mov_b32 v${first}, 0\nv_mov_b32 v${first + 1}, s3\n${store} v${first}, v${first + 1}, ${address.name}`,
        "skip:",
      ],
    })
  );
  assert.deepEqual(run(await rewritten(source, { third })).words, { seen: [3] });
});

/** Counts in a register, and stores that at the end. */
const countInRegister = (file, { add, addVector, store }) => ({
  plan(_sites, context) {
    const [{ entry }] = context.kernelEntries();
    const total = file === "sgpr" ? context.reserveSgprs(entry, "total", 1) : context.reserveVgprs(entry, "total", 1);
    if (total.kind === "refusal") return [total];
    const buffer = context.buffer("totals", { bytesPerSite: 4 });
    const step = (site, before) => context.probe(site, { lanes: "first", ...file === "vgpr" && { bank: 0 }, before });
    const own = (name) =>
      context.object.find((opcode) => opcode.name === name).filter(({ address }) =>
        address >= entry.address && address < entry.address + 256
      );
    return [
      step(entry, () => `${file[0]}_mov_b32 ${total.name}, 0`),
      ...own("s_sleep").map((site) =>
        step(site, () => `${file === "sgpr" ? add : addVector} ${total.name}, 1, ${total.name}`)
      ),
      ...own("s_endpgm").map((site) =>
        context.probe(site, {
          sgprs: [2],
          vgprs: 2,
          bank: 0,
          lanes: "first",
          before: ({ sgprs: [address], vgprs: { first }, addressOf }) => [
            addressOf(buffer, buffer.offsetOf(site)),
            `v_mov_b32 v${first}, 0\nv_mov_b32 v${first + 1}, ${total.name}`,
            `${store} v${first}, v${first + 1}, ${address.name}`,
          ],
        })
      ),
    ];
  },
});

/** Overwrites the first free registers, wherever it can. */
const scribble = {
  match: "s_cmp_lg_u32 $a, $b",
  scratch: { s: "sgpr", v: "vgpr" },
  before: "s_mov_b32 $s, 0x1234\nv_mov_b32 $v, 0x1234",
};

for (const file of ["sgpr", "vgpr"]) {
  testEach(`a reserved ${file} holds its value among other passes' loans`, async (machine, dialect) => {
    const source = kernelWith(machine, loop(dialect, 7, "s_sleep 1"));
    const keep = countInRegister(file, dialect);
    for (const define of [{ keep, scribble }, { scribble, keep }]) {
      assert.deepEqual(run(await rewritten(source, define)).words, { totals: [7] });
    }
  });
}

Deno.test("each kernel reserves its own registers, however many kernels there are", async () => {
  const texts = Array.from(
    { length: 120 },
    (_, n) => kernelText(GFX950, `.repeat ${n % 3}, s_sleep 1`, `.kernel k${n} sgprs=${16 + n % 80}`),
  );
  const keep = countInRegister("sgpr", { add: "s_add_u32", store: "global_store_dword" });
  const bytes = await rewritten(build(GFX950, texts.join("\n")), { keep }, { execute: false });
  assert.equal(run(bytes, { kernel: "k119" }).words.totals[119], 2);
});

Deno.test("a kernel and the function that it calls get the same reserved registers", async () => {
  const source = build(
    GFX950,
    `${
      kernelText(GFX950, "s_call_b64 s[30:31], f\ns_call_b64 s[30:31], f")
    }\n.function f\ns_mov_b32 s50, 1\ns_sleep 1\ns_setpc_b64 s[30:31]`,
  );
  const names = new Set();
  const keep = {
    plan(_sites, context) {
      const reserved = context.reserveSgprs(context.blockStarts()[0], "pair", 2);
      names.add(reserved.name);
      return [{ kind: "edit", site: context.blockStarts()[0], before: `s_mov_b64 ${reserved.name}, 0` }];
    },
  };
  await rewritten(source, { keep });
  assert.deepEqual([...names], ["s[52:53]"]);
});

Deno.test("a kernel that uses every register cannot reserve one", async () => {
  const sgprs = Array.from({ length: 100 }, (_, n) => `s_mov_b32 s${n + 2}, 0`).join("\n");
  const keep = countInRegister("sgpr", {});
  const { refusals } = await rewrite(kernelWith(GFX950, sgprs), { recipe: recipeOf({ keep }) });
  assert.deepEqual(refusals.map(({ code }) => code), ["no-scratch-sgpr"]);
  assert.match(refusals[0].reason, /cannot have 1 SGPR that it never uses/);
});

Deno.test("a probe after an instruction records its result in every lane, from any bank", async () => {
  const source = build(
    GFX1250,
    kernelText(GFX1250, "s_set_vgpr_msb 0x40\nv_mul_u32_u24 v9, 3, v0\ns_set_vgpr_msb 0x4000", ".kernel k vgprs=272"),
  );
  const record = {
    changes: ["memory"],
    matches: ({ name }) => name === "v_mul_u32_u24",
    plan: eachSite((site, context) => {
      const buffer = context.buffer("results", { bytesPerSite: 128 });
      return context.probe(site, {
        sgprs: [2],
        vgprs: 2,
        after: ({ sgprs: [address], vgprs: { first }, bankMode, addressOf }) => [
          addressOf(buffer, buffer.offsetOf(site)),
          new VectorCode(bankMode).valu("v_mov_b32", first + 1, site.operands.vdst.first).valu(
            "v_lshlrev_b32",
            first,
            "2",
            0,
          ).finish(),
          `global_store_b32 v${first % 256}, v${(first + 1) % 256}, ${address.name}`,
        ],
      });
    }),
  };
  assert.deepEqual(
    run(await rewritten(source, { record })).words.results,
    Array.from({ length: 32 }, (_, lane) => 3 * lane),
  );
  const { refusals } = await rewrite(source, { recipe: recipeOf({ record: { ...record, changes: [] } }) });
  assert.match(refusals[0].reason, /record writes memory with global_store_b32, undeclared/);
});

testEach("the ticks of nested loops grow by just what more iterations take", async (machine, dialect) => {
  const measure = async (inner) => {
    const body =
      `s_mov_b32 s4, 0\ninner:\ns_sleep 1\n${dialect.add} s4, s4, 1\ns_cmp_lg_u32 s4, ${inner}\ns_cbranch_scc1 inner`;
    const { buffers, instructions } = run(
      (await profile(kernelWith(machine, loop(dialect, 3, body)), { ticks: true })).bytes,
      { groups: 2 },
    );
    const [outerTicks, innerTicks] = profileFrom(buffers).loops.map(({ ticks }) => ticks);
    assert.ok(innerTicks < outerTicks && outerTicks < instructions);
    return [instructions, outerTicks, innerTicks];
  };
  // The emulator's clock counts a wave's instructions.
  const [few, many] = [await measure(2), await measure(12)];
  const more = many[0] - few[0];
  assert.ok(more >= 2 * 3 * 10 * 4);
  assert.deepEqual(many.map((value, n) => value - few[n]), [more, more, more]);
});

Deno.test("a loop at a kernel's very entry is timed", async () => {
  const source = build(
    GFX950,
    "again:\ns_memtime s[4:5]\ns_waitcnt lgkmcnt(0)\ns_cmp_lt_u32 s4, 300\ns_cbranch_scc1 again\ns_endpgm",
  );
  const { buffers, instructions } = run((await profile(source, { ticks: true })).bytes);
  const { blocks: [{ count }], loops: [{ ticks }] } = profileFrom(buffers);
  assert.ok(count > 1 && ticks >= 4 * count && ticks < instructions, `${count} iterations, ${ticks} ticks`);
});

Deno.test("a loop in whose call a wave ends has no ticks", async () => {
  const loopsWith = async (endingGroup) => {
    const source = build(
      MACHINES[4],
      `.kernel k
        s_mov_b32 s4, 0
      top:
        s_call_b64 s[30:31], f
        s_add_u32 s4, s4, 1
        s_cmp_lt_u32 s4, 50
        s_cbranch_scc1 top
        s_endpgm
      .function f
        s_cmp_eq_u32 s2, ${endingGroup}
        s_cbranch_scc1 out
        s_setpc_b64 s[30:31]
      out:
        s_endpgm`,
    );
    const { bytes } = await profile(source, { ticks: true });
    return profileFrom(run(bytes, { groups: 3 }).buffers).loops;
  };
  assert.equal(await loopsWith(0), undefined);
  assert.equal((await loopsWith(3)).length, 1);
});

Deno.test("a later pass may add a buffer of its own, and the earlier one still counts", async () => {
  const first = (await profile(kernelWith(GFX950, "s_sleep 1"))).bytes;
  const { words } = run(await rewritten(first, { countSleeps }), { groups: 2 });
  assert.deepEqual(words, { hotswap_profile_blocks: [2, 0], sleeps: [2000, 0, 2, 0] });
});

Deno.test("a pass's mistakes with its data are named", async () => {
  const source = kernelWith(GFX950, "s_sleep 1");
  const eight = (context) => context.buffer("b", { bytes: 8 });
  for (
    const [plan, message] of [
      [(_, context) => context.buffer("a b", { bytes: 8 }), /C identifier/],
      [(_, context) => context.buffer("k", { bytes: 8 }), /has a symbol of that name/],
      [(_, context) => context.buffer("b", { bytes: 6 }), /multiples of 4/],
      [(_, context) => context.buffer("b"), /not both 0/],
      [(_, context) => [eight(context), context.buffer("b", { bytes: 16 })], /two shapes/],
      [
        (site, context) => context.count(site, { before: [{ buffer: eight(context), offset: 8 }] }),
        /outside the 8 bytes/,
      ],
      [(site, context) => context.count(site, { before: [{ buffer: eight(context), offset: 4 }] }), /multiple of 8/],
      [
        (site, context) => context.count(site, { before: [{ buffer: eight(context), offset: 0, amount: -1 }] }),
        /whole number/,
      ],
      [(site, context) => context.count(site, { before: [{ buffer: { name: "b" }, offset: 0 }] }), /must come from/],
      [
        (site, context) =>
          context.count(site, { before: [{ buffer: context.buffer("b", { bytes: 2 ** 31 }), offset: 0 }] }),
        /2 GiB/,
      ],
      [(site, context) => context.probe(site, { sgprs: 2 }), /list of sizes/],
      [(site, context) => context.probe(site, { lanes: "one" }), /"active", "first" or "all"/],
      [
        (site, context) => context.probe(site, { before: ({ addressOf }) => addressOf(eight(context)) }),
        /aligned pair/,
      ],
      [(site, context) => [1, 2].map((count) => context.reserveSgprs(site, "r", count)), /two shapes/],
    ]
  ) {
    const mistaken = rewrite(source, { recipe: recipeOf({ p: atSleeps(plan) }) });
    await assert.rejects(mistaken, (error) => error instanceof InputError && message.test(error.message), `${message}`);
  }
});

Deno.test("a pass still cannot read the PC by itself", async () => {
  const p = atSleeps((site, context) =>
    context.probe(site, { sgprs: [2], before: ({ sgprs }) => `s_getpc_b64 ${sgprs[0].name}` })
  );
  const { refusals } = await rewrite(kernelWith(GFX950, "s_sleep 1"), { recipe: recipeOf({ p }) });
  assert.match(refusals[0].reason, /read the PC, but has s_getpc_b64/);
});

testWith("llvm-22")("LLVM finds the buffer, in a stripped object too", async () => {
  for (const strip of ["", ".stripped\n"]) {
    const bytes = await rewritten(build(GFX950, strip + kernelText(GFX950, "s_sleep 1")), { countSleeps });
    const { stdout, stderr } = await inTemporaryFolder((folder) => {
      Deno.writeFileSync(`${folder}/k.co`, bytes);
      return spawn(["llvm-readelf-22", "-lSsW", `${folder}/k.co`]);
    });
    const { address } = readCodeObject(bytes).symbols.find(({ name }) => name === "sleeps");
    const place = address.toString(16).padStart(16, "0");
    assert.equal(stderr, "");
    assert.match(stdout, new RegExp(`${place} +16 OBJECT +LOCAL .* sleeps`));
    assert.match(stdout, new RegExp(`\\.bss\\.hotswap\\.sleeps +NOBITS +${place} \\w+ 000010 00 +WA`));
    assert.match(stdout, new RegExp(`LOAD +\\w+ 0x${place} \\w+ 0x000000 0x000010 RW `));
  }
});

Deno.test("the pass in the manual counts stores and their lanes", () =>
  inTemporaryFolder(async (folder) => {
    const text = fileInManual("stores.ts");
    Deno.writeTextFileSync(`${folder}/pass.ts`, text.replace('"hotswap"', JSON.stringify(repositoryPath("mod.ts"))));
    const countStores = (await import(`${folder}/pass.ts`)).default.define.stores;
    for (const machine of MACHINES) {
      const { words } = run(await rewritten(kernelWith(machine, ""), { countStores }), { groups: 2 });
      assert.deepEqual(words, { store_counts: [2, 0, 2 * machine.waveSize, 0] });
    }
  }));
