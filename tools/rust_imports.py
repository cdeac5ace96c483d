"""Lists what each module of a Rust crate names, without its test code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

# A path such as ("crate", "values", "error"), or ("gst", "Buffer") in another crate.
Name = tuple[str, ...]

TOKEN = re.compile(
    r"""
      (?P<skip> \s+ | //[^\n]* | /\*.*?\*/ )
    | [bc]?r(?P<fence>\#*)".*?"(?P=fence)
    | [bc]?"(?:\\.|[^"\\])*"
    | b?'(?:\\.[^']*|[^'\\])'
    | \w+ | :: | .
    """,
    re.VERBOSE | re.DOTALL,
)
TEST_ATTRIBUTE = ["#", "[", "cfg", "(", "test", ")", "]"]
ITEM_KEYWORDS = {"fn", "impl", "struct", "enum", "trait", "type", "const", "static", "let"}
OPENING = {"(", "[", "{"}
CLOSING = {")", "]", "}"}


@dataclass(frozen=True)
class Mention:
    """A path as it is written, and where."""

    name: Name
    place: str


@dataclass
class Module:
    mentions: list[Mention] = field(default_factory=list)
    # What each `use` calls the path that it imports.
    aliases: dict[str, Name] = field(default_factory=dict)


class Tokens:
    """A file's tokens, read from first to last."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.words: list[str] = []
        self.lines: list[int] = []
        self.at = 0
        line = 1
        for match in TOKEN.finditer(file.read_text(encoding="utf-8")):
            if not match["skip"]:
                self.words.append(match[0])
                self.lines.append(line)
            line += match[0].count("\n")

    def peek(self, ahead: int = 0) -> str:
        index = self.at + ahead
        return self.words[index] if index < len(self.words) else ""

    def take(self) -> str:
        self.at += 1
        return self.peek(-1)

    def accept(self, *words: str) -> bool:
        if tuple(self.words[self.at : self.at + len(words)]) != words:
            return False
        self.at += len(words)
        return True

    def place(self) -> str:
        return f"{self.file}:{self.lines[self.at]}"

    def skip_item(self) -> None:
        """Passes what an attribute stands on: an item, a statement, a field or an arm."""
        depth = 0
        ends = {";", ",", "}"}
        while self.peek() and not (depth == 0 and self.peek() in CLOSING):
            word = self.take()
            depth += (word in OPENING) - (word in CLOSING)
            if word in ITEM_KEYWORDS:
                ends.discard(",")
            if depth == 0 and word in ends:
                return

    def take_path(self) -> Name:
        name = [self.take()]
        while self.peek() == "::" and self.peek(1).isidentifier():
            self.take()
            name.append(self.take())
        return tuple(name)

    def take_use_tree(self, prefix: Name) -> Iterator[tuple[Name, str]]:
        """Each path of a `use`, with the name that it gets."""
        self.accept("::")
        if self.accept("{"):
            while self.peek() and not self.accept("}"):
                yield from self.take_use_tree(prefix)
                self.accept(",")
            return
        name = prefix + self.take_path()
        if self.peek() == "::":
            yield from self.take_use_tree(name)
            return
        if name[-1] == "self":
            name = name[:-1]
        yield name, self.take() if self.accept("as") else name[-1]


class Crate:
    def __init__(self, root: Path) -> None:
        self.modules: dict[Name, Module] = {}
        self._read(Tokens(root), ("crate",), root.parent)

    def _read(self, tokens: Tokens, name: Name, folder: Path) -> None:
        """Reads one module's body. The files of its own modules lie in `folder`."""
        module = self.modules[name] = Module()
        depth = 0
        while tokens.peek() and depth >= 0:
            place = tokens.place()
            if tokens.accept(*TEST_ATTRIBUTE):
                tokens.skip_item()
            elif tokens.accept("pub", "(", "in"):
                tokens.take_path()
            elif tokens.accept("mod"):
                self._read_child(tokens, name, folder)
            elif tokens.peek(1) != "<" and tokens.accept("use"):
                for path, alias in tokens.take_use_tree(()):
                    module.mentions.append(Mention(path, place))
                    module.aliases[alias] = path
            elif tokens.peek().isidentifier() and tokens.peek(1) == "::":
                module.mentions.append(Mention(tokens.take_path(), place))
            else:
                word = tokens.take()
                depth += (word == "{") - (word == "}")

    def _read_child(self, tokens: Tokens, parent: Name, folder: Path) -> None:
        child = tokens.take()
        if not tokens.accept("{"):
            file = folder / f"{child}.rs"
            tokens = Tokens(file if file.exists() else folder / child / "mod.rs")
        self._read(tokens, (*parent, child), folder / child)

    def routes(self, module: Name, name: Name) -> Iterator[Name]:
        """The full path of what `module` calls `name`, then each that a re-export leads to."""
        followed: set[tuple[Name, str]] = set()
        scope, rest = self._descend(module, name)
        while True:
            alias = self.modules[scope].aliases.get(rest[0]) if rest else None
            if alias is None or (scope, rest[0]) in followed:
                is_other_crate = rest == name
                yield rest if is_other_crate else scope + rest
                return
            if scope != module:
                yield scope + rest
            followed.add((scope, rest[0]))
            name = alias + rest[1:]
            scope, rest = self._descend(scope, name)

    def _descend(self, scope: Name, name: Name) -> tuple[Name, Name]:
        """The innermost module on a path, and the rest of the path."""
        for index, part in enumerate(name):
            if part == "crate":
                scope = ("crate",)
            elif part == "super":
                scope = scope[:-1]
            elif (*scope, part) in self.modules:
                scope = (*scope, part)
            elif part != "self":
                return scope, name[index:]
        return scope, ()
