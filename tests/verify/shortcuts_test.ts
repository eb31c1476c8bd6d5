import assert from "node:assert/strict";
import { assemble } from "../../lib/isa/assemble.ts";
import { EncodingTable } from "../../lib/isa/encodings.ts";
import { isaFor } from "../../lib/isa/processors.ts";
import { timingsFor } from "../../lib/isa/rules/tables.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { Random } from "../../lib/support/random.ts";
import { correspond } from "../../lib/verify/correspond.ts";
import { rulesFor } from "../../lib/verify/families.ts";
import { Cases } from "../../lib/verify/hazards/cases.ts";
import { isAddedMaker } from "../../lib/verify/hazards/in_flight.ts";
import { markersIn } from "../../lib/verify/hazards/markers.ts";
import { Stretches } from "../../lib/verify/hazards/stretches.ts";
import { Survey } from "../../lib/verify/hazards/survey.ts";
import { findShortfalls } from "../../lib/verify/hazards/walk.ts";
import { Wave } from "../../lib/verify/hazards/wave.ts";
import { passRules } from "../../lib/verify/passes.ts";
import { Mark, NOT_SOURCES } from "../../lib/verify/program/listing.ts";
import { instructionsOf } from "../../lib/verify/program/regions.ts";
import { FUZZ_SEED, fuzzRounds } from "../support/seed.ts";
import { accepts, pair, rejects, violationsOf } from "./pairs.ts";
import { randomListing } from "./random_listings.ts";

function* randomGraphs(rounds) {
  const random = Random.of(FUZZ_SEED);
  for (const _ of fuzzRounds(rounds)) {
    const { listing, machine } = randomListing((limit) => random.below(limit));
    const { source, rewritten } = pair(listing, machine);
    const old = readCodeObject(source);
    yield { text: listing, graph: correspond(rulesFor(old), old, readCodeObject(rewritten)).graph };
  }
}

const allOf = (graph) => [...instructionsOf(graph, graph.facts.keys())];

/** It runs every instruction, and excuses nothing. */
class ThoroughWave extends Wave {
  constructor(timings) {
    const rules = timings.table.rules.filter(({ certainty }) => certainty !== "addresses");
    super(timings, new Set(rules.flatMap(({ cases }) => cases)), new Set());
  }

  isChangedBy() {
    return true;
  }
}

Deno.test("the cases and the instructions that the hazard check leaves out hide no shortfall of added code", () => {
  const thoroughWaves = new Map();
  const counts = { short: 0, unwalked: 0 };
  for (const { text, graph } of randomGraphs(400)) {
    const { listing } = graph;
    const timings = timingsFor(listing.isa);
    const survey = new Survey(graph, timings, listing.pieces.passes.map((name) => passRules(name)));
    const shortfallsWith = (wave) =>
      findShortfalls(survey, new Stretches(graph), wave, "new")
        .filter(({ check }) => check.rule.certainty !== "addresses")
        .filter(({ at, maker }) => listing.marks[at] & NOT_SOURCES || isAddedMaker(maker))
        .map(({ at, check, missing }) => `${at} ${check.rule.name} ${missing}`).sort();
    const { wanted, excused } = new Cases(survey, false);
    const found = shortfallsWith(new Wave(timings, new Set(wanted), excused));
    for (const at of allOf(graph)) survey.timingAt(at);
    if (!thoroughWaves.has(timings)) thoroughWaves.set(timings, new ThoroughWave(timings));
    assert.deepEqual(found, shortfallsWith(thoroughWaves.get(timings)), text);
    if (found.length > 0) counts.short++;
    if (wanted.length === 0 && graph.added.length > 0) counts.unwalked++;
  }
  assert.ok(counts.short > 60 && counts.unwalked > 5, JSON.stringify(counts));
});

Deno.test("a graph's samples show every instruction that is copied, and every one that is added", () => {
  for (const { text, graph } of randomGraphs(100)) {
    const { marks, code: { words } } = graph.listing;
    const distinct = (positions) =>
      new Set(positions.map((at) => `${words.subarray(at, at + (marks[at] & Mark.Length))}`));
    assert.deepEqual(distinct(graph.copied), distinct(allOf(graph).filter((at) => !(marks[at] & NOT_SOURCES))), text);
    assert.deepEqual(distinct(graph.added), distinct(allOf(graph).filter((at) => marks[at] & NOT_SOURCES)), text);
  }
});

for (const processor of ["gfx1250", "gfx1201", "gfx90a", "gfx950"]) {
  Deno.test(`${processor}: no instruction marks a track that its opcode is said never to mark`, () => {
    const isa = isaFor(processor);
    const [table, timings, random] = [new EncodingTable(isa), timingsFor(isa), Random.of(FUZZ_SEED)];
    let marked = 0;
    for (let id = 1; id < isa.opcodeCount; id++) {
      for (let round = 0; round < 6; round++) {
        const words = new Uint32Array(8);
        words.set(isa.opcode(id).template);
        for (let flips = 3 * round; flips > 0; flips--) words[random.below(2)] ^= 1 << random.below(32);
        const found = table.ids[table.find(words, 0, words.length)];
        for (const { track } of found ? timings.of(isa.opcode(found), words, 0).marks : []) {
          assert.ok(markersIn(isa)(track).mayInclude(found), `${isa.name(found)}: ${track.name}`);
          marked++;
        }
      }
    }
    assert.ok(marked > 1000);
    assert.ok(timings.tracks.some((track) => !markersIn(isa)(track).mayInclude(isa.id("s_nop"))));
  });
}

Deno.test("the engine cannot teach the verifier a wrong timing for an encoding", () => {
  const isa = isaFor("gfx1250");
  const [table, timings] = [new EncodingTable(isa), timingsFor(isa)];
  const [weak, strong] = ["s_wait_loadcnt 5", "s_wait_loadcnt 0"].map((text) => assemble(isa, text));
  const encoding = table.find(weak, 0, weak.length);
  assert.throws(() => timings.idsFor(table).of(encoding, strong, 0), /words of another encoding/);
  const { waits } = timings.all[timings.idsFor(table).of(encoding, weak, 0)];
  assert.deepEqual(new Set(waits.map(({ count }) => count)), new Set([5]));
});

Deno.test("a gap counts as kept only if it is at every instruction that needs it, and on every way there", () => {
  const write = "s_setreg_imm32_b32 hwreg(1, 25, 1), 1";
  const nops = "v_nop\nv_nop";
  const rulesBroken = (listing) =>
    violationsOf(`${nops}\n+user s_nop 0\n${listing}\ns_endpgm`, { mayRemain: () => true }).map(({ rule }) => rule);
  assert.deepEqual(rulesBroken(`${nops}\n${write}`), []);
  for (
    const listing of [
      `v_nop\n${write}`,
      `${nops}\n${write}\n${nops}\n+user s_nop 0\nv_nop\n${write}`,
      `s_cbranch_scc0 on\n${nops}\non:\n- s_nop 0\n+user ${write}`,
    ]
  ) assert.ok(rulesBroken(listing).includes("mode-write"), listing);
});

const CDNA = { processor: "gfx942", waveSize: 64, kernel: { sgprCount: 32, vgprCount: 32, accumOffset: 16 } };

Deno.test("a gap is not kept by the code before a call, since the callee runs after that", () => {
  const listing = (wait) =>
    `s_nop 7\ns_call_b64 s[30:31], f\ns_getreg_b32 s4, hwreg(1)\ns_endpgm\n.function f\ns_waitcnt 0\ns_nop 7
    +user s_setreg_imm32_b32 hwreg(1, 0, 2), 1\n${wait}\ns_setpc_b64 s[30:31]`;
  accepts(listing("s_nop 0"), { ...CDNA, declares: ["mode"] });
  rejects(listing(""), /^hazard.*setreg-gap/, { ...CDNA, declares: ["mode"] });
});

Deno.test("an index may reach an AGPR, though no VGPR that is named lies among them", () => {
  const listing = (read) => `+user v_accvgpr_write_b32 a3, 0\nv_accvgpr_write_b32 a4, 0\n${read}\ns_endpgm`;
  accepts(listing("v_mov_b32 v0, v1"), CDNA);
  const indexed = "s_set_gpr_idx_on s0, gpr_idx(SRC0)\nv_mov_b32 v0, v1\ns_set_gpr_idx_off";
  rejects(listing(indexed), /^clobber.*changes v19/, CDNA);
});
