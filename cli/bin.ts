#!/usr/bin/env node
import { prepareForHangUp } from './hang-up.ts';
import { loadModule } from './load-program.ts';

// Before the rest is loaded, since `nohup myco … & exit` hangs up at once.
prepareForHangUp();

await (loadModule('./cli.js') as typeof import('./main.ts')).main();
