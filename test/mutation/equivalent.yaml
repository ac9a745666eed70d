# Mutants that no test can tell from the code, each with the reason.
"guards/breaker.ts: failedAt !== undefined: left out": It is there for the types. `undefined > since` is false too.
"guards/control-plane.ts: node === undefined: left out": It is there for the types. No list of nodes includes `undefined`.
