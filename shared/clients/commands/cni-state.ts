import { isIP } from "node:net";
import { z } from "zod";
import { type Absent, absent } from "../../domain/evidence.ts";
import type { BgpSession, CniConfig, Lease } from "../../domain/facts/cni-state.ts";
import { Failure } from "../../domain/failure.ts";
import { ASIDE } from "../../domain/steps/host-network.ts";
import { plainLine } from "../../domain/text.ts";
import type { NodeCommand } from "../node-shell.ts";
import { script, wordsOf } from "./script.ts";

const Seconds = z.coerce.number().transform((seconds) => seconds * 1000);

const Delegates = z.array(z.object({ name: z.string().optional() })).optional();
const Typed = z.object({ type: z.string().optional(), delegates: Delegates });
const ConfigFile = Typed.extend({ name: z.string().optional(), plugins: z.array(Typed).default([]) });

function networkIn(text: string): Pick<CniConfig, "network" | "type" | "delegate"> {
  try {
    const { name, type, plugins, delegates = plugins[0]?.delegates } = ConfigFile.parse(JSON.parse(text));
    return { network: name, type: type ?? plugins[0]?.type, delegate: delegates?.[0]?.name };
  } catch {
    return {};
  }
}

/**
 * A script that reads the path in `$1`. The shell's own tests take a path that they may not read for one that is
 * missing, so `ls` tries it first, and any refusal fails the read.
 */
function reading<T>(
  path: string,
  spec: Omit<Parameters<typeof script<T>>[0], "access" | "args">,
): NodeCommand<T> {
  const command = script({
    ...spec,
    access: "host-files",
    text: `export LC_ALL=C; ls -lL "$1" >/dev/null\n${spec.text}`,
    args: (hostRoot) => [`${hostRoot}${path}`],
  });
  return {
    ...command,
    parse(result) {
      const refusal = /^.*(Permission denied|Operation not permitted).*$/m.exec(result.stderr)?.[0];
      if (!refusal) return command.parse(result);
      throw new Failure(
        "refused",
        `Cannot read ${path}: ${plainLine(refusal, 200)}`,
        "Check its permissions, and whether SELinux or AppArmor keeps the probe pod from reading it.",
      );
    },
  };
}

export function listCniConfigs(folder: string): NodeCommand<CniConfig[]> {
  return reading(folder, {
    name: "cni-configs",
    needs: ["sha256sum"],
    text: String.raw`
cd "$1" || exit
for file in *.conf *.conflist *.json; do
  [ -f "$file" ] && printf '%s\t%s\t%s\n' "$file" "$(sha256sum < "$file")" "$(tr '\r\n\t' '   ' < "$file")"
done; true`,
    parse: (lines) =>
      lines
        .map((line) => line.split("\t"))
        .map(([file = "", sum = "", text = ""]) => ({ file, sha256: sum.slice(0, 64), ...networkIn(text) }))
        .toSorted((a, b) => (a.file < b.file ? -1 : 1)),
  });
}

export function readCniCredentials(
  path: string,
): NodeCommand<{ writtenAt: number; expiresAt?: number } | Absent> {
  return reading(path, {
    name: "cni-credentials",
    text: String.raw`
[ -e "$1" ] || exit 0
stat -c %Y "$1" || exit
sed -n 's/^ *token: *[^.]*\.\([^.]*\)\..*/\1==/p' "$1" | tr _- /+ | base64 -d 2>/dev/null |
  sed -n 's/.*"exp": *\([0-9]*\).*/\1/p'`,
    parse: ([written, expires]) =>
      written ? { writtenAt: Seconds.parse(written), expiresAt: Seconds.safeParse(expires).data } : absent,
  });
}

/** A file is named after its address. Its first line is the sandbox, and its second the device. */
export function listLeases(folder: string): NodeCommand<Lease[] | Absent> {
  return reading(folder, {
    name: "leases",
    needs: ["sha256sum", "stat"],
    text: `
cd "$1" || exit 0
date +%s
stat -c 'time %n %Y' -- *; sha256sum -- * | awk '{ print "sum", $2, $1 }'; awk 'FNR == 1 { print "id", FILENAME, $1 }' *
true`,
    parse([now, ...lines]) {
      if (!now) return absent;
      const rows = lines.map(wordsOf);
      const field = (wanted: string) =>
        new Map(rows.filter(([kind]) => kind === wanted).map(([, file = "", value = ""]) => [file, value]));
      const [sums, ids] = [field("sum"), field("id")];
      return [...field("time")].flatMap(([address, time]) => {
        const sha256 = sums.get(address);
        const ageMs = Seconds.parse(now) - Seconds.parse(time);
        return isIP(address) && sha256 ? { address, sandbox: ids.get(address) ?? "", sha256, ageMs } : [];
      });
    },
  });
}

// Through the shell, which the sudoers line for fixed scripts allows.
export const listSandboxes = (crictl: string[]) =>
  script({ name: "sandboxes", access: "host-root", text: '"$@" pods -q', args: crictl, parse: (ids) => ids });

type Files = readonly { name: string; sha256: string }[];

function onFiles(name: string, folder: string, files: Files, body: string): NodeCommand<string[]> {
  return script({
    name,
    access: "host-root",
    needs: ["sha256sum"],
    text: `
holds() { [ -f "$1" ] && [ "$(sha256sum < "$1" | cut -c 1-64)" = "$2" ]; }
folder=$1 aside=$2; shift 2
while [ $# -gt 0 ]; do ${body}; shift 2; done`,
    args: [folder, `${ASIDE}${folder}`, ...files.flatMap((file) => [file.name, file.sha256])],
    timeoutMs: 60_000,
    parse: (lines) => lines,
  });
}

/** For each file: `in-place`, `aside` or `changed`. */
export const locateFiles = (folder: string, files: Files) =>
  onFiles(
    "locate-files",
    folder,
    files,
    `if holds "$folder/$1" $2; then echo in-place; elif holds "$aside/$1" $2; then echo aside; else echo changed; fi`,
  );

export const moveFilesAside = (folder: string, files: Files) =>
  onFiles(
    "set-aside",
    folder,
    files,
    `if holds "$folder/$1" $2; then mkdir -p -m 700 "$aside" && mv -f "$folder/$1" "$aside/$1" || exit; fi`,
  );

// containerd does not notice a file that is moved in, so each is copied.
export const restoreFiles = (folder: string, files: Files) =>
  onFiles(
    "restore-files",
    folder,
    files,
    `if holds "$aside/$1" $2 && [ ! -e "$folder/$1" ]; then cp -p "$aside/$1" "$folder/$1" && rm "$aside/$1" || exit; fi`,
  );

function parseSessions(lines: string[]): BgpSession[] {
  // Replies carry a code where its kind changes, and a space where it goes on.
  const text = lines.map((line) => line.replace(/^(\d{4}[- ]| )/, "")).join("\n");
  return text.split(/^(?=\S)/m).flatMap((block) => {
    const [name = "", protocol] = wordsOf(block);
    const field = (label: string) => new RegExp(`${label}: +(.+)`).exec(block)?.[1]?.trim();
    const [peer, state, lastError] = [field("Neighbor address"), field("BGP state"), field("Last error")];
    if (protocol !== "BGP" || !peer || !state) return [];
    return {
      name,
      peer,
      peerAs: field("Neighbor AS"),
      state,
      lastError: lastError && plainLine(lastError, 120),
    };
  });
}

/** BIRD's control socket speaks plain text, in versions 1 and 2 alike, so the image needs no client for it. */
export function listBgpSessions(folder: string) {
  return script({
    name: "bgp",
    access: "host-files",
    needs: ["socat"],
    text: `echo 'show protocols all' | socat -t 1 - "UNIX-CONNECT:$1/bird.ctl,shut-none" | grep -E 'BGP|Neighbor A|Neighbor a|Last error|^0000|^1002'`,
    // /var/run is an absolute link, which would lead out of the host's root.
    args: (hostRoot) => [`${hostRoot}${folder.replace(/^\/var\/run\//, "/run/")}`],
    parse(lines) {
      if (!lines.at(-1)?.startsWith("0000")) {
        throw new Failure("unavailable", "BIRD did not finish its answer", "Diagnose again.");
      }
      const sessions = parseSessions(lines);
      const down = sessions.filter(({ state }) => state !== "Established");
      return { established: sessions.length - down.length, down: down.slice(0, 50) };
    },
  });
}
