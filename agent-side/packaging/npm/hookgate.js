#!/usr/bin/env node
// Starts the native hookgate of this platform's package. `hookgate install` registers that one, so no hook pays for Node.
import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { constants } from "node:os";
import { isatty } from "node:tty";

const platform = `${process.platform}-${process.arch}`;

/**
 * @param {string} problem
 * @returns {never}
 */
function fail(problem) {
  console.error(`hookgate: ${problem}`);
  process.exit(1);
}

/** @returns {string} */
function nativeProgram() {
  try {
    return createRequire(import.meta.url).resolve(`hookgate-${platform}/bin/hookgate`);
  } catch {
    return fail(
      `the package hookgate-${platform} is missing. Install hookgate again without --omit=optional; ` +
        "if there is no such package, build hookgate with cargo",
    );
  }
}

const child = spawn(nativeProgram(), process.argv.slice(2), { stdio: "inherit" });
// A terminal sends the signals of its keys to both processes.
const hasTerminal = [0, 1, 2].some(isatty);
for (const signal of /** @type {const} */ (["SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT"])) {
  const isFromKey = hasTerminal && (signal === "SIGINT" || signal === "SIGQUIT");
  process.on(signal, () => isFromKey || child.kill(signal));
}
child.on("error", (error) => fail(`cannot start the native program: ${error.message}`));
child.on("exit", (status, signal) => {
  process.exitCode = signal ? 128 + constants.signals[signal] : (status ?? 1);
});
