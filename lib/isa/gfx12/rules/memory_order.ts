/**
 * The waits that order accesses to memory. Whether one is needed depends on addresses, and on what other waves do.
 *
 * @module
 */

import { Role } from "../../roles.ts";
import { accesses, type CountedTrack, waitingFor } from "../../rules/counters.ts";
import type { Rule, Subject } from "../../rules/types.ts";
import { Trait } from "../../types.ts";
import { ASYNC_LOADS, ASYNC_STORES, LDS, LOADS, SCALAR_LOADS, STORES, TENSORS } from "./counters.ts";
import {
  isAsyncLoad,
  isAsyncStore,
  isAtomic,
  isCacheControl,
  isCopyFromLds,
  isCopyToLds,
  isVectorLoad,
  usesLds,
} from "./instructions.ts";

const readsLds = (it: Subject): boolean => usesLds(it) && it.is(Trait.Loads);
const writesLds = (it: Subject): boolean => usesLds(it) && it.is(Trait.Stores);
const isSignal = ({ role }: Subject): boolean => role === Role.BarrierSignal;

/** What may tell another wave, or the host, that earlier accesses are done. */
function mayRelease(it: Subject): boolean {
  return it.is(Trait.Stores) || isCacheControl(it) || isSignal(it) ||
    /^s_(sendmsg|sendmsghalt|dcache_inv|icache_inv|trap|wakeup\w*)$/.test(it.name);
}

const mayAccess = (it: Subject): boolean => mayRelease(it) || it.is(Trait.Loads);
const mayAcquire = (it: Subject): boolean =>
  it.name === "global_inv" || (isVectorLoad(it) && (isAtomic(it) || it.field("scope") !== 0));

const LDS_WRITES = accesses("writes to LDS", LDS, (it) => it.is(Trait.Lds) && writesLds(it));
const FLAT_WRITES = accesses("flat writes", LDS, (it) => !it.is(Trait.Lds) && writesLds(it));
const LDS_READS = accesses("reads of LDS", LDS, readsLds);
export const READS: CountedTrack = accesses("vector loads", LOADS, isVectorLoad);
const ACQUIRES = accesses("acquires", LOADS, mayAcquire);
export const WRITES: CountedTrack = accesses("stores", STORES, (it) => Boolean(STORES.ticks!(it)));
export const SCALAR_READS: CountedTrack = accesses(
  "scalar loads",
  SCALAR_LOADS,
  (it) => it.is(Trait.Smem) && (it.is(Trait.Loads) || it.name === "s_dcache_inv"),
);
const COPIES_IN = [
  accesses("asynchronous loads", ASYNC_LOADS, isAsyncLoad),
  accesses("tensor loads", TENSORS, (it) => it.is(Trait.Tensor) && isCopyToLds(it)),
];
const COPIES_OUT = [
  accesses("asynchronous stores", ASYNC_STORES, isAsyncStore),
  accesses("tensor stores", TENSORS, (it) => it.is(Trait.Tensor) && isCopyFromLds(it)),
];

const COPY_RULES: readonly Rule[] = [
  {
    name: "copy-to-lds",
    summary: "accesses LDS while an asynchronous or tensor copy is writing some of it",
    source: "the gfx1250 guide, 10.8 and 10.11",
    certainty: "addresses",
    cases: COPIES_IN.map((track) =>
      waitingFor(track, { second: (it) => readsLds(it) || writesLds(it) || isCopyFromLds(it) })
    ),
  },
  {
    name: "copy-from-lds",
    summary: "writes LDS while an asynchronous or tensor copy is reading some of it",
    source: "the gfx1250 guide, 10.8 and 10.11",
    certainty: "addresses",
    cases: COPIES_OUT.map((track) => waitingFor(track, { second: (it) => writesLds(it) || isCopyToLds(it) })),
  },
  {
    name: "lds-before-copy",
    summary: "starts a copy from LDS while a write to LDS is on its way",
    source: "the gfx1250 guide, 10.8 and 10.11",
    certainty: "addresses",
    cases: [waitingFor(LDS_WRITES, { second: isCopyFromLds })],
  },
];

export function orderRules(hasCopies: boolean): Rule[] {
  const anyOrder = [LDS_WRITES, FLAT_WRITES, WRITES, ACQUIRES, ...hasCopies ? [...COPIES_IN, ...COPIES_OUT] : []];
  return [
    ...hasCopies ? COPY_RULES : [],
    {
      name: "lds-before-barrier",
      summary: "signals a barrier while a write to LDS is on its way",
      source: "LLVM's memory model, in AMDGPUUsage",
      certainty: "addresses",
      cases: [waitingFor(LDS_WRITES, { second: isSignal })],
    },
    {
      name: "memory-order",
      summary: "accesses memory, signals or leaves while an earlier access is on its way",
      source: "LLVM's memory model, in AMDGPUUsage",
      certainty: "addresses",
      isRoutine: true,
      cases: [
        ...anyOrder.map((track) => waitingFor(track, { second: mayAccess })),
        ...[LDS_READS, READS, SCALAR_READS].map((track) => waitingFor(track, { second: mayRelease })),
        ...[...anyOrder, LDS_READS, READS].map((track) => waitingFor(track, { at: ["call", "return"] })),
      ],
    },
  ];
}
