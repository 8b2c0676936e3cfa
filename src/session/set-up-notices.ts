/* What a session says, as it starts, of the parts of a Claude Code or Codex set-up that do not apply. */
import type { SetUp } from '../config/set-up/set-up.ts';

/** One line that counts the parts of a set-up that await the user's trust, or that do not load. Undefined if there are none. */
export function describeGaps({ grants, leftovers }: SetUp): string | undefined {
  const waiting = grants.filter(({ isTrusted }) => !isTrusted).length;
  const gaps = [
    waiting > 0 && `${waiting} ${waiting === 1 ? 'part waits' : 'parts wait'} for your trust`,
    leftovers.length > 0 && `${leftovers.length} ${leftovers.length === 1 ? 'setting does' : 'settings do'} not load`,
  ].filter(Boolean);
  if (gaps.length === 0) return undefined;
  const advice = waiting > 0 ? ' In a chat, /trust shows what waits, and asks.' : '';
  return `Of your Claude Code or Codex set-up, ${gaps.join(' and ')}. \`myco import\` says which.${advice}`;
}
