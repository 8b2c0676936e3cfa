import { HOST_TOOLS } from '../context/roles.ts';
import type { Address } from '../core/address.ts';
import { failure, isExpected, MycoError } from '../core/errors.ts';
import { callsOf, textOf, type ToolCall } from '../core/messages.ts';
import { someOf } from '../core/text.ts';
import { WRITE_DENIED } from '../hosts/sandbox/denials.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { toolsNamed } from '../tools/toolbox.ts';
import type { Git } from '../git/git.ts';
import { filesTouchedBy } from '../workspace/trespass.ts';
import type { TaskCheckout, Rejection } from '../workspace/workspace.ts';

/**
 * Catches a worker that did its task in the user's checkout, by its absolute path, and not in its worktree. If it got through,
 * this throws, since no worker should be asked to put the user's files right. If it was only refused, the work goes back.
 */
export async function strayedFrom(
  bench: TaskCheckout,
  worker: Address,
  checkout: Git,
  rollout: Rollout,
): Promise<Rejection | undefined> {
  const { started } = rollout.state.task(worker);
  if (!started?.branch || started.host) return undefined;
  const transcript = await rollout.transcriptOf(worker);
  const calls = transcript.flatMap((record) =>
    record.type === 'reply' && record.agent === worker ? callsOf(record) : [],
  );
  const strays = calls
    .flatMap(writeOf)
    .map(({ words, isCommand }) => ({ words: words.replace(/['"\\]/g, '').replaceAll(bench.folder, '.'), isCommand }))
    .filter(({ words }) =>
      words
        .split(checkout.folder)
        .slice(1)
        .some((rest) => /^($|[\s/;&|)])/.test(rest)),
    );
  if (strays.length === 0) return undefined;

  const commands = strays.filter(({ isCommand }) => isCommand).map(({ words }) => words);
  const touched =
    commands.length > 0 && !bench.sandboxed.isConfined ? await filesTouchedBy(checkout, commands, started.time) : [];
  if (touched.length > 0) {
    const hint = 'Look at those files, which myco has left as they are, then run the plan again.';
    throw new MycoError('WorkStranded', `The worker seems to have changed ${someOf(touched)} in your own checkout.`, {
      hint,
    });
  }
  const wasRefused =
    commands.length < strays.length ||
    transcript.some((record) => record.type === 'tool.result' && textOf(record.content).includes(WRITE_DENIED));
  if (!wasRefused || (await bench.hasChanges())) return undefined;
  const error = failure(
    'WorkStranded',
    "The worker's edits were aimed at your own checkout and refused, and it changed nothing else.",
  );
  return { error, advice: `Make the changes under ${bench.folder}.` };
}

/** A call that may change a file, in a line. */
function writeOf(call: ToolCall): { words: string; isCommand: boolean }[] {
  try {
    const invocation = toolsNamed(HOST_TOOLS)
      .find(({ name }) => name === call.name)
      ?.prepare(JSON.parse(call.arguments));
    return invocation?.writes() ? [{ words: invocation.action, isCommand: invocation.command !== undefined }] : [];
  } catch (error) {
    if (!isExpected(error) && !(error instanceof SyntaxError)) throw error;
    // Its arguments were refused, so it never ran.
    return [];
  }
}
