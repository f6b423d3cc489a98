"""Reading formant tables: real files, the forms that people save, and refusals."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayes_speech.measurements import labels
from bayes_speech.measurements.formant_tables import read_formants
from bayes_speech.support.files import write_csv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
F = ["F1", "F2", "F3"]
PLAIN = "vowel,F1,F2,F3\ni,300.5,2200,3000\nɛ,500,1800.25,2500\nœ,480,1400,2400\n"
VALUES = [["i", 300.5, 2200, 3000], ["ɛ", 500, 1800.25, 2500], ["œ", 480, 1400, 2400]]


@pytest.fixture
def read(tmp_path):
    def saved(text, codec="utf-8", **options):
        (tmp_path / "t.csv").write_bytes(text.encode(codec))
        return read_formants(tmp_path / "t.csv", **options)

    return saved


def core(table):
    return table[["phoneme", *F]].to_numpy().tolist()


@pytest.mark.parametrize(
    ("name", "column", "options", "label", "ipa"),
    [
        ("peterson_barney1952_praat.tsv", "IPA", {"encoding": "utf-16", "sep": "\t"}, "ɛ", "ɛ"),
        ("pols_van_nierop1973_praat.csv", "IPA", {}, r"\ep", "ɛ"),
        ("french_nccfr_praat.tsv", "vowel", {"sep": "\t"}, "œ", "œ"),
        ("french_learner_tracks.csv", "vowel", {}, "ø", "ø"),
        ("english_polyglotdb.csv", "phone", {}, "AA1", "ɑ"),
        ("english_newfave_points.csv", "label", {}, "AE1", "æ"),
    ],
)
def test_real_tables_agree_with_pandas(reference, name, column, options, label, ipa):
    path = reference / "formants" / name
    table, expected = read_formants(path), pd.read_csv(path, **options)
    assert table.label.tolist() == table[column].tolist() == expected[column].tolist()
    assert np.allclose(table[F], expected[F])
    assert set(table.phoneme[table.label == label]) == {ipa}


def test_a_table_without_a_header(reference):
    path = reference / "formants" / "hillenbrand1995_vowdata.dat"
    names = ["file", "duration", "f0", *F, *"abcdefghij"]
    options = {"columns": names, "label": "file", "label_pattern": "^...(..)", "missing": 0}
    with pytest.raises(ValueError, match="ei oa oo are not ARPAbet"):
        read_formants(path, **options)
    table = read_formants(path, labels="arpabet", **options)
    expected = pd.read_csv(path, sep=r"\s+", skiprows=30, names=names, na_values=[0])
    assert table.label.tolist() == expected.file.str[3:].tolist()
    assert np.allclose(table[F], expected[F], equal_nan=True)


def test_dutch_spelling_is_not_taken_for_ipa(reference):
    with pytest.raises(ValueError, match="ordinary spelling"):
        read_formants(reference / "formants" / "pols_van_nierop1973_praat.csv", label="Vowel")


def test_backslash_codes_agree_with_praat():
    praat = pytest.importorskip("parselmouth.praat")
    for code, ipa in labels._PRAAT.items():
        script = f'writeInfo: backslashTrigraphsToUnicode$ ("{code}")'
        assert praat.run(script, capture_output=True)[1].replace("ε", "ɛ") == ipa, code


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_unicode_encodings(read, codec):
    assert core(read(PLAIN, codec)) == VALUES


@given(st.lists(st.sampled_from("iyeøɛœaɑɔouəɪʊæʌ"), min_size=1, max_size=40))
def test_any_vowels_survive_their_encoding(tmp_path_factory, vowels):
    path = tmp_path_factory.mktemp("encodings") / "t.csv"
    for codec in "utf-8", "utf-16", "cp1252":
        kept = ["i", *(vowel for vowel in vowels if vowel.encode(codec, "ignore"))]
        rows = "".join(f"{vowel};400;1500;2500\n" for vowel in kept)
        path.write_text("voyelle;F1;F2;F3\n" + rows, codec)
        assert read_formants(path).phoneme.tolist() == kept


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", "   ").replace("\n", " \r\n"),
        PLAIN.replace(",", " , "),
        PLAIN.replace("\n", ",,\n"),
        "F1, F2, F3\n\n" + PLAIN,
        "sep=,\n" + PLAIN + PLAIN.splitlines()[0] + "\n,,,\nTotal,1280,5400,7900\n",
        PLAIN.replace("vowel,F1,F2,F3", "PHONÈME,Formant 1,f2_Hz,F3.Hz."),
        PLAIN.replace("vowel,F1,F2,F3", "Label,F1Hz,F2Hz,F3Hz"),
        PLAIN.replace("F3\n", "F3\n,Hz,Hz,Hz\n"),
        PLAIN.replace("ɛ", r"\ef").replace("œ", r"\oe"),
        PLAIN.replace("1800.25", '"1,800.25"'),
        '"vowel" "F1" "F2" "F3"\n"1" "i" 300.5 2200 3000\n"2" "E" 500 1800.25 2500\n'
        '"3" "9" 480 1400 2400',
        "vowel,F1 (kHz),F2,F3\ni,.3005,2200,3000\nɛ,.5,1800.25,2500\nœ,.48,1400,2400",
    ],
)
def test_forms_that_people_save(read, text):
    assert core(read(text)) == VALUES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("vowel,F1,F2,F3\n", "no rows"),
        ("i,300,2200,3000\n", "columns="),
        ("vowel,F1,F2\ni,300,2200\n", "no column for F3"),
        ("vowel,F1,F1,F2,F3\ni,300,310,2200,3000\n", "formants="),
        (PLAIN.replace("300.5", "300,5"), "line 2 has more cells"),
        (PLAIN.replace("480", "high"), "line 4 has 'high' for F1"),
        (PLAIN.replace("2500", "99999"), "line 3 .* missing="),
        (PLAIN.replace("\ni", '\n"i').replace("œ", '"œ'), "line 2 opens a quotation"),
        ("vowel f0 F1 F2 F3 F4\ni 100 300 2200 3000 3500\na 700 1200 2500 3500\n", "line 3"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_what_is_left_out_is_counted(read):
    with pytest.warns(UserWarning, match="1 row with no label.*F3 is missing in 2 rows"):
        table = read(PLAIN + ",1,2,3\na,,NA,?\na,700,1200,0\na,700,1200,9999\n", missing=9999)
    assert len(table) == 5 and table.attrs["left_out"] == {"no label": 1, "no formant": 1}


def test_bark_and_mel_are_converted(read):
    table = read("vowel,F1 (Bark),F2 (mel),F3\na,8.527,1000,2500\n")
    assert np.allclose(table[F], [1000, 1000, 2500], atol=1)


def test_a_saved_table_reads_back(read, tmp_path):
    table = read(PLAIN.replace("ɛ", "@").replace("œ", "9"))
    write_csv(table, tmp_path / "again.csv")
    assert core(read_formants(tmp_path / "again.csv")) == core(table)


def test_workbooks(tmp_path):
    path, cells = tmp_path / "t.xlsx", pd.DataFrame(VALUES, columns=["vowel", *F])
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["recorded in May"]}).to_excel(book, sheet_name="notes")
        cells.to_excel(book, sheet_name="first", startrow=3, startcol=1, index=False)
        cells[:1].to_excel(book, sheet_name="second", index=False)
    with pytest.raises(ValueError, match=r"\['first', 'second'\].*sheet="):
        read_formants(path)
    assert core(read_formants(path, sheet="first")) == VALUES
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(ValueError, match="not a whole xlsx"):
        read_formants(path)


def test_a_workbook_with_a_stray_far_cell_is_refused_before_it_is_read(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame(VALUES, columns=["vowel", *F]).to_excel(book, index=False)
        book.sheets["Sheet1"]["ZZ100000"] = 1
    with pytest.raises(ValueError, match="stray cells"):
        read_formants(tmp_path / "t.xlsx")


def test_a_workbook_with_a_flipped_bit_is_refused_or_unharmed(tmp_path):
    path = tmp_path / "t.xlsx"
    pd.DataFrame(VALUES, columns=["vowel", *F]).to_excel(path, index=False)
    whole, expected, refused = path.read_bytes(), read_formants(path), 0
    for at in range(0, len(whole), 41):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
        try:
            assert read_formants(path).equals(expected)
        except ValueError:
            refused += 1
    assert refused > 20
