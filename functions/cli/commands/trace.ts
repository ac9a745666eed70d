import { type Command, Option } from "commander";
import { configOption, finish, kubeconfigOptions, serverOptions } from "./declare.ts";

const LOCAL_ONLY = ["kubeconfig", "context", "image", "sshKey", "knownHosts", "apiOnly"];

export function addTrace(program: Command): void {
  serverOptions(kubeconfigOptions(program.command("trace")))
    .summary("follow one flow, and name what drops it")
    .description("Sends real packets along one flow, and names the rule, route or setting that drops them.")
    .argument("<from>", "pod/NS/NAME or node/NAME")
    .argument("<to>", "one of those, service/NS/NAME, a name or an address, with :PORT")
    .addOption(
      new Option("--protocol <name>", "by default the port's own, or icmp without a port").choices([
        "tcp",
        "udp",
        "icmp",
      ]),
    )
    .option("--size <bytes>", 'also try IP packets of this size; "full" is the sender\'s MTU')
    .addOption(new Option("-4, --ipv4", "where both ends have both families").conflicts("ipv6"))
    .option("-6, --ipv6", "the same, for IPv6")
    .option("--ssh-key <file>", "in place of the SSH agent and ~/.ssh")
    .option("--known-hosts <file>", "in place of ~/.ssh/known_hosts")
    .option("--api-only", "start no pod, and send no packet")
    .addOption(configOption())
    .addOption(
      new Option("--server", "have the server at KUBEMEND_URL or --url trace it").conflicts(LOCAL_ONLY),
    )
    .action((from, to, options, command: Command) => {
      // KUBEMEND_URL alone changes nothing, since it is set for the other commands.
      if (!options.server && command.getOptionValueSource("url") === "cli")
        command.error("error: --url needs --server");
      return finish(import("../handlers/trace.ts").then(({ trace }) => trace(from, to, options)));
    });
}
