import { useLayoutEffect, useState } from 'react';

export const ROW_HEIGHT = 26;
// Browsers cap an element's height (Firefox at 17 million pixels). A longer list scrolls faster than its bar.
const TALLEST = 8_000_000;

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

  return {
    height,
    first: Math.floor(offset / ROW_HEIGHT),
    count: Math.ceil(viewport / ROW_HEIGHT) + 1,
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
