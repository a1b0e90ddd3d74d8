import { useLayoutEffect, useRef } from 'react';
import type { TensorSlice } from '../../core/checkpoint/tensors/slice';
import { useTheme } from '../state/theme';
import { figure } from './figures';

interface HeatMapProps {
  slice: TensorSlice;
  isSampled: boolean;
  /** For each axis, where the grid's values start and how far they reach, as shares of it. */
  marked: number[][];
  /** With a share for each axis. */
  onPick(shares: number[]): void;
}

/** One hue for negative values and one for positive, so that zero is always the neutral middle. */
export function HeatMap({ slice, isSampled, marked, onPick }: HeatMapProps) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const dark = useTheme((theme) => theme.dark);
  const [rows, columns] = slice.shape.length === 2 ? (slice.shape as [number, number]) : [1, slice.shape[0]!];
  const reach = slice.values.reduce<number>((most, value) => Math.max(most, Math.abs(value ?? 0)), 0);
  const lacksNumber = slice.values.includes(null);
  const isDrawn = slice.values.some((value) => value !== null);

  useLayoutEffect(() => {
    const context = canvas.current?.getContext('2d');
    if (!context) return;
    const [low, zero, high, none] = ['low', 'zero', 'high', 'none'].map((name) => colourOf(`--heat-${name}`));
    const image = context.createImageData(columns, rows);
    slice.values.forEach((value, at) => {
      const end = value === null ? none! : value < 0 ? low! : high!;
      const strength = value === null ? 1 : Math.abs(value) / (reach || 1);
      image.data.set([...zero!.map((part, hue) => part + (end[hue]! - part) * strength), 255], 4 * at);
    });
    context.putImageData(image, 0, 0);
  }, [slice, rows, columns, reach, dark]);

  if (!isDrawn) return null;
  const [down, across] = marked.length === 2 ? marked : [[0, 1], marked[0]];
  const [top, height, left, width] = [...down!, ...across!].map((share) => `${100 * share}%`);
  return (
    <figure>
      <div
        className="heat-map"
        style={{ height: Math.max(28, Math.min(rows * 20, 160)) }}
        onClick={({ clientX, clientY, currentTarget }) => {
          const box = currentTarget.getBoundingClientRect();
          const shares = [(clientY - box.top) / box.height, (clientX - box.left) / box.width];
          onPick(shares.slice(-marked.length));
        }}
      >
        <canvas ref={canvas} width={columns} height={rows} role="img" aria-label="Heat map of the slice" />
        {marked.some(([, share]) => share! < 1) && <span style={{ top, height, left, width }} />}
      </div>
      <figcaption className="scale">
        <span className="row">
          {figure(-reach)} <span className="heat-ramp" /> {figure(reach)}
        </span>
        {lacksNumber && (
          <span className="row">
            <span className="heat-none" /> NaN, Inf
          </span>
        )}
        {isSampled && (
          <span title="Evenly spaced values are drawn; narrow the slice to see each one">sampled</span>
        )}
      </figcaption>
    </figure>
  );
}

function colourOf(token: string): number[] {
  const hex = getComputedStyle(document.documentElement).getPropertyValue(token).trim().slice(1);
  // The build shortens #ffffff to #fff.
  const parts = hex.length === 3 ? [...hex].map((digit) => digit + digit) : hex.match(/../g)!;
  return parts.map((part) => parseInt(part, 16));
}
