import { generatedTokens } from "../../../shared/config/generated-tokens.ts";
import { EXIT } from "../../terminal/exit.ts";
import { print, printJson } from "../../terminal/output.ts";

export async function printToken(wanted: string, { json }: { json?: boolean }): Promise<number> {
  for (const { role, token } of await generatedTokens()) {
    if (role !== wanted) continue;
    if (json) printJson({ role, token: token.reveal() });
    else print(token.reveal());
  }
  return EXIT.ok;
}
