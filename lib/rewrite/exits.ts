/**
 * Prepares each way out of an edit that branches. Whichever way a wave leaves, the edit's loans must have ended, and the
 * VGPR banks must be those that the code there expects. A branch that needs either goes to a stub, which does that and
 * then jumps on.
 *
 * @module
 */

import { bankModes, isKnown, UNKNOWN_MODE } from "../analysis/banks.ts";
import { Instruction } from "../analysis/instruction.ts";
import { OUTSTANDING_WORDS, stepOutstanding, waitsFor } from "../analysis/outstanding.ts";
import type { Program } from "../analysis/program.ts";
import { fallsThrough } from "../analysis/reach.ts";
import { NO_ENCODING } from "../isa/encodings.ts";
import { Role } from "../isa/roles.ts";
import { decodedId, Flow } from "../isa/types.ts";
import { type Code, type Loan, refuseAs } from "../passes/pass.ts";
import { CodeBuffer, hasText, relabelled } from "./code_buffer.ts";
import type { Edit, Objection } from "./outcomes.ts";

/** The loans of the result have their setup and cleanup in its code. `changes` is what the pass declares. */
export function withSafeExits(edit: Edit, changes: readonly string[]): Edit | Objection {
  const { site, site: { program }, targets = {}, borrowed = [] } = edit;
  const transfers = site.opcode.flow !== Flow.Next;
  const goesOn = transfers && changes.includes("flow") && (edit.replace !== undefined || edit.after !== undefined);
  if (!goesOn && borrowed.length === 0 && edit.targets === undefined) return edit;
  const side = sideOfGetPc(edit);
  if (!goesOn && side === undefined && !hasText(edit.before) && !hasText(edit.replace) && !hasText(edit.after)) {
    return edit;
  }
  const whole = new CodeBuffer(program.isa);
  whole.add([edit.before ?? [], edit.replace ?? site.words(), edit.after ?? []]);
  if (!goesOn && whole.labels.length === 0 && side === undefined) return edit;
  if (side === "both") {
    const reason = `no VGPR is free, and a live one cannot be put aside across ${site.name}`;
    return refuseAs(site, "unsupported-edit", reason, "Add code only before it, or only after it.");
  }
  if (goesOn && edit.replace === undefined && borrowed.length > 0) {
    const reason = `the edit's loans cannot last beyond ${site.name}`;
    return refuseAs(site, "unsupported-edit", reason, "Replace it by a branch to one of the edit's targets.");
  }

  const cleanup = [borrowed.toReversed().map(({ cleanup }) => cleanup), waitsOnLoans(program, whole, borrowed)];
  const switchFor = (from: number, index: number): Code =>
    changes.includes("mode") || index >= program.length ? [] : bankSwitch(program, from, bankModes(program)[index]);
  const withStubs = (code: Code | undefined, part: string, mode: number): Code => {
    const stubs = new Map<string, Code>();
    const redirected = relabelled(program.isa, code, ({ name, branch }) => {
      const target = Object.hasOwn(targets, name) ? targets[name] : undefined;
      if (branch === undefined || !(target instanceof Instruction) || target.program !== program) return name;
      const work = [cleanup, switchFor(mode, program.siteStart(target.index))];
      if (new CodeBuffer(program.isa).add(work) === 0) return name;
      stubs.set(name, [`$${part}.${name}:`, work, jumpTo(program, name)]);
      return `$${part}.${name}`;
    });
    return stubs.size === 0 ? code ?? [] : [redirected!, jumpTo(program, `$${part}`), ...stubs.values(), `$${part}:`];
  };

  const [early, late] = [site.bankMode, modeAfter(site)];
  const endsEarly = (transfers && !goesOn) || side === "before";
  const setup = borrowed.map((loan) => loan.setup);
  const onward = goesOn && !fallsThrough(site.opcode.flow) ? switchFor(late, site.index + 1) : [];
  return {
    ...edit,
    before: [side === "after" ? [] : setup, withStubs(edit.before, "before", early), endsEarly ? cleanup : []],
    replace: edit.replace === undefined ? undefined : withStubs(edit.replace, "replace", late),
    after: [side === "after" ? setup : [], withStubs(edit.after, "after", late), endsEarly ? [] : cleanup, onward],
    borrowed: borrowed.map((loan) => ({ ...loan, setup: [], cleanup: [] })),
  };
}

/**
 * Where an edit at a get-pc has its code, if it saves and restores a VGPR. Layout may correct the get-pc's result, and
 * that parts the site in two.
 */
function sideOfGetPc({ site, before, replace, after, borrowed = [] }: Edit): "before" | "after" | "both" | undefined {
  const isSaved = ({ spillEnd, parkedIn }: Loan): boolean => spillEnd !== undefined || parkedIn !== undefined;
  if (site.role !== Role.GetPc || !borrowed.some(isSaved)) return undefined;
  const isEmpty = (code: Code | undefined): boolean => new CodeBuffer(site.program.isa).add(code ?? []) === 0;
  return replace !== undefined ? "both" : isEmpty(after) ? "before" : isEmpty(before) ? "after" : "both";
}

function jumpTo({ isa, target }: Program, label: string): string {
  return `${isa.name(decodedId(isa.decode(Uint32Array.of(target.emit.branch(0, 0)), 0, 1)))} ${label}`;
}

/** Any path may skip a wait, so these are for all that is ever outstanding on a borrowed SGPR. */
function waitsOnLoans({ target, table }: Program, { words, length }: CodeBuffer, loans: readonly Loan[]): Code {
  const state = new Int32Array(OUTSTANDING_WORDS);
  let waits = 0;
  for (let word = 0, encoding; (encoding = table.find(words, word, length)) !== NO_ENCODING;) {
    stepOutstanding(target, table, encoding, words[word], state);
    for (const { file, first, count } of loans) if (file === "sgpr") waits |= waitsFor(state, first, count);
    word += table.lengths[encoding];
  }
  return target.emit.wait(waits);
}

function modeAfter(site: Instruction): number {
  const { modes } = site.program.target;
  if (!modes?.areSetBy(site.role, site.word(0))) return site.bankMode;
  return modes.after(site.role, site.words(), 0, Role.None, 0) ?? UNKNOWN_MODE;
}

/** Where paths already disagree about a bank, any will do. */
function bankSwitch({ target: { modes } }: Program, from: number, to: number): Code {
  const differing = (from ^ to | from >> 8) & ~(to >> 8) & 0xff;
  return differing === 0 ? [] : modes!.switch(isKnown(from) ? from : undefined, to & 0xff);
}
