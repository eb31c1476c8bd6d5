/**
 * Expert scheduling: while SCHED_MODE is 2, the hardware does not order VALU and memory instructions that share a VGPR.
 *
 * @module
 */

import { type CountedTrack, type Counter, waitingFor } from "../../rules/counters.ts";
import { bitWritten } from "../../rules/hardware_registers.ts";
import { vectors, vectorsRead, vectorsWritten } from "../../rules/places.ts";
import type { Rule, Subject, Track } from "../../rules/types.ts";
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

function sources(name: string, isOfKind: (it: Subject) => boolean): CountedTrack {
  return {
    name,
    clock: dependencies("vm_vsrc", 7, isOfKind),
    kind: "registers",
    marks: (it) => isOfKind(it) && vectorsRead,
  };
}

export function expertRules(hasSidePipelines: boolean): Rule[] {
  const pipelines = PIPELINES.map((name) => {
    const isOn = (it: Subject): boolean => pipelineOf(it, hasSidePipelines) === name;
    // The prefix of a scaled WMMA counts too.
    const clock = dependencies("va_vdst", 15, (it) => isOn(it) && (it.opcode.format === "VOP3PX2" ? 2 : 1));
    const track = (what: string, places: typeof vectors): CountedTrack => ({
      name: `${what} of ${name} VALUs`,
      clock,
      kind: "registers",
      marks: (it) => isOn(it) && places,
    });
    return { results: track("results", vectorsWritten), sources: track("sources", vectorsRead) };
  });
  const isBuffer = (it: Subject): boolean => it.opcode.format === "VBUFFER";
  const inLds = sources("sources of LDS instructions", (it) => it.is(Trait.Lds) && it.name !== "ds_nop");
  // An LDS instruction that has completed has read its sources.
  const ldsClock = { ...inLds.clock, waits: (it: Subject) => either(aluWait(it, "vm_vsrc"), LDS.waits!(it)) };
  const inMemory = [
    sources("sources of buffer instructions", (it) => isVectorAccess(it) && isBuffer(it)),
    sources("sources of flat, global and scratch instructions", (it) => isVectorAccess(it) && !isBuffer(it)),
  ];
  return [
    {
      name: "expert-valu-result",
      summary: "accesses memory with a VGPR that a VALU has yet to write, under expert scheduling",
      source: "llvm/llvm-project#170319",
      certainty: "certain",
      cases: pipelines.map(({ results }) =>
        waitingFor(results, { second: (it) => touchesMemory(it) && vectors, also: [EXPERT_MODE] })
      ),
    },
    {
      name: "expert-valu-source",
      summary: "loads into a VGPR that a VALU has yet to read, under expert scheduling",
      source: "llvm/llvm-project#201619, which LLVM 22 lacks",
      certainty: "certain",
      cases: pipelines.map(({ sources }) =>
        waitingFor(sources, { second: (it) => touchesMemory(it) && vectorsWritten, also: [EXPERT_MODE] })
      ),
    },
    {
      name: "expert-memory-source",
      summary: "overwrites a VGPR that a memory instruction has yet to read, under expert scheduling",
      source: "llvm/llvm-project#170319, and #203292 for asynchronous copies",
      certainty: "certain",
      cases: [
        waitingFor({ ...inLds, clock: ldsClock }, { second: () => vectorsWritten, also: [EXPERT_MODE] }),
        ...inMemory.map((track) =>
          waitingFor({ ...track, companions: UNFINISHED_SOURCES }, {
            second: () => vectorsWritten,
            also: [EXPERT_MODE],
          })
        ),
      ],
    },
  ];
}
