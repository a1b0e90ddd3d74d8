import { useEffect, useEffectEvent, useState } from 'react';
import { messageOf } from '../../core/errors';

export interface Answer<T> {
  /** While a new question waits, this is still the answer to the last. */
  value?: T;
  failure?: string;
  waiting: boolean;
}

/** Asks again whenever `key` changes, and drops an answer that comes too late. A null key asks nothing. */
export function useAnswer<T>(key: string | null, question: () => Promise<T>): Answer<T> {
  const [answer, setAnswer] = useState<{ key?: string; value?: T; failure?: string }>({});
  const askNow = useEffectEvent(question);
  useEffect(() => {
    if (key === null) return undefined;
    let wanted = true;
    askNow().then(
      (value) => wanted && setAnswer({ key, value }),
      (error: unknown) => wanted && setAnswer({ key, failure: messageOf(error) }),
    );
    return () => void (wanted = false);
  }, [key]);
  return { value: answer.value, failure: answer.failure, waiting: key !== null && key !== answer.key };
}
