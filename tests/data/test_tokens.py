import json
import textwrap
import time
import tracemalloc
import unicodedata
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import PARAGRAPH

import ner_core
from ner_core.data.formats import read
from ner_core.data.normalization import remove_invisible
from ner_core.data.tokens import Splitter, normalize_token
from ner_core.data.types import Sentence
from ner_core.errors import InputError

DATA = Path(__file__).parents[3] / "shared" / "data"


def learn_splitter(*lines):
    return Splitter.learn(Sentence(tuple(line.split())) for line in lines)


def join_tokens(splitter, text):
    return " ".join(text[start:end] for start, end in splitter.split(text))


def split_normalized(splitter, text, max_tokens=200):
    return [list(map(normalize_token, sentence.tokens)) for sentence in splitter.sentences(text, max_tokens)]


def split_long_text(text):
    """Return the sentences of `text`, with a limit that makes it count as long."""
    sentences = NEWS.sentences(text, len(NEWS.split(text)) - 1)
    return [text[sentence.places[0][0] : sentence.places[-1][1]] for sentence in sentences]


NEWS = learn_splitter("Mr. Ek 's well-known U.S. firm did n't pay O'Hara 1,200.50 -- or 3-1 .")
BIOLOGY = learn_splitter("IL - 2 ' s level ( 0 . 5 , S . aureus ) .")
TWEETS = learn_splitter("@tor don't miss #kilnfair !!! http://example.org/a?b=1 :)")
CONTRACTS = learn_splitter('the ( " Lender "), at 2 . 5 ).')
KOREAN = learn_splitter("하 람 은 2 0 일 에 왔 다 .")
SPLITTERS = [NEWS, BIOLOGY, TWEETS, CONTRACTS, KOREAN]


@pytest.mark.parametrize(
    ("splitter", "text", "expected"),
    [
        (NEWS, "Mr. Vik's ex-wife can't pay $3,400.", "Mr. Vik 's ex-wife ca n't pay $ 3,400 ."),
        (NEWS, "J. O’Dea’s U.K.-based firm--in plan B.", "J. O’Dea ’s U.K.-based firm -- in plan B ."),
        (NEWS, "He did n't , Ek 's son did", "He did n't , Ek 's son did"),
        (NEWS, "\ufeffex\u2010wife \u200b Vi\xadk\u200e", "ex\u2010wife Vi\xadk"),
        (BIOLOGY, "NF-kB's dose (1.5).", "NF - kB ' s dose ( 1 . 5 ) ."),
        (
            TWEETS,
            "@ek can't!! #go (https://example.org/x). :D",
            "@ek can't !! #go ( https://example.org/x ) . :D",
        ),
        (CONTRACTS, '(the "Bank"), 2.5', '( the " Bank "), 2 . 5'),
        (BIOLOGY, "Zoe\u0308s हिन्दी 東京", "Zoe\u0308s हिन्दी 東 京"),
        (BIOLOGY, "ไป\u200bมา", "ไป \u200b มา"),
        (BIOLOGY, "a👩🏽\u200d🚀🇳🇴🇸🇪❤\ufe0fb", "a 👩🏽\u200d🚀 🇳🇴 🇸🇪 ❤\ufe0f b"),
        (KOREAN, "누리는 15일에 TV를 봤다.", "누 리 는 1 5 일 에 T V 를 봤 다 ."),
        (learn_splitter("하 람 은 20 일 에 서 울 로 돌 아 왔 다"), "누리는 15일에", "누 리 는 15 일 에"),
        (learn_splitter("A n n m e t B o ."), "Zoe\u0308 ran", "Z o e\u0308 r a n"),
    ],
)
def test_split_matches_training_tokenization(splitter, text, expected):
    assert join_tokens(splitter, text) == expected


def test_sentences_include_spaces_if_training_tokens_do():
    splitter = Splitter.learn([Sentence(tuple("하람은 집에 왔다."))])
    (sentence,) = splitter.sentences(" 누리는\n 갔다 ")
    assert sentence.tokens == tuple("누리는 갔다")
    assert sentence.places[2:5] == ((3, 4), (4, 6), (6, 7))


def test_sentences_end_in_script_without_case():
    sentences = KOREAN.sentences("누리는 갔다. 하람은 왔다.", 10)
    assert ["".join(sentence.tokens) for sentence in sentences] == ["누리는갔다.", "하람은왔다."]


def test_learn_returns_default_splitter_for_raw_or_no_sentences():
    raw_sentence = Sentence(("well-known",), (), "well-known", ((0, 10),))
    assert Splitter.learn([raw_sentence]) == Splitter.learn([]) == Splitter()


def test_learn_normalizes_tokens():
    assert learn_splitter("a well\u2010known firm").in_words == "-"


FRAGMENTS = [*"aNn1 \n\xa0.,-'’#@_!\"。\u0301\u200d🙂", "'t", "'s", "Mr.", "U.S.", "http://"]
UNNORMALIZED_FRAGMENTS = [*"\xad\u200b\ufeff\u2010\u212b\u0958\u1112\u1161\r", "wrapped line of some length"]
texts = st.lists(st.sampled_from(FRAGMENTS + UNNORMALIZED_FRAGMENTS)).map("".join) | st.text()


@settings(max_examples=400)
@given(st.sampled_from(SPLITTERS), texts, st.integers(1, 6))
def test_every_visible_character_is_in_one_token(splitter, text, max_tokens):
    def get_visible(string):
        return "".join(remove_invisible(string).replace("\xad", "").replace("\u200b", "").split())

    offsets = splitter.split(text)
    assert all(start < end for start, end in offsets)
    assert all(previous[1] <= current[0] for previous, current in pairwise(offsets))
    assert get_visible("".join(text[start:end] for start, end in offsets)) == get_visible(text)
    sentences = list(splitter.sentences(text, max_tokens))
    assert [token_offsets for sentence in sentences for token_offsets in sentence.places] == offsets
    for sentence in sentences:
        assert sentence.raw == text
        assert 0 < len(sentence.tokens) <= max_tokens
        assert sentence.tokens == tuple(text[start:end] for start, end in sentence.places)
        assert all(token == token.strip() and normalize_token(token) for token in sentence.tokens)


@settings(max_examples=400)
@given(
    st.sampled_from(SPLITTERS),
    st.lists(
        st.sampled_from([*"éÉaN1 \n.-'한が≠", "'s", "Mr.", "U.S.", "http://", "words that fill a line"])
    ),
    st.sampled_from("\u2010\u2011\u2212"),
    st.sampled_from(["", "\xad", "\u200b", "\ufeff"]),
    st.integers(1, 20),
)
def test_unnormalized_text_is_split_like_normal_text(splitter, fragments, hyphen, invisible, max_tokens):
    variant = unicodedata.normalize("NFD", "".join(fragments)).replace("-", hyphen)
    variant = variant.replace("a", f"{invisible}a").replace(" ", f"{invisible} ")
    expected = split_normalized(splitter, "".join(fragments), max_tokens)
    assert split_normalized(splitter, variant, max_tokens) == expected


@pytest.mark.parametrize(
    ("token", "expected"),
    [
        ("IL-2", "IL-2"),
        ("IL\u20112", "IL-2"),
        ("Zoe\u0308", "Zoë"),
        ("\u1112\u1161\u11ab", "한"),
        ("kin\xadase\u200b", "kinase"),
        ("well-\r\n  known", "well-known"),
        ("kin\xad\nase", "kinase"),
        ("👩\u200d🚀", "👩\u200d🚀"),
        ("\xad", "\xad"),
        ("\n", "\n"),
    ],
)
def test_normalize_token(token, expected):
    assert normalize_token(token) == expected


@pytest.mark.parametrize("newline", ["\n", "\r\n", " \n", "\n  "])
@pytest.mark.parametrize("width", range(36, 120, 7))
def test_wrapped_text_is_split_like_unwrapped_text(width, newline):
    lines = textwrap.wrap(PARAGRAPH, width, break_on_hyphens=newline != " \n")
    wrapped, unwrapped = (f"Late payments\n{body}\n\n" * 4 for body in (newline.join(lines), PARAGRAPH))
    expected = split_normalized(NEWS, unwrapped)
    assert len(expected) == 20
    assert split_normalized(NEWS, wrapped) == expected


@pytest.mark.parametrize(
    "lines",
    [
        ["Results", "p53 was found in all of the samples that were taken."],
        ["The role of tumor necrosis factor in sepsis", "BRCA1 was measured."],
        ["insulin", "glucagon", "tumor necrosis factor", "leptin."],
        ["- the first item of a list, which is long", "- the second item of a list, which is too."],
        ["1) The first item of a list, which is long", "2) The second item of a list, which is too."],
        ["the first sentence is on its own line.", "the second sentence is on the next one.", "so is this."],
        ["name\ttumor necrosis factor receptor", "other name\tinterleukin receptor type 2."],
        [f"{name} Varn, Copper Holdings of Tolmark" for name in ("Ilse", "Tor", "Esko")] + ["That is all."],
        [f"what is the weather like in {name} today" for name in ("ulm", "vik", "tolmark", "ruskerin")],
    ],
)
def test_headings_lists_and_single_sentences_keep_line_breaks(lines):
    assert split_long_text("\n".join(lines)) == lines


def test_tagger_finds_entity_across_wrapping_line_break():
    text = "The cells were washed twice. " * 40 + "We measured tumor necrosis\nfactor alpha in serum."
    entities = ner_core.load("gene").tag(text).entities
    assert [entity.text for entity in entities] == ["tumor necrosis\nfactor alpha"]


@pytest.mark.parametrize("splitter", [NEWS, BIOLOGY])
def test_sentences_cuts_only_long_text(splitter):
    expected = ["Dr. J. Ek paid 1.5 m.p.h. fines.", '"Why?"', "A title", "It ended!"]
    text = "{} {} {}\n{}".format(*expected)
    assert len(list(splitter.sentences(text))) == 1
    sentences = splitter.sentences(text, len(splitter.split(text)) - 1)
    assert [text[sentence.places[0][0] : sentence.places[-1][1]] for sentence in sentences] == expected


def test_sentences_cuts_at_max_tokens_without_sentence_end():
    assert [len(sentence.tokens) for sentence in NEWS.sentences("a " * 450)] == [200, 200, 50]


def test_sentences_is_lazy():
    text = "a " * 5_000_000
    NEWS.split("")
    tracemalloc.start()
    next(NEWS.sentences(text))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1_000_000


@pytest.mark.parametrize(
    "unit", ["a", "a-", "A.", ".", " ", "\u0301", "http://", "www.!", "n't", "\xad", "\n", "e\u0301\u0323"]
)
def test_split_time_is_linear_and_token_length_is_bounded(unit):
    for splitter in SPLITTERS:
        start_time = time.process_time()
        offsets = splitter.split(unit * (100_000 // len(unit)))
        assert time.process_time() - start_time < 2
        assert all(end - start < 6000 for start, end in offsets)


@pytest.mark.parametrize("splitter", SPLITTERS)
def test_splitter_json_round_trip(splitter):
    assert Splitter(**json.loads(json.dumps(asdict(splitter)))) == splitter


@pytest.mark.parametrize(
    "fields",
    [
        {"in_words": "](a+)+["},
        {"in_words": ["-"]},
        {"clitics": [".*"]},
        {"clitics": [["'s"]]},
        {"abbreviations": ["(a*)*."]},
        {"abbreviations": ["Mr."] * 1000},
        {"abbreviations": [3]},
        {"web": "yes"},
        {"prefixes": None},
        {"characters": ["."]},
    ],
)
def test_splitter_rejects_invalid_fields(fields):
    with pytest.raises(InputError, match="not valid"):
        Splitter(**fields)


@pytest.mark.parametrize(
    "name", ["conll2003/eng.testa", "wnut17/wnut17train.conll", "bc2gm/devel.tsv", "sec-filings/FIN5.txt"]
)
def test_split_recovers_tokens_of_real_corpora(name):
    if not (DATA / name).exists():
        pytest.skip("the corpus is absent")
    sentences = read(DATA / name)
    splitter, held_out = Splitter.learn(sentences[::2]), sentences[1::2]
    recovered_count = sum(
        len(set(splitter.split(sentence.text)) & set(sentence.offsets)) for sentence in held_out
    )
    recall = recovered_count / sum(len(sentence.tokens) for sentence in held_out)
    print(f"{name}: {recall:.1%}")
    assert recall > 0.985
