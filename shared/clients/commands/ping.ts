import type { Echo } from "../../domain/facts/traffic.ts";
import { Failure } from "../../domain/failure.ts";
import { plainLine } from "../../domain/text.ts";
import type { NodeCommand } from "../node-shell.ts";

const SENT = /\d+ packets transmitted, (\d+) (?:packets )?received/;
export const NETWORK_ERROR =
  /Network (is )?unreachable|No route to host|Destination \w+ (Unreachable|Prohibited)|Frag needed|message too long|connect: Invalid argument/i;

/** A bare `ping`, which needs no shell in the image, and which the sudoers file for SSH allows. */
export function sendPing(
  address: string,
  access: "host-network" | "pod-network" = "host-network",
): NodeCommand<Echo> {
  return {
    access,
    // With a deadline, iputils sends until one reply has come: a good path costs one packet, and a loss is tried again.
    argv: () => ["ping", "-n", "-c", "1", "-i", "0.3", "-w", "2", address],
    parse({ stdout, stderr }) {
      const received = SENT.exec(stdout)?.[1];
      if (Number(received) > 0) return { answered: true };
      const error = NETWORK_ERROR.exec(`${stderr}\n${stdout}`)?.[0];
      if (error) return { answered: false, error };
      if (received !== undefined) return { answered: false };
      throw new Failure(
        "refused",
        `ping could not send to ${address}: ${plainLine(stderr || stdout, 200)}`,
        "Use a probe image with iputils' ping (nodeAccess.image, or --image), and let its pod have NET_RAW.",
      );
    },
  };
}
