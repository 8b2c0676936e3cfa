import type { HostView } from '../../src/internal.ts';
import { columns } from './columns.ts';
import { oneLine } from './text.ts';

export function hostLines(views: HostView[]): string[] {
  const rows = views.map(({ name, status, restarts, error }) => [
    oneLine(name),
    status,
    String(restarts),
    oneLine(error ?? ''),
  ]);
  return columns([['HOST', 'STATUS', 'RESTARTS', ''], ...rows]);
}
