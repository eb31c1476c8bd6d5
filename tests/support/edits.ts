/**
 * A program and the edits of one pass, in one text. A line that starts with one of these is no part of the program:
 *
 * | Line     | Its code goes                                |
 * | -------- | -------------------------------------------- |
 * | `< CODE` | before the next instruction                  |
 * | `= CODE` | in place of the last one; a bare `=` removes |
 * | `> CODE` | after the last one                           |
 *
 * The code may branch to the program's labels. `$s` and `$v` are a borrowed SGPR and VGPR.
 *
 * @module
 */

import { userPass } from "../../lib/recipe/user_pass.ts";
import { assembleProgram } from "./program.ts";

const PARTS = { "<": "before", "=": "replace", ">": "after" };
const isInstruction = (line) => /^[a-z]/.test(line) && !line.endsWith(":");

function parse(text) {
  const rows = [];
  let before;
  for (const line of text.split("\n").map((line) => line.trim())) {
    const [part, code] = [PARTS[line[0]], line.slice(1).trim()];
    if (part === "before") (before ??= []).push(code);
    else if (part !== undefined) (rows.findLast(({ line }) => isInstruction(line))[part] ??= []).push(code);
    else if (!isInstruction(line)) rows.push({ line });
    else {
      rows.push({ line, before });
      before = undefined;
    }
  }
  return rows;
}

/** The program with the edits made in its text, and these registers in place of the loans. */
export function editedText(text, { sgpr, vgpr }) {
  return parse(text).flatMap(({ line, before = [], replace = [line], after = [] }) => [...before, ...replace, ...after])
    .join("\n").replaceAll("$s", sgpr).replaceAll("$v", vgpr);
}

/** Gives the source, its labels, and the pass. The other arguments are those of `assembleProgram`. */
export function programWithEdits(text, { name = "edit", changes } = {}, ...rest) {
  const rows = parse(text);
  const isEdited = ({ before, replace, after }) => before ?? replace ?? after;
  const marked = rows.map((row, n) => isEdited(row) ? `site${n}:\n${row.line}` : row.line);
  const { bytes: source, labels } = assembleProgram(marked.join("\n"), ...rest);
  const edits = new Map(rows.flatMap((row, n) => isEdited(row) ? [[labels[`site${n}`], row]] : []));

  function* plan(_, context) {
    const byAddress = instructionsOf(context.object);
    const own = new Set();
    for (const start of context.blockStarts()) for (let at = start; at; at = at.next) own.add(at.position);
    for (const [address, row] of edits) {
      const site = byAddress.get(address);
      if (own.has(site?.position)) yield editOf(site, row, context, (label) => byAddress.get(labels[label]));
    }
  }
  return { source, labels, pass: userPass(name, { changes, plan }) };
}

const instructionsOf = (object) =>
  new Map(object.find(() => true).filter(({ isAdded }) => !isAdded).map((each) => [each.address, each]));

function editOf(site, row, context, instructionAt) {
  const all = Object.values(PARTS).flatMap((part) => row[part] ?? []).join("\n");
  const borrowed = [];
  const sgpr = all.includes("$s") ? context.borrowSgprs(site, 1) : undefined;
  if (sgpr?.kind === "refusal") return sgpr;
  if (sgpr) borrowed.push(sgpr);
  const vgpr = all.includes("$v") ? context.borrowVgprs(site, 1, { held: borrowed, bank: 0 }) : undefined;
  if (vgpr?.kind === "refusal") return vgpr;
  if (vgpr) borrowed.push(vgpr);
  const [before, replace, after] = Object.values(PARTS).map((part) =>
    row[part]?.join("\n").replaceAll("$s", sgpr?.name).replaceAll("$v", vgpr?.name)
  );
  const named = Array.from(all.matchAll(/branch\w* (\w+)$/gm), ([, label]) => [label, instructionAt(label)]);
  const targets = named.filter(([, target]) => target !== undefined);
  return {
    kind: "edit",
    site,
    before,
    replace,
    after,
    borrowed,
    ...targets.length > 0 && { targets: Object.fromEntries(targets) },
  };
}
