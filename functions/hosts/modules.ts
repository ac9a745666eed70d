import type { Module } from "./module.ts";
import { alertsModule } from "./modules/alerts.ts";
import { calicoModule } from "./modules/calico.ts";
import { consoleModule } from "./modules/console.ts";
import { guardsModule } from "./modules/guards.ts";
import { machinesModule } from "./modules/machines.ts";
import { networkModule } from "./modules/network.ts";
import { nodesModule } from "./modules/nodes.ts";
import { noticesModule } from "./modules/notices.ts";
import { readinessModule } from "./modules/readiness.ts";
import { storageModule } from "./modules/storage.ts";

export const builtInModules: readonly Module[] = [
  alertsModule,
  calicoModule,
  readinessModule,
  networkModule,
  nodesModule,
  machinesModule,
  guardsModule,
  noticesModule,
  storageModule,
  consoleModule,
];
