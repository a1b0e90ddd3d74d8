import { CircleAlert } from 'lucide-react';
import { Component, type ReactNode } from 'react';
import { messageOf } from '../../core/errors';
import { Button } from './controls';
import { Placeholder } from './messages';

/** Keeps a view that fails to draw from taking the window with it. */
export class Boundary extends Component<{ children: ReactNode }, { failure?: string }> {
  override state: { failure?: string } = {};

  static getDerivedStateFromError(error: unknown) {
    return { failure: messageOf(error) };
  }

  override render() {
    if (this.state.failure === undefined) return this.props.children;
    return (
      <Placeholder
        icon={<CircleAlert className="bad" />}
        title="This can't be shown"
        text={this.state.failure}
      >
        <Button onClick={() => location.reload()}>Reload the page</Button>
      </Placeholder>
    );
  }
}
