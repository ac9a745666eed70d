import { code } from "../../../../shared/domain/advice.ts";
import type { Inquiry } from "../../../../shared/domain/inquiry.ts";
import { withPort } from "../../../../shared/domain/ip.ts";
import type { Drop } from "../../../../shared/domain/trace.ts";
import { innerOf, type Journey } from "./journey.ts";
import { deviceOf, dropAt, labelOf, nameOf, type Place } from "./model.ts";
import { wayOf } from "./routes.ts";

/** kube-proxy in IPVS mode puts each Service's address on this device. */
export const servesByIpvs = (place: Place, address: string): boolean =>
  deviceOf(place, "kube-ipvs0")?.addr_info.some(({ local }) => local === address) ?? false;

/** IPVS has no rule that the kernel could report. So what it did to the request is compared with its table. */
export function* ipvsMistake({ flow, request }: Journey): Inquiry<Drop | undefined> {
  const { service, address, port, protocol, from } = flow;
  const stop = request.stops.find(({ place }) => !place.pod && place.node === (service?.entry ?? from.node));
  if (!service || !stop || !service.object.spec.clusterIPs.some((one) => servesByIpvs(stop.place, one)))
    return undefined;
  const { place, passages } = stop;
  const last = innerOf(request).at(-1)?.packet;
  const taken = passages.find(({ checkpoint }) => /^(in|out)put$/.test(checkpoint?.hook ?? ""));
  const isEndpoint = flow.backends.some((one) => one.address === last?.destination && one.port === last.port);
  if (!last || taken?.packet.destination !== address || isEndpoint) return undefined;

  const { ipvs } = (yield* wayOf(place, taken)).state;
  if (!ipvs) return undefined;
  const own = ipvs.find((one) => one.protocol === protocol && one.address === address && one.port === port);
  const stale = own?.servers.find((one) => one.address === last.destination && one.port === last.port);
  if (own && own.servers.length > 0 && !stale) return undefined;
  const server = stale && withPort(stale.address, stale.port);
  const lack = own ? "no real server" : "no virtual server";
  const name = `Service ${nameOf(service.object)}`;
  return dropAt(place, "request", {
    mechanism: "service",
    rule: `IPVS ${protocol.toUpperCase()} ${withPort(address, port)}${server ? ` -> ${server}` : `: ${lack}`}`,
    owner: "kube-proxy",
    summary: server
      ? `On ${labelOf(place)}, IPVS sends the request to ${server}, which is no ready endpoint of ${name}.`
      : `On ${labelOf(place)}, IPVS has ${lack} for ${name}, though it has endpoints.`,
    cure: [
      `Check that kube-proxy runs on ${place.node}, and read its log:`,
      code(`kubemend diagnose --node ${place.node}`),
    ],
  });
}
