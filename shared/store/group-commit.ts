interface Call<Item, Result> {
  items: readonly Item[];
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/** A commit stops taking further calls at this many items, so that other work gets a turn. */
const FULL_GROUP = 2000;
const MOST_TURNS = 4;

/**
 * Gathers the calls that arrive together, or during the commit before, and writes them with one fsync.
 * `commit` gives a result for each call, in order.
 */
export function groupCommit<Item, Result>(commit: (calls: (readonly Item[])[]) => Promise<Result[]>) {
  const pending: Call<Item, Result>[] = [];
  let writing: Promise<void> | undefined;

  function takeGroup(): Call<Item, Result>[] {
    let size = 0;
    const full = pending.findIndex(({ items }) => {
      size += items.length;
      return size >= FULL_GROUP;
    });
    return pending.splice(0, full === -1 ? pending.length : full + 1);
  }

  /** Senders who were answered together come back a few turns apart, and a commit costs more than a turn. */
  async function stragglers(): Promise<void> {
    for (let turn = 0, seen = 0; turn < MOST_TURNS && pending.length > seen; turn++) {
      seen = pending.length;
      await new Promise(setImmediate);
    }
  }

  async function writeAll(): Promise<void> {
    while (pending.length > 0) {
      await stragglers();
      const group = takeGroup();
      try {
        const results = await commit(group.map(({ items }) => items));
        for (const [index, result] of results.entries()) group[index]?.resolve(result);
      } catch (error) {
        // Those behind would each sit out the same time-out. Their senders do better to hear now, and retry.
        for (const call of [...group, ...pending.splice(0)]) call.reject(error);
      }
    }
    writing = undefined;
  }

  return {
    add: (items: readonly Item[]) =>
      new Promise<Result>((resolve, reject) => {
        pending.push({ items, resolve, reject });
        writing ??= writeAll();
      }),
    settled: async () => await writing,
  };
}
