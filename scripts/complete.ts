/**
 * `hotswap complete`: completions for shells, from the definitions of the other commands.
 *
 * @module
 */

import { ShellCompDirective } from "@bomb.sh/tab";
import completionsOf from "@bomb.sh/tab/commander";
import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { Command as UntypedCommand } from "commander";
import { examples } from "./_cli/run.ts";

const SHELLS = ["bash", "zsh", "fish", "powershell"];

const EXAMPLES = examples(
  ["source <(hotswap complete bash)", "In ~/.bashrc, with the package bash-completion; in ~/.zshrc, name zsh"],
  ["hotswap complete fish > ~/.config/fish/completions/hotswap.fish", "For fish"],
);

export function command(): CommandUnknownOpts {
  return new Command("complete")
    .description("Print a script that makes a shell complete hotswap's commands, options and choices.")
    .argument("<shell...>", SHELLS.join(", "))
    .usage("<shell>")
    .addHelpText("after", EXAMPLES)
    .action((words, _, self) => {
      const root = self.parent!;
      // The script asks with `complete -- WORD...`.
      const isQuestion = root.args[1] === "--";
      if (!isQuestion && !SHELLS.includes(words.join())) self.error(`name one shell of ${SHELLS.join(", ")}`);
      // The library adds a command of this name.
      const others = new UntypedCommand(root.name()).enablePositionalOptions();
      for (const each of root.commands.filter((each) => each !== self)) {
        others.addCommand(each.description(each.summary()) as unknown as UntypedCommand);
      }
      const tab = completionsOf(others);
      if (isQuestion) {
        // The library never lets the shell offer files, and most of our arguments are files.
        const { ShellCompDirectiveDefault: files, ShellCompDirectiveNoFileComp: noFiles } = ShellCompDirective;
        Object.defineProperty(tab, "directive", { get: () => tab.completions.length > 0 ? noFiles : files, set() {} });
        tab.parse(words);
      } else {
        tab.setup(root.name(), root.name(), words[0]);
        if (words[0] === "bash") console.log(`compopt -o default ${root.name()}`);
      }
    });
}
