"""Tables with a token, or a whole text, on each row."""

import csv
import io
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reader_support import SHARED, get_entities

from ner_core.data.formats import read
from ner_core.data.tag_scheme import tags_to_spans
from ner_core.errors import InputError

SENTENCES = [
    [("#Kilnfair", "B-event"), ("opens", "O"), (",", "O"), ("Åsa", "B-per"), ("Null", "I-per")],
    [("#", "O"), ("7", "O"), ('"', "O"), ("NA", "B-net-amount"), (";", "O"), ("1,200", "O"), ('"', "O")],
    [("O", "B-per")],
    [("12", "O"), ("word", "O"), ("|", "O"), ("9\xa0000", "B-net-amount"), ("Tor", "B-per"), ("Ek", "I-per")],
]
EXPECTED = [(tuple(token for token, _ in rows), tags_to_spans(tag for _, tag in rows)) for rows in SENTENCES]


def make_table(delimiter, numbering, preamble, *, lower_case):
    id_headings = {"none": [], "token": ["id"], "sentence": ["sentence_id"], "first": ["Sentence #"]}
    rows = [["Spring labels"], []] if "title" in preamble else []
    if "header" in preamble:
        rows.append([*id_headings[numbering], "Word", "POS", "Tag"])
    for sentence_number, sentence in enumerate(SENTENCES, 1):
        if "comments" in preamble:
            rows.append([f"# id = {sentence_number}"])
        for token_number, (token, tag) in enumerate(sentence, 1):
            first_id = f"Sentence:{sentence_number}" if token_number == 1 else ""
            ids = {"none": [], "token": [token_number], "sentence": [sentence_number], "first": [first_id]}
            rows.append([*ids[numbering], token, "NN", tag.lower() if lower_case else tag])
        if numbering == "none":
            rows.append([])
    if delimiter in (" ", "\t", "   "):
        return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)
    return format_csv(rows, delimiter=delimiter[0], lineterminator="\n")


def format_csv(rows, **dialect):
    output = io.StringIO()
    csv.writer(output, **dialect).writerows(rows)
    return output.getvalue()


@pytest.mark.parametrize("delimiter", ["\t", " ", "   ", ",", ";", "|", "\t quoted"])
def test_read_accepts_combined_table_variations(read_content, delimiter):
    numberings = ["none", "token", "sentence"] + ([] if delimiter[0] == " " else ["first"])
    preambles = ["", "header", "title", "title header", "comments", "title header comments"]
    for numbering, preamble, is_windows in product(numberings, preambles, [False, True]):
        text = make_table(delimiter, numbering, preamble, lower_case=is_windows)
        if is_windows:
            text = "\ufeff" + text.rstrip("\n").replace("\n", "\r\n")
        actual = [(sentence.tokens, sentence.spans) for sentence in read_content(text)]
        assert actual == EXPECTED, (numbering, preamble, is_windows)


@pytest.mark.parametrize(
    "tags",
    [
        "B-A I-A O B-C", "I-A I-A O I-C", "B-A E-A O S-C", "B-A L-A O U-C", "A A O C", "B_A I_A O B_C",
        "b-A i-A o b-C", "A-B A-I O C-B", "A_B A_I - C_B", "A A 0 C", "B-A I-A 0 B-C", "B-A I-A _ B-C",
    ],
)  # fmt: skip
def test_read_decodes_tag_scheme(read_content, tags):
    tags = [*tags.split(), *[tags.split()[2]] * 2]
    text = "".join(f"{token} {tag}\n" for token, tag in zip("wxyzuv", tags, strict=True))
    assert get_entities(read_content(text)) == [("w x", "A"), ("z", "C")]


@pytest.mark.parametrize(
    "text",
    [
        "-DOCSTART- -X- O\nTor NNP B-NP B-PER\nran VBD B-VP O\n",
        "Tor B-PER NNP B-NP\nran O VBD B-VP\n",
        "Tor Tor NE I-NC PER\nran rennen VVFIN I-VC O\n",
        "B-PER\tTor\nO\tran\n",
        "1\tTor\tB-PER\tO\n2\tran\tO\tO\n",
        "1-1\t0-3\tTor\tB-PER\n1-2\t4-7\tran\tO\n",
        "memo\tTor\tB-PER\nmemo\tran\tO\n",
        "Tor\tPER\tB-PER\nran\tO\tO\n",
        "Tor\tB\tPER\nran\tO\t_\n",
        "Tor\tB-PER\t\nran O\n",
        "Tor\t\tB-PER\nran\t\tO\n",
        "Tor\tB-PER\n\tO\nran\tO\n",
        "<doc id=1>\nTor\tB-PER\nran\tO\n</doc>\n",
        "Tor, B-PER\nran, O\n",
        "Tor B-PER\rran O\r",
        "Tor B-PER\r\r\nran O\r\r\n",
        '"Tor"\t"B-PER"\n"ran"\t"O"\n',
        ",tag,word,note\n0,B-PER,Tor,\n1,O,ran,sure?\n",
        "sentence_id,word,tag\n1,Tor,B-PER\n,,\n1,ran,O\n",
        "word,tag,klasse\nTor,NNP,B-PER\nran,VBD,O\n",
        "type,iob,word\nPER,B,Tor\n,O,ran\n",
        "B-PER\tTor\tB\nO\tran\tS\n",
        "Tor B x B-PER\nran E y O\n",
        "word,iob,type\nTor,B,PER\nran,O,\n",
        "TOKEN\tCOARSE\nTor\tB-PER\nran\tO\n",
        "text,labels\nTor ran,B-PER O\n",
        "Tor ran\tB-PER O\n",
        "id,tokens,ner_tags\n0,['Tor' 'ran'],['B-PER' 'O']\n",
        "tokens,tags,labels\n['Tor' 'ran'],['NNP' 'VBD'],['B-PER' 'O']\n",
        'text,label\nTor ran,"[{""start"": 0, ""end"": 3, ""labels"": [""PER""]}]"\n',
        "text,entities\n  Tor ran,\"[(2, 5, 'PER')]\"\n",
        "text,entities\nTor ran,\"{'entities': [(0, 3, 'PER')]}\"\n",
        "Tor|B-PER ran|O\n",
        "Tor|NNP|B-PER ran|VBD|O\n",
        "Tor/PER ran/O\n",
    ],
)
def test_read_infers_layout(read_content, text):
    [sentence] = read_content(text)
    assert (sentence.tokens, sentence.tags) == (("Tor", "ran"), ["B-PER", "O"])


@pytest.mark.parametrize(
    ("text", "option", "readings"),
    [
        ("Tor B-PER B-ORG\nran O O\n", "tag_column", {2: "PER", 3: "ORG"}),
        ("Tor I-NOM PER\nran I-VERB O\nfar I-ADV O\n", "tag_column", {3: "PER"}),
        ("word,label,tag\nTor,B-PER,B-ORG\nran,O,O\n", "tag_column", {"label": "PER", "tag": "ORG"}),
        ("word,iob,x,y\nTor,B,PER,ORG\nran,O,,\n", "tag_column", {"x": "PER", "y": "ORG"}),
        ("text,a,spans\nTor,\"[[0,3,'PER']]\",\"[[0,3,'ORG']]\"", "tag_column", {"a": "PER", "spans": "ORG"}),
        (
            "NNP Tor B-PER\n" + "".join(f"{['NN', 'VB'][index % 2]} w{index} O\n" for index in range(40)),
            "token_column",
            {2: "PER"},
        ),
    ],
)
def test_ambiguous_table_is_refused_until_option_selects_reading(read_content, text, option, readings):
    with pytest.raises(InputError) as caught:
        read_content(text, on_error="skip")
    for value, label in readings.items():
        assert f"`--{option.replace('_', '-')} {value}` (Python: `{option}={value!r}`)" in str(caught.value)
        for spelling in (value, str(value)):
            assert get_entities(read_content(text, **{option: spelling})) == [("Tor", label)]


def test_read_takes_outer_column_of_nested_entities(read_content, caplog):
    text = "1\tBank\tB-ORG\tO\n2\tVik\tI-ORG\tB-LOC\n3\thas\tO\tO\n4\tclosed\tO\tO\n"
    assert get_entities(read_content(text)) == [("Bank Vik", "ORG")]
    assert "columns of tags besides column 3: 1" in caplog.text
    assert get_entities(read_content(text, tag_column=4)) == [("Vik", "LOC")]


def test_column_options_accept_any_heading(read_content):
    text = "Wort;Satz;Klasse\nTor;a;B-PER\nlief;a;O\nEk;b;B-PER\n"
    sentences = read_content(text, token_column="wort", tag_column="Klasse", sentence_column="Satz")
    assert [sentence.tokens for sentence in sentences] == [("Tor", "lief"), ("Ek",)]
    with pytest.raises(InputError, match=r'`tag_column` must be a number from 1 to 3 or one of "Wort"'):
        read_content(text, token_column="Wort", tag_column="Typ")


@pytest.mark.parametrize(
    "text",
    [
        "post_id,word,tag\n1500000000000000001,a,O\n1500000000000000001,b,O\n1500000000000000002,c,B-X\n",
        "word,tag,post_id\na,O,x7\nb,O,x7\nc,B-X,y2\n",
        "TOKEN\tNE-COARSE-LIT\tMISC\na\tO\t_\nb\tO\tNoSpaceAfter|EndOfSentence\nc\tB-X\t_\n",
        "lang\tword\ttag\nen\ta\tO\nde\tb\tO\n\nde\tc\tB-X\n",
        "1 a O\n2-3 bb O\n2 b O\n\n1 c B-X\n",
    ],
)
def test_read_finds_sentence_boundaries(read_content, text):
    assert [sentence.tokens for sentence in read_content(text)] == [("a", "b"), ("c",)]


def test_tokens_and_types_may_contain_spaces(read_content):
    assert read_content("Old Quay\tB-LOC\nat last\tO\n")[0].tokens == ("Old Quay", "at last")
    assert get_entities(read_content("Liv -X- _ B-First Name\nran -X- _ O\n")) == [("Liv", "First Name")]
    for delimiter in " \t":
        text = "a:B-X\n :I-X\nb:I-X\nc:O\n".replace(":", delimiter)
        assert read_content(text)[0].tokens == ("a", " ", "b", "c")


@pytest.mark.parametrize("token", ["{", "[", '"', '""', "#", "T1", "1", "<b>", "[1]", "word"])
def test_first_token_does_not_determine_format(read_content, token):
    for delimiter in " \t":
        text = f'{token}:O\n":O\nTor:B-PER\n'.replace(":", delimiter)
        assert read_content(text)[0].tokens == (token, '"', "Tor")


def test_position_letters_get_default_type(read_content):
    assert get_entities(read_content("a B\nb I\nc O\nd B\n")) == [("a b", "ENTITY"), ("d", "ENTITY")]


def test_bare_type_may_end_in_position_letter(read_content):
    assert get_entities(read_content("a TYPE-B\nb O\nc TYPE-A\n")) == [("a", "TYPE-B"), ("c", "TYPE-A")]


def test_labels_option_names_integer_tags(read_content):
    sentences = read_content("Tor 1\nEk 2\nran 0\n", labels=["O", "B-PER", "I-PER"])
    assert get_entities(sentences) == [("Tor Ek", "PER")]
    with pytest.raises(InputError, match="line 2: the tag 2 has no name"):
        read_content("Tor 1\nEk 2\n", labels=["O", "B-PER"])


def test_overlaps_longest_resolves_stacked_tags(read_content, caplog):
    text = "Bank\tB-ORG\nof\tI-ORG\nVik\tB-LOC|I-ORG\nEk\tB-PER\n"
    with pytest.raises(InputError, match=r"line 3: the token has two tags.*--overlaps longest"):
        read_content(text)
    assert get_entities(read_content(text, overlaps="longest")) == [("Bank of Vik", "ORG"), ("Ek", "PER")]
    assert "overlapping spans: 1" in caplog.text


@pytest.mark.parametrize("invalid_rows", ["b\nc\n", "b\tLOC\n", "\tB-X\n"])
def test_on_error_skip_drops_whole_sentence(read_content, invalid_rows, caplog):
    text = f"Tor\tB-PER\n\na\tO\n{invalid_rows}d\tO\n\nEk\tB-PER\nran\tO\n"
    with pytest.raises(InputError, match=r"line 4: .*--on-error skip.*on_error='skip'"):
        read_content(text)
    assert [sentence.text for sentence in read_content(text, on_error="skip")] == ["Tor", "Ek ran"]
    assert "invalid records: 1" in caplog.text and "first invalid record is at line 4" in caplog.text


def test_csv_cell_keeps_line_breaks_and_may_be_long(read_content):
    text = "x\r\n" * 60_000 + "Tor"
    previous_limit = csv.field_size_limit()
    content = format_csv([["text", "spans"], [text, [(len(text) - 3, len(text), "PER")]]])
    assert get_entities(read_content(content)) == [("Tor", "PER")]
    assert csv.field_size_limit() == previous_limit


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("Tor\nEk\tB-PER\nran\tO\n", 1, '"Tor" has no tag'),
        ("Tor NN B-PER\nEk NN\nran VB O\n", 2, '"Ek" has no tag'),
        ("Tor\tB-PER\n#fair\nran\tO\n", 2, '"#fair" has no tag'),
        ("Tor\tB-PER\n<URL>\nran\tO\n", 2, '"<URL>" has no tag'),
        ("Tor\tB-PER\nran\tO\n\n#fair\nran\tO\n", 4, '"#fair" has no tag'),
        ("Tor\tB-PER\n\tI-PER\nran\tO\n", 2, "no token"),
        ("Tor B-PER\nEk I-PER\nran 0\nfar O\n", 3, '"0" is not a tag'),
        ("Tor B-PER\nEk I-PER\nOslo LOC\n", 3, '"LOC" is not a tag'),
        ("Tor B-PER\nEk I-\nran O\n", 2, '"I-" is not a tag'),
        ("Tor B-PER\nOld Quay B-LOC\nran O\n", 2, "3 columns"),
        ('word,tag\nTor,B-PER\n"a"b,O\n', 3, "not valid CSV"),
        ("text,spans\na,[]\nb,\"[(0, 1, open('x'))]\"\n", 3, "not a valid JSON or Python list"),
        ("Tor 1\nran 0\n", 1, "numbers"),
        ("Tor\nran\n", 1, "no column of tags"),
        ("Tor ran home.\nHe slept well.\n", None, "no column of tags"),
        ("text,label\nA fine film,good\nToo long,bad\n", None, "no column of tags"),
        ("a O\n" * 10_001, 1, "over 10,000 tokens.*--sentence-column"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_error_names_file_line_and_cause(read_content, content, line, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read_content(content)
    assert (caught.value.file.name, caught.value.line) == ("data.txt", line)


def test_any_table_is_read_or_refused(read_content):
    fragments = [
        *'\n\n\n\t\t ,;"#[]{}:1|',
        *("O", "O", "B-X", "B", "a", "word", "tag", "sentence", "-DOCSTART-", '"text"', "['a']"),
    ]

    @settings(max_examples=400)
    @given(
        st.sampled_from(["", "word,tag\n", "a\tO\n", "1 a O\n", "tokens,tags\n"]),
        st.lists(st.sampled_from(fragments), max_size=25),
        st.sampled_from(["stop", "skip"]),
    )
    def check_content(prefix, parts, on_error):
        try:
            assert all(
                sentence.tokens for sentence in read_content(prefix + "".join(parts), on_error=on_error)
            )
        except InputError as error:
            assert error.file

    check_content()


@pytest.mark.parametrize(
    ("name", "expected_counts"),
    [
        ("conll2003/eng.testa", (3250, 51362, 5942)),
        ("wnut17/wnut17train.conll", (3394, 62730, 1975)),
        ("bc2gm/devel.tsv", (2519, 71042, 3061)),
        ("sec-filings/FIN5.txt", (1164, 41010, 1168)),
    ],
)
def test_real_corpus_has_expected_counts(name, expected_counts):
    if not (SHARED / "data" / name).exists():
        pytest.skip("the corpus is absent")
    sentences = read(SHARED / "data" / name)
    token_count = sum(len(sentence.tokens) for sentence in sentences)
    assert (len(sentences), token_count, len(get_entities(sentences))) == expected_counts
