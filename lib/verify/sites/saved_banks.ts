/**
 * Recognises added code that keeps the VGPR banks in an SGPR and puts them back, as it must where they are not known.
 *
 * @module
 */

import { Role } from "../../isa/roles.ts";
import { UNKNOWN_MODE } from "../program/banks.ts";
import { Mark } from "../program/listing.ts";
import { scalarResult } from "../program/operands.ts";
import type { SiteRun } from "./run.ts";

/** Runs such a save or restore. False if the instruction is neither. */
export function runBankSave(run: SiteRun, role: number): boolean {
  if (role !== Role.GetRegister && role !== Role.SetRegister) return false;
  const { listing, state, at } = run;
  const word = listing.code.words[at];
  const register = scalarResult(listing.isa, word);
  if (register < 0 || !listing.rules.banks?.areSavedBy(word)) return false;
  if (role === Role.GetRegister) {
    if (run.mode !== run.expectedMode) return false;
    const value = state.fresh();
    run.savedBanks.set(value, at);
    run.write(register, value, 0);
    return true;
  }
  const save = run.savedBanks.get(state.values[register]);
  if (save === undefined) return false;
  // The field holds other modes too, which the source's instruction may have set meanwhile.
  for (let between = save; between < at; between = listing.next(between)) {
    if (!(listing.marks[between] & Mark.Added)) return false;
  }
  run.name(register);
  // They are back, but the graph knows only that a register has set them.
  run.expectedMode = UNKNOWN_MODE;
  return true;
}
