import { fileURLToPath } from 'node:url';
import { attach } from './attach.ts';
import { editOnce } from './confined-edit.ts';
import { serveLease } from './lease.ts';
import { serveHost } from './serve.ts';

const program = fileURLToPath(import.meta.url);
const [, , mode, name = '', leaseSeconds = ''] = process.argv;

if (mode === 'edit') await editOnce();
else if (mode === 'browse') await (await import('../browse/visit.ts')).visitOnce();
else if (mode === 'attach') await attach(program, name, leaseSeconds);
else if (mode === 'lease') await serveLease(program, name, Number(leaseSeconds));
else await serveHost(program);
