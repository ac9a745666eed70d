import { answeredBy } from "./answer.ts";
import { everything } from "./instance.ts";

/** Every request but an alert. */
export const answer = answeredBy(async () => {
  const { engine, app } = await everything();
  return { app: await app(), settled: engine.settled };
});

/** For a cluster that the config does not list. */
export async function broughtCluster(name: string): Promise<{ name: string } | undefined> {
  return (await (await everything()).runtime.fleet.get(name)) && { name };
}
