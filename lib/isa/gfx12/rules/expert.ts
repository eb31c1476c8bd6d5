/**
 * Expert scheduling: while SCHED_MODE is 2, the hardware does not order VALU and memory instructions that share a VGPR.
 *
 * @module
 */

import { type CountedTrack, type Counter, waitingFor } from "../../rules/counters.ts";
import { bitWritten } from "../../rules/hardware_registers.ts";
import { vectors, vectorsRead, vectorsWritten } from "../../rules/places.ts";
import type { Case, Places, Rule, Subject, Track } from "../../rules/types.ts";
import { Trait } from "../../types.ts";
import { LDS, UNFINISHED_SOURCES } from "./counters.ts";
import {
  type AluCounter,
  aluWait,
  aluWaitText,
  either,
  HardwareRegister,
  isValu,
  isVectorAccess,
} from "./instructions.ts";

const EXPERT_BIT = 1;
const expertBit = (it: Subject): ReturnType<typeof bitWritten> =>
  bitWritten(it, HardwareRegister.SchedulingMode, EXPERT_BIT);

const EXPERT_MODE: Track = {
  name: "expert scheduling",
  clock: { name: "SCHED_MODE", waits: (it) => expertBit(it) === 0 ? 0 : undefined },
  kind: "wave",
  marks: (it) => Boolean(expertBit(it)),
};

function dependencies(counter: AluCounter, capacity: number, ticks: (it: Subject) => number | boolean): Counter {
  return {
    name: counter,
    capacity,
    ticks,
    waits: (it) => aluWait(it, counter),
    // LLVM waits for nothing when it changes the mode around a call.
    mayDrain: (it) => expertBit(it) !== undefined,
    mend: (missing) => aluWaitText(counter, Math.max(0, capacity - missing)),
  };
}

const MOST_VALUS = 15;
const LONGEST_MATRIX_GAP = 8;
const SIDE_PIPELINES: readonly string[] = ["transcendental", "matrix"];
const PIPELINES = ["plain", "transcendental", "matrix", "double"] as const;

/** VALUs finish in order only within a pipeline. */
function pipelineOf(it: Subject, hasSidePipelines: boolean): typeof PIPELINES[number] | undefined {
  if (!isValu(it)) return undefined;
  if (hasSidePipelines && (it.is(Trait.Matrix) ? !it.name.endsWith("x4_f32") : it.name.startsWith("v_dot"))) {
    return "matrix";
  }
  return it.is(Trait.Transcendental) ? "transcendental" : /_f64\b|_f64_/.test(it.name) ? "double" : "plain";
}

const touchesMemory = (it: Subject): boolean => it.is(Trait.Vmem | Trait.Lds);
const isPrefetch = (it: Subject): boolean => it.is(Trait.Vmem) && it.name.includes("_prefetch_");

function sources(name: string, isOfKind: (it: Subject) => boolean): CountedTrack {
  return {
    name,
    clock: dependencies("vm_vsrc", 7, isOfKind),
    kind: "registers",
    marks: (it) => isOfKind(it) && vectorsRead,
  };
}

export function expertRules(hasSidePipelines: boolean): Rule[] {
  const isOn = (it: Subject, name: string): boolean => pipelineOf(it, hasSidePipelines) === name;
  const clocks = PIPELINES.map((name) =>
    // The prefix of a scaled WMMA counts too.
    dependencies("va_vdst", MOST_VALUS, (it) => isOn(it, name) && (it.opcode.format === "VOP3PX2" ? 2 : 1))
  );
  // A plain VALU that comes late enough may use the registers of a WMMA or a transcendental, so is done after it.
  const overtaken: Track = {
    name: "operands in side pipelines, by plain VALUs",
    clock: clocks[PIPELINES.indexOf("plain")],
    kind: "registers",
    marks: (it) => SIDE_PIPELINES.some((name) => isOn(it, name)) && vectors,
    length: MOST_VALUS + LONGEST_MATRIX_GAP + 1,
  };
  const pipelines = PIPELINES.map((name, n) => {
    const track = (what: string, places: typeof vectors): CountedTrack => ({
      name: `${what} of ${name} VALUs`,
      clock: clocks[n],
      kind: "registers",
      marks: (it) => isOn(it, name) && places,
      companions: SIDE_PIPELINES.includes(name) && hasSidePipelines ? [overtaken] : undefined,
    });
    return { name, results: track("results", vectorsWritten), sources: track("sources", vectorsRead) };
  });
  const isBuffer = (it: Subject): boolean => it.opcode.format === "VBUFFER";
  const inLds = sources("sources of LDS instructions", (it) => it.is(Trait.Lds) && it.name !== "ds_nop");
  // An LDS instruction that has completed has read its sources.
  const ldsClock = { ...inLds.clock, waits: (it: Subject) => either(aluWait(it, "vm_vsrc"), LDS.waits!(it)) };
  const inBuffers = sources("sources of buffer instructions", (it) => isVectorAccess(it) && isBuffer(it));
  const isFlatEncoded = (it: Subject): boolean => isVectorAccess(it) && !isBuffer(it);
  const inPrefetches: CountedTrack = {
    ...sources("sources of prefetches", isPrefetch),
    clock: dependencies("vm_vsrc", 7, (it) => isFlatEncoded(it) || isPrefetch(it)),
  };
  const inFlat = {
    ...sources("sources of flat, global and scratch instructions", isFlatEncoded),
    clock: inPrefetches.clock,
  };
  const inMemory = [inBuffers, inFlat].map((track) => ({ ...track, companions: UNFINISHED_SOURCES }));
  const inExpertMode = (track: CountedTrack, second: Case["second"]): Case =>
    waitingFor(track, { second, also: [EXPERT_MODE] });
  const loadsInto = (it: Subject): Places => touchesMemory(it) && vectorsWritten;
  const [matrix] = pipelines.filter(({ name }) => name === "matrix");
  return [
    {
      name: "expert-valu-result",
      summary: "accesses memory with a VGPR that a VALU has yet to write, under expert scheduling",
      source: "llvm/llvm-project#170319",
      certainty: "certain",
      cases: pipelines.map(({ results }) =>
        inExpertMode(results, (it) => touchesMemory(it) && !isPrefetch(it) && vectors)
      ),
    },
    {
      name: "expert-valu-source",
      summary: "loads into a VGPR that a VALU has yet to read, under expert scheduling",
      source: "llvm/llvm-project#201619, which LLVM 22 lacks",
      certainty: "certain",
      cases: pipelines.filter((each) => each !== matrix).map(({ sources }) => inExpertMode(sources, loadsInto)),
    },
    {
      name: "expert-memory-source",
      summary: "overwrites a VGPR that a memory instruction has yet to read, under expert scheduling",
      source: "llvm/llvm-project#170319, and #203292 for asynchronous copies",
      certainty: "certain",
      cases: [{ ...inLds, clock: ldsClock }, ...inMemory].map((track) => inExpertMode(track, () => vectorsWritten)),
    },
    ...hasSidePipelines
      ? [{
        name: "expert-wmma-source",
        summary: "loads into a VGPR that a WMMA or a dot product has yet to read, under expert scheduling",
        source: "llvm/llvm-project#201619, which LLVM 22 lacks; shipped kernels do not wait",
        certainty: "disputed",
        cases: [inExpertMode(matrix.sources, loadsInto)],
      }, {
        name: "expert-prefetch",
        summary: "prefetches through a VGPR before it is written, or overwrites one too soon, under expert scheduling",
        source: "llvm/llvm-project#170319; shipped kernels do not wait",
        certainty: "disputed",
        cases: [
          ...pipelines.map(({ results }) => inExpertMode(results, (it) => isPrefetch(it) && vectors)),
          inExpertMode(inPrefetches, () => vectorsWritten),
        ],
      }] as const
      : [],
  ];
}
