"""A digest of everything that can be reached from some values, in a graph that may have cycles."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from itcq import limits

# patsy's formulas and pandas' queries look up the names in a string among their caller's variables.
FORMULA = re.compile(r"~|@\w|\A(query|eval|evaluate)\Z")


class Node(NamedTuple):
    """One value: what it is in itself, the values that it leads to, and the names and strings in it."""

    label: str
    children: Sequence[object] = ()
    texts: Collection[str] = ()
    names: Collection[str] = ()
    immutable: bool = False  # Then it does not matter whether two variables hold one object or equal ones.


@dataclass(frozen=True)
class Walk:
    """What has been visited so far. A walk can be continued in several ways, each with its own digest."""

    describe: Callable[[object], Node]
    named_in: Callable[[set[str]], Iterable[object]]  # The variables that a formula's words might mean.
    digest: str = ""
    texts: frozenset[str] = frozenset()
    names: frozenset[str] = frozenset()
    visited: dict[int, int] = field(default_factory=dict)  # Each value's place in the order of visits.

    def then(self, *roots: object) -> Self:
        walk = self._visit(roots)
        looked_up: set[str] = set()
        while any(map(FORMULA.search, walk.texts | walk.names)) and (
            words := words_in(walk.texts) - looked_up
        ):
            looked_up |= words
            walk = walk._visit(list(self.named_in(words)))
        return walk

    def reseeding(self, generators: Sequence[object]) -> Self:
        """From here on these count by their place in the list, which decides their seeds, not by state."""
        places = {id(generator): -place for place, generator in enumerate(generators, 1)}
        kinds = [type(getattr(generator, "bit_generator", generator)) for generator in generators]
        earlier = [self.visited.get(id(generator)) for generator in generators]
        return replace(self, visited=self.visited | places).then(kinds, earlier)

    @property
    def words(self) -> set[str]:
        """The names, the words of the strings, and the strings that could be a metric's whole name."""
        whole = {text for text in self.texts if 0 < len(text) <= limits.NAME_BYTES and text.isprintable()}
        return words_in(self.texts) | whole | self.names

    def _visit(self, roots: Sequence[object]) -> Self:
        if not roots:
            return self
        digest = hashlib.sha256(f"{self.digest} {len(roots)}".encode())
        visited, texts, names = self.visited.copy(), set(self.texts), set(self.names)
        waiting = list(reversed(roots))
        while waiting:
            value = waiting.pop()
            if id(value) in visited:
                digest.update(b"again %d;" % visited[id(value)])
                continue
            node = self.describe(value)
            if not node.immutable:
                visited[id(value)] = len(visited)
            label = node.label.encode(errors="backslashreplace")
            digest.update(b"%d %d %b" % (len(node.children), len(label), label))
            texts.update(node.texts)
            names.update(node.names)
            waiting += reversed(node.children)
        return replace(
            self, digest=digest.hexdigest(), visited=visited, texts=frozenset(texts), names=frozenset(names)
        )


def words_in(texts: Iterable[str]) -> set[str]:
    return set(re.findall(r"\w+", " ".join(texts)))
