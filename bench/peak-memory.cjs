// Loaded before a timed Node process. Its peak memory in bytes goes last on stderr.
if (require('node:worker_threads').isMainThread) {
  process.on('exit', () => require('node:fs').writeSync(2, `\n${process.resourceUsage().maxRSS * 1024}\n`));
}
