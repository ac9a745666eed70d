import { expect, onTestFinished, test, vi } from "vitest";
import { placeJob } from "../../../shared/domain/job.ts";
import { rig } from "../../support/engine/rig.ts";
import { alertAbout } from "../../support/engine/switches.ts";

/** Places that many alerts in a process that stays busy for some looks, and gives how many were taken. */
async function looksAtLoad(alerts, busyLooks) {
  const { engineApi, engine, incidents } = await rig();
  let looks = 0;
  const load = vi
    .spyOn(performance, "eventLoopUtilization")
    .mockImplementation((since) => ({ utilization: since && looks++ < busyLooks ? 1 : 0 }));
  onTestFinished(() => load.mockRestore());

  await engineApi.accept(Array.from({ length: alerts }, (_, index) => alertAbout(`n${index}`)));
  await engine.run(placeJob("prod"));
  expect(await incidents()).toMatchObject([{ status: "diagnosing", signalCount: alerts }]);
  return looks;
}

test.each([
  ["a lone alert leaves no pause", 1, 0],
  ["a small storm leaves one short pause", 20, 1],
  ["a surge gives way until the process has room", 200, 4],
])("placing %s", async (_, alerts, looks) => {
  expect(await looksAtLoad(alerts, 3)).toBe(looks);
});

test("placing goes on in a process that never has room", async () => {
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => (now += 1000));
  onTestFinished(() => clock.mockRestore());
  expect(await looksAtLoad(200, Number.POSITIVE_INFINITY)).toBeLessThanOrEqual(5);
});
