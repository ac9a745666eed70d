import { Failure } from "../../domain/failure.ts";

// Asking netfilter about something makes the kernel load it. So each part is read only if it is there already.

/** Shell: whether the kernel has the code with this symbol, built in or as a loaded module. */
export const IS_LOADED = `
loaded() { [ ! -r /proc/kallsyms ] || grep -q "$1" /proc/kallsyms; }`;

/**
 * Shell: `rules [TABLE]` prints the rules of nftables and of legacy iptables, in both families. `can_read [TABLE]`
 * must come first. It exits as for a missing program if a backend is in use and nothing here can print it.
 */
export const READ_RULES = `${IS_LOADED}
has() { command -v "$1" >/dev/null; }
lacks() { echo "sh: 1: $1: not found" >&2; exit 127; }
legacy_tables() { grep -se "^$2" "/proc/net/$1_tables_names"; }
legacy_save() {
  if has "$1tables-legacy-save"; then echo "$1tables-legacy-save"
  elif has "$1tables-save" && ! "$1tables" -V 2>&1 | grep -q nf_tables; then echo "$1tables-save"
  else return 1; fi
}
can_read() {
  for family in ip ip6; do
    [ -z "$(legacy_tables $family "$1")" ] || legacy_save $family >/dev/null || lacks "$family"tables-legacy-save
  done
  nft_loaded=
  loaded nft_do_chain || return 0
  nft_loaded=yes
  has nft || has iptables-nft-save || lacks nft
}
rules() {
  for family in ip ip6; do
    for table in $(legacy_tables $family "$1"); do $(legacy_save $family) -c -t "$table" || echo unreadable; done
    [ -n "$nft_loaded" ] || continue
    # nft does not always show the targets of the rules that iptables made.
    if has "$family"tables-nft-save; then "$family"tables-nft-save -c \${1:+-t "$1"} || echo unreadable; fi
  done
  [ -n "$nft_loaded" ] && has nft || return 0
  if [ -z "$1" ]; then nft list ruleset || echo unreadable; return; fi
  tables=$(nft list tables) || echo unreadable
  echo "$tables" | while read -r _ family table; do
    [ "$table" != kube-proxy ] || nft list table "$family" "$table" || echo unreadable
  done
}`;

/** `rules` prints this line in place of what it could not read, and half the rules would pass for missing ones. */
export function assertAllRead(lines: readonly string[]): void {
  if (!lines.includes("unreadable")) return;
  throw new Failure(
    "refused",
    "Some of the node's netfilter rules could not be read",
    "Let the probe pod have NET_ADMIN, and use an image whose nft is as new as the node's.",
  );
}
