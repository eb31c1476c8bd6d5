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
import { Codecs } from "./codecs.ts";
import { openBundleFile } from "./fat_binary.ts";
import { openHost } from "./host.ts";
import { HEAD_SIZE, identify, isContainer } from "./identify.ts";
import { Kpack } from "./kpack.ts";
import { StraySearch } from "./strays.ts";
import type { Container, StrayCode } from "./types.ts";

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
 * @throws {InputError} If `bytes` are not a container, or a broken one.
 */
export async function openContainer(bytes: ByteSource): Promise<Container> {
  const { kind, description } = identify(bytes.subarray(0, HEAD_SIZE));
  if (!isContainer(kind)) throw new InputError(`Cannot open the file as a container: it is ${description}`);
  const codecs = await Codecs.load();
  const container = kind === "host-elf"
    ? openHost(bytes, codecs)
    : kind === "kpack"
    ? new Kpack(bytes, codecs)
    : openBundleFile(bytes, kind, codecs);
  if (container.members.length > 0) await codecs.loadCompressor();
  return container;
}

/**
 * The GPU code at any offset of a file, or of a member, that is neither a code object nor a container. A container
 * lists its own as `strays`.
 */
export async function findStrays(source: ByteSource): Promise<readonly StrayCode[]> {
  const search = new StraySearch(await Codecs.load(), source.length);
  search.search(source);
  return search.strays;
}
