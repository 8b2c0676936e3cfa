/* Reads from an agent's words when its allowance is renewed. */
import { orElse } from '../../core/errors.ts';

const DAY_MS = 86_400_000;
const MS_IN: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: DAY_MS };
const DURATION = /(?:try again|retry|resets?) (?:in|after) ((?:\d+(?:\.\d+)? ?[a-z]+,? ?){1,4})/i;
/** As Codex writes it: "try again at 3:39 AM", with a date such as "Jan 3rd, 2027" before the time if it is not today. */
const CLOCK_TIME = /try again at (?:(\w{3} \d{1,2})(?:st|nd|rd|th)?,? (\d{4}) )?(\d{1,2}:\d\d) ?([AP]M)/i;
/** As Claude Code writes it: "resets 3:39am (Europe/Paris)", or "resets Jan 3, 4pm (UTC)", perhaps with a year or an "at". */
const ZONED_TIME = /resets (?:(\w{3} \d{1,2}),? (?:\d{4},? )?(?:at )?)?(\d{1,2})(:\d\d)? ?([AP]M) \(([\w/+-]+)\)/i;
/** A time of day is given to the minute, so one that has only just passed is not tomorrow's. */
const JUST_PASSED_MS = 10 * 60_000;

/** In milliseconds since the epoch. A time of day that names no zone is read only if it `isInLocalZone`. */
export function resetInProse(words: string, now: Date, isInLocalZone: boolean): number | undefined {
  const [, duration] = DURATION.exec(words) ?? [];
  if (duration) {
    const parts = [...duration.toLowerCase().matchAll(/([\d.]+) ?(?!ms)([smhd])/g)];
    return parts.reduce((time, [, amount, unit = '']) => time + Number(amount) * (MS_IN[unit] ?? 0), now.getTime());
  }
  const zoned = ZONED_TIME.exec(words);
  if (zoned) return nextTimeInZone(zoned, now.getTime());
  const [, day, year, time, half] = (isInLocalZone && CLOCK_TIME.exec(words)) || [];
  const at = Date.parse(`${day ? `${day} ${year}` : now.toDateString()} ${time} ${half}`);
  if (!time || Number.isNaN(at)) return undefined;
  return day || at > now.getTime() - JUST_PASSED_MS ? at : new Date(at).setDate(now.getDate() + 1);
}

/** Undefined if the zone or the date is unknown. */
function nextTimeInZone(
  [, day, hour, minutes = ':00', half, timeZone]: RegExpExecArray,
  now: number,
): number | undefined {
  // What the zone's clocks show is held as if it were a time in UTC. Swedish dates are written in the order of ISO 8601.
  const clockAt = (time: number): number =>
    orElse(
      Number.NaN,
      () => Date.parse(`${new Date(time).toLocaleString('sv-SE', { timeZone })}Z`),
      (error) => error instanceof RangeError,
    );
  const clock = clockAt(now);
  const thisYear = new Date(clock).getUTCFullYear();
  const dates = day
    ? [thisYear, thisYear + 1].map((year) => `${day} ${year}`)
    : [clock, clock + DAY_MS].map((time) => new Date(time).toUTCString().slice(0, 'Thu, 01 Jan 1970'.length));
  const shown = dates
    .map((date) => Date.parse(`${date} ${hour}${minutes} ${half} UTC`))
    .find((time) => time > clock - JUST_PASSED_MS);
  if (shown === undefined) return undefined;
  // The clocks may go forward or back before then.
  const guess = now + (shown - clock);
  return guess + (shown - clockAt(guess));
}
