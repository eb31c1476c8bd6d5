import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { join } from "../container/support.ts";
import { inTemporaryFolder } from "../support/cli.ts";
import { testWith } from "../support/tools.ts";

export const RECORD = "pkg-1.0.dist-info/RECORD";

/** A test that gets a new folder. */
export function archiveTest(name, body, ...packages) {
  testWith("python3", ...packages)(name, () => inTemporaryFolder(body));
}

/** Gives the standard output of a program that must succeed. */
export function run([program, ...args], options = {}) {
  const { status, stdout, stderr } = spawnSync(program, args, { maxBuffer: 1 << 30, ...options });
  assert.equal(status, 0, `${program}: ${stderr}`);
  return Buffer.from(stdout);
}

const python = (args, input) =>
  run(["python3", "-W", "ignore", `${import.meta.dirname}/archives.py`, ...args], { input });

/** `files` is an object, or pairs. `archives.py` has the forms. */
export function pack(form, files) {
  const encoded = (data) => data.length === undefined ? data : Buffer.from(data).toString("base64");
  const pairs = (Array.isArray(files) ? files : Object.entries(files)).map(([name, data]) => [name, encoded(data)]);
  return join(python(["make", form], JSON.stringify(pairs)));
}

/** The entries of a ZIP file or a tar archive, gzipped or not. */
export function unpack(bytes) {
  return JSON.parse(python(["read"], bytes)).map(([name, attributes, contents, stored]) => (
    { name, attributes, contents: join(Buffer.from(contents, "base64")), stored }
  ));
}

export const filesIn = (bytes) => Object.fromEntries(unpack(bytes).map(({ name, contents }) => [name, contents]));

export const staleRows = (record) => JSON.parse(python(["check", record]));

export function recordOf(files, own = RECORD) {
  const rows = Object.entries(files).map(([name, data]) => {
    const path = /[,"]/.test(name) ? `"${name.replaceAll('"', '""')}"` : name;
    return `${path},sha256=${createHash("sha256").update(data).digest("base64url")},${Buffer.from(data).length}\r\n`;
  });
  return `${rows.join("")}${own},,\r\n`;
}

/** The files of a wheel that has these in it. */
export function packageOf(contents) {
  const files = {
    "pkg/__init__.py": "",
    ...contents,
    "pkg-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: pkg\nVersion: 1.0\n",
    "pkg-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nGenerator: test\nRoot-Is-Purelib: false\nTag: py3-none-any\n",
  };
  return { ...files, [RECORD]: recordOf(files) };
}

/** A static library with short names and no index. */
export function makeAr(files) {
  const members = Object.entries(files).map(([name, data]) => {
    const header = `${name}/`.padEnd(16) + "0".padEnd(12) + "0     0     644     " + `${data.length}`.padEnd(10) +
      "`\n";
    return join(header, data, "\n".repeat(data.length % 2));
  });
  return join("!<arch>\n", ...members);
}
