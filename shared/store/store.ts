import type { z } from "zod";
import type { AuditProgress, AuditReport, LedgerHead, SealedEntry } from "../domain/audit.ts";
import type { Failure } from "../domain/failure.ts";
import type { Status, StoredCaseFile, StoredIncident } from "../domain/incident.ts";
import type { Job } from "../domain/job.ts";
import type { JournalEntry, NewEntry } from "../domain/journal.ts";
import type { UncoveredAlert } from "../domain/report.ts";
import type { NewSignal, Signal } from "../domain/signal.ts";
import type { Subject, Target } from "../domain/target.ts";

/** A filtered list's `total` stops here, so that its cost does not grow with the store. */
export const MOST_COUNTED = 10_000;

/** Newest first. `next` is the cursor of the following page. */
export interface Page<T> {
  items: T[];
  total: number;
  next: string | null;
}

export interface Paging {
  limit: number;
  cursor?: string;
}

export interface IncidentFilter {
  clusters?: readonly string[];
  statuses?: readonly Status[];
  /** Of the lead finding. */
  playbook?: string;
  targetKey?: string;
  causeKey?: string;
  standing?: boolean;
  createdSince?: number;
  createdBefore?: number;
  /** False leaves out incidents that were merged into another. */
  merged?: boolean;
  /** True keeps those that wait for a person, and puts the oldest first. */
  waiting?: boolean;
  // No index serves the rest, so they are for `listIncidents`. They ignore case.
  idEndsWith?: string;
  /** Of its target, its cause or one of its signals. */
  node?: string;
  /** Part of its summary, target, cause or notes. */
  text?: string;
}

export interface SignalFilter {
  clusters?: readonly string[];
  source?: string;
  name?: string;
  /** The whole name, in any case. */
  named?: string;
  /** Part of the name, in any case. */
  nameHolds?: string;
  incidentId?: string;
  episodeKey?: string;
  /** True keeps only signals that led to no incident. */
  withReason?: boolean;
  oldestFirst?: boolean;
}

export interface HistoryFilter {
  clusters?: readonly string[];
  since: number;
}

export interface PastFault {
  id: string;
  cluster: string;
  status: Status;
  playbook: string;
  cause: string;
  subject?: Subject;
  /** When its first signal arrived, or else when it was opened. */
  startedAt: number;
  /** Null if nobody was looking for it. */
  foundAt: number | null;
  closedAt: number | null;
}

export interface History {
  clusters: { cluster: string; incidents: number; unexplained: number }[];
  /** Oldest first. */
  faults: PastFault[];
  uncovered: UncoveredAlert[];
}

/** A kind of small keyed document: a cursor, a pause, a notice in the outbox. */
export interface RecordKind<T> {
  name: string;
  schema: z.ZodType<T>;
}

/** Expired records read as missing. A write outside a transaction is atomic, and does not wait its turn. */
export interface Records {
  get<T>(kind: RecordKind<T>, key: string): Promise<T | undefined>;
  /** In key order. */
  list<T>(
    kind: RecordKind<T>,
    options?: { prefix?: string; limit?: number },
  ): Promise<{ key: string; value: T }[]>;
  put<T>(kind: RecordKind<T>, key: string, value: T, options?: { ttlMs?: number }): Promise<void>;
  /** False, with nothing written, when the key is taken. */
  putNew<T>(kind: RecordKind<T>, key: string, value: T, options?: { ttlMs?: number }): Promise<boolean>;
  delete(kind: RecordKind<unknown>, key: string): Promise<void>;
}

export interface StoreReader {
  /** The store's clock. Leases and expiry use no other. */
  now(): Promise<number>;
  records: Records;
  incident(id: string): Promise<StoredIncident | undefined>;
  /** Newest first, without counting. All matches unless `limit` is given. */
  findIncidents(filter: IncidentFilter, limit?: number): Promise<StoredIncident[]>;
  findSignals(filter: SignalFilter, limit: number): Promise<Signal[]>;
  journal(incidentId: string): Promise<JournalEntry[]>;
  caseFile(incidentId: string): Promise<StoredCaseFile | undefined>;
}

export interface SignalPlacement {
  id: string;
  cluster: string | null;
  target: Target | null;
  incidentId: string | null;
  reason: string | null;
  /** A repeat that arrives from then on makes the signal wait to be placed again. Null is never. */
  quietUntil: number | null;
}

/** Transactions run one at a time across all processes, so what one reads still holds when it writes. */
export interface Transaction extends StoreReader {
  /** Inserts or replaces. Throws a `conflict` on a second open incident with one `causeKey`. */
  saveIncident(incident: StoredIncident): Promise<void>;
  saveCaseFile(incidentId: string, file: StoredCaseFile): Promise<void>;
  /** Extends that incident's hash chain, or `SYSTEM_CHAIN`, and seals its new head into the ledger. */
  appendJournal(incidentId: string, entries: readonly NewEntry[]): Promise<void>;
  /** Ends these signals' wait. */
  placeSignals(placements: readonly SignalPlacement[]): Promise<void>;
  moveSignals(fromIncidentId: string, toIncidentId: string): Promise<void>;
  /** Makes the job due at `at`, or now, unless it is due sooner. A job that is running runs again. */
  wake(job: Job, at?: number): Promise<void>;
  /** The fence: false once the lease has been released or has gone to another holder. */
  holds(lease: Lease): Promise<boolean>;
}

export interface Lease {
  job: Job;
  /** New on each claim. */
  token: string;
  /** Claims since the job last finished well, this one not counted. A crash counts too. */
  failures: number;
}

/** The truth about what is to be done when. A queue only makes it prompt. */
export interface Jobs {
  /** As `Transaction.wake`. */
  wake(job: Job, at?: number): Promise<void>;
  /** Creates the job, due now, unless it exists. */
  ensure(job: Job): Promise<void>;
  /** Leases a job that is due and not leased. Otherwise gives when it next could be, or null if never. */
  claim(job: Job, ttlMs: number): Promise<Lease | { retryAt: number | null }>;
  /** False once the lease has gone to another holder. */
  renew(lease: Lease, ttlMs: number): Promise<boolean>;
  /**
   * Ends the lease. The job is next due at the earlier of `nextAt` and any wake-up asked for since the
   * claim, and is deleted if there is neither. Gives that time. A lost lease changes nothing, and gives null.
   * `failed` keeps the count of failures, which otherwise returns to zero.
   */
  release(lease: Lease, nextAt: number | null, failed?: boolean): Promise<number | null>;
  /** Jobs with no live lease that are due by `by`, the earliest first. A job whose lease ran out is due. */
  due(by: number, limit: number): Promise<{ job: Job; dueAt: number; failures: number }[]>;
}

export interface Accepted {
  stored: number;
  repeated: number;
  /** The `placeJob`s that were made due in the same commit. */
  jobs: Job[];
}

export interface Audit {
  head(): Promise<LedgerHead>;
  /** Recomputes every hash. With a head that was exported earlier, also finds a tail that was cut off. */
  verify(
    exportedHead?: string,
    watch?: { onProgress?(progress: AuditProgress): void; signal?: AbortSignal },
  ): Promise<AuditReport>;
  /** The entries of all chains in the order of their commits, so a reader that keeps its cursor misses none. */
  entriesAfter(position: number, limit: number): Promise<SealedEntry[]>;
}

export interface Retention {
  /** In milliseconds. */
  maxAge: number;
  /** In bytes. */
  maxSize: number;
}

export interface Pruned {
  signals: number;
  incidents: number;
  /** An estimate of what signals and incidents take up afterwards. */
  bytes: number;
  /** It ran out of time, and there may be more to remove. */
  unfinished: boolean;
}

/** Times are on this process's clock, since the store's may be out of reach. */
export interface Outage {
  since: number;
  /** When a write last failed, and how. */
  lastAt: number;
  failure: Failure;
}

/** What this process has seen of the store. It is kept in memory. */
export interface Health {
  /** From a failed write until a `check` passes, a few seconds after the last. */
  outage(): Outage | undefined;
  /** Tries a write as intake would, and tops the reserve up. It never throws. */
  check(): Promise<void>;
  /** The store has nearly filled its volume, and `prune` would go below `maxSize`. */
  isShortOfRoom(): boolean;
}

/** While the database is down or full, every call throws `Failure("unavailable")`. It recovers by itself. */
export interface Store extends StoreReader {
  jobs: Jobs;
  audit: Audit;
  health: Health;
  /** Resolves once the signals are on disk. Concurrent calls share a commit. */
  accept(signals: readonly NewSignal[]): Promise<Accepted>;
  /** The oldest signals that wait for `placeJob(cluster)`. One that waits again keeps its last placement. */
  waitingSignals(cluster: string | null, limit: number): Promise<Signal[]>;
  /**
   * Inside `work`, use only `tx`, and call nothing outside: on SQLite the store itself waits for the
   * transaction to end, and PostgreSQL ends one that is idle for five seconds. Work that a power cut would
   * only have done again is `repeatable`, and need not wait for the disk.
   */
  transact<T>(work: (tx: Transaction) => Promise<T>, options?: { repeatable: boolean }): Promise<T>;
  listIncidents(filter: IncidentFilter, paging: Paging): Promise<Page<StoredIncident>>;
  /** What waits for a person, by cluster. It reads every escalation that is kept. */
  countWaiting(
    filter: Pick<IncidentFilter, "clusters">,
  ): Promise<Map<string, { approvals: number; escalations: number }>>;
  listSignals(filter: SignalFilter, paging: Paging): Promise<Page<Signal>>;
  history(filter: HistoryFilter): Promise<History>;
  /**
   * Removes expired records, and what is past the limits. It keeps an incident that is open, standing or has
   * a wake-up time, and that incident's signals. Each incident that it removes gets a tombstone.
   */
  prune(limits: Retention | false, forMs?: number): Promise<Pruned>;
  close(): Promise<void>;
}
