// Loaded into every thread of myco. It makes a shard thread fail when a test asks, since no input makes one fail.
const { existsSync, readFileSync, rmSync } = require('node:fs');
const { isMainThread, MessagePort } = require('node:worker_threads');

const FAULTS = {
  exits: () => process.exit(9),
  throws() {
    throw new Error('sabotage');
  },
  blocks() {
    for (;;);
  },
  'runs out of memory'() {
    for (const hoard = []; ;) hoard.push(Array.from({ length: 100_000 }, () => ({})));
  },
};

if (!isMainThread) {
  // The shard fails once when the file $OUT/fault names one of FAULTS.
  const cue = `${process.env.OUT}/fault`;
  setInterval(() => {
    const fault = existsSync(cue) && FAULTS[readFileSync(cue, 'utf8')];
    if (!fault) return;
    rmSync(cue);
    fault();
  }, 10).unref();

  // The shard exits each time that an agent called "poison" is about to think, and just after a reply is recorded that says "FATAL".
  const addresses = new Map();
  const on = Reflect.get(MessagePort.prototype, 'on');
  MessagePort.prototype.on = function (event, listener) {
    if (event === 'message')
      on.call(this, event, (message) => {
        for (const frame of Array.isArray(message) ? message : [])
          if (frame?.method === 'run') addresses.set(frame.params.key, frame.params.spec.address);
      });
    return on.call(this, event, listener);
  };
  const post = Reflect.get(MessagePort.prototype, 'postMessage');
  MessagePort.prototype.postMessage = function (message, ...rest) {
    const calls = Array.isArray(message) ? message.map((frame) => frame?.params) : [];
    const entries = calls.map((call) => call?.params);
    if (calls.some((call) => addresses.get(call?.key) === '/poison' && call.params === 'think')) FAULTS.exits();
    post.call(this, message, ...rest);
    if (entries.some((entry) => entry?.type === 'reply' && JSON.stringify(entry).includes('FATAL'))) FAULTS.exits();
  };
}
