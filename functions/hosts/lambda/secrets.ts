import { get, type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { quoteAnswer } from "../../../shared/clients/quote.ts";
import { Failure, messageOf } from "../../../shared/domain/failure.ts";
import { SECOND } from "../../../shared/domain/time.ts";

const ATTEMPTS = 5;
const SecretValue = z.object({ SecretString: z.string() });

async function askExtension(secretId: string): Promise<string> {
  const { PARAMETERS_SECRETS_EXTENSION_HTTP_PORT: port = "2773", AWS_SESSION_TOKEN: token = "" } =
    process.env;
  const url = `http://localhost:${port}/secretsmanager/get?${new URLSearchParams({ secretId })}`;
  const options = {
    headers: { "x-aws-parameters-secrets-token": token },
    signal: AbortSignal.timeout(4 * SECOND),
  };
  const response = await new Promise<IncomingMessage>((resolve, reject) =>
    get(url, options, resolve).on("error", reject),
  );
  const body = await text(response);
  if (response.statusCode !== 200)
    throw new Error(`${response.statusCode} ${quoteAnswer(body, [token], 300)}`);
  return body;
}

/** Through the AWS Parameters and Secrets extension, which runs beside the function and may start after it. */
export async function readSecret(secretId: string): Promise<string> {
  for (let attempt = 1; ; attempt++) {
    try {
      return SecretValue.parse(JSON.parse(await askExtension(secretId))).SecretString;
    } catch (error) {
      if (attempt < ATTEMPTS) {
        await sleep(50 * attempt);
        continue;
      }
      const why =
        error instanceof z.ZodError || error instanceof SyntaxError ? "it holds no text" : messageOf(error);
      throw new Failure(
        "unavailable",
        `Cannot read the secret ${secretId}: ${why || "the extension does not answer"}`,
        "Add the AWS Parameters and Secrets extension's layer, and grant secretsmanager:GetSecretValue.",
      );
    }
  }
}
