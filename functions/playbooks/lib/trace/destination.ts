import { type FlowService, flowServices } from "../../../../shared/domain/facts/trace-objects.ts";
import { type Inquiry, orElse, readList } from "../../../../shared/domain/inquiry.ts";
import { isIpv6 } from "../../../../shared/domain/ip.ts";
import type { TraceRequest } from "../../../../shared/domain/trace.ts";
import { endAt, ifAllowed, invalid, unknownPort } from "./ends.ts";
import { type End, type Flow, labelOf, type Source } from "./model.ts";
import { choosePort, flowToService } from "./service.ts";

export type PortSpec = Pick<TraceRequest, "protocol"> & { port?: string };

/** All Services, or with a developer's rights those beside the sender. */
export function* visibleServices({ pod }: Source): Inquiry<FlowService[]> {
  const namespace = pod?.metadata.namespace;
  const everywhere = yield* orElse(readList(flowServices({})), () => undefined);
  return everywhere ?? (yield* ifAllowed(readList(flowServices({ namespace }))));
}

export function* toService(
  from: Source,
  service: FlowService,
  portSpec: PortSpec,
  at?: string,
): Inquiry<Flow> {
  const port = choosePort(service, portSpec.port, portSpec.protocol);
  const own = service.spec.clusterIPs.find((one) => one !== "None" && isIpv6(one) === isIpv6(from.address));
  return yield* flowToService(from, service, port, { address: at ?? own, port: port.port });
}

export function* toEnd(from: Source, to: End, portSpec: PortSpec): Inquiry<Flow> {
  const label = to.node ? labelOf(to) : to.address;
  const ports = to.pod?.spec.containers.flatMap((container) => container.ports) ?? [];
  const named = ports.find(({ name }) => name !== undefined && name === portSpec.port);
  const usual = named?.protocol === "UDP" ? "udp" : "tcp";
  const protocol = portSpec.protocol ?? (portSpec.port ? usual : "icmp");
  if (protocol === "icmp" && portSpec.port)
    throw invalid("ICMP has no ports. Leave out the port, or the protocol");
  if (protocol !== "icmp" && !portSpec.port) throw invalid(`Say which port of ${label} to trace, as :PORT`);
  if (!named && !/^\d+$/.test(portSpec.port ?? "0")) {
    const known = ports.map(({ name, containerPort }) => `${containerPort}${name ? ` (${name})` : ""}`);
    throw unknownPort(label, portSpec.port ?? "", known);
  }
  const port = named?.containerPort ?? Number(portSpec.port ?? 0);
  if (to.node && !to.pod && port)
    for (const service of yield* visibleServices(from)) {
      const open = service.spec.ports.find(
        (one) => one.nodePort === port && one.protocol === protocol.toUpperCase(),
      );
      if (open)
        return yield* flowToService(from, service, open, { address: to.address, port, entry: to.node });
    }
  return { from, protocol, address: to.address, port, backends: [{ ...to, port }] };
}

export function* toAddress(from: Source, address: string, portSpec: PortSpec): Inquiry<Flow> {
  const to = yield* endAt(address, from.pod);
  if (to.node) return yield* toEnd(from, to, portSpec);
  const [service, ...sharing] = (yield* visibleServices(from)).filter(({ spec, status }) =>
    [...spec.clusterIPs, ...spec.externalIPs, ...status.loadBalancer.ingress.map(({ ip }) => ip)].includes(
      address,
    ),
  );
  if (!service) return yield* toEnd(from, to, portSpec);
  const serving = sharing.find(({ spec }) => spec.ports.some(({ port }) => `${port}` === portSpec.port));
  return yield* toService(from, serving ?? service, portSpec, address);
}
