"""Reading JSGF 1.0 grammars and word lists."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, NoReturn

from senone.errors import InputError
from senone.language.acceptor import WordAcceptor
from senone.language.grammar import Chain, Choice, Expansion, Reference, Repeat, any_of, compile_grammar, optional
from senone.text import normalise, read_lines

MAX_CHARACTERS = 20_000_000
MAX_NESTING = 100

_TOKEN = re.compile(
    r"""(?P<ignored>\s+|//[^\n]*|/\*.*?\*/)
      | (?P<tag>\{(?:\\.|[^\\}])*+\})
      | (?P<weight>/(?!\*)[^/\n]*/)
      | (?P<rule><[^<>\n]+>)
      | (?P<quoted>"(?:\\.|[^\\"])*+")
      | (?P<word>[^\s;=|*+<>()\[\]{}/"]+)
      | (?P<symbol>.)""",
    re.VERBOSE | re.DOTALL,
)
_UNCLOSED = {"{": "tag", "/": "comment or weight", "<": "rule name", '"': "quotation"}
_SPECIAL_RULES: dict[str, Expansion] = {"NULL": Chain(()), "VOID": any_of(())}


def read_grammar(path: Path) -> tuple[tuple[str, ...], WordAcceptor]:
    """The word table, with "<eps>" first, and the acceptor of a grammar.

    A file that is named `.jsgf` or `.gram`, or begins with `#JSGF`, is JSGF. Any other lists a word or a phrase on
    each line, and allows any sequence of them.
    """
    text = _read_text(path)
    if {".jsgf", ".gram"} & {*Path(str(path).lower()).suffixes[-2:]} or text.lstrip()[:5].upper() == "#JSGF":
        parser = _Parser(text, str(path))
        return compile_grammar(parser.parse(), parser.rules, str(path))
    phrases = {normalise(line) for line in text.split("\n") if not line.lstrip().startswith("#")} - {()}
    return compile_grammar(optional(Repeat(any_of(tuple(map(_chain, sorted(phrases)))))), {}, str(path))


def _read_text(path: Path) -> str:
    pieces, characters, previous = [], 0, 1
    for number, line in read_lines(path):
        pieces.append("\n" * (number - previous) + line)
        previous, characters = number, characters + len(pieces[-1])
        if characters > MAX_CHARACTERS:
            raise InputError(f"{path}:{number}: a grammar may have at most {MAX_CHARACTERS:,} characters")
    return "".join(pieces)


def _chain(parts: tuple[Expansion, ...]) -> Expansion:
    return parts[0] if len(parts) == 1 else Chain(parts)


class _Token(NamedTuple):
    kind: str  # A group of _TOKEN, the symbol itself, or "end"
    text: str
    line: int


class _Parser:
    def __init__(self, text: str, name: str) -> None:
        self.rules = dict(_SPECIAL_RULES)
        self._name = name
        self._grammar = ""
        self._references: list[Reference] = []
        # The header may lack its semicolon, or be missing. Its place is kept for the line numbers.
        self._tokens = self._tokenise(re.sub(r"(?i)\A(\s*)#JSGF[^;\n]*;?", r"\1", text))
        self._next = next(self._tokens)

    def parse(self) -> Expansion:
        """Fill `rules`, and return the choice among the public ones."""
        public = []
        while self._next.kind != "end":
            keyword = self._next.text.lower() if self._next.kind == "word" else ""
            if keyword == "import":
                self._fail("imports are not supported; copy the imported rules into this file")
            if keyword in ("grammar", "public"):
                self._take("word")
            if keyword == "grammar":
                self._grammar = self._take("word", "the grammar's name").text
            elif keyword == "public":
                public.append(self._definition())
            else:
                self._definition()
            self._take(";")
        for rule, line in self._references:
            if rule not in self.rules:
                self._fail(f"the rule <{rule}> is not defined", line)
        if not public:
            raise InputError(f"{self._name}: no rule is public; write 'public' before the rules that may be said")
        return any_of(tuple(public))

    def _definition(self) -> Reference:
        token = self._take("rule", "a rule such as '<name> = words;'")
        rule = token.text[1:-1].strip()
        if rule in self.rules:
            self._fail(f"the rule <{rule}> is already defined", token.line)
        self._take("=")
        self.rules[rule] = self._alternatives(0)
        if self._next.kind == "=":
            self._fail(f"a new rule begins here, but <{rule}> has not ended with ';'")
        return Reference(rule, token.line)

    def _alternatives(self, depth: int) -> Expansion:
        if depth > MAX_NESTING:
            self._fail(f"brackets may be nested at most {MAX_NESTING} deep")
        line, weights, options = self._next.line, [], []
        while True:
            if self._next.kind == "weight":
                weights.append(self._weight())
            options.append(self._sequence(depth))
            if self._next.kind != "|":
                break
            self._take("|")
        if not weights:
            return options[0] if len(options) == 1 else any_of(tuple(options))
        if len(weights) != len(options):
            self._fail("give a weight to every alternative or to none", line)
        if not 0 < (total := sum(weights)) < math.inf:
            self._fail("the weights of these alternatives must add up to a number above zero", line)
        return Choice(
            tuple(option for option, weight in zip(options, weights, strict=True) if weight),
            tuple(math.log(total) - math.log(weight) for weight in weights if weight),
        )

    def _weight(self) -> float:
        # Weights are Java's floats, which may end in f.
        if not (match := re.fullmatch(r"(?i)/\s*((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?)f?\s*/", self._next.text)):
            self._fail(f"the weight {self._next.text[:40]} is not a number of zero or more")
        self._take("weight")
        return float(match[1])

    def _sequence(self, depth: int) -> Expansion:
        parts = [self._item(depth)]
        while self._next.kind in ("word", "quoted", "rule", "(", "["):
            parts.append(self._item(depth))
        return _chain(tuple(part for part in parts if part != Chain(())))

    def _item(self, depth: int) -> Expansion:
        item = self._atom(depth)
        operators = set()
        while self._next.kind in ("*", "+", "tag"):
            operators.add(self._take(self._next.kind).kind)
        if "*" in operators:
            return optional(Repeat(item))
        return Repeat(item) if "+" in operators else item

    def _atom(self, depth: int) -> Expansion:
        kind = self._next.kind
        if kind in ("(", "["):
            self._take(kind)
            body = self._alternatives(depth + 1)
            self._take(")" if kind == "(" else "]")
            return body if kind == "(" else optional(body)
        if kind == "quoted":
            return _chain(normalise(re.sub(r"\\(.)", r"\1", self._take(kind).text[1:-1])))
        if kind != "rule":
            return _chain(normalise(self._take("word", "a word, a <rule> or a bracket").text))
        token = self._take("rule")
        rule = token.text[1:-1].strip()
        qualifier, _, short = rule.rpartition(".")
        if qualifier and f".{self._grammar}".endswith(f".{qualifier}"):
            rule = short
        self._references.append(Reference(rule, token.line))
        return _SPECIAL_RULES.get(rule, self._references[-1])

    def _take(self, kind: str, description: str = "") -> _Token:
        token = self._next
        if token.kind != kind:
            found = "the end of the file" if token.kind == "end" else repr(token.text[:40])
            self._fail(f"expected {description or repr(kind)}, found {found}")
        self._next = next(self._tokens)
        return token

    def _tokenise(self, text: str) -> Iterator[_Token]:
        line = 1
        for match in _TOKEN.finditer(text):
            if match[0] in _UNCLOSED:
                self._fail(f"this {_UNCLOSED[match[0]]} is never closed", line)
            if match.lastgroup != "ignored":
                yield _Token(match[0] if match.lastgroup == "symbol" else str(match.lastgroup), match[0], line)
            line += match[0].count("\n")
        yield _Token("end", "", line)

    def _fail(self, problem: str, line: int | None = None) -> NoReturn:
        raise InputError(f"{self._name}:{line or self._next.line}: {problem}")
