function setting(name: string): string {
  const value = process.env[name];
  // Outside the sandbox, the harness would change the machine's own network.
  if (!value || !process.env.KUBEMEND_LAB_CGROUPS) {
    throw new Error("Lab tests run only in their sandbox. Use: npm run test:lab -- FILE");
  }
  return value;
}

/** What test/lab/sandbox.sh has set up. */
export const sandbox = {
  /** What build-root.sh has made. */
  root: setting("KUBEMEND_LAB_ROOT"),
  logs: setting("KUBEMEND_LAB_LOGS"),
  prefix: setting("KUBEMEND_LAB_PREFIX"),
  /** In memory, and seen at the same path by every host. */
  dir: "/run/lab",
};
