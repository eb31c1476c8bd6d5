/**
 * Which lines can run, and in which VGPR banks. Under other banks the same text names other registers, so a line that
 * is moved past a switch, or a switch that is moved past a line, would change its meaning unseen.
 *
 * @module
 */

import { bankModes, bankOf, isKnown, joinModes, physicalVgpr, UNKNOWN_MODE } from "../analysis/banks.ts";
import type { Program } from "../analysis/program.ts";
import { fallsThrough, isCall } from "../analysis/reach.ts";
import { vectorEffectsOf } from "../explain/registers.ts";
import { BANK_SIZE, tupleName } from "../isa/registers.ts";
import { Role } from "../isa/roles.ts";
import { effectCount, effectFirst, effectSlot } from "../isa/types.ts";
import type { Anchor } from "./anchors.ts";
import { type Code, NOWHERE, type Operation } from "./code.ts";
import type { Edited } from "./edited.ts";
import type { Statement } from "./parse.ts";
import type { Complaint } from "./places.ts";
import type { Source } from "./source.ts";

const UNREACHED = -1;

export class Banks {
  /** By position, the mode before it, in the form of `analysis/banks.ts`. */
  readonly modes: Int32Array;
  readonly isReached: Uint8Array;
  /** By position, a key that is equal only for the same instruction on the same registers. */
  readonly keys: readonly string[];

  /** `entering` has the positions that other code leads to, each with its mode. */
  constructor(readonly program: Program, readonly code: Code, entering: Iterable<readonly [number, number]>) {
    const { operations, targets } = code;
    const modes = this.modes = new Int32Array(operations.length).fill(UNREACHED);
    const pending: number[] = [];
    const arrive = (position: number, mode: number): void => {
      if (position === NOWHERE || position >= modes.length) return;
      const joined = modes[position] === UNREACHED ? mode : joinModes(modes[position], mode);
      if (joined !== modes[position]) pending.push(position);
      modes[position] = joined;
    };
    for (const [position, mode] of entering) arrive(position, mode);
    for (let position; (position = pending.pop()) !== undefined;) {
      const [{ flow }, mode] = [operations[position], this.#after(position)];
      arrive(targets[position], mode);
      if (fallsThrough(flow) && !isCall(flow)) arrive(position + 1, mode);
    }
    this.isReached = Uint8Array.from(modes, (mode) => Number(mode !== UNREACHED));
    for (let position = 0; position < modes.length; position++) {
      if (modes[position] === UNREACHED) modes[position] = position === 0 ? 0 : this.#after(position - 1);
    }
    this.keys = operations.map((operation, position) => this.#keyOf(operation, modes[position]));
  }

  #after(position: number): number {
    const { modes: rules } = this.program.target;
    const { role, words } = this.code.operations[position];
    if (!rules?.areSetBy(role, words[0])) return this.modes[position];
    const previous = this.code.operations[position - 1] as Operation | undefined;
    return rules.after(role, words, 0, previous?.role ?? Role.None, previous?.words[0] ?? 0) ?? UNKNOWN_MODE;
  }

  #keyOf({ key, encoding }: Operation, mode: number): string {
    if (mode === 0) return key;
    const banks = Array.from(vectorEffectsOf(this.program.table, encoding), (each) => bankOf(mode, effectSlot(each)));
    return banks.every((bank) => bank === 0) ? key : `${key} in ${banks}`;
  }
}

/** Those of the object's code, and of the listing's. It also aims the listing's long jumps. */
export function banksOf(source: Source, edited: Edited, required: readonly Anchor[]): { old: Banks; now: Banks } {
  const { program } = source;
  const modeAt = (site: number): number => bankModes(program)[source.indexes[site]];
  const starts = new Map(required.flatMap(({ site, line, isInstruction }) => isInstruction ? [] : [[site, line]]));
  const entries = required.flatMap(({ site, line, isInstruction }) => {
    if (isInstruction && source.targets[site] !== NOWHERE) edited.targets[line] = starts.get(source.targets[site])!;
    if (isInstruction) return isCall(source.operations[site].flow) ? { site: site + 1, line: line + 1 } : [];
    return site < source.length && source.instruction(site).entries.length > 0 ? { site, line } : [];
  }).filter(({ site }) => site < source.length);
  return {
    old: new Banks(program, source, entries.map(({ site }) => [site, modeAt(site)])),
    now: new Banks(program, edited, entries.map(({ site, line }) => [line, modeAt(site)])),
  };
}

type Objection = Pick<Complaint, "code" | "reason" | "advice">;

/**
 * Holds a line to the registers that it had, if it is the object's instruction in the mode `oldMode`, and to those that
 * its comments give. A comment also says that a change of bank is meant.
 */
export function bankObjection(
  { table }: Program,
  { encoding }: Operation,
  { fullNumbers }: Statement,
  mode: number,
  oldMode: number | undefined,
): Objection | undefined {
  const effects = Array.from(vectorEffectsOf(table, encoding));
  if (effects.some((effect) => physicalVgpr(effect, mode) === undefined)) {
    return {
      code: "unknown-bank-mode",
      reason: "the VGPR banks are not the same on every path to this line",
      advice: "Set the banks before it.",
    };
  }
  const name = (first: number, effect: number): string => tupleName("v", first, effectCount(effect));
  const stands = (effect: number): string =>
    `here ${name(effectFirst(effect), effect)} stands for ${name(physicalVgpr(effect, mode)!, effect)}`;
  for (const { named, full } of fullNumbers) {
    const meant = full - full % BANK_SIZE + named;
    const found = effects.findIndex((effect) => physicalVgpr(effect, mode) === meant);
    const other = effects.find((effect) => effectFirst(effect) === named);
    if (found >= 0) effects.splice(found, 1);
    else if (other !== undefined) return wrongBank(`${stands(other)}, and its comment says v${full}`);
  }
  for (const effect of oldMode === undefined ? [] : effects) {
    const old = physicalVgpr(effect, oldMode!);
    if (old === undefined || old === physicalVgpr(effect, mode)) continue;
    return wrongBank(`${stands(effect)}, and in the object it stands for ${name(old, effect)}`);
  }
  return undefined;
}

/**
 * A switch also states the banks that it finds, for the trap handler. One of the object's, which found `oldMode`, is held
 * to that only if it was right there.
 */
export function switchObjection(
  { target: { modes } }: Program,
  { role, words: [word] }: Operation,
  mode: number,
  oldMode: number | undefined,
): Objection | undefined {
  const restated = (from: number): string | undefined => isKnown(from) ? modes!.restated(role, word, from) : undefined;
  const right = restated(mode);
  if (right === undefined || (oldMode !== undefined && restated(oldMode) !== undefined)) return undefined;
  const reason = "this switch misstates the banks before it, which a trap handler needs";
  return { code: "wrong-bank", reason, advice: `Write ${right}.` };
}

function wrongBank(reason: string): Objection {
  const advice = "Set the banks that it needs. If the change is meant, give the full number: v1 /*v257*/.";
  return { code: "wrong-bank", reason, advice };
}
