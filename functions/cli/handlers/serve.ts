import { z } from "zod";
import { ROLES, serve as startServer } from "../../hosts/server.ts";
import { EXIT, UsageError } from "../../terminal/exit.ts";
import { interrupted } from "../../terminal/interrupt.ts";
import { readConfig } from "./settings.ts";

const Roles = z.array(z.enum(ROLES));

export async function serve(options: { config?: string; roles: string }): Promise<number> {
  const roles = Roles.safeParse(options.roles.split(",").map((role) => role.trim()));
  if (!roles.success) throw new UsageError("--roles takes api, worker and watch, with commas between them.");
  const stopping = interrupted();
  const server = await startServer(await readConfig(options), roles.data);
  server.runtime.log.info({ signal: await stopping }, "Draining");
  await server.stop();
  return EXIT.ok;
}
