import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import * as z from 'zod';
import { endOf } from '../../core/cuts.ts';
import { toolFailure, type MycoError } from '../../core/errors.ts';
import { configuredProxy, noProxyEntries } from '../../core/proxy.ts';
import { DevTools } from './devtools.ts';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];
const MAC_APPS = ['Chromium', 'Google Chrome'].map((app) => `/Applications/${app}.app/Contents/MacOS/${app}`);

/** No flag stops all of Chromium's own requests. So the browser gets a proxy that does not exist, and only the tab gets a real route. */
const NO_NETWORK_FLAGS = ['--proxy-server=nowhere.invalid:80', '--host-resolver-rules=MAP nowhere.invalid ~NOTFOUND'];

const FLAGS =
  `--headless --remote-debugging-pipe --no-startup-window --no-first-run --disable-gpu --mute-audio --hide-scrollbars
  --password-store=basic --use-mock-keychain --disable-extensions --disable-component-extensions-with-background-pages
  --disable-default-apps --disable-background-networking --disable-component-update --disable-sync --disable-breakpad
  --disable-domain-reliability --disable-client-side-phishing-detection --no-pings --deny-permission-prompts
  --disable-features=AutofillServerCommunication,OptimizationHints,Translate,MediaRouter,DnsOverHttps,HttpsUpgrades,NetworkTimeServiceQuerying,AimEnabled,PreconnectToSearch
  --blink-settings=defaultTextEncodingName=UTF-8`.split(/\s+/);

/** A screenshot of this size needs no scaling, even if it does not compress. */
const VIEWPORT = { width: 1280, height: 800, deviceScaleFactor: 1, mobile: false };

/** Starts Chromium with an empty profile in the temporary folder, and opens a blank tab. `frameId` is the tab's main frame. */
export async function openTab(isConfined: boolean): Promise<{ tab: DevTools; frameId: string }> {
  const route = proxySettings(process.env);
  const tab = start(isConfined);
  const context = await tab.call('Target.createBrowserContext', route, z.object({ browserContextId: z.string() }));
  await tab.send('Browser.setDownloadBehavior', { ...context, behavior: 'deny' });
  const blank = { ...context, url: 'about:blank' };
  const { targetId } = await tab.call('Target.createTarget', blank, z.object({ targetId: z.string() }));
  await tab.attach(targetId);
  await tab.send('Emulation.setDeviceMetricsOverride', VIEWPORT);
  return { tab, frameId: targetId };
}

/** The user's proxies as Chromium's settings. Chromium cannot be given a proxy password. */
function proxySettings(env: NodeJS.ProcessEnv): { proxyServer: string; proxyBypassList: string } {
  const rules = (['http', 'https'] as const).flatMap((scheme) => {
    const proxy = configuredProxy(`${scheme}:`, env);
    return proxy ? `${scheme}=${proxy.address}` : [];
  });
  const bypassed = noProxyEntries(env).flatMap((entry) =>
    /^\.?[a-z]/.test(entry) ? [entry.replace(/^\./, ''), entry.replace(/^\.?/, '*.')] : entry,
  );
  return { proxyServer: rules.join(';') || 'direct://', proxyBypassList: bypassed.join(',') };
}

function start(isConfined: boolean): DevTools {
  const home = tmpdir();
  // Chromium's own sandbox refuses to run as root, and cannot be counted on inside another.
  const sandbox = isConfined || process.getuid?.() === 0 ? ['--no-sandbox'] : [];
  const inherited = Object.entries(process.env).filter(([name]) => !/^(XDG_|CHROM|DISPLAY|WAYLAND)/.test(name));
  const args = [...FLAGS, ...NO_NETWORK_FLAGS, ...sandbox, `--user-data-dir=${home}/profile`];
  const browser = spawn(findChromium(), args, {
    cwd: home,
    // Chromium makes a socket in TMPDIR, and dies if the path is long.
    env: { ...Object.fromEntries(inherited), HOME: home, TMPDIR: '.', DBUS_SESSION_BUS_ADDRESS: 'disabled:' },
    stdio: ['ignore', 'ignore', 'pipe', 'pipe', 'pipe'],
  });
  let stderr = '';
  browser.stderr?.setEncoding('utf8').on('data', (words: string) => (stderr = endOf(stderr + words, 8000)));
  const death = new Promise<MycoError>((resolve) => {
    browser.on('error', ({ message }) => resolve(stoppedError(message)));
    browser.on('close', () => resolve(stoppedError(stderr)));
  });
  return new DevTools(browser.stdio[3] as Writable, browser.stdio[4] as Readable, death);
}

function stoppedError(stderr: string): MycoError {
  const cause = /FATAL.*/.exec(stderr)?.[0] ?? endOf(stderr.trim(), 600);
  return toolFailure(`Chromium stopped. The user can check that \`chromium --headless\` runs on this host.\n${cause}`);
}

function findChromium(): string {
  const folders = (process.env.PATH ?? '').split(':');
  const candidates = [...NAMES.flatMap((name) => folders.map((folder) => join(folder, name))), ...MAC_APPS];
  const found = candidates.find((path) => existsSync(path));
  if (found) return found;
  throw toolFailure(
    'Chromium is not installed on this host. The user can install it (`apt install chromium`), or Google Chrome. ' +
      'With `browse.backend = "lynx"`, only `scripts` and `screenshot` need it.',
  );
}
