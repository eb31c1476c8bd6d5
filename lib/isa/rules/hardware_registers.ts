/**
 * What `s_getreg` and `s_setreg` do to which hardware register.
 *
 * @module
 */

import { Role } from "../roles.ts";
import type { Subject } from "./types.ts";

export const setsRegister = ({ role }: Subject): boolean =>
  role === Role.SetRegister || role === Role.SetRegisterImmediate;

export function gets(it: Subject, ...registers: readonly number[]): boolean {
  return it.role === Role.GetRegister && registers.includes(it.field("simm16") & 0x3f);
}

export function sets(it: Subject, ...registers: readonly number[]): boolean {
  return setsRegister(it) && registers.includes(it.field("simm16") & 0x3f);
}

/** What the instruction makes of one bit of a hardware register, if it writes that. */
export function bitWritten(it: Subject, register: number, bit: number): 0 | 1 | "unknown" | undefined {
  if (!sets(it, register)) return undefined;
  const [offset, size] = [it.field("simm16") >> 6 & 31, (it.field("simm16") >> 11) + 1];
  if (bit < offset || bit >= offset + size) return undefined;
  return it.role === Role.SetRegister ? "unknown" : (it.literal() >>> bit - offset & 1) as 0 | 1;
}
