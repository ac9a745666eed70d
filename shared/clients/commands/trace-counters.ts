import type { Sighting } from "../../domain/facts/trace.ts";
import { wordsOf } from "./script.ts";

/** From the names of the tables, and then `iptables-save` with how far each rule's counter rose. */
export function legacyTables(lines: string[]): Sighting["legacy"] {
  const tables: Sighting["legacy"] = [];
  let table: Sighting["legacy"][number] | undefined;
  for (const line of lines) {
    const [first = "", second = ""] = wordsOf(line);
    if (line.startsWith("*")) {
      table = tables.find((one) => one.table === line.slice(1));
      if (!table) tables.push({ table: line.slice(1), chains: [], policies: {} });
    } else if (table && line.startsWith(":")) {
      table.rules ??= [];
      table.chains.push(first.slice(1));
      if (second !== "-") table.policies[first.slice(1)] = second;
    } else table?.rules?.push({ text: line.slice(first.length + 1), packets: Number(first) });
  }
  return tables;
}

type Queue = Sighting["queues"][number];

/** From `tc -s`, in which a line "on DEVICE SIDE" comes before each list of filters. */
function queuesIn(lines: string[]): Queue[] {
  let on: string[] = [];
  return lines
    .join("\n")
    .split(/\n(?=qdisc |filter |on )/)
    .flatMap((block): Queue[] => {
      const words = wordsOf(block);
      const dropped = [...block.matchAll(/\(dropped (\d+)/g)].reduce((sum, [, n]) => sum + Number(n), 0);
      if (words[0] === "on") on = words;
      if (words[0] === "qdisc") {
        const side = words[1] === "clsact" ? "both" : words[1] === "ingress" ? "ingress" : "egress";
        const text = wordsOf(block.replace(/\n.*/s, "").replace(/ refcnt \d+/, "")).join(" ");
        const backlog = /backlog \S+ [1-9]/.test(block);
        return [{ device: words[4] ?? "", side, kind: "qdisc", text, packets: dropped, backlog }];
      }
      if (words[0] !== "filter") return [];
      const taken = /Redirect.*?Sent \d+ bytes (\d+) pkt/s.exec(block)?.[1];
      const text = block
        .split("\n")
        .filter(
          (line) => !/^\s*(Sent|backlog|Action statistics|index|ref |random type none|used_hw)/.test(line),
        )
        .join(" ")
        .replace(/\((rule hit \d+ )?success \d+ ?\)| (installed|used|firstused) \d+ sec/g, "");
      const side = on[2] === "ingress" ? "ingress" : "egress";
      const packets = Math.max(dropped, Number(taken ?? 0));
      return [
        { device: on[1] ?? "", side, kind: "filter", text: wordsOf(text).join(" "), packets, backlog: false },
      ];
    });
}

export function queuesThatDropped(before: string[], after: string[]): Queue[] {
  const keyOf = ({ device, side, text }: Queue) => `${device} ${side} ${text}`;
  const earlier = new Map(queuesIn(before).map((queue) => [keyOf(queue), queue.packets]));
  return queuesIn(after)
    .map((queue) => ({ ...queue, packets: queue.packets - (earlier.get(keyOf(queue)) ?? 0) }))
    .filter(({ packets, text }) => packets > 0 || / bpf .*handle/.test(text));
}

const ERRORS = /Filter|Csum|Listen|Rcvbuf|Frag|TooBig|NoPorts|^Conntrack(drop|insert_failed)$/;

/** From the files in /proc/net. Most have a line of names, and then lines of numbers. */
function countersIn(lines: string[]): Map<string, number> {
  const counters = new Map<string, number>();
  let names: string[] = [];
  for (const words of lines.map(wordsOf)) {
    const [first = "", second = ""] = words;
    const add = (name: string, value: number) => counters.set(name, (counters.get(name) ?? 0) + value);
    if (!/^-?\d[\da-f]*$/.test(second)) names = words;
    else if (first.endsWith(":"))
      for (const [at, value] of words.entries()) add(first.slice(0, -1) + names[at], Number(value));
    else if (words.length === 2) add(first, Number(second));
    else for (const [at, value] of words.entries()) add(`Conntrack${names[at]}`, Number.parseInt(value, 16));
  }
  return counters;
}

export function countersThatRose(before: string[], after: string[]): Record<string, number> {
  const earlier = countersIn(before);
  const rises = [...countersIn(after)].map(([name, now]) => [name, now - (earlier.get(name) ?? 0)] as const);
  return Object.fromEntries(rises.filter(([name, rise]) => rise > 0 && ERRORS.test(name)));
}
