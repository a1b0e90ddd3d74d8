import { describe, expect, it } from 'vitest';
import { python, useKernels } from '../support/mending';

const failing = useKernels();

const MODEL = python`
  import pickle
  class Model:
      def __init__(self):
          self.rate, self.epochs = (lambda t: 1 / t), []
      def step(self):
          self.epochs.append(len(self.epochs))
  def load(path):
      with open(path, "rb") as f:
          return pickle.load(f)
  model = Model()
  # %%
`;
const withModel = (cell: string) => `${MODEL}\n${cell}`;

describe('a save inside a loop', () => {
  it.each([
    ['range', 'for epoch in range(3):'],
    ['enumerate', 'for epoch, name in enumerate(["a", "b", "c"]):'],
    ['list', 'for epoch in [0, 1, 2]:'],
    ['zip', 'for name, epoch in zip(sorted(["b", "a", "c"]), range(3)):'],
    ['while', 'while (epoch := len(model.epochs)) < 3:'],
  ])('goes on with the round that failed: %s', async (_, header) => {
    const run = await failing(
      withModel(python`
        ${header}
            model.step()
            with open(f"epoch{epoch}.pkl", "wb") as f:
                pickle.dump(model, f)
        finished = True`),
    );
    expect(run.fixes[0]!.consequence).not.toContain('starts over');
    await run.mend();
    await run.holds('assert finished and [len(load(f"epoch{n}.pkl").epochs) for n in range(3)] == [1, 2, 3]');
  });

  it('says beforehand that a loop over an iterator starts over', async () => {
    const run = await failing(
      withModel(python`
        for epoch in map(int, "01"):
            model.step()
            with open("last.pkl", "wb") as f:
                pickle.dump(model, f)`),
    );
    expect(run.fixes[0]!.consequence).toMatch(
      /`for epoch in map\(int, "01"\):` starts over; the cell had run for/,
    );
    await run.mend();
    await run.holds('assert len(load("last.pkl").epochs) == 3');
  });

  it('keeps the records that earlier rounds wrote to the same file', async () => {
    const run = await failing(
      withModel(python`
        records = ["first", ["x" * 200_000, model], "last"]
        with open("all.pkl", "wb") as f:
            for record in records:
                pickle.dump(record, f)`),
    );
    await run.mend();
    await run.holds(python`
      with open("all.pkl", "rb") as f:
          assert [len(pickle.load(f)) for _ in range(3)] == [5, 2, 4] and f.read() == b""`);
  });
});

describe('a save inside a call', () => {
  it("finishes a library's function without training again", async () => {
    const library = python`
      import functools, pickle
      def logged(function):
          @functools.wraps(function)
          def wrapper(*args):
              try:
                  return function(*args)
              finally:
                  pass
          return wrapper
      @logged
      def fit(model, path):
          model.step()
          with open(path, "wb") as f:
              pickle.dump(model, f)
          return len(model.epochs)`;
    const cell =
      'import sys; sys.path.insert(0, "site-packages")\nimport trainer\nscore = trainer.fit(model, "m.pkl") * 10';
    const run = await failing(withModel(cell), { 'site-packages/trainer.py': library });
    expect(run.fixes[0]!.consequence).not.toContain('starts over');
    const { proofs } = await run.mend();
    expect(proofs[0]!.path).toMatch(/m\.pkl$/);
    await run.holds('assert score == 10 and load("m.pkl").epochs == [0]');
  });

  it('resumes a method that uses super() and private names, in a nested call', async () => {
    const run = await failing(
      withModel(python`
        class Base:
            def done(self):
                return "base"
        class Trainer(Base):
            __path = "m.pkl"
            def save(self):
                with open(self.__path, "wb") as f:
                    pickle.dump(model, f)
                return super().done()
        def main():
            model.step()
            return Trainer().save() + "!"
        result = main()`),
    );
    await run.mend();
    await run.holds('assert result == "base!" and load("m.pkl").epochs == [0]');
  });

  it("gives a function the file that its caller's `with` opens again", async () => {
    const run = await failing(
      withModel(python`
        def train_and_save(file):
            model.step()
            pickle.dump(model, file)
        with open("m.pkl", "wb") as f:
            train_and_save(f)`),
    );
    await run.mend();
    await run.holds('assert load("m.pkl").epochs == [0]');
  });

  it('goes on in a function whose closure shares a variable that it keeps changing', async () => {
    const run = await failing(
      withModel(python`
        def train():
            rate = 8
            current = lambda: rate
            for epoch in range(3):
                rate /= 2
                model.step()
                with open("m.pkl", "wb") as f:
                    pickle.dump(current, f)
            return rate
        last = train()`),
    );
    await run.mend();
    await run.holds('assert last == load("m.pkl")() == 1 and len(model.epochs) == 3');
  });

  it('does not train again in a function that has nonlocal state, and ends with its save', async () => {
    const run = await failing(
      withModel(python`
        def train():
            best = 0
            def note(score):
                nonlocal best
                best = max(best, score)
            model.step()
            note(3)
            with open("m.pkl", "wb") as f:
                pickle.dump((best, model), f)
        train()`),
    );
    await run.mend();
    await run.holds('assert load("m.pkl")[0] == 3 and model.epochs == [0]');
  });

  it('says that dump(train(), f) trains again, since the value is gone', async () => {
    const run = await failing(
      withModel(python`
        def train():
            return {"scale": lambda x: 2 * x}
        with open("m.pkl", "wb") as f:
            pickle.dump(train(), f)`),
    );
    expect(run.causes).toEqual(['lambda']);
    expect(run.fixes[0]!.consequence).toContain('`pickle.dump(train(), f)` starts over');
    await run.mend();
    await run.holds('assert load("m.pkl")["scale"](2) == 4');
  });

  it('mends the model in a temporary dict that also holds the result of a call', async () => {
    const run = await failing(
      withModel('model.step()\ndata = pickle.dumps({"model": model, "score": abs(-1)})'),
    );
    expect(run.problem.diagnoses.map(({ findings }) => findings[0]!.path)).toEqual([['model', '.rate']]);
    await run.mend();
    await run.holds('assert pickle.loads(data)["model"].epochs == [0]');
  });

  it('never saves what a used-up iterator would give the second time', async () => {
    const rows = 'rows = iter([model])\n';
    const gone = await failing(withModel(`${rows}data = pickle.dumps(list(rows))`));
    expect([gone.causes, gone.fixes]).toEqual([['lambda'], []]);
    const kept = await failing(withModel(`${rows}data = pickle._dumps(list(rows))`));
    await kept.mend();
    await kept.holds('assert len(pickle.loads(data)) == 1');
  });

  it("takes a temporary from a Python saver's frame instead of making it again", async () => {
    const run = await failing(
      withModel(python`
        def train():
            model.step()
            return [model]
        with open("m.pkl", "wb") as f:
            pickle._dump(train(), f)`),
    );
    await run.mend();
    await run.holds('assert load("m.pkl")[0].epochs == [0]');
  });
});

describe('files', () => {
  it('leaves no partial bytes in a file opened to append', async () => {
    const run = await failing(
      withModel(python`
        with open("log.pkl", "wb") as f:
            pickle.dump("earlier", f)
        with open("log.pkl", "ab") as f:
            pickle.dump(["x" * 200_000, model], f)`),
    );
    await run.mend();
    await run.holds(python`
      with open("log.pkl", "rb") as f:
          assert pickle.load(f) == "earlier" and pickle.load(f)[1].rate(2) == 0.5 and f.read() == b""`);
  });

  it('writes a header again, and keeps a log that was open around the save', async () => {
    const run = await failing(
      withModel(python`
        with open("train.log", "w") as log:
            model.step()
            log.write("trained\n")
            with open("m.bin", "wb") as f:
                f.write(b"HEAD")
                pickle.dump(model, f)
            log.write("saved\n")`),
    );
    await run.mend();
    expect(await run.read('train.log')).toBe('trained\nsaved\n');
    await run.holds(
      'data = open("m.bin", "rb").read()\nassert data[:4] == b"HEAD" and pickle.loads(data[4:]).epochs == [0]',
    );
  });

  it('saves to a shelf that its `with` had closed', async () => {
    const run = await failing(
      withModel('import shelve\nwith shelve.open("db") as db:\n    db["model"] = model'),
    );
    await run.mend();
    await run.holds('with shelve.open("db") as db:\n    assert db["model"].rate(2) == 0.5');
  });

  it('tells when the failed save destroyed an older file', async () => {
    const save = 'with open("m.pkl", "wb") as f:\n    pickle.dump(model, f)';
    const older = await failing(withModel(save), { 'm.pkl': 'older' });
    expect((await older.mend()).notes.join()).toContain('destroyed an older file');
    const none = await failing(withModel(save));
    expect((await none.mend()).notes.join()).not.toContain('destroyed');
  });
});

describe('after the fix', () => {
  const SAVE = withModel('with open("m.pkl", "wb") as f:\n    pickle.dump(model, f)');

  it('undoes source and objects when an edited fix does not hold', async () => {
    const run = await failing(SAVE);
    const [change] = run.fixes[0]!.changes;
    const edited = {
      [change!.target]: change!.after.replace(/^def (\w+)\(t\):\n.*/m, '$1 = lambda t: 1 / t'),
    };
    const result = await run.watched.mend(run.problem.id, 'mend', { edited });
    expect(result).toMatchObject({ outcome: 'failed', message: expect.stringContaining('undone') });
    expect(await run.cells()).toEqual(run.written);
    await run.holds(
      'assert model.rate.__qualname__ == Model().rate.__qualname__ == "Model.__init__.<locals>.<lambda>"',
    );
  });

  it('refuses an edit that does not parse, before it writes anything', async () => {
    const run = await failing(SAVE);
    const steps = [];
    const result = await run.watched.mend(run.problem.id, 'mend', {
      edited: { 'cell:0': 'def (' },
      onStep: (step) => steps.push(step),
    });
    expect([result.outcome, steps, await run.cells()]).toEqual(['failed', [], run.written]);
    await run.mend();
  });

  it('undoes on request', async () => {
    const run = await failing(SAVE);
    await run.mend();
    await run.holds('pickle.dumps(Model())');
    await run.watched.undo();
    expect(await run.cells()).toEqual(run.written);
    await run.holds('assert model.rate.__name__ == "<lambda>"');
  });

  it('keeps no model alive, neither for Undo nor for an error that is not ours', async () => {
    const run = await failing(SAVE);
    await run.mend();
    await run.client.run('import gc, weakref\nalive = [weakref.ref(globals().pop("model"))]');
    await run.client.run('def crash(big):\n    alive.append(weakref.ref(big))\n    1 / 0\ncrash(Model())');
    await run.watched.currentProblem();
    for (let count = 0; count < 5; count++) await run.client.run('1 / 0');
    await run.holds('gc.collect()\nassert [each() for each in alive] == [None, None]');
    expect(await run.watched.undo()).toContain('stay mended');
    expect(await run.cells()).toEqual(run.written);
  });

  it('keeps an error that stands through many checks', async () => {
    const run = await failing(SAVE);
    for (let count = 0; count < 4; count++) await run.watched.check('model');
    await run.mend();
  });

  it("leaves the notebook whole when the user's file can't be written", async () => {
    const files = { 'parts.py': 'def make():\n    return lambda: 1' };
    const run = await failing(
      'import os, parts, pickle\nvalue = [parts.make(), lambda: 2]\npickle.dumps(value)',
      files,
    );
    await run.holds('def full(_):\n    raise OSError(28, "No space left on device")\nos.fsync = full');
    const result = await run.watched.mend(run.problem.id, 'mend');
    expect(result).toMatchObject({ outcome: 'failed', message: expect.stringContaining('No space left') });
    expect([await run.cells(), await run.read('parts.py')]).toEqual([run.written, `${files['parts.py']}\n`]);
    await run.holds('assert not [name for name in os.listdir() if name.endswith(".tmp")]');
  });

  it('offers a module, after which a fresh interpreter loads the file', async () => {
    const run = await failing(python`
      import math, pickle
      BASE = 2
      def make(scale):
          return lambda x: scale * math.log(x, BASE)
      table = {}
      class Note:
          pass
      table["f"], table["note"] = make(3), Note()
      with open("m.pkl", "wb") as f:
          pickle.dump(table, f)
      rounds = globals().get("rounds", 0) + 1`);
    const { proofs, followUp, notes } = await run.mend();
    expect(notes.join()).toContain('__main__');
    expect(await run.watched.tryLoad(proofs[0]!.path)).toMatchObject({
      loads: false,
      message: expect.stringContaining('It needs'),
    });
    const moved = await run.watched.mend(followUp!.id, 'move-to-module');
    expect(moved).toMatchObject({ outcome: 'fixed', created: ['definitions.py'] });
    expect(await run.watched.tryLoad(proofs[0]!.path)).toMatchObject({ loads: true });
    await run.fresh('import pickle; assert pickle.load(open("m.pkl", "rb"))["f"](8) == 9');
    await run.holds('assert rounds == 1');
    await run.replays('assert table["f"](8) == 9');
  });

  it('reports the next error in the same cell, and mends that too', async () => {
    const run = await failing(
      withModel('a = pickle.dumps(model)\nother = {"twice": lambda x: 2 * x}\nb = pickle.dumps(other)'),
    );
    const { next } = await run.watched.mend(run.problem.id, 'mend');
    expect(next!.diagnoses[0]!.findings[0]!.path.join('')).toBe("other['twice']");
    expect(await run.watched.mend(next!.id, 'mend')).toMatchObject({ outcome: 'fixed', next: undefined });
    await run.holds('assert pickle.loads(b)["twice"](2) == 4');
    await run.replays('assert pickle.loads(a).rate(2) == 0.5');
  });

  it('checks a variable before any error, with the same fix', async () => {
    const run = await failing(withModel('plain = [1]'));
    expect(await run.watched.variables()).toEqual([
      { name: 'model', type: 'Model' },
      { name: 'plain', type: 'list' },
    ]);
    expect((await run.watched.check('plain')).diagnoses).toEqual([]);
    const problem = await run.watched.check('model');
    expect(problem.diagnoses[0]!.findings).toEqual([
      { path: ['model', '.rate'], origin: { label: 'cell 1', line: 4 } },
    ]);
    expect(await run.watched.mend(problem.id, 'mend')).toMatchObject({ outcome: 'fixed' });
    await run.holds('pickle.dumps(model)');
  });

  it('resumes after a %time line', async () => {
    const run = await failing(
      withModel('model.step()\n%time data = pickle.dumps([model, lambda: 7])\nfinished = True'),
    );
    await run.mend();
    await run.holds('assert finished and pickle.loads(data)[1]() == 7 and model.epochs == [0]');
  });
});
