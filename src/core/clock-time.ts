/** A moment on the user's own clock: "23:05", with its day if that is not today, as in "Dec 30 06:00". */
export function clockTime(time: number, now = Date.now()): string {
  const date = new Date(time);
  const clock = date.toTimeString().slice(0, 5);
  const day = date.toDateString();
  return day === new Date(now).toDateString() ? clock : `${day.slice(4, 10)} ${clock}`;
}
