import itertools
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components

from senone.arrays import rows_of
from senone.errors import InputError
from senone.language.jsgf import read_grammar
from tests.senone.language.oracles import cheapest_cost


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Text to a function from a sentence to its probability."""
    folder = tmp_path_factory.mktemp("grammars")

    def from_text(text, name="test.gram"):
        (folder / name).write_bytes(text.encode())
        table, acceptor = read_grammar(folder / name)
        assert table[0] == "<eps>" and set(acceptor.arc_words) | {0} == set(range(len(table)))
        silent, states = acceptor.arc_words == 0, len(acceptor.final_costs)
        ends = rows_of(acceptor.arc_offsets)[silent], acceptor.arc_targets[silent]
        graph = csr_matrix((np.ones(silent.sum()), ends), shape=(states, states))
        assert connected_components(graph, connection="strong")[0] == states and not graph.diagonal().any()
        ids = {word: index for index, word in enumerate(table)}
        return lambda sentence: math.exp(-cheapest_cost(acceptor, [ids.get(word, -1) for word in sentence.split()]))

    return from_text


def combined(parts):
    def apply(forms, operands):
        return tuple(form.format(*(operand[side] for operand in operands)) for side, form in enumerate(forms))

    forms = [("{} {}", "{}{}"), ("({} | {})", "({}|{})"), ("[{}]", "({})?"), ("({})*", "({})*"), ("({})+", "({})+")]
    return st.builds(apply, st.sampled_from(forms), st.tuples(parts, parts))


ATOMS = [("a", "A"), ("b {tag}", "B"), ('"a b"', "AB"), ("<NULL>", ""), ("<VOID>", "X"), ("<many>", "(B*A)")]


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.recursive(st.sampled_from(ATOMS), combined, max_leaves=8))
def test_a_grammar_allows_what_its_regular_expression_matches(read, both):
    chance = read(f"public <top> = {both[0]} | other; <many> = a | b <many>;")
    for letters in (letters for length in range(5) for letters in itertools.product("AB", repeat=length)):
        assert (chance(" ".join(letters)) > 0) == bool(re.fullmatch(both[1], "".join(letters)))


def test_a_grammar_with_everything(read):
    chance = read(
        "\ufeff#JSGF V1.0 UTF-8 en;\r\n/** A comment; with <signs>\r\n */ grammar org.example.travel;\r\n"
        'public <go> = <travel.verb> to (/3/ "New York" {a \\} b} | / 1.0f / Zoë’s | /0/ nowhere); // ends here\r\n'
        "<verb> = fly | drive;\r\npublic <stop> = stop [now]{tag};"
    )
    assert chance("FLY TO NEW YORK") == pytest.approx(1 / 2 * 1 / 2 * 3 / 4)
    assert chance("DRIVE TO ZOË'S") == pytest.approx(1 / 2 * 1 / 2 * 1 / 4)
    assert chance("STOP") == chance("STOP NOW") == pytest.approx(1 / 2)
    assert chance("FLY TO NOWHERE") == chance("FLY") == chance("") == 0


def test_right_recursion_through_other_rules(read):
    chance = read("public <top> = <a> done; <a> = one [<b>] {tag}; <b> = and <a> | <b>;")
    assert chance("ONE AND ONE AND ONE DONE") > 0 == chance("ONE AND DONE")


def test_a_long_chain_of_rules(read):
    rules = "".join(f"<r{n}> = w{n} | <r{n + 1}>;" for n in range(300))
    assert read(f"public {rules} <r300> = last;")("W1") == pytest.approx(1 / 4)


def test_a_word_list_loops(read):
    chance = read("# Commands\nyes\n\nYes!\n  turn left\t\nno\n", "words.txt")
    assert chance("YES TURN LEFT NO NO") == pytest.approx(3**-4)
    assert chance("") > 0 == chance("TURN") == chance("COMMANDS")


def test_a_header_marks_jsgf_under_any_name(read):
    assert read("#JSGF V1.0;\npublic <a> = yes;", "grammar.txt")("YES") == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("public <a> = yes\n<b> = no;", ":2: a new rule begins here, but <a> has not ended"),
        ("public <a> = yes", ":1: expected ';', found the end of the file"),
        ("#JSGF V1.0;\n\npublic <a> = (yes | no;", r":3: expected '\)'"),
        ("public <a> = yes | | no;", ":1: expected a word"),
        ("/* a\ncomment */ public <a> = <b>;", ":2: the rule <b> is not defined"),
        ("public <a> = yes;\n<a> = no;", ":2: the rule <a> is already defined"),
        ("<a> = yes;", ": no rule is public"),
        ("", ": no rule is public"),
        ("public <a> = yes |\n<a> no;", ":2: <a> leads back to itself"),
        ("public <a> = (yes <a>)* no;", ":1: <a> leads back to itself"),
        ("public <a> = yes <a>;", ": the grammar allows no words"),
        ("public <a> = /2/ yes | no;", ":1: give a weight to every alternative"),
        ("public <a> = /-2/ yes | /1/ no;", ":1: the weight /-2/ is not a number"),
        ("public <a> = /0/ yes;", ":1: the weights .* above zero"),
        ('public <a> = "yes;', ":1: this quotation is never closed"),
        ("public <a> = yes;\n/* no", ":2: this comment or weight is never closed"),
        ("import <other.*>;", ":1: imports are not supported"),
        ("public <a> = " + "(" * 500, ":1: brackets may be nested at most 100"),
        ("public" + "".join(f"<{n}> = <{n + 1}> <{n + 1}>;" for n in range(40)) + "<40> = a;", ": .* over 1,000,000"),
    ],
    ids=lambda value: value[:30] if value.startswith(":") else "",
)
def test_faults_name_their_place(read, text, message):
    with pytest.raises(InputError, match=r"test\.gram" + message):
        read(text)
