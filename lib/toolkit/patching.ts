/**
 * Putting an edited listing back into its object.
 *
 * @module
 */

import { identify, isContainer } from "../container/identify.ts";
import { FAR_JUMPS, PLACEMENTS, SGPR_POLICIES } from "../layout/choices.ts";
import type { Settings } from "../patch/patch.ts";
import type { PatchedObject } from "../patch/result.ts";
import { oneOf } from "../recipe/overrides.ts";
import { wholeOf } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { sha256 } from "../support/hash.ts";
import { PIPE } from "../support/system/read.ts";
import { printable } from "../support/text.ts";
import { findObjects, type FoundObject } from "./finding.ts";
import { checkOptions } from "./options.ts";
import { type FileSource, readSource } from "./sources.ts";

export type { PatchAddition, PatchedObject, PatchRefusal } from "../patch/result.ts";

/** A listing's text, or its file. A string alone is a path. */
export type ListingSource = FileSource | { readonly text: string; readonly path?: string };

export type PatchOptions = Settings;

export interface PatchResult {
  /** One refused object refuses its container. */
  readonly status: PatchedObject["status"];
  /** Undefined if refused. The input itself if nothing changed. */
  readonly bytes: Uint8Array | undefined;
  /** Each object that the listing is of. */
  readonly objects: readonly (PatchedObject & Pick<FoundObject, "member" | "processor">)[];
  /** About the container. */
  readonly notices: readonly string[];
}

/** A string holds little more. */
const LARGEST_LISTING = 500e6;

/**
 * Applies the edits that were made in `disasm`'s listing of an object or a container, and verifies the output. It runs
 * no erratum's pass. A refusal is a result, with its place in the listing.
 *
 * ```ts
 * import { describeEntry, disasm, patch } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const path = "fixtures/kernels/launch.O2.co";
 * const { identity, code, symbols } = await disasm(path, { kernel: "saxpy" });
 * const text = [identity, ...[...code].flatMap((entry) => describeEntry(entry, symbols))].join("\n");
 * const { status, objects } = await patch(path, { text: text.replace("v_fmac_f32_e32", "v_mul_f32") });
 * assert.equal(status, "patched");
 * assert.deepEqual(objects[0].additions, []);
 * ```
 *
 * @throws {InputError} For a mistake in the listing, with its line and column, or a listing of another object.
 */
export async function patch(
  source: FileSource,
  listing: ListingSource,
  options: PatchOptions = {},
): Promise<PatchResult> {
  const settings = settingsOf(options);
  if (source === PIPE && listing === PIPE) throw new InputError("Only one of the two files can be standard input");
  const [{ parseListing }, { partsByObject }, { patchObject }] = await Promise.all([
    import("../patch/parse.ts"),
    import("../patch/pairing.ts"),
    import("../patch/patch.ts"),
  ]);
  const file = readSource(source);
  const { text, name } = await readListing(listing);
  const parts = parseListing(text, name);
  const wanted = new Set(parts.map(({ hash }) => hash));
  const candidates: (FoundObject & { hash: string })[] = [];
  for await (const found of findObjects(file)) {
    const hash = await sha256(found.bytes);
    if (wanted.has(hash)) candidates.push({ ...found, hash });
  }

  const objects: PatchResult["objects"][number][] = [];
  const outputs = new Map<string, Uint8Array>();
  for (const [{ bytes, member, processor }, own] of partsByObject(parts, candidates, file.path || "the one given")) {
    const { bytes: output, ...result } = await patchObject(bytes, own, settings);
    objects.push({ ...member !== undefined && { member }, processor, ...result });
    if (result.status === "patched") outputs.set(member ?? "", output!);
  }
  const rest = { objects, notices: [] };
  if (objects.some(({ status }) => status === "refused")) return { status: "refused", bytes: undefined, ...rest };
  if (outputs.size === 0) return { status: "unchanged", bytes: file.bytes, ...rest };
  if (!isContainer(identify(file.bytes).kind)) return { status: "patched", bytes: outputs.get(""), ...rest };
  return { status: "patched", ...rest, ...await rebuild(file.bytes, outputs) };
}

function settingsOf(options: PatchOptions): Settings {
  checkOptions(options, ["placement", "farJump", "sgprPolicy", "trustOrder", "ownCallers"]);
  const { placement, farJump, sgprPolicy, ownCallers, trustOrder = false } = options;
  if (typeof trustOrder !== "boolean") throw new InputError("The option trustOrder must be true or false");
  return {
    trustOrder,
    ownCallers,
    ...placement !== undefined && { placement: oneOf("placement", placement, PLACEMENTS) },
    ...farJump !== undefined && { farJump: oneOf("far jump", farJump, FAR_JUMPS) },
    ...sgprPolicy !== undefined && { sgprPolicy: oneOf("SGPR policy", sgprPolicy, SGPR_POLICIES) },
  };
}

async function readListing(listing: ListingSource): Promise<{ text: string; name: string }> {
  if (typeof listing === "object" && listing !== null && "text" in listing && typeof listing.text === "string") {
    return { text: listing.text, name: listing.path ?? "listing" };
  }
  const { path, bytes } = readSource(listing as FileSource);
  const name = path || "listing";
  if (bytes.length > LARGEST_LISTING) {
    throw new InputError(`${printable(name)} is too large to read; list one kernel with hotswap disasm --kernel`);
  }
  const { decodeText } = await import("../recipe/text_file.ts");
  // A comment may hold any bytes, and so may a kernel's name.
  return { text: await decodeText(bytes, name, /\0/), name };
}

async function rebuild(
  bytes: Uint8Array,
  members: ReadonlyMap<string, Uint8Array>,
): Promise<Pick<PatchResult, "bytes" | "notices">> {
  const [{ checkRebuilt }, { EVERY_OBJECT }, { surveyBytes }] = await Promise.all([
    import("../batch/members.ts"),
    import("../batch/scope.ts"),
    import("../batch/survey.ts"),
  ]);
  const rebuilt = await (await surveyBytes(bytes, EVERY_OBJECT)).container!.rebuild(members);
  await checkRebuilt(bytes, rebuilt.bytes);
  return { bytes: wholeOf(rebuilt.bytes), notices: rebuilt.notices };
}
