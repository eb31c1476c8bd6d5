import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { describeNote, verifyByExecution } from "../../lib/verify/execute/execute.ts";
import { rulesFor } from "../../lib/verify/families.ts";
import { llvm } from "../support/llvm.ts";
import { testWith } from "../support/tools.ts";
import { accepts, hazardsAside, pair, rejects } from "./pairs.ts";

const SETTLE = "s_wait_alu depctr_sa_sdst(0)";

const marked = (marker, code) => code.replace(/^ *(?=\S)/gm, `${marker} `);
const added = (code) => marked("+user", code);
const farJump = (change = (text) => text) =>
  marked(
    ">",
    change(`s_getpc_b64 s[4:5]
    ${SETTLE}
    s_add_co_u32 s4, s4, lit({lo on - . + 4})
    s_add_co_ci_u32 s5, s5, 0
    ${SETTLE}
    s_setpc_b64 s[4:5]`),
  ) + "\non:";

for (const waveSize of [32, 64]) {
  const machine = { processor: "gfx1201", waveSize };
  const test = (name, body) => Deno.test(`gfx1201 wave${waveSize}: ${name}`, body);
  const good = (listing, options) => accepts(`${listing}\ns_endpgm`, { ...machine, ...options });
  const bad = (listing, pattern, options) => rejects(`${listing}\ns_endpgm`, pattern, { ...machine, ...options });
  const [bits, exec, saved] = waveSize === 32 ? ["b32", "exec_lo", "s10"] : ["b64", "exec", "s[10:11]"];

  test("a far jump needs its pair and SCC dead", () => {
    good(`s_cmp_eq_u32 s0, 1\n${farJump()}\ns_cmp_eq_u32 s0, 2\ns_cselect_b32 s1, 1, 2`);
    bad(`s_cmp_eq_u32 s0, 1\n${farJump()}\ns_cselect_b32 s1, 1, 2`, /^clobber.*changes scc, and s_cselect_b32/);
    bad(`s_nop 0\n${farJump()}\ns_mov_b32 s1, s5`, /^clobber.*changes s5/);
  });

  test("a far jump needs its pair and SCC idle, though nothing is replayed", () => {
    const busy = (listing, pattern) => hazardsAside.rejects(`${listing}\ns_endpgm`, pattern, machine);
    good(`global_load_b32 v1, v0, s[4:5]\ns_load_b32 s0, s[4:5], 0\n${farJump()}`);
    busy(`s_load_b64 s[4:5], s[0:1], 0\n${farJump()}`, /^busy-register.*s_wait_kmcnt/);
    bad(`v_mov_b32 v1, s4\n${farJump()}`, /^busy-register.*s_wait_alu/);
    busy(`s_barrier_signal_isfirst -1\n${farJump()}`, /^busy-register.*borrows scc/);
    good(`s_barrier_signal_isfirst -1\n> s_wait_kmcnt 0\n${farJump()}`);
  });

  test("a far jump needs both waits, its carry and its distance", () => {
    const changed = (from, to) => `s_nop 0\n${farJump((text) => text.replace(from, to))}`;
    bad(changed(/s_wait_alu.*\n([^]*)\. \+ 4/, "$1."), /^bad-route.*needs a wait/);
    bad(changed(/s_wait_alu.*(?=\s+s_setpc)/, ""), /^bad-route.*needs a wait/);
    bad(changed(/sa_sdst(?=.*\s+s_setpc)/, "va_vdst"), /^bad-route.*not a get-pc/);
    bad(changed("s_add_co_ci_u32", "s_add_co_u32"), /^bad-route.*not a get-pc/);
    bad(changed("s5, s5, 0", "s5, s5, -1"), /^wrong-target/);
    bad(changed(". + 4", ". + 8"), /^wrong-target/);
  });

  test("a compiled get-pc sequence must reach its data", () => {
    const load = (correction, low, high) =>
      `s_getpc_b64 s[2:3]
      ${correction}
      ${SETTLE}
      s_sext_i32_i16 s3, s3
      s_add_co_u32 s2, s2, ${low}
      ${SETTLE}
      s_add_co_ci_u32 s3, s3, ${high}
      ${SETTLE}
      s_load_b32 s0, s[2:3], 0`;
    const [low, high] = ["lit({lo data - . + 8})", "lit({hi data - . + 20})"];
    good(load("", low, high));
    bad(load("", `${low} => s_add_co_u32 s2, s2, lit({lo data - . + 4})`, high), /^stale-address/);
    bad(load("", "lit(64)", "0"), /^stale-address/);

    const { labels, oldLabels } = pair(`start:\n${load("", "lit(64)", "0")}\ns_endpgm`, machine);
    const back = (extra) => `s_sub_nc_u64 s[2:3], s[2:3], lit(${labels.start - oldLabels.start + extra})`;
    const corrected = (...code) => load(marked(">", code.join("\n")), "lit(0x1000)", "0");
    good(corrected(SETTLE, back(0), SETTLE));
    bad(corrected(SETTLE, back(4), SETTLE), /^stale-address/);
    bad(corrected(back(0), SETTLE), /^bad-route.*needs a wait/);
    bad(corrected(SETTLE, back(0)), /^bad-route.*needs a wait/);
  });

  test("the passes of gfx1250 have no rights, its errata are none, and MODE holds no banks", () => {
    good("ds_load_2addr_b32 v[2:3], v1 offset1:1\ns_clause 0\nglobal_load_b32 v1, v0, s[0:1]");
    bad(`${added("s_mov_b64 s[64:65], 0").replaceAll("+user", "+entry-prologue")}\ns_mov_b32 s0, s64`, /^clobber/);
    const afterModeWrite = (write) => `${write}\n${added("v_mov_b32 v9, 0")}\nv_mov_b32 v1, v8`;
    good(afterModeWrite("s_setreg_b32 hwreg(1, 0, 4), s0"));
    good(afterModeWrite("s_setreg_imm32_b32 hwreg(1, 0, 4), 0xff000"));
  });

  test("a clause that stays covers no added code", () => {
    const load = "global_load_b32 v1, v0, s[0:1]";
    bad(`s_clause 1\n${load}\n${added("s_mov_b32 s20, 1")}\n${load}`, /^broken-clause/);
  });

  test("a mask has as many registers as the wave needs", () => {
    const judge = (listing, pattern) => waveSize === 64 ? bad(listing, pattern) : good(listing);
    judge(`${added("s_mov_b32 vcc_hi, 0")}\nv_cndmask_b32 v1, v2, v3`, /^clobber.*vcc_hi/);
    judge(`${added("s_mov_b32 exec_hi, 0")}\nv_mov_b32 v1, 0`, /^clobber.*exec_hi/);
    // The later write misses the lanes that were damaged, which come back afterwards.
    const damage = added("v_mov_b32 v9, 0");
    const hides = `s_mov_b32 exec_hi, 0\nv_mov_b32 v9, 1\ns_mov_b32 exec_hi, -1\nv_mov_b32 v1, v9`;
    judge(`${damage}\n${hides}`, /^clobber.*v9/);
    const lowOn = `s_mov_b32 exec_lo, -1\nv_mov_b32 v9, 1\ns_mov_${bits} ${exec}, -1\nv_mov_b32 v1, v9`;
    judge(`${damage}\ns_mov_${bits} ${exec}, 1\n${lowOn}`, /^clobber.*v9/);
  });

  test("a site may save EXEC, and spill a VGPR in every lane", () => {
    const options = { changes: { scratchBytes: 4 } };
    const store = "scratch_store_b32 off, v9, off";
    const load = "scratch_load_b32 v9, off, off\ns_wait_loadcnt 0";
    const invert = "s_sub_nc_u64 exec, -1, exec";
    const everywhere = (code) => `${code}\n${invert}\n${code}\n${invert}`;
    const site = (save, restore) =>
      added(
        `${save}\ns_or_saveexec_${bits} ${saved}, -1\nv_mov_b32 v9, 0\ns_mov_${bits} ${exec}, ${saved}\n${restore}`,
      ) +
      "\nv_mov_b32 v1, v9";
    good(site(everywhere(store), everywhere(load)), options);
    bad(site(store, load), /^clobber.*v9/, options);
    bad(site(everywhere(store), load), /^clobber.*v9/, options);
    bad(site(everywhere(store), everywhere(load)), /^missing-resource/);
    const lowOnly = added(
      `${store}\ns_mov_b32 s12, exec_hi\ns_mov_b32 exec_hi, -1\nv_mov_b32 v9, 0\ns_mov_b32 exec_hi, s12\n${load}`,
    );
    if (waveSize === 64) bad(`${lowOnly}\nv_mov_b32 v1, v9`, /^clobber.*v9/, options);
  });

  test("lanes 1 and 33 are one only in wave32", () => {
    const listing = (lane) =>
      added(`v_writelane_b32 v20, s6, 1\ns_mov_b32 s6, 0\nv_readlane_b32 s6, v20, ${lane}\n${SETTLE}`) +
      "\ns_mov_b32 s0, s6";
    good(listing(1));
    waveSize === 32 ? good(listing(33)) : bad(listing(33), /^clobber.*s6/);
  });

  test("more VGPRs must leave room for the largest workgroup", () => {
    const WGP_MODE = 1 << 29;
    const grown = (vgprCount, mode) => ({
      kernel: { vgprCount: 8, maxWorkgroupSize: 1024, descriptor: { rsrc1: mode | waveSize / 32 - 1 } },
      changes: { vgprCount },
    });
    for (const [mode, most] of [[WGP_MODE, 192], [0, 96]]) {
      good("s_nop 0", grown(most, mode));
      bad("s_nop 0", /^bad-descriptor.*may not launch/, grown(most + 1, mode));
    }
    const dynamic = { kernel: { descriptor: { rsrc2: 1 << 6 } } };
    good(`${added("v_mov_b32 v15, 0")}\ns_nop 0`, dynamic);
    bad(`${added("v_mov_b32 v16, 0")}\ns_nop 0`, /^missing-resource.*dynamic VGPRs/, dynamic);
  });

  test("execution runs routes, and sees a wrong value in any lane", () => {
    const run = (listing) => {
      const { source, rewritten } = pair(`${listing}\nds_store_b32 v0, v1\ns_endpgm`, machine);
      return verifyByExecution(source, rewritten);
    };
    const replaced = (code) => `- v_mov_b32 v1, 2\n${added(code)}`;
    const right = run(`${replaced("v_add_nc_u32 v1, 1, 1")}\ns_nop 0\n${farJump()}`);
    assert.deepEqual([right.status, right.sites.executed, right.routes.executed], ["passed", 1, 1]);
    assert.match(describeNote(run(replaced("v_mov_b32 v1, 3")).failures[0]), /^site.*v1 is 0x3, not 0x2/);
    const lastLane = run(replaced(`v_mov_b32 v1, 2\nv_writelane_b32 v1, 3, ${waveSize - 1}`));
    assert.match(describeNote(lastLane.failures[0]), new RegExp(`lane ${waveSize - 1} of v1`));
    const lostScc = run(`s_cmp_eq_u32 s0, s0\n${farJump()}\ns_cselect_b32 s1, 1, 2\nv_mov_b32 v1, s1`);
    assert.match(describeNote(lostScc.failures[0]), /^route.*scc is/);
  });

  testWith("llvm-22")(`gfx1201 wave${waveSize}: as many waves fit in a SIMD as LLVM says`, () => {
    const counts = Array.from({ length: 64 }, (_, n) => 4 * n + 4);
    const kernel = (count) =>
      `define amdgpu_kernel void @k${count}() #0 { call void asm sideeffect "", "~{v${count - 1}}"()\n ret void }\n`;
    const { stdout } = llvm(
      "llc",
      ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx1201", `-mattr=+wavefrontsize${waveSize}`],
      `${counts.map(kernel).join("")}attributes #0 = { "amdgpu-flat-work-group-size"="1,${waveSize}" }`,
    );
    const rules = rulesFor(readCodeObject(pair("s_endpgm", machine).source));
    assert.deepEqual(
      counts.map((allocatedVgprs) => rules.wavesPerSimd({ allocatedVgprs })),
      [...stdout.matchAll(/; Occupancy: (\d+)/g)].map(([, waves]) => Number(waves)),
    );
  });
}
