import { someOf, type ViewUpdate } from '../../src/internal.ts';

type SessionRecord = ViewUpdate['records'][number];

const SERVER_LEFT_OUT = /^The MCP server "(.*?)" is left out of this session: /;

/** Filters a session's start-up warnings, since each start, resume and `/clear` records the same ones again. */
export class StartUpWarnings {
  /** The `seq` at which the session in view was opened. A later warning is news, and is always shown. */
  openedAt = 0;
  readonly #shown = new Set<string>();

  /** Drops the warnings that have already been shown, and merges the warnings about failed MCP servers into one. */
  thin(records: SessionRecord[]): SessionRecord[] {
    const servers = new Map<SessionRecord, string>();
    const fresh = records.filter((record) => {
      if (record.type !== 'notice' || record.level !== 'warning' || record.seq > this.openedAt) return true;
      if (this.#shown.has(record.message)) return false;
      this.#shown.add(record.message);
      const [, server] = SERVER_LEFT_OUT.exec(record.message) ?? [];
      if (server !== undefined) servers.set(record, server);
      return true;
    });
    const names = [...new Set(servers.values())].sort();
    if (names.length < 2) return fresh;
    const [first] = servers.keys();
    const message = `${names.length} MCP servers are left out: ${someOf(names)}. /mcp says why.`;
    return fresh.flatMap((record) => (record === first ? { ...record, message } : servers.has(record) ? [] : record));
  }
}
