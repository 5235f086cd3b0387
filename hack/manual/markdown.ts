// As much of GitHub's Markdown as the manual uses.

const FENCED = /^( *)```(\w*)\n(.*?)^\1```$/gms;

const prose = (text: string) => text.replace(FENCED, "");

export const blocksIn = (text: string) =>
  [...text.matchAll(FENCED)].map(({ 1: indent, 2: language, 3: body, index }) => ({
    language,
    line: text.slice(0, index).split("\n").length,
    body: body.replace(new RegExp(`^${indent}`, "gm"), ""),
  }));

/** The targets of links, images and link definitions. */
export function linksIn(text: string): string[] {
  const outsideCode = prose(text).replace(/`[^`\n]*`/g, "code");
  return [...outsideCode.matchAll(/\]\(([^\s)]*)|^\[[^\]]+\]: +(\S+)/gm)].map(
    ([, inline, defined]) => inline ?? defined,
  );
}

/** The anchors that GitHub gives the headings. */
export function anchorsIn(text: string): string[] {
  const slugs = [...prose(text).matchAll(/^#+ +(.*)$/gm)].map(([, heading]) =>
    heading
      .replace(/\]\([^)]*\)/g, "")
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );
  return slugs.map((slug, place) => {
    const earlier = slugs.slice(0, place).filter((other) => other === slug).length;
    return earlier > 0 ? `${slug}-${earlier}` : slug;
  });
}
