import { Copy } from 'lucide-react';
import { formatBytes, formatCount } from '../../core/checkpoint/summary';
import type { RowDetails, TreeRow } from '../../core/checkpoint/tree/rows';
import { IconButton } from '../parts/controls';
import { Notice } from '../parts/messages';
import { visible } from '../parts/text';
import { useAnswer } from '../parts/use-answer';
import { copyText } from '../state/actions';
import { ask } from '../state/engine';
import { KindIcon } from './KindIcon';

/** The selected value in full. */
export function Details({ checkpointId, row }: { checkpointId: string; row: TreeRow | undefined }) {
  const { value, failure } = useAnswer(row?.id ?? null, async () => ({
    label: row!.label,
    ...(await ask('details', { checkpointId, rowId: row!.id })),
  }));
  return (
    <section className="details" aria-label="Selected value" tabIndex={0}>
      {failure && <Notice tone="bad" text={failure} />}
      {value && (
        <>
          <h2 className="row">
            <KindIcon kind={value.kind} />
            <span className="clip">{visible(value.label)}</span>
          </h2>
          <Copyable label="Python path" text={value.path} />
          <dl className="properties">
            {Object.entries(propertiesOf(value)).map(([name, text]) => (
              <div key={name}>
                <dt>{name}</dt>
                <dd>
                  {/* A long dotted name wraps at its dots. */}
                  {visible(text)
                    .split(/(?=\.)/)
                    .flatMap((part, index) => [<wbr key={index} />, part])}
                </dd>
              </div>
            ))}
          </dl>
          {!value.tensor && value.text && <Copyable label="Value" text={value.text} />}
          {value.clipped && <p className="muted">The value is longer; this is its start.</p>}
        </>
      )}
    </section>
  );
}

function propertiesOf({ type, tensor }: RowDetails): Record<string, string> {
  if (!tensor) return { Type: type };
  return {
    Type: type,
    Shape: `[${tensor.shape.join(', ')}]`,
    'Element type': tensor.dtype,
    'Saved on': tensor.device,
    Elements: formatCount(tensor.elements),
    Size: formatBytes(tensor.bytes),
  };
}

function Copyable({ label, text }: { label: string; text: string }) {
  return (
    <div className="frame">
      <div className="change-head">
        <span className="grow">{label}</span>
        <IconButton
          icon={Copy}
          label={`Copy the ${label}`}
          onClick={() => void copyText(text, `the ${label}`)}
        />
      </div>
      <pre className="code">{visible(text)}</pre>
    </div>
  );
}
