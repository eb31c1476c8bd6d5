/**
 * XCNT on gfx1250. Until its addresses are translated, a memory instruction may be replayed, and then reads its
 * registers again. Vector instructions are translated in order and scalar ones are not, and each kind ends the other's.
 *
 * @module
 */

import { Role } from "../../roles.ts";
import { accesses, type CountedTrack, type Counter, waitingFor } from "../../rules/counters.ts";
import { bitWritten, setsRegister } from "../../rules/hardware_registers.ts";
import { read, written } from "../../rules/places.ts";
import type { Interlock, Rule, Subject, Track } from "../../rules/types.ts";
import { Flow, Trait } from "../../types.ts";
import { inOrder, LOADS, STORES, UNFINISHED_SOURCES } from "./counters.ts";
import {
  counterWait,
  either,
  HardwareRegister,
  isAtomic,
  isCopy,
  isVectorAccess,
  WAIT_INSERTER,
} from "./instructions.ts";

const REPLAY_BIT = 25;
const FOREVER_BIT = 1 << 15;
/** The tag of an asynchronous copy's sources. */
const COPY = 1;
/** That of a scalar prefetch's, or a probe's. */
const PREFETCH = 1;

const replayBit = (it: Subject): ReturnType<typeof bitWritten> => bitWritten(it, HardwareRegister.Mode, REPLAY_BIT);

/** LLVM's waits are for this mode, which its kernels set. What the other mode needs is not published. */
const MULTI_GROUP_REPLAY: Track = {
  name: "multi-group replay",
  clock: { name: "REPLAY_MODE", waits: (it) => replayBit(it) === 0 ? 0 : undefined },
  kind: "wave",
  marks: (it) => Boolean(replayBit(it)),
  startsPending: ["call", "return"],
};

/** LLVM 22 credits none of these, and newer LLVM all (llvm/llvm-project#198823; #213394 disputes the branch). */
function mayDrain(it: Subject): boolean {
  const roles: readonly number[] = [Role.GetRegister, Role.BarrierSignal, Role.BarrierWait, Role.SetBanks];
  return it.opcode.flow !== Flow.Next || setsRegister(it) || it.name.startsWith("s_sendmsg") || roles.includes(it.role);
}

const isScalarLoad = (it: Subject): boolean => it.is(Trait.Smem) && it.is(Trait.Loads);

const VECTOR_REPLAYS: Counter = {
  ...inOrder("xcnt", isVectorAccess),
  waits: (it) => it.is(Trait.Smem) ? 0 : counterWait(it, "xcnt"),
  mayDrain,
  isDrainedByJump: true,
};

const SCALAR_REPLAYS: Counter = {
  name: "xcnt",
  waits: (it) => isVectorAccess(it) ? 0 : either(counterWait(it, "xcnt"), counterWait(it, "kmcnt")),
  mayDrain,
  isDrainedByJump: true,
  mend: () => "s_wait_xcnt 0",
};

function sources(name: string, clock: Counter, isOfKind: (it: Subject) => boolean): CountedTrack {
  return { name, clock, kind: "registers", marks: (it) => isOfKind(it) && read };
}

const VECTOR_SOURCES = {
  ...sources("sources of vector accesses", VECTOR_REPLAYS, isVectorAccess),
  companions: UNFINISHED_SOURCES,
  tag: (it: Subject) => isCopy(it) ? COPY : 0,
};
const SCALAR_SOURCES = {
  ...sources("sources of scalar accesses", SCALAR_REPLAYS, (it) => it.is(Trait.Smem)),
  tag: (it: Subject) => isScalarLoad(it) ? 0 : PREFETCH,
};

function untranslated(name: string, isOfKind: (it: Subject) => boolean): CountedTrack {
  const companions = [LOADS, STORES].map((clock) => accesses(`${name} under ${clock.name}`, clock, isOfKind));
  return { ...accesses(name, VECTOR_REPLAYS, isOfKind), companions };
}

const PLAIN_ACCESSES = untranslated("accesses that are not atomic", (it) => isVectorAccess(it) && !isAtomic(it));
const VECTOR_ACCESSES = untranslated("vector accesses", isVectorAccess);
const SCALAR_ACCESSES = accesses("untranslated scalar loads", SCALAR_REPLAYS, isScalarLoad);

const sleepsForever = (it: Subject): boolean =>
  /^s_(monitor_)?sleep$/.test(it.name) && (it.field("simm16") & FOREVER_BIT) !== 0;

export const REPLAY_RULES: readonly Rule[] = [
  {
    name: "replay-source",
    summary: "overwrites a register that a memory instruction reads again if it is replayed",
    source: WAIT_INSERTER,
    certainty: "certain",
    cases: [
      waitingFor(VECTOR_SOURCES, {
        second: (it) => !isVectorAccess(it) && { places: written, except: COPY },
        certainIf: MULTI_GROUP_REPLAY,
      }),
      waitingFor(SCALAR_SOURCES, {
        second: () => ({ places: written, except: PREFETCH }),
        certainIf: MULTI_GROUP_REPLAY,
      }),
    ],
  },
  {
    name: "replay-copy-source",
    summary: "overwrites a register that an asynchronous copy may read again if it is replayed",
    source: `${WAIT_INSERTER} for other accesses; LLVM 22 does not wait`,
    certainty: "disputed",
    cases: [
      waitingFor(VECTOR_SOURCES, { second: (it) => !isVectorAccess(it) && written, certainIf: MULTI_GROUP_REPLAY }),
    ],
  },
  {
    name: "replay-prefetch",
    summary: "overwrites a register that a scalar prefetch may read again",
    source: `${WAIT_INSERTER}; shipped kernels do not wait`,
    certainty: "disputed",
    cases: [waitingFor(SCALAR_SOURCES, { second: () => written, certainIf: MULTI_GROUP_REPLAY })],
  },
  {
    name: "replay-atomic",
    summary: "starts an atomic that a replay of an earlier access would repeat",
    source: "llvm/llvm-project#168852; the guide has no such rule",
    certainty: "disputed",
    cases: [waitingFor(PLAIN_ACCESSES, { second: isAtomic, certainIf: MULTI_GROUP_REPLAY })],
  },
  {
    name: "replay-volatile",
    summary: "makes an access that may be volatile, and that a replay of an earlier one would repeat",
    source: "llvm/llvm-project#168852",
    certainty: "addresses",
    isRoutine: true,
    cases: [
      waitingFor(VECTOR_ACCESSES, { second: (it) => isVectorAccess(it) && it.field("scope") !== 0 }),
    ],
  },
  {
    name: "replay-idle",
    summary: "prefetches, or sleeps for ever, while an access may be replayed",
    source: "the gfx1250 guide, 5.2 and 8.5.1; LLVM does not wait",
    certainty: "disputed",
    cases: [VECTOR_ACCESSES, SCALAR_ACCESSES].map((track) =>
      waitingFor(track, {
        second: (it) => sleepsForever(it) || /^s_(buffer_)?prefetch_/.test(it.name),
      })
    ),
  },
];

/** LLVM lets a vector access overwrite an earlier one's source, and takes that one for translated from then on. */
export const REPLAY_INTERLOCK: Interlock = { after: VECTOR_SOURCES, second: (it) => isVectorAccess(it) && written };
