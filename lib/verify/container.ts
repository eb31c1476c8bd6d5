/**
 * Compares a rebuilt container with its source, in everything but the bytes of the rewritten code objects, which
 * `verifyRewrite()` checks. It shares the readers of archives, bundle tables and compressed data with the writer, and no more.
 *
 * @module
 */

import { Codecs } from "../container/codecs.ts";
import { identify, isArchive } from "../container/identify.ts";
import { quoted } from "../object/elf.ts";
import { type ByteSource, isSameContents, wholeOf } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import type { Nesting } from "./containers/archive.ts";
import { compareBundles } from "./containers/bundles.ts";
import { compareHosts } from "./containers/host.ts";
import { compareKpacks } from "./containers/kpack.ts";
import { type Comparison, UnreadableOutput } from "./containers/members.ts";

export interface ContainerDifference {
  /** One line, fit for a terminal. */
  readonly message: string;
}

/** Enough to show what went wrong. */
const MOST_DIFFERENCES = 100;

/**
 * Empty if `rebuilt` differs from `source` only in code objects that the verifier has rules for, and in what must follow from that: sizes,
 * offsets, hashes, the addresses that lead to what moved, and the name of a member that was retagged. An
 * output that cannot be read is a difference.
 *
 * With `added`, it must differ in having those code objects too, and in no other member. They are listed by the number
 * of their bundle, or the name of their binary in a kpack archive. In an archive, the number of the entry comes first: `3/0`.
 *
 * @throws {InputError} If the files differ, and `source` is not a sound container.
 */
export async function compareContainers(
  source: ByteSource,
  rebuilt: ByteSource,
  added?: ReadonlyMap<string, Uint8Array>,
): Promise<ContainerDifference[]> {
  if (!added?.size && isSameContents(source, rebuilt)) return [];
  const differences: ContainerDifference[] = [];
  const differ = (message: string): void => {
    if (differences.length < MOST_DIFFERENCES) differences.push({ message });
  };
  const comparison: Comparison = { codecs: await Codecs.load(), additions: added && new Map(added), differ };
  try {
    await compareFiles(source, rebuilt, comparison);
  } catch (error) {
    if (!(error instanceof UnreadableOutput)) throw error;
    differ(`The new file cannot be read. ${error.message}`);
  }
  if (differences.length > 0) return differences;
  for (const group of comparison.additions?.keys() ?? []) differ(`Nothing was added to ${quoted(group)}`);
  return differences;
}

async function compareFiles(
  old: ByteSource,
  now: ByteSource,
  comparison: Comparison,
  nesting?: Nesting,
): Promise<void> {
  const [was, is] = [identify(old), identify(now)];
  if (was.kind !== is.kind) comparison.differ(`The file was ${was.description}, and is ${is.description}`);
  else if (isArchive(was.kind)) {
    const { compareArchives } = await import("./containers/archive.ts");
    await compareArchives({ old, now, kind: was.kind }, comparison, compareFiles, nesting);
  } else if (was.kind === "host-elf") compareHosts(wholeOf(old), wholeOf(now), comparison);
  else if (was.kind === "kpack") compareKpacks(wholeOf(old), wholeOf(now), comparison);
  else if (was.kind === "bundle" || was.kind === "compressed-bundle") {
    compareBundles(wholeOf(old), wholeOf(now), comparison);
  } else throw new InputError(`Cannot compare the file as a container: it is ${was.description}`);
}
