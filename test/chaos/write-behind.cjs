// Breaks write-ahead, to show that the harness notices: the rollout says that a record is durable 300 ms before it is written.
const fs = require('node:fs');
const { syncBuiltinESMExports } = require('node:module');

const { appendFileSync } = fs;
const { open } = fs.promises;
let rollout;
let unwritten = '';

function flush() {
  if (unwritten) appendFileSync(rollout, unwritten);
  unwritten = '';
}

fs.appendFileSync = (file, text, ...rest) => {
  if (file !== rollout) return appendFileSync(file, text, ...rest);
  if (!unwritten) setTimeout(flush, 300);
  unwritten += text;
};
fs.promises.open = async (path, flags, ...rest) => {
  const file = await open(path, flags, ...rest);
  if (!String(path).endsWith('rollout.jsonl')) return file;
  rollout = file.fd;
  for (const name of ['read', 'close']) {
    const real = file[name].bind(file);
    file[name] = (...args) => (flush(), real(...args));
  }
  return file;
};
syncBuiltinESMExports();
