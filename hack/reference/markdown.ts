export const code = (text: string) => (text === "" ? "" : `\`${text}\``);

export function table(header: readonly string[], rows: readonly (readonly string[])[]) {
  const line = (cells: readonly string[]) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [line(header), `|${"---|".repeat(header.length)}`, ...rows.map(line)].join("\n");
}

export const page = (source: string, ...blocks: readonly string[]) =>
  `${[`<!-- Written by \`npm run generate\` from ${source}. Do not edit. -->`, ...blocks].join("\n\n")}\n`;
