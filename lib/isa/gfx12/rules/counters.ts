/**
 * GFX12's memory counters, and the rules for the registers that loads write.
 *
 * @module
 */

import { EXEC_LO, SCC, SRC_SCC } from "../../registers.ts";
import { Role } from "../../roles.ts";
import { type CountedTrack, type Counter, resultAtReturn, results, waitingFor } from "../../rules/counters.ts";
import { named, read, readsSource, scalars, scalarsWritten, vectors, vectorsWritten } from "../../rules/places.ts";
import type { Demand, Rule, Subject, Track, Use } from "../../rules/types.ts";
import { Trait } from "../../types.ts";
import {
  counterWait,
  dataHalf,
  GUIDES,
  Half,
  isAsyncArrival,
  isAsyncLoad,
  isAsyncStore,
  isVectorAccess,
  isVectorLoad,
  isVectorStore,
  usesLds,
  WAIT_INSERTER,
} from "./instructions.ts";

const CAPACITY = 63;

export function inOrder(counter: string, counts: (it: Subject) => boolean): Counter {
  return {
    name: counter,
    capacity: CAPACITY,
    ticks: counts,
    waits: (it) => counterWait(it, counter),
    mend: (missing) => `s_wait_${counter} ${Math.max(0, CAPACITY - missing)}`,
  };
}

export const LOADS: Counter = inOrder("loadcnt", (it) => isVectorLoad(it) || it.name === "global_inv");
export const STORES: Counter = inOrder("storecnt", (it) => isVectorStore(it) || it.name.startsWith("global_wb"));
/** A flat instruction counts here too, and its part in LDS keeps its place among the others. */
export const LDS: Counter = inOrder("dscnt", usesLds);
export const ASYNC_LOADS: Counter = inOrder("asynccnt", (it) => isAsyncLoad(it) || isAsyncArrival(it));
export const ASYNC_STORES: Counter = inOrder("asynccnt", isAsyncStore);
export const TENSORS: Counter = inOrder("tensorcnt", (it) => it.is(Trait.Tensor));

export const SCALAR_LOADS: Counter = {
  name: "kmcnt",
  waits: (it) => counterWait(it, "kmcnt"),
  mend: () => "s_wait_kmcnt 0",
};

/** Messages return in order among themselves. */
const MESSAGES: Counter = {
  ...inOrder("kmcnt", ({ name }) => name.startsWith("s_sendmsg")),
  capacity: 31,
  mend: (missing) => `s_wait_kmcnt ${31 - missing}`,
};

/** The barrier cannot complete before it has answered the signal. */
const BARRIER_ANSWERS: Counter = {
  ...SCALAR_LOADS,

  mayDrain: ({ role }) => role === Role.BarrierWait,
};

const LOAD_RESULTS = { ...results("load results", LOADS, (it) => isVectorLoad(it) && vectorsWritten), tag: dataHalf };
const LDS_RESULTS = { ...results("LDS results", LDS, (it) => usesLds(it) && vectorsWritten), tag: dataHalf };
const isMessage = ({ name }: Subject): boolean => name.startsWith("s_sendmsg");
const givesScc = ({ name }: Subject): boolean => /^s_barrier_(signal_isfirst|leave)$/.test(name);
const SCALAR_RESULTS = results(
  "scalar results",
  SCALAR_LOADS,
  (it) => it.is(Trait.LateScalarWrite) && !isMessage(it) && !givesScc(it) && scalarsWritten,
);
const SCALAR_TRACKS: readonly CountedTrack[] = [
  SCALAR_RESULTS,
  { name: "message results", clock: MESSAGES, kind: "registers", marks: (it) => isMessage(it) && scalarsWritten },
];
const LATE_SCC: CountedTrack = { name: "a barrier's result", clock: BARRIER_ANSWERS, kind: "wave", marks: givesScc };
const READS_SCC = readsSource(SRC_SCC);
const usesScc = (it: Subject): boolean =>
  it.opcode.implicit.some(({ first }) => first === SCC) || it.ask(READS_SCC) === 1;

const isData = ({ name }: Use): boolean => /^(vdst|vdata|data\d)$/.test(name);

/** A memory instruction may use one half of a register while a load writes the other. A VALU may not. */
function touching(it: Subject, places: (use: Use) => boolean): Demand | Demand[] {
  const half = isVectorAccess(it) || usesLds(it) ? dataHalf(it) : Half.Both;
  if (half === Half.Both) return { places: (use) => vectors(use) && places(use) };
  return [
    { places: (use) => vectors(use) && places(use) && !isData(use) },
    { places: (use) => vectors(use) && places(use) && isData(use), except: Half.Low + Half.High - half },
  ];
}

/** No load writes EXEC, which every vector instruction reads. */
const loadableScalars = (use: Use): boolean => scalars(use) && use.register !== EXEC_LO;
const isOnlyLds = (it: Subject): boolean => it.is(Trait.Lds);

export const RESULT_RULES: readonly Rule[] = [
  {
    name: "load-result",
    summary: "uses a VGPR before a load into it has landed",
    source: GUIDES,
    certainty: "certain",
    cases: [waitingFor(LOAD_RESULTS, { second: (it) => touching(it, named) })],
  },
  {
    name: "lds-result",
    summary: "uses a VGPR before a load from LDS into it has landed",
    source: GUIDES,
    certainty: "certain",
    cases: [waitingFor(LDS_RESULTS, { second: (it) => touching(it, isOnlyLds(it) ? read : named) })],
  },
  {
    name: "scalar-result",
    summary: "uses a scalar register before a load, a message or a barrier has written it",
    source: GUIDES,
    certainty: "certain",
    cases: [
      ...SCALAR_TRACKS.map((track) => waitingFor(track, { second: () => loadableScalars })),
      waitingFor(LATE_SCC, { second: usesScc }),
    ],
  },
  {
    name: "lds-overwrite",
    summary: "loads from LDS into a VGPR that another such load has yet to write",
    source: `${WAIT_INSERTER}; the guides keep LDS instructions in order`,
    certainty: "disputed",
    isRoutine: true,
    cases: [waitingFor(LDS_RESULTS, { second: (it) => isOnlyLds(it) && touching(it, vectorsWritten) })],
  },
  {
    name: "indexed-result",
    summary: "selects a register by M0 while a load may be writing it",
    source: WAIT_INSERTER,
    certainty: "addresses",
    isRoutine: true,
    cases: [
      waitingFor(LOAD_RESULTS, { second: (it) => it.is(Trait.IndexedVgpr) && it.is(Trait.Valu) }),
      waitingFor(LDS_RESULTS, { second: (it) => it.is(Trait.IndexedVgpr) && it.is(Trait.Valu) }),
      waitingFor(SCALAR_RESULTS, { second: (it) => it.is(Trait.IndexedSgpr) }),
    ],
  },
  resultAtReturn([LOAD_RESULTS, LDS_RESULTS, ...SCALAR_TRACKS, LATE_SCC]),
];

/**
 * A vector memory instruction that has completed has done with its sources, and so have all before it. These are the
 * companions of a track of such sources.
 */
export const UNFINISHED_SOURCES: readonly Track[] = [LOADS, STORES, ASYNC_LOADS, ASYNC_STORES].map((clock) => ({
  name: `sources under ${clock.name}`,
  clock,
  kind: "registers",
  marks: (it) => isVectorAccess(it) && read,
}));
