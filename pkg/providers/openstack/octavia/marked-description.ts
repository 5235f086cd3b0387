const LIMIT = 255;

/**
 * A description with the mark between its two halves. Other tools match on how it starts and ends, so one that is too
 * long for Neutron loses the end of its first half.
 */
export function markedDescription(start: string, mark: string, end: string): string {
  const rest = ` ${mark} ${end}`;
  // OCCM knows its floating IPs by their first words, so those stay even if the end has to go.
  const room = Math.max(LIMIT - rest.length, "Floating IP for Kubernetes external service".length);
  return (start.slice(0, room).trimEnd() + rest).slice(0, LIMIT);
}
