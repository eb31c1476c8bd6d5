/**
 * The instructions of workgroup, cluster and named barriers.
 *
 * @module
 */

import { M0, SCC } from "../../isa/registers.ts";
import type { Instruction } from "../instruction.ts";
import { lateScalarWriter, scalarReader } from "../operands.ts";
import { byName, type Compile, type Semantics } from "../semantics.ts";
import type { Wave } from "../wave.ts";
import type { Barrier } from "../workgroup.ts";
import { awaitBarrier } from "../common/control.ts";
import { Counter } from "../common/counters.ts";

/** Calls `act` with the barrier that the operand names. In M0 it may also carry a new member count. */
function onBarrier(
  instruction: Instruction,
  act: (wave: Wave, barrier: Barrier | undefined, id: number, members: number) => void,
): (wave: Wave) => void {
  const operand = instruction.operand("src0"), read = scalarReader(instruction, operand);
  const isM0 = instruction.scalar(operand) === M0;
  return (wave) => {
    const value = read(wave, 0), id = isM0 ? value & 0x1f : value;
    act(wave, wave.workgroup.barrier(id), id, isM0 ? value >> 16 & 0x7f : 0);
  };
}

function signal(reportsFirst: boolean): Compile {
  return (instruction) =>
    onBarrier(instruction, (wave, barrier, _, members) => {
      if (reportsFirst) wave.counters.issue(Counter.Scalar);
      if (!barrier) return;
      barrier.members = members || barrier.members;
      if (reportsFirst) {
        wave.writeScc(barrier.signals === 0);
        wave.counters.lateScalars[SCC] = 1;
      }
      barrier.signal(wave.watcher?.copies.news());
    });
}

const wait: Compile = ({ words }) => {
  const id = Math.min(words[0] << 16 >> 16, 0);
  return (wave) => {
    // A signal has been answered by the time that its barrier completes.
    wave.counters.lateScalars[SCC] = 0;
    awaitBarrier(wave, id);
  };
};

export const barriers: Semantics = byName({
  s_barrier_signal: signal(false),
  s_barrier_signal_isfirst: signal(true),
  s_barrier_wait: wait,
  s_barrier_init: (instruction) =>
    onBarrier(instruction, (_, barrier, id, members) => {
      if (!barrier || id <= 0) return;
      barrier.members = members || barrier.members;
      barrier.signals = 0;
    }),
  s_barrier_join: (instruction) =>
    onBarrier(instruction, (wave, barrier, id) => {
      if (barrier && id > 0 || id === 0) wave.namedBarrier = id;
    }),
  s_barrier_leave: () => (wave) => {
    const barrier = wave.workgroup.barrier(wave.namedBarrier);
    wave.namedBarrier = 0;
    barrier?.leave(wave.watcher?.copies.news());
    wave.counters.issue(Counter.Scalar);
    wave.writeScc(barrier?.members === 0);
    wave.counters.lateScalars[SCC] = 1;
  },
  s_get_barrier_state: (instruction) => {
    const write = lateScalarWriter(instruction, instruction.operand("sdst"));
    return onBarrier(instruction, (wave, barrier) => {
      const state = barrier ? 1 | barrier.members << 4 | barrier.signals << 16 : 0;
      wave.counters.issue(Counter.Scalar);
      write(wave, 0, state | wave.workgroup.namedBarriers / 4 << 24);
    });
  },
});
