import { code } from "../../../shared/domain/advice.ts";
import { type Admission, optionOf, STATES } from "../../../shared/domain/facts/firewalld.ts";
import { shellWord } from "../../../shared/domain/text.ts";

type Addition = { opening: Admission; states?: readonly (typeof STATES)[number][] };

/** The commands for a person. They set both states, since a reload would discard all else that is set only at runtime. */
export const firewallCommands = (additions: Addition[]) =>
  code(
    ...additions.flatMap(({ opening, states = STATES }) =>
      states.map((state) =>
        [
          "firewall-cmd",
          ...(state === "permanent" ? ["--permanent"] : []),
          ...(opening.zone ? [`--zone=${opening.zone}`] : []),
          `--add-${optionOf(opening)}`,
        ]
          .map(shellWord)
          .join(" "),
      ),
    ),
  );
