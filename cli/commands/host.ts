import type { Command } from 'commander';
import { serveHost } from '../../src/internal.ts';

export function addHost(program: Command): void {
  program
    .command('host')
    .description('serve shell and file calls on stdio; myco starts this itself')
    .action(() => serveHost());
}
