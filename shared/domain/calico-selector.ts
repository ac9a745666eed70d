type Labels = Record<string, string>;
type Test = (labels: Labels) => boolean;

const TOKEN = /\s*("[^"]*"|'[^']*'|&&|\|\||==|!=|[!(){},]|[\w./-]+)/gy;

class BadSelector extends Error {}

/** Calico's selector language, as in libcalico-go/lib/selector/parser. */
class Parser {
  readonly #tokens: string[];

  constructor(text: string) {
    const found = [...text.matchAll(TOKEN)];
    if (found.map(([whole]) => whole).join("") !== text.trimEnd()) throw new BadSelector();
    this.#tokens = found.map(([, token = ""]) => token);
  }

  whole(): Test {
    const test = this.#tokens.length === 0 ? () => true : this.#either();
    if (this.#tokens.length > 0) throw new BadSelector();
    return test;
  }

  #either(): Test {
    const terms = [this.#both()];
    while (this.#take("||")) terms.push(this.#both());
    return (labels) => terms.some((term) => term(labels));
  }

  #both(): Test {
    const terms = [this.#term()];
    while (this.#take("&&")) terms.push(this.#term());
    return (labels) => terms.every((term) => term(labels));
  }

  #term(): Test {
    if (this.#take("!")) {
      const inner = this.#term();
      return (labels) => !inner(labels);
    }
    if (this.#take("all", "(", ")") || this.#take("global", "(", ")")) return () => true;
    if (this.#take("(")) return this.#closedBy(")", this.#either());
    if (this.#take("has", "(")) {
      const key = this.#closedBy(")", this.#label());
      return (labels) => Object.hasOwn(labels, key);
    }
    const [key, accepts] = [this.#label(), this.#comparison()];
    return (labels) => accepts(Object.hasOwn(labels, key) ? labels[key] : undefined);
  }

  #comparison(): (value: string | undefined) => boolean {
    const negated = this.#take("not");
    if (this.#take("in", "{")) {
      const set: (string | undefined)[] = [];
      while (this.#tokens[0] !== "}") {
        set.push(this.#text());
        if (!this.#take(",")) break;
      }
      return this.#closedBy("}", (value: string | undefined) => set.includes(value) !== negated);
    }
    const operator = ["==", "!=", "contains", "starts with", "ends with"].find((words) =>
      this.#take(...words.split(" ")),
    );
    if (negated || !operator) throw new BadSelector();
    const text = this.#text();
    return (value) => {
      if (operator === "==" || operator === "!=") return (value === text) === (operator === "==");
      if (value === undefined) return false;
      if (operator === "contains") return value.includes(text);
      return operator === "starts with" ? value.startsWith(text) : value.endsWith(text);
    };
  }

  #take(...wanted: string[]): boolean {
    const there = wanted.every((token, index) => this.#tokens[index] === token);
    if (there) this.#tokens.splice(0, wanted.length);
    return there;
  }

  #closedBy<T>(bracket: string, inner: T): T {
    if (!this.#take(bracket)) throw new BadSelector();
    return inner;
  }

  #label(): string {
    const token = this.#tokens.shift() ?? "";
    if (!/^[\w./-]+$/.test(token)) throw new BadSelector();
    return token;
  }

  #text(): string {
    const token = this.#tokens.shift() ?? "";
    if (!/^["']/.test(token)) throw new BadSelector();
    return token.slice(1, -1);
  }
}

/** Undefined for a selector that does not parse, which Calico ignores. */
export function parseSelector(text: string): Test | undefined {
  try {
    return new Parser(text).whole();
  } catch (error) {
    if (error instanceof BadSelector) return undefined;
    throw error;
  }
}
