/** Undefined if the text is not JSON. The parser's own error is dropped, since it quotes the text. */
export function parseJSON(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
