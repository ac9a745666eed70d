import { z } from "zod";

/** Work, by name alone. What is to be done is read from the store, so a doubled or late job is harmless. */
export const Job = z.object({ kind: z.string(), id: z.string() });
export type Job = z.infer<typeof Job>;

export const jobKey = ({ kind, id }: Job): string => `${kind}/${id}`;

export const incidentJob = (id: string): Job => ({ kind: "incident", id });

/** Signals are placed cluster by cluster, so a slow or flooded cluster holds up no other. */
export const placeJob = (cluster: string | null): Job => ({ kind: "place", id: cluster ?? "" });
