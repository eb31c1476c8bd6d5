import assert from "node:assert/strict";
import { decodeObject } from "../../lib/analysis/decode.ts";
import { runKernel } from "../../lib/emulate/run.ts";
import { findHazards } from "../../lib/hazard/check.ts";
import { SpanKind } from "../../lib/object/address_map.ts";
import { provenanceOf } from "../../lib/object/provenance.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { DEFAULT_PASSES } from "../../lib/passes/list.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { resultOf } from "../support/crowded.ts";
import { randomFlow } from "../support/random_flow.ts";
import { CHOICES } from "../support/random_program.ts";

const PROGRAMS = Number(Deno.env.get("HOTSWAP_PROGRAMS") ?? 30);
const FIRST_SEED = Number(Deno.env.get("HOTSWAP_SEED") ?? 0);
const MACHINES = [
  { processor: "gfx1250", waveSize: 32 },
  { processor: "gfx1201", waveSize: 32 },
  { processor: "gfx1201", waveSize: 64 },
  { processor: "gfx942", waveSize: 64 },
  { processor: "gfx950", waveSize: 64 },
];

/** A crowded kernel may lack a register, and only set-pc has no way out then. */
function isExcused({ code, reason }, { farJump }, isCrowded) {
  if (code === "no-route") return farJump === "set-pc" && /no room nearby/.test(reason);
  return code === "no-scratch-sgpr" && (/its trampoline/.test(reason) ? farJump === "set-pc" : isCrowded);
}

/** Where a run breaks a rule, as the emulator sees it. */
function hazardsOf(bytes) {
  const launch = { kernel: "k", groups: 1, groupSize: 32, args: [new Uint32Array(128)] };
  return runKernel(readCodeObject(bytes), launch).hazards;
}

/** A pass that changes values may make two of the source's instructions run, which break a rule in the source too. */
function isInSource({ rule, address, first }, source, output) {
  const { map } = provenanceOf(readCodeObject(output));
  const sourceAddress = (at) => {
    const span = map.find(at);
    if (span < 0) return at;
    return map.kind(span) === SpanKind.Copy ? map.oldAddress(span) + at - map.newAddress(span) : -1;
  };
  return findHazards(decodeObject(readCodeObject(source)), { rules: [rule] }).some((finding) =>
    finding.address === sourceAddress(address) && finding.cause?.address === sourceAddress(first.address)
  );
}

for (const machine of MACHINES) {
  const { processor, waveSize } = machine;
  Deno.test(`random branches on ${processor} in waves of ${waveSize} do what they do when assembled`, async () => {
    const seen = {};
    const count = (key) => seen[key] = (seen[key] ?? 0) + 1;
    for (let seed = FIRST_SEED; seed < FIRST_SEED + PROGRAMS; seed++) {
      const choices = CHOICES[seed % CHOICES.length];
      const { source, pass, assembled, isCrowded } = randomFlow(seed, machine);
      try {
        const plan = uniformPlan([pass, ...DEFAULT_PASSES], choices);
        const { bytes, sites, refusals } = await rewriteObject(source, plan);
        if (bytes === undefined) {
          assert.deepEqual(refusals.filter((refusal) => !isExcused(refusal, choices, isCrowded)), []);
          count("refused");
          continue;
        }
        const expected = resultOf(assembled, "b0");
        assert.deepEqual(resultOf(bytes, processor === "gfx1250" ? "a0" : undefined), expected);
        const inherited = hazardsOf(source).map(({ rule }) => rule);
        const fresh = hazardsOf(bytes).filter(({ rule }) => !inherited.includes(rule));
        assert.deepEqual(fresh.filter((hazard) => !isInSource(hazard, source, bytes)), []);
        count("rewritten");
        if (resultOf(source, "b0").some((word, n) => word !== expected[n])) count("changed");
        for (const { placement, borrowed } of sites) {
          count(placement);
          for (const { source, use } of borrowed) if (use === "scratch") count(source);
        }
      } catch (cause) {
        throw new Error(`Seed ${seed} under ${JSON.stringify(choices)}`, { cause });
      }
    }
    if (Deno.env.has("HOTSWAP_PROGRAMS")) console.log(seen);
    assert.ok(seen.rewritten > PROGRAMS / 2, "most are rewritten");
    for (const key of ["changed", "in-place", "relocated", "near-pool", "set-pc", "islands"]) {
      assert.ok(seen[key] > 0, key);
    }
  });
}
