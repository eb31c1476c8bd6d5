/**
 * Tells one build of hotswap from another, so that a stored result is never taken for this build's.
 *
 * @module
 */

import { sha256 } from "../support/hash.ts";
import { statIfAny } from "../support/system/read.ts";
import { VERSION } from "../support/version.ts";

const OWN_PATH = /lib\/batch\/build_id\.ts$/;

let id: Promise<string> | undefined;

/** Covers the runtime's executable, which is all there is of a compiled binary, and the sources or the bundle. */
export function buildId(): Promise<string> {
  // The library's bundle is this one file. The command's main module names its other files by their hashes.
  const urls = OWN_PATH.test(import.meta.url) ? [import.meta.url] : [import.meta.url, Deno.mainModule];
  return id ??= Promise.all(urls.map(fingerprint)).then((hashes) => hashes.join());
}

/** `url` is that of this module, in a source tree or a bundle. */
export function fingerprint(url: string): Promise<string> {
  const executable = statIfAny(Deno.execPath());
  const parts: BlobPart[] = [JSON.stringify([VERSION, Deno.version, executable?.size, executable?.mtime])];
  if (!url.startsWith("file:")) parts.push(url);
  else {
    const path = decodeURIComponent(new URL(url).pathname);
    if (!OWN_PATH.test(path)) addFiles(parts, path, "");
    else for (const name of ["deno.lock", "lib", "scripts"]) addFiles(parts, path.replace(OWN_PATH, name), name);
  }
  return new Blob(parts).arrayBuffer().then((buffer) => sha256(new Uint8Array(buffer)));
}

function addFiles(parts: BlobPart[], path: string, name: string): void {
  const info = statIfAny(path);
  if (info?.isFile) parts.push(`\0${name}\0${info.size}\0`, Deno.readFileSync(path));
  if (!info?.isDirectory || name === "scripts/dev") return;
  for (const child of Array.from(Deno.readDirSync(path), (entry) => entry.name).sort()) {
    addFiles(parts, `${path}/${child}`, `${name}/${child}`);
  }
}
