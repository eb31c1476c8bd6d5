/**
 * The waits that order accesses to memory. Whether one is needed depends on addresses, and on what other waves do.
 *
 * @module
 */

import { Role } from "../../roles.ts";
import { accesses, waitingFor } from "../../rules/counters.ts";
import type { Rule, Subject } from "../../rules/types.ts";
import { Flow, Trait } from "../../types.ts";
import { ACCESSES, ANY_LGKM, ANY_VM, isOrderedAccess, LDS } from "./counters.ts";
import { isCopyFromLds, isCopyToLds, isFlat, isGlobalWaveSync, isLds, isVmem, WAIT_INSERTER } from "./instructions.ts";

const MEMORY_MODEL = "LLVM's memory model, in AMDGPUUsage";

const accessesLds = (it: Subject): boolean => (isLds(it) || isFlat(it)) && it.is(Trait.Loads | Trait.Stores);
const isBarrier = ({ role }: Subject): boolean => role === Role.BarrierWait;
const isCacheControl = (it: Subject): boolean => isVmem(it) && !it.is(Trait.Loads | Trait.Stores);
const isScalarStore = (it: Subject): boolean => it.is(Trait.Smem) && it.is(Trait.Stores) && !it.is(Trait.Loads);

/** What may tell another wave, or the host, that earlier accesses are done. */
function mayRelease(it: Subject): boolean {
  return it.is(Trait.Stores) || isCacheControl(it) || isBarrier(it) || isGlobalWaveSync(it) ||
    /^s_(sendmsg|dcache_|icache_inv|trap|wakeup)/.test(it.name);
}

const mayAccess = (it: Subject): boolean => mayRelease(it) || it.is(Trait.Loads);

const COPIES_IN = accesses("copies to LDS", ACCESSES, isCopyToLds);
const COPIES_OUT = accesses("copies from LDS", ACCESSES, isCopyFromLds);
const LDS_WRITES = accesses("writes to LDS", LDS, (it) => isLds(it) && it.is(Trait.Stores));
const WRITES = [
  LDS_WRITES,
  accesses("stores and copies", ACCESSES, (it) => isOrderedAccess(it) && it.is(Trait.Stores)),
  accesses("flat accesses and cache controls", ANY_VM, (it) => isFlat(it) || isCacheControl(it)),
  accesses(
    "flat and scalar stores, and global wave syncs",
    ANY_LGKM,
    (it) =>
      ((isFlat(it) || it.is(Trait.Smem)) && it.is(Trait.Stores)) || isGlobalWaveSync(it) ||
      it.name.startsWith("s_dcache_"),
  ),
];
const READS = [
  accesses("reads of LDS", LDS, (it) => isLds(it) && it.is(Trait.Loads)),
  accesses("vector loads", ACCESSES, (it) => isOrderedAccess(it) && it.is(Trait.Loads)),
  accesses("flat and scalar loads", ANY_LGKM, (it) => (isFlat(it) || it.is(Trait.Smem)) && it.is(Trait.Loads)),
];

export const ORDER_RULES: readonly Rule[] = [
  {
    name: "copy-to-lds",
    summary: "accesses LDS while a load with `lds` is writing some of it",
    source: `the ISA guides, 4.4, and ${WAIT_INSERTER}`,
    certainty: "addresses",
    cases: [waitingFor(COPIES_IN, { second: (it) => accessesLds(it) || isCopyFromLds(it) })],
  },
  {
    name: "copy-from-lds",
    summary: "writes LDS while a store with `lds` is reading some of it",
    source: "the ISA guides, 4.4",
    certainty: "addresses",
    cases: [waitingFor(COPIES_OUT, { second: (it) => accessesLds(it) && it.is(Trait.Stores) })],
  },
  {
    name: "lds-before-copy",
    summary: "starts a copy from LDS while a write to LDS is on its way",
    source: "the ISA guides, 4.4",
    certainty: "addresses",
    cases: [waitingFor(LDS_WRITES, { second: isCopyFromLds })],
  },
  {
    name: "lds-before-barrier",
    summary: "comes to a barrier while a write to LDS is on its way",
    source: MEMORY_MODEL,
    certainty: "addresses",
    cases: [waitingFor(LDS_WRITES, { second: isBarrier })],
  },
  {
    name: "scalar-write-back",
    summary: "ends the wave with a scalar store still in the cache",
    source: WAIT_INSERTER,
    certainty: "disputed",
    cases: [{
      after: {
        name: "scalar stores",
        clock: { name: "s_dcache_wb", waits: ({ name }) => name === "s_dcache_wb" ? 0 : undefined },
        kind: "wave",
        marks: (it) => isScalarStore(it) && it.field("glc") === 0,
      },
      second: ({ opcode }) => opcode.flow === Flow.End,
      mend: () => "s_dcache_wb",
    }],
  },
  {
    name: "memory-order",
    summary: "accesses memory, signals or leaves while an earlier access is on its way",
    source: MEMORY_MODEL,
    certainty: "addresses",
    isRoutine: true,
    cases: [
      ...WRITES.map((track) => waitingFor(track, { second: mayAccess })),
      ...READS.map((track) => waitingFor(track, { second: mayRelease })),
      ...[...WRITES, ...READS].map((track) => waitingFor(track, { at: ["call", "return"] })),
    ],
  },
];
