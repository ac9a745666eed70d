import { type Guest, type GuestAddress, guestAt } from "../../../../shared/domain/facts/guests.ts";
import {
  type Machine,
  type MachineLife,
  machineHistory,
  nameOf,
  tenantNic,
} from "../../../../shared/domain/facts/machines.ts";
import { all, attempt, type Inquiry } from "../../../../shared/domain/inquiry.ts";
import { HOUR } from "../../../../shared/domain/time.ts";

const MOST_CANDIDATES = 4;

export interface Lead {
  at: GuestAddress;
  /** No system names it as this Machine's: another Machine of the cluster has just freed it. */
  guessed: boolean;
}

export type Search = { history: MachineLife[]; warnings: string[] } & (
  | { state: "found"; lead: Lead; guest: Guest }
  | { state: "no-address" }
  | { state: "not-found"; tried: (Lead & { stranger: boolean; reason: string; remedy?: string })[] }
);

function freedAddresses(machine: Machine, history: MachineLife[], now: number): string[] {
  const tenures = history.flatMap((life) => life.held.map((held) => ({ life, ...held })));
  const taken = new Set(tenures.filter(({ until }) => until === undefined).map(({ address }) => address));
  const freed = tenures
    .filter(({ life }) => life.namespace === machine.namespace && life.clusterName === machine.clusterName)
    .filter(({ address, until = 0 }) => !taken.has(address) && now - until < HOUR)
    .sort((a, b) => (b.until ?? 0) - (a.until ?? 0));
  return [...new Set(freed.map(({ address }) => address))];
}

/** Finds the Machine's own guest: at the address that a provider gives, or else at one just freed. */
export function* findGuest(machine: Machine, now: number): Inquiry<Search> {
  const name = nameOf(machine);
  const onCloudDirector = machine.provider === "cloud-director";
  const [past, ...asked] = yield* all([
    attempt(machineHistory(name)),
    ...(onCloudDirector ? [attempt(tenantNic(name))] : []),
  ]);
  const history = past.state === "present" ? past.value : [];
  const warnings = [past, ...asked].flatMap((evidence) =>
    evidence.state === "failed" ? evidence.reason : [],
  );
  const nic = asked[0]?.state === "present" ? asked[0].value : undefined;

  const macs = [...machine.nics.map(({ mac }) => mac), ...(nic?.mac ? [nic.mac] : [])];
  const known = nic?.address ? [nic.address] : machine.addresses;
  // The vSphere provider shows an address as soon as the guest has one, so without it there is no guest yet.
  const guessed = known.length === 0 && machine.provider !== "vsphere";
  const leads = (guessed ? freedAddresses(machine, history, now) : known)
    .slice(0, MOST_CANDIDATES)
    .map((address): Lead => ({ at: { machine: name, address, macs }, guessed }));
  if (leads.length === 0) return { state: "no-address", history, warnings };

  function* knock(lead: Lead) {
    return { lead, answer: yield* attempt(guestAt(lead.at)) };
  }
  const answers = yield* all(leads.map(knock));
  const own = answers.flatMap(({ lead, answer }) =>
    answer.state === "present" && !answer.value.stranger ? { lead, guest: answer.value } : [],
  );
  const found = own.find(({ guest }) => guest.gateway) ?? own[0];
  if (found) return { state: "found", ...found, history, warnings };

  const tried = answers.map(({ lead, answer }) => {
    if (answer.state === "failed")
      return { ...lead, stranger: false, reason: answer.reason, remedy: answer.remedy };
    const stranger = answer.state === "present" ? answer.value.stranger : undefined;
    return {
      ...lead,
      stranger: stranger !== undefined,
      reason: stranger ?? `${lead.at.address} has no guest`,
    };
  });
  return { state: "not-found", tried, history, warnings };
}

/** The last other Machine to have held the address and given it up. */
export function previousHolder(machine: Machine, address: string, history: MachineLife[]) {
  return history
    .filter(({ uid }) => uid !== machine.uid)
    .flatMap(({ name, held }) => held.map((tenure) => ({ name, ...tenure })))
    .flatMap(({ until, ...tenure }) =>
      tenure.address === address && until !== undefined ? { ...tenure, until } : [],
    )
    .sort((a, b) => a.until - b.until)
    .at(-1);
}
