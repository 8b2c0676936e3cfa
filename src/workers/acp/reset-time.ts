/* Reads from an agent's words when its allowance is renewed. */

const MS_IN: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION = /(?:try again|retry|resets?) (?:in|after) ((?:\d+(?:\.\d+)? ?[a-z]+,? ?){1,4})/i;
/** As Codex writes it: "try again at 3:39 AM", with a date such as "Jan 3rd, 2027" before the time if it is not today. */
const CLOCK_TIME = /try again at (?:(\w{3} \d{1,2})(?:st|nd|rd|th)?,? (\d{4}) )?(\d{1,2}:\d\d) ?([AP]M)/i;
/** A time of day is given to the minute, so one that has only just passed is not tomorrow's. */
const JUST_PASSED_MS = 10 * 60_000;

/** In milliseconds since the epoch. A time of day is read only if it `isInLocalZone`. */
export function resetInProse(words: string, now: Date, isInLocalZone: boolean): number | undefined {
  const [, duration] = DURATION.exec(words) ?? [];
  if (duration) {
    const parts = [...duration.toLowerCase().matchAll(/([\d.]+) ?(?!ms)([smhd])/g)];
    return parts.reduce((time, [, amount, unit = '']) => time + Number(amount) * (MS_IN[unit] ?? 0), now.getTime());
  }
  const [, day, year, time, half] = (isInLocalZone && CLOCK_TIME.exec(words)) || [];
  const at = Date.parse(`${day ? `${day} ${year}` : now.toDateString()} ${time} ${half}`);
  if (!time || Number.isNaN(at)) return undefined;
  return day || at > now.getTime() - JUST_PASSED_MS ? at : new Date(at).setDate(now.getDate() + 1);
}
