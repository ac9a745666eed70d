import { z } from "zod";
import type { JoinAttempt } from "../../domain/facts/guests.ts";
import { Route } from "../../domain/facts/network.ts";
import { Failure } from "../../domain/failure.ts";
import { plainLine } from "../../domain/text.ts";
import type { NodeCommand } from "../node-shell.ts";
import { script } from "./script.ts";

const Device = z.object({
  ifname: z.string(),
  address: z.string().default(""),
  addr_info: z
    .array(z.object({ local: z.string().optional(), prefixlen: z.number().default(32) }))
    .default([]),
});

const Identity = z.tuple([z.string(), z.array(Device), z.array(Route)]);

export const identify = script({
  name: "identify",
  access: "host-network",
  needs: ["ip"],
  text: "uname -n && ip -j addr show && ip -j -4 route show default",
  parse([name, ...listings]) {
    try {
      const [hostname, devices, defaults] = Identity.parse([
        name,
        ...listings.map((line) => JSON.parse(line)),
      ]);
      return { hostname: plainLine(hostname, 253), devices, defaults };
    } catch (cause) {
      throw new Failure(
        "refused",
        "The guest's ip printed no JSON",
        "Use an image with iproute2 4.14 or later.",
        { cause },
      );
    }
  },
});

/**
 * On a neighbour: whether the address is on its own segment. If so, it drops what it has learnt of that
 * address, which may be the old MAC too, and would take it nine seconds to find out.
 */
export function prepareJump(address: string): NodeCommand<boolean> {
  return script({
    name: "prepare-jump",
    access: "host-network",
    needs: ["ip"],
    text: `route=$(ip -o route get "$1") || exit 0
      case $route in *" via "*|local*) exit 0;; esac
      ip neigh flush to "$1" 2>/dev/null
      echo on-link`,
    args: [address],
    parse: (lines) => lines.includes("on-link"),
  });
}

/** Undefined on a host that has nothing to try it with. */
export function connectTo({ host, port }: { host: string; port: number }): NodeCommand<boolean | undefined> {
  return script({
    name: "connect",
    access: "host-network",
    text: `command -v bash >/dev/null && command -v timeout >/dev/null || exit 0
      timeout 2 bash -c 'exec 3<>"/dev/tcp/$0/$1"' "$1" "$2" 2>/dev/null && echo open || echo closed`,
    args: [host, port],
    parse: ([answer]) => (answer === undefined ? undefined : answer === "open"),
  });
}

const TOKEN_TROUBLE =
  /JWS signature in the cluster-info ConfigMap for token ID \\?"?(\w{6})\b|token id \\?"?(\w{6})\\?"? is invalid for this cluster/;
const NETWORK_TROUBLE =
  /Client\.Timeout|i\/o timeout|no route to host|network is unreachable|failed to request|context deadline exceeded/i;

function toJoinAttempt(lines: string[]): JoinAttempt {
  const said = lines.filter((line) => line.startsWith("log ")).map((line) => line.slice(4));
  const fatal = said.findLast((line) => /error execution phase|validate the identity/.test(line));
  const last = fatal ?? said.at(-1);
  const state = lines.includes("done")
    ? "done"
    : lines.includes("running")
      ? "running"
      : last
        ? "gave-up"
        : "waiting";
  if (!last || state === "done") return { state };
  const [, unsigned, invalid] = TOKEN_TROUBLE.exec(last) ?? [];
  const tokenId = unsigned ?? invalid;
  const failure = tokenId
    ? "token"
    : last.includes("validate the identity") && NETWORK_TROUBLE.test(last)
      ? "network"
      : "other";
  return {
    state,
    failure,
    tokenId,
    error: plainLine(last.replace(/\b([a-z0-9]{6})\.[a-z0-9]{16}\b/g, "$1.<secret>"), 400),
  };
}

/** Reads only kubeadm's error lines: the logs around them, and its config, may hold the token. */
export const readJoinAttempt = script({
  name: "join-attempt",
  access: "host-root",
  text: `
    own=$(readlink /proc/self/ns/net)
    for process in /proc/[0-9]*; do
      read -r name <"$process/comm" || continue
      case $name in kubeadm*|cloud-init) [ "$(readlink "$process/ns/net")" = "$own" ] && echo running;; esac
    done 2>/dev/null
    [ -e /run/cluster-api/bootstrap-success.complete ] && echo done
    for log in /var/log/cloud-init-output.log /root/kubeadm.err; do tail -c 262144 "$log" && echo; done 2>/dev/null |
      grep -aE 'error execution phase|validate the identity of the API Server|could not find a JWS signature|is invalid for this cluster' |
      tail -n 5 | cut -c 1-2000 | sed 's/^/log /'`,
  parse: toJoinAttempt,
});
