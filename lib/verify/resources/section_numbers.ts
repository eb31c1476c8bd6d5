/**
 * Checks what names a section by its number. A rewrite may renumber sections, so they are compared by name.
 *
 * @module
 */

import { describeSection, infoNamesSection } from "../../object/elf.ts";
import type { CodeObject, ObjectSymbol, Section } from "../../object/types.ts";
import { isCode } from "../../object/validate.ts";
import type { Findings } from "../program/findings.ts";

/** By the number of an old section, the new one of that name. Sections that share a name keep their order. */
export type Namesakes = readonly (Section | undefined)[];

export function findNamesakes(old: CodeObject, object: CodeObject): Namesakes {
  const byName = Map.groupBy(object.sections, ({ name }) => name);
  return old.sections.map(({ name }) => byName.get(name)?.shift());
}

/** Other checks answer for a section that is lost. */
export function checkSectionLinks(old: CodeObject, object: CodeObject, namesakes: Namesakes, findings: Findings): void {
  const infoOf = ({ sections }: CodeObject, section: Section): string | false | undefined =>
    infoNamesSection(section) && sections[section.info]?.name;
  for (const section of old.sections) {
    const now = namesakes[section.index];
    if (now === undefined) continue;
    const isSameLink = old.sections[section.link].name === object.sections[now.link].name;
    if (isSameLink && infoOf(old, section) === infoOf(object, now)) continue;
    findings.inKernel({ kind: "changed-data" }, undefined, `${describeSection(section)} links to another section`);
  }
}

/** The loader finds a variable by its section. Only a symbol among the code may come to lie in another. */
export function keepsSection(old: CodeObject, before: ObjectSymbol, object: CodeObject, after: ObjectSymbol): boolean {
  const [was, now] = [old.sections[before.section], object.sections[after.section]];
  return was.name === now.name || (isCode(was) && isCode(now) && (touches(now, after) || !touches(was, before)));
}

function touches(section: Section, { address }: ObjectSymbol): boolean {
  return address >= section.address && address <= section.address + section.size;
}
