/**
 * CDNA's counters, its barrier, and its hardware registers.
 *
 * @module
 */

import { awaitBarrier, hints, immediate, readClock, sendMessage } from "../common/control.ts";
import { Counter } from "../common/counters.ts";
import { commonStatus, registerAccesses } from "../common/hardware_registers.ts";
import type { CounterRule } from "../counters.ts";
import { LDS_APERTURE, SCRATCH_APERTURE } from "../memory.ts";
import { byName, type Compile, doNothing, firstOf, type Semantics } from "../semantics.ts";
import type { Wave } from "../wave.ts";
import { WORKGROUP_BARRIER } from "../workgroup.ts";

/** Stores and copies count with the loads. LGKMCNT is two here, as only its LDS instructions keep their order. */
export const COUNTERS: readonly CounterRule[] = [
  { wait: "s_waitcnt vmcnt", limit: 63, vectors: "in-order" },
  { wait: "s_waitcnt lgkmcnt", limit: 15, vectors: "in-order" },
  { wait: "s_waitcnt lgkmcnt(0)", limit: 15, scalars: true },
];

const wait: Compile = (instruction) => {
  const bits = immediate(instruction), memory = bits & 15 | bits >> 14 << 4, others = bits >> 8 & 15;
  return ({ counters }) => {
    counters.wait(Counter.Load, memory);
    counters.wait(Counter.Lds, others);
    counters.wait(Counter.Scalar, others);
  };
};

const barrier: Compile = () => (wave) => {
  wave.workgroup.barrier(WORKGROUP_BARRIER)?.signal(wave.watcher?.copies.news());
  awaitBarrier(wave, WORKGROUP_BARRIER);
};

const Register = { Mode: 1, Status: 2, TrapStatus: 3, HardwareId: 4, Apertures: 15, XccId: 20 } as const;

function read(wave: Wave, id: number): number | undefined {
  switch (id) {
    case Register.Mode:
      return wave.mode;
    case Register.Status:
      return commonStatus(wave) | wave.readScc();
    case Register.TrapStatus:
      return wave.exceptionFlags;
    case Register.Apertures:
      return LDS_APERTURE | SCRATCH_APERTURE >>> 16;
    case Register.HardwareId:
    case Register.XccId:
      return 0;
  }
}

function write(wave: Wave, id: number, merged: number): boolean {
  if (id === Register.Mode) wave.mode = merged;
  else if (id === Register.TrapStatus) wave.exceptionFlags = merged;
  else return false;
  return true;
}

export const control: Semantics = firstOf(
  registerAccesses({ read, write }),
  byName({
    ...hints("v_clrexcp"),
    s_waitcnt: wait,
    s_barrier: barrier,
    s_sendmsg: (instruction) => sendMessage(immediate(instruction) & 15),
    s_memtime: readClock,
    s_memrealtime: readClock,
  }),
  // No debugger is attached.
  ({ name }) => name.startsWith("s_cbranch_cdbg") ? doNothing : undefined,
);
