import csv
import io
import json
import random
import re

import headrace as hr
import pytest
from headrace.processors import ConvertRecord
from headrace.services import CSVReader, CSVRecordSetWriter, JsonRecordSetWriter, JsonTreeReader
from records import converted, refusal, runner

CLEAN = 'zip,city,price,paid\n007,Zürich,1.10,true\n12345,"Paris, TX",2,false\n'
AS_JSON = (
    '[{"zip":"007","city":"Zürich","price":1.10,"paid":true},'
    '{"zip":"12345","city":"Paris, TX","price":2,"paid":false}]'
)


def with_separator(separator):
    return CLEAN.replace(",", separator).replace(f"Paris{separator}", "Paris,")


def schema(**fields):
    return json.dumps(
        {"type": "record", "fields": [{"name": name, "type": one} for name, one in fields.items()]}
    )


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "\n" + CLEAN.replace("\n", "\n\n"),
        ",,,\n" + CLEAN.replace("\n", "\n,,,\n  \n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("true", "TRUE").replace("false", "False"),
        *map(with_separator, [";", "\t", "|", ", ", " ; "]),
        "sep=;\r\n" + with_separator(";"),
        '"zip","city","price","paid"\n"007","Zürich","1.10","true"\n"12345","Paris, TX","2","false"\n',
    ],
)
def test_csv_as_people_save_it_reads_like_a_clean_file(saved):
    assert converted(saved).decode() == AS_JSON


@pytest.mark.parametrize(
    ("saved", "cause", "cure"),
    [
        ("Orders\n" + CLEAN, "line 2: field 2 .* title .* skip_lines", {"skip_lines": 1}),
        ("Orders,,,\n" + CLEAN, "skip_lines", {"skip_lines": 1}),
        ("Orders, by city, 2026, draft\n" + CLEAN, "line 2, .*skip_lines to 1", {"skip_lines": 1}),
        ("Orders,Europe,Spring,Draft\n\n" + CLEAN, "line 3, .*skip_lines to 2", {"skip_lines": 2}),
        (",Orders,by,city\nDate:,2026-01-31,,\n" + CLEAN, "line 3, .*skip_lines to 2", {"skip_lines": 2}),
        ("Orders\r\n\r\n" + with_separator(";"), "line 3: .*skip_lines", {"skip_lines": 1}),
        (
            with_separator(";").replace("1.10", "1,10"),
            '"price" .* 1,10.*decimal_comma',
            {"decimal_comma": True},
        ),
        ("# by hand\n" + CLEAN, "skip_lines", {"comment_marker": "#"}),
        (
            CLEAN.encode("cp1252"),
            "line 2 is not valid UTF-8. Set character_set",
            {"character_set": "windows-1252"},
        ),
        (CLEAN.encode("utf-16-le"), "character_set", {"character_set": "UTF-16LE"}),
        (CLEAN.replace('"Paris, TX"', r"Paris\, TX"), "line 3: field 5", {"escape_character": "\\"}),
    ],
)
def test_an_ambiguous_file_fails_with_the_setting_that_reads_it(saved, cause, cure):
    assert re.search(cause, refusal(saved))
    assert converted(saved, CSVReader(**cure)).decode() == AS_JSON


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n3", "line 3: it has 1 of the header's 2 fields"),
        ('a,b\n"x\ny",2\n1,"open\n2,3\n', "line 4: a quote is opened and never closed"),
        ('a,b\n"x"y,2\n', "line 2: text follows a closing quote"),
        ("a,b,a\n1,2,3\n", 'two columns named "a"'),
        ("a,b\n1,2\n\ufeffa,b\n3,4\n", "line 3: it repeats the header"),
        ("a,b;c\n1,2;3\n", "Set value_separator"),
        ("a,b\n" + "1,2\n" * 200_000 + "3\n", "line 200002: "),
        (",".join(f"c{n}" for n in range(50_001)), "more than 50000"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_csv_names_its_line_and_its_cause(text, cause):
    assert cause in refusal(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a":1}\n{"a":}\n', "line 2 is not valid JSON"),
        ('{"a":1}\n{"a":2\n{"a":3}\n', "line 3 is not valid JSON"),
        ('[{"a":1}', "before its array is closed"),
        ('[{"a":1} {"a":2}]', "a comma or ]"),
        ('[{"a":1},\n2]', "line 2 has"),
        ('{"a":1,"a":2}', 'two fields named "a"'),
        ('{"a":"\\ud800"}', "surrogate"),
        (b'{"a":"\xe9"}', "not valid UTF-8"),
    ],
)
def test_bad_json_names_its_line_and_its_cause(text, cause):
    assert cause in refusal(text, JsonTreeReader())


LINES = '{"a":1.10,"b":{"c":[1,"x y"]}}\n{"b":null,"d":12345678901234567890}\n'


@pytest.mark.parametrize(
    "saved",
    [
        LINES,
        LINES.replace("\n", ""),
        LINES.replace("\n", "\r\n\r\n\ufeff").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.replace(":", " :\n\t").replace(",", " , "),
        "[" + LINES.replace("\n", ",", 1) + "]",
        "[" + LINES.replace("\n", "][]\n[", 1) + "]",
    ],
)
def test_json_in_any_layout_keeps_its_values_as_written(saved):
    assert converted(saved, JsonTreeReader(), JsonRecordSetWriter("output-oneline")).decode() == LINES


def test_records_can_start_at_a_nested_field():
    text = '{"meta":{"n":2},"result":{"data":[{"a":1},{"a":2}]}}'
    assert converted(text, JsonTreeReader(starting_field_name="data")) == b'[{"a":1},{"a":2}]'
    assert 'no field "rows"' in refusal(text, JsonTreeReader(starting_field_name="rows"))


def test_deep_nesting_passes_through():
    text = '[{"a":' + "[" * 100_000 + "]" * 100_000 + "}]"
    assert converted(text, JsonTreeReader()).decode() == text


def test_a_column_is_typed_by_all_its_values_however_late_they_come():
    rows = json.loads(converted("a,b\n" + "1,2\n" * 100_000 + "3,04\n"))
    assert (rows[0], rows[-1]) == ({"a": 1, "b": "2"}, {"a": 3, "b": "04"})
    assert converted("a,b,c\n12e345,+1,1e3\n") == b'[{"a":"12e345","b":"+1","c":1e3}]'
    assert converted("a\n1\n", CSVReader(schema_access_strategy="csv-header-derived")) == b'[{"a":"1"}]'


@pytest.mark.parametrize("text", ['[{"tags":"a;b"},{"tags":"c;d"}]', '[{"a|b":"1|2"}]'])
def test_one_column_is_read_as_it_was_written(text):
    assert converted(converted(text, JsonTreeReader(), CSVRecordSetWriter())) == text.encode()


def test_csv_gets_a_column_for_every_field_and_keeps_every_record():
    text = '{"a":""}{"b":" x"}{}{"a":"say \\"hi\\"","c":{"d":[1.10]}}'
    written = converted(text, JsonTreeReader(), CSVRecordSetWriter())
    assert written == b'a,b,c\n"",,\n," x",\n"",,\n"say ""hi""",,"{""d"":[1.10]}"\n'
    assert converted("a,b\n", writer=CSVRecordSetWriter()) == b"a,b\n"


@pytest.mark.parametrize(
    ("settings", "written"),
    [
        ({"value_separator": "\\t", "include_header_line": False}, "é\t-1\t\t'=A1\n".encode()),
        ({"null_string": "NULL", "record_separator": "\r\n"}, "a,b,c,d\r\né,-1,NULL,'=A1\r\n".encode()),
        ({"escape_formulas": False, "character_set": "windows-1252"}, b"a,b,c,d\n\xe9,-1,,=A1\n"),
    ],
)
def test_the_csv_writer_follows_its_settings(settings, written):
    text = '{"a":"é","b":-1,"c":null,"d":"=A1"}'
    assert converted(text, JsonTreeReader(), CSVRecordSetWriter(**settings)) == written


def test_text_stays_text_in_a_spreadsheet_by_default():
    written = converted("=a,b\n@x,-1\n+1+1,-2+3\n", writer=CSVRecordSetWriter())
    assert written == b"'=a,b\n'@x,-1\n'+1+1,'-2+3\n"


def test_what_the_csv_writer_cannot_write_is_an_error():
    assert "cannot hold" in refusal("a\n東\n", writer=CSVRecordSetWriter(character_set="windows-1252"))
    assert "without quotes" in refusal('a,b\n"1,2",3\n', writer=CSVRecordSetWriter(quote_mode="NONE"))


def awkward_rows(seed, count):
    choose = random.Random(seed)
    pieces = ["a", "é", "😀", ",", ";", '"', '""', "\\", "\n", "\r\n", " ", "#", "{", "}", "x" * 40]
    return [
        {name: "".join(choose.choices(pieces, k=choose.randint(1, 6))) + "z" for name in "abc"}
        for _ in range(count)
    ]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_csv_agrees_with_pythons_across_many_chunks(quoting):
    rows, text = awkward_rows(quoting, 20_000), io.StringIO(newline="")
    writer = csv.DictWriter(text, "abc", quoting=quoting)
    writer.writeheader()
    writer.writerows(rows)
    as_json = converted(text.getvalue())
    assert json.loads(as_json) == rows
    back = converted(as_json, JsonTreeReader(), CSVRecordSetWriter()).decode()
    assert list(csv.DictReader(io.StringIO(back, newline=""))) == rows


@pytest.mark.parametrize("mode", ["MINIMAL", "NONE"])
@pytest.mark.parametrize("separator", [",", "§§"])
def test_csv_with_escapes_and_comments_reads_back_what_it_wrote(separator, mode):
    rows, dialect = awkward_rows(2, 10_000), {"escape_character": "\\", "comment_marker": "#"}
    written = converted(
        json.dumps(rows), JsonTreeReader(), CSVRecordSetWriter(separator, quote_mode=mode, **dialect)
    )
    assert json.loads(converted(written + b"# it's 5\" long\n", CSVReader(separator, **dialect))) == rows


def test_input_too_large_to_keep_is_read_again_and_a_long_record_is_no_trouble():
    rows = [{"n": n, "text": "x" * (3_000_000 if n == 7 else 1000)} for n in range(16_000)]
    as_csv = converted(json.dumps(rows), JsonTreeReader(), CSVRecordSetWriter())
    assert json.loads(converted(as_csv)) == rows


def test_damaged_input_is_read_or_refused_and_never_breaks_the_processor():
    choose = random.Random(3)
    for reader, sound in [
        (CSVReader(escape_character="\\", comment_marker="#"), CLEAN),
        (JsonTreeReader(), LINES),
    ]:
        with runner(ConvertRecord("r", "w"), reader) as run:
            for _ in range(1500):
                damaged = bytearray(sound.encode())
                for _ in range(choose.randint(1, 4)):
                    at = choose.randrange(len(damaged))
                    damaged[at : at + choose.randrange(3)] = [choose.choice(b'",;\\\n\r #{}[]:\xc3\x00e-')]
                run.enqueue(bytes(damaged[: choose.randint(0, 2 * len(damaged))]))
            outputs = [json.loads(one.read()) for one in run.run().output()]
            assert outputs and len(outputs) + len(run.output("failure")) == 1500


def test_a_stated_schema_names_types_and_picks_the_fields():
    text = schema(id="long", zip="string", cost=["null", "double"])
    assert (
        converted("ZIP,id,other\n1,007,x\n", CSVReader(schema_text=text))
        == b'[{"id":7,"zip":"1","cost":null}]'
    )
    headless = CSVReader(schema_text="${avro.schema}", treat_first_line_as_header=False)
    assert (
        converted("1,2,.50\n", headless, attributes={"avro.schema": text})
        == b'[{"id":1,"zip":"2","cost":0.50}]'
    )
    assert converted("zip,id\n5,6\n", writer=CSVRecordSetWriter(schema_text=text)) == b"id,zip,cost\n6,5,\n"


@pytest.mark.parametrize(
    ("avro", "value", "cause"),
    [
        ("long", "1.5", "a whole number"),
        ("long", "1" * 20, "a whole number"),
        ("long", "", 'no "a"'),
        ({"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}, "1.234", "2 after it"),
        ({"type": "int", "logicalType": "date"}, "01/02/2024", "a date such as"),
    ],
)
def test_a_value_that_does_not_fit_a_stated_schema_is_never_bent(avro, value, cause):
    assert cause in refusal(f"a,b\n{value},x\n", CSVReader(schema_text=schema(a=avro)))


@pytest.mark.parametrize(
    ("reader", "cause"),
    [
        (CSVReader('"'), "value_separator cannot be"),
        (CSVReader(character_set="klingon"), "not a known character set"),
        (CSVReader(treat_first_line_as_header=False), "needs schema_text"),
        (JsonTreeReader(schema_text=schema(a="integer")), "not an Avro type"),
        (JsonRecordSetWriter(), '"r" is not a record reader'),
    ],
)
def test_a_mistake_in_a_service_makes_the_flow_invalid(reader, cause):
    with pytest.raises(hr.InvalidFlowError, match=cause):
        runner(ConvertRecord("r", "w"), reader)


SCALARS = '{"a":1,"b":null,"c":"x"}'


@pytest.mark.parametrize(
    ("text", "reader", "writer", "nifi"),
    [
        ("", None, None, "[]"),
        ("a,b\n", None, None, "[]"),
        (
            'a,b\nC:\\new\\x,"a\\"b"\n',
            CSVReader(escape_character="\\"),
            None,
            r'[{"a":"C:\new\\x","b":"a\"b"}]',
        ),
        ('{"a":1}{"b":{"c":1},"a":"x"}', JsonTreeReader(), None, '[{"a":1},{"b":{"c":1},"a":"x"}]'),
        (SCALARS, JsonTreeReader(), CSVRecordSetWriter(quote_mode="ALL"), '"a","b","c"\n"1",,"x"\n'),
        (SCALARS, JsonTreeReader(), CSVRecordSetWriter(quote_mode="NON_NUMERIC"), '"a","b","c"\n1,,"x"\n'),
        (SCALARS, JsonTreeReader(), CSVRecordSetWriter(quote_mode="NONE"), "a,b,c\n1,,x\n"),
        (
            '{"a":1,"b":[1,{"c":2}],"e":{}}{"a":2,"b":null,"e":null}',
            JsonTreeReader(),
            JsonRecordSetWriter(pretty_print_json=True),
            '[ {\n  "a" : 1,\n  "b" : [ 1, {\n    "c" : 2\n  } ],\n  "e" : { }\n},'
            ' {\n  "a" : 2,\n  "b" : null,\n  "e" : null\n} ]',
        ),
    ],
)
def test_the_output_is_laid_out_as_nifis(text, reader, writer, nifi):
    assert converted(text, reader, writer).decode() == nifi


@pytest.mark.parametrize(
    ("title", "table"),
    [
        ("Sales, 2026", "name,amount\nAna,1\nBo,2\n"),
        ("Report:;Sales", "name;day\nAna;31.01.2026\nBo;01.02.2026\n"),
        (",Sales", "name,paid\nAna,true\nBo,false\n"),
        ("Sales 2026", "amount\n1\n2\n"),
    ],
)
def test_a_title_as_wide_as_a_narrow_table_does_not_pass_for_its_header(title, table):
    assert "set skip_lines to 1" in refusal(f"{title}\n{table}")
    assert converted(f"{title}\n{table}", CSVReader(skip_lines=1)) == converted(table)
    assert len(json.loads(converted(f"{title}\n{table}", CSVReader(skip_lines=0)))) == 3


@pytest.mark.parametrize(
    "text",
    [
        "key,value\nhost,localhost\nport,80\ntries,3\n",
        "Order ID,Customer\nA1001,Ana\n1002,Bo\n1003,Cy\n",
        "Student Name,Score\nAna,absent\nBo,71\nCy,80\n",
        "Plan Name,Price\nBasic,Free\nPro,$10\nTeam,$25\n",
        "First name,Age\nAna,n/a\nBo,3\nCy,4\n",
        "First name,Age,Height\nAna,secret,secret\nBo,3,90\nCy,4,100\n",
        "First name,Home town\nAna,Köln\nBo,Paris\nCy,Rome\n",
    ],
)
def test_a_first_record_of_words_is_not_taken_for_a_header(text):
    assert json.loads(converted(text)) == list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize("mark", [".", " ", "\xa0", "'"])
def test_thousands_beside_a_decimal_comma_are_read_or_refused(mark):
    text = f"a;b\n-1{mark}234{mark}567,50;10.100.200.250\n2,5;1.234\n"
    assert "Set decimal_comma" in refusal(text)
    assert (
        converted(text, CSVReader(decimal_comma=True))
        == b'[{"a":-1234567.50,"b":"10.100.200.250"},{"a":2.5,"b":"1.234"}]'
    )


def test_a_point_that_may_mark_thousands_is_not_taken_for_a_decimal_point():
    text = "a;b\n1.234;0.125\n987;1,5\n"
    assert '"a" has values such as 1.234' in refusal(text, CSVReader(decimal_comma=True))
    stated = CSVReader(decimal_comma=True, schema_text=schema(a="string", b="double"))
    assert converted(text, stated) == b'[{"a":"1.234","b":0.125},{"a":"987","b":1.5}]'


def test_a_label_above_a_table_of_text_does_not_pass_for_its_header():
    assert "set skip_lines to 1" in refusal("Exported by:,Ana\nname,town\nBo,Paris\n")
    assert converted("Name:,Town:\nBo,Paris\n") == b'[{"Name:":"Bo","Town:":"Paris"}]'


@pytest.mark.parametrize("count", [1, 100_000])
def test_a_decimal_comma_stays_in_a_column_of_text(count):
    text = "a;b\n" + "1,5;2,5\n" * count + "3,5;x\n"
    rows = json.loads(converted(text, CSVReader(decimal_comma=True)))
    assert rows == [{"a": 1.5, "b": "2,5"}] * count + [{"a": 3.5, "b": "x"}]


@pytest.mark.parametrize(
    ("usual", "last", "expected"),
    [("1", "2", [1, 2]), ("1", "007", ["1", "007"]), ("true", "x", ["true", "x"]), ('""', "x", ["", "x"])],
)
def test_the_last_of_many_rows_has_its_say_in_their_type(usual, last, expected):
    rows = json.loads(converted("n,a\n" + f"12345678,{usual}\n" * 200_000 + f"1,{last}\n"))
    assert [row["a"] for row in rows] == expected[:1] * 200_000 + expected[1:]


def test_a_field_that_only_the_last_of_many_records_has_gets_a_column():
    text = '{"a":1}\n' * 200_000
    assert converted(text + '{"b":2}', JsonTreeReader(), CSVRecordSetWriter()) == (
        b"a,b\n" + b"1,\n" * 200_000 + b",2\n"
    )
    assert "line 200001" in refusal(text + "{b}", JsonTreeReader(), CSVRecordSetWriter())


def test_commas_between_digits_can_stay_text():
    assert converted("a;b\n1,5;x\n", CSVReader(decimal_comma=False)) == b'[{"a":"1,5","b":"x"}]'
    assert converted("a;b\n1,5;1\nx;2\n") == b'[{"a":"1,5","b":1},{"a":"x","b":2}]'


def test_a_declared_type_neither_hides_a_thousands_mark_nor_has_its_text_rewritten():
    def reader(kind):
        return CSVReader(decimal_comma=True, schema_text=schema(a=kind))

    assert "may mark thousands" in refusal("a;b\n1.234;x\n1.234,5;x\n", reader("double"))
    assert converted("a;b\n1.234,5;x\n", reader("string")) == b'[{"a":"1.234,5"}]'
    points = converted("lat;b\n52.5201;1,5\n48.137;2\n", CSVReader(decimal_comma=True))
    assert [row["lat"] for row in json.loads(points)] == [52.5201, 48.137]


@pytest.mark.parametrize("indent", [None, 1])
def test_json_is_read_whole_wherever_its_quotes_escapes_and_braces_fall(indent):
    draw = random.Random(indent or 0)

    def text():
        return "".join(draw.choices('\\\\"{}[]é\na ', k=draw.randrange(90)))

    rows = [{"a": text(), '"}\\': {text(): [text(), {"n": -1.5, "m": []}]}} for _ in range(3000)]
    saved = json.dumps(rows, indent=indent, ensure_ascii=False)
    assert json.loads(converted(saved, JsonTreeReader())) == rows


def test_json_with_one_wrong_character_is_refused_or_read_as_python_reads_it():
    saved, draw = '{"a": [1.5e3, true, null, {"b": "x\\"}"}],\n "c": -0, "d": "\\u00e9"}', random.Random(0)
    for _ in range(300):
        at = draw.randrange(1, len(saved))
        mangled = saved[:at] + draw.choice(["", *'{}[]",:\\\n0.e-t\0']) + saved[at + 1 :]
        try:
            expected = json.loads(mangled)
        except ValueError:
            assert "line" in refusal(mangled, JsonTreeReader()), mangled
        else:
            assert json.loads(converted(mangled, JsonTreeReader())) == [expected], mangled
