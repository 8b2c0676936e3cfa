/* The entry point of the host program, which runs tools on a host. The first argument chooses the mode. */
import { fileURLToPath } from 'node:url';
import { attachStdio } from './attach-stdio.ts';
import { serveEdits } from './editor-server.ts';
import { serveLease } from './lease-server.ts';
import { serveHost } from './stdio-server.ts';

const program = fileURLToPath(import.meta.url);
const [, , mode, name = '', leaseSeconds = ''] = process.argv;

if (mode === 'edit') serveEdits();
else if (mode === 'browse') await (await import('../browse/read-page.ts')).runBrowseMode();
else if (mode === 'attach') await attachStdio(program, name, leaseSeconds);
else if (mode === 'lease') await serveLease(program, name, Number(leaseSeconds));
else await serveHost(program);
