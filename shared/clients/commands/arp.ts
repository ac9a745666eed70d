import type { NodeCommand } from "../node-shell.ts";
import { script } from "./script.ts";

/** As much of iputils' arping as is used below, for hosts without it. Cluster API's stock Ubuntu image is one. */
const ARPING_IN_PYTHON = `
import getopt, select, socket, sys, time
flags, (address,) = getopt.getopt(sys.argv[1:], "DUbc:w:I:")
flags, target = dict(flags), socket.inet_aton(address)
link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
link.bind((flags["-I"], 0x0806))
mac, everyone = link.getsockname()[4], bytes([255] * 6)
source = bytes(4) if "-D" in flags else target
if "-b" in flags:
    route = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    route.connect((address, 9))
    source = socket.inet_aton(route.getsockname()[0])
request = everyone + mac + bytes([8, 6, 0, 1, 8, 0, 6, 4, 0, 1]) + mac + source + everyone + target
for _ in range(int(flags["-c"])):
    link.send(request)
    end = time.monotonic() + 1
    while time.monotonic() < end and select.select([link], [], [], max(0, end - time.monotonic()))[0]:
        frame = link.recv(128)
        if frame[28:32] == target and frame[22:28] != mac:
            print("Answer from %s [%s]" % (address, ":".join("%02x" % byte for byte in frame[22:28])))
print("Sent %s probes" % flags["-c"])`;

/**
 * Defines `arp`, which takes arping's flags and succeeds if packets left. The exit code cannot say that: it is 1 for a
 * reply to -D, and in iputils s20190709 whenever fewer replies come than packets went. That version also ignores -w,
 * so every call gives -c. Another program named arping gives -D and -U other meanings, and is passed over.
 */
const ARP = `
  if arping -V 2>&1 | grep -Eq 'iputils|BusyBox'; then send() { LC_ALL=C arping "$@"; }
  elif command -v python3 >/dev/null; then send() { python3 -I -c '${ARPING_IN_PYTHON}' "$@"; }
  else echo "sh: 1: arping: not found" >&2; exit 127; fi
  arp() { said=$(send "$@"); [ $? -le 1 ] && echo "$said" && echo "$said" | grep -q '^Sent [1-9]'; }`;

const repliers = (lines: string[]) => [
  ...new Set(
    lines.flatMap((line) => /\[((?:[0-9a-f]{2}:){5}[0-9a-f]{2})\]/.exec(line.toLowerCase())?.[1] ?? []),
  ),
];

/** Sent from 0.0.0.0, so it changes no cache. */
export function findRivals(nic: string, address: string, seconds: number): NodeCommand<string[]> {
  return script({
    name: "find-rivals",
    access: "host-network",
    text: `${ARP}
      arp -D -c "$3" -w "$3" -I "$1" "$2"`,
    args: [nic, address, seconds],
    parse: repliers,
  });
}

/** Its success shows only that the packets left. */
export function announce(nic: string, address: string): NodeCommand<void> {
  return script({
    name: "announce",
    access: "host-network",
    text: `${ARP}
      arp -U -c 3 -I "$1" "$2"`,
    args: [nic, address],
    parse: () => {},
  });
}

/** On a neighbour. The replies go to it alone, so the gateway learns nothing of the guest. */
export function askSegment(address: string): NodeCommand<string[]> {
  return script({
    name: "ask-segment",
    access: "host-network",
    needs: ["ip"],
    text: `${ARP}
      nic=$(ip -o route get "$1" | sed -n 's/.* dev \\([^ ]*\\).*/\\1/p')
      arp -b -c 2 -w 2 -I "$nic" "$1"`,
    args: [address],
    parse: repliers,
  });
}

/** The MACs that claim an address. Its `owner` asks from 0.0.0.0, and hears only the others. */
export function askWhoHas(device: string, address: string, owner: boolean): NodeCommand<string[]> {
  return script({
    name: "who-has",
    access: "host-network",
    text: `${ARP}
      arp "$1" -c 2 -w 1 -I "$2" "$3"`,
    args: [owner ? "-D" : "-b", device, address],
    parse: repliers,
  });
}
