/**
 * What release 0.1 promised of debug data, to which its rewrites are held: it kept a section as it was or dropped it,
 * and it dropped DWARF and unwind data if a function moved.
 *
 * @module
 */

import * as elf from "../../object/elf.ts";
import { descriptionOf } from "../../object/provenance.ts";
import type { CodeObject, Section } from "../../object/types.ts";
import type { Findings } from "../program/findings.ts";

export function isDroppedBy01(section: Section): boolean {
  return (elf.isLoaded(section) ? /^\.(eh_frame|sframe$)/ : /^\.(z?debug_|eh_frame|sframe$)/).test(section.name);
}

export function isWrittenBy01(object: CodeObject): boolean {
  return descriptionOf(object)?.keepsDebugData === false;
}

/** For an object in which a function has moved. */
export function checkDroppedBy01(object: CodeObject, findings: Findings): void {
  if (!isWrittenBy01(object)) return;
  const stale = object.sections.find((section) => section.size > 0 && isDroppedBy01(section));
  if (stale === undefined) return;
  const message = `${elf.describeSection(stale)} describes code that has moved`;
  findings.inKernel({ kind: "stale-debug-data" }, undefined, message);
}
