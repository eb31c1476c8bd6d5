/**
 * The jump, the waits and the clock that only gfx1250 has.
 *
 * @module
 */

import { LITERAL32 } from "../../isa/registers.ts";
import { addressReader } from "../common/control.ts";
import { wait } from "../gfx12/control.ts";
import { scalarWriter } from "../operands.ts";
import { byName, type Compile, type Semantics } from "../semantics.ts";
import { setBanks } from "./banks.ts";
import { ASYNC_LOADS, ASYNC_STORES, TENSOR_COUNTER } from "./counters.ts";

const jumpBy: Compile = (instruction) => {
  const read = addressReader(instruction), { words } = instruction;
  if ((words[0] & 0xff) === LITERAL32) return (wave) => wave.pc += words[1] | 0;
  return (wave) => wave.pc += read(wave);
};

/** A cycle is one instruction of this wave. */
const readCycles: Compile = (instruction) => {
  const write = scalarWriter(instruction, instruction.operand("sdst"));
  return (wave) => {
    write(wave, 0, wave.executed);
    write(wave, 1, 0);
  };
};

export const control: Semantics = byName({
  s_add_pc_i64: jumpBy,
  s_wait_asynccnt: wait(ASYNC_LOADS, ASYNC_STORES),
  s_wait_tensorcnt: wait(TENSOR_COUNTER),
  s_set_vgpr_msb: setBanks,
  s_get_shader_cycles_u64: readCycles,
});
