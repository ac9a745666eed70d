import { defineConfig } from "vitest/config";

// No test measures speed, so time-outs only have to catch a hang, on a small and busy machine.
export default defineConfig({
  test: {
    include: ["test/lab/**/*.test.ts"],
    reporters: ["verbose"],
    testTimeout: 300_000,
    hookTimeout: 300_000,
    expect: { poll: { timeout: 120_000, interval: 500 } },
  },
});
