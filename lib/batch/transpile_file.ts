/**
 * Transpiles the contents of one file. A bare object becomes another. A container keeps all that it has, and gets an
 * object for the target in each group that has gfx1250 code and none that the target can run.
 *
 * @module
 */

import type { Addition, AnyContainer, Member } from "../container/types.ts";
import { SOURCE_PROCESSORS } from "../raise/profile.ts";
import type { RaiseFailure } from "../raise/raise.ts";
import type { ObjectRecord } from "../report/format.ts";
import { type ByteSource, wholeOf } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { counted, printable } from "../support/text.ts";
import type { Llvm } from "../transpile/llvm.ts";
import type { Workshop } from "../transpile/lower.ts";
import { transpile, type Transpiled, type TranspileOptions } from "../transpile/transpile.ts";
import { inOrder } from "./in_order.ts";
import { checkRebuilt } from "./members.ts";
import { Scope } from "./scope.ts";
import { type Survey, surveyMember } from "./survey.ts";

export const SOURCES: Scope = new Scope(SOURCE_PROCESSORS);

export interface TranspileSetup {
  readonly options: TranspileOptions;
  /** The one member that is to become a bare object. */
  readonly member: string | undefined;
  readonly jobs: number;
  readonly llvm: Llvm;
  readonly workshop: Workshop;
}

export interface TranspileRecord extends Partial<Omit<Transpiled, "ok" | "bytes">> {
  readonly member?: string;
  /**
   * - `transpiled`: the output is a bare object. `added`: the new object joins the container.
   * - `present`: the container has code for the target already, and that stays.
   * - `withheld`: it would be added, but its file was not written.
   * - `unopened`: it is, or may hold, gfx1250 code that cannot be transpiled.
   */
  readonly status: "transpiled" | "added" | "present" | "refused" | "withheld" | "unopened" | "error";
  /** If it is refused. */
  readonly failures?: readonly RaiseFailure[];
  /** If it is `present`, `unopened` or an `error`. */
  readonly reason?: string;
}

export interface FileOutcome {
  readonly records: readonly TranspileRecord[];
  /** Undefined if nothing was refused and nothing is new, or if something was refused. */
  readonly output: ByteSource | undefined;
  readonly notices: readonly string[];
}

export function unopenedIn(record: ObjectRecord | undefined, member?: string): TranspileRecord[] {
  return record?.status === "unopened" ? [{ member, status: "unopened", reason: record.reason }] : [];
}

/** @throws {InputError} If a member is broken, the options do not suit the file, or it cannot take new members. */
export async function transpileFile({ bytes, container, record }: Survey, setup: TranspileSetup): Promise<FileOutcome> {
  const { member, options } = setup;
  if (bytes === undefined || container === undefined && record !== undefined) {
    return { records: unopenedIn(record), output: undefined, notices: record?.notices ?? [] };
  }
  if (container === undefined || member !== undefined) {
    const [own, output] = await transpileObject(member === undefined ? wholeOf(bytes) : pick(container, member), setup);
    return { records: [{ member, ...own }], output, notices: [] };
  }
  if (options.kernels !== undefined) {
    throw new InputError(
      "A container's new member needs all its kernels. To transpile only some, to a bare object, choose a member " +
        `from: ${listOf(container.members)}`,
    );
  }
  const { records, output, notices } = await addMembers(bytes, container, setup);
  return { records: [...records, ...unopenedIn(record)], output, notices: [...record?.notices ?? [], ...notices] };
}

/** @throws {InputError} If a launch was given, and no kernel ran it though none was refused. */
export function requireLaunch(records: readonly TranspileRecord[], { options: { launch } }: TranspileSetup): void {
  const mayHaveRun = ({ status, comparisons = [] }: TranspileRecord): boolean =>
    status === "refused" || status === "error" || comparisons.some(({ isGiven }) => isGiven);
  if (launch === undefined || records.some(mayHaveRun)) return;
  const named = launch.kernel === undefined ? "" : ` named ${printable(launch.kernel)}`;
  throw new InputError(`Nothing was launched: no kernel${named} was transpiled`);
}

async function transpileObject(
  source: Uint8Array,
  { options, llvm, workshop }: TranspileSetup,
): Promise<[TranspileRecord, Uint8Array | undefined]> {
  const result = await transpile(source, options, llvm, workshop);
  if (!result.ok) return [{ status: "refused", failures: result.failures }, undefined];
  const { kernels, mended, comparisons } = result;
  return [{ status: "transpiled", kernels, mended, comparisons }, result.bytes];
}

function pick(container: AnyContainer | undefined, path: string): Uint8Array {
  if (container === undefined) throw new InputError("Cannot choose a member: the file is no container");
  const member = container.members.find((each) => each.path === path);
  if (member !== undefined) return member.read();
  throw new InputError(`The file has no ${printable(path)}. Choose a member from: ${listOf(container.members)}`);
}

function listOf(members: readonly Member[]): string {
  return members.slice(0, 8).map(({ path }) => path).join(", ") + (members.length > 8 ? ", ..." : "");
}

async function addMembers(bytes: ByteSource, container: AnyContainer, setup: TranspileSetup): Promise<FileOutcome> {
  const { members } = container, { to } = setup.options, target = new Scope([to]);
  /** By group, the member that gives it code for the target. */
  const providers = new Map<string, Member>();
  for (const member of members.filter(({ processor }) => processor !== undefined && target.mustNotMiss(processor))) {
    for (const group of member.groups) providers.set(group, member);
  }
  const records: TranspileRecord[] = [];
  const sources: { member: Member; groups: string[]; size: number }[] = [];
  for (const member of members) {
    const passedOver = await surveyMember(member, member.read(), container, SOURCES);
    const groups = member.groups.filter((group) => !providers.has(group));
    if (passedOver !== undefined) {
      if (groups.length > 0 || member.groups.length === 0) records.push(...unopenedIn(passedOver, member.path));
    } else if (member.groups.length === 0) {
      const reason = "It is a bare object, so the archive has no place for a second: transpile it alone, as a member";
      records.push({ member: member.path, status: "unopened", reason });
    } else if (!SOURCES.wants(member.processor ?? "")) {
      records.push({
        member: member.path,
        status: "unopened",
        reason: "It is gfx1250 code under another target's name",
      });
    } else if (groups.length === 0) {
      const { path, processor } = providers.get(member.groups[0])!;
      const reason = target.mustNotMiss(processor!)
        ? `The file already has code that ${to} runs, in ${path}, and keeps it`
        : `The code for ${to} is made from ${path}`;
      records.push({ member: member.path, status: "present", reason });
    } else {
      sources.push({ member, groups, size: member.size });
      for (const group of groups) providers.set(group, member);
    }
  }

  const additions = new Map<string, Addition>();
  const bounds = { count: setup.jobs, bytes: Infinity };
  await inOrder(sources, bounds, ({ member }) => transpileObject(member.read(), setup), ([record, bytes], source) => {
    records.push({ member: source.member.path, ...record, ...bytes && { status: "added" } });
    for (const group of bytes ? source.groups : []) additions.set(group, { beside: source.member, bytes: bytes! });
  });
  const position = new Map(members.map(({ path }, n) => [path, n]));
  records.sort((a, b) => position.get(a.member!)! - position.get(b.member!)!);
  if (additions.size === 0 || records.some(({ status }) => status === "refused")) {
    return { records, output: undefined, notices: [] };
  }
  const rebuilt = await container.rebuild(new Map(), additions);
  await checkRebuilt(bytes, rebuilt.bytes, new Map(Array.from(additions, ([group, { bytes }]) => [group, bytes])));
  const left = new Set(members.flatMap(({ groups }) => groups).filter((group) => !providers.has(group))).size;
  const groups = container.kind === "kpack" ? counted(left, "binary", "binaries") : counted(left, "bundle");
  const notices = left === 0 ? [] : [`It has no gfx1250 object, and so gets none for ${to}, in ${groups}`];
  return { records, output: rebuilt.bytes, notices: [...notices, ...rebuilt.notices] };
}
