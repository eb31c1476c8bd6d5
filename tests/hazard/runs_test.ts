/** One mark for a run of registers must come to the same as a mark for each. */

import assert from "node:assert/strict";
import { decodeObject } from "../../lib/analysis/decode.ts";
import { HazardAnalysis } from "../../lib/hazard/analysis.ts";
import { BlockWalk } from "../../lib/hazard/block_walk.ts";
import { findHazards, isError } from "../../lib/hazard/check.ts";
import { Row } from "../../lib/hazard/marks.ts";
import { stepsFor, timed } from "../../lib/hazard/timed.ts";
import { timingsFor } from "../../lib/isa/rules/tables.ts";
import { Timings } from "../../lib/isa/rules/timing.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { Random } from "../../lib/support/random.ts";
import { assembleProgram } from "../support/program.ts";
import { randomTuples } from "./random_tuples.ts";

const decode = (text, machine) =>
  decodeObject(readCodeObject(assembleProgram(text, { vgprCount: 256 }, machine).bytes));

/** The shortfalls, and cell by cell the marks that enter each block. */
function analyse({ program, calls }, timings, wants) {
  const { run } = BlockWalk.prototype;
  const marks = [];
  BlockWalk.prototype.run = function (block, entering) {
    const { rows, starts, ends } = entering;
    for (let row = starts[block]; row < ends[block]; row += Row.Length) {
      const mark = rows.subarray(row + Row.Remaining, row + Row.Length).join();
      for (let cell = rows[row + Row.Cell]; cell < rows[row + Row.End]; cell++) marks.push(`${block} ${cell} ${mark}`);
    }
    return run.call(this, block, entering);
  };
  try {
    const request = { timings, rules: timings.table.rules, calls, wants, lists: () => true };
    const shortfalls = new HazardAnalysis(program, request).shortfalls.map((each) =>
      [each.index, each.check.rule.name, each.missing, each.cell, each.producer, each.notes].join(" ")
    );
    return { shortfalls, marks: marks.sort().join("\n") };
  } finally {
    BlockWalk.prototype.run = run;
  }
}

Deno.test("marks on runs fall short just where marks on single registers do", () => {
  const random = new Random(0);
  const twins = new Map();
  let count = 0;
  for (let round = 0; round < 400; round++) {
    const { text, machine } = randomTuples((limit) => random.below(limit));
    const decoded = decode(text, machine);
    const timings = timingsFor(decoded.program.isa);
    const twin = twins.get(timings) ?? twins.set(timings, new Timings(timings.table)).get(timings);
    const steps = stepsFor(twin, twin.table.rules, timed(decoded.program)(twin), text.includes("s_call"));
    // A track that is not plain marks one register at a time.
    for (const track of steps.tracks) track.isPlain &&= track.bit === 0;
    // Without mends, marks last longer.
    const wants = round % 4 === 0 ? isError : () => false;
    const found = analyse(decoded, timings, wants);
    assert.deepEqual(found, analyse(decoded, twin, wants), text);
    count += found.shortfalls.length;
  }
  assert.ok(count > 4000, `only ${count} shortfalls`);
});

Deno.test("instructions that differ only in a literal are each quoted as they are", () => {
  const uses = ["0x1234", "0x5678", "0x1234"].map((literal) => `v_add_nc_u32_e32 v2, ${literal}, v1`);
  const text = [...uses.flatMap((use) => ["global_load_b32 v1, v0, s[0:1]", use]), "s_endpgm"].join("\n");
  assert.deepEqual(findHazards(decode(text)).map(({ instruction }) => instruction), uses);
});
