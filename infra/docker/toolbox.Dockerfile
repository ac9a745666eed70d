# The image of probe pods and of the tunnel keepalive: the programs that kubemend runs, and no more.
#   docker build -f infra/docker/toolbox.Dockerfile -t REGISTRY/kubemend-toolbox:0.1.0 infra/docker
# The base may be any Debian or Ubuntu image whose package sources you can reach.
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${BASE_IMAGE}
RUN apt-get update \
  && apt-get install --yes --no-install-recommends \
    bind9-dnsutils conntrack ethtool iproute2 iptables iputils-arping iputils-ping nftables procps socat \
  && rm -rf /var/lib/apt/lists/*
CMD ["sleep", "infinity"]
