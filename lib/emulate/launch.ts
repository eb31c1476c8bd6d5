/**
 * What the runtime and the hardware set up for a launch: its shape, its memory, and each wave's first state.
 *
 * Each buffer of 512 bytes or more lies across a 4 GiB boundary, as the code does, so that a lost carry is a fault.
 *
 * @module
 */

import { EXEC_HI, EXEC_LO } from "../isa/registers.ts";
import { alignUp } from "../object/elf.ts";
import type { Kernel } from "../object/types.ts";
import { demangle } from "../support/demangle.ts";
import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import { type Argument, buildArguments, type Dimensions } from "./arguments.ts";
import type { Watchers } from "./hazards/watchers.ts";
import { BlockMemory, type Memory } from "./memory.ts";
import type { Program } from "./program.ts";
import { Wave, type WaveOptions } from "./wave.ts";
import { Cluster, Workgroup } from "./workgroup.ts";

export interface LaunchOptions extends Pick<WaveOptions, "stepping" | "trace" | "onTensor" | "roundsEachTerm"> {
  /** Workgroups in one to three dimensions, whether or not they form clusters. */
  readonly groups: number | readonly number[];
  readonly groupSize: number | readonly number[];
  /** Workgroups per cluster. Default: what the kernel's metadata fixes, or no clusters. */
  readonly clusterSize?: number | readonly number[];
  /** The explicit arguments, in order. */
  readonly args?: readonly Argument[];
  /** Puts each of `args` at the next multiple of this, whatever the metadata says, as some hosts do. */
  readonly argumentSpacing?: number;
  /** The whole argument segment, in place of `args`. */
  readonly kernarg?: Uint8Array;
  /** LDS bytes beyond the descriptor's. */
  readonly dynamicLds?: number;
  /** Scratch bytes per lane beyond the descriptor's, for a kernel with a dynamic stack. Default: 4096. */
  readonly stackBytes?: number;
  /** Serves every global address that is not the object's, an argument's or the launch's own. */
  readonly otherMemory?: Memory;
}

const FIRST_BUFFER = 0x7000 * 2 ** 32;
const BUFFER_SPACING = 2 ** 36;
const LARGEST_GROUP = 1024;
/** The metadata uses 0 for no clusters, and this for a shape that the launch chooses. */
const ANY_CLUSTER = 1024;
const LARGEST_SCRATCH = 2 ** 23;

function volume([x, y, z]: Dimensions): number {
  return x * y * z;
}

function coordinates(index: number, [x, y]: Dimensions): Dimensions {
  return [index % x, Math.floor(index / x) % y, Math.floor(index / (x * y))];
}

function split(address: number): number[] {
  return [address % 2 ** 32, Math.floor(address / 2 ** 32)];
}

function layered(top: Memory, rest: Memory): Memory {
  return {
    load: (high, low, size) => top.load(high, low, size) ?? rest.load(high, low, size),
    store: (high, low, size, value) => top.store(high, low, size, value) || rest.store(high, low, size, value),
  };
}

export class Launch {
  /** How many times `waves` can be called: once for each cluster, or for each workgroup where there are none. */
  readonly length: number;
  readonly #grid: Dimensions;
  readonly #groupSize: Dimensions;
  readonly #clusterSize: Dimensions | undefined;
  readonly #global: Memory;
  readonly #ldsBytes: number;
  readonly #scratchBytes: number;
  readonly #userSgprs: number[];

  /** @throws {InputError} If the shape or the arguments do not suit the kernel. */
  constructor(
    readonly program: Program,
    readonly kernel: Kernel,
    readonly options: LaunchOptions,
    private readonly watchers?: Watchers,
  ) {
    const { descriptor } = kernel, { ldsGranule, largestLds, largestGrid } = program.family.launch;
    const groups = this.#dimensions(options.groups, "the number of workgroups");
    const groupSize = this.#groupSize = this.#dimensions(options.groupSize, "the workgroup size");
    const largest = Math.min(kernel.maxWorkgroupSize ?? LARGEST_GROUP, LARGEST_GROUP);
    if (volume(groupSize) > largest) {
      this.#refuse(`a workgroup has ${volume(groupSize)} work-items, over its ${largest}`);
    }
    this.#clusterSize = this.#clusterShape(groups);
    const [x, y, z] = this.#clusterSize ?? [1, 1, 1];
    this.#grid = [groups[0] / x, groups[1] / y, groups[2] / z];
    if (Math.max(this.#grid[1], this.#grid[2]) > largestGrid) this.#refuse(`the grid is over ${largestGrid} in Y or Z`);
    this.length = volume(this.#grid);

    const memory = program.load();
    let slot = FIRST_BUFFER;
    // A buffer straddles a 4 GiB boundary if it can, so that a lost carry shows.
    const place = (bytes: Uint8Array, writable: boolean = true): number => {
      const address = (slot += BUFFER_SPACING) - Math.floor(bytes.length / 512) * 256;
      memory.map(address, bytes, writable);
      return address;
    };
    const dimensions = Math.max([options.groups].flat().length, [options.groupSize].flat().length);
    const fixedLds = descriptor.ldsBytes + this.#size(options.dynamicLds ?? 0, "dynamic LDS");
    const { segment, ldsBytes } = options.kernarg
      ? { segment: options.kernarg, ldsBytes: fixedLds }
      : buildArguments(kernel, options.args ?? [], {
        groups,
        groupSize,
        dimensions,
        ldsBytes: fixedLds,
        spacing: options.argumentSpacing,
        place,
      });
    if (ldsBytes > largestLds) {
      this.#refuse(`it needs ${ldsBytes} bytes of LDS, over the ${largestLds} that a workgroup can have`);
    }
    this.#ldsBytes = alignUp(ldsBytes, ldsGranule);
    const stack = descriptor.usesDynamicStack ? this.#size(options.stackBytes ?? 4096, "the stack") : 0;
    this.#scratchBytes = alignUp(descriptor.scratchBytes + stack, 4);
    if (this.#scratchBytes > LARGEST_SCRATCH) this.#refuse(`it needs ${this.#scratchBytes} scratch bytes per lane`);

    const kernarg = place(segment, false);
    const packet = place(this.#dispatchPacket(groups, dimensions, ldsBytes, kernarg), false);
    this.#userSgprs = this.#userWords(packet, place(new Uint8Array(256), false), kernarg, segment);
    this.#global = options.otherMemory ? layered(memory, options.otherMemory) : memory;
  }

  /** A copy of whole words of the loaded object, as they now are. */
  readObject(address: number, size: number): Uint8Array {
    const words = Uint32Array.from({ length: size / 4 }, (_, word) => {
      const at = this.program.base + address + 4 * word;
      return this.#global.load(Math.floor(at / 2 ** 32), at % 2 ** 32, 4) ?? 0;
    });
    return new Uint8Array(words.buffer);
  }

  /** The waves that run together as number `index` of the grid, ready to start. */
  waves(index: number): Wave[] {
    const { program, kernel: { descriptor }, options } = this;
    const cluster = this.#clusterSize && new Cluster(), shape = this.#clusterSize ?? [1, 1, 1];
    const inGrid = coordinates(index, this.#grid);
    const namedBarriers = program.family.launch.namedBarriers?.(descriptor) ?? 0;
    const waves = [];
    for (let position = 0; position < volume(shape); position++) {
      const inCluster = coordinates(position, shape);
      const id = inGrid.map((at, axis) => at * shape[axis] + inCluster[axis]);
      const lds = new BlockMemory(this.#ldsBytes);
      const shared = {
        global: this.#global,
        lds,
        vgprCount: descriptor.allocatedVgprs,
        sgprCount: program.family.launch.usableSgprs?.(descriptor),
        accumOffset: descriptor.accumOffset,
        watch: this.watchers?.forWorkgroup(lds),
      };
      const workgroup = new Workgroup(id, namedBarriers, cluster);
      for (let first = 0; first < volume(this.#groupSize); first += descriptor.waveSize) {
        const wave = new Wave(program, {
          ...options,
          ...shared,
          workgroup,
          scratch: new BlockMemory(this.#scratchBytes),
        });
        this.#start(wave, inGrid, inCluster);
        waves.push(wave);
      }
    }
    return waves;
  }

  #start(wave: Wave, inGrid: Dimensions, inCluster: Dimensions): void {
    const { descriptor } = this.kernel, { rsrc2 } = descriptor, { sgprs } = wave, shape = this.#clusterSize;
    wave.pc = this.kernel.entry;
    sgprs[EXEC_LO] = sgprs[EXEC_HI] = 0;
    const lanes = Math.min(wave.size, volume(this.#groupSize) - wave.index * wave.size);
    const idMask = (1 << 10 * Math.min((rsrc2 >> 11 & 3) + 1, 3)) - 1;
    for (let lane = 0; lane < lanes; lane++) {
      const item = coordinates(wave.index * wave.size + lane, this.#groupSize);
      wave.vgprs[lane] = (item[0] | item[1] << 10 | item[2] << 20) & idMask;
      sgprs[EXEC_LO + (lane >> 5)] |= 1 << lane;
    }
    const cluster = shape && { shape, inCluster }, waveCount = Math.ceil(volume(this.#groupSize) / wave.size);
    this.program.family.launch.start(wave, { descriptor, userWords: this.#userSgprs, inGrid, waveCount, cluster });
  }

  #userWords(packet: number, queue: number, kernarg: number, segment: Uint8Array): number[] {
    const { properties, preloadCount, preloadOffset } = this.kernel.descriptor;
    const { buffer, address } = this.program.family.launch.scratchWords ?? { buffer: [0, 0, 0, 0], address: [0, 0] };
    const byProperty = [buffer, split(packet), split(queue), split(kernarg), [0, 0], address, [this.#scratchBytes]];
    const preloaded = new Uint8Array(4 * preloadCount), from = 4 * preloadOffset;
    preloaded.set(segment.subarray(from, from + preloaded.length));
    return [
      ...byProperty.filter((_, bit) => properties >> bit & 1).flat(),
      ...new Uint32Array(preloaded.buffer),
    ];
  }

  #dispatchPacket(groups: Dimensions, dimensions: number, ldsBytes: number, kernarg: number): Uint8Array {
    const KERNEL_DISPATCH = 2, size = this.#groupSize;
    const words = new Uint32Array(16);
    words.set([KERNEL_DISPATCH | dimensions << 16, size[0] | size[1] << 16, size[2]]);
    words.set([...groups.map((count, axis) => count * size[axis]), this.#scratchBytes, ldsBytes], 3);
    words.set([...split(this.program.base + this.kernel.descriptor.address), ...split(kernarg)], 8);
    return new Uint8Array(words.buffer);
  }

  #clusterShape(groups: Dimensions): Dimensions | undefined {
    const declared = this.kernel.clusterDims, { largestCluster } = this.program.family.launch;
    const isFixed = declared?.every((size) => size > 0 && size < ANY_CLUSTER);
    const wanted = this.options.clusterSize ?? (isFixed ? declared : undefined);
    if (wanted === undefined) return undefined;
    const shape = this.#dimensions(wanted, "the cluster size");
    if (!largestCluster) this.#refuse(`${this.program.object.processor} has no clusters`);
    if (volume(shape) > largestCluster) this.#refuse(`a cluster has over ${largestCluster} workgroups`);
    if (groups.some((count, axis) => count % shape[axis] !== 0)) {
      this.#refuse(`${groups.join()} workgroups do not divide into clusters of ${shape.join()}`);
    }
    return volume(shape) > 1 ? shape : undefined;
  }

  #dimensions(given: number | readonly number[], what: string): Dimensions {
    const sizes = [given].flat();
    if (sizes.length < 1 || sizes.length > 3 || !sizes.every((size) => size > 0 && size === size >>> 0)) {
      this.#refuse(`${what} must be one to three positive 32-bit integers, not [${sizes.join()}]`);
    }
    return [sizes[0], sizes[1] ?? 1, sizes[2] ?? 1];
  }

  #size(bytes: number, what: string): number {
    return bytes === bytes >>> 0 ? bytes : this.#refuse(`${what} cannot have ${bytes} bytes`);
  }

  #refuse(reason: string): never {
    throw new InputError(`Cannot launch ${printable(demangle(this.kernel.name))}: ${reason}`);
  }
}
