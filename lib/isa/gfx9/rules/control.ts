/**
 * The wait states after writes to hardware registers and to M0, and the state of VCCZ.
 *
 * @module
 */

import { operandCode } from "../../fields.ts";
import { M0, VCC_HI, VCC_LO } from "../../registers.ts";
import { Role } from "../../roles.ts";
import { bitWritten, gets, sets } from "../../rules/hardware_registers.ts";
import { writesScalars } from "../../rules/places.ts";
import type { Question, Rule, Subject } from "../../rules/types.ts";
import { Access, Trait } from "../../types.ts";
import { VSKIP_BIT } from "../mode_register.ts";
import {
  GUIDES,
  HardwareRegister,
  isCopyToLds,
  isGlobalWaveSync,
  padded,
  recent,
  RECOGNISER,
  WAIT_INSERTER,
} from "./instructions.ts";

const { Mode, TrapStatus, Last } = HardwareRegister;
const M0_CODE = 124;
const WRITES_M0: Question = ({ operands, implicit }, words, at) =>
  Number(
    implicit.some(({ first, access }) => first === M0 && access & Access.Write) ||
      operands.some((operand) => operand.access & Access.Write && operandCode(operand, words, at) === M0_CODE),
  );
const WRITES_VCC_HALF = [writesScalars(VCC_LO), writesScalars(VCC_HI)];

const M0_WRITES = recent("writes to M0", 1, (it) => it.is(Trait.Salu) && it.ask(WRITES_M0) === 1);

const readsM0Early = (it: Subject): boolean =>
  it.is(Trait.LdsDma | Trait.IndexedSgpr) || isGlobalWaveSync(it) || /^s_(sendmsg|ttracedata)|_addtid_/.test(it.name);
const vccHalvesWritten = (it: Subject): number => it.ask(WRITES_VCC_HALF[0]) + it.ask(WRITES_VCC_HALF[1]);

export const CONTROL_RULES: readonly Rule[] = [
  {
    name: "stale-vccz",
    summary: "branches on VCCZ after a write to one half of VCC, which may not update it",
    source: `${WAIT_INSERTER}; the guides say that every write does`,
    certainty: "disputed",
    cases: [{
      after: {
        name: "writes to half of VCC",
        clock: { name: "writes to all of VCC", ticks: (it) => vccHalvesWritten(it) === 2 },
        kind: "wave",
        marks: (it) => vccHalvesWritten(it) === 1,
      },
      second: ({ name }) => name.startsWith("s_cbranch_vcc"),
      mend: () => "s_mov_b64 vcc, vcc",
    }],
  },
  {
    name: "setreg-gap",
    summary: "uses a hardware register too soon after it was set",
    source: GUIDES,
    certainty: "certain",
    cases: padded(
      ...Array.from({ length: Last }, (_, n) => ({
        after: recent(`writes to hardware register ${n + 1}`, 2, (it) => sets(it, n + 1)),
        second: (it: Subject) => gets(it, n + 1) || sets(it, n + 1),
      })),
      {
        after: recent("writes to TRAPSTS", 1, (it) => sets(it, TrapStatus)),
        second: ({ name }) => name.startsWith("s_rfe"),
      },
      { after: recent("s_setvskip", 2, ({ role }) => role === Role.SetVectorSkip), second: (it) => gets(it, Mode) },
      {
        after: recent("writes to MODE.VSKIP", 2, (it) => bitWritten(it, Mode, VSKIP_BIT) !== undefined),
        second: (it) => it.is(Trait.Valu | Trait.Vmem | Trait.Lds),
      },
    ),
  },
  {
    name: "m0-gap",
    summary: "reads M0 directly after an SALU wrote it",
    source: GUIDES,
    certainty: "certain",
    cases: padded({ after: M0_WRITES, second: (it) => readsM0Early(it) && !isCopyToLds(it) }),
  },
  {
    name: "m0-copy-gap",
    summary: "loads to LDS directly after an SALU wrote M0",
    source: `${RECOGNISER}, and the guides but for buffer loads; shipped kernels leave no gap`,
    certainty: "disputed",
    cases: padded({ after: M0_WRITES, second: isCopyToLds }),
  },
];
