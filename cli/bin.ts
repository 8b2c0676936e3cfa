#!/usr/bin/env node
import { prepareForHangUp } from './hang-up.ts';
import { load } from './load-program.ts';

// Before the rest is loaded, since `nohup myco … & exit` hangs up at once.
prepareForHangUp();

await (load('./cli.js') as typeof import('./main.ts')).main();
