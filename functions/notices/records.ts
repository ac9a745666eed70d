import { z } from "zod";
import type { Job } from "../../shared/domain/job.ts";
import { Data } from "../../shared/domain/json.ts";
import { DAY } from "../../shared/domain/time.ts";
import type { RecordKind } from "../../shared/store/store.ts";
import { Notice } from "./route.ts";

export const NOTICE_JOB = "notices";
export const noticeJob = (route: string): Job => ({ kind: NOTICE_JOB, id: route });

/** Keyed by route and then by when they are due, so a route reads its own in order. */
export const outbox: RecordKind<Notice> = { name: "notice", schema: Notice };
/** Each route's last place in the outbox. It keeps the order when the clock stands still or steps back. */
export const lastPlaces: RecordKind<number> = { name: "notice-place", schema: z.number() };
/** Until when a route's receiver has asked to be left alone. */
export const backoffs: RecordKind<number> = { name: "notice-hold", schema: z.number() };
export const announcements: RecordKind<true> = { name: "notice-announced", schema: z.literal(true) };
/** The doubts that each route has lately told people of. */
export const doubts: RecordKind<true> = { name: "notice-doubt", schema: z.literal(true) };
export const routeStates: RecordKind<unknown> = { name: "notice-memory", schema: Data };

export const keyIn = (route: string, rest = ""): string => `${route}/${rest}`;

/** Bounds what is left behind by a route that was removed from the config. */
export const UNSENT = { ttlMs: 30 * DAY };
/** A workaround can stand for months before its message changes again. */
export const LONG_LIVED = { ttlMs: 400 * DAY };
