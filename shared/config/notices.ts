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

const Channel = z.strictObject({ channel: z.string().min(1).describe("A channel ID"), ...filter });

const SlackConfig = z
  .strictObject({
    botToken: SecretText,
    signingSecret: SecretText.optional().describe("Turns on the signed HTTP routes"),
    appToken: SecretText.optional().describe("Turns on Socket Mode"),
    ...Channel.shape,
    alsoTo: z
      .array(Channel)
      .default([])
      .describe("Further channels, each with its own clusters and statuses"),
    operators: z.array(Member).default([]),
    viewers: z.array(Member).optional().describe("Without it, anyone in the workspace may read"),
    apiUrl: HttpUrl.default("https://slack.com/api/"),
  })
  .refine(
    ({ channel, alsoTo }) => new Set([channel, ...alsoTo.map((to) => to.channel)]).size > alsoTo.length,
    {
      path: ["alsoTo"],
      error: "names a channel twice",
    },
  )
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
  after: Duration.prefault("10m").describe(
    "How long an incident may await approval, or stay deferred, before it pages",
  ),
});
export type PagerDutyRoute = z.infer<typeof PagerDutyRoute>;

const WebhookRoute = z.strictObject({
  name,
  type: z.literal("webhook"),
  url: SecretUrl,
  secret: SigningKey,
  previousSecret: SigningKey.optional().describe("Signs too, while a receiver changes keys"),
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

const Routes = z
  .array(z.discriminatedUnion("type", [PagerDutyRoute, WebhookRoute, IncomingRoute]))
  .superRefine((routes, context) => {
    routes.forEach((route, index) => {
      if (routes.findIndex((other) => other.name === route.name) === index) return;
      context.addIssue({ code: "custom", path: [index, "name"], message: "is the name of an earlier route" });
    });
  });

export const noticeKeys = {
  chat: z.strictObject({ slack: SlackConfig.optional() }).prefault({}),
  notices: z
    .strictObject({
      routes: Routes.default([]),
      kubernetesEvents: z.boolean().default(true).describe("Post an Event on whatever a repair changes"),
    })
    .prefault({}),
};
