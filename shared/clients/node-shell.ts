/** The least that a command needs, from least to most. */
export type Access =
  /** In a pod's own network namespace on that node, as workloads see it. */
  | "pod-network"
  /** The host's network, with `NET_RAW` and `NET_ADMIN`. */
  | "host-network"
  /** The same, with the host's files readable. */
  | "host-files"
  /** Root on the host itself: its programs, services and sysctls. */
  | "host-root";

export interface CommandResult {
  exitCode: number;
  stdout: string;
  stderr: string;
}

/** One of the fixed commands in `shared/clients/commands`. Its arguments never pass through a shell unquoted. */
export interface NodeCommand<T> {
  access: Access;
  /** `hostRoot` goes before a path on the host: `/host` in a pod, and empty over SSH. */
  argv(hostRoot: string): string[];
  timeoutMs?: number;
  /** Throws `Failure` on an answer that it does not understand. */
  parse(result: CommandResult): T;
}

/** A Node, reached by pod or else by SSH; or an address, reached by SSH. */
export type Place = { node: string } | { address: string };

export interface NodeShell {
  /** Throws `Failure` when the node cannot be reached, lacks the program, or runs out of time. */
  run<T>(command: NodeCommand<T>): Promise<T>;
}

/** The pods and connections of one piece of work. They start on first use, and end with it. */
export interface NodeSession {
  shell(place: Place): NodeShell;
  /** The address of this session's `pod-network` pod on that node, once it answers. */
  podAddress(node: string): Promise<string>;
  /** Throws if something may be left behind. */
  close(): Promise<void>;
}
