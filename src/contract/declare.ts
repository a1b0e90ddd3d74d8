import { z } from './zod';

/** Declares a call by its arguments, which are checked on arrival, and the type of its answer. */
export function takes<Args extends z.ZodRawShape>(args: Args) {
  return {
    gives: <Result = void>() => ({ args: z.object(args) }) as { args: z.ZodObject<Args>; result: Result },
  };
}

export const id = z.string().min(1);
export const path = z
  .string()
  .min(1)
  .refine((text) => !text.includes('\0'));
export const count = z.number().int().min(0);
