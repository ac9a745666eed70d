import { hash } from "node:crypto";
import { generatedTokens, tokenDirectory } from "../../shared/config/generated-tokens.ts";
import type { Token } from "../../shared/config/server.ts";
import { messageOf } from "../../shared/domain/failure.ts";
import type { Log } from "../../shared/log.ts";
import type { Keyring } from "./context.ts";

// Tokens are looked up by their hash, so the time taken says nothing about how close a guess was.
const keyOf = (token: string) => hash("sha256", token, "base64");

async function localTokens(log: Log): Promise<Token[]> {
  const directory = tokenDirectory();
  try {
    const tokens = await generatedTokens();
    log.info(
      { directory },
      "No tokens are configured, so generated ones are used. `kubemend token` prints them",
    );
    return tokens;
  } catch (error) {
    const fields = { directory, reason: messageOf(error) };
    log.error(
      fields,
      "No tokens are configured and none can be saved, so every request is refused. Set `tokens`",
    );
    return [];
  }
}

export async function openKeyring(configured: readonly Token[], log: Log): Promise<Keyring> {
  const tokens = configured.length > 0 ? configured : await localTokens(log);
  const holders = new Map(
    tokens.map(({ token, ...holder }) => {
      const key = keyOf(token.reveal());
      return [key, { ...holder, key }];
    }),
  );
  return {
    identify: (token) => holders.get(keyOf(token)),
    named: (name) => [...holders.values()].find((holder) => holder.name === name),
  };
}
