/**
 * The gaps that all GFX12 processors need, and the clocks that measure gaps.
 *
 * @module
 */

import { Role } from "../../roles.ts";
import { gets } from "../../rules/hardware_registers.ts";
import type { Clock, Rule, Subject, Track } from "../../rules/types.ts";
import { Trait } from "../../types.ts";
import { GUIDES, HardwareRegister, isValu } from "./instructions.ts";

export const RECOGNISER = "LLVM's GCNHazardRecognizer";

/** `s_delay_alu` and `s_version` may take no cycle of their own. */
export const INSTRUCTIONS: Clock = {
  name: "instructions",
  ticks: ({ role }) => role !== Role.Delay && role !== Role.Version,
};

/** Pending for the next instruction alone. */
export function justAfter(name: string, marks: (it: Subject) => boolean): Track {
  return { name, clock: INSTRUCTIONS, kind: "wave", marks, length: 1 };
}

const COMPARISONS_INTO_EXEC: Track = {
  name: "comparisons that write EXEC",
  // The sequencer discards `v_nop`.
  clock: { name: "VALUs that do work", ticks: (it) => isValu(it) && it.role !== Role.VectorNop },
  kind: "wave",
  marks: (it) => isValu(it) && it.is(Trait.WritesExec),
  length: 1,
};

const { Status, StatePriv } = HardwareRegister;

export const GAP_RULES: readonly Rule[] = [
  {
    name: "cmpx-permlane",
    summary: "permutes lanes with no VALU since a comparison wrote EXEC",
    source: `${RECOGNISER}, fixVcmpxPermlaneHazards`,
    certainty: "certain",
    cases: [{
      after: COMPARISONS_INTO_EXEC,
      second: ({ name }) => name.startsWith("v_permlane"),
      // Unlike a move, it names no register.
      mend: () => "v_cmp_eq_u32 null, 0, 0",
    }],
  },
  {
    name: "state-read",
    summary: "reads the wave's state directly after a change of its priority or a halt",
    source: `${GUIDES}.2`,
    certainty: "certain",
    cases: [
      {
        after: justAfter("priorities", ({ name }) => name === "s_setprio"),
        second: (it: Subject) => gets(it, StatePriv),
      },
      {
        after: justAfter("halts", ({ name }) => name === "s_sethalt"),
        second: (it: Subject) => gets(it, Status, StatePriv),
      },
    ].map((each) => ({ ...each, mend: () => "s_nop 0" })),
  },
];
