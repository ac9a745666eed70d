import { z } from "zod";
import { Status } from "../domain/incident.ts";
import { Secret, SecretText } from "../domain/secret.ts";
import { Duration } from "../domain/time.ts";

const HttpUrl = z.url({ protocol: /^https?$/, error: "must be an http or https URL" });
/** An incoming webhook's URL is its credential. */
const SecretUrl = HttpUrl.transform((url) => new Secret(url));
const Clusters = z.array(z.string().min(1)).min(1);

const UserId = z
  .string()
  .regex(/^[UW][A-Z0-9_]+$/, "must be a Slack member ID, such as U0123ABCD, not a name");
const Member = z.union([UserId, z.strictObject({ user: UserId, clusters: Clusters.optional() })]);

const filter = {
  clusters: Clusters.optional(),
  statuses: z
    .array(Status.exclude(["diagnosing"]))
    .min(1)
    .optional(),
};

const SlackConfig = z
  .strictObject({
    botToken: SecretText,
    /** Turns on the signed HTTP routes. */
    signingSecret: SecretText.optional(),
    /** Turns on Socket Mode. */
    appToken: SecretText.optional(),
    channel: z.string().min(1),
    ...filter,
    operators: z.array(Member).default([]),
    /** Without it, anyone in the workspace may read. */
    viewers: z.array(Member).optional(),
    apiUrl: HttpUrl.default("https://slack.com/api/"),
  })
  .refine(({ operators, signingSecret, appToken }) => operators.length === 0 || signingSecret || appToken, {
    path: ["operators"],
    error: "cannot reach kubemend without signingSecret (HTTP) or appToken (Socket Mode)",
  });
export type SlackConfig = z.infer<typeof SlackConfig>;

const SigningKey = z
  .string()
  .regex(
    /^whsec_[A-Za-z0-9+/]{32,86}={0,2}$/,
    'must be "whsec_" and 24 to 64 random bytes in base64: echo "whsec_$(openssl rand -base64 32)"',
  )
  .transform((key) => new Secret(key));

/** Waiting notices are kept under this name, so it outlives a change of URL or key. */
const name = z.string().regex(/^[a-z0-9][a-z0-9-]{0,62}$/, "must be lower-case letters, digits and hyphens");

const PagerDutyRoute = z.strictObject({
  name,
  type: z.literal("pagerduty"),
  routingKey: SecretText,
  url: HttpUrl.default("https://events.pagerduty.com/v2/enqueue"),
  clusters: filter.clusters,
  statuses: z
    .array(Status.extract(["escalated", "awaiting-approval", "deferred"]))
    .min(1)
    .default(["escalated", "awaiting-approval"]),
  /** How long an incident may await approval, or stay deferred, before it pages. */
  after: Duration.prefault("10m"),
});
export type PagerDutyRoute = z.infer<typeof PagerDutyRoute>;

const WebhookRoute = z.strictObject({
  name,
  type: z.literal("webhook"),
  url: SecretUrl,
  secret: SigningKey,
  /** Signs too, while a receiver changes keys. */
  previousSecret: SigningKey.optional(),
  ...filter,
});
export type WebhookRoute = z.infer<typeof WebhookRoute>;

const IncomingRoute = z.strictObject({
  name,
  type: z.enum(["mattermost", "teams"]),
  url: SecretUrl,
  ...filter,
});
export type IncomingRoute = z.infer<typeof IncomingRoute>;

const SlackRoute = z.strictObject({ name, type: z.literal("slack"), channel: z.string().min(1), ...filter });

const Routes = z
  .array(z.discriminatedUnion("type", [PagerDutyRoute, WebhookRoute, IncomingRoute, SlackRoute]))
  .superRefine((routes, context) => {
    routes.forEach((route, index) => {
      if (routes.findIndex((other) => other.name === route.name) === index) return;
      context.addIssue({ code: "custom", path: [index, "name"], message: "is the name of an earlier route" });
    });
  });

export const noticeKeys = {
  chat: z.strictObject({ slack: SlackConfig.optional() }).prefault({}),
  notices: z
    .strictObject({ routes: Routes.default([]), kubernetesEvents: z.boolean().default(true) })
    .prefault({}),
};
