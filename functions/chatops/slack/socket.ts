import { setTimeout as sleep } from "node:timers/promises";
import { SocketModeClient } from "@slack/socket-mode";
import { Gauge } from "prom-client";
import type { Outbound } from "../../../shared/clients/outbound.ts";
import { SlowDown } from "../../../shared/clients/post.ts";
import type { SlackConfig } from "../../../shared/config/notices.ts";
import { messageOf, reasonOf } from "../../../shared/domain/failure.ts";
import type { Secret } from "../../../shared/domain/secret.ts";
import { MINUTE, SECOND } from "../../../shared/domain/time.ts";
import type { Runtime } from "../../worker/runtime.ts";
import { say } from "../message.ts";
import { toSlack } from "./blocks.ts";
import { ACKNOWLEDGE_WITHIN_MS, Interaction, isFirst, SlashCommand, until } from "./payloads.ts";
import { slackRequests } from "./requests.ts";
import { classified, clientOptions, quietLogger, slackOutbound } from "./web-api.ts";

interface Envelope {
  envelope_id: string;
  body: unknown;
  accepts_response_payload?: boolean;
  ack(response?: object): Promise<void>;
}

const HELLO_WITHIN_MS = 20 * SECOND;
/** A connection that lasted this long was sound, so the next is opened at once. */
const STEADY_MS = 30 * SECOND;

async function socketClient(slack: SlackConfig, appToken: Secret, way: Outbound): Promise<SocketModeClient> {
  return new SocketModeClient({
    appToken: appToken.reveal(),
    // The SDK's own reconnecting ends the process with an unhandled rejection when Slack stays away.
    autoReconnectEnabled: false,
    clientPingTimeout: 15 * SECOND,
    clientOptions: clientOptions(slack, way),
    dispatcher: await way.dispatcher(),
    logger: quietLogger,
  });
}

/** Takes commands and presses over a connection that kubemend opens, until aborted. */
export async function holdSocket(
  slack: SlackConfig,
  appToken: Secret,
  runtime: Runtime,
  signal: AbortSignal,
) {
  const { log, metrics } = runtime;
  const requests = slackRequests(slack, runtime);
  const way = slackOutbound();
  const connected = new Gauge({
    name: "kubemend_slack_socket_connected",
    help: "1 while this process holds a Socket Mode connection",
    registers: [metrics],
  });

  const listener =
    (handle: (body: unknown, deadline: number) => Promise<object>) => async (envelope: Envelope) => {
      const deadline = Date.now() + ACKNOWLEDGE_WITHIN_MS;
      const acknowledge = (reply?: object) =>
        envelope.ack(envelope.accepts_response_payload ? reply : undefined);
      try {
        const isNew = await until(deadline + SECOND / 2, isFirst(runtime.store, envelope.envelope_id));
        if (isNew === undefined) throw new Error("The store is slow to answer");
        await acknowledge(isNew ? await handle(envelope.body, deadline) : undefined);
      } catch (error) {
        log.warn({ reason: messageOf(error) }, "Could not serve a request from Slack");
        await acknowledge(toSlack(say("kubemend could not take that, and its log says why."))).catch(
          () => {},
        );
      }
    };
  const onCommand = listener((body, deadline) => requests.command(SlashCommand.parse(body), deadline));
  const onPress = listener((body, deadline) => requests.interaction(Interaction.parse(body), deadline));

  /** Ends when the connection does. */
  async function connect(): Promise<void> {
    const client = await socketClient(slack, appToken, way);
    const ended = new Promise((resolve) => client.once("disconnected", resolve));
    const hangUp = () => void client.disconnect();
    client.on("slash_commands", onCommand).on("interactive", onPress);
    signal.addEventListener("abort", hangUp);
    try {
      if (signal.aborted) return;
      const started = client.start().then(
        () => true,
        (error: unknown) =>
          Promise.reject(classified(error ?? new Error("the socket closed at once"), appToken)),
      );
      const hello = await until(Date.now() + HELLO_WITHIN_MS, started);
      if (!hello) throw new Error("Slack did not greet the new socket");
      log.info({}, "Connected to Slack in Socket Mode");
      connected.set(1);
      await ended;
    } finally {
      connected.set(0);
      signal.removeEventListener("abort", hangUp);
      hangUp();
    }
  }

  for (let setbacks = 0; !signal.aborted; setbacks += 1) {
    const began = Date.now();
    let askedMs = 0;
    await connect().catch((error: unknown) => {
      if (error instanceof SlowDown) askedMs = error.waitMs;
      if (!signal.aborted) log.warn({ reason: reasonOf(error) }, "Could not connect to Slack in Socket Mode");
    });
    if (Date.now() - began > STEADY_MS) setbacks = 0;
    const backOffMs = Math.min((2 ** setbacks - 1) * SECOND, MINUTE);
    await sleep(Math.max(askedMs, backOffMs), undefined, { signal }).catch(() => {});
  }
}
