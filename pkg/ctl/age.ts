const UNITS = { d: 86_400, h: 3600, m: 60 };

/** As in kubectl: `90s`, `5m`, `3h`, `12d`. */
export function age(seconds: number): string {
  const [unit, length] = Object.entries(UNITS).find(([, each]) => seconds >= 2 * each) ?? ["s", 1];
  return `${Math.floor(seconds / length)}${unit}`;
}
