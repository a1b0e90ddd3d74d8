import { useLayoutEffect, useState } from 'react';
import { MOST_ROWS_AT_ONCE } from '../../contract/checkpoint-calls';

export const ROW_HEIGHT = 26;
// Browsers cap an element's height (Firefox at 17 million pixels). A longer list scrolls faster than its bar.
const TALLEST = 8_000_000;
// Rows are fetched in steps of this many, with one step to spare on each side of the view.
const STEP = 12;

/** Which rows of a list of any length are in view. */
export function useRowWindow(scroller: HTMLElement | null, total: number) {
  const [{ scrollTop, viewport }, setView] = useState({ scrollTop: 0, viewport: 0 });

  useLayoutEffect(() => {
    if (!scroller) return undefined;
    const measure = () => setView({ scrollTop: scroller.scrollTop, viewport: scroller.clientHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(scroller);
    scroller.addEventListener('scroll', measure, { passive: true });
    return () => {
      observer.disconnect();
      scroller.removeEventListener('scroll', measure);
    };
  }, [scroller]);

  const fullHeight = total * ROW_HEIGHT;
  const height = Math.min(fullHeight, TALLEST);
  const speed = fullHeight > TALLEST ? (fullHeight - viewport) / (height - viewport) : 1;
  const offset = scrollTop * speed;
  const first = Math.floor(offset / ROW_HEIGHT);
  const count = Math.ceil(viewport / ROW_HEIGHT) + 1;
  const page = Math.max(1, count - 2);
  const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity };

  return {
    height,
    /** The rows to have at hand. */
    wanted: {
      start: Math.max(0, (Math.floor(first / STEP) - 1) * STEP),
      count: Math.min(count + 3 * STEP, MOST_ROWS_AT_ONCE),
    },
    /** By how many rows a key moves the selection. */
    stepOf: (key: string): number | undefined => steps[key as keyof typeof steps],
    centre: (index: number) => scroller?.scrollTo({ top: (index * ROW_HEIGHT - viewport / 2) / speed }),
    topOf: (index: number) => index * ROW_HEIGHT - offset + scrollTop,
    reveal(index: number) {
      const top = index * ROW_HEIGHT;
      const lowest = top + ROW_HEIGHT - viewport;
      // Read now, as several keys may be handled between two renders.
      const present = (scroller?.scrollTop ?? 0) * speed;
      if (top < present) scroller?.scrollTo({ top: Math.floor(top / speed) });
      else if (lowest > present) scroller?.scrollTo({ top: Math.ceil(lowest / speed) });
    },
  };
}
