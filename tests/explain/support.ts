import { hotswap, inTemporaryFolder } from "../support/cli.ts";

/** Runs a command in which `@name` stands for a file with the given bytes or text. */
export function withFiles(files, ...args) {
  return inTemporaryFolder(async (folder) => {
    for (const [name, content] of Object.entries(files)) {
      Deno.writeFileSync(
        `${folder}/${name}`,
        typeof content === "string" ? new TextEncoder().encode(content) : content,
      );
    }
    const { code, stdout, stderr, bytes } = await hotswap(...args.map((arg) => arg.replace("@", `${folder}/`)));
    const short = (text) => text.replaceAll(`${folder}/`, "");
    const after = Object.fromEntries(
      [...Deno.readDirSync(folder)].map(({ name }) => [name, Deno.readFileSync(`${folder}/${name}`)]),
    );
    const json = args.includes("--json")
      ? short(stdout).split("\n").slice(0, -1).map((line) => JSON.parse(line))
      : undefined;
    return { code, stdout: short(stdout), stderr: short(stderr), bytes, json, after };
  });
}
