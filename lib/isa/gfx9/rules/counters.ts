/**
 * The three counters of `s_waitcnt`, and the rules for the registers that loads write.
 *
 * @module
 */

import { EXEC_LO, INLINE_ZERO } from "../../registers.ts";
import { Role } from "../../roles.ts";
import {
  accesses,
  type CountedTrack,
  type Counter,
  resultAtReturn,
  results,
  waitingFor,
} from "../../rules/counters.ts";
import { bitWritten } from "../../rules/hardware_registers.ts";
import { scalars, scalarsWritten, vectors, vectorsRead, vectorsWritten, written } from "../../rules/places.ts";
import type { Question, Rule, Subject, Track, Use } from "../../rules/types.ts";
import { Trait } from "../../types.ts";
import { VSKIP_BIT } from "../mode_register.ts";
import { HardwareRegister, isFlat, isGlobalWaveSync, isLds, isValu, isVmem, WAIT_INSERTER } from "./instructions.ts";

const GUIDES = "the ISA guides, 4.4";
const LARGEST_INLINE = 64;

/** Each counter's largest value, which as a wait's field means no wait. */
const FIELDS = {
  vmcnt: { capacity: 63, count: (bits: number): number => bits & 0xf | bits >> 10 & 0x30 },
  expcnt: { capacity: 7, count: (bits: number): number => bits >> 4 & 7 },
  lgkmcnt: { capacity: 15, count: (bits: number): number => bits >> 8 & 0xf },
} as const;

/** Whether both sources of `s_setvskip` are constants, and the chosen bit is clear. */
const ENDS_SKIP: Question = (_, words, at) => {
  const [mask, bit] = [(words[at] & 0xff) - INLINE_ZERO, (words[at] >> 8 & 0xff) - INLINE_ZERO];
  const areConstants = [mask, bit].every((value) => value >= 0 && value <= LARGEST_INLINE);
  return Number(mask === 0 || (areConstants && (mask >> bit & 1) === 0));
};

/** What the instruction makes of VSKIP, if it writes that. */
function skipBit(it: Subject): ReturnType<typeof bitWritten> {
  if (it.role === Role.SetVectorSkip) return it.ask(ENDS_SKIP) ? 0 : "unknown";
  return bitWritten(it, HardwareRegister.Mode, VSKIP_BIT);
}

const SKIPPING: Track = {
  name: "VSKIP",
  clock: { name: "VSKIP", waits: (it) => skipBit(it) === 0 ? 0 : undefined },
  kind: "wave",
  marks: (it) => Boolean(skipBit(it)),
};

const INDEXING: Track = {
  name: "GPR indexing",
  clock: { name: "GPR_IDX_EN", waits: ({ role }) => role === Role.GprIndexOff ? 0 : undefined },
  kind: "wave",
  marks: ({ role }) => role === Role.GprIndexOn,
};

/** For instructions that return in any order. */
function unordered(name: keyof typeof FIELDS): Counter {
  return {
    name,
    waits: (it) => it.name === "s_waitcnt" ? FIELDS[name].count(it.field("simm16")) : undefined,
    mend: () => `s_waitcnt ${name}(0)`,
  };
}

function inOrder(name: keyof typeof FIELDS, counts: (it: Subject) => boolean): Counter {
  const { capacity } = FIELDS[name];
  return {
    ...unordered(name),
    capacity,
    ticks: counts,
    pause: { track: () => SKIPPING, affects: () => true },
    mend: (missing) => `s_waitcnt ${name}(${Math.max(0, capacity - missing)})`,
  };
}

export const isOrderedAccess = (it: Subject): boolean => isVmem(it) && !isFlat(it) && it.is(Trait.Loads | Trait.Stores);
const isOrderedLds = (it: Subject): boolean => isLds(it) && it.name !== "ds_nop" && !isGlobalWaveSync(it);

/** Loads, stores and copies to LDS return in one order. A flat instruction may finish early on either counter. */
export const ACCESSES: Counter = inOrder("vmcnt", isOrderedAccess);
export const LDS: Counter = inOrder("lgkmcnt", isOrderedLds);
export const ANY_VM: Counter = unordered("vmcnt");
export const ANY_LGKM: Counter = unordered("lgkmcnt");

const LOAD_RESULTS = results("load results", ACCESSES, (it) => isOrderedAccess(it) && vectorsWritten);
const LDS_RESULTS = results("LDS results", LDS, (it) => isOrderedLds(it) && vectorsWritten);
const FLAT_FROM_MEMORY = results("flat results from memory", ANY_VM, (it) => isFlat(it) && vectorsWritten);
const FLAT_FROM_LDS = results("flat results from LDS", ANY_LGKM, (it) => isFlat(it) && vectorsWritten);
const SCALAR_RESULTS = results("scalar results", ANY_LGKM, (it) => it.is(Trait.LateScalarWrite) && scalarsWritten);
const SYNC_SOURCES: CountedTrack = {
  name: "sources of global wave syncs",
  clock: unordered("expcnt"),
  kind: "registers",
  marks: (it) => isGlobalWaveSync(it) && ((use) => use.isVector || use.register === EXEC_LO),
};
const VECTOR_RESULTS = [LOAD_RESULTS, FLAT_FROM_MEMORY, LDS_RESULTS, FLAT_FROM_LDS];

/** A load of half a register keeps the other half when it lands, and not when it is issued. */
function sourcesOf(it: Subject): (use: Use) => boolean {
  return it.is(Trait.Stores) ? vectorsRead : (use) => use.isVector && !use.isWritten;
}

export const RESULT_RULES: readonly Rule[] = [
  {
    name: "load-result",
    summary: "uses a VGPR before a load into it has landed",
    source: GUIDES,
    certainty: "certain",
    cases: [
      ...[LOAD_RESULTS, FLAT_FROM_MEMORY].map((track) =>
        waitingFor(track, { second: (it) => isOrderedAccess(it) ? sourcesOf(it) : vectors })
      ),
      waitingFor(FLAT_FROM_LDS, { second: () => vectors }),
    ],
  },
  {
    name: "lds-result",
    summary: "uses a VGPR before a load from LDS into it has landed",
    source: GUIDES,
    certainty: "certain",
    cases: [waitingFor(LDS_RESULTS, { second: (it) => isOrderedLds(it) ? sourcesOf(it) : vectors })],
  },
  {
    name: "scalar-result",
    summary: "uses a scalar register before a load has written it",
    source: GUIDES,
    certainty: "certain",
    cases: [waitingFor(SCALAR_RESULTS, { second: () => scalars })],
  },
  {
    name: "gws-wait",
    summary: "comes before a global wave sync has finished, or has read its registers",
    source: WAIT_INSERTER,
    certainty: "certain",
    cases: [
      waitingFor(accesses("global wave syncs", ANY_LGKM, isGlobalWaveSync), {
        second: ({ name }) => name !== "s_waitcnt",
      }),
      waitingFor(SYNC_SOURCES, { second: () => written }),
    ],
  },
  {
    name: "lds-overwrite",
    summary: "loads from LDS into a VGPR that another such load has yet to write",
    source: `${WAIT_INSERTER}; the guides keep LDS instructions in order`,
    certainty: "disputed",
    isRoutine: true,
    cases: [waitingFor(LDS_RESULTS, { second: (it) => isOrderedLds(it) && vectorsWritten })],
  },
  {
    name: "indexed-result",
    summary: "selects a register by M0 while a load may be writing it",
    source: WAIT_INSERTER,
    certainty: "addresses",
    isRoutine: true,
    cases: [
      ...VECTOR_RESULTS.map((track) => waitingFor(track, { second: isValu, also: [INDEXING] })),
      waitingFor(SCALAR_RESULTS, { second: (it) => it.is(Trait.IndexedSgpr) }),
    ],
  },
  resultAtReturn([...VECTOR_RESULTS, SCALAR_RESULTS]),
];
