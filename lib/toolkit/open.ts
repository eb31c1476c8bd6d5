/**
 * Opens code objects from files, containers and folders.
 *
 * @module
 */

import { EVERY_OBJECT } from "../batch/scope.ts";
import { surveyBytes } from "../batch/survey.ts";
import { type Found, visitFile, visitListing } from "../batch/visit.ts";
import { listInputs } from "../batch/walk.ts";
import { identify, isContainer } from "../container/identify.ts";
import { notCode } from "../container/open.ts";
import { isGeneric } from "../object/processor.ts";
import { InputError } from "../support/errors.ts";
import { statIfAny } from "../support/system/read.ts";
import { counted, printable } from "../support/text.ts";
import { ERRATA_PROCESSORS } from "./finding.ts";
import { type GpuObject, ObjectView } from "./objects.ts";
import { checkOptions } from "./options.ts";
import { about, contentsOf, readSource } from "./sources.ts";

export { type Block, type GpuFunction, type GpuObject, type Kernel, type Liveness, liveness } from "./objects.ts";
export type { ObjectSource } from "./sources.ts";

/**
 * Opens one code object. Of a container, it takes the member with that path, or else the only one for gfx1250.
 *
 * ```ts
 * import { open } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const object = await open("fixtures/kernels/lds.O2.co");
 * const [kernel] = object.select({ has: "ds_*_2addr_*" });
 * const names = kernel.blocks.flatMap((block) => block.instructions).map(({ name }) => name);
 * assert.ok(names.some((name) => name.includes("_2addr_")));
 * ```
 *
 * @throws {InputError} If the file cannot be read, or does not hold exactly one such object.
 */
export async function open(source: string | Uint8Array, options: { member?: string } = {}): Promise<GpuObject> {
  checkOptions(options, ["member"]);
  const { member } = options;
  const all: GpuObject[] = [];
  for await (const object of objectsOfFile(source)) all.push(object);
  const chosen = member !== undefined
    ? all.filter((object) => object.member === member)
    : all.filter(({ processor }) =>
      all.length === 1 || (ERRATA_PROCESSORS.includes(processor) && !isGeneric(processor))
    );
  if (chosen.length === 1) return chosen[0];
  const members = all.slice(0, 8).map((object) => object.member ?? "itself").join(", ");
  const name = typeof source === "string" ? source : "the file";
  const advice = all.length === 0 ? "" : ` (${members}); name a member, or use openAll()`;
  throw new InputError(printable(`Cannot open ${name}: it holds ${counted(all.length, "code object")}${advice}`));
}

/**
 * Each code object in a file or under a folder, containers' members too, for any processor. Other files in a folder
 * are passed over.
 *
 * ```ts
 * import { openAll } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const processors = new Set<string>();
 * for await (const object of openAll("fixtures/containers")) processors.add(object.processor);
 * assert.ok(processors.has("gfx1250"));
 * ```
 */
export async function* openAll(source: string | Uint8Array): AsyncGenerator<GpuObject> {
  if (typeof source !== "string" || !statIfAny(source)?.isDirectory) return yield* objectsOfFile(source);
  yield* opened(visitListing(await listInputs([source]), EVERY_OBJECT));
}

async function* objectsOfFile(source: string | Uint8Array): AsyncGenerator<GpuObject> {
  const file = readSource(source);
  const [path, bytes] = [file.path, contentsOf(file)];
  try {
    const surveyed = await surveyBytes(bytes, EVERY_OBJECT);
    const identity = identify(bytes);
    if (identity.kind !== "code-object" && !isContainer(identity.kind)) throw await notCode(bytes, identity);
    yield* opened(visitFile(path, surveyed, EVERY_OBJECT));
  } catch (error) {
    throw about(path, error);
  }
}

async function* opened(walk: AsyncIterable<Found>): AsyncGenerator<GpuObject> {
  for await (const found of walk) {
    try {
      if (found.kind === "error") throw found.error;
      if (found.kind === "object") yield new ObjectView(found.bytes, found.path, found.member);
    } catch (error) {
      throw about(found.path, error);
    }
  }
}
