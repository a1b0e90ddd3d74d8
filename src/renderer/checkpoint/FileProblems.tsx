import { ChevronRight, Wrench } from 'lucide-react';
import { Button } from '../parts/controls';
import { Prose } from '../parts/messages';
import { visible } from '../parts/text';
import { DiagnosisBody } from '../problem/DiagnosisBody';
import { useOpenFile } from './open-file';

/** Why this file may not load, one line each, so that the contents keep their room. */
export function FileProblems() {
  const { summary, repair } = useOpenFile();
  if (summary.diagnoses.length === 0) return null;
  return (
    <section className="file-problems" aria-label="Problems of this file">
      {summary.diagnoses.map((diagnosis, index) => (
        <div key={index} className="file-problem">
          <details className="fold" open={index === 0 && !summary.complete}>
            <summary>
              <ChevronRight className="warn" />
              <strong>
                <Prose text={diagnosis.title} />
              </strong>
              <span className="muted clip">
                <Prose text={diagnosis.explanation} />
              </span>
            </summary>
            <div className="fold-body diagnosis">
              <DiagnosisBody diagnosis={diagnosis} />
            </div>
          </details>
          {diagnosis.fixes.map((fix) => (
            <Button
              key={fix.id}
              icon={Wrench}
              title={visible(fix.title)}
              aria-label={`Repair: ${visible(fix.title)}`}
              onClick={() => repair(fix)}
            >
              Repair…
            </Button>
          ))}
        </div>
      ))}
    </section>
  );
}
