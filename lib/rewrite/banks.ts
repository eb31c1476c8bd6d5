/**
 * What a user's pass need not know about the VGPR banks: that a write to a mode register loads them as a side effect,
 * and that a switch also states the banks before it, for the trap handler.
 *
 * @module
 */

import { bankModes, isKnown } from "../analysis/banks.ts";
import { Instruction } from "../analysis/instruction.ts";
import type { Program } from "../analysis/program.ts";
import { NO_ENCODING } from "../isa/encodings.ts";
import { Role } from "../isa/roles.ts";
import type { Code } from "../isa/types.ts";
import { refuseAs } from "../passes/pass.ts";
import { CodeBuffer } from "./code_buffer.ts";
import type { Edit, Objection } from "./outcomes.ts";

export function keepingBanks(edit: Edit): Edit | Objection {
  const { site } = edit;
  const { isa, table, target: { modes } } = site.program;
  if (modes === undefined) return edit;
  const own = site.words();
  const setsBanks = modes.areSetBy(site.role, own[0]);
  const afterSite = setsBanks ? modes.after(site.role, own, 0, Role.None, 0) : undefined;
  let mode: number | undefined = isKnown(site.bankMode) ? site.bankMode : undefined;
  let isLost = false;
  const mended = (code: Code | undefined, isReplacement: boolean): Code | undefined => {
    const buffer = new CodeBuffer(isa);
    const end = buffer.add(code);
    const parts: Code[] = [];
    let done = 0;
    for (let at = 0, encoding; (encoding = table.find(buffer.words, at, end)) !== NO_ENCODING;) {
      const [role, words] = [isa.roles[table.ids[encoding]], buffer.words.subarray(at, at += table.lengths[encoding])];
      if (!modes.areSetBy(role, words[0])) continue;
      const after = modes.after(role, words, 0, Role.None, 0);
      const isSite = isReplacement && words.every((word, n) => word === own[n]);
      mode = isSite || modes.areNamedBy(role, words[0]) ? after : isReplacement && setsBanks ? afterSite : mode;
      if (isSite || modes.areNamedBy(role, words[0]) || (mode !== undefined && mode === after)) continue;
      if (mode === undefined) isLost = true;
      else parts.push(buffer.slice(done, done = at), modes.switch(after, mode));
    }
    return parts.length === 0 ? code : [parts, buffer.slice(done)];
  };
  const before = mended(edit.before, false);
  const replace = mended(edit.replace, true);
  if (edit.replace === undefined && setsBanks) mode = afterSite;
  const after = mended(edit.after, false);
  if (!isLost) return { ...edit, before, replace, after };
  const reason = "the new code's write to a mode register loads the VGPR banks, and which to put back is not known";
  return refuseAs(site, "unknown-bank-mode", reason, "Keep the pass from this instruction.");
}

/** Corrects each switch that misstates the banks before it, unless it is the source's own and finds what it found there. */
export function restatedSwitches(program: Program): Edit[] {
  const { source, target: { modes } } = program;
  const edits: Edit[] = [];
  for (let index = 0; modes !== undefined && index < program.length; index++) {
    if (program.roleOf(index) !== Role.SetBanks) continue;
    const mode = bankModes(program)[index];
    const replace = isKnown(mode) ? modes.restated(Role.SetBanks, program.wordOf(index), mode) : undefined;
    if (replace === undefined) continue;
    if (!program.isAdded(index) && mode === bankModes(source)[source.indexOfOrigin(program.originOf(index))]) continue;
    edits.push({ kind: "edit", site: new Instruction(program, index), replace });
  }
  return edits;
}
