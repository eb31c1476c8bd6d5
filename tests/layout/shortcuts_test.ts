/** Layout's shortcuts, each against the plain way to the same answer. */

import assert from "node:assert/strict";
import { decodeObject } from "../../lib/analysis/decode.ts";
import { OUTSTANDING_WORDS, outstandingUses, stepOutstanding } from "../../lib/analysis/outstanding.ts";
import { NO_RUN, TakenSgprs } from "../../lib/layout/free_sgprs.ts";
import { Mobility } from "../../lib/layout/mobility.ts";
import { MovedCode } from "../../lib/layout/moved_code.ts";
import { Windows } from "../../lib/layout/windows.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { mix, Random } from "../../lib/support/random.ts";
import { rewritten } from "../passes/harness.ts";
import { buildProgram } from "../support/program.ts";

const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));
const decoded = (lines) => decodeObject(readCodeObject(buildProgram(`${lines.join("\n")}\ns_endpgm`)));

Deno.test("TakenSgprs finds the runs that trying every register does", () => {
  const random = Random.of(1);
  for (let round = 0; round < 2000; round++) {
    const set = random.ints(4).map((bits) => times(round % 4, () => random.word()).reduce((a, b) => a & b, bits));
    const [count, start, end] = [random.pick([1, 2, 3, 4, 8, 16]), random.below(107), random.pick([102, 106])];
    const runs = times(end - count + 1, (first) => first).filter((first) =>
      first % (count > 2 ? 4 : count) === 0 &&
      times(count, (n) => set[first + n >> 5] >> first + n & 1).every((bit) => !bit)
    );
    const taken = new TakenSgprs().add(set);
    assert.equal(taken.lowest(count, start, end), runs.find((first) => first >= start) ?? NO_RUN);
    assert.equal(taken.highest(count, end), runs.at(-1) ?? NO_RUN);
  }
});

/** From the top down, cut where a window has 1 KiB. The first of the longest wins. */
function longestPlainly(windows, program, isFree, low, high) {
  let best;
  for (let index = program.at.findLastIndex((_, n) => program.addressOf(n) <= high); index >= 0;) {
    if (program.addressOf(index) < low || (best && windows.bytes(best) >= 1024)) break;
    let window = windows.around({ first: index, end: index + 1, block: program.blockOf(index) });
    if (times(window.end - window.first, (n) => window.first + n).every(isFree)) {
      for (let wider; windows.bytes(window) < 1024; window = wider) {
        if ((wider = windows.widenedBackwards(window)) === undefined || windows.start(wider) < low) break;
      }
      if (best === undefined || windows.bytes(window) > windows.bytes(best)) best = window;
    }
    index = window.first - 1;
  }
  return best;
}

Deno.test("Windows.longestBetween() finds what a plain search does, as windows are taken", () => {
  for (let seed = 0; seed < 8; seed++) {
    const random = Random.of(seed);
    const line = () =>
      random.below(150) === 0 ? "s_cbranch_scc0 0" : random.pick(["s_nop 0", "v_fma_f32 v1, v2, v3, v4"]);
    const source = decoded(times(2000, line));
    const { program } = source;
    const mustFollow = (index) =>
      index < program.length && !program.blockStarts.includes(index) && mix(index + seed) % 3 <= seed % 2;
    const moved = new MovedCode(source, program, []);
    const windows = new Windows(source, program, moved, new Mobility(source, program), mustFollow);
    const isFree = (index) => !windows.isTaken(index) && program.isa.flow[program.ids[index]] === 0;
    for (let round = 0; round < 150; round++) {
      const low = program.addressOf(0) + 4 * random.below(3000);
      const high = low + 4 * random.below(1200);
      const expected = longestPlainly(windows, program, isFree, low, high);
      const found = windows.longestBetween(low, high, 4);
      assert.deepEqual([found?.first, found?.end], [expected?.first, expected?.end]);
      const index = random.below(program.length);
      if (found !== undefined && round % 8 === 0) windows.take(found);
      else if (round % 3 === 0) windows.take({ first: index, end: index + 1 });
    }
  }
});

Deno.test("outstandingUses() gives what stepping through every instruction does", () => {
  const random = Random.of(2);
  const lines = [
    "v_mov_b32 v0, s4",
    "v_mov_b32 v0, v1",
    "s_wait_alu 0",
    "s_wait_idle",
    "s_wait_kmcnt 0",
    "s_mov_b32 s1, 0",
  ]
    .concat("s_load_b32 s6, s[0:1], 0", "global_load_b32 v0, v1, s[2:3]", "s_wait_xcnt 0", "v_mov_b32 v0, s4");
  const { program, program: { target, table, encodings } } = decoded(times(600, () => random.pick(lines)));
  const state = new Int32Array(OUTSTANDING_WORDS);
  for (let index = 0; index < program.length; index++) {
    if (index % 7 === 0) assert.deepEqual(outstandingUses(program).before(index), state);
    stepOutstanding(target, table, encodings[index], program.wordOf(index), state);
  }
});

Deno.test("a VGPR is not taken for unnamed when its encoding was seen in another bank", async () => {
  const inBank = (bank) => `s_set_vgpr_msb ${0x55 * bank}\nv_mov_b64 v[0:1], 0`;
  const site = "v_cvt_f32_fp8 v2, v2 clamp";
  const { sites } = await rewritten(buildProgram(`${inBank(0)}\n${inBank(1)}\n${site}\ns_endpgm`, { vgprCount: 512 }));
  assert.equal(
    sites.flatMap(({ borrowed }) => borrowed).find(({ registers }) => registers[0] === "v").registers,
    "v[260:261]",
  );
});
