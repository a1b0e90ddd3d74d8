import gc
import weakref

import pytest


@pytest.fixture
def printed(notebook, capsys):
    """Runs cells with the extension loaded, and gives what it printed under the last."""
    notebook.run("%load_ext picklemend")

    def run(*cells):
        notebook.run(*cells)
        out, err = capsys.readouterr()
        return out[out.index("Picklemend:") :] if "Picklemend:" in out else err

    return run


def test_prints_every_culprit_with_its_line(printed):
    text = printed(
        "\n\ndef make():\n    class Rows: pass\n    return Rows()\nrows = make()",
        "%%time\nfirst = lambda x: x\nmodel = {'f': lambda x: x, 'lock': threading.Lock(), 'c': lambda: 1}",
        "pickle.dumps(model)",
    )
    assert text.splitlines() == [
        "Picklemend: what stops model from being saved",
        "  model['f']",
        "    a lambda, written in In[4], line 3",
        "  model['lock']",
        "    _thread.lock",
        "  model['c']",
        "    a lambda, written in In[4], line 3",
    ]


def test_counts_the_blank_lines_that_ipython_drops(printed):
    cell = "\n\ndef make():\n    def step(): pass\n    return step\nmodel = [make()]"
    assert "the local function make.<locals>.step, written in In[3], line 4" in printed(
        cell, "%picklemend model"
    )


def test_names_the_line_in_a_file(printed, tmp_path, monkeypatch):
    (tmp_path / "own_features.py").write_text("import os\n\nSTEPS = [lambda x: x]\n")
    monkeypatch.syspath_prepend(str(tmp_path))
    assert "own_features.py, line 3" in printed("import own_features", "%picklemend own_features.STEPS")


def test_checks_an_object_that_can_be_saved(printed):
    assert printed("model = {'a': 1}", "%picklemend model") == (
        "Picklemend: nothing stops model from being saved.\n"
    )


def test_tells_of_a_deep_chain(printed):
    cell = (
        "class Node: pass\nhead = None\nfor _ in range(30000):\n    new = Node(); new.next = head; head = new"
    )
    assert "steps deep, through Node" in printed(cell, "%picklemend head")


@pytest.mark.parametrize(("line", "says"), [("", "Name the object"), ("nobody", "NameError")])
def test_explains_a_wrong_call(printed, line, says):
    assert says in printed(f"%picklemend {line}")


def test_is_silent_under_other_errors_and_once_unloaded(printed):
    assert printed("1 / 0") == ""
    assert printed("%unload_ext picklemend", "pickle.dumps([lambda: 1])") == ""


def test_prints_once_after_a_reload(printed):
    assert printed("%reload_ext picklemend", "f = [lambda: 1]", "pickle.dumps(f)").count("Picklemend:") == 1


def test_keeps_nothing_alive(printed, notebook):
    printed("class Net: pass\nmodel = Net()\nmodel.f = lambda: 1", "%picklemend model")
    model = weakref.ref(notebook["model"])
    notebook.run("del model")
    gc.collect()
    assert model() is None
