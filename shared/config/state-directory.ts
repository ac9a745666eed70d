import { homedir } from "node:os";
import { join } from "node:path";

/** Where kubemend keeps what the config gives no place for. */
export function stateDirectory(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "kubemend");
}
