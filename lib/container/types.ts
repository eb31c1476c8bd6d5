/**
 * Files that hold code objects, seen as a flat list of members.
 *
 * @module
 */

import type { ByteSource } from "../support/bytes.ts";

/** Formats that hold files of any kind. `ar` is a static library. */
export type ArchiveKind = "zip" | "tar" | "ar" | "gzip";

export type ContainerKind = "bundle" | "compressed-bundle" | "host-elf" | "kpack";

/** What a file is, by its first bytes. `description` completes the sentence "It is ...". */
export type Identity =
  & { readonly description: string }
  & (
    | { readonly kind: "code-object"; readonly processor: string; readonly isLinked: boolean }
    | { readonly kind: ContainerKind | ArchiveKind }
    /** LLVM bitcode or SPIR-V: not machine code yet, so there is nothing to rewrite. */
    | { readonly kind: "bitcode" }
    /** It may hold GPU code, but hotswap cannot open it. */
    | { readonly kind: "closed-archive" }
    /** Its GPU code can be found, but not replaced. */
    | { readonly kind: "windows-program" }
    | { readonly kind: "other" }
  );

export interface Member {
  /** Unique in its container, the same on every run, and safe as a relative file name. */
  readonly path: string;
  /** The bundle entry ID or the kpack architecture key, as the file spells it. Else the processor. */
  readonly target: string;
  /** The processor that `target` names; undefined for a host or SPIR-V entry. */
  readonly processor: string | undefined;
  /**
   * A runtime picks one member from each group: a bundle, by its number, or a binary of a kpack archive, by its name.
   * Several binaries may share a member. A code object that is a file of an archive is in none.
   */
  readonly groups: readonly string[];
  readonly size: number;
  /** Its bytes, which need not be a code object: ask `identify()`. Do not write to them. Fastest in order. */
  read(): Uint8Array;
}

/** GPU code in a file that is no member of it, so that hotswap cannot replace it. */
export interface StrayCode {
  readonly offset: number;
  /** Undefined if the code cannot be read, and so may be for any. */
  readonly processor: string | undefined;
  readonly description: string;
  /** In an archive, the file that holds it. */
  readonly file?: string;
}

/**
 * New contents by member path. A `Map` will do. `get` is called once for each member, in order, so it may also make
 * the bytes on demand; then only one bundle's members are in memory at a time.
 */
export interface Replacements {
  get(path: string): Uint8Array | undefined;
}

/** A code object that joins a group. It is filed as the member `beside` is, but under its own processor. */
export interface Addition {
  readonly beside: Member;
  readonly bytes: Uint8Array;
}

/** By group. */
export type Additions = ReadonlyMap<string, Addition>;

export interface RebuiltContainer<Bytes extends ByteSource = Uint8Array> {
  /** The very array that was opened, if no member changed. */
  readonly bytes: Bytes;
  readonly notices: readonly string[];
}

export interface Container {
  readonly kind: ContainerKind;
  /** Without empty entries. A rebuilt container has its members in the same order. */
  readonly members: readonly Member[];
  readonly strays: readonly StrayCode[];
  /** What the user should know, such as why a file has no members. */
  readonly notices: readonly string[];
  /**
   * The same container with some members replaced. A gfx1250 member whose replacement is for gfx1250-strict is renamed.
   * An addition comes last in its group.
   *
   * @throws {InputError} If the container cannot take the new members.
   */
  rebuild(replacements: Replacements, additions?: Additions): RebuiltContainer;
}

/** A container that may be too large for memory. Its members are those of all the files in it. */
export interface Archive extends Omit<Container, "kind" | "rebuild"> {
  readonly kind: ArchiveKind;
  /** The files in it that were not looked into, as the user asked. */
  readonly excluded: readonly string[];
  /** The result refers to what was opened. */
  rebuild(replacements: Replacements, additions?: Additions): Promise<RebuiltContainer<ByteSource>>;
}

export type AnyContainer = Container | Archive;

export interface ArchiveOptions {
  /** Whether a file in it stays as it is, without a look inside. */
  readonly excludes?: (name: string) => boolean;
  /** Whether its files that are no containers are searched for strays. The default is true. */
  readonly seeksStrays?: boolean;
}
