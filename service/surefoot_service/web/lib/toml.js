// A feature file's tables as TOML. Its keys are bare words, and null is the open end of a range.

export const toml = (tables) =>
  Object.entries(tables)
    .flatMap(([name, part]) =>
      Array.isArray(part) ? part.map((one) => section(`[[${name}]]`, one)) : section(`[${name}]`, part),
    )
    .join("\n");

function section(title, keys) {
  const given = Object.entries(keys).filter(([, value]) => value != null);
  return [title, ...given.map(([key, value]) => `${key} = ${written(value)}`), ""].join("\n");
}

function written(value, at) {
  if (value === null) return at ? "inf" : "-inf";
  if (Array.isArray(value)) return `[${value.map(written).join(", ")}]`;
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) return value.toExponential();
  return JSON.stringify(value).replaceAll("\x7f", "\\u007f");
}
