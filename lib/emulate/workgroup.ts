/**
 * Workgroups and clusters, which exist here for their barriers.
 *
 * @module
 */

/** The ids of the barriers that need no allocation. Named barriers count from 1. */
export const WORKGROUP_BARRIER = -1;
export const CLUSTER_BARRIER = -3;

/** What a barrier needs of a wave. */
export interface Listener {
  /** The named barrier that it has joined, or 0. */
  namedBarrier: number;
  /** The barriers that have completed since it last waited for them. 0 stands for its named barrier. */
  readonly completedBarriers: Set<number>;
}

export class Barrier {
  signals: number = 0;

  constructor(public members: number, readonly release: () => void) {}

  signal(): void {
    this.signals++;
    this.#check();
  }

  leave(): void {
    this.members--;
    this.#check();
  }

  #check(): void {
    if (this.signals === 0 || this.signals < this.members) return;
    this.signals = 0;
    this.release();
  }
}

export class Cluster {
  readonly workgroups: Workgroup[] = [];
  readonly barrier: Barrier = new Barrier(0, () => {
    for (const { waves } of this.workgroups) for (const wave of waves) wave.completedBarriers.add(CLUSTER_BARRIER);
  });
}

export class Workgroup {
  readonly waves: Listener[] = [];
  /** Its flat position in its cluster. */
  readonly position: number;
  readonly #barrier = new Barrier(0, () => {
    for (const wave of this.waves) wave.completedBarriers.add(WORKGROUP_BARRIER);
  });
  readonly #named: Barrier[];

  constructor(
    readonly id: readonly number[] = [0, 0, 0],
    readonly namedBarriers: number = 0,
    readonly cluster?: Cluster,
  ) {
    this.position = cluster ? cluster.workgroups.push(this) - 1 : 0;
    if (cluster) cluster.barrier.members++;
    this.#named = Array.from({ length: namedBarriers }, (_, index) =>
      new Barrier(0, () => {
        for (const wave of this.waves) if (wave.namedBarrier === index + 1) wave.completedBarriers.add(0);
      }));
  }

  /** Gives the wave's number. */
  add(wave: Listener): number {
    this.#barrier.members++;
    return this.waves.push(wave) - 1;
  }

  waveEnded(): void {
    this.#barrier.leave();
    if (this.#barrier.members === 0) this.cluster?.barrier.leave();
  }

  /** Undefined where instructions on that barrier do nothing. */
  barrier(id: number): Barrier | undefined {
    if (id === CLUSTER_BARRIER) return this.cluster?.barrier;
    if (this.waves.length === 1) return undefined;
    return id === WORKGROUP_BARRIER ? this.#barrier : this.#named[id - 1];
  }
}
