import { IsOpen, type Opening, optionOf, type STATES } from "../../domain/facts/firewalld.ts";
import { script } from "./script.ts";

export interface Setting {
  opening: Opening;
  state: (typeof STATES)[number];
}

// Three words to a setting. A query exits with 1 for "no", and so does a crash, so only its word counts.
const FIREWALL = `
export LC_ALL=C
firewall() { if [ "$state" = permanent ]; then firewall-cmd --permanent "$@"; else firewall-cmd "$@"; fi; }
next() { state=$1 zone=$2 option=$3; }
query() { firewall "--zone=$zone" "--query-$option"; }`;

const common = (settings: readonly Setting[]) => ({
  access: "host-root" as const,
  needs: ["firewall-cmd"],
  // Each call starts Python.
  timeoutMs: 20_000 + 10_000 * settings.length,
  args: settings.flatMap(({ opening, state }) => [state, opening.zone, optionOf(opening)]),
});

export const queryFirewalld = (settings: readonly Setting[]) =>
  script({
    ...common(settings),
    name: "firewalld-state",
    text: `${FIREWALL}
while [ $# -gt 0 ]; do
  next "$@"; shift 3
  said=$(query)
  case $said/$option in
  no/source=*) if firewall "--get-zone-of-$option" >/dev/null 2>&1; then said=elsewhere; fi ;;
  yes/* | no/*) ;;
  *) exit 1 ;;
  esac
  echo "$said"
done`,
    parse: (lines) => settings.map((_, index) => IsOpen.parse(lines[index])),
  });

export function changeFirewalld(verb: "add" | "remove", settings: readonly Setting[]) {
  const { args, ...rest } = common(settings);
  return script({
    ...rest,
    name: "firewalld-change",
    text: `${FIREWALL}
verb=$1 wanted=$2; shift 2
while [ $# -gt 0 ]; do
  next "$@"; shift 3
  firewall "--zone=$zone" "--$verb-$option" >/dev/null || [ "$(query)" = "$wanted" ] || exit 1
done`,
    args: [verb, verb === "add" ? "yes" : "no", ...args],
    parse: () => undefined,
  });
}
