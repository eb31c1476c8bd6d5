/**
 * Holds a built-in replacement to the inputs, the results and the memory effects of the instruction it replaces.
 *
 * @module
 */

import { M0, SCC } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { counted } from "../../support/text.ts";
import type { PassRules } from "../passes.ts";
import { modeAfterSource } from "../program/banks.ts";
import { PREFETCHES } from "../program/encodings.ts";
import { REPLACED } from "../program/listing.ts";
import { registerName } from "../program/obligations.ts";
import { type BuiltIn, Drain } from "../program/rules.ts";
import { ACCESS, MEMORY, type SiteRun } from "./run.ts";
import { Usage } from "./state.ts";

/** Where built-in code has the old instruction word for word, but for a field that its pass may change. */
export function findRepeat(run: SiteRun, end: number, piece: number): number {
  const listing = run.listing;
  const { pieces, code: { words }, old: { words: oldWords } } = listing;
  const source = run.source;
  for (let at = run.start; at < end; at = listing.next(at)) {
    if (at === pieces.end(piece)) piece++;
    const { builtIn } = run.passes[pieces.pass(piece)];
    if (builtIn === undefined || words[at] !== oldWords[source]) continue;
    const length = listing.next(at) - at;
    const ignored = builtIn.changesField?.length === length ? builtIn.changesField.bits : 0;
    let same = 1;
    while (same < length && ((words[at + same] ^ oldWords[source + same]) & ~(same === 1 ? ignored : 0)) === 0) {
      same++;
    }
    if (same === length) return at;
  }
  return REPLACED;
}

function holdsReplacement(
  { listing }: SiteRun,
  { replacementSign: sign }: BuiltIn,
  start: number,
  end: number,
): boolean {
  if (sign === undefined) return true;
  for (let at = start; at < end && listing.has(at); at = listing.next(at)) {
    if (sign.test(listing.name(at))) return true;
  }
  return false;
}

/** Finds out who replaces the instruction, and notes what it reads and writes. */
export function prepareReplacement(run: SiteRun, end: number, piece: number): boolean {
  const { isa, table, pieces, old } = run.listing;
  const encoding = run.listing.sourceEncoding(run.source);
  const opcode = isa.opcode(run.sourceId = table.ids[encoding]);
  const { name } = opcode;
  let hasUser = false;
  let changesMode = false;
  let builtIn: PassRules | undefined;
  let isBuiltInWork = false;
  for (; piece < pieces.count && pieces.start(piece) < end; piece++) {
    const rules = run.passes[pieces.pass(piece)];
    changesMode ||= rules.changesMode;
    if (rules.builtIn === undefined) hasUser = true;
    else if (
      rules.builtIn.replaces?.test(name) && (rules.builtIn.replacesOnly?.(opcode, old.words, run.source) ?? true)
    ) {
      if (builtIn === undefined || !rules.builtIn.defersToOthers) builtIn = rules;
      isBuiltInWork ||= holdsReplacement(
        run,
        rules.builtIn,
        Math.max(run.start, pieces.start(piece)),
        pieces.end(piece),
      );
    }
  }
  // What a built-in pass makes of a user's instruction is the user's, so its own work stands for the source.
  run.isReplacedByUser = hasUser && !isBuiltInWork;
  run.replacer = run.isReplacedByUser ? undefined : builtIn;
  if (!hasUser && run.replacer === undefined) return run.fail(`no pass of this site may replace ${name}`);
  if (run.replacer?.builtIn?.changesField) return run.fail(`${run.replacer.name} changed more than its field`);
  const operands = run.operands;
  operands.load(table, encoding, run.mode, run.agprBase);
  for (let index = 0; index < operands.readCount; index++) run.state.mark(operands.reads[index], Usage.SourceReads);
  for (let index = 0; index < operands.writeCount; index++) {
    run.state.mark(operands.writes[index], Usage.SourceWrites);
  }
  // To take a switch of the banks out is as much a change of mode as to add one.
  const isSwitchDeclared = changesMode && run.isReplacedByUser && opcode.role === Role.SetBanks;
  if (!isSwitchDeclared) run.expectedMode = modeAfterSource(run.listing, run.mode, run.source, encoding);
  return true;
}

/** Call when the site has run. `onward` is the first instruction after it. */
export function checkReplacement(run: SiteRun, onward: number): void {
  const { isa, rules, code, old } = run.listing;
  const state = run.state;
  const pass = run.replacer!.builtIn!;
  const id = run.sourceId;
  run.at = run.start;
  if (PREFETCHES[isa.roles[id]] && run.effects === 0) return;
  const effects = pass.accesses ?? (isa.traits[id] & MEMORY ? 1 : 0);
  if (run.effects !== effects || run.effectTraits !== (isa.traits[id] & (MEMORY | ACCESS))) {
    const made = counted(run.effects, "access", "accesses");
    return void run.fail(`the replacement makes ${made}, which do not stand for the ${effects} of ${isa.name(id)}`);
  }
  const fault = pass.accessFault?.(code.words, run.lastAccess, old.words, run.source);
  if (fault !== undefined) return void run.fail(fault);
  if (effects > 1 && run.ldsIsOutstanding) {
    return void run.fail(`the split does not end with ${rules.waitNames[Drain.Lds]}`);
  }
  const selected = pass.selectedSources?.(old.words, run.source);
  for (let index = 0; index < state.listedCount; index++) {
    const register = state.listed[index];
    const usage = state.usage[register];
    const isUsed = (usage & Usage.UsedByReplacement) !== 0;
    if (usage & Usage.SourceWrites && !(usage & Usage.WrittenByReplacement)) {
      if (pass.signalsBarrier && register === SCC) run.obligations.clobbers.add(SCC, run.start, onward, 0);
      else return void run.fail(`the replacement does not write ${registerName(isa, register)}`);
    }
    if (state.isExec(register) || (register === M0 && pass.mayIgnoreM0) || pass.replacesHint) continue;
    if (usage & Usage.SourceReads && !isUsed && selected?.includes(register) !== false) {
      return void run.fail(`the replacement does not read ${registerName(isa, register)}`);
    }
    if (isUsed && !(usage & (Usage.SourceReads | Usage.SourceWrites))) {
      return void run.fail(`the replacement reads ${registerName(isa, register)}, and ${isa.name(id)} does not`);
    }
  }
}
