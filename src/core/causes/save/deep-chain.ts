import { formatCount } from '../../checkpoint/summary';
import { Draft, Refusal } from '../../python/draft';
import { pythonString } from '../../python/syntax';
import { changesOf, type Remedy, type Verdict } from '../remedy';
import { resumptionNotice } from '../resumption';
import type { SaveCase } from './cause';
import { savedArgument } from './saved-argument';

/** Pickle goes one call deeper for each link of a chain, and its limit can't be raised on every Python. */
export function diagnoseDeepChain(found: SaveCase): Verdict[] {
  const { chain } = found.save;
  if (!chain) return [];
  const place = found.project.findDefinition(chain.site);
  const what = chain.class ? `A chain of \`${chain.class}\` objects` : 'Nested containers';
  let explanation = `${what} is ${formatCount(chain.depth)} levels deep. Pickle goes one call deeper for each level, and raising the recursion limit either has no effect or crashes the kernel.`;
  const fixes: Remedy[] = [];
  try {
    fixes.push(saveFlat(found));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    explanation += ` It can't be mended safely: ${error.message}. Keep the nodes in one list, and link them by position.`;
  }
  const origin = place && { label: place.unit.label, line: place.node.line };
  const title = 'The object is nested too deeply to be saved';
  return [
    {
      cause: 'recursion',
      subject: chain.class ?? undefined,
      title,
      explanation,
      findings: [{ path: chain.path, origin }],
      fixes,
    },
  ];
}

function saveFlat(found: SaveCase): Remedy {
  const chain = found.save.chain!;
  const argument = savedArgument(found);
  const start = chain.places?.[0]?.path;
  if (!argument || start === undefined || !/^[\w.[\]'"]+$/.test(argument.node.text))
    throw new Refusal('the saved value has no name in the failing statement');
  if (chain.links.length === 0) throw new Refusal('its nodes are not linked by plain attributes');
  if (found.save.culprits.length > 0) throw new Refusal('other parts of it must be mended first');
  if (chain.loops && start !== argument.node.text)
    throw new Refusal('its links run both ways, and other objects hold its nodes');

  const draft = new Draft(found.project);
  const { unit, node } = argument;
  const name = draft.freshName(unit, [chain.loops ? 'FlatGraph' : 'FarEndFirst']);
  const helper = chain.loops
    ? flatGraph(name, draft.freshName(unit, ['relink']))
    : farEndFirst(name, draft.import(argument, 'operator'));
  draft.define(
    argument,
    name,
    helper.replace(/^(?: {4})+/gm, (spaces) => unit.indentStep.repeat(spaces.length / 4)),
  );
  if (chain.loops) draft.noteAdded(unit, /^def (\w+)/.exec(helper)![1]!);
  const links = `[${chain.links.map(pythonString).join(', ')}]`;
  draft.replace(unit, node, `${name}(${[node.text, ...(chain.loops ? [] : [start]), links].join(', ')})`);
  const rewrites = draft.finish();
  return {
    id: 'flatten-chain',
    title: chain.loops ? 'Save the nodes as a flat list' : 'Save the chain from its far end',
    grade: 'safe',
    consequence: `The file loads as the same object. ${resumptionNotice(found.facts)}`,
    changes: changesOf(rewrites),
    actions: [{ do: 'define', target: unit.target, names: rewrites[0]!.added }],
    resume: 'statement',
    needsMain: [],
  };
}

function farEndFirst(name: string, operator: string): string {
  return `class ${name}:
    """Pickles as \`value\`. The nodes that \`start\` links to go first, so pickle never has to go deep."""

    def __init__(self, value, start, links):
        self.value, self.start, self.links = value, start, links

    def __reduce__(self):
        ordered, seen, pending = [], set(), [(self.start, False)]
        while pending:
            node, is_ready = pending.pop()
            if is_ready:
                ordered.append(node)
            elif node is not None and id(node) not in seen:
                seen.add(id(node))
                pending.append((node, True))
                pending += [(getattr(node, link, None), False) for link in self.links]
        return ${operator}.getitem, ([*ordered, self.value], -1)`;
}

function flatGraph(name: string, relink: string): string {
  return `def ${relink}(classes, fields, links):
    nodes = [cls.__new__(cls) for cls in classes]
    for node, own, linked in zip(nodes, fields, links):
        vars(node).update(own, **{link: nodes[position] for link, position in linked.items()})
    return nodes[0]

class ${name}:
    """Pickles as \`start\`. Links are stored as positions in a list, so pickle never has to go deep."""

    def __init__(self, start, links):
        self.start, self.links = start, links

    def __reduce__(self):
        nodes, positions, fields, links = [self.start], {id(self.start): 0}, [], []
        for node in nodes:
            own = dict(vars(node))
            linked = {link: own.pop(link) for link in self.links if hasattr(own.get(link), "__dict__")}
            for other in linked.values():
                if id(other) not in positions:
                    positions[id(other)] = len(nodes)
                    nodes.append(other)
            fields.append(own)
            links.append({link: positions[id(other)] for link, other in linked.items()})
        return ${relink}, ([type(node) for node in nodes], fields, links)`;
}
