const { writeFileSync } = require('node:fs');

// Preloaded with --expose-gc. On SIGUSR2 it leaves what is still in use after a collection in $HOME/memory.
process.on('SIGUSR2', () => {
  globalThis.gc();
  const { heapUsed, rss } = process.memoryUsage();
  writeFileSync(
    `${process.env.HOME}/memory`,
    `heap ${(heapUsed / 2 ** 20).toFixed(1)} MB, RSS ${Math.round(rss / 2 ** 20)} MB`,
  );
});
