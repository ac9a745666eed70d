import { constants } from "node:os";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
type Signal = (typeof SIGNALS)[number];

export const exitCodeAfter = (signal: Signal): number => 128 + constants.signals[signal];

/** Resolves on the first Ctrl-C, SIGTERM or hang-up, so that the caller can clean up. A later one ends the process. */
export function interrupted(): Promise<Signal> {
  return new Promise((resolve) => {
    let firstAt: number | undefined;
    for (const signal of SIGNALS) {
      process.on(signal, () => {
        firstAt ??= performance.now();
        // Under `npm start` one Ctrl-C arrives twice: from the terminal, and passed on by npm.
        if (performance.now() - firstAt > 1000) process.exit(exitCodeAfter(signal));
        resolve(signal);
      });
    }
  });
}
