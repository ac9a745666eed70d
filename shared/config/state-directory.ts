import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";

/** Where kubemend keeps what the config gives no place for. */
export function stateDirectory(): string {
  const { XDG_STATE_HOME: state = "" } = process.env;
  return join(isAbsolute(state) ? state : join(homedir(), ".local", "state"), "kubemend");
}
