"""Reading formant tables: real files, the forms that people save, and refusals."""

import ast
import re
import shlex
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayes_speech.cli import main
from bayes_speech.measurements import labels
from bayes_speech.measurements.formant_tables import read_formants
from bayes_speech.planning.estimation import speaker_column
from bayes_speech.planning.targets import Targets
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
    with pytest.raises(ValueError, match="/ʊ/ has a higher F1 than"):
        read_formants(path, labels="arpabet", **options)
    with pytest.raises(ValueError, match="dictionary lacks ae ah"):
        read_formants(path, labels={"ei": "e", "oa": "o", "oo": "ʊ"}, **options)
    codes = "ae=æ,ah=ɑ,aw=ɔ,eh=ɛ,er=ɝ,ei=e,ih=ɪ,iy=i,oa=o,oo=ʊ,uh=ʌ,uw=u"
    table = read_formants(path, labels=codes, **options)
    assert table.phoneme.nunique() == 12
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


@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_byte_order_mark_is_honoured(read, codec):
    assert core(read("\ufeff" + PLAIN, codec)) == VALUES
    assert core(read("\ufeff" + PLAIN, codec, encoding=codec)) == VALUES


@given(st.text(st.characters(categories=["L"]), min_size=1, max_size=4))
def test_valid_utf8_is_always_utf8(tmp_path_factory, word):
    path = tmp_path_factory.mktemp("words") / "t.csv"
    path.write_text("vowel,word,F1,F2\n" + f"õ,x{word},500,900\n" * 9, "utf-8")
    table = read_formants(path)
    assert (table.phoneme[0], table.word[0]) == ("õ", unicodedata.normalize("NFC", f"x{word}"))


def test_encodings_by_name(read):
    assert core(read(PLAIN, "utf-8-sig", encoding="utf-8-sig")) == VALUES
    assert read("vowel,word,F1,F2\ni,мир,300,2200", "cp1251", encoding="cp1251").word[0] == "мир"
    with pytest.raises(ValueError, match="encoding=, such as 'utf-16-le'"):
        read(PLAIN, "utf-16-le")
    assert core(read(PLAIN, "utf-16-le", encoding="utf-16-le")) == VALUES
    with pytest.raises(ValueError, match="unknown encoding"):
        read(PLAIN, encoding="latin-99")


@given(st.lists(st.sampled_from("iyeøɛœaɑɔouəɪʊæʌ"), min_size=1, max_size=40))
def test_any_vowels_survive_their_encoding(tmp_path_factory, vowels):
    path = tmp_path_factory.mktemp("encodings") / "t.csv"
    for codec in "utf-8", "utf-16", "cp1252":
        kept = ["i", *(vowel for vowel in vowels if vowel.encode(codec, "ignore"))]
        rows = "".join(f"{vowel};500;1700;2500\n" for vowel in kept)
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
        ("vowel,F1,F3\ni,300,3000\n", "no column for F2"),
        ("vowel,F1,F2\ni,2200,300\n", "F1 first"),
        ("vowel,F1,F2\ni,-1.2,1.4\na,1.3,-0.2\nu,-1,-1.1\n", "columns in Hz"),
        ("vowel,F1,F1,F2,F3\ni,300,310,2200,3000\n", "formants="),
        (PLAIN.replace("300.5", "300,5"), "line 2 has more cells"),
        (PLAIN.replace("480", "high"), "line 4 has 'high' for F1"),
        (PLAIN.replace("2500", "99999"), "line 3 .* missing="),
        (PLAIN.replace("\ni", '\n"i').replace("œ", 'œ"'), "line 2 opens a quotation"),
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


def edited_workbook(path, part, pattern, new):
    pd.DataFrame(VALUES, columns=["vowel", *F]).to_excel(path, index=False)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    parts[part], count = re.subn(pattern, new, parts[part], count=1)
    assert count
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return path


def test_styles_do_not_matter(tmp_path):
    path = edited_workbook(tmp_path / "t.xlsx", "xl/styles.xml", "<fill>.*?</fill>", "<fill/>")
    assert core(read_formants(path)) == VALUES


def test_a_stray_far_cell_is_refused_whatever_the_sheet_says_of_its_size(tmp_path):
    far = '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>'
    path = edited_workbook(tmp_path / "t.xlsx", "xl/worksheets/sheet1.xml", "</sheetData>", far)
    with pytest.raises(ValueError, match="stray cells"):
        read_formants(path)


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


SAID = {
    "i": (280, 2260, 3010), "ɪ": (400, 1980, 2560), "ɛ": (540, 1830, 2520), "æ": (680, 1720, 2430),
    "ɑ": (720, 1100, 2450), "ɔ": (560, 860, 2420), "ʌ": (640, 1190, 2400), "ʊ": (440, 1020, 2250),
    "u": (300, 800, 2240), "œ": (490, 1480, 2400), "ə": (480, 1500, 2500), "ɝ": (490, 1350, 1690),
}  # fmt: skip


def rows(coded, scale=lambda f: f, header="vowel,F1,F2,F3"):
    "Six tokens of each `label=phoneme` in `coded`, with as many formants as `header` has."
    lines = [header]
    for label, phoneme in (pair.split("=") for pair in coded.split()):
        for size in np.linspace(0.98, 1.02, 6):
            values = scale(size * np.array(SAID[phoneme][: header.count("F")]))
            lines.append(",".join([label, *map(str, values)]))
    return "\n".join(lines) + "\n"


def assert_right(table, coded, formants=3):
    means = table.groupby("phoneme", sort=False)[F[:formants]].mean()
    assert list(means.index) == [pair.split("=")[1] for pair in coded.split()]
    assert np.allclose(means, [SAID[p][:formants] for p in means.index], rtol=1e-3)


def refusal(read, text, **options):
    with pytest.raises(ValueError) as caught:
        read(text, **options)
    return str(caught.value)


def offered(message, name):
    "The values that `message` offers for the argument `name`."
    return [ast.literal_eval(v) for v in re.findall(rf"\b{name}=('.*?'|\[.*?\])", message)]


@pytest.mark.parametrize(
    ("coded", "options"),
    [
        ("iy=i eh=ɛ ah=ɑ uh=ʌ oo=ʊ", {}),  # nearly ARPAbet
        ("iy=i eh=ɛ ah=ɑ uh=ʌ oo=ʊ", {"labels": {"oo": "ʊ"}}),
        ("iy=i eh=ɛ uh=ʌ", {}),  # valid ARPAbet, which the formants deny
        ("ie=i aa=ɑ ɛ=ɛ", {}),  # spelling with a letter of IPA
        ("i=i ɛ=ɛ ou=u", {}),
        ("i=i oe=u œ=œ", {"labels": "ipa"}),
        ("i=i oe=u 9=œ", {}),
        ("i=i a=ɑ oe=u", {}),
        ("i=u u=i", {"labels": "ipa"}),
        ("heed=i hid=ɪ had=æ hod=ɑ", {}),  # words
        ("hid=ɪ had=æ", {"labels": "ipa"}),
        ("bi=i bu=u", {}),
        ("bɪt=ɪ bʌt=ʌ", {}),
        ("KIT=ɪ LOT=ɑ DRESS=ɛ", {}),
        ("I=i A=ɑ U=u", {}),
        ("1=i 2=ɑ 3=u", {}),
    ],
)
def test_doubtful_labels_are_refused_and_the_form_that_is_offered_mends_them(read, coded, options):
    (form,) = offered(refusal(read, rows(coded), **options), "labels")
    assert "dictionary lacks" in refusal(read, rows(coded), labels=form)
    truth = dict(pair.split("=") for pair in coded.split())
    filled = re.sub(r"([^,]+)=\?", lambda found: f"{found[1]}={truth[found[1]]}", form)
    assert_right(read(rows(coded), labels=filled), coded)
    assert_right(read(rows(coded), labels=truth), coded)


@pytest.mark.parametrize(
    "coded", ["i=i 3'=ɝ {=æ V=ʌ", "i=i 3`=ɝ", "i=i oe=œ ɑ=ɑ", "iy=i er=ɝ aa=ɑ"]
)
def test_labels_that_settle_their_scheme(read, coded):
    assert_right(read(rows(coded)), coded)


def test_a_dictionary_is_believed_with_a_warning(read):
    with pytest.warns(UserWarning, match="/y/ has an F2 of 800"):
        table = read(rows("u=u x=ə"), labels={"u": "y", "x": None})
    assert set(table.phoneme) == {"y", "x"} and table.attrs["unknown_labels"] == ["x"]


@pytest.mark.parametrize(("name", "weak", "strong"), [("stress", 0, 1), ("Stress", "0.0", "2.0")])
@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_stress_in_its_own_column(read, tmp_path, name, weak, strong, case):
    coded = f"{case('AH')},{weak}=ə {case('AH')},{strong}=ʌ {case('IY')},{weak}=i"
    table = read(rows(coded, header=f"vowel,{name},F1,F2,F3"))
    assert_right(table, coded)
    write_csv(table, tmp_path / "again.csv")
    assert_right(read_formants(tmp_path / "again.csv"), coded)


@pytest.mark.parametrize("separator", "\t,; ")
def test_a_stress_mark_is_not_a_quotation(read, separator):
    coded = '"i=i "E=ɛ A=ɑ "u=u'
    assert_right(read(rows(coded).replace(",", separator)), coded)


SCALES = {
    "khz": lambda f: f / 1000,
    "mel": lambda f: 2595 * np.log10(1 + f / 700),
    "mel-praat": lambda f: 550 * np.log(1 + f / 550),
    "mel-fant": lambda f: 1000 * np.log2(1 + f / 1000),
    "bark": lambda f: 26.81 * f / (1960 + f) - 0.53,
    "bark-praat": lambda f: 7 * np.arcsinh(f / 650),
}


@pytest.mark.parametrize("unit", SCALES)
@pytest.mark.parametrize("header", ["F1,F2,F3", "F1({0}),F2({0}),F3({0})", "F1_{0},F2_{0}"])
def test_a_doubtful_unit_is_refused_and_the_right_one_is_offered(read, unit, header):
    coded, header = "i=i ɛ=ɛ ɑ=ɑ u=u", header.format(unit.split("-")[0])
    text = rows(coded, SCALES[unit], f"vowel,{header}")
    if "khz" not in header:
        units = offered(refusal(read, text), "unit")
        assert unit in units and all(len(read(text, unit=other)) == 24 for other in units)
    assert_right(read(text, unit=unit), coded, header.count("F"))


@pytest.mark.parametrize(("used", "passed"), [("mel-praat", "mel"), ("mel", "mel-praat")])
@pytest.mark.parametrize("header", ["vowel,F1,F2,F3", "vowel,F1,F2"])
def test_the_wrong_formula_is_refused(read, used, passed, header):
    text = rows("i=i ɛ=ɛ ɑ=ɑ", SCALES[used], header)
    assert used in offered(refusal(read, text, unit=passed), "unit")


def test_praats_scales_agree_with_praat(read):
    praat = pytest.importorskip("parselmouth.praat")
    for unit in "Mel", "Bark":
        script = f'writeInfo: hertzTo{unit} (500), ",", hertzTo{unit} (1500)'
        text = "vowel,F1,F2\nə," + praat.run(script, capture_output=True)[1]
        assert np.allclose(read(text, unit=f"{unit}-Praat")[F[:2]], [500, 1500])


@pytest.mark.parametrize("codes", [["Inf"], ["inf", "-Inf"], ["n.a.", "Infinity"], ["99999", "1"]])
def test_the_missing_codes_that_are_offered_work(read, codes):
    text = rows("i=i") + "".join(f"i,{code},2260,3010\n" for code in codes)
    (missing,) = offered(refusal(read, text), "missing")
    table = read(text, missing=missing)
    assert table.attrs["missing"] == {"F1": len(codes)}
    assert_right(table, "i=i")


@pytest.mark.parametrize("mark", ",.")
def test_the_thousands_mark_that_is_offered_works(read, mark):
    text = f"vowel;F1;F2\ni;300;2{mark}200\nu;300;800\nɔ;500;900\n"
    (thousands,) = offered(refusal(read, text), "thousands")
    assert read(text, thousands=thousands).F2.tolist() == [2200, 800, 900]


def test_columns_that_are_asked_for_can_be_named(read):
    text = "sound,phone,low,high\nk,i,300,2200\n"
    assert "formants=" in refusal(read, text)
    assert "label=" in refusal(read, text, formants=["low", "high"])
    table = read(text, formants=["low", "high"], label="phone")
    assert core(table)[0][:3] == ["i", 300, 2200] and table.F3.isna().all()


def test_f3_may_be_absent(read):
    table = read("F1, F2, F3\n" + rows("i=i ɑ=ɑ", header="vowel,F1,F2"))
    assert_right(table, "i=i ɑ=ɑ", 2)
    assert Targets.from_table(table).free[:, 2].all()


def test_a_listing_without_labels(read):
    text = "Time_s   F1_Hz   F2_Hz   F3_Hz\n0.41   500   1800.25   2500\n"
    assert "phoneme=" in refusal(read, text)
    assert core(read(text, phoneme="ɛ")) == VALUES[1:2]


@pytest.mark.parametrize("form", ["text", "short text"])
def test_tables_that_praat_saves_as_text(tmp_path, form):
    parselmouth = pytest.importorskip("parselmouth")
    (tmp_path / "t.csv").write_text(PLAIN, "utf-8")
    call, path = parselmouth.praat.call, tmp_path / "t.Table"
    table = call("Read Table from comma-separated file", str(tmp_path / "t.csv"))
    call(table, "Append column", "note")
    call(table, "Set string value", 2, "note", 'said "2"\ttwice')
    call(table, f"Save as {form} file", str(path))
    assert core(read_formants(path)) == VALUES
    assert read_formants(path).note[1] == 'said "2"\ttwice'
    call(call(table, "Extract rows where", "row = 1"), "Save as binary file", str(path))
    with pytest.raises(ValueError, match="not text"):
        read_formants(path)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("names", [["vowel", *F], ["Vowel\nlabel", *(f"{f}\r\n(Hz)" for f in F)]])
def test_line_breaks_in_the_header(tmp_path, suffix, names):
    cells, path = pd.DataFrame(VALUES, columns=names), tmp_path / f"t.{suffix}"
    cells.insert(0, "Speaker\nID", [1, 2, 2])
    (cells.to_csv if suffix == "csv" else cells.to_excel)(path, index=False)
    table = read_formants(path, label=names[0])
    assert core(table) == core(read_formants(path)) == VALUES
    assert table[speaker_column(table)].tolist() == [1, 2, 2]


@pytest.mark.parametrize("names", [["NA", "JB"], ["01", "1"], ["1.1", "1.10"], ["1", "NA"]])
def test_speakers_keep_their_names(read, names):
    table = read("speaker,vowel,F1,F2\n" + "".join(f"{name},i,300,2200\n" for name in names))
    assert table.speaker.tolist() == names


def test_other_columns_keep_their_types(read):
    table = read(
        "vowel;F1;F2;n;t;ok;code;word\ni;300;2200;1;-0,5;True;01;nan\ni;300;2200;2;NA;False;1;x"
    )
    assert table.iloc[0, 6:].tolist() == [1, -0.5, True, "01", "nan"] and np.isnan(table.t[1])


def test_speakers_who_are_numbered_within_each_recording(read):
    lines = [f"IY1,300,2200,{file},{n}\n" for file in "ab" for n in (1, 2)]
    table = read("label,F1,F2,file_name,speaker_num\n" + "".join(lines))
    assert table[speaker_column(table)].nunique() == 4


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        (rows("i=i", SCALES["mel-praat"], "vowel,F1 (mel),F2 (mel),F3 (mel)"), r"--unit \S+"),
        (rows("i=i") + "i,-Inf,n.a.,3000\n", "--missing .*"),
        (rows("heed=i"), r"--labels \S+"),
        (rows("i=i").replace("vowel", "x"), "--phoneme"),
    ],
    ids=["unit", "missing", "labels", "phoneme"],
)
def test_remedies_work_on_the_command_line(tmp_path, capsys, text, remedy):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    learn = ["learn", "--table", str(tmp_path / "t.csv"), "--out", str(tmp_path / "out")]
    learn += ["--phonemes", "x"]  # which stops it once the table is read, and lists what it holds
    assert main(learn) == 1
    typed = re.search(remedy, capsys.readouterr().err)[0].replace("?", "i")
    assert main([*learn, *shlex.split(typed), *["i"] * (typed == "--phoneme")]) == 1
    assert "among ['i']" in capsys.readouterr().err


CLEAN = [(10, 291.5, 2247.4), (10, 552.8, 1812.0), (10, 748.1, 1342.2)]


@pytest.mark.parametrize(
    ("name", "options", "phonemes", "figures"),
    [
        ("stress_column.csv", {}, "əʌiɑɛ", [(12, 451.5), (6, 650.2)]),
        ("partial_dictionary.csv", {"labels": "iy=i,eh=ɛ,ah=ɑ,aw=ɔ,uh=ʌ,oa=o,oo=ʊ"}, "iɛɑɔʌoʊ", []),
        ("spelling_with_one_ipa_letter.csv", {"labels": "ie=i,aa=a,oe=u,œ=œ,uu=y"}, "iauœy", []),
        ("hvd_words.csv", {"labels": "hid=ɪ,head=ɛ,had=æ,hod=ɑ,hud=ʌ"}, "ɪɛæɑʌ", []),
        ("phontools_rhotic.csv", {}, "iɝɑ", CLEAN),
        ("two_formants.csv", {}, "ieaou", [(6, 289.8, 2286.2)]),
        ("two_files_one_speaker_num.csv", {}, "iɛɑ", []),
        ("praat_mel.csv", {"unit": "mel-praat"}, "iɛa", CLEAN),
        ("praat_text.Table", {}, "iɛa", CLEAN),
        ("header_with_line_breaks.xlsx", {}, "iɛa", CLEAN),
        ("utf8_chinese_word.csv", {}, "iɛa", CLEAN),
        ("inf_cell.csv", {"missing": ["Inf"]}, "iɛa", [(10, 291.7)]),
    ],
)
def test_known_faults(reference, name, options, phonemes, figures):
    if not (path := reference.parent / "cases" / name).exists():
        pytest.skip("there is no folder of cases beside the reference data")
    for option in options:
        with pytest.raises(ValueError, match=f"pass {option}="):
            read_formants(path)
    table = read_formants(path, **options)
    assert Targets.from_table(table).phonemes == tuple(phonemes)
    assert table[speaker_column(table)].nunique() == (1 if len(phonemes) > 3 else 2)
    for (_, own), expected in zip(table.groupby("phoneme", sort=False), figures, strict=False):
        found = len(own), own.F1.mean(), own.F2.mean()
        assert found[: len(expected)] == pytest.approx(expected, abs=0.1)
