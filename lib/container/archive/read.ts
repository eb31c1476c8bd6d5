/**
 * Lists an archive of any format. A format's library loads only when it is needed.
 *
 * @module
 */

import type { ByteSource } from "../../support/bytes.ts";
import { InputError } from "../../support/errors.ts";
import type { ArchiveKind } from "../types.ts";
import { readAr } from "./ar.ts";
import { DEEPEST, type Directory, type Unpacker } from "./entries.ts";
import { readGzip } from "./gzip.ts";

/**
 * `depth` is the number of archives around it.
 *
 * @throws {InputError} If it is damaged, or beyond a limit.
 */
export async function readArchive(
  source: ByteSource,
  kind: ArchiveKind,
  unpacker: Unpacker,
  depth: number,
): Promise<Directory> {
  if (depth >= DEEPEST) throw new InputError(`Cannot open archives that are nested more than ${DEEPEST} deep`);
  if (kind === "zip") return await (await import("./zip.ts")).readZip(source, unpacker);
  if (kind === "tar") return await (await import("./tar.ts")).readTar(source, unpacker);
  return kind === "ar" ? readAr(source, unpacker) : readGzip(source);
}
