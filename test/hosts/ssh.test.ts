import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { SshConfig } from '../../src/hosts/ssh/config.ts';
import { startMachines, startSshd } from '../support/host.ts';
import { needs } from '../support/processes.ts';
import { scratch, writeFiles, type Files } from '../support/scratch.ts';
import { makeKey } from '../support/sshd.ts';

/** Resolves with the home folder of the host that answers. */
async function homeOf(name: string, files: Files, env: NodeJS.ProcessEnv = {}) {
  const { hostPool } = startMachines(files, env);
  return (await hostPool.get(name).layout()).userHome;
}

const CONFIG = (folder: string) => `# A comment.
Include "${folder}/conf.d/*.conf"

Host web? !web9 WEB
    HostName=%h.Example.org   # A comment.
    user deploy
\tIdentityFile "${folder}/my key"

Host bastion db
  Port = 2200
  Include ${folder}/only-here
  ProxyCommand none
Match originalhost db user admin
  HostKeyAlias primary
  IdentitiesOnly yes
Match host *.example.org !exec "test %n = web2"
  ProxyJump hop@bastion:22,second
Host *
  User admin
  Port 2022
  ProxyCommand nc %h %p
  IdentityFile ${folder}/any
`;

test.for(['web1', 'web2', 'web9', 'bastion', 'db', 'included', 'other'])(
  '%s is read as OpenSSH reads it',
  async (name, context) => {
    needs('ssh', context);
    const folder = scratch({
      'conf.d/a.conf': 'Host included\r\n  HostName 10.0.0.1\r\n',
      'only-here': 'HostName inner\nHost other\nPort 1\n',
    });
    writeFiles(folder, { config: CONFIG(folder) });
    const file = join(folder, 'config');
    const printed = execFileSync('ssh', ['-G', '-F', file, name], { encoding: 'utf8', stdio: 'pipe' });
    const all = (keyword: string) =>
      [...printed.matchAll(new RegExp(`^${keyword} (.*)`, 'gm'))].map((match) => match[1]!);

    const config = new SshConfig(file, folder, process.env);
    expect(config.aliases()).toEqual(['included', 'WEB', 'bastion', 'db', 'other']);
    expect(await config.resolve(name)).toMatchObject({
      hostname: all('hostname')[0],
      user: all('user')[0],
      port: Number(all('port')[0]),
      identityFiles: all('identityfile'),
      identitiesOnly: all('identitiesonly')[0] === 'yes',
      hostKeyAlias: all('hostkeyalias')[0],
      jumps: all('proxyjump').flatMap((jumps) => jumps.split(',')),
      proxyCommand: all('proxycommand')[0]?.replace('%h', all('hostname')[0]!).replace('%p', all('port')[0]!),
    });
  },
);

test('an included alias logs in with the default key and a hashed known_hosts, past a noisy start-up file', async (context) => {
  const sshd = await startSshd(context);
  writeFiles(sshd.home, {
    '.bashrc': String.raw`cd /; (sleep 0.3; echo late) & echo Welcome; echo '{"type":"result"}'; echo oops >&2; printf '\377\033[1mno newline'`,
  });
  execFileSync('ssh-keygen', ['-H', '-f', sshd.knownHosts], { stdio: 'pipe' });
  const files = {
    '.ssh/config': 'Include conf.d/*',
    '.ssh/conf.d/far': `Host far\nHostName 127.0.0.1\nPort ${sshd.relay.port}`,
    '.ssh/id_ed25519': readFileSync(sshd.userKey),
    '.ssh/known_hosts': readFileSync(sshd.knownHosts),
  };
  expect(files['.ssh/known_hosts'].toString()).toMatch(/^\|1\|/);
  const { runOn, cwd, statuses } = startMachines(files);
  expect((await runOn('far', 'sleep 0.5; pwd')).output).toBe(`${cwd}\n`);
  expect(statuses).toEqual(['far: up']);
});

test('the host program is uploaded once, and again only if it is damaged', async (context) => {
  const sshd = await startSshd(context);
  const files = { '.ssh/config': sshd.entry('far') };
  const stored = async () => {
    await homeOf('far', files);
    const folder = join(sshd.home, '.myco', 'remote');
    const path = join(
      folder,
      readdirSync(folder).find((name) => name.endsWith('.mjs'))!,
    );
    return { path, inode: statSync(path).ino, size: statSync(path).size };
  };
  const first = await stored();
  expect(await stored()).toEqual(first);
  writeFileSync(first.path, 'damaged');
  expect((await stored()).size).toBe(first.size);
});

test('a host key that is unknown, changed or revoked is refused before any login, with the fix', async (context) => {
  const sshd = await startSshd(context);
  const files = { '.ssh/config': sshd.entry('far') };
  const line = sshd.knownHostsLine();
  const refusal = (known: string) => {
    writeFileSync(sshd.knownHosts, known);
    return homeOf('far', files).catch((error: unknown) => error);
  };
  const fingerprint = execFileSync('ssh-keygen', ['-lf', sshd.hostKey], { encoding: 'utf8' }).split(' ')[1]!;
  expect(await refusal('')).toMatchObject({
    message: expect.stringContaining(`(${fingerprint}) is unknown`),
    hint: expect.stringContaining('run `ssh far` once'),
  });
  expect(await refusal(line.replace(/ .*/, ` ${readFileSync(`${sshd.userKey}.pub`, 'utf8')}`))).toMatchObject({
    message: expect.stringContaining('has changed'),
    hint: expect.stringContaining(`ssh-keygen -R '[127.0.0.1]:${sshd.relay.port}' -f '${sshd.knownHosts}'`),
  });
  expect(await refusal(`${line}@revoked ${line}`)).toMatchObject({ message: expect.stringContaining('is revoked') });
  expect(sshd.log).not.toContain('Accepted');
});

test.for(['rsa', 'ecdsa'])('%s keys work for the host and for the user', async (type, context) => {
  const sshd = await startSshd(context);
  await sshd.stop();
  sshd.authorize(makeKey(sshd.userKey, type));
  makeKey(sshd.hostKey, type);
  writeFileSync(sshd.knownHosts, sshd.knownHostsLine());
  await sshd.listen();
  expect(await homeOf('far', { '.ssh/config': sshd.entry('far') })).toBe(sshd.home);
});

test('a key with a passphrase is used through ssh-agent, and without one the error says so', async (context) => {
  const sshd = await startSshd(context);
  const socket = join(sshd.folder, 'agent');
  const agent = spawn('ssh-agent', ['-D', '-a', socket]);
  onTestFinished(() => void agent.kill());
  await once(agent.stdout, 'data');
  const env = { SSH_AUTH_SOCK: socket };
  // More wrong keys than the server has patience for.
  const others = Array.from({ length: 7 }, (_, index) => makeKey(join(sshd.folder, `other-${index}`)));
  const add = (...keys: string[]) => execFileSync('ssh-add', ['-q', ...keys], { env: { ...process.env, ...env } });
  add(sshd.userKey);
  execFileSync('ssh-keygen', ['-q', '-p', '-N', 'a passphrase', '-f', sshd.userKey]);

  const files = { '.ssh/config': sshd.entry('far') + sshd.entry('narrow', 'IdentitiesOnly yes') };
  expect(await homeOf('far', files, env)).toBe(sshd.home);
  await expect(homeOf('far', files)).rejects.toMatchObject({
    hint: expect.stringContaining(`ssh-add ${sshd.userKey}`),
  });

  execFileSync('ssh-keygen', ['-q', '-p', '-P', 'a passphrase', '-N', '', '-f', sshd.userKey]);
  expect(await homeOf('far', files, { SSH_AUTH_SOCK: join(sshd.folder, 'gone') })).toBe(sshd.home);
  add('-D');
  add(...others, sshd.userKey);
  for (const name of ['narrow', 'far']) expect(await homeOf(name, files, env)).toBe(sshd.home);
});

test('a host is reached through jump hosts, a ProxyCommand, or the system ssh as a command', async (context) => {
  const [near, middle, far] = [await startSshd(context), await startSshd(context), await startSshd(context)];
  const file = join(far.folder, 'config');
  const config = [
    near.entry('near'),
    middle.entry('middle'),
    far.entry('jumped', 'ProxyJump near,middle'),
    far.entry('piped', `ProxyCommand ssh -F ${file} -W %h:%p near`),
    far.entry('circle', 'ProxyJump circle'),
  ].join('');
  writeFileSync(file, config);
  const files = {
    '.ssh/config': config,
    '.myco/config.toml': `[hosts.system]\ncommand = ["ssh", "-F", "${file}", "jumped"]`,
  };

  expect(await homeOf('jumped', files)).toBe(far.home);
  expect([near, middle, far].map(({ relay }) => relay.connections)).toEqual([1, 1, 1]);
  expect(await homeOf('piped', files)).toBe(far.home);
  expect([near, middle, far].map(({ relay }) => relay.connections)).toEqual([2, 1, 2]);
  expect(await homeOf('system', files)).toBe(far.home);
  await expect(homeOf('circle', files)).rejects.toThrow('go round in a circle');

  writeFileSync(near.knownHosts, '');
  await expect(homeOf('jumped', files)).rejects.toMatchObject({ hint: expect.stringContaining('`ssh near`') });
});

test.each([
  ['command = ["env"]\nnode = "/no/node"', /it has no Node at \/no\/node/, /set `node`/],
  ['command = ["no-such-program"]', /no-such-program is not installed/, /Correct the `command`/],
  ['command = ["sh", "-c", "echo No such container >&2"]', /far is down: No such container\./, /myco doctor/],
  ['command = ["sh", "-c", "echo \'Permission denied (publickey).\' >&2"]', /Permission denied/, /asks for nothing/],
  ['ssh = "x"\nssh_config = "missing"', /missing, does not exist/, /Correct the path/],
])('a host with `%s` says what is wrong', async (settings, message, hint) => {
  await expect(homeOf('far', { '.myco/config.toml': `[hosts.far]\n${settings}` })).rejects.toMatchObject({
    message: expect.stringMatching(message),
    hint: expect.stringMatching(hint),
  });
});
