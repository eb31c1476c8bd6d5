/**
 * Workgroups and clusters, which exist here for their barriers.
 *
 * @module
 */

/** The ids of the barriers that need no allocation. Named barriers count from 1. */
export const WORKGROUP_BARRIER = -1;
export const CLUSTER_BARRIER = -3;

/** What a wave that is watched for hazards tells those that wait for it: by queue, how many instructions are done. */
export type News = ReadonlyMap<object, number>;

/** What a barrier needs of a wave. */
export interface Listener {
  /** The named barrier that it has joined, or 0. */
  namedBarrier: number;
  /** 0 stands for its named barrier. */
  complete(barrier: number, news: readonly News[]): void;
}

export class Barrier {
  signals: number = 0;
  readonly #news: News[] = [];

  constructor(public members: number, readonly release: (news: readonly News[]) => void) {}

  signal(news: News | undefined): void {
    this.signals++;
    this.#check(news);
  }

  leave(news: News | undefined): void {
    this.members--;
    this.#check(news);
  }

  #check(news: News | undefined): void {
    if (news?.size) this.#news.push(news);
    if (this.signals === 0 || this.signals < this.members) return;
    this.signals = 0;
    this.release(this.#news.splice(0));
  }
}

export class Cluster {
  readonly workgroups: Workgroup[] = [];
  readonly barrier: Barrier = new Barrier(0, (news) => {
    for (const { waves } of this.workgroups) for (const wave of waves) wave.complete(CLUSTER_BARRIER, news);
  });
}

export class Workgroup {
  readonly waves: Listener[] = [];
  /** Its flat position in its cluster. */
  readonly position: number;
  readonly #barrier = new Barrier(0, (news) => {
    for (const wave of this.waves) wave.complete(WORKGROUP_BARRIER, news);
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
      new Barrier(0, (news) => {
        for (const wave of this.waves) if (wave.namedBarrier === index + 1) wave.complete(0, news);
      }));
  }

  /** Gives the wave's number. */
  add(wave: Listener): number {
    this.#barrier.members++;
    return this.waves.push(wave) - 1;
  }

  waveEnded(news: News | undefined): void {
    this.#barrier.leave(news);
    if (this.#barrier.members === 0) this.cluster?.barrier.leave(news);
  }

  /** Undefined where instructions on that barrier do nothing. */
  barrier(id: number): Barrier | undefined {
    if (id === CLUSTER_BARRIER) return this.cluster?.barrier;
    if (this.waves.length === 1) return undefined;
    return id === WORKGROUP_BARRIER ? this.#barrier : this.#named[id - 1];
  }
}
