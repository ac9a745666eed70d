import ipaddr from "ipaddr.js";
import type { Sending, Sent } from "../../domain/facts/trace.ts";
import { plainLine } from "../../domain/text.ts";
import { namespaceScript } from "./trace-script.ts";

// A TCP connection is closed as soon as it is made, and a UDP datagram is empty unless it is a DNS query.
const SEND = String.raw`
pid=$1 how=$2 version=$3 address=$4 target=$5 port=$6 seconds=$7 size=$8 options=$9; shift 9
tcp() { inside socat -u /dev/null "TCP$version:$target:$port,sourceport=$1,reuseaddr,connect-timeout=$seconds" && echo answered; }
udp() {
  printf "$2" | inside socat -t "$seconds" - "UDP$version:$target:$port,sourceport=$1,readbytes=1$options" | wc -c | grep -qw 1 && echo answered
}
icmp() { inside ping "-$version" -n -c 1 -W "$seconds" -e "$1" "$address" && echo answered; }
padded() {
  printf "$2" | dd bs="$size" count=1 conv=sync 2>/dev/null | inside socat -u -b 65536 - "IP$version-SENDTO:$target:$options" && sleep "$seconds"
}
while [ $# -gt 0 ]; do
  (said=$($how "$1" "$2" 2>&1); printf '@@ %s\n%s\n' "$1" "$said") &
  shift 2
done
wait`;

const word = (value: number) => [value >> 8, value & 255];
const octal = (bytes: number[]) => bytes.map((byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("");

function checksum(bytes: number[]): number[] {
  let sum = bytes.reduce((total, byte, index) => total + (index % 2 ? byte : byte << 8), 0);
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return word(~sum & 0xffff);
}

function dnsQuery(id: number, name: string): number[] {
  const labels = name.split(".").filter(Boolean);
  const question = labels.flatMap((label) => [label.length, ...Buffer.from(label)]);
  return [...word(id), 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, ...question, 0, 0, 1, 0, 1];
}

/** Zeros follow it, and add nothing to its checksum. A SYN's padding is discarded, as the handshake never ends. */
function paddedHeader({ protocol, address, port }: Sending, from: number, source: string, length: number) {
  if (protocol !== "tcp") {
    const echo = (sum: number[]) => [address.includes(":") ? 128 : 8, 0, ...sum, ...word(from), 0, 1];
    return echo(checksum(echo([0, 0])));
  }
  const sequence = [...word(from), ...word(from), 0, 0, 0, 0];
  const syn = (sum: number[]) => [...word(from), ...word(port), ...sequence, 0x50, 2, 250, 0, ...sum, 0, 0];
  const addresses = [source, address].flatMap((one) => ipaddr.parse(one).toByteArray());
  return syn(checksum([...addresses, 0, 6, ...word(length), ...syn([0, 0])]));
}

function sentFrom(port: number, lines: string[]): Sent {
  if (lines.at(-1) === "answered") return { port, outcome: "answered" };
  const said = lines.find((line) => /socat\[\d+\] E |^ping: |^From |nsenter/.test(line));
  if (!said || /timed out/i.test(said)) return { port, outcome: "silent" };
  const error = plainLine(said.replace(/.*: |^From \S+ icmp_seq=\d+ /, ""), 200);
  return { port, outcome: /refused/i.test(error) ? "refused" : "failed", error };
}

export function sendFlows(pid: number, sending: Sending, ports: number[]) {
  const { protocol, address, port, waitMs, padded, query } = sending;
  const six = address.includes(":");
  const host = (one: string) => (six ? `[${one}]` : one);
  const length = padded ? padded.size - (six ? 40 : 20) : 0;
  const payload = (from: number) =>
    padded ? paddedHeader(sending, from, padded.source, length) : query ? dnsQuery(from, query) : [];
  // PMTUDISC_PROBE forbids fragments, and ignores what the sender has learnt of the path.
  const probing = six ? "setsockopt-int=41:23:3,setsockopt-int=41:62:1" : "mtudiscover=3";
  const number = protocol === "tcp" ? 6 : six ? 58 : 1;
  const options = padded ? `${number},bind=${host(padded.source)},${probing}` : query ? "" : ",shut-null";
  return namespaceScript({
    name: "send-flows",
    needs: [protocol === "icmp" && !padded ? "ping" : "socat"],
    text: SEND,
    args: [
      ...[pid, padded ? "padded" : protocol, six ? 6 : 4, address, host(address), port],
      ...[waitMs / 1000, length, options],
      ...ports.flatMap((from) => [from, octal(payload(from))]),
    ],
    parse: (part) => ports.map((from) => sentFrom(from, part(`${from}`))),
  });
}
