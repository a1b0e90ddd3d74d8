// Loaded before a Node process. The bytes that it read through `fs.promises.open` go last on stderr.
const { promises, writeSync } = require('node:fs');

const { open } = promises;
let total = 0;

promises.open = async (...args) => {
  const file = await open(...args);
  const read = file.read.bind(file);
  file.read = async (...range) => {
    const result = await read(...range);
    total += result.bytesRead;
    return result;
  };
  return file;
};
require('node:module').syncBuiltinESMExports();
process.on('exit', () => writeSync(2, `\n${total}\n`));
