// Breaks write-ahead, to show that the harness notices: the rollout says that a record is durable 300 ms before it is written.
const fs = require('node:fs');
const { syncBuiltinESMExports } = require('node:module');

const { open } = fs.promises;
fs.promises.open = async (path, flags, ...rest) => {
  const file = await open(path, flags, ...rest);
  if (!String(path).endsWith('rollout.jsonl')) return file;
  let unwritten = '';
  const flush = () => {
    if (unwritten) fs.writeSync(file.fd, unwritten);
    unwritten = '';
  };
  file.appendFile = async (text) => {
    if (!unwritten) setTimeout(flush, 300);
    unwritten += text;
  };
  for (const name of ['read', 'close']) {
    const real = file[name].bind(file);
    file[name] = (...args) => (flush(), real(...args));
  }
  return file;
};
syncBuiltinESMExports();
