import { queryFirewalld } from "../../shared/clients/commands/firewalld.ts";
import { firewalldState, IsOpen, STATES } from "../../shared/domain/facts/firewalld.ts";
import { defineProbe } from "../worker/probe.ts";

export const firewalldProbe = defineProbe(firewalldState, "node", async ({ node, openings }, { nodes }) => {
  const [runtime, permanent] = await Promise.all(
    STATES.map((state) =>
      nodes.shell({ node }).run(queryFirewalld(openings.map((opening) => ({ opening, state })))),
    ),
  );
  return openings.map((_, index) => ({
    runtime: IsOpen.parse(runtime?.[index]),
    permanent: IsOpen.parse(permanent?.[index]),
  }));
});
