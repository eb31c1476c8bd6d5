import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { fixture } from "../container/support.ts";
import { HOTSWAP, hotswap, repositoryPath, spawn } from "../support/cli.ts";
import {
  assertExit,
  inFolderWith,
  names,
  read,
  rootTest,
  testIn,
  toolTest,
  withErrata,
  withFault,
} from "./batch_support.ts";

const SOURCE = withErrata();
const ISA = "amdgcn-amd-amdhsa--gfx1250";
const OTHER_GROUP = 4321;

const modeOf = (path) => (Deno.statSync(path).mode & 0o7777).toString(8);
const aclOf = (path) => execFileSync("getfacl", ["-cnp", path], { encoding: "utf8" });
const setAcl = (...args) => execFileSync("setfacl", args);

/** Runs a shell script in which `hotswap` is a command, under the usual umask. */
const shell = (cwd, script) =>
  spawn(["sh", "-ec", `umask 022; ${script.replaceAll("hotswap ", '"$@" ')}`, "sh", ...HOTSWAP], { cwd });

testIn("no command's output is more open than its input", {
  "in.co": read(repositoryPath("fixtures/kernels/lds.O2.co")),
  "lib.so": fixture("libboth.so"),
  "older": "",
}, async (at) => {
  const result = await shell(
    at,
    `chmod 640 in.co; chmod 700 lib.so; chmod 666 older
    hotswap rewrite in.co -o rewritten --report report
    hotswap rewrite in.co -o older
    hotswap rewrite - -o redirected < in.co
    hotswap rewrite lib.so -o program
    hotswap report merge report -o merged
    hotswap report html report -o page
    hotswap raise in.co -o raised
    hotswap comgr-rewrite in.co ${ISA} ${ISA} --output comgr
    hotswap extract lib.so --out-dir members
    cat in.co | hotswap rewrite - -o piped
    chmod 666 in.co; hotswap rewrite in.co -o masked`,
  );
  assertExit(result, 0);
  const expected = {
    ...Object.fromEntries(["rewritten", "report", "older", "merged", "page", "raised", "comgr"].map((n) => [n, "640"])),
    ...{ redirected: "600", program: "700", members: "700", piped: "644", masked: "644" },
  };
  assert.deepEqual(Object.fromEntries(Object.keys(expected).map((name) => [name, modeOf(`${at}/${name}`)])), expected);
  assert.equal((await shell(at, "find members -type f -printf '%m\\n' | sort -u")).stdout, "600\n");
});

testIn("a private folder stays private, in a new folder and in one that is more open", {
  "in/k.co": SOURCE,
  "in/sub/notes": "text",
  "open/other": "",
}, async (at) => {
  const script = `chmod -R u=rwX,go=rX in open; chmod 700 in
    hotswap rewrite in --out-dir new/tree --report report; hotswap rewrite in --out-dir open`;
  assertExit(await shell(at, script), 0);
  const paths = ["new/tree", "new/tree/k.co", "report", "open", "open/k.co", "open/sub", "open/sub/notes"];
  assert.deepEqual(paths.map((path) => modeOf(`${at}/${path}`)), ["700", "644", "600", "755", "600", "700", "644"]);
});

testIn("what leaves a closed folder is closed too", { "home/lib/k.co": SOURCE, "team/k.co": SOURCE }, async (at) => {
  const script = `chmod -R u=rwX,go=rX .; chmod 700 home; chmod 750 team; mkdir -m 700 safe
    hotswap rewrite home/lib/k.co -o one; hotswap rewrite home/lib/k.co --out-dir named
    hotswap rewrite home/lib --out-dir tree; hotswap rewrite team/k.co -o ours
    hotswap rewrite team/k.co -o team/beside; hotswap rewrite home/lib/k.co -o safe/k.co`;
  assertExit(await shell(at, script), 0);
  const paths = ["one", "named/k.co", "tree", "ours", "team/beside", "safe/k.co"];
  assert.deepEqual(paths.map((path) => modeOf(`${at}/${path}`)), ["600", "600", "700", "640", "644", "644"]);
});

testIn("what a killed run leaves is private", { "in/a.co": withErrata(1), "in/b.co": SOURCE }, async (at) => {
  assertExit(await withFault("kill", "b.co", ["rewrite", `${at}/in`, "--out-dir", `${at}/out`]), 137);
  const hidden = names(`${at}/out`).filter((name) => name.startsWith("."));
  assert.deepEqual(hidden.map((name) => modeOf(`${at}/out/${name}`)), ["600", "600"]);
});

rootTest(
  "the group's rights go to the input's group, or to none",
  inFolderWith({ "in/k.co": SOURCE }, async (at) => {
    const script = `chgrp -R ${OTHER_GROUP} in; chmod 750 in; chmod 640 in/k.co
      hotswap rewrite in --out-dir out; hotswap rewrite in/k.co -o kept
      setpriv --bounding-set=-chown hotswap rewrite in/k.co -o lost`;
    assertExit(await shell(at, script), 0);
    const found = ["out", "out/k.co", "kept", "lost"].map((
      n,
    ) => [modeOf(`${at}/${n}`), Deno.statSync(`${at}/${n}`).gid]);
    assert.deepEqual(found, [["750", OTHER_GROUP], ["640", OTHER_GROUP], ["640", OTHER_GROUP], ["600", Deno.gid()]]);
  }),
);

toolTest(
  "setfacl",
  "an output gets its input's ACL, and none from its folder that lets others read it",
  inFolderWith({ "in/sub/k.co": SOURCE, "in/sub/plain": "text", "shared/x": "", "team.co": SOURCE }, async (at) => {
    for (const name of ["in", "in/sub"]) setAcl("--set", "u::rwx,u:1234:rx,g::-,o::-,d:u:99:r", `${at}/${name}`);
    setAcl("--set", "u::rw,u:1234:r,g::-,o::-", `${at}/in/sub/k.co`);
    setAcl("-m", "d:u:1234:r", `${at}/shared`);
    const script = `chmod 640 team.co in/sub/plain; hotswap rewrite in --out-dir out --report report
      hotswap rewrite in/sub/k.co -o one; hotswap rewrite team.co -o shared/team.co`;
    assertExit(await shell(at, script), 0, /^(hotswap: note: Set HSA_HOTSWAP_DISABLE.*\n)*$/);
    const pairs = ["", "/sub", "/sub/k.co", "/sub/plain"].map((name) => [`out${name}`, `in${name}`]);
    for (const [output, input] of [...pairs, ["one", "in/sub/k.co"], ["shared/team.co", "team.co"]]) {
      assert.equal(aclOf(`${at}/${output}`), aclOf(`${at}/${input}`), output);
    }
    assert.equal(modeOf(`${at}/report`), "600");
  }),
);

testIn("a named pipe works if its other end comes, and is an error if not", { "in.co": SOURCE }, async (at) => {
  const served = `mkfifo in out idle unread; cat in.co > in & cat out > got & hotswap rewrite in -o out; wait`;
  assertExit(await shell(at, served), 0);
  assert.deepEqual(read(`${at}/got`), (await hotswap("rewrite", `${at}/in.co`, "-o", "-")).bytes);
  const script = repositoryPath("examples/histogram.ts");
  assert.match(assertExit(await shell(at, `cat in.co > in & hotswap run '${script}' in`), 0).stdout, /s_clause/);
  assert.match((await shell(at, `hotswap run '${script}' idle`)).stderr, /it is a pipe/);
  const results = await Promise.all([
    "scan idle",
    "rewrite in.co -o unread",
    "rewrite in.co --dry-run --recipe idle",
    "rewrite idle --in-place",
  ].map((words) => shell(at, `hotswap ${words}`)));
  for (const result of results) assertExit(result, 2, /^hotswap: .*pipe.*\n$/);
  assertExit(await shell(at, "hotswap rewrite in.co idle --out-dir o --exclude idle"), 0, /passed over/);
});
