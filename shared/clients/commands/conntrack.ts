import { TrackedFlows, type Translation } from "../../domain/facts/conntrack.ts";
import { familyOf } from "../../domain/ip.ts";
import { WITH_CONNTRACK } from "./kernel.ts";
import { script, wordsOf } from "./script.ts";

const familyWord = (address: string) => familyOf(address).toLowerCase();

// The table may be huge, so it is summed up on the node. A line has the original tuple, and then the reply's.
const LIST = `${WITH_CONNTRACK}
families=$1; shift
{ for family in $families; do conntrack -L -f "$family" -p udp || echo failed; done; } | awk -v wanted="$*" '
  BEGIN { count = split(wanted, list, " "); for (i = 1; i <= count; i++) asked[list[i]] = 1 }
  $0 == "failed" { failed = 1 }
  {
    client = address = port = reply = ""
    for (i = 1; i <= NF; i++) {
      split($i, pair, "=")
      if (pair[1] == "src") { if (client == "") client = pair[2]; else reply = pair[2] }
      if (pair[1] == "dst" && address == "") address = pair[2]
      if (pair[1] == "dport" && port == "") port = pair[2]
    }
    if (!(address in asked)) next
    key = address " " port " " reply
    flows[key]++; clients[key] = client; answered[key] += ($0 !~ /UNREPLIED/)
    if ($3 + 0 >= expires[key]) expires[key] = $3 + 0
  }
  END { for (key in flows) if (shown++ < 2000) print key, flows[key], answered[key], clients[key], expires[key]; exit failed }'`;

export const listTranslations = (addresses: readonly string[]) =>
  script({
    name: "udp-translations",
    access: "host-network",
    orOnHost: true,
    needs: ["awk"],
    text: LIST,
    args: [[...new Set(addresses.map(familyWord))].join(" "), ...addresses],
    parse: (lines) =>
      lines
        .toSorted()
        .map(wordsOf)
        .flatMap(([address, port, leadsTo, flows, answered, client, seconds]) => {
          const counts = {
            port: Number(port),
            flows: Number(flows),
            answered: answered !== "0",
            expiresIn: Number(seconds),
          };
          return TrackedFlows.safeParse({ address, leadsTo, client, ...counts }).data ?? [];
        }),
  });

// It exits with 1 when nothing was left to delete.
export const deleteEntries = (stale: readonly Translation[]) =>
  script({
    name: "delete-entries",
    access: "host-network",
    orOnHost: true,
    needs: ["conntrack"],
    text: `
while [ $# -gt 0 ]; do
  said=$(conntrack -D -f "$1" -p udp --orig-dst "$2" --orig-port-dst "$3" --reply-src "$4" 2>&1 >/dev/null) ||
    case $said in *" 0 flow entries"*) ;; *) echo "$said" >&2; exit 1 ;; esac
  shift 4
done`,
    args: stale.flatMap(({ address, port, leadsTo }) => [familyWord(address), address, port, leadsTo]),
    parse: () => undefined,
  });
