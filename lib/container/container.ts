/**
 * Opens the files in which code objects are shipped, and writes them back in the same form.
 *
 * ```ts ignore
 * const container = await openContainer(bytes);
 * const replacements = new Map(container.members.map((member) => [member.path, rewrite(member.read())]));
 * const { bytes: rebuilt } = container.rebuild(replacements);
 * ```
 *
 * @module
 */

import type { ByteSource } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import type { Opener } from "./archive/archive.ts";
import { Codecs, mostExpansion } from "./codecs.ts";
import { openBundleFile } from "./fat_binary.ts";
import { openHost } from "./host.ts";
import { identify, isArchive, isContainer } from "./identify.ts";
import { Kpack } from "./kpack.ts";
import { StraySearch } from "./strays.ts";
import type { AnyContainer, ArchiveOptions, Container, ContainerKind, StrayCode } from "./types.ts";

export { HEAD_SIZE, identify, isContainer } from "./identify.ts";
export type {
  Additions,
  Container,
  ContainerKind,
  Identity,
  Member,
  RebuiltContainer,
  Replacements,
  StrayCode,
} from "./types.ts";

/**
 * The result refers to `bytes`, which must not change afterwards. Only a rebuild reads all of them at once. A host
 * file without GPU code has no members.
 *
 * @throws {InputError} If `bytes` are not a container, a broken one, or an archive.
 */
export async function openContainer(bytes: ByteSource): Promise<Container> {
  const { kind, description } = identify(bytes);
  if (!isContainer(kind) || isArchive(kind)) {
    throw new InputError(`Cannot open the file as a container: it is ${description}`);
  }
  const codecs = await Codecs.load();
  return await readyToRebuild(openAs(kind, bytes, codecs), codecs);
}

/** The same, and for archives too. */
export async function openAnyContainer(bytes: ByteSource, options: ArchiveOptions = {}): Promise<AnyContainer> {
  const { kind } = identify(bytes);
  if (!isArchive(kind)) return await openContainer(bytes);
  const [codecs, { openArchive }] = await Promise.all([Codecs.load(), import("./archive/archive.ts")]);
  return await readyToRebuild(await openArchive(bytes, kind, openerFor(bytes, codecs, options)), codecs);
}

/** Each file in an archive may expand only so far, and so may all together, or many small bombs would make a large one. */
function openerFor(archive: ByteSource, codecs: Codecs, options: ArchiveOptions): Opener {
  const { excludes = () => false, seeksStrays = true } = options;
  const most = mostExpansion(archive.length), seen = new WeakSet<ByteSource>();
  let total = 0;
  function counting<T>(source: ByteSource, look: () => T): T {
    if (seen.has(source)) return look();
    if (total > most) {
      throw new InputError(`The files in an archive of ${archive.length} bytes may expand to at most ${most}`);
    }
    seen.add(source);
    const before = codecs.expanded;
    try {
      return look();
    } finally {
      total += codecs.expanded - before;
    }
  }
  const open: Opener["open"] = (kind, source) => {
    const isNew = !seen.has(source), container = counting(source, () => openAs(kind, source, codecs));
    // Its members are expanded only when they are read.
    if (isNew && kind === "kpack") { for (const { size } of container.members) total += size; }
    return container;
  };
  return {
    open,
    findStrays: (source) => seeksStrays ? counting(source, () => straysIn(source, codecs)) : [],
    excludes,
  };
}

function openAs(kind: ContainerKind, bytes: ByteSource, codecs: Codecs): Container {
  if (kind === "host-elf") return openHost(bytes, codecs);
  return kind === "kpack" ? new Kpack(bytes, codecs) : openBundleFile(bytes, kind, codecs);
}

async function readyToRebuild<Opened extends AnyContainer>(container: Opened, codecs: Codecs): Promise<Opened> {
  if (container.members.length > 0) await codecs.loadCompressor();
  return container;
}

/**
 * The GPU code at any offset of a file, or of a member, that is neither a code object nor a container. A container
 * lists its own as `strays`.
 */
export async function findStrays(source: ByteSource): Promise<readonly StrayCode[]> {
  return straysIn(source, await Codecs.load());
}

function straysIn(source: ByteSource, codecs: Codecs): readonly StrayCode[] {
  const search = new StraySearch(codecs, source.length);
  search.search(source);
  return search.strays;
}
