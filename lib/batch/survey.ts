/**
 * Decides what a file holds: code objects, nothing of interest, or something that may hide code. `rewrite` and
 * `scan` share it, so that neither misses what the other sees.
 *
 * @module
 */

import { HEAD_SIZE, identify, isContainer } from "../container/identify.ts";
import { notCode, openIfContainer } from "../container/open.ts";
import type { Container, Identity, Member, StrayCode } from "../container/types.ts";
import { isLoaded, readElfTables, SHF_EXECINSTR, SHT_NOBITS, SHT_NOTE } from "../object/elf.ts";
import { isGeneric, membersOf } from "../object/processor.ts";
import type { ObjectRecord } from "../report/format.ts";
import type { ByteSource } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { folderOf } from "../support/system/paths.ts";
import { PIPE, readByRange, readInput, readStart, statIfAny } from "../support/system/read.ts";
import { counted } from "../support/text.ts";
import type { Scope } from "./scope.ts";
import type { Item } from "./walk.ts";

/** The most that a gzip file may hold, and still be searched. */
const LARGEST_GZIP = 256 * 2 ** 20;

/** A smaller file is quicker to read whole. */
const WORTH_RANGES = 16 * 2 ** 20;

export interface Survey {
  /** Undefined if the file has no code object to look at, and so was not read; or if it is read by range. */
  readonly bytes?: Uint8Array;
  /** Undefined for a bare object, which is to be looked at unless it has a `record`. */
  readonly container?: Container;
  /** What there is to say about the file as a whole. */
  readonly record?: ObjectRecord;
}

/**
 * In a folder, only objects for a processor that the scope wants are read. With `byRange`, a large container is read
 * member by member.
 *
 * @throws {InputError} If the file is broken, or the user named it and it holds no code.
 */
export async function survey(item: Item, scope: Scope, byRange: boolean = false): Promise<Survey> {
  if (item.kind === "unreadable") throw item.error;
  const isNamed = item.root === undefined;
  if (!isNamed || item.isExcluded) {
    const head = readStart(item.source, HEAD_SIZE);
    const identity = identify(head);
    const reason = `It is ${identity.description}`;
    const isPlain = identity.kind === "other" || identity.kind === "bitcode";
    if (item.isExcluded) return isPlain ? {} : { record: { status: "excluded", reason } };
    if ((isPlain || identity.kind === "closed-archive") && !scope.seeksHiddenCode) return {};
    if (isPlain) return { record: recordOfStrays(await straysIn(readByRange(item.source)), scope) };
    if (identity.kind === "closed-archive") {
      if (await isHarmlessGzip(head, item.source, scope)) return {};
      return { record: unopened(`${reason}, which hotswap cannot open, and may hold GPU code`) };
    }
    if (identity.kind === "code-object" && (!scope.wants(identity.processor) || !identity.isLinked)) {
      const isDebug = scope.mustNotMiss(identity.processor) && isDebugFile(readInput(item.source));
      return { record: isDebug ? debugFile(identity) : passedOver(identity, scope) };
    }
  }
  const large = byRange ? largeContainer(item.source) : undefined;
  const bytes = large?.subarray(0, HEAD_SIZE) ?? readInput(item.source);
  const found = await (large ? surveyOther(large, identify(bytes), scope) : surveyBytes(bytes, scope));
  const isEmpty = (found.bytes ?? found.container) === undefined && found.record?.status !== "unopened";
  if (isNamed && isEmpty) throw await notCode(bytes, identify(bytes), found.record?.notices);
  return found;
}

function largeContainer(path: string): ByteSource | undefined {
  const info = path === PIPE ? undefined : statIfAny(path);
  const isLarge = info !== undefined && info.isFile && info.size >= WORTH_RANGES;
  return isLarge && isContainer(identify(readStart(path, HEAD_SIZE)).kind) ? readByRange(path) : undefined;
}

export async function surveyBytes(bytes: Uint8Array, scope: Scope): Promise<Survey> {
  const identity = identify(bytes);
  if (identity.kind === "code-object") {
    if (isDebugFile(bytes)) return { bytes, record: debugFile(identity) };
    const { processor } = identity;
    return scope.mustNotMiss(processor) && !scope.wants(processor)
      ? { record: passedOver(identity, scope) }
      : { bytes };
  }
  const found = await surveyOther(bytes, identity, scope);
  return found.container === undefined ? found : { bytes, ...found };
}

/** A file that is no code object. */
async function surveyOther(bytes: ByteSource, identity: Identity, scope: Scope): Promise<Survey> {
  const container = await openIfContainer(bytes, identity);
  const { members = [], notices = [] } = container ?? {};
  const isSearched = identity.kind === "other" && scope.seeksHiddenCode;
  const hidden = recordOfStrays(container?.strays ?? (isSearched ? await straysIn(bytes) : []), scope);
  const record: ObjectRecord | undefined = hidden !== undefined
    ? { ...hidden, notices }
    : notices.length > 0
    ? { status: "copied", reason: `It is ${identity.description}`, notices }
    : undefined;
  return members.length > 0 ? { container, record } : { record };
}

/** The record of a member that is not wanted; undefined for one that is, even if it turns out to be broken. */
export async function surveyMember(
  member: Member,
  bytes: Uint8Array,
  { members }: Container,
  scope: Scope,
): Promise<ObjectRecord | undefined> {
  const { processor, target, path } = member;
  const identity = identify(bytes);
  if (identity.kind === "code-object") {
    if (isDebugFile(bytes)) return debugFile(identity);
    return scope.wants(identity.processor) && identity.isLinked ? undefined : passedOver(identity, scope);
  }
  const reason = `It is ${identity.description}`;
  const copied: ObjectRecord = { status: "copied", processor, reason };
  if (identity.kind === "bitcode") {
    const mayRun = processor === undefined
      // The runtime compiles SPIR-V only where the same bundle has no machine code for the GPU.
      ? target.includes("spirv") && scope.processors.flatMap(membersOf).some((name) =>
        scope.mustNotMiss(name) &&
        !members.some((other) =>
          membersOf(other.processor ?? "").some((runsOn) => runsOn.startsWith(name)) &&
          folderOf(other.path) === folderOf(path)
        )
      )
      : scope.mustNotMiss(processor);
    return mayRun ? unopened(`${reason}, which becomes machine code only later: use hotswap launch`) : copied;
  }
  if (!scope.seeksHiddenCode) return copied;
  if (processor === undefined || !scope.processors.includes(processor) && !scope.mustNotMiss(processor)) {
    return recordOfStrays(await straysIn(bytes), scope) ?? copied;
  }
  if (identity.kind === "other" || identity.kind === "host-elf") return undefined;
  return unopened(`${reason}, and hotswap opens no container inside another`);
}

/** Whether a file has code that must not be missed, or may hide some. */
export async function holdsCode(item: Item, wider: Scope): Promise<boolean> {
  const scope = wider.narrowed();
  try {
    const { bytes, container, record } = await survey({ ...item, root: item.root ?? "" }, scope, true);
    if (record?.status === "unopened") return true;
    if (container === undefined) return bytes !== undefined && record === undefined;
    for (const member of container.members) {
      if ((await surveyMember(member, member.read(), container, scope))?.status !== "copied") return true;
    }
    return false;
  } catch (error) {
    if (error instanceof InputError) return true;
    throw error;
  }
}

/** What `objcopy --only-keep-debug` leaves: the headers of the code, and no bytes of anything that is loaded. */
function isDebugFile(bytes: Uint8Array): boolean {
  try {
    const loaded = readElfTables(bytes).sections.filter(isLoaded);
    return loaded.some(({ flags }) => flags & SHF_EXECINSTR) &&
      loaded.every(({ type }) => type === SHT_NOBITS || type === SHT_NOTE);
  } catch (error) {
    if (error instanceof InputError) return false;
    throw error;
  }
}

type ObjectIdentity = Identity & { kind: "code-object" };

function debugFile({ processor, description }: ObjectIdentity): ObjectRecord {
  return { status: "copied", processor, reason: `It is the debug file of ${description}, and holds no code` };
}

function passedOver({ processor, description }: ObjectIdentity, scope: Scope): ObjectRecord {
  if (!scope.mustNotMiss(processor)) return { status: "copied", processor, reason: `It is ${description}` };
  const reason = isGeneric(processor) && !scope.processors.includes(processor)
    ? `It is code for ${processor}, which may run on ${scope.nameFor(processor)}, and the recipe is not for it: ` +
      `list it under "processor"`
    : `It is ${description}, which can be rewritten only once it is linked`;
  return { ...unopened(reason), processor };
}

function unopened(reason: string): ObjectRecord {
  return { status: "unopened", reason };
}

/** Undefined if all of them may be missed. */
function recordOfStrays(all: readonly StrayCode[], scope: Scope): ObjectRecord | undefined {
  const [first, ...others] = all.filter(({ processor }) => processor === undefined || scope.mustNotMiss(processor));
  const more = others.length > 0 ? `, and ${counted(others.length, "more piece")} of code` : "";
  return first && unopened(`It holds ${first.description}${more}, which hotswap cannot replace`);
}

async function straysIn(file: ByteSource): Promise<readonly StrayCode[]> {
  return await (await import("../container/container.ts")).findStrays(file);
}

/** Installations are full of manuals and change logs in gzip form. They are searched as any plain file is. */
async function isHarmlessGzip(head: Uint8Array, path: string, scope: Scope): Promise<boolean> {
  if (head[0] !== 0x1f) return false;
  const { gunzipSync, constants } = await import("node:zlib");
  try {
    if (identify(gunzipSync(head, { finishFlush: constants.Z_SYNC_FLUSH })).kind !== "other") return false;
    const contents = new Uint8Array(gunzipSync(readInput(path), { maxOutputLength: LARGEST_GZIP }));
    return identify(contents).kind === "other" && recordOfStrays(await straysIn(contents), scope) === undefined;
  } catch {
    return false;
  }
}
