import { CircleAlert, CircleCheck, Info, TriangleAlert } from 'lucide-react';
import type { ReactNode } from 'react';
import { visible } from './text';

export type Tone = 'good' | 'bad' | 'warn' | 'info';

const TONE_ICONS = { good: CircleCheck, bad: CircleAlert, warn: TriangleAlert, info: Info };

/** Plain text in which `backticks` mark code. Nothing else is markup. */
export function Prose({ text }: { text: string }) {
  return visible(text)
    .split(/`([^`]+)`/)
    .map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
}

export function Notice({ tone, text, children }: { tone: Tone; text: string; children?: ReactNode }) {
  const Icon = TONE_ICONS[tone];
  return (
    <div className={`notice ${tone}`} role={tone === 'bad' ? 'alert' : undefined}>
      <Icon />
      <p>
        <Prose text={text} />
      </p>
      {children}
    </div>
  );
}

export function Badge({ tone, children }: { tone: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

/** Fills a pane that is empty, waiting or failed, and says what to do next. */
export function Placeholder(props: { icon: ReactNode; title: string; text?: string; children?: ReactNode }) {
  return (
    <div className="placeholder" role="status">
      {props.icon}
      <strong>{props.title}</strong>
      {props.text && (
        <p>
          <Prose text={props.text} />
        </p>
      )}
      {props.children && <div className="row">{props.children}</div>}
    </div>
  );
}
