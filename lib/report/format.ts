/**
 * The report of a run. `docs/formats.md` describes the stored format; keys may be added within a version.
 *
 * @module
 */

import type { Choices } from "../layout/choices.ts";
import type { OldAndNew } from "../rewrite/cost.ts";
import type { RewriteResult } from "../rewrite/result.ts";
import { printableJson } from "../support/text.ts";
import type { CheckFinding } from "./hazards.ts";

export const REPORT_FORMAT = "hotswap-report";
export const REPORT_VERSION = 1;

export const STATUSES = [
  "rewritten",
  "unchanged",
  "partial",
  "refused",
  /** It can be rewritten, but another member or a failed write kept its file from being written. */
  "withheld",
  /** For another processor, or not machine code. */
  "copied",
  "excluded",
  /** It may hold code that the recipe is for, and that hotswap cannot reach. */
  "unopened",
  "error",
] as const;

export type Status = typeof STATUSES[number];

/** `live[n]` is the most SGPRs that are live in the `step` bytes from `address + n * step`. */
export interface Pressure {
  readonly step: number;
  readonly live: readonly number[];
}

/** A kernel or device function of the input, and what the recipe chose for it. */
export interface KernelRecord extends Choices {
  readonly name: string;
  readonly kind: "kernel" | "function";
  readonly address: number;
  readonly size: number;
  readonly sgprCount?: number;
  readonly vgprCount?: number;
  /** Those that were on, whether or not they found a site. */
  readonly passes: readonly string[];
  /** By pass, where its choices differ from the kernel's. */
  readonly passChoices?: Readonly<Record<string, Choices>>;
  readonly pressure?: Pressure;
}

/** What became of one object's bytes, wherever they came from. */
export interface ObjectRecord extends Partial<Omit<RewriteResult, "status" | "bytes">> {
  readonly status: Status;
  readonly processor?: string;
  readonly recipe?: string;
  readonly sourceSize?: number;
  readonly outputHash?: string;
  readonly outputSize?: number;
  readonly kernels?: readonly KernelRecord[];
  /** Whether the recipe's output is for A0, where its processor has steppings. Release 0.1 did not say. */
  readonly isForA0?: boolean;
  /** The user's passes that changed it, and whose results nothing has checked. */
  readonly trusted?: readonly string[];
  /** Of its whole file, in bytes. Only the first entry of a file that changed has it. */
  readonly fileSize?: OldAndNew;
  /** After `check --fix`: by rule, how many findings are gone. */
  readonly mended?: Readonly<Record<string, number>>;
  /** After `check --fix`: those that are left, at the output's addresses. */
  readonly findings?: readonly CheckFinding[];
  /** Why it is copied, excluded, unopened or an error. */
  readonly reason?: string;
}

/** One code object, or a file about which there is something to say. */
export interface Entry extends ObjectRecord {
  readonly path: string;
  /** Its path inside the folder that was given, or else its file name. */
  readonly name: string;
  readonly member?: string;
  /** Where its file was written, if it was. */
  readonly output?: string;
}

/** Which parts of a run that was split `count` ways a report covers, from 1. */
export interface Shards {
  readonly count: number;
  readonly covered: readonly number[];
}

export interface ReportHeader {
  /** The version of hotswap. */
  readonly hotswap: string;
  readonly shards?: Shards;
}

export interface Report extends ReportHeader {
  readonly entries: readonly Entry[];
}

/** Whether the entry holds nothing that is known, or feared, to misbehave on A0. */
export function isPassing({ status }: ObjectRecord): boolean {
  return ["rewritten", "unchanged", "copied", "excluded"].includes(status);
}

export function entryName({ name, member }: Pick<Entry, "name" | "member">): string {
  return member === undefined ? name : `${name}(${member})`;
}

/** Ends the first line of a report as hotswap writes it. */
export const ENTRIES_START = ',"entries":[';

/** A report's text in pieces, one entry to a line, so that neither a writer nor a reader needs it all in one string. */
export function* reportText({ hotswap, shards }: ReportHeader, entries: Iterable<string>): Generator<string> {
  const header = JSON.stringify({ format: REPORT_FORMAT, version: REPORT_VERSION, hotswap, shards });
  yield printableJson(header.slice(0, -1)) +
    ENTRIES_START;
  let separator = "\n";
  for (const entry of entries) {
    yield separator + printableJson(entry);
    separator = ",\n";
  }
  yield "\n]}\n";
}
