/** The comparison of two archives must see each kind of wrong output. */

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { writeAtomically } from "../../lib/support/system/files.ts";
import { compareContainers } from "../../lib/verify/container.ts";
import { rewrite } from "../../mod.ts";
import { GFX1250, join, makeBundle } from "../container/support.ts";
import { names, putFiles, read, rewritten, withErrata } from "../scripts/batch_support.ts";
import { archiveTest, pack, packageOf, RECORD, run } from "./support.ts";

const SOURCE = withErrata();

async function assertSeen(old, now, expected) {
  assert.match((await compareContainers(old, now)).map(({ message }) => message).join("\n"), expected);
}

archiveTest("compareContainers() sees what is wrong with a wheel", async () => {
  const filesWith = (object) => packageOf({ "pkg/k.co": object, "pkg/bundle": makeBundle([[GFX1250, object]]) });
  const [before, after] = [filesWith(SOURCE), filesWith(await rewritten(SOURCE))];
  const { "pkg/__init__.py": first, ...rest } = after;
  for (const form of ["zip", "tar"]) {
    const old = pack(form, before);
    await assertSeen(old, pack(form, after), /^$/);
    const wrong = [
      [{ ...after, [RECORD]: before[RECORD] }, /RECORD: The row of "pkg\/k.co" does not have/],
      [{ ...after, [RECORD]: after[RECORD].replace("sha256=", "sha256=x") }, /The row of "pkg\/__init__.py" changed/],
      [{ ...after, [RECORD]: `${after[RECORD]}more,,\n` }, /It had \d+ rows/],
      [{ ...after, "pkg/__init__.py": "import os" }, /__init__.py: It changed, though it holds no code/],
      [{ ...after, "pkg/k.co": "text" }, /k.co: It is no longer a code object/],
      [{ ...after, "pkg/bundle": makeBundle([[`${GFX1250}:xnack+`, SOURCE]]) }, /pkg\/bundle: .*xnack/],
      [rest, /had 6 entries, and has 5/],
      [{ renamed: first, ...rest }, /Entry 0 was "pkg\/__init__.py", and is "renamed"/],
    ];
    for (const [files, expected] of wrong) await assertSeen(old, pack(form, files), expected);
    await assertSeen(old, pack(form, after).subarray(0, 700), /The new file cannot be read/);
  }
  const [old, now] = [pack("zip", before), pack("zip", after)];
  const changed = (offset) => now.with(offset, now.at(offset) ^ 1);
  await assertSeen(old, changed(Buffer.from(now).indexOf("PK\x01\x02") + 40), /__init__.py: Its mode/);
  await assertSeen(old, changed(-1), /data outside its entries changed/);
  await assertSeen(old, changed(10), /__init__.py: It has the same contents, but is stored in another way/);
  await assertSeen(old, changed(Buffer.from(now).indexOf("pkg/k.co") - 16), /k.co: The new file cannot be read/);
});

archiveTest("compareContainers() sees a symbol index that did not follow its members", async (at) => {
  putFiles(at, { "a.co": SOURCE, "b.s": ".globl b\nb:\n" });
  run(["sh", "-c", "as b.s -o b.o && ar rcs l.a a.co b.o"], { cwd: at });
  const old = read(`${at}/l.a`), { bytes: now } = await rewrite(old);
  await assertSeen(old, now, /^$/);
  const end = 68 + parseInt(new TextDecoder().decode(old.subarray(56, 66)));
  await assertSeen(
    old,
    join(old.subarray(0, end), now.subarray(end)),
    /Symbol \d of the index leads to another member/,
  );
  await assertSeen(old, now.with(end - 2, 120), /changed in more than its offsets/);
}, "binutils");

archiveTest("an archive that reads back otherwise replaces nothing", (at) => {
  putFiles(at, { out: "old" });
  let reads = 0;
  const unsteady = { length: 1, subarray: () => Uint8Array.of(reads++) };
  assert.throws(() => writeAtomically(`${at}/out`, unsteady), { name: "InputError", message: /read back/ });
  assert.deepEqual([names(at), Deno.readTextFileSync(`${at}/out`)], [["out"], "old"]);
});
