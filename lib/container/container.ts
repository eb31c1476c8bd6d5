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

import { InputError } from "../errors.ts";
import { Codecs } from "./codecs.ts";
import { openBundleFile } from "./fat_binary.ts";
import { openHost } from "./host.ts";
import { identify } from "./identify.ts";
import { Kpack } from "./kpack.ts";
import type { Container, ContainerKind, Identity } from "./types.ts";

export { HEAD_SIZE, identify } from "./identify.ts";
export type { Container, ContainerKind, Identity, Member, RebuiltContainer, Replacements, StrayCode } from "./types.ts";

/** Whether `openContainer()` takes a file of this kind. */
export function isContainer(kind: Identity["kind"]): kind is ContainerKind {
  return kind === "bundle" || kind === "compressed-bundle" || kind === "host-elf" || kind === "kpack";
}

/**
 * The result refers to `bytes`, which must not change afterwards. A host file without GPU code has no members.
 *
 * @throws {InputError} If `bytes` are not a container, or a broken one.
 */
export async function openContainer(bytes: Uint8Array): Promise<Container> {
  const { kind, description } = identify(bytes);
  if (!isContainer(kind)) throw new InputError(`Cannot open the file as a container: it is ${description}`);
  const codecs = await Codecs.load();
  if (kind === "host-elf") return openHost(bytes, codecs);
  return kind === "kpack" ? new Kpack(bytes, codecs) : openBundleFile(bytes, kind, codecs);
}
