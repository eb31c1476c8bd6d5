/**
 * Takes one file from input to output. It is written only if every object in it could be rewritten.
 *
 * @module
 */

import type { Fingerprint } from "../container/archive/record.ts";
import type { AnyContainer } from "../container/types.ts";
import type { Entry, ObjectRecord } from "../report/format.ts";
import { type ByteSource, wholeOf } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { sha256 } from "../support/hash.ts";
import { describeError } from "../support/system/failure.ts";
import { realPath } from "../support/system/paths.ts";
import { readByRange, statIfAny } from "../support/system/read.ts";
import { buildId } from "./build_id.ts";
import { type Destination, InputChanged, stampOf } from "./destination.ts";
import type { Bounds } from "./in_order.ts";
import type { Journal } from "./journal.ts";
import type { LinkSurvey } from "./links.ts";
import { rewriteMembers } from "./members.ts";
import { fingerprintOf } from "./records.ts";
import type { Rewriter } from "./rewriter.ts";
import type { Scope } from "./scope.ts";
import { type Severity, worseOf } from "./severity.ts";
import { survey } from "./survey.ts";
import type { Item } from "./walk.ts";

/** At a file that other runs replace meanwhile. Each failed attempt means that one of those has finished. */
const MOST_ATTEMPTS = 64;

export interface Batch {
  readonly rewriter: Rewriter;
  readonly destination: Destination;
  readonly journal: Journal | undefined;
  readonly scope: Scope;
  readonly links: LinkSurvey;
  readonly bounds: Bounds;
  readonly hasSeveralFiles: boolean;
  /** The kinds of hash to take of a file before it is replaced. */
  readonly hashes: readonly string[];
  /** May throw, to keep a file in which nothing has failed from being written. */
  readonly checkFile?: (entries: readonly Entry[]) => void;
}

export class FileJob {
  entries: Entry[] = [];
  severity: Severity = "done";
  /** Whether nothing was written for it, or would have been. */
  isLeftOut = false;
  /** Whether the next run must know what this one did, as when a write failed. */
  needsJournal = false;
  /** In place: what a file with code held before. */
  source: Fingerprint | undefined;
  /** Of an archive: the files in it that were not looked into. */
  #excluded: readonly string[] = [];

  constructor(readonly item: Item, private readonly batch: Batch) {}

  /** Never throws: a failure becomes an entry. */
  async run(attempts: number = MOST_ATTEMPTS): Promise<FileJob> {
    try {
      await this.#run();
    } catch (error) {
      if (error instanceof InputChanged && attempts > 1) return new FileJob(this.item, this.batch).run(attempts - 1);
      this.#add(this.#recordOf(error));
    }
    const output = this.batch.destination.pathFor(this.item);
    if (this.isLeftOut) this.entries = this.entries.map(withheld);
    else if (output !== undefined) this.entries = this.entries.map((entry) => ({ ...entry, output }));
    return this;
  }

  async #run(): Promise<void> {
    const { item, batch: { destination, journal, rewriter, links, scope } } = this;
    if (item.kind === "special") {
      return this.#add({ status: "excluded", notices: ["It is a device, socket or named pipe, and is passed over"] });
    }
    const stamp = destination.isInPlace && stampOf(item.source);
    const { bytes, container, record } = item.kind === "link"
      ? { record: await links.recordOf(item) }
      : await survey(item, scope);
    if (bytes === undefined || container === undefined && record !== undefined) {
      if (record !== undefined) this.#add(record);
      else if (item.isExcluded) this.#add({ status: "excluded", reason: "It was not searched for GPU code" });
      // A file that the user named is wanted for its code, and a copy would pass for a rewrite.
      this.isLeftOut = item.root === undefined && record?.status === "unopened";
      const notice = !this.isLeftOut && await this.#writing(() => destination.keep(item, bytes));
      if (notice) this.#add({ status: "copied", reason: "It is a symbolic link", notices: [notice] });
      return;
    }
    this.#excluded = container !== undefined && "excluded" in container ? container.excluded : [];
    const sourceHash = journal && await sha256(bytes);
    if (sourceHash !== undefined && journal!.isResumed && await this.#resume(sourceHash)) return;

    let output: ByteSource | undefined;
    if (container !== undefined) output = await this.#rewriteMembers(bytes, container, record);
    else {
      const result = await rewriter.rewrite(
        wholeOf(bytes),
        { path: item.path },
        this.batch.hasSeveralFiles,
        sourceHash,
      );
      this.#add(result.record);
      output = result.bytes;
    }
    if (this.isLeftOut) return;
    if (output !== undefined) {
      this.entries[0] = { ...this.entries[0], fileSize: { old: bytes.length, new: output.length } };
    }
    if (this.severity === "done") this.batch.checkFile?.(this.entries);
    if (sourceHash !== undefined) {
      const { entries } = this;
      const outputHash = output === undefined
        ? sourceHash
        : container === undefined && entries[0].outputHash || await sha256(output);
      const [build, keys] = [await buildId(), await this.#keys(entries)];
      const [path, { detail }] = [realPath(item.path), rewriter.settings.job];
      await this.#writing(() => journal!.add({ path, sourceHash, outputHash, build, keys, detail, entries }));
    }
    if (destination.isInPlace) this.source = await fingerprintOf(bytes, this.batch.hashes, sourceHash);
    const notice = await this.#writing(() =>
      output === undefined ? destination.keep(item, bytes) : destination.write(item, output, stamp)
    );
    if (notice) this.#addNotices([notice]);
  }

  /** Undefined if the file stays as it is. */
  async #rewriteMembers(
    bytes: ByteSource,
    container: AnyContainer,
    own: ObjectRecord | undefined,
  ): Promise<ByteSource | undefined> {
    const { item: { path }, batch: { bounds, rewriter, scope, hasSeveralFiles } } = this;
    const mayRepeat = hasSeveralFiles ||
      container.members.filter(({ processor }) => processor && scope.wants(processor)).length > 1;
    const rebuilt = await rewriteMembers(bytes, container, {
      scope,
      bounds,
      rewrite: (contents, member) => rewriter.rewrite(contents, { path, member }, mayRepeat),
      recordOf: (error) => this.#recordOf(error),
      onMember: (record, member) => this.#add(record, member),
    });
    if (own !== undefined) this.#add(own);
    if (rebuilt !== undefined && rebuilt.notices.length > 0) this.#addNotices(rebuilt.notices);
    return rebuilt?.bytes === bytes ? undefined : rebuilt?.bytes;
  }

  /** Takes over what an interrupted run made of this file, if that is still there and would come out the same. */
  async #resume(hash: string): Promise<boolean> {
    const { item, batch: { destination, journal, rewriter } } = this;
    const finished = journal!.find(realPath(item.path));
    const output = destination.pathFor(item)!;
    if (finished === undefined || rewriter.runsScripts) return false;
    const isSamePlan = finished.keys === await this.#keys(finished.entries);
    // Once the original is gone, any build's result stands.
    const isOriginalGone = output === item.path && hash === finished.outputHash && hash !== finished.sourceHash;
    if (isOriginalGone && !isSamePlan) {
      this.needsJournal = true;
      throw new InputError(
        "An interrupted run replaced it under other settings. Restore the original, or delete " +
          `${journal!.path} to rewrite it once more`,
      );
    }
    const isThere = isOriginalGone || isSamePlan && hash === finished.sourceHash &&
        finished.detail === rewriter.settings.job.detail && finished.build === await buildId() &&
        statIfAny(output)?.isFile && await sha256(readByRange(output)) === finished.outputHash;
    if (!isThere) return false;
    const length = finished.entries[0].fileSize?.old ?? item.size;
    if (destination.isInPlace) this.source = { length, hashes: new Map([["sha256", finished.sourceHash]]) };
    for (const { path: _path, name: _name, member, ...record } of finished.entries) this.#add(record, member);
    rewriter.reused.resumed += finished.entries.filter(({ sourceHash }) => sourceHash !== undefined).length;
    return true;
  }

  async #keys(entries: readonly Entry[]): Promise<string> {
    const plans = entries.filter(({ sourceHash }) => sourceHash !== undefined).map(({ member }) =>
      this.batch.rewriter.planKey({ path: this.item.path, member })
    );
    return [...await Promise.all(plans), ...this.#excluded].join();
  }

  #add(record: ObjectRecord, member?: string): void {
    this.entries.push({ path: this.item.path, name: this.item.name, member, ...record });
    if (record.status === "refused" || record.status === "unopened") this.#raise("failed");
    if (record.findings?.some(({ severity }) => severity === "error")) this.#raise("failed");
    if (record.status === "refused" || record.status === "error") this.isLeftOut = true;
  }

  /** About the file, so they go with its last entry. */
  #addNotices(notices: readonly string[]): void {
    const last = this.entries.pop()!;
    this.entries.push({ ...last, notices: [...last.notices ?? [], ...notices] });
  }

  #recordOf(error: unknown): ObjectRecord {
    const { severity, message } = describeError(error);
    this.#raise(severity);
    return { status: "error", reason: message };
  }

  #raise(severity: Severity): void {
    this.severity = worseOf(this.severity, severity);
  }

  async #writing<T>(write: () => T | Promise<T>): Promise<T> {
    try {
      return await write();
    } catch (error) {
      this.needsJournal = true;
      throw error;
    }
  }
}

/** The entry of an object whose file was not written. */
function withheld({ fileSize: _fileSize, ...entry }: Entry): Entry {
  if (entry.status !== "rewritten" && entry.status !== "partial") return entry;
  const reason = "It can be rewritten, but its file was not written";
  return {
    ...entry,
    status: "withheld",
    reason,
    outputHash: undefined,
    outputSize: undefined,
    cost: undefined,
    remaining: [],
    mended: undefined,
    findings: undefined,
  };
}
