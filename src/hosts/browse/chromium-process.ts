import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import * as z from 'zod';
import type { MycoError } from '../../core/errors.ts';
import { configuredProxy, exemptions } from '../../core/proxy.ts';
import { DevTools } from './devtools.ts';
import { browseFailure } from './failures.ts';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];
const MAC_APPS = ['Chromium', 'Google Chrome'].map((app) => `/Applications/${app}.app/Contents/MacOS/${app}`);

/** No switch stops all of Chromium's calls home. So the browser has a proxy that does not exist, and only the tab has a way out. */
const NO_WAY_OUT = ['--proxy-server=nowhere.invalid:80', '--host-resolver-rules=MAP nowhere.invalid ~NOTFOUND'];

const FLAGS =
  `--headless --remote-debugging-pipe --no-startup-window --no-first-run --disable-gpu --mute-audio --hide-scrollbars
  --password-store=basic --use-mock-keychain --disable-extensions --disable-component-extensions-with-background-pages
  --disable-default-apps --disable-background-networking --disable-component-update --disable-sync --disable-breakpad
  --disable-domain-reliability --disable-client-side-phishing-detection --no-pings --deny-permission-prompts
  --disable-features=AutofillServerCommunication,OptimizationHints,Translate,MediaRouter,DnsOverHttps,HttpsUpgrades,NetworkTimeServiceQuerying,AimEnabled,PreconnectToSearch
  --blink-settings=defaultTextEncodingName=UTF-8`.split(/\s+/);

/** Even as noise, a picture of this size is within the limits of the edit tool. */
const VIEWPORT = { width: 1280, height: 800, deviceScaleFactor: 1, mobile: false };

/** Starts Chromium with an empty profile in the temporary folder, and opens a blank tab. Its id is that of its main frame too. */
export async function openTab(isConfined: boolean): Promise<{ tab: DevTools; frameId: string }> {
  const route = routeOf(process.env);
  const tab = start(isConfined);
  const context = await tab.ask('Target.createBrowserContext', route, z.object({ browserContextId: z.string() }));
  await tab.tell('Browser.setDownloadBehavior', { ...context, behavior: 'deny' });
  const blank = { ...context, url: 'about:blank' };
  const { targetId } = await tab.ask('Target.createTarget', blank, z.object({ targetId: z.string() }));
  await tab.attach(targetId);
  await tab.tell('Emulation.setDeviceMetricsOverride', VIEWPORT);
  return { tab, frameId: targetId };
}

/** The user's proxies, in Chromium's terms. It takes no password for one. */
function routeOf(env: NodeJS.ProcessEnv): { proxyServer: string; proxyBypassList: string } {
  const rules = (['http', 'https'] as const).flatMap((scheme) => {
    const proxy = configuredProxy(`${scheme}:`, env);
    return proxy ? `${scheme}=${proxy.address}` : [];
  });
  const bypassed = exemptions(env).flatMap((entry) =>
    /^\.?[a-z]/.test(entry) ? [entry.replace(/^\./, ''), entry.replace(/^\.?/, '*.')] : entry,
  );
  return { proxyServer: rules.join(';') || 'direct://', proxyBypassList: bypassed.join(',') };
}

function start(isConfined: boolean): DevTools {
  const home = tmpdir();
  // Chromium's own sandbox refuses to run as root, and cannot be counted on inside another.
  const sandbox = isConfined || process.getuid?.() === 0 ? ['--no-sandbox'] : [];
  const inherited = Object.entries(process.env).filter(([name]) => !/^(XDG_|CHROM|DISPLAY|WAYLAND)/.test(name));
  const browser = spawn(findChromium(), [...FLAGS, ...NO_WAY_OUT, ...sandbox, `--user-data-dir=${home}/profile`], {
    cwd: home,
    // It makes a socket in TMPDIR, and dies if the path is long.
    env: { ...Object.fromEntries(inherited), HOME: home, TMPDIR: '.', DBUS_SESSION_BUS_ADDRESS: 'disabled:' },
    stdio: ['ignore', 'ignore', 'pipe', 'pipe', 'pipe'],
  });
  let complaints = '';
  browser.stderr?.on('data', (chunk: Buffer) => (complaints = (complaints + chunk.toString()).slice(-8000)));
  const death = new Promise<MycoError>((resolve) => {
    browser.on('error', ({ message }) => resolve(stopped(message))).on('close', () => resolve(stopped(complaints)));
  });
  return new DevTools(browser.stdio[3] as Writable, browser.stdio[4] as Readable, death);
}

function stopped(complaints: string): MycoError {
  const cause = /FATAL.*/.exec(complaints)?.[0] ?? complaints.trim().slice(-600);
  return browseFailure(
    `Chromium stopped. The user can check that \`chromium --headless\` runs on this host.\n${cause}`,
  );
}

function findChromium(): string {
  const folders = (process.env.PATH ?? '').split(':');
  const candidates = [...NAMES.flatMap((name) => folders.map((folder) => join(folder, name))), ...MAC_APPS];
  const found = candidates.find((path) => existsSync(path));
  if (found) return found;
  throw browseFailure(
    'Chromium is not installed on this host. The user can install it (`apt install chromium`), or Google Chrome. ' +
      'With `browse.backend = "lynx"`, only `scripts` and `screenshot` need it.',
  );
}
