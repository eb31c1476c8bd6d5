/**
 * An archive as a container. Its members are the code objects among its files, and the members of the containers among
 * them, at any depth: `pkg/libfoo.so/0/hipv4-amdgcn-amd-amdhsa--gfx1250`.
 *
 * Opening it unpacks each file once. One that has no members is searched for stray code, and dropped; the others stay in
 * a spool. Of those, one at a time is open, so memory follows the largest file and not the archive.
 *
 * @module
 */

import { type ByteSource, isSameContents, wholeOf } from "../../support/bytes.ts";
import { InputError } from "../../support/errors.ts";
import { printable } from "../../support/text.ts";
import { identify, isArchive, isContainer } from "../identify.ts";
import { Paths } from "../members.ts";
import type { Additions, Archive, ArchiveKind, Container, ContainerKind, Member } from "../types.ts";
import type { RebuiltContainer, Replacements, StrayCode } from "../types.ts";
import { type Directory, type Entry, inEntry, Unpacker } from "./entries.ts";
import { readArchive } from "./read.ts";
import type { Change } from "./record.ts";
import { writeArchive } from "./write.ts";

/** How the files in an archive are looked into. */
export interface Opener {
  open(kind: ContainerKind, source: ByteSource): Container;
  findStrays(source: ByteSource): readonly StrayCode[];
  excludes(name: string): boolean;
}

type Rebuilt = RebuiltContainer<ByteSource>;

/** What the archives in one file share. */
interface Nest extends Opener {
  readonly unpacker: Unpacker;
  /** The container that was used last, which may hold an expanded bundle. */
  current?: { readonly source: ByteSource; readonly container: Container };
}

/** An archive stays open. Any other container is opened again when its turn comes. */
type Inner = OpenArchive | (() => Container);

/** An entry that has members. */
interface Holder {
  readonly number: number;
  readonly contents: ByteSource;
  /** Each member's path in the archive, by its path in the entry. */
  readonly paths: ReadonlyMap<string, string>;
  /** Undefined for a bare code object. */
  readonly inner: Inner | undefined;
}

/** The member's path of a code object that is all that a gzip file holds. */
const NAMELESS = "contents";

/**
 * A file in it that cannot be opened, be it damaged or nested too deep, is a stray.
 *
 * @throws {InputError} If the archive itself is damaged, or beyond a limit.
 */
export function openArchive(source: ByteSource, kind: ArchiveKind, opener: Opener): Promise<Archive> {
  return OpenArchive.open(source, kind, { ...opener, unpacker: new Unpacker(source.length) }, 0);
}

class OpenArchive implements Archive {
  readonly members: Member[] = [];
  readonly strays: StrayCode[] = [];
  readonly notices: string[] = [];
  readonly excluded: string[] = [];
  readonly #holders: Holder[] = [];
  readonly #names = new Paths();
  readonly #taken = new Set<string>();

  private constructor(
    private readonly source: ByteSource,
    readonly kind: ArchiveKind,
    private readonly directory: Directory,
    private readonly nest: Nest,
  ) {}

  static async open(source: ByteSource, kind: ArchiveKind, nest: Nest, depth: number): Promise<OpenArchive> {
    const directory = await readArchive(source, kind, nest.unpacker, depth);
    const archive = new OpenArchive(source, kind, directory, nest);
    for (const [number, entry] of directory.entries.entries()) {
      if (entry.kind !== "file") continue;
      const [drop, count] = [nest.unpacker.spool.mark(), archive.members.length];
      try {
        await archive.#examine(number, entry, depth);
      } catch (error) {
        throw inEntry(entry, error);
      }
      if (archive.members.length === count) drop();
    }
    for (const part of directory.loose) {
      archive.#addStrays({ name: "", offset: 0 }, nest.findStrays(part), " of data outside the entries");
    }
    return archive;
  }

  rebuild(replacements: Replacements, additions: Additions = new Map()): Promise<Rebuilt> {
    return this.#rebuild(replacements, additions, new Unpacker(this.source.length));
  }

  async #rebuild(replacements: Replacements, additions: Additions, unpacker: Unpacker): Promise<Rebuilt> {
    const changes = new Map<number, Change>();
    const notices: string[] = [];
    for (const holder of this.#holders) {
      const entry = this.directory.entries[holder.number];
      const own: Replacements = { get: (path) => replacements.get(holder.paths.get(path)!) };
      const added = additionsTo(holder, additions);
      try {
        const { bytes, notices: told } = holder.inner instanceof OpenArchive
          ? await holder.inner.#rebuild(own, added, unpacker)
          : rebuildFile(holder, holder.inner, own, added);
        for (const notice of told) notices.push(noticeAbout(entry, notice));
        if (bytes === holder.contents) continue;
        const now = bytes instanceof Uint8Array ? unpacker.spool.add(bytes) : bytes;
        changes.set(holder.number, { old: holder.contents, now });
      } catch (error) {
        throw inEntry(entry, error);
      }
    }
    if (changes.size === 0) return { bytes: this.source, notices };
    const notify = (notice: string): void => void notices.push(notice);
    return { bytes: await writeArchive(this.source, this.kind, this.directory, changes, unpacker, notify), notices };
  }

  async #examine(number: number, entry: Entry, depth: number): Promise<void> {
    const { nest } = this;
    if (entry.name !== "" && nest.excludes(entry.name)) return void this.excluded.push(entry.name);
    if (entry.obstacle !== undefined) return this.#addClosed(entry, `it is ${entry.obstacle}`);
    const contents = await entry.contents(nest.unpacker);
    const identity = identify(contents), { kind } = identity;
    if (identity.kind === "code-object") return this.#addObject(number, entry, contents, identity.processor);
    if (kind === "closed-archive") return this.#addClosed(entry, `it is ${identity.description}`);
    if (!isContainer(kind)) {
      return this.#addStrays(entry, nest.findStrays(contents), this.kind === "gzip" ? " of what gzip expands to" : "");
    }
    let inner: Inner;
    try {
      inner = isArchive(kind)
        ? await OpenArchive.open(contents, kind, nest, depth + 1)
        : reopener(nest, kind, contents);
      opened(inner);
    } catch (error) {
      // All that a gzip file holds is the file itself, to its user.
      if (!(error instanceof InputError) || entry.name === "") throw error;
      return this.#addClosed(entry, error.message);
    }
    this.#addContainer(number, entry, contents, inner);
  }

  #addObject(number: number, entry: Entry, contents: ByteSource, processor: string): void {
    const path = this.#unique(this.#names.claim(entry.name || NAMELESS));
    const read = (): Uint8Array => wholeOf(contents);
    this.members.push({ path, target: processor, processor, groups: [], size: contents.length, read });
    this.#holders.push({ number, contents, paths: new Map([["", path]]), inner: undefined });
  }

  #addContainer(number: number, entry: Entry, contents: ByteSource, inner: Inner): void {
    const { members, strays, notices } = opened(inner);
    this.#addStrays(entry, strays);
    for (const notice of notices) this.notices.push(noticeAbout(entry, notice));
    for (const name of inner instanceof OpenArchive ? inner.excluded : []) this.excluded.push(within(entry, name));
    if (members.length === 0) return;
    const folder = entry.name === "" ? "" : `${this.#names.claim(entry.name)}/`;
    const paths = new Map<string, string>();
    for (const [n, { path: own, target, processor, groups, size }] of members.entries()) {
      if (!(inner instanceof OpenArchive)) this.nest.unpacker.countEntry();
      const path = this.#unique(folder + own);
      paths.set(own, path);
      const read = readerOf(inner, n, entry);
      this.members.push({ path, target, processor, groups: groups.map((group) => `${number}/${group}`), size, read });
    }
    this.#holders.push({ number, contents, paths, inner });
  }

  #addClosed({ name, offset }: Entry, reason: string): void {
    const description = `a file that cannot be opened (${reason}) and may hold GPU code`;
    this.strays.push({ offset, processor: undefined, description, file: name });
  }

  /** `place` ends each description. */
  #addStrays(entry: Pick<Entry, "name" | "offset">, strays: readonly StrayCode[], place: string = ""): void {
    for (const { processor, description, file } of strays) {
      this.strays.push({
        offset: entry.offset,
        processor,
        description: description + place,
        file: within(entry, file),
      });
    }
  }

  /** A file may be named like a member of another. */
  #unique(wanted: string): string {
    let path = wanted;
    while (this.#taken.has(path)) path += "~";
    this.#taken.add(path);
    return path;
  }
}

function opened(inner: Inner): Container | Archive {
  return inner instanceof OpenArchive ? inner : inner();
}

function reopener(nest: Nest, kind: ContainerKind, source: ByteSource): () => Container {
  return () => {
    if (nest.current?.source !== source) nest.current = { source, container: nest.open(kind, source) };
    return nest.current.container;
  };
}

/** A function of its own, so that the result does not keep the container in memory. */
function readerOf(inner: Inner, n: number, entry: Entry): () => Uint8Array {
  return () => {
    try {
      return opened(inner).members[n].read();
    } catch (error) {
      throw inEntry(entry, error);
    }
  };
}

function additionsTo({ number }: Holder, additions: Additions): Additions {
  const prefix = `${number}/`;
  const own = [...additions].filter(([group]) => group.startsWith(prefix));
  return new Map(own.map(([group, addition]) => [group.slice(prefix.length), addition]));
}

/** Of an entry that is no archive. Gives the very `contents` if nothing in them changes. */
function rebuildFile(
  { contents, paths }: Holder,
  open: (() => Container) | undefined,
  replacements: Replacements,
  additions: Additions,
): Rebuilt {
  const replaced = new Map(Array.from(paths.keys(), (path) => [path, replacements.get(path)]));
  if (additions.size === 0 && [...replaced.values()].every((bytes) => bytes === undefined)) {
    return { bytes: contents, notices: [] };
  }
  const { bytes, notices } = open === undefined
    ? { bytes: replaced.get("")!, notices: [] }
    : open().rebuild(replaced, additions);
  return { bytes: isSameContents(bytes, contents) ? contents : bytes, notices };
}

function within({ name }: Pick<Entry, "name">, inner: string = ""): string {
  return [name, inner].filter((part) => part !== "").join("/");
}

function noticeAbout({ name }: Entry, notice: string): string {
  return name === "" ? notice : `${printable(name)}: ${notice}`;
}
