/**
 * Reads a stored report. Keys that a later release added are kept, so that merging loses nothing.
 *
 * @module
 */

import { z } from "zod";
import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import { ENTRIES_START, type Report, REPORT_FORMAT, REPORT_VERSION, STATUSES } from "./format.ts";

const NEWLINE = 10;
const text = z.string();
const whole = z.number().int().nonnegative();
const list = <T extends z.ZodType>(item: T) => z.array(item).optional();

const location = z.looseObject({ kernel: text, address: whole, instruction: text });
const oldAndNew = z.looseObject({ old: whole, new: whole });
const choices = z.looseObject({ placement: text, farJump: text, sgprPolicy: text });

const entry = z.looseObject({
  path: text,
  name: text,
  member: text.optional(),
  output: text.optional(),
  status: z.enum(STATUSES),
  reason: text.optional(),
  processor: text.optional(),
  recipe: text.optional(),
  sourceHash: text.optional(),
  outputHash: text.optional(),
  sourceSize: whole.optional(),
  outputSize: whole.optional(),
  isForA0: z.boolean().optional(),
  trusted: list(text),
  fileSize: oldAndNew.optional(),
  cost: z.looseObject({
    instructions: oldAndNew,
    loopInstructions: oldAndNew,
    kernels: z.array(z.looseObject({
      name: text,
      sgprs: oldAndNew.optional(),
      vgprs: oldAndNew.optional(),
      scratchBytes: oldAndNew.optional(),
      occupancy: oldAndNew.optional(),
    })),
  }).optional(),
  siteCounts: z.record(text, whole).optional(),
  sites: list(z.looseObject({
    kernel: text,
    address: whole,
    pass: text,
    placement: text,
    borrowed: z.array(z.looseObject({ registers: text, source: text, use: text })),
  })),
  refusals: list(location.extend({ code: text, pass: text.optional(), reason: text, advice: text })),
  remaining: list(location.extend({ pass: text })),
  warnings: list(location.extend({ pass: text, message: text })),
  notices: list(text),
  mended: z.record(text, whole).optional(),
  findings: list(location.extend({ rule: text, severity: text })),
  kernels: list(choices.extend({
    name: text,
    kind: text,
    address: whole,
    size: whole,
    sgprCount: whole.optional(),
    vgprCount: whole.optional(),
    passes: z.array(text),
    passChoices: z.record(text, choices).optional(),
    pressure: z.looseObject({ step: whole.positive(), live: z.array(whole) }).optional(),
  })),
});

const report = z.looseObject({
  hotswap: text,
  shards: z.looseObject({ count: whole.positive().max(1e6), covered: z.array(whole.positive()) }).optional(),
  entries: z.array(entry),
});

/** @throws {InputError} If `bytes` are no report, or one of a later version. */
export function parseReport(bytes: Uint8Array): Report {
  const data = parseJson(bytes) as { format?: unknown; version?: unknown } | null;
  if (data?.format !== REPORT_FORMAT) throw new InputError("It is not a report: write one with rewrite --report");
  if (data.version !== REPORT_VERSION) {
    const version = printable(String(JSON.stringify(data.version)));
    throw new InputError(`The report has version ${version}, and this hotswap reads version ${REPORT_VERSION}`);
  }
  const issue = report.safeParse(data).error?.issues[0];
  if (issue !== undefined) {
    throw new InputError(printable(`The report is damaged at ${issue.path.map(String).join(".")}: ${issue.message}`));
  }
  // The data as it was read keeps the order of its keys.
  return data as unknown as Report;
}

function parseJson(bytes: Uint8Array): unknown {
  try {
    return parseByLine(bytes);
  } catch {
    // Another program may have laid it out differently.
  }
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    throw new InputError("It is not a report: it is not JSON, or is cut short");
  }
}

/** A report may be longer than the longest string, but hotswap writes it with one entry to a line. */
function parseByLine(bytes: Uint8Array): unknown {
  const decoder = new TextDecoder();
  let start = 0;
  const nextLine = (): string => {
    const end = bytes.indexOf(NEWLINE, start);
    if (end < 0) throw new SyntaxError("a line has no end");
    return decoder.decode(bytes.subarray(start, (start = end + 1) - 1));
  };
  const head = nextLine();
  if (!head.endsWith(ENTRIES_START)) throw new SyntaxError("the entries do not follow the first line");
  const entries: unknown[] = [];
  for (let line = nextLine(); line !== "]}"; line = nextLine()) entries.push(JSON.parse(line.replace(/,$/, "")));
  if (start < bytes.length) throw new SyntaxError("text follows the entries");
  return { ...JSON.parse(`${head}]}`), entries };
}
