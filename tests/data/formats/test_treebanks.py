"""Token formats with a fixed layout: CoNLL-2012, CoNLL-U and WebAnno TSV."""

from itertools import product

import pytest
from reader_support import get_entities

from ner_core.data.formats import read, read_ontonotes
from ner_core.errors import InputError

ENTITY_LAYER = "#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|identifier|value"
POS_LAYER = "#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue"


def format_conll2012(*rows):
    lines = [
        f"bn/x/00/x_01 0 {index} {word} NN * - - - - {bracket} (ARG0*) -"
        for index, (word, bracket) in enumerate(rows)
    ]
    return "\n".join(["#begin document (bn/x/00/x_01); part 000", *lines, "", "#end document", ""])


def test_read_ontonotes_selects_split_and_gold_files(tmp_path):
    for split, genre in product(["train", "development", "test"], ["nw", "bn", "tc"]):
        directory = tmp_path / split / "data" / "english" / "annotations" / genre / "x" / "00"
        directory.mkdir(parents=True)
        gold = format_conll2012((split, "(ORG*"), (genre, "*)"), ("#", "*"))
        (directory / "x_01.v4_gold_conll").write_text(gold)
        (directory / "x_01.v4_auto_conll").write_text(format_conll2012(("predicted", "(ORG)")))
    expected = [("development bn", "ORG"), ("development nw", "ORG")]
    assert get_entities(read_ontonotes(tmp_path, "dev")) == expected
    assert len(read(tmp_path)) == 9
    with pytest.raises(InputError, match="holds train, development and test"):
        read_ontonotes(tmp_path / "train", "train")
    with pytest.raises(InputError, match="splits"):
        read_ontonotes(tmp_path, "valid")


def test_conll2012_accepts_negative_part_number(read_content):
    text = format_conll2012(("Ilse", "(PERSON*"), ("Varn", "*)"), ("left", "*")).replace(
        "x_01 0 ", "x_01 -1 "
    )
    assert get_entities(read_content(text, "x_01.gold_conll")) == [("Ilse Varn", "PERSON")]


@pytest.mark.parametrize(
    ("brackets", "line"), [("(ORG* *", 2), ("* *)", 3), ("(ORG* (GPE)", 3), ("* ORG", 3)]
)
def test_conll2012_refuses_unbalanced_brackets(read_content, brackets, line):
    with pytest.raises(InputError) as caught:
        read_content(format_conll2012(*(("a", bracket) for bracket in brackets.split())))
    assert caught.value.line == line


def format_conllu(*misc_values):
    rows = zip(["1", "2-3", "2", "3", "3.1"], ["Tor", "al", "a", "Vik", "x"], misc_values, strict=True)
    return "# text = Tor al Vik\n" + "".join(
        f"{word_id}\t{form}\t_\tX\t_\t_\t0\tdep\t_\t{misc}\n" for word_id, form, misc in rows
    )


@pytest.mark.parametrize(
    "text",
    [
        format_conllu("name=B-PER", "_", "name=O", "SpaceAfter=No|name=B-LOC", "_"),
        format_conllu("NE=B-PER|Lang=sv", "_", "_", "NE=B-LOC", "_"),
        format_conllu("B-PER", "_", "O", "B-LOC", "_"),
        "# global.columns = ID FORM X:NE\n1\tTor\tB-PER\n2-3\tal\t_\n2\ta\t_\n3\tVik\tB-LOC\n",
    ],
)
def test_conllu_reads_tags_of_syntactic_words(read_content, text):
    [sentence] = read_content(text)
    assert (sentence.tokens, sentence.tags) == (("Tor", "a", "Vik"), ["B-PER", "O", "B-LOC"])


def test_conllu_needs_exactly_one_tag_key(read_content):
    text = format_conllu("NE=B-PER|Term=B-X", "_", "_", "_", "_")
    with pytest.raises(InputError, match=r"(?s)--tag-column Class.*--tag-column Term"):
        read_content(text.replace("NE=", "Class="))
    assert get_entities(read_content(text, tag_column="Term")) == [("Tor", "X")]
    with pytest.raises(InputError, match="no entity tags"):
        read_content(format_conllu(*"_____"))


def format_webanno(layers, *rows):
    return "\n".join(["#FORMAT=WebAnno TSV 3.3", *layers, "", "", "#Text=omitted", *rows]).replace(
        " ~ ", "\t"
    )


def test_webanno_reads_ids_escapes_and_sub_tokens(read_content):
    text = format_webanno(
        [POS_LAYER, ENTITY_LAYER],
        r"1-1 ~ 0-3 ~ Tor ~ NN ~ Q1[1] ~ first\_name[1] ~ ",
        r"1-2 ~ 4-6 ~ Ek ~ NN ~ Q1[1] ~ first\_name[1] ~ ",
        "1-3 ~ 7-10 ~ Vik ~ NN ~ * ~ LOC",
        "1-4 ~ 11-14 ~ Ulm ~ NN ~ * ~ LOC",
        r"1-5 ~ 15-16 ~ \[ ~ X ~ _ ~ _",
        "1-6 ~ 17-23 ~ 🎉CD4s ~ NN ~ _ ~ _",
        "1-6.1 ~ 19-22 ~ CD4 ~ _ ~ * ~ GENE",
    )
    [sentence] = read_content(text)
    assert sentence.tokens == ("Tor", "Ek", "Vik", "Ulm", "[", "🎉", "CD4", "s")
    expected = [("Tor Ek", "first_name"), ("Vik", "LOC"), ("Ulm", "LOC"), ("CD4", "GENE")]
    assert get_entities([sentence]) == expected


def test_webanno_stacked_annotations_need_overlaps_option(read_content):
    rows = ["1-1 ~ 0-4 ~ Bank ~ ORG[1]", "1-2 ~ 5-8 ~ Vik ~ ORG[1]|LOC[2]"]
    text = format_webanno(["#T_SP=webanno.custom.Name|kind"], *rows)
    with pytest.raises(InputError, match=r"line 7: .*overlap"):
        read_content(text)
    assert get_entities(read_content(text, overlaps="longest")) == [("Bank Vik", "ORG")]


def test_webanno_several_layers_need_tag_column(read_content):
    text = format_webanno(
        ["#T_SP=webanno.custom.Mood|kind", ENTITY_LAYER], "1-1 ~ 0-3 ~ Tor ~ calm ~ * ~ PER"
    )
    with pytest.raises(InputError, match=r"(?s)--tag-column Mood\.kind.*--tag-column NamedEntity\.value"):
        read_content(text)
    assert get_entities(read_content(text, tag_column="NamedEntity.value")) == [("Tor", "PER")]
    with pytest.raises(InputError, match="has no type"):
        read_content(text, tag_column="NamedEntity.identifier")
