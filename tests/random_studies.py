"""Random studies, as numbered definitions that use one another, and random edits to them."""

from dataclasses import dataclass, replace

from hypothesis import strategies as st

# The ways to make `NAME()` give the value of the expression BODY.
FORMS = [
    "def NAME():\n    return BODY",
    "_, NAME = lambda: 0, lambda: BODY",
    "NAME_value = BODY\ndef NAME():\n    return NAME_value",
    "def NAME(value=BODY):\n    return value",
    "NAME = constant(BODY)",
    "NAME = functools.partial(sum, [BODY])",
    "@functools.cache\ndef NAME():\n    return BODY",
    "class NAME_class:\n    def get(self):\n        return BODY\nNAME = NAME_class().get",
    "NAME = Holder(BODY)",
    "NAME_table = {}\nNAME_table['k'] = np.array([BODY])\nNAME = lambda: int(NAME_table['k'][0])",
]
HEADER = """\
import dataclasses, functools
import numpy as np
def constant(value):
    return lambda: value
@dataclasses.dataclass
class Holder:
    value: int
    def __call__(self):
        return self.value
"""
IN_HELPER = 2  # The first definitions are in a module of their own.


@dataclass(frozen=True)
class Definition:
    form: str
    number: int
    uses: tuple[int, ...]


@dataclass(frozen=True)
class RandomStudy:
    definitions: tuple[Definition, ...]
    parts: dict[str, int]  # The definition that `generate` and each method uses.
    repeats: int = 2
    comment: str = ""

    def reached(self, method):
        found, waiting = {}, [self.parts["generate"], self.parts[method]]
        while waiting:
            index = waiting.pop()
            found[index] = self.definitions[index]
            waiting += found[index].uses
        return self.parts["generate"], self.parts[method], found

    @property
    def methods(self):
        return [name for name in self.parts if name != "generate"]

    def write(self, folder):
        helper, main = [HEADER], [HEADER, "import helper", "from itcq import Study, compare", self.comment]
        for index, definition in enumerate(self.definitions):
            body = " + ".join([str(definition.number), *(call(used, index) for used in definition.uses)])
            text = definition.form.replace("NAME", f"d{index}").replace("BODY", body)
            (helper if index < IN_HELPER else main).append(text)
        main.append(f"def generate(cell, rng):\n    return rng.random() + {call(self.parts['generate'])}")
        for name in self.methods:
            main.append(f"def {name}(data, cell, rng):\n    return {{'x': data * {call(self.parts[name])}}}")
        run = f"compare(generate, {{{', '.join(f'{name!r}: {name}' for name in self.methods)}}})"
        main.append(f"study = Study('toy', [{{}}], {self.repeats}, 1, {run})")
        (folder / "helper.py").write_text("\n".join(helper))
        (folder / "toy.py").write_text("\n".join(main))
        return folder / "toy.py"


def call(index, caller=IN_HELPER):
    return f"helper.d{index}()" if index < IN_HELPER <= caller else f"d{index}()"


def definitions(index):
    uses = st.lists(st.integers(0, index - 1), max_size=2).map(tuple) if index else st.just(())
    return st.builds(Definition, st.sampled_from(FORMS), st.integers(1, 9), uses)


@st.composite
def edited_studies(draw, size=7):
    """A study, and the same after a few edits."""
    index = st.integers(0, size - 1)
    parts = {"generate": draw(st.integers(0, IN_HELPER)), "a": draw(index), "b": draw(index)}
    before = after = RandomStudy(tuple(draw(definitions(number)) for number in range(size)), parts)
    edits = st.sampled_from(["number", "definition", "part", "repeats", "comment"])
    for edit in draw(st.lists(edits, min_size=1, max_size=2)):
        changed, place = list(after.definitions), draw(index)
        if edit == "number":
            changed[place] = replace(changed[place], number=changed[place].number + 1)
        elif edit == "definition":
            changed[place] = draw(definitions(place))
        elif edit == "part":
            after = replace(after, parts=after.parts | {draw(st.sampled_from([*parts, "c"])): place})
        elif edit == "repeats":
            after = replace(after, repeats=3)
        else:
            after = replace(after, comment="# A comment\n")
        after = replace(after, definitions=tuple(changed))
    return before, after
