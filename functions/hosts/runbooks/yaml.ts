import { readDocument } from "../../../shared/config/document.ts";
import { ConfigError } from "../../../shared/config/error.ts";
import { explainIssues, phrase } from "../../../shared/config/explain.ts";
import { formsAt, keysOf } from "../../../shared/config/shape.ts";
import type { Playbook } from "../../../shared/domain/playbook.ts";
import { runbookPlaybook } from "../../playbooks/runbook/index.ts";
import { Runbook } from "../../playbooks/runbook/schema.ts";

export function readYamlRunbook(text: string, file: string): Playbook {
  const document = readDocument(text, file);
  const parsed = Runbook.safeParse(document.value, { error: phrase });
  if (parsed.success) return runbookPlaybook(parsed.data);

  const mistakes = explainIssues(parsed.error.issues, [], (path) => keysOf(formsAt(Runbook, path)));
  const problems = mistakes.map(({ path, message }) => ({ line: document.lineOf(path) ?? 1, message }));
  throw new ConfigError(
    file,
    problems.sort((a, b) => a.line - b.line),
  );
}
