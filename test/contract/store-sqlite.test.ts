import { mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test, vi } from "vitest";
import { openStore } from "../../shared/store/setup/open.ts";
import { storeContract } from "./store.suite.ts";

const folder = mkdtempSync(join(tmpdir(), "kubemend-store-"));
afterAll(() => rmSync(folder, { recursive: true }));

let files = 0;
storeContract(() => `sqlite:${join(folder, `${files++}.db`)}`);

test("the default store is in the user's state folder, and only that user can read it", async () => {
  vi.stubEnv("XDG_STATE_HOME", folder);
  const store = await openStore(undefined);
  vi.unstubAllEnvs();
  const home = join(folder, "kubemend");
  const modeOf = (name) => `${name} ${(statSync(join(home, name)).mode & 0o777).toString(8)}`;
  expect([".", ...readdirSync(home)].map(modeOf)).toEqual([
    ". 700",
    "kubemend.db 600",
    "kubemend.db-shm 600",
    "kubemend.db-wal 600",
  ]);
  await store.close();
});

test("a file that is no database, and a URL of another kind, are named as such", async () => {
  const path = join(folder, "notes.txt");
  writeFileSync(path, "Not a database. ".repeat(100));
  await expect(openStore(`sqlite:${path}`)).rejects.toThrow(`${path} is unavailable: file is not a database`);
  await expect(openStore("mysql://user:secret@127.0.0.1/db")).rejects.toThrow(
    "neither SQLite nor PostgreSQL",
  );
});
