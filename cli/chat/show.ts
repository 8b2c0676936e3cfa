import { homedir } from 'node:os';
import manifest from '../../package.json' with { type: 'json' };
import { findSession, MycoError, type Run } from '../../src/index.ts';
import { fallBackTo, openComposer, type ChatOptions } from '../../src/internal.ts';
import { exitCodeOfRun } from '../exit-codes.ts';
import { printAside } from '../output.ts';
import { isInteractive, oneLine } from '../tui/text.ts';
import { PlainDisplay } from './plain-display.ts';
import { RichDisplay } from './rich-display.ts';
import { fit, paint } from './style.ts';
import { connectTo, openChat, visit } from './tether.ts';
import { View } from './view.ts';

/** In a dumb terminal, SIGINT is how Ctrl-C arrives. */
const LEAVING_SIGNALS = ['SIGTERM', 'SIGHUP', ...(isInteractive(process.stdout) ? ['SIGINT' as const] : [])] as const;

/** A chat, new or earlier, until the user leaves it. */
export async function chat(options: ChatOptions, firstMessage?: string): Promise<void> {
  const composer = await openComposer(options);
  const view = new View(await openChat(options), composer, { ...options, session: undefined });
  const unhooks = LEAVING_SIGNALS.map((signal) => {
    const leave = (): void => {
      process.exitCode = exitCodeOfRun('cancelled', signal);
      view.leave();
    };
    process.on(signal, leave);
    return () => process.off(signal, leave);
  });
  try {
    await show(view, '/help for commands · @ attaches · Ctrl-T for the tree', firstMessage);
  } finally {
    await view.tether.leave();
    for (const unhook of unhooks) unhook();
  }
  const isKept = await findSession({ ...options, session: view.tether.id }).then(Boolean, fallBackTo(false));
  if (isKept) printAside(paint('dim', `\n\`myco resume ${view.tether.id}\` goes on from here.`));
}

/** Another process's session. Leaving it changes nothing. */
export async function attach(session: string | undefined, agent: string | undefined): Promise<void> {
  const view = new View(await visit(session), await openComposer(), {}, agent);
  for (const signal of LEAVING_SIGNALS) process.once(signal, () => view.leave());
  try {
    await show(view, 'Ctrl-T for the tree · Ctrl-C leaves it running');
    const isLive = await view.tether.control.tree().then(({ live }) => live, fallBackTo(false));
    const next = isLive ? 'goes on. `myco attach` comes back to it.' : 'has ended. `myco report` shows how.';
    printAside(paint('dim', `\nSession ${view.tether.id} ${next}`));
  } finally {
    await view.tether.leave();
  }
}

/** A run of this process, until it ends or `stop` aborts. Leaving it calls `onLeave`. Resolves with the `seq` up to which it was shown. */
export async function watchRun(
  { id, result, isOnFleet }: Run,
  surroundings: ChatOptions,
  stop: AbortSignal,
  onLeave: () => void,
): Promise<number> {
  // A short run may be over before it can be shown.
  const control = await connectTo(id, surroundings).catch(fallBackTo(undefined));
  if (!control) return 0;
  const view = new View(
    { kind: 'run', isOnFleet, id, control, leave: () => result },
    await openComposer(surroundings),
    surroundings,
  );
  stop.addEventListener('abort', () => view.leave());
  const close = (): void => control.close();
  void result.then(close, close);
  try {
    await show(view, 'Type to steer the workers · Ctrl-T for the tree');
    if (view.isLeaving && !stop.aborted) onLeave();
  } catch (error) {
    if (!(error instanceof MycoError && error.code === 'SessionNotFound')) throw error;
  }
  return view.newsAfter;
}

async function show(view: View, hint: string, firstMessage?: string): Promise<void> {
  await view.prepare();
  const display = isInteractive(process.stdout) ? new RichDisplay(view) : new PlainDisplay(view);
  view.display = display;
  display.open();
  try {
    const folder = oneLine(
      (view.options.cwd ?? process.cwd()).replace(new RegExp(`^${homedir().replace(/\W/g, '\\$&')}(?=/|$)`), '~'),
    );
    const heading = `${paint('bold', 'myco')} ${paint('dim', `${manifest.version} · ${folder} · ${view.tether.id}`)}`;
    display.print([heading, paint('dim', hint)].map((line) => fit(line, display.width)));
    if (firstMessage) display.enter(firstMessage);
    await view.follow();
  } finally {
    await display.close();
  }
}
