import type { Dialect } from "../dialects.ts";

export const initial = ({ text }: Dialect): string[] => [
  `create table signals (
    id ${text} not null primary key,
    identity ${text} not null unique,
    source ${text} not null,
    name ${text} not null,
    cluster ${text},
    received_at bigint not null,
    has_reason integer not null,
    incident_id ${text},
    quiet_until bigint,
    placement text,
    body text not null)`,
  "create index signals_by_source on signals (source, id)",
  "create index signals_by_name on signals (name, id)",
  "create index signals_by_cluster on signals (cluster, id)",
  "create index signals_by_incident on signals (incident_id, id) where incident_id is not null",
  "create index signals_with_reason on signals (id) where has_reason = 1",

  `create table repeats (
    signal_id ${text} not null primary key references signals (id) on delete cascade,
    repeats bigint not null,
    last_seen_at bigint not null)`,

  `create table waiting (
    signal_id ${text} not null primary key references signals (id),
    cluster ${text} not null)`,
  "create index waiting_by_cluster on waiting (cluster, signal_id)",

  `create table incidents (
    id ${text} not null primary key,
    cluster ${text} not null,
    status ${text} not null,
    playbook ${text},
    target_key ${text} not null,
    cause_key ${text},
    open_cause ${text} unique,
    standing integer not null,
    merged integer not null,
    created_at bigint not null,
    settled_at bigint,
    body text not null)`,
  "create index incidents_by_age on incidents (created_at, id)",
  "create index incidents_by_cluster on incidents (cluster, created_at, id)",
  "create index incidents_by_status on incidents (status, created_at, id)",
  "create index incidents_by_cluster_status on incidents (cluster, status, created_at, id)",
  "create index incidents_by_target on incidents (target_key, created_at, id)",
  "create index incidents_by_cause on incidents (cause_key, created_at, id)",
  "create index incidents_standing on incidents (cluster, created_at, id) where standing = 1",
  "create index incidents_settled on incidents (settled_at) where settled_at is not null",

  `create table case_files (incident_id ${text} not null primary key, body text not null)`,

  `create table journal (
    position bigint not null primary key,
    incident_id ${text} not null,
    seq integer not null,
    at text not null,
    actor text not null,
    type text not null,
    summary text not null,
    data text not null,
    previous_hash text not null,
    hash text not null,
    unique (incident_id, seq))`,

  `create table ledger (
    position bigint not null primary key,
    incident_id ${text} not null,
    entry_hash text not null,
    hash text not null)`,

  `create table jobs (
    key ${text} not null primary key,
    due_at bigint,
    token text,
    leased_until bigint,
    failures integer not null,
    body text not null)`,

  `create table records (
    kind ${text} not null,
    key ${text} not null,
    expires_at bigint,
    body text not null,
    primary key (kind, key))`,
  "create index records_expiring on records (expires_at) where expires_at is not null",

  `create table counters (
    name ${text} not null,
    shard integer not null,
    value bigint not null,
    primary key (name, shard))`,
];
