import { Failure } from "../domain/failure.ts";

const PATIENCE_MS = 60_000;

/** First come, first served. */
export class Mutex {
  #held = false;
  readonly #waiting = new Set<() => void>();

  async lock(): Promise<void> {
    if (!this.#held) {
      this.#held = true;
      return;
    }
    await new Promise<void>((resolve, reject) => {
      const take = () => {
        clearTimeout(timer);
        resolve();
      };
      const timer = setTimeout(() => {
        this.#waiting.delete(take);
        const remedy = "Check the store's load. Code inside a transaction must use that, and not the store.";
        reject(new Failure("unavailable", "The store stayed busy for a minute", remedy));
      }, PATIENCE_MS);
      this.#waiting.add(take);
    });
  }

  unlock(): void {
    const [next] = this.#waiting;
    if (!next) {
      this.#held = false;
      return;
    }
    this.#waiting.delete(next);
    next();
  }
}
