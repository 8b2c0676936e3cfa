/* The three ways to open the interactive screen: for a chat, for `myco attach`, and for a plan that this process runs. */
import { homedir } from 'node:os';
import manifest from '../../package.json' with { type: 'json' };
import { findSession, MycoError, type Run } from '../../src/index.ts';
import { fallBackTo, openChatInputSources, type ChatOptions } from '../../src/internal.ts';
import { exitCodeOfRun, STOP_SIGNALS, type StopSignal } from '../exit-codes.ts';
import { asWarning, printStderr } from '../output.ts';
import { BellAndTitle } from '../tui/bell-and-title.ts';
import { isInteractive, oneLine } from '../tui/text.ts';
import { PlainDisplay } from './plain-display.ts';
import { RichDisplay } from './rich-display.ts';
import { truncate, paint } from './style.ts';
import { connectTo, openChat, connectToExisting, type SessionConnection } from './session-connection.ts';
import { View } from './view.ts';

/** Signals that close the screen. Not SIGINT on a dumb terminal, where that is Ctrl-C and `PlainDisplay` handles it. */
const LEAVING_SIGNALS = STOP_SIGNALS.filter((signal) => signal !== 'SIGINT' || isInteractive(process.stdout));

/** Shows a new or resumed chat until the user leaves. */
export async function runChat(options: ChatOptions, firstMessage?: string): Promise<void> {
  const sources = await openChatInputSources(options);
  const remembered = options.session || options.agent ? {} : await sources.models.remembered();
  const { model = remembered.model, effort = remembered.effort } = options;
  if (model !== options.model)
    printStderr(paint('dim', `Using ${oneLine(model ?? '')}, as you last chose. \`/model default\` forgets that.`));
  const doubt = options.model && sources.models.doubtAbout(options.model);
  if (doubt) printStderr(asWarning(oneLine(doubt)));
  const view = new View(await openChat({ ...options, model, effort }), sources, { ...options, session: undefined });
  const onSignal = (signal: StopSignal): void => {
    process.exitCode = exitCodeOfRun('cancelled', signal);
    view.leave();
  };
  for (const signal of LEAVING_SIGNALS) process.on(signal, onSignal);
  try {
    await runScreen(view, '/help for commands · @ attaches · Ctrl-T for the tree', firstMessage);
  } finally {
    for (const warning of (await view.session.leave())?.warnings ?? []) printStderr(asWarning(oneLine(warning)));
    for (const signal of LEAVING_SIGNALS) process.off(signal, onSignal);
  }
  const isSaved = await findSession({ ...options, session: view.session.id }).then(Boolean, fallBackTo(false));
  if (isSaved) printStderr(paint('dim', `\n\`myco resume ${view.session.id}\` goes on from here.`));
}

/** Shows a session that another process runs. The session keeps running when the user leaves. */
export async function attachToSession(session: string | undefined, agent: string | undefined): Promise<void> {
  const view = new View(await connectToExisting(session), await openChatInputSources(), {}, agent);
  for (const signal of LEAVING_SIGNALS) process.once(signal, () => view.leave());
  try {
    await runScreen(view, 'Ctrl-T for the tree · Ctrl-C leaves it running');
    const isLive = await view.session.control.tree().then(({ live }) => live, fallBackTo(false));
    const next = isLive ? 'goes on. `myco attach` comes back to it.' : 'has ended. `myco report` shows how.';
    printStderr(paint('dim', `\nSession ${view.session.id} ${next}`));
  } finally {
    await view.session.leave();
  }
}

/** Shows a run until it ends, `stop` aborts, or the user leaves (which calls `onLeave`). Resolves with the last `seq` shown. */
export async function watchRun(
  { id, result, isOnFleet }: Run,
  options: ChatOptions,
  stop: AbortSignal,
  onLeave: () => void,
): Promise<number> {
  // A short run may be over before it can be shown.
  const control = await connectTo(id, options).catch(fallBackTo(undefined));
  if (!control) return 0;
  const session: SessionConnection = { kind: 'run', isOnFleet, id, control, leave: () => result };
  const view = new View(session, await openChatInputSources(options), options);
  stop.addEventListener('abort', () => view.leave());
  const close = (): void => control.close();
  void result.then(close, close);
  try {
    await runScreen(view, 'Type to steer the workers · Ctrl-T for the tree');
    if (view.isLeaving && !stop.aborted) onLeave();
  } catch (error) {
    if (!(error instanceof MycoError && error.code === 'SessionNotFound')) throw error;
  }
  return view.eventsShownUpTo;
}

async function runScreen(view: View, hint: string, firstMessage?: string): Promise<void> {
  await view.prepare();
  const display = isInteractive(process.stdout) ? new RichDisplay(view) : new PlainDisplay(view);
  view.display = display;
  display.open();
  // For a run, `showRun` handles the terminal's bell and title, since the run goes on after this screen closes.
  const bellAndTitle = view.session.kind === 'run' ? undefined : openBellAndTitle(view);
  try {
    const homePrefix = new RegExp(`^${homedir().replace(/\W/g, '\\$&')}(?=/|$)`);
    const folder = oneLine((view.options.cwd ?? process.cwd()).replace(homePrefix, '~'));
    const heading = `${paint('bold', 'myco')} ${paint('dim', `${manifest.version} · ${folder} · ${view.session.id}`)}`;
    display.print([heading, paint('dim', hint)].map((line) => truncate(line, display.width)));
    if (firstMessage) display.enter(firstMessage);
    await view.follow();
  } finally {
    await display.close();
    bellAndTitle?.close();
  }
}

function openBellAndTitle(view: View): BellAndTitle {
  const bellAndTitle = new BellAndTitle(process.stdout);
  const { seq, approvals } = view.latest;
  const { id } = view.session;
  view.onRecord = (record) => {
    const isOld = view.session.id === id && record.seq <= seq;
    if (!isOld && record.type !== 'prefix' && record.type !== 'plan.commissioned') bellAndTitle.onEvent(record);
  };
  bellAndTitle.show(approvals);
  return bellAndTitle;
}
