import pytest

from heatpilot.shared.tariff import Tariff
from heatpilot.shared.validation import UserError, read_toml, validate


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"vat_precent": 19}, "unknown setting 'vat_precent'; use vat_percent"),
        ({"vat_percent": 19, "VAT_percent": 7}, "vat_percent is given twice; remove one"),
        ({"fee_per_kwh": float("inf")}, "fee_per_kwh: Input should be a finite number"),
        (
            {"fee_per_kwh": "secret"},
            "fee_per_kwh: should be a plain number such as 1.5, with no unit",
        ),
    ],
)
def test_a_mistake_is_named_without_its_value(given, message):
    with pytest.raises(UserError, match=f"^a.toml: {message}$"):
        validate(Tariff, given, "a.toml")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"#" * 1_000_001, "larger than the limit"),
        ("a = 1".encode("utf-16"), "save it as UTF-8"),
        (b"a = " + b"[" * 5000, "not valid TOML"),
        (b"a = " + b"9" * 5000, "not valid TOML"),
    ],
    ids=["absent", "large", "utf-16", "deep", "long number"],
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, content, message):
    if content:
        (tmp_path / "a.toml").write_bytes(content)
    with pytest.raises(UserError, match=f"a.toml: .*{message}"):
        read_toml(tmp_path / "a.toml")


def test_names_in_any_letter_case_outrank_the_defaults_that_they_are_merged_with(tmp_path):
    (tmp_path / "a.toml").write_text("VAT_Percent = 7")
    assert (
        validate(Tariff, {"vat_percent": 19} | read_toml(tmp_path / "a.toml"), "").vat_percent == 7
    )


@pytest.mark.parametrize("line", ["{} = 1", "[{}]", "table = {{ {} = 1 }}"])
@pytest.mark.parametrize("part", ["a", '"a,b" ', "'a'"])
def test_a_name_of_thousands_of_dotted_parts_is_refused_before_it_is_parsed(tmp_path, line, part):
    (path := tmp_path / "deep.toml").write_text("a = 1\n" + line.format(".".join([part] * 30_000)))
    with pytest.raises(UserError, match="line 2: a name has more than 32"):
        read_toml(path)
