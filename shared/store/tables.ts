/**
 * Times are epoch milliseconds, flags are 0 or 1, and a `body` is JSON. Text that is searched went through
 * `keyOf`, so only a body holds the original.
 */
export interface Tables {
  migrations: { version: number; applied_at: number };
  /** Intake inserts a signal and only the engine updates it, so neither waits for the other's row locks. */
  signals: {
    id: string;
    identity: string;
    source: string;
    name: string;
    cluster: string | null;
    received_at: number;
    has_reason: number;
    body: string;
    incident_id: string | null;
    quiet_until: number | null;
    placement: string | null;
  };
  repeats: { signal_id: string; repeats: number; last_seen_at: number };
  waiting: { signal_id: string; cluster: string };
  incidents: {
    id: string;
    cluster: string;
    status: string;
    playbook: string | null;
    target_key: string;
    cause_key: string | null;
    /** The cause key while the incident is open. */
    open_cause: string | null;
    standing: number;
    merged: number;
    created_at: number;
    /** Null while retention must keep it. */
    settled_at: number | null;
    body: string;
  };
  case_files: { incident_id: string; body: string };
  journal: {
    position: number;
    incident_id: string;
    seq: number;
    at: string;
    actor: string;
    type: string;
    summary: string;
    data: string;
    previous_hash: string;
    hash: string;
  };
  /** One seal for each journal entry, at the same position. It outlives the entry. */
  ledger: { position: number; incident_id: string; entry_hash: string; hash: string };
  jobs: {
    key: string;
    body: string;
    due_at: number | null;
    token: string | null;
    leased_until: number | null;
    failures: number;
  };
  records: { kind: string; key: string; expires_at: number | null; body: string };
  counters: { name: string; shard: number; value: number };
}
