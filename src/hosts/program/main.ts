import { fileURLToPath } from 'node:url';

/** The host program, which runs tools on a host. The first argument chooses the mode, and only that mode's code is loaded. */
export async function runHostProgram(): Promise<unknown> {
  const program = fileURLToPath(import.meta.url);
  const [, , mode, name = '', leaseSeconds = ''] = process.argv;
  switch (mode) {
    case 'edit':
      return (await import('./editor-server.ts')).serveEdits();
    case 'browse':
      return (await import('../browse/read-page.ts')).runBrowseMode();
    case 'attach':
      return (await import('./attach-stdio.ts')).attachStdio(program, name, leaseSeconds);
    case 'lease':
      return (await import('./lease-server.ts')).serveLease(program, name, Number(leaseSeconds));
    default:
      return (await import('./stdio-server.ts')).serveHost(program);
  }
}
