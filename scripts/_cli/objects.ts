/**
 * Goes through a command's objects. One object's failure is reported, and does not stop the others.
 *
 * @module
 */

import {
  ERRATA_PROCESSORS,
  findObject,
  findObjects,
  type FoundObject,
  type PassedOver,
  type Place,
  placeName,
  walk,
  type WalkOptions,
} from "../../lib/toolkit/finding.ts";
import { printable } from "../../lib/toolkit/text.ts";
import { complain, note, reportFailure } from "./failure.ts";
import { flush } from "./output.ts";

export function isGfx1250(processor: string | undefined): boolean {
  return ERRATA_PROCESSORS.some((known) => known === processor);
}

/** Every code object of every file. */
export async function forEachObject(
  paths: readonly string[],
  visit: (found: FoundObject) => void | Promise<void>,
): Promise<void> {
  for (const path of paths) {
    try {
      for await (const found of findObjects(path, { onNotice: note })) {
        try {
          await visit(found);
        } catch (error) {
          reportFailure(error, placeName(found));
        }
      }
    } catch (error) {
      reportFailure(error, path);
    }
  }
}

/** The one code object that a command works on. Commands offer `--member PATH` for it. */
export function readOneObject(path: string, member?: string, processors?: readonly string[]): Promise<FoundObject> {
  return findObject(path, { member, processors, onNotice: note });
}

export interface Visitor {
  /** Whether notes are left out. */
  readonly isBrief?: boolean;
  visit(found: FoundObject): void | Promise<void>;
  passOver?(passed: PassedOver): void;
  /** After the failure was reported. */
  fail?(place: Place, reason: string): void;
}

/** Everything in files and folders. */
export async function visitObjects(inputs: readonly string[], options: WalkOptions, visitor: Visitor): Promise<void> {
  for await (const found of walk(inputs, options)) {
    try {
      if (found.kind === "error") throw found.error;
      if (found.kind === "object") await visitor.visit(found);
      else {
        if (found.kind === "unopened") complain(`not opened. ${printable(found.reason!)}`, placeName(found));
        for (const notice of visitor.isBrief ? [] : found.notices) note(notice, placeName(found));
        visitor.passOver?.(found);
      }
    } catch (error) {
      const { message } = reportFailure(error, placeName(found));
      visitor.fail?.({ path: found.path, member: found.member }, message);
    }
    flush();
  }
}
