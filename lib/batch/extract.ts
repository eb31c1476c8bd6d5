/**
 * Unpacks a container.
 *
 * @module
 */

import { openAnyContainer } from "../container/container.ts";
import { identify, isArchive } from "../container/identify.ts";
import { notCode } from "../container/open.ts";
import type { AnyContainer, Member } from "../container/types.ts";
import type { ByteSource } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { type Access, OWNER_ONLY } from "../support/system/access.ts";
import type { Warn } from "../support/system/failure.ts";
import { accessFor, type Channels, makeFolder, writeAtomically, writeOutput } from "../support/system/files.ts";
import { folderOf, isInside, realPath } from "../support/system/paths.ts";
import { PIPE } from "../support/system/read.ts";
import { printable } from "../support/text.ts";

/** Without `outDir` or `output`, the members are only listed. */
export interface ExtractOptions extends Channels {
  /** Each member is written here, under its path. */
  readonly outDir?: string;
  /** The file for the single chosen member, or `-`. */
  readonly output?: string;
  /** Chooses the members for this processor. */
  readonly processor?: string;
  /** Chooses the member of this path. */
  readonly member?: string;
  /** Told what there is to know about the container. */
  readonly onNotice?: Warn;
}

export interface Extracted extends Pick<Member, "target" | "processor" | "size"> {
  readonly member: string;
  /** Where it was written. */
  readonly output?: string;
  /** Why it was not. */
  readonly error?: unknown;
}

interface Input {
  /** Empty if it came from no file, and then what is written is for its owner alone. */
  readonly path: string;
  readonly bytes: ByteSource;
}

export async function extractMembers(input: Input, options: ExtractOptions): Promise<Extracted[]> {
  const { outDir, output, onNotice, onWarning } = options;
  if (outDir === "" || output === "") throw new InputError("The name of an output is empty");
  if (outDir !== undefined && output !== undefined) throw new InputError("Give only one of outDir and output");
  const members = choose(await open(input, onNotice), options);
  const isListing = outDir === undefined && output === undefined;
  const access = isListing
    ? undefined
    : input.path === ""
    ? OWNER_ONLY
    : accessFor([input.path], output ?? `${outDir}/member`, onWarning);
  return members.map((member) => {
    const listed = { member: member.path, target: member.target, processor: member.processor, size: member.size };
    try {
      return access === undefined ? listed : { ...listed, output: save(member, input.path, access, options) };
    } catch (error) {
      return { ...listed, error };
    }
  });
}

async function open({ path, bytes }: Input, onNotice: Warn | undefined): Promise<AnyContainer> {
  const container = await openAnyContainer(bytes);
  const notices = [
    ...container.notices,
    ...container.strays.map(({ description, file }) => `${file ? printable(file) : "It"} holds ${description}`),
  ];
  if (container.members.length === 0) {
    if (!isArchive(container.kind) || container.strays.length > 0) throw await notCode(bytes, identify(bytes), notices);
    notices.push("It holds no GPU code");
  }
  for (const notice of notices) onNotice?.(notice, path);
  return container;
}

function choose({ members }: AnyContainer, { processor, member, output }: ExtractOptions): Member[] {
  const chosen = members.filter((candidate) =>
    (processor ?? candidate.processor) === candidate.processor && (member ?? candidate.path) === candidate.path
  );
  const isChoice = (processor ?? member ?? output) !== undefined;
  if (chosen.length === 0 && isChoice) {
    throw new InputError("No member fits the choice; list the members to see what there is");
  }
  if (output !== undefined && chosen.length > 1) {
    throw new InputError(
      `An output file takes one member, and ${chosen.length} fit: choose a member, or give an output folder`,
    );
  }
  return chosen;
}

/** Returns where it went. */
function save(member: Member, input: string, access: Access, options: ExtractOptions): string {
  const { outDir, output, onWarning, stdout } = options;
  const path = output ?? `${outDir!.replace(/\/+$/, "")}/${member.path}`;
  if (path !== PIPE && input !== "" && realPath(path) === realPath(input)) {
    throw new InputError("It would overwrite the container");
  }
  if (outDir === undefined) writeOutput(path, member.read(), { access, onWarning, stdout });
  else {
    // The path is tame, but the folder may already hold a symbolic link of that name.
    if (!isInside(realPath(folderOf(path)), realPath(outDir))) {
      throw new InputError(`Cannot write ${printable(path)}: a link leads out of the folder`);
    }
    const bytes = member.read();
    // The members' names are part of what the container holds.
    makeFolder(folderOf(path), access.mode & 0o004 ? undefined : 0o700);
    writeAtomically(path, bytes, { access, onWarning });
  }
  return path;
}
