// Calico's selector language, after its reference for NetworkPolicy, less the operators on parts of a value.

export type Labels = Record<string, string>;
export type Selector = (labels: Labels) => boolean;

const TOKEN = /'[^']*'|"[^"]*"|&&|\|\||[!=]=|[\w./-]+|\S/g;

/** An empty selector matches everything. */
export function calicoSelector(text = ""): Selector {
  const tokens: string[] = text.match(TOKEN) ?? ["all", "(", ")"];
  const refuse = (): never => {
    throw new Error(`The stand-in cannot read the selector ${text}`);
  };
  const take = (token: string) => tokens[0] === token && tokens.shift();
  const need = (token: string) => take(token) || refuse();
  const value = () => /^['"](.*)['"]$/.exec(tokens.shift() ?? "")?.[1] ?? refuse();

  function comparison(key: string): Selector {
    const negated = tokens[0] === "!=" || Boolean(take("not"));
    const values = [];
    if (take("==") || take("!=")) values.push(value());
    else {
      need("in");
      need("{");
      do values.push(value());
      while (take(","));
      need("}");
    }
    return (labels) => values.includes(labels[key]) !== negated;
  }

  function term(): Selector {
    if (take("!")) {
      const inner = term();
      return (labels) => !inner(labels);
    }
    const word = tokens[0] === "(" ? "" : tokens.shift();
    if (!take("(")) return comparison(word);
    let inner: Selector = () => true;
    if (word === "") inner = anyOf();
    else if (word === "has") {
      const key = tokens.shift();
      inner = (labels) => key in labels;
    } else if (word !== "all") refuse();
    need(")");
    return inner;
  }

  function joined(operator: string, method: "every" | "some", part: () => Selector): Selector {
    const parts = [part()];
    while (take(operator)) parts.push(part());
    return (labels) => parts[method]((one) => one(labels));
  }
  const anyOf = () => joined("||", "some", () => joined("&&", "every", term));

  const selector = anyOf();
  return tokens.length > 0 ? refuse() : selector;
}
