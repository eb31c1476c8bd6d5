/**
 * What a wave finds in its registers when it starts, rebuilt from the target's intrinsics.
 *
 * @module
 */

import { EXEC_LO, TTMP0 } from "../isa/registers.ts";
import type { Kernel } from "../object/types.ts";
import type { RaiseContext } from "./context.ts";
import { FLAT_SCRATCH_BASE, FLAT_SCRATCH_BASE_HIGH, ownScratch, sharedScratch } from "./flat_scratch.ts";
import { CONSTANT_POINTER, LDS_POINTER, PRIVATE_POINTER, type Value } from "./ir/graph.ts";
import { initialMode } from "./modes.ts";
import { FIRST_VGPR, MODE } from "./registers.ts";

export const CLUSTER_POSITION = TTMP0 + 6;
const GRID_YZ = TTMP0 + 7;
const WAVE_NUMBER = TTMP0 + 8;
const GRID_X = TTMP0 + 9;
const TTMP_COUNT = 16;
const AXES = ["x", "y", "z"] as const;
const MOST_USER_SGPRS = 32;
const LARGEST_CLUSTER = 16;
const LDS_GRANULE = 2048;

/** Byte offsets in the dispatch packet. */
const Packet = { groupSizeX: 4, groupSizeY: 6, privateBytes: 24, groupBytes: 28 } as const;

/** The shape of the kernel's clusters, in which 1024 leaves it to the launch; undefined if it declares none. */
export function clusterShape({ clusterDims }: Kernel): readonly number[] | undefined {
  return clusterDims?.some((size) => size !== 0) ? clusterDims : undefined;
}

/** The named barriers that a workgroup is given. */
export function namedBarriers({ descriptor }: Kernel): number {
  return 4 * (descriptor.rsrc3 >> 14 & 7);
}

export function seedRegisters(context: RaiseContext): void {
  checkLaunch(context);
  seedUserSgprs(context);
  const wave = seedIds(context);
  context.write(EXEC_LO, context.launched);
  context.write(MODE, context.b.i32(initialMode(context.kernel)));
  reserveNamedBarriers(context);
  context.scratch = allocateScratch(context);
  seedFlatScratch(context, wave);
  context.commit();
}

/** Instructions name the barriers by number. LLVM counts those of the globals that a kernel uses. */
function reserveNamedBarriers({ b, kernel, profile, globals }: RaiseContext): void {
  const count = namedBarriers(kernel), name = `@hotswap.barriers.${kernel.descriptor.address}`;
  if (count === 0 || !profile.isGfx1250) return;
  globals.push(`${name} = internal addrspace(3) global [${count} x target("amdgcn.named.barrier", 0)] poison`);
  b.assembly("", "s", "void", [b.literal(LDS_POINTER, name)]);
}

/** The bytes of LDS that the source's workgroup would have been given, dynamic ones included. */
export function allocatedLds(context: RaiseContext): Value {
  const { b } = context;
  return b.and(b.add(loadConstant(context, "dispatch", Packet.groupBytes, "i32"), LDS_GRANULE - 1), -LDS_GRANULE);
}

/** Only a kernel that names the base can make a flat pointer to its scratch. */
function seedFlatScratch(context: RaiseContext, wave: Value): void {
  const { b, scratch, source, kernel, profile, projection } = context;
  if (scratch === undefined) return;
  const named = source.reachOf(kernel).scalars;
  if (!named.has(FLAT_SCRATCH_BASE) && !named.has(FLAT_SCRATCH_BASE_HIGH)) return;
  if (profile.isGfx1250) return void (context.flatScratch = sharedScratch(b, scratch));
  const size = scratch.args[0] ?? b.i32(kernel.descriptor.scratchBytes);
  context.flatScratch = ownScratch(b, scratch, size, projection.lane, wave);
}

function checkLaunch(context: RaiseContext): void {
  const { rsrc3, ldsBytes } = context.kernel.descriptor;
  if (rsrc3 >> 17 & 1) context.refuse("unsupported-launch", "it allocates VGPRs as it runs");
  const { ldsLimit, name } = context.profile;
  if (ldsBytes > ldsLimit) {
    context.refuse("unsupported-on-target", `it needs ${ldsBytes} bytes of LDS, and ${name} has ${ldsLimit}`);
  }
}

function loadConstant({ b }: RaiseContext, pointer: string, offset: number, type: "i16" | "i32"): Value {
  const address = b.offset(b.call(`amdgcn.${pointer}.ptr`, CONSTANT_POINTER), offset);
  return b.resize(b.emit("load", type, [address], `load ${type}, $0`), "i32");
}

function seedUserSgprs(context: RaiseContext): void {
  const { b, kernel: { descriptor } } = context;
  const pointer = (name: string): Value[] =>
    b.split(b.cast("ptrtoint", b.call(`amdgcn.${name}.ptr`, CONSTANT_POINTER), "i64"));
  const unknown = (what: string, count: number): Value[] => Array(count).fill(context.unknown(`it uses ${what}`));
  const byProperty = [
    () => unknown("the private segment buffer", 4),
    () => pointer("dispatch"),
    () => pointer("queue"),
    () => pointer("kernarg.segment"),
    () => b.split(b.call("amdgcn.dispatch.id", "i64")),
    () => unknown("the flat scratch base from its user SGPRs", 2),
    () => unknown("the private segment size", 1),
  ];
  const words = byProperty.flatMap((seed, bit) => descriptor.properties >> bit & 1 ? seed() : []);

  const preloaded = descriptor.kernargPreload & 0x7f, first = descriptor.kernargPreload >> 7;
  const declared = descriptor.rsrc2 >> 1 & 0x3f, needed = words.length + preloaded;
  if (needed > Math.min(declared, MOST_USER_SGPRS)) {
    context.refuse("user-sgpr-layout-mismatch", `its descriptor enables ${needed} user SGPRs, and counts ${declared}`);
  }
  if (preloaded > 0 && 4 * (first + preloaded - 1) >= descriptor.kernargBytes) {
    context.refuse("user-sgpr-layout-mismatch", `it preloads past its ${descriptor.kernargBytes} bytes of arguments`);
  }
  for (let n = 0; n < preloaded; n++) words.push(loadConstant(context, "kernarg.segment", 4 * (first + n), "i32"));
  words.forEach((word, register) => context.write(register, word));
}

/** The grid counts clusters, if there are any. `nibbles` are the fields of ttmp6. */
interface GridPlace {
  readonly grid: readonly Value[];
  readonly nibbles: readonly Value[];
}

function placeOnGfx1250({ b }: RaiseContext): GridPlace {
  const each = (name: string): Value[] => AXES.map((axis) => b.call(`amdgcn.cluster.${name}.${axis}`, "i32"));
  const last = b.call("amdgcn.cluster.workgroup.max.flat.id", "i32");
  return { grid: each("id"), nibbles: [...each("workgroup.id"), ...each("workgroup.max.id"), last] };
}

/** Without clusters in the target, a fixed shape still tells each workgroup which one it would have been in. */
function placeElsewhere(context: RaiseContext): GridPlace {
  const { b } = context, shape = clusterShape(context.kernel) ?? [1, 1, 1];
  const volume = shape.reduce((product, size) => product * size, 1);
  if (volume > LARGEST_CLUSTER) {
    context.refuse("unsupported-source-cluster-dims", "the launch chooses the shape of its clusters");
  }
  const groups = AXES.map((axis) => b.call(`amdgcn.workgroup.id.${axis}`, "i32"));
  const divide = (op: string): Value[] => groups.map((id, n) => b.binary(op, id, shape[n]));
  return { grid: divide("udiv"), nibbles: [...divide("urem"), ...[...shape, volume].map((size) => b.i32(size - 1))] };
}

/** Gives the source wave's number in its workgroup. */
function seedIds(context: RaiseContext): Value {
  const { b, kernel } = context, { rsrc2 } = kernel.descriptor;
  for (let n = 0; n < TTMP_COUNT; n++) context.write(TTMP0 + n, context.unknown(`it uses ttmp${n}`));

  const shape = clusterShape(kernel);
  if (shape && (shape.length !== AXES.length || shape.some((size) => size < 1))) {
    context.refuse("unsupported-source-cluster-dims", `its clusters have no shape: [${shape.join(", ")}]`);
  }
  const { grid: [x, y, z], nibbles } = (context.profile.isGfx1250 ? placeOnGfx1250 : placeElsewhere)(context);
  const wantsYz = (rsrc2 >> 8 & 3) !== 0;
  context.write(GRID_X, x);
  context.write(GRID_YZ, rsrc2 >> 9 & 1 ? b.or(b.and(y, 0xffff), b.shift("shl", z, 16)) : wantsYz ? y : b.i32(0));
  const place = (bits: Value, nibble: Value, n: number): Value => b.or(bits, b.shift("shl", b.and(nibble, 15), 4 * n));
  context.write(CLUSTER_POSITION, nibbles.reduce(place, b.i32(0)));

  const items = AXES.map((axis) => b.call(`amdgcn.workitem.id.${axis}`, "i32"));
  const packed = items.slice(0, (rsrc2 >> 11 & 3) + 1).reduce((all, id, n) => b.or(all, b.shift("shl", id, 10 * n)));
  context.write(FIRST_VGPR, packed);

  const wave = waveNumber(context, items);
  const known = b.or(b.shift("shl", wave, 25), wantsYz ? 1 << 30 : 0);
  const detail = "it uses bits 24:0 of ttmp8, the index of its dispatch packet";
  context.write(WAVE_NUMBER, b.emit("partly_known", "i32", [known, b.i32(25)], detail));
  return wave;
}

function waveNumber(context: RaiseContext, [x, y, z]: Value[]): Value {
  const { b } = context;
  if (context.profile.waveSize === 32) return b.call("amdgcn.wave.id", "i32");
  const [width, height] = [Packet.groupSizeX, Packet.groupSizeY].map((at) =>
    loadConstant(context, "dispatch", at, "i16")
  );
  const flat = b.add(x, b.mul(width, b.add(y, b.mul(height, z))));
  return b.shift("lshr", b.emit("readlane", "i32", [flat, b.i32(0)], "", "lanes"), 5);
}

/** A stack that grows as the kernel runs becomes a dynamic `alloca`, so that the launch sizes it, as it did before. */
function allocateScratch(context: RaiseContext): Value | undefined {
  const { b, kernel: { descriptor: { scratchBytes, usesDynamicStack } } } = context;
  if (scratchBytes === 0 && !usesDynamicStack) return undefined;
  const size = usesDynamicStack ? loadConstant(context, "dispatch", Packet.privateBytes, "i32") : undefined;
  const shape = size ? "i8, $0" : `[${scratchBytes} x i8]`;
  return b.emit("alloca", PRIVATE_POINTER, size ? [size] : [], `alloca ${shape}, align 16, addrspace(5)`, "read");
}
