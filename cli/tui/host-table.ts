import type { HostView } from '../../src/internal.ts';
import { columns } from './columns.ts';
import { oneLine } from './text.ts';

export function hostLines(views: HostView[]): string[] {
  const rows = views.map((host) => [oneLine(host.name), host.status, String(host.restarts), oneLine(host.error ?? '')]);
  return columns([['HOST', 'STATUS', 'RESTARTS', ''], ...rows]);
}
