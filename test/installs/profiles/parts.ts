// The shapes that the profiles share: API objects, and rows as `ip -j` prints them.

export const UP = ["BROADCAST", "MULTICAST", "UP", "LOWER_UP"];

export const link = (ifname: string, kind: string, mtu: number, more = {}, data = undefined) => ({
  ifname,
  flags: UP,
  mtu,
  linkinfo: { info_kind: kind, info_data: data },
  ...more,
});

export const held = (ifname: string, cidr: string) => {
  const [local, prefixlen] = cidr.split("/");
  return { ifname, addr_info: [{ family: "inet", local, prefixlen: Number(prefixlen), scope: "global" }] };
};

export function object(apiVersion: string, kind: string, id: string, body = {}, marks = {}) {
  const [name, namespace] = id.split("/").reverse();
  return { apiVersion, kind, ...body, metadata: { name, namespace, uid: `${kind} ${id}`, ...marks } };
}

export const configMap = (id: string, data: object, marks = {}) =>
  object("v1", "ConfigMap", id, { data }, marks);

export function daemonSet(id: string, labels: object, pod: object, marks = {}) {
  const spec = {
    selector: { matchLabels: labels },
    updateStrategy: { type: "RollingUpdate" },
    template: { metadata: { labels }, spec: { hostNetwork: true, ...pod } },
  };
  return object("apps/v1", "DaemonSet", id, { spec }, { ...marks, labels: { ...labels, ...marks.labels } });
}

/** A value that is a pair names a ConfigMap and its key. */
export const env = (values: object) =>
  Object.entries(values).map(([name, value]) =>
    Array.isArray(value)
      ? { name, valueFrom: { configMapKeyRef: { name: value[0], key: value[1] } } }
      : { name, value },
  );

/** A path is a host's folder, and any other word a ConfigMap. */
export const volumes = (...sources: string[]) =>
  sources.map((source, index) => ({
    name: `volume-${index}`,
    ...(source.startsWith("/") ? { hostPath: { path: source } } : { configMap: { name: source } }),
  }));

/** What a VXLAN device needs for each peer, where the kernel does the forwarding. */
export const vxlanPeers = (dev: string, peers, gatewayOf) => ({
  route: peers.map((peer) => ({ dst: peer.block, gateway: gatewayOf(peer), dev, flags: ["onlink"] })),
  neigh: peers.map((peer) => ({ dst: gatewayOf(peer), dev, lladdr: peer.tunnelMac, state: ["PERMANENT"] })),
  fdb: peers.map((peer) => ({ mac: peer.tunnelMac, ifname: dev, dst: peer.address, state: "permanent" })),
});
