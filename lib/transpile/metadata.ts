/**
 * Gathers the metadata of several unlinked objects in the first. The linker would put their notes one after another,
 * and a reader may look at only one.
 *
 * @module
 */

import { decode, encode } from "@msgpack/msgpack";
import * as elf from "../object/elf.ts";
import { metadataNotes } from "../object/metadata.ts";
import type { Section } from "../object/types.ts";

const KERNELS = "amdhsa.kernels";
const DOCUMENT_SIZE_FIELD = 4;

type Document = { readonly [KERNELS]: readonly { readonly ".name": string }[] };

/** The objects are `llc`'s, whose section of notes holds just the metadata. `order` has the names of their kernels. */
export function gatherMetadata(objects: readonly Uint8Array[], order: readonly string[]): readonly Uint8Array[] {
  if (objects.length === 1) return objects;
  const found = objects.map((bytes) => {
    const section = elf.readElfTables(bytes).sections.find(({ type }) => type === elf.SHT_NOTE)!;
    const [{ document, documentStart }] = metadataNotes(bytes, section);
    return { section, document: decode(document) as Document, documentStart };
  });
  const rank = new Map(order.map((name, n) => [name, n]));
  const kernels = found.flatMap(({ document }) => document[KERNELS])
    .sort((a, b) => rank.get(a[".name"])! - rank.get(b[".name"])!);
  const [{ section, document, documentStart }] = found;
  const gathered = encode({ ...document, [KERNELS]: kernels });
  const note = new Uint8Array(elf.alignUp(documentStart + gathered.length, 4));
  note.set(elf.contentsOf(objects[0], section).subarray(0, documentStart));
  note.set(gathered, documentStart);
  elf.viewOf(note).setUint32(DOCUMENT_SIZE_FIELD, gathered.length, true);
  return objects.map((bytes, n) => withContents(bytes, found[n].section, n === 0 ? note : new Uint8Array()));
}

function withContents(bytes: Uint8Array, section: Section, contents: Uint8Array): Uint8Array {
  const offset = elf.alignUp(bytes.length, 8);
  const output = elf.concatenate([bytes, new Uint8Array(offset - bytes.length), contents]), view = elf.viewOf(output);
  const at = elf.getU64(view, elf.Header.sectionTable) + section.index * elf.SECTION_SIZE;
  elf.writeSection(view, at, { ...section, offset, size: contents.length }, view.getUint32(at, true));
  return output;
}
