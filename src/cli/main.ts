#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { messageOf, UsageError } from '../core/errors';
import { printable } from './terminal';

// Each action imports its command on demand, so that a command starts with only the code it needs.
const program = new Command('picklemend')
  .description("Finds why a model won't save or a checkpoint won't load, and mends it.")
  .exitOverride();

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    if (process.argv.includes('--json')) console.log(JSON.stringify({ error: messageOf(error) }));
    console.error(`picklemend: ${printable(messageOf(error))}`);
    process.exitCode = error instanceof UsageError ? 2 : 1;
  }
}
