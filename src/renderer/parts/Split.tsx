import type { ReactNode } from 'react';
import { Group, Panel, Separator, useDefaultLayout, type PanelProps } from 'react-resizable-panels';

interface SplitProps {
  /** Under which the sizes are remembered. */
  name: string;
  label: string;
  left: PanelProps;
  right: PanelProps;
  children: [ReactNode, ReactNode];
}

/** Two panes side by side, resized by pointer or by the arrow keys. */
export function Split({ name, label, left, right, children }: SplitProps) {
  const { defaultLayout, onLayoutChanged } = useDefaultLayout({
    id: name,
    onlySaveAfterUserInteractions: true,
  });
  return (
    <Group className="split" defaultLayout={defaultLayout} onLayoutChanged={onLayoutChanged}>
      <Panel {...left}>{children[0]}</Panel>
      <Separator className="sash" aria-label={label} />
      <Panel {...right}>{children[1]}</Panel>
    </Group>
  );
}
