import { z } from "zod";
import { IsOpen, Opening, optionOf, STATES } from "../../domain/facts/firewalld.ts";
import { script } from "./script.ts";

export const Setting = z.object({ opening: Opening, state: z.enum(STATES) });
export type Setting = z.infer<typeof Setting>;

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

/**
 * Gives the settings that it has added itself: firewalld warns of one that is there already. If one fails, it takes
 * the earlier ones back, or a second attempt would count them as someone else's.
 */
export const addToFirewalld = (settings: readonly Setting[]) =>
  script({
    ...common(settings),
    name: "firewalld-add",
    text: `${FIREWALL}
add() {
  [ $# -gt 0 ] || return 0
  next "$@"; shift 3
  said=$(firewall "--zone=$zone" "--add-$option" 2>&1)
  case $?/$said in
  *ALREADY_ENABLED* | *ZONE_ALREADY_SET*) echo found; add "$@" ;;
  0/*) echo added; (add "$@") || { firewall "--zone=$zone" "--remove-$option" >/dev/null; return 1; } ;;
  *) echo "$said" >&2; return 1 ;;
  esac
}
add "$@"`,
    parse: (lines) => settings.filter((_, index) => lines[index] === "added"),
  });

export const removeFromFirewalld = (settings: readonly Setting[]) =>
  script({
    ...common(settings),
    name: "firewalld-remove",
    text: `${FIREWALL}
while [ $# -gt 0 ]; do
  next "$@"; shift 3
  firewall "--zone=$zone" "--remove-$option" >/dev/null || [ "$(query)" = no ] || exit 1
done`,
    parse: () => undefined,
  });
