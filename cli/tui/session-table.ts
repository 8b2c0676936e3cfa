import type { SessionSummary } from '../../src/index.ts';
import { columns } from './columns.ts';
import { oneLine } from './text.ts';

export function sessionTable(sessions: SessionSummary[], withProject: boolean): string[] {
  const rows = sessions.map(({ id, startedAt, status, project, title }) => [
    id,
    startedAt ? localTime(startedAt) : '',
    status,
    ...(withProject ? [oneLine(project)] : []),
    oneLine(title, 60),
  ]);
  return columns([['SESSION', 'STARTED', 'STATUS', ...(withProject ? ['PROJECT'] : []), 'TITLE'], ...rows]);
}

export function localTime(time: number): string {
  const shifted = new Date(time - new Date(time).getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 16).replace('T', ' ');
}
