const fs = require('node:fs');
const { subscribe } = require('node:diagnostics_channel');

// Preloaded. It leaves in $HOME/appends how long each record of the rollout took to be written, and to be durable.
const delays = { written: [], durable: [] };
subscribe('myco:rollout', ({ stage, appendedAt }) => delays[stage].push(performance.now() - appendedAt));
process.on(
  'exit',
  () => delays.written.length > 0 && fs.writeFileSync(`${process.env.HOME}/appends`, JSON.stringify(delays)),
);
