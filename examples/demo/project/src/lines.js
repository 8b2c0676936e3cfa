export function countLines(text) {
  return text.split('\n').filter(Boolean).length;
}
