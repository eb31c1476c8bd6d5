/**
 * Opens code objects from files, containers and folders.
 *
 * @module
 */

import { HEAD_SIZE, identify, isContainer, openContainer } from "../container/container.ts";
import { InputError } from "../support/errors.ts";
import { counted, printable } from "../support/text.ts";
import { filesUnder, reading, readStart, readWhole } from "../support/system/read.ts";
import { type GpuObject, ObjectView } from "./objects.ts";

async function* objectsIn(source: string | Uint8Array): AsyncGenerator<GpuObject> {
  if (typeof source !== "string" && !(source instanceof Uint8Array)) {
    throw new InputError(`Cannot open ${String(source)}: give a path, or a file's bytes`);
  }
  const path = typeof source === "string" ? source : "";
  const bytes = typeof source === "string" ? readWhole(source) : source;
  try {
    if (!isContainer(identify(bytes).kind)) return yield new ObjectView(bytes, path);
    for (const member of (await openContainer(bytes)).members) {
      const contents = member.read();
      if (identify(contents).kind === "code-object") yield new ObjectView(contents, path, member.path);
    }
  } catch (error) {
    throw error instanceof InputError && path !== "" ? new InputError(`${printable(path)}: ${error.message}`) : error;
  }
}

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
export async function open(source: string | Uint8Array, { member }: { member?: string } = {}): Promise<GpuObject> {
  const all: GpuObject[] = [];
  for await (const object of objectsIn(source)) all.push(object);
  const chosen = member !== undefined
    ? all.filter((object) => object.member === member)
    : all.filter(({ processor }) => all.length === 1 || processor.startsWith("gfx1250"));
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
  if (typeof source !== "string" || !reading(source, () => Deno.statSync(source)).isDirectory) {
    return yield* objectsIn(source);
  }
  for (const path of filesUnder(source)) {
    const identity = identify(readStart(path, HEAD_SIZE));
    if (identity.kind === "code-object" ? identity.isLinked : isContainer(identity.kind)) yield* objectsIn(path);
  }
}
