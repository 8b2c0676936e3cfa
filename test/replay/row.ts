/** What one replay found. */
export interface Row {
  repository: string;
  verify: string;
  commits: number;
  landed: number;
  hasUpstreamTree: boolean;
  /** `not gated` if the run ended before a gate could judge it. */
  brokenChange: 'sent back' | 'landed' | 'not gated';
  freshClonePasses: boolean;
  installs: 'unchanged' | 'changed' | 'none';
  /** Of myco's run alone. */
  seconds: number;
}

export function holds(row: Row): boolean {
  const hasLanded = row.landed === row.commits && row.hasUpstreamTree;
  return hasLanded && row.brokenChange === 'sent back' && row.freshClonePasses && row.installs !== 'changed';
}

/** A Markdown table, with each failure in bold. */
export function tableOf(row: Row): string {
  const cell = (text: string, isRight: boolean) => (isRight ? text : `**${text}**`);
  const landed = `${row.landed} of ${row.commits} landed${row.hasUpstreamTree ? '' : ', another tree'}`;
  const cells = {
    Repository: row.repository,
    Gate: `\`${row.verify}\``,
    'Upstream commits': cell(landed, row.landed === row.commits && row.hasUpstreamTree),
    'Broken change': cell(row.brokenChange, row.brokenChange === 'sent back'),
    'Fresh clone': cell(row.freshClonePasses ? 'passes' : 'fails', row.freshClonePasses),
    "User's installs": cell(row.installs, row.installs !== 'changed'),
    Time: `${Math.round(row.seconds)} s`,
  };
  const line = (texts: string[]) => `| ${texts.map((text) => text.replaceAll('|', '\\|')).join(' | ')} |`;
  const names = Object.keys(cells);
  return [line(names), `|${'---|'.repeat(names.length)}`, line(Object.values(cells))].join('\n');
}
