/** A few of many names, as in `a, b and 7 more`. `total` is for a list that has been cut already. */
export function some(names: readonly string[], most = 3, total = names.length): string {
  const shown = names.slice(0, most);
  return shown.join(", ") + (total > shown.length ? ` and ${total - shown.length} more` : "");
}
