import { generatedTokens } from "../../shared/config/generated-tokens.ts";
import { EXIT } from "./exit.ts";
import { print } from "./output.ts";

export async function printToken(wanted: string): Promise<number> {
  for (const { role, token } of await generatedTokens()) if (role === wanted) print(token.reveal());
  return EXIT.ok;
}
