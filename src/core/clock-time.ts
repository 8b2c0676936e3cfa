const LONGEST_IN_SECONDS_MS = 120_000;

/** A moment on the user's own clock: "23:05", with its day if that is not today, as in "Dec 30 06:00". */
export function clockTime(time: number, now = Date.now()): string {
  const date = new Date(time);
  const clock = date.toTimeString().slice(0, 5);
  const day = date.toDateString();
  return day === new Date(now).toDateString() ? clock : `${day.slice(4, 10)} ${clock}`;
}

/** A wait as the user reads it: in seconds if it is short, and otherwise by when it ends. */
export function lengthOfWait(ms: number, now = Date.now()): string {
  return ms <= LONGEST_IN_SECONDS_MS ? `${Math.ceil(ms / 1000)} s` : `until ${clockTime(now + ms, now)}`;
}
