/**
 * Assembles an edit's text, which may define labels and branch to them.
 *
 * @module
 */

import { assemble } from "../isa/assemble.ts";
import { withoutComments } from "../isa/syntax/tokens.ts";
import { Flow, type Isa } from "../isa/types.ts";

/** A label's definition, or a branch to it. */
export interface LabelUse {
  /** The word that the label stands before, or the branch's own. Its offset is left at zero. */
  readonly at: number;
  readonly name: string;
  /** The branch's mnemonic. Undefined for a definition. */
  readonly branch?: string;
}

export interface Assembled {
  readonly words: Uint32Array;
  readonly labels: readonly LabelUse[];
}

const DEFINITION = /^\s*([A-Za-z_.$][\w.$]*):\s*$/;
const BRANCH = /^\s*(\w+)\s+([A-Za-z_.$][\w.$]*)\s*$/;
const NO_LABELS: readonly LabelUse[] = [];

export function isBranch(flow: number): boolean {
  return flow === Flow.Branch || flow === Flow.ConditionalBranch;
}

function labelIn(isa: Isa, line: string): Omit<LabelUse, "at"> | undefined {
  const [, defined] = DEFINITION.exec(line) ?? [];
  if (defined !== undefined) return { name: defined };
  const [, branch, name] = BRANCH.exec(line) ?? [];
  const branches = branch !== undefined && isa.idsNamed(branch.toLowerCase()).some((id) => isBranch(isa.flow[id]));
  return branches ? { name, branch } : undefined;
}

/** @throws {AssemblyError} */
export function assembleWithLabels(isa: Isa, text: string): Assembled {
  const lines = withoutComments(text).split("\n");
  const found = lines.map((line) => labelIn(isa, line));
  if (found.every((use) => use === undefined)) return { words: assemble(isa, text), labels: NO_LABELS };
  const plain = found.map((use, n) => use === undefined ? lines[n] : use.branch ? `${use.branch} 0` : "");
  // All at once, so that an error has the number of its line.
  const words = assemble(isa, plain.join("\n"));
  const labels: LabelUse[] = [];
  let at = 0;
  found.forEach((use, n) => {
    if (use !== undefined) labels.push({ ...use, at });
    at += assemble(isa, plain[n]).length;
  });
  return { words, labels };
}
