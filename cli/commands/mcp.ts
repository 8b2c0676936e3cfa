import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { Argument, type Command } from 'commander';
import { listMcpServers, signInToMcp, signOutOfMcp } from '../../src/internal.ts';
import { asWarning, print, printHint, printJson, printStderr } from '../output.ts';
import { hasTerminal, oneLine } from '../tui/text.ts';

interface Flags {
  scope?: string;
  browser: boolean;
  json?: boolean;
}

export function addMcp(program: Command): void {
  const mcp = program
    .command('mcp')
    .description('list the MCP servers, or sign in to one that uses OAuth, or out of it')
    .addArgument(new Argument('<action>').choices(['login', 'logout']))
    .argument('<server>', 'its name in the config, as `myco mcp list` shows it')
    .option('--scope <scopes>', 'ask for these scopes, with spaces between them')
    .option('--no-browser', 'only print the address of the page to sign in on')
    .option('--json', 'print JSON')
    .action((action: string, server: string, _flags: unknown, command: Command) =>
      (action === 'login' ? logIn : logOut)(server, command.optsWithGlobals<Flags>()),
    );
  mcp
    .command('list')
    .description('list the servers that are set up, without starting them')
    .option('--json', 'print JSON')
    .action((_flags: unknown, command: Command) => list(command.optsWithGlobals<Flags>()));
}

async function list({ json }: Flags): Promise<void> {
  const { servers, warnings } = await listMcpServers();
  for (const warning of warnings) printStderr(asWarning(oneLine(warning)));
  if (json) return printJson(servers);
  if (servers.length === 0)
    return print('No MCP server is in use. Add one to .mcp.json, or under [mcp.NAME] in the config.');
  const { columns } = await import('../tui/columns.ts');
  print(columns(servers.map(({ name, message }) => [oneLine(name), oneLine(message)])).join('\n'));
}

async function logIn(server: string, { scope, browser, json }: Flags): Promise<void> {
  const pasted = process.stdin.isTTY ? createInterface({ input: process.stdin, terminal: false }) : undefined;
  const onPage = (page: string, paste: (address: string) => boolean): void => {
    printStderr(`To sign in to "${oneLine(server)}", open this page:\n\n${page}\n`);
    if (browser && (hasTerminal() || process.env.BROWSER)) openInBrowser(page);
    if (pasted) printHint('If your browser is on another machine, paste here the address at which it ends up.');
    pasted?.on('line', (line) => paste(line) || printHint('That is not the answer to this sign-in.'));
  };
  await signInToMcp(server, { scope, onPage }).finally(() => pasted?.close());
  if (json) printJson({ server, signedIn: true });
  else print(`Signed in to "${oneLine(server)}".`);
}

async function logOut(server: string, { json }: Flags): Promise<void> {
  const { wasSignedIn, isRevoked } = await signOutOfMcp(server);
  if (json) return printJson({ server, signedIn: false, revoked: isRevoked });
  if (!wasSignedIn) return print(`You were not signed in to "${oneLine(server)}".`);
  print(
    `Signed out of "${oneLine(server)}".${isRevoked ? '' : ' The tokens are deleted, but it has not revoked them.'}`,
  );
}

function openInBrowser(page: string): void {
  const opener = process.env.BROWSER || (process.platform === 'darwin' ? 'open' : 'xdg-open');
  // If there is no browser, the user still has the address.
  spawn(opener, [page], { stdio: 'ignore', detached: true })
    .on('error', () => undefined)
    .unref();
}
