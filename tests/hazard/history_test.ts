/** All analyses share one scoreboard, and none may depend on those before it. */

import assert from "node:assert/strict";
import { decodeObject } from "../../lib/analysis/decode.ts";
import { HazardAnalysis } from "../../lib/hazard/analysis.ts";
import { findHazards } from "../../lib/hazard/check.ts";
import { Row, State } from "../../lib/hazard/marks.ts";
import { States } from "../../lib/hazard/states.ts";
import { timingsFor } from "../../lib/isa/rules/tables.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { Random } from "../../lib/support/random.ts";
import { buildProgram } from "../support/program.ts";
import { randomTuples } from "./random_tuples.ts";

const decode = (text, machine) => decodeObject(readCodeObject(buildProgram(text, { vgprCount: 256 }, machine)));

Deno.test("findings do not depend on what was analysed before, or on whether that was cut short", () => {
  const random = new Random(1);
  const programs = Array.from({ length: 60 }, () => randomTuples((limit) => random.below(limit)))
    .map(({ text, machine }) => decode(text, machine));
  const expected = programs.map((decoded) => findHazards(decoded, { all: true }));
  let failures = 0;
  for (let n = programs.length - 1; n >= 0; n--) {
    const { program } = random.pick(programs);
    const timings = timingsFor(program.isa);
    let left = random.below(8);
    const wants = () => left-- > 0 || assert.fail("cut short");
    try {
      new HazardAnalysis(program, { timings, rules: timings.table.rules, wants });
    } catch (error) {
      assert.equal(error.message, "cut short");
      failures++;
    }
    assert.deepEqual(findHazards(programs[n], { all: true }), expected[n]);
  }
  assert.ok(failures > 30 && expected.flat().length > 600, `${failures} ${expected.flat().length}`);
});

Deno.test("a rule about every register names the lowest of those that are equally bad", () => {
  for (const registers of [["s8", "s4"], ["s4", "s8"]]) {
    const loads = registers.map((register) => `s_load_b32 ${register}, s[0:1], 0`);
    const findings = findHazards(decode([...loads, "s_movrels_b32 s2, s3", "s_endpgm"].join("\n")), { all: true });
    assert.deepEqual(findings.filter(({ rule }) => rule === "indexed-result").map(({ register }) => register), ["s4"]);
  }
});

Deno.test("running out of memory where paths meet loses no mark of a later analysis", () => {
  const marksOn = (...cells) => {
    const state = new State();
    for (const cell of cells) state.add(cell, cell + 1, 3, 0, 0, 0);
    return state;
  };
  const statesWith = (cell) => {
    const states = new States(1, { tracks: [{}] });
    states.join(0, marksOn(cell));
    return states;
  };
  const noMemory = () => {
    throw new RangeError("Array buffer allocation failed");
  };
  const failing = [
    (states) => states.join(0, { rows: new Proxy({}, { get: noMemory }), end: Row.Length }),
    (states) => states.narrowToCall(0, Object.assign(marksOn(1), { add: noMemory })),
  ];
  for (const fail of failing) {
    assert.throws(() => fail(statesWith(5)), RangeError);
    const later = statesWith(9);
    assert.ok(later.join(0, marksOn(5)));
    assert.equal(later.rows[later.rowOf(0, 5) + Row.Remaining], 3);
  }
});
