import { defineConfig } from "vitest/config";

// No test measures speed, so time-outs only have to catch a hang, on a small and busy machine.
const patient = { testTimeout: 120_000, hookTimeout: 120_000, expect: { poll: { timeout: 60_000 } } };

export default defineConfig({
  test: {
    // The default leaves one core idle, which on two cores is half the machine.
    maxWorkers: "100%",
    projects: [
      {
        test: { name: "unit", include: ["test/{unit,contract,installs,released}/**/*.test.ts"], ...patient },
      },
      { test: { name: "services", include: ["test/services/**/*.test.ts"], ...patient } },
    ],
  },
});
