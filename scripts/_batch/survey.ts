/**
 * Decides what a file holds: code objects, nothing of interest, or something that may hide gfx1250 code. `rewrite` and
 * `scan` share it, so that neither misses what the other sees.
 *
 * @module
 */

import { HEAD_SIZE, identify } from "../../lib/container/identify.ts";
import type { Container, Identity, Member } from "../../lib/container/types.ts";
import type { ObjectRecord } from "../../lib/report/format.ts";
import { counted } from "../../lib/text.ts";
import { readHead, readInput } from "../_cli/files.ts";
import { isGfx1250, notCode, openIfContainer } from "../_cli/objects.ts";
import type { Item } from "./walk.ts";

export interface Survey {
  /** Undefined if the file has no code object to look at, and so was not read. */
  readonly bytes?: Uint8Array;
  /** Undefined, where there are bytes, if they are a bare object. */
  readonly container?: Container;
  /** What there is to say about the file as a whole. */
  readonly record?: ObjectRecord;
}

/**
 * In a folder, only objects for a processor that is `wanted` are read.
 *
 * @throws {InputError} If the file is broken, or the user named it and it holds no code.
 */
export async function survey(item: Item, wanted: (processor: string) => boolean = isGfx1250): Promise<Survey> {
  if (item.kind === "unreadable") throw item.error;
  const isNamed = item.root === undefined;
  if (!isNamed || item.isExcluded) {
    const head = readHead(item.path, HEAD_SIZE);
    const identity = identify(head);
    const reason = `It is ${identity.description}`;
    if (identity.kind === "other" || identity.kind === "bitcode") return {};
    if (item.isExcluded) return { record: { status: "excluded", reason } };
    if (identity.kind === "closed-archive") {
      if (await isCompressedText(head)) return {};
      return { record: unopened(`${reason}, which hotswap cannot open, and may hold GPU code`) };
    }
    if (identity.kind === "code-object" && (!wanted(identity.processor) || !identity.isLinked)) {
      return { record: passedOver(identity) };
    }
  }
  const bytes = readInput(item.path);
  const identity = identify(bytes);
  if (identity.kind === "code-object") return { bytes };
  const container = await openIfContainer(bytes, identity);
  if (container === undefined) throw await notCode(bytes, identity);
  const { members, notices } = container;
  const strays = container.strays.filter(({ processor }) => processor === undefined || processor === "gfx1250");
  const more = strays.length > 1 ? `, and ${counted(strays.length - 1, "more piece")} of code` : "";
  const record: ObjectRecord | undefined = strays.length > 0
    ? { ...unopened(`It holds ${strays[0].description}${more}, which hotswap cannot replace`), notices }
    : notices.length > 0
    ? { status: "copied", reason: `It is ${identity.description}`, notices }
    : undefined;
  if (members.length > 0) return { bytes, container, record };
  if (isNamed) throw await notCode(bytes, identity, [...notices, ...strays.length > 0 ? [record!.reason!] : []]);
  return { record };
}

/** The record of a member that is not `wanted`; undefined for one that is, even if it turns out to be broken. */
export function surveyMember(
  member: Member,
  bytes: Uint8Array,
  wanted: (processor: string) => boolean = isGfx1250,
): ObjectRecord | undefined {
  const identity = identify(bytes);
  if (identity.kind === "code-object") {
    return wanted(identity.processor) && identity.isLinked ? undefined : passedOver(identity);
  }
  const reason = `It is ${identity.description}`;
  if (identity.kind === "bitcode") {
    const isOurs = member.processor === undefined || isGfx1250(member.processor);
    const notices = isOurs ? [`${reason}, which becomes machine code only later, so it is not rewritten`] : undefined;
    return { status: "copied", processor: member.processor, reason, notices };
  }
  if (!isGfx1250(member.processor)) return { status: "copied", processor: member.processor, reason };
  if (identity.kind === "other" || identity.kind === "host-elf") return undefined;
  return unopened(`${reason}, and hotswap opens no container inside another`);
}

function passedOver({ processor, description }: Identity & { kind: "code-object" }): ObjectRecord {
  return processor === "gfx1250"
    ? { ...unopened(`It is ${description}, which can be rewritten only once it is linked`), processor }
    : { status: "copied", processor, reason: `It is ${description}` };
}

function unopened(reason: string): ObjectRecord {
  return { status: "unopened", reason };
}

/** Installations are full of manuals and change logs in gzip form. */
async function isCompressedText(head: Uint8Array): Promise<boolean> {
  if (head[0] !== 0x1f) return false;
  const { gunzipSync, constants } = await import("node:zlib");
  try {
    const start = gunzipSync(head, { finishFlush: constants.Z_SYNC_FLUSH });
    return start.length > 0 && !start.includes(0) && identify(start).kind === "other";
  } catch {
    return false;
  }
}
