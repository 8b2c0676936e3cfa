/** Prints a row of the results' table. It is met if `value` is no more than `most`. */
export function atMost(what: string, value: number, most: number, detail: string): void {
  row(what, value, `at most ${most}`, value <= most, detail);
}

export function atLeast(what: string, value: number, least: number, detail: string): void {
  row(what, value, `at least ${least}`, value >= least, detail);
}

export function untargeted(what: string, value: number, detail: string): void {
  row(what, value, '', true, detail);
}

export function round(value: number): number {
  return Number(value.toPrecision(value >= 1000 ? 4 : 3));
}

export function printHeading(): void {
  console.log('| Work | Result | Target | Measured |\n|---|---|---|---|');
}

function row(what: string, value: number, target: string, isMet: boolean, detail: string): void {
  console.log(`| ${what} | ${round(value)} | ${target}${isMet ? '' : ': **missed**'} | ${detail} |`);
}
