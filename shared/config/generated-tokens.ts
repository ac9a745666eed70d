import { randomBytes } from "node:crypto";
import { link, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Secret } from "../domain/secret.ts";
import { Role, type Token } from "./server.ts";
import { stateDirectory } from "./state-directory.ts";

/** A file for each role, so that Alertmanager's `credentials_file` can be given the sender's alone. */
export const tokenDirectory = (): string => join(stateDirectory(), "tokens");

export async function readGeneratedToken(role: Role): Promise<Secret | undefined> {
  const text = await readFile(join(tokenDirectory(), role), "utf8").catch(() => "");
  return text.trim() === "" ? undefined : new Secret(text.trim());
}

async function generate(role: Role): Promise<Secret> {
  const file = join(tokenDirectory(), role);
  const draft = `${file}.${randomBytes(6).toString("hex")}`;
  await mkdir(tokenDirectory(), { recursive: true, mode: 0o700 });
  await writeFile(draft, `${randomBytes(32).toString("hex")}\n`, { mode: 0o600, flush: true });
  // A link fails if the name is taken, so processes that start together agree on the first one's token.
  const failure = await link(draft, file).catch((error: unknown) => error);
  await rm(draft);
  const token = await readGeneratedToken(role);
  if (!token) throw failure;
  return token;
}

/** The tokens of a server whose config names none. They are made once, and kept across restarts. */
export function generatedTokens(): Promise<Token[]> {
  return Promise.all(
    Role.options.map(async (role) => {
      const token = (await readGeneratedToken(role)) ?? (await generate(role));
      return { name: `local-${role}`, role, token };
    }),
  );
}
