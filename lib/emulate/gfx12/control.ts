/**
 * GFX12's waits, messages and hints.
 *
 * @module
 */

import { hex } from "../../support/text.ts";
import { hints, immediate, padding, readClock, sendMessage } from "../common/control.ts";
import { Counter } from "../common/counters.ts";
import { Stop } from "../fault.ts";
import { byName, type Compile, type Semantics } from "../semantics.ts";
import { STORE_COUNTER } from "./counters.ts";

const DEALLOCATE_VGPRS = 3;
const GET_REAL_TIME = 0x83;

export function wait(...counters: readonly number[]): Compile {
  return (instruction) => {
    const allowed = immediate(instruction);
    return (wave) => {
      for (const counter of counters) wave.counters.wait(counter, allowed);
    };
  };
}

function waitWithLds(counter: number): Compile {
  return (instruction) => {
    const allowed = immediate(instruction);
    return (wave) => {
      wave.counters.wait(counter, allowed >> 8 & 0x3f);
      wave.counters.wait(Counter.Lds, allowed & 0x3f);
    };
  };
}

const askForTime: Compile = (instruction) => {
  const message = instruction.words[0] & 0xff;
  if (message !== GET_REAL_TIME) throw new Stop("unmodelled", `nothing answers message ${hex(message)}`);
  return readClock(instruction);
};

const send: Compile = (instruction) => {
  const message = immediate(instruction) & 0xff;
  if (message !== DEALLOCATE_VGPRS) return sendMessage(message);
  return (wave) => {
    wave.counters.issue(Counter.Scalar);
    wave.vgprCount = 0;
  };
};

export const control: Semantics = byName({
  ...hints(
    "s_sleep_var s_monitor_sleep s_wakeup_barrier s_clause s_delay_alu s_version s_setprio_inc_wg s_ttracedata_imm",
    "s_wait_alu s_wait_xcnt s_wait_expcnt s_wait_samplecnt s_wait_bvhcnt s_wait_event v_pipeflush",
  ),
  s_code_end: padding,
  v_illegal: padding,

  s_wait_loadcnt: wait(Counter.Load),
  s_wait_storecnt: wait(STORE_COUNTER),
  s_wait_dscnt: wait(Counter.Lds),
  s_wait_kmcnt: wait(Counter.Scalar),
  s_wait_loadcnt_dscnt: waitWithLds(Counter.Load),
  s_wait_storecnt_dscnt: waitWithLds(STORE_COUNTER),
  s_wait_idle: () => (wave) => wave.counters.waitForAll(),

  s_sendmsg_rtn_b32: askForTime,
  s_sendmsg_rtn_b64: askForTime,
  s_sendmsg: send,
});
