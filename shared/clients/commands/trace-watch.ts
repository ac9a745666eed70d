import type { Sighting, Watched } from "../../domain/facts/trace.ts";
import { plainLine } from "../../domain/text.ts";
import { countersThatRose, legacyTables, queuesThatDropped } from "./trace-counters.ts";
import { parseNftTrace } from "./trace-events.ts";
import { type Marking, TRACE_SECONDS, TRACE_TABLE, traceRuleset } from "./trace-rules.ts";
import { namespaceScript } from "./trace-script.ts";

// Asking iptables-legacy for a table by name would create it. Without a name it prints those that the kernel lists.
const SNAPSHOTS = `
id=$1 tool=$2; shift 2
folder() { dir=/tmp/kubemend-trace-$id-$pid net=/proc/$pid/net; [ "$pid" != 0 ] || net=/proc/net; }
soon() { tries=0; until "$@"; do [ $((tries += 1)) -lt 400 ] || return; sleep 0.02; done; }
legacy() {
  names=$(cat "$net/$tool"_tables_names) && [ -n "$names" ] || return
  printf '*%s\\n' $names
  { command -v "$tool"tables-legacy-save >/dev/null && inside "$tool"tables-legacy-save -c; } ||
    inside chroot "$host" "$tool"tables-legacy-save -c ||
    { chroot "$host" "$tool"tables-save -V | grep -qv nf_tables && inside chroot "$host" "$tool"tables-save -c; }
} 2>/dev/null
queues() {
  qdiscs=$(inside tc -s qdisc show 2>/dev/null); echo "$qdiscs"
  echo "$qdiscs" | awk -v watched=" $devices " '$1 == "qdisc" && index(watched, " " $5 " ") {
    if ($2 == "clsact") { print $5, "ingress"; print $5, "egress" } else if ($2 == "ingress") print $5, "ingress"
    else if ($6 == "root" && $2 !~ /^(noqueue|mq|pfifo_fast)$/) print $5, "root"
  }' | while read -r device side; do echo "on $device $side"; inside tc -s filter show dev "$device" "$side"; done
}
counters() { cat "$net/snmp" "$net/netstat" "$net/snmp6" "$net/stat/nf_conntrack" 2>/dev/null; }`;

// The tables belong to the nft that made them, and go when it ends, however it ends. It ends with the sleep.
const START = String.raw`${SNAPSHOTS}
loaded() {
  tables=$(inside nft list tables | grep "${TRACE_TABLE}$id")
  case $tables in *inet*) ;; *) grep -q "table inet" "$dir/errors" ;; esac
}
listening() {
  [ -s "$dir/monitor" ] && read -r monitor <"$dir/monitor" &&
    awk -v pid="$monitor" '$2 == 12 && $3 == pid && $4 != "00000000" { on = 1 } END { exit !on }' "$net/netlink"
}
detach() { trap '' HUP; exec </dev/null >/dev/null 2>&1; }
keep() {
  { echo "$rules"; sleep ${TRACE_SECONDS} & echo $! >"$dir/sleep"; wait; } | inside nft -i 2>"$dir/errors"
  [ -n "$owned" ] || echo "$rules" | while read -r _ family table _; do inside nft delete table "$family" "$table"; done
  kill "$(cat "$dir/monitor")"
  rm -r "$dir"
}
start() {
  pid=$1 devices=$2 rules=$3; folder
  mkdir -m 700 "$dir" && : >"$dir/errors" || return
  [ -n "$owned" ] || rules=$(echo "$rules" | sed 's/flags owner;//')
  (detach; keep) &
  legacy >"$dir/legacy"; queues >"$dir/queues"; counters >"$dir/counters"
  soon loaded
  case $tables in *inet*) ;; *) printf '@@ %s\nblind %s\n' "$pid" "$(grep -m 1 Error "$dir/errors")"; return ;; esac
  (detach; inside sh -c 'echo $$ >"$0/monitor"; ulimit -f 8000; exec nft -a monitor trace >"$0/trace"' "$dir") &
  soon listening && printf '@@ %s\n%s\n' "$pid" "$tables"
}
owned=$(nft -c "table inet ${TRACE_TABLE}$id { flags owner; }" 2>/dev/null && echo yes)
while [ $# -gt 0 ]; do start "$1" "$2" "$3" & shift 3; done
wait`;

const STOP = String.raw`${SNAPSHOTS}
# On a busy node the monitor may lag. It has printed all once it sleeps, and its socket is empty and has lost nothing.
drained() {
  awk -v pid="$monitor" '$2 == 12 && $3 == pid && $5 == 0 && $9 == 0 { on = 1 } END { exit !on }' "$net/netlink" &&
    read -r _ _ state _ <"/proc/$monitor/stat" && [ "$state" = S ]
}
pids=
while [ $# -gt 0 ]; do
  pid=$1 devices=$2; shift 2; folder
  [ -d "$dir" ] || continue
  pids="$pids $pid"
  part "legacy $pid"
  legacy | awk -v before="$dir/legacy" '
    function key(line) { sub(/^[^ ]* /, "", line); return table " " line }
    BEGIN { while ((getline line < before) > 0) {
      if (line ~ /^\*/) table = line
      else if (line ~ /^\[/) { k = key(line); old[k, ++was[k]] = substr(line, 2) + 0 }
    } }
    /^\*/ { table = $0; print }
    /^:/ && !/^:(KUBE-S|cali-)/ { print }
    /^\[/ { k = key($0); rise = substr($0, 2) - old[k, ++now[k]]; if (rise > 0) { sub(/^[^ ]*/, rise); print } }'
  part "queues before $pid"; cat "$dir/queues"; part "queues after $pid"; queues
  part "counters before $pid"; cat "$dir/counters"; part "counters after $pid"; counters
  read -r monitor <"$dir/monitor" && soon drained && { part "trace $pid"; grep -v -e ' jump picks' -e ' verdict continue' "$dir/trace"; }
  kill "$(cat "$dir/sleep")"
done
for pid in $pids; do folder; soon test ! -d "$dir"; done`;

export type Started = Pick<Sighting, "blind" | "seesEgress">;

const toolFor = ({ six }: Marking) => (six ? "ip6" : "ip");

/** Ends once every namespace is being watched. The watch goes on by itself. */
export const startWatching = (marking: Marking, places: Watched[]) =>
  namespaceScript({
    name: "start-trace",
    needs: ["nft", "awk"],
    text: START,
    args: [
      marking.id,
      toolFor(marking),
      ...places.flatMap(({ pid, devices, bridged }) => [
        pid,
        devices.join(" "),
        traceRuleset(marking, devices, bridged),
      ]),
    ],
    parse: (part) =>
      places.map(({ pid }): Started => {
        const said = part(`${pid}`);
        if (said.some((line) => line.startsWith("table inet")))
          return { seesEgress: said.some((line) => line.endsWith("_out")) };
        const why = plainLine(said[0]?.replace(/^blind /, "") || "it did not start in time", 200);
        const remedy = "Tracing needs a kernel with nf_tables, and nft with its interactive mode.";
        return { seesEgress: false, blind: { reason: `nft could not trace: ${why}`, remedy } };
      }),
  });

export const stopWatching = (marking: Marking, places: Watched[]) =>
  namespaceScript({
    name: "stop-trace",
    needs: ["awk"],
    text: STOP,
    args: [marking.id, toolFor(marking), ...places.flatMap(({ pid, devices }) => [pid, devices.join(" ")])],
    parse: (part, parts) =>
      places.map(({ pid }): Partial<Sighting> => {
        if (!parts.has(`trace ${pid}`))
          return { blind: { reason: "The kernel's trace could not be read whole", remedy: "Trace again." } };
        return {
          visits: parseNftTrace(part(`trace ${pid}`), marking.id),
          legacy: legacyTables(part(`legacy ${pid}`)),
          queues: queuesThatDropped(part(`queues before ${pid}`), part(`queues after ${pid}`)),
          counters: countersThatRose(part(`counters before ${pid}`), part(`counters after ${pid}`)),
        };
      }),
  });
