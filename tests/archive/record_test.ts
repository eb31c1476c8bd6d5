import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { fixture } from "../container/support.ts";
import {
  assertExit,
  putFiles,
  read,
  rewritten,
  rootTest,
  snapshot,
  withErrata,
  withFault,
} from "../scripts/batch_support.ts";
import { hotswap, inTemporaryFolder } from "../support/cli.ts";
import { TOOLCHAIN } from "../support/llvm.ts";
import { archiveTest, filesIn, pack, packageOf, RECORD, recordOf, run, staleRows } from "./support.ts";

const CODE = Object.fromEntries([0, 1, 2, 3, 4, 5].map((n) => [`pkg/lib/k${n}.co`, withErrata(n)]));
const PACKAGE = packageOf(CODE);

/** A package that carries another, and lists that one's RECORD, and a link. */
const VENDORED = "pkg/_vendor/dep-1.dist-info/RECORD";
const OUTER = packageOf({
  "pkg/_vendor/dep/k.co": withErrata(),
  [VENDORED]: recordOf({ "dep/k.co": withErrata() }, "dep-1.dist-info/RECORD"),
  "pkg/link.co": withErrata(),
});
const LINKED = { ...OUTER, "pkg/link.co": { link: "_vendor/dep/k.co" } };

function assertRenewed(folder, record = RECORD, files = PACKAGE) {
  assert.notEqual(Deno.readTextFileSync(`${folder}/${record}`), files[record]);
  assert.deepEqual(staleRows(`${folder}/${record}`), []);
}

archiveTest("a copy of an installed tree gets a true RECORD, and the original stays", async (at) => {
  putFiles(`${at}/site`, PACKAGE);
  Deno.chmodSync(`${at}/site/${RECORD}`, 0o440);
  const before = snapshot(`${at}/site`);
  assertExit(await hotswap("rewrite", `${at}/site`, "--dry-run"), 0);
  assertExit(await hotswap("rewrite", `${at}/site/pkg`, "--out-dir", `${at}/part`), 0);
  assertExit(await hotswap("rewrite", `${at}/site`, "--out-dir", `${at}/out`), 0, /out\/pkg-1.0.dist-info\/RECORD: /);
  assertRenewed(`${at}/out`);
  assert.equal(Deno.statSync(`${at}/out/${RECORD}`).mode & 0o777, 0o440);
  assert.deepEqual(snapshot(`${at}/site`), before);
});

archiveTest("verify takes a RECORD that followed its files, and no other", async (at) => {
  putFiles(`${at}/site`, LINKED);
  assertExit(await hotswap("rewrite", `${at}/site`, "--out-dir", `${at}/out`), 0);
  const verify = () => hotswap("verify", `${at}/site`, `${at}/out`, "--no-execute", "--json");
  assertExit(await verify(), 0);
  for (const text of [OUTER[RECORD], Deno.readTextFileSync(`${at}/out/${RECORD}`).replace("sha256=", "sha256=x")]) {
    putFiles(`${at}/out`, { [RECORD]: text });
    assert.match(assertExit(await verify(), 1).stdout, /RECORD.*"changed".*The row of/);
  }
});

archiveTest("RECORD follows, whichever part of its tree is written", async (at) => {
  putFiles(at, { "backup/pkg/lib/k0.co": withErrata(0) });
  const ways = (site) => [
    [site, "--in-place"],
    [`${site}/pkg`, "--in-place"],
    [`${site}/pkg/lib/k1.co`, "--in-place"],
    [`${site}/pkg/lib/k1.co`, "-o", `${site}/pkg/lib/k1.co`],
    [`${at}/backup`, "--out-dir", site],
  ];
  for (const n of ways("").keys()) {
    putFiles(`${at}/${n}`, PACKAGE);
    assertExit(await hotswap("rewrite", ...ways(`${at}/${n}`)[n]), 0);
    assertRenewed(`${at}/${n}`);
  }
});

archiveTest("so it does after check --fix, profile, patch and transpile", async (at) => {
  const files = packageOf({ "pkg/lib.so": fixture("libboth.so") });
  putFiles(at, { "lib.so": fixture("libboth.so"), "backup/pkg/lib.so": fixture("libboth.so") });
  putFiles(at, { listing: (await hotswap("disasm", `${at}/lib.so`)).stdout.replace(/^.*s_endpgm/m, "s_nop 0\n$&") });
  const ways = {
    check: (path) => [path, "--fix", "--all", "--in-place"],
    profile: () => [`${at}/backup`, "--out-dir", `${at}/profile`],
    patch: (path) => [path, `${at}/listing`, "-o", path],
    transpile: (path) => [path, "--to", "gfx942", "--in-place", "--no-execute"],
  };
  for (const [command, argumentsFor] of Object.entries(ways)) {
    putFiles(`${at}/${command}`, files);
    assertExit(await hotswap(command, ...argumentsFor(`${at}/${command}/pkg/lib.so`)), 0);
    assertRenewed(`${at}/${command}`, RECORD, files);
  }
}, ...TOOLCHAIN);

archiveTest("shards leave a true RECORD, in whichever order they end", async (at) => {
  putFiles(`${at}/site`, PACKAGE);
  for (const order of ["123", "231", "312"]) {
    for (const index of order) {
      assertExit(await hotswap("rewrite", `${at}/site`, "--out-dir", `${at}/${order}`, "--shard", `${index}/3`), 0);
    }
    assertRenewed(`${at}/${order}`);
  }
});

archiveTest("so they do if each writes to a folder of its own", async (at) => {
  putFiles(`${at}/site`, PACKAGE);
  for (const index of "123") {
    assertExit(await hotswap("rewrite", `${at}/site`, "--out-dir", `${at}/${index}`, "--shard", `${index}/3`), 0);
    run(["cp", "-rT", `${at}/${index}`, `${at}/all`]);
  }
  assertRenewed(`${at}/all`);
});

archiveTest(
  "-o and --out-dir write no RECORD outside their output, and name the one that they make false",
  async (at) => {
    putFiles(at, { "backup/k0.co": withErrata(0) });
    const ways = [
      ["rewrite", `${at}/backup/k0.co`, "-q", "-o", `${at}/site/pkg/lib/k0.co`],
      ["rewrite", `${at}/backup`, "-q", "--out-dir", `${at}/site/pkg/lib`],
      ["profile", `${at}/backup/k0.co`, "-o", `${at}/site/pkg/lib/k0.co`],
    ];
    for (const args of ways) {
      putFiles(`${at}/site`, PACKAGE);
      assertExit(await hotswap(...args), 0, /RECORD: .*outside the output, and is now wrong about pkg\/lib\/k0\.co/);
      assert.equal(Deno.readTextFileSync(`${at}/site/${RECORD}`), PACKAGE[RECORD]);
    }
  },
);

archiveTest("a file that did not match its row still does not, and verify holds RECORD to that", async (at) => {
  // One needs a rewrite, and one looks like the result of an earlier one.
  const swapped = { "pkg/lib/k0.co": withErrata(7), "pkg/lib/k1.co": await rewritten(withErrata(8)) };
  const files = { ...PACKAGE, ...swapped };
  for (const folder of ["site", "here"]) putFiles(`${at}/${folder}`, files);
  putFiles(at, { "in.whl": pack("zip", files) });
  const ways = [["site", "--out-dir", `${at}/out`], ["here", "--in-place"], ["in.whl", "-o", `${at}/out.whl`]];
  for (const [input, ...output] of ways) {
    assertExit(await hotswap("rewrite", `${at}/${input}`, ...output, "-q"), 0, /did not match their rows.*k0\.co/);
  }
  const wheel = filesIn(read(`${at}/out.whl`));
  putFiles(`${at}/wheel`, wheel);
  for (const folder of ["out", "here", "wheel"]) {
    assert.deepEqual(staleRows(`${at}/${folder}/${RECORD}`), Object.keys(swapped));
  }

  const verify = (old, now) => hotswap("verify", `${at}/${old}`, `${at}/${now}`, "--no-execute", "--json");
  assertExit(await verify("site", "out"), 0);
  const rowOf = (files) => recordOf({ "pkg/lib/k0.co": files["pkg/lib/k0.co"] }).split("\n")[0];
  const blessed = new TextDecoder().decode(wheel[RECORD]).replace(rowOf(PACKAGE), rowOf(wheel));
  putFiles(at, { [`out/${RECORD}`]: blessed, "out.whl": pack("zip", { ...wheel, [RECORD]: blessed }) });
  for (const pair of [["site", "out"], ["in.whl", "out.whl"]]) {
    assert.match(assertExit(await verify(...pair), 1).stdout, /did not fit the old file/);
  }
});

archiveTest("a true row is renewed however it spells its hash", async (at) => {
  const spellings = [["sha512", "base64url"], ["sha256", "base64"], ["sha256", "hex"]];
  const rows = spellings.map(([algorithm, form], n) =>
    `pkg/lib/k${n}.co,${algorithm}=${createHash(algorithm).update(withErrata(n)).digest(form)},${
      withErrata(n).length
    }\n`
  );
  const files = { ...PACKAGE, [RECORD]: rows.join("") };
  putFiles(at, { "in.whl": pack("zip", files) });
  assertExit(await hotswap("rewrite", `${at}/in.whl`, "--in-place"), 0);
  putFiles(`${at}/wheel`, filesIn(read(`${at}/in.whl`)));
  putFiles(`${at}/site`, files);
  assertExit(await hotswap("rewrite", `${at}/site`, "--out-dir", `${at}/out`), 0);
  assertExit(await hotswap("verify", `${at}/site`, `${at}/out`, "--no-execute"), 0);
  assertExit(await hotswap("rewrite", `${at}/site/pkg`, "--in-place"), 0);
  for (const folder of ["wheel", "out", "site"]) assertRenewed(`${at}/${folder}`, RECORD, files);
});

rootTest("a RECORD that another user left in a shared folder learns nothing", () =>
  inTemporaryFolder(async (at) => {
    putFiles(at, PACKAGE);
    Deno.chmodSync(at, 0o1777);
    Deno.chownSync(`${at}/pkg-1.0.dist-info`, 1234, 1234);
    assertExit(await hotswap("rewrite", `${at}/pkg`, "--in-place"), 0, /RECORD: .*another user's/);
    assert.equal(Deno.readTextFileSync(`${at}/${RECORD}`), PACKAGE[RECORD]);
  }));

archiveTest("a RECORD of countless rows is an error", async (at) => {
  putFiles(at, { "in.whl": pack("zip", { ...PACKAGE, [RECORD]: "a\n".repeat(2 ** 20 + 1) }) });
  assertExit(await hotswap("rewrite", `${at}/in.whl`, "--in-place"), 2, /RECORD of more than \d+ rows/);
});

archiveTest("a RECORD that cannot be written fails the run, and the next run mends it", async (at) => {
  // The disk fills only in a long write.
  const files = { ...PACKAGE, [RECORD]: `${PACKAGE[RECORD]}${"x".repeat(1000)},,\r\n` };
  putFiles(at, files);
  const args = ["rewrite", `${at}/pkg/lib/k0.co`, "--in-place"];
  assertExit(await withFault("full", "RECORD", args), 2, /RECORD: no space left.*still has the old files' hashes/);
  assert.deepEqual(staleRows(`${at}/${RECORD}`), ["pkg/lib/k0.co"]);
  assertExit(await hotswap(...args), 0);
  assertRenewed(at, RECORD, files);
});

archiveTest("a RECORD that is a link is not written through", async (at) => {
  putFiles(at, { elsewhere: PACKAGE[RECORD] });
  putFiles(`${at}/site`, { ...PACKAGE, [RECORD]: { link: `${at}/elsewhere` } });
  assertExit(await hotswap("rewrite", `${at}/site`, "--out-dir", `${at}/out`), 0, /RECORD: .*symbolic link/);
  assert.equal(Deno.readTextFileSync(`${at}/elsewhere`), PACKAGE[RECORD]);
});

archiveTest("links and a carried package's RECORD follow, in a tree and in a tar archive of it", async (at) => {
  putFiles(`${at}/tree`, LINKED);
  assertExit(await hotswap("rewrite", `${at}/tree`, "--in-place"), 0);
  putFiles(at, {
    "in.tgz": new Uint8Array(
      gzipSync(pack("tar", Object.entries(LINKED).map(([name, data]) => [`./site/${name}`, data]))),
    ),
  });
  assertExit(await hotswap("rewrite", `${at}/in.tgz`, "--in-place"), 0);
  run(["tar", "-xf", "in.tgz"], { cwd: at });
  for (const folder of ["tree", "site"]) {
    for (const record of [RECORD, VENDORED]) assertRenewed(`${at}/${folder}`, record, OUTER);
  }
});

archiveTest("an archive that vouches for its files in another way is not written", async (at) => {
  for (const name of [`${RECORD}.jws`, "META-INF/KEY.SF", "oci-layout", "debian-binary", "info/paths.json"]) {
    const source = pack("zip", { ...PACKAGE, [name]: "x" });
    putFiles(at, { in: source });
    assertExit(await hotswap("rewrite", `${at}/in`, "--in-place"), 2, new RegExp(`Cannot change the archive: ${name}`));
    assert.deepEqual(read(`${at}/in`), source);
  }
});
