import { readHeartbeats } from "../../shared/clients/kube/leases.ts";
import { heartbeats } from "../../shared/domain/facts/leases.ts";
import { defineProbe } from "../worker/probe.ts";

export const leaseProbe = defineProbe(heartbeats, "api", ({ namespace }, { kube }) =>
  readHeartbeats(kube, namespace),
);
