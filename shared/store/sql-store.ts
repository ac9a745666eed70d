import { now } from "./clock.ts";
import type { Database, Session } from "./database.ts";
import { withHealth } from "./health.ts";
import { readHistory } from "./history.ts";
import {
  countWaiting,
  findIncidents,
  getCaseFile,
  getIncident,
  listIncidents,
  saveCaseFile,
  saveIncident,
} from "./incidents.ts";
import { openIntake } from "./intake.ts";
import { holds, jobsIn, wakeJobs } from "./jobs.ts";
import { appendJournal, entriesAfter, ledgerHead, readJournal } from "./journal.ts";
import { recordsIn } from "./records.ts";
import { prune } from "./retention.ts";
import { findSignals, listSignals, moveSignals, placeSignals, waitingSignals } from "./signals.ts";
import type { Store, StoreReader, Transaction } from "./store.ts";
import { verifyJournal } from "./verify.ts";

function readerOf(session: Session): StoreReader {
  return {
    now: () => now(session),
    records: recordsIn(session),
    incident: (id) => getIncident(session, id),
    findIncidents: (filter, limit) => findIncidents(session, filter, limit),
    findSignals: (filter, limit) => findSignals(session, filter, limit),
    journal: (incidentId) => readJournal(session, incidentId),
    caseFile: (incidentId) => getCaseFile(session, incidentId),
  };
}

/** `session` must hold the engine's lock. */
export function transactionOf(session: Session): Transaction {
  return {
    ...readerOf(session),
    saveIncident: (incident) => saveIncident(session, incident),
    saveCaseFile: (incidentId, file) => saveCaseFile(session, incidentId, file),
    appendJournal: (incidentId, entries) => appendJournal(session, incidentId, entries),
    placeSignals: (placements) => placeSignals(session, placements),
    moveSignals: (from, to) => moveSignals(session, from, to),
    wake: (job, at) => wakeJobs(session, [job], at),
    holds: (lease) => holds(session, lease),
  };
}

export function sqlStore(opened: Database): Store {
  const { database, health } = withHealth(opened);
  // Whatever a person asks for, and whatever grows with the store, reads through this.
  const { background } = database;
  const intake = openIntake(database);
  return {
    ...readerOf(database),
    health,
    jobs: jobsIn(database),
    accept: intake.accept,
    waitingSignals: (cluster, limit) => waitingSignals(database, cluster, limit),
    transact: (work, options) =>
      database.transaction("engine", (session) => work(transactionOf(session)), options),
    listIncidents: (filter, paging) => listIncidents(background, filter, paging),
    listSignals: (filter, paging) => listSignals(background, filter, paging),
    countWaiting: (filter) => countWaiting(background, filter),
    history: (filter) => readHistory(background, filter),
    audit: {
      head: () => ledgerHead(database),
      verify: (exportedHead, watch) => verifyJournal(background, exportedHead, watch),
      entriesAfter: (position, limit) => entriesAfter(background, position, limit),
    },
    prune: (limits, forMs) => prune(database, limits, forMs),
    async close() {
      await intake.settled();
      await database.close();
    },
  };
}
