import { z } from "zod";
import { SecretText } from "../domain/secret.ts";
import { Duration, HOUR, PositiveDuration, SECOND } from "../domain/time.ts";

const SIZE = /^(\d+(?:\.\d+)?) ?([KMGT])(i?)B?$/;
const SIZE_HINT = "must be a size with a unit, such as 500MiB or 2GiB";

const Size = z
  .string({ error: SIZE_HINT })
  .regex(SIZE, SIZE_HINT)
  .transform((text) => {
    const [, amount, unit = "", binary] = SIZE.exec(text) ?? [];
    return Math.round(Number(amount) * (binary ? 1024 : 1000) ** ("KMGT".indexOf(unit) + 1));
  })
  .refine((bytes) => bytes > 0, "must be more than zero");

const Retention = z.strictObject({
  maxAge: Duration.refine((ms) => ms >= HOUR, "must be at least 1h")
    .prefault("90d")
    .describe("How long signals and settled incidents are kept"),
  maxSize: Size.prefault("2GiB").describe("Past this the oldest signals go, and then the oldest incidents"),
});

/** A bare `/` or `#` in a password ends the host early, and the password's rest would be dialled and logged. */
function isWholeUrl(text: string): boolean {
  const url = URL.parse(text);
  return url !== null && !/@.*\//.test(url.pathname) && !url.hash.includes("@");
}

function isStoreUrl(url: string): boolean {
  return /^sqlite:./.test(url) || (/^postgres(ql)?:\/\//.test(url) && isWholeUrl(url));
}

function isQueueUrl(url: string): boolean {
  return url === "local:" || (/^(rediss?:\/\/|https?:\/\/[^/]+\/[^/]+\/[^/]+$)/.test(url) && isWholeUrl(url));
}

const StoreConfig = z.strictObject({
  url: SecretText.refine(
    (url) => isStoreUrl(url.reveal()),
    "must be sqlite:/path/to/kubemend.db or postgres://user:password@host/database, with the password percent-encoded",
  )
    .optional()
    .describe("By default, a SQLite file in the user's state folder"),
  retention: z.union([z.literal(false), Retention]).prefault({}),
});

const QueueConfig = z.strictObject({
  url: SecretText.refine(
    (url) => isQueueUrl(url.reveal()),
    "must be local:, redis://host:6379 or the URL of an SQS queue, with any password percent-encoded",
  )
    .refine(
      (url) => !url.reveal().endsWith(".fifo"),
      "must be a standard SQS queue: FIFO cannot delay a message",
    )
    .prefault("local:"),
  retryAfter: PositiveDuration.prefault("2s").describe(
    "The wait after a failed delivery. It doubles each time",
  ),
  name: z
    .string()
    .regex(/^[\w-]+$/, "must be letters, digits, - and _")
    .default("kubemend")
    .describe("BullMQ: the queue's name, for installations that share one Redis"),
  region: z.string().min(1).optional().describe("SQS: by default the one in the URL, or AWS_REGION"),
  visibility: Duration.refine((ms) => ms >= 2 * SECOND && ms <= 12 * HOUR, "must be from 2s to 12h")
    .prefault("30s")
    .describe("SQS: how long a message stays hidden. It is extended while its job runs"),
});

export const storageKeys = { store: StoreConfig.prefault({}), queue: QueueConfig.prefault({}) };
