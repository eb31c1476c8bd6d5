/**
 * Decides what a file holds: code objects, nothing of interest, or something that may hide code. `rewrite` and
 * `scan` share it, so that neither misses what the other sees.
 *
 * @module
 */

import { HEAD_SIZE, identify, isArchive, isContainer } from "../container/identify.ts";
import { notCode, openIfContainer } from "../container/open.ts";
import type { AnyContainer, Identity, Member, StrayCode } from "../container/types.ts";
import { isLoaded, readElfTables, SHF_EXECINSTR, SHT_NOBITS, SHT_NOTE } from "../object/elf.ts";
import { isGeneric, membersOf } from "../object/processor.ts";
import type { ObjectRecord } from "../report/format.ts";
import type { ByteSource } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { folderOf } from "../support/system/paths.ts";
import { isWorthRanges, readByRange, readInput, readStart } from "../support/system/read.ts";
import { counted, listOf } from "../support/text.ts";
import type { Scope } from "./scope.ts";
import type { Item } from "./walk.ts";

/** Up to this size, reading a file that turns out not to be wanted costs no more than opening it a second time. */
const READ_AT_ONCE = 2 ** 17;

export interface Survey {
  /** Undefined if the file has no code object to look at, and so was not read. An array, unless it is a large container. */
  readonly bytes?: ByteSource;
  /** Undefined for a bare object, which is to be looked at unless it has a `record`. */
  readonly container?: AnyContainer;
  /** What there is to say about the file as a whole. */
  readonly record?: ObjectRecord;
}

/**
 * In a folder, only objects for a processor that the scope wants are read. A large archive is read piece by piece,
 * and with `byRange` so is any large container.
 *
 * @throws {InputError} If the file is broken, or the user named it and it is no archive and holds no code.
 */
export async function survey(item: Item, scope: Scope, byRange: boolean = false): Promise<Survey> {
  if (item.kind === "unreadable") throw item.error;
  const isNamed = item.root === undefined;
  let small: Uint8Array | undefined;
  if (!isNamed || item.isExcluded) {
    small = item.isExcluded ? undefined : readIfSmall(item);
    const identity = identify(small ?? readStart(item.source, HEAD_SIZE));
    const reason = `It is ${identity.description}`;
    const isPlain = identity.kind === "other" || identity.kind === "bitcode";
    if (item.isExcluded) return isPlain ? {} : { record: { status: "excluded", reason } };
    const isSearched = isPlain || identity.kind === "windows-program";
    if ((isSearched || identity.kind === "closed-archive") && !scope.seeksHiddenCode) return {};
    if (isSearched) return { record: recordOfStrays(await straysIn(small ?? readByRange(item.source)), scope) };
    if (identity.kind === "closed-archive") {
      return { record: unopened(`${reason}, which hotswap cannot open, and may hold GPU code`) };
    }
    if (identity.kind === "code-object" && (!scope.wants(identity.processor) || !identity.isLinked)) {
      const isDebug = scope.mustNotMiss(identity.processor) && isDebugFile(small ?? readInput(item.source));
      return { record: isDebug ? debugFile(identity) : passedOver(identity, scope) };
    }
  }
  const bytes = small ?? readFile(item.source, byRange);
  const identity = identify(bytes);
  if (isArchive(identity.kind)) return await surveyArchive(item, bytes, scope);
  const found = await surveyBytes(bytes, scope);
  const isEmpty = found.bytes === undefined && found.record?.status !== "unopened";
  if (isNamed && isEmpty) throw await notCode(bytes, identity, found.record?.notices);
  return found;
}

/** Undefined if the file is large, or has grown since it was listed. */
function readIfSmall({ source, size }: Item): Uint8Array | undefined {
  const bytes = size <= READ_AT_ONCE ? readStart(source, size + 1) : undefined;
  return bytes !== undefined && bytes.length <= size ? bytes : undefined;
}

function readFile(path: string, byRange: boolean): ByteSource {
  const isWanted = byRange ? isContainer : isArchive;
  return isWorthRanges(path) && isWanted(identify(readStart(path, HEAD_SIZE)).kind)
    ? readByRange(path)
    : readInput(path);
}

/** Test data and downloads that were cut short lie in many a folder, and must not keep it from being copied. */
async function surveyArchive({ root, excludes }: Item, bytes: ByteSource, scope: Scope): Promise<Survey> {
  const { description } = identify(bytes);
  try {
    const found = await surveyBytes(bytes, scope, excludes);
    if (found.container !== undefined || root !== undefined) return found;
    return {
      bytes,
      record: found.record ?? { status: "copied", reason: `It is ${description}, and holds no GPU code` },
    };
  } catch (error) {
    if (!(error instanceof InputError) || root === undefined) throw error;
    return scope.seeksHiddenCode
      ? { record: unopened(`It is ${description}, and may hold GPU code. ${error.message}`) }
      : {};
  }
}

/** `excludes` is for the files in an archive. */
export async function surveyBytes(bytes: ByteSource, scope: Scope, excludes?: Item["excludes"]): Promise<Survey> {
  const identity = identify(bytes);
  if (identity.kind === "code-object") {
    if (isDebugFile(bytes)) return { bytes, record: debugFile(identity) };
    const { processor } = identity;
    return scope.mustNotMiss(processor) && !scope.wants(processor)
      ? { record: passedOver(identity, scope) }
      : { bytes };
  }
  const container = await openIfContainer(bytes, identity, { excludes, seeksStrays: scope.seeksHiddenCode });
  const { members = [], notices = [] } = container ?? {};
  const excluded = container !== undefined && "excluded" in container ? container.excluded : [];
  const isSearched = (identity.kind === "other" || identity.kind === "windows-program") && scope.seeksHiddenCode;
  const hidden = recordOfStrays(container?.strays ?? (isSearched ? await straysIn(bytes) : []), scope);
  const record: ObjectRecord | undefined = hidden !== undefined
    ? { ...hidden, notices }
    : excluded.length > 0
    ? { status: "excluded", reason: `These files in it were not searched for GPU code: ${listOf(excluded)}`, notices }
    : notices.length > 0
    ? { status: "copied", reason: `It is ${identity.description}`, notices }
    : undefined;
  return members.length > 0 ? { bytes, container, record } : { record };
}

/** The record of a member that is not wanted; undefined for one that is, even if it turns out to be broken. */
export async function surveyMember(
  member: Member,
  bytes: Uint8Array,
  { members }: AnyContainer,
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
function isDebugFile(bytes: ByteSource): boolean {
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
  const files = [...new Set([first, ...others].map((stray) => stray?.file ?? ""))].filter((file) => file !== "");
  const place = files.length > 0 ? `. Look at ${listOf(files)}` : "";
  return first && unopened(`It holds ${first.description}${more}, which hotswap cannot replace${place}`);
}

async function straysIn(file: ByteSource): Promise<readonly StrayCode[]> {
  return await (await import("../container/container.ts")).findStrays(file);
}
