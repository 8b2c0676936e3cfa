const CELL = { width: 8.4, height: 19 };
const MARGIN = 16;
const [PAPER, INK] = ['#16181d', '#d7dae0'];
const COLOURS = [PAPER, '#f07178', '#98c379', '#e5c07b', '#61afef', '#c678dd', '#56b6c2', INK];
const ESCAPE = '\x1b[';

/** What each SGR code sets, of those that myco uses. */
const STYLES: Record<string, Record<string, string>> = {
  1: { 'font-weight': 'bold' },
  2: { opacity: '0.55' },
  3: { 'font-style': 'italic' },
  7: { inverse: 'true' },
  39: { fill: INK },
  ...Object.fromEntries(COLOURS.map((fill, index) => [30 + index, { fill }])),
};

/** A picture of lines as `tmux capture-pane -e` prints them, one character to a cell. */
export function svgOf(lines: string[], columns: number): string {
  const shapes: string[] = [];
  let style: Record<string, string> = {};
  for (const [row, line] of lines.entries()) {
    let column = 0;
    for (const [index, run] of line.split(ESCAPE).entries()) {
      const end = index === 0 ? -1 : run.indexOf('m');
      if (index > 0)
        for (const code of run.slice(0, end).split(';')) style = code === '0' ? {} : { ...style, ...STYLES[code] };
      shapes.push(shapeOf(run.slice(end + 1), column, row, style));
      column += run.length - end - 1;
    }
  }
  const [width, height] = [columns * CELL.width + 2 * MARGIN, lines.length * CELL.height + 2 * MARGIN];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" fill="${INK}" font-size="14" font-family="Menlo, 'DejaVu Sans Mono', monospace">`,
    `<rect width="100%" height="100%" rx="8" fill="${PAPER}"/>`,
    ...shapes.filter(Boolean),
    '</svg>\n',
  ].join('\n');
}

function shapeOf(words: string, column: number, row: number, { inverse, ...style }: Record<string, string>): string {
  const [x, y, length] = [MARGIN + column * CELL.width, MARGIN + row * CELL.height, words.length * CELL.width];
  if (inverse) return `<rect x="${x.toFixed(1)}" y="${y}" width="${length}" height="${CELL.height}"/>`;
  if (!words.trim()) return '';
  const attributes = Object.entries(style).map(([name, value]) => ` ${name}="${value}"`);
  const escaped = words.replace(/[&<> ]/g, (character) => `&#${character === ' ' ? 160 : character.charCodeAt(0)};`);
  return `<text x="${x.toFixed(1)}" y="${y + 14}" textLength="${length.toFixed(1)}"${attributes.join('')}>${escaped}</text>`;
}
