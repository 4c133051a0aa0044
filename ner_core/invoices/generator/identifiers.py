"""Random document numbers, IBANs and payment references."""

from datetime import date
from random import Random
from string import ascii_uppercase

from stdnum import iban
from stdnum.iso7064 import mod_97_10

from ner_core.invoices.parsers.codes import get_iban_structure

_WILDCARDS = {"#": "0123456789", "%": "123456789", "?": ascii_uppercase, "*": "0123456789ABCDEF"}
# Besides wildcards, these have {p} for a prefix, {y} and {s} for a long and a short year, {m} and {d}.
_NUMBER_PATTERNS = """%# %## %### %#### %##### %####### %######### 00## 000### 0000%### {y}#### {y}-###
{y}-0### {y}/### {y}{m}### {y}.0### {s}-#### {s}/0### {s}0#### ###/{y} ??-##### ??###### ?{y}####
???-{y}-#### ?{s}-##### ********-000# ********-00## ??-???-{y}-%##### %##-#######-####### ?######
{y}{m}{d}-## %###-####-#### ??{s}???#??? %#######/##/?/## ?#-??##-#### %####-## ????{s}-%#####
%###########""".split()  # noqa: SIM905
_PREFIXED_NUMBER_PATTERNS = """{p}-0### {p}-##### {p}#### {p}-{y}-0### {p}{y}#### {p}/{y}/0### {p}{s}-####
{p}-000### {p}/{y}/{m}/#### {p}{y}{m}-### {p}_%#### {p}########""".split()  # noqa: SIM905
_GROUP_PATTERNS = ["{y}", "{y}", "{s}", "{m}", "{y}{m}", "##", "###", "####", "??", "???"]
_INVOICE_PREFIXES = {
    "en": ["INV", "INV", "IN", "I", "SI", "INVOICE"],
    "nl": ["F", "VF", "FAC", "INV"],
    "fr": ["F", "FA", "FAC", "FC", "FV", "FACT"],
    "de": ["RE", "R", "RG", "AR"],
}
_OTHER_PREFIXES = ["PO", "SO", "ORD", "C", "K", "Q", "BC"]


def fill_wildcards(pattern: str, random: Random) -> str:
    """Fill `pattern` from `random`: `#` is a digit, `%` one above 0, `?` a letter and `*` a hex digit."""
    return "".join(random.choice(_WILDCARDS[char]) if char in _WILDCARDS else char for char in pattern)


def generate_document_number(language: str, issue_date: date, random: Random, *, is_invoice: bool) -> str:
    """Return a number from `random`, which may contain `issue_date` and a prefix in `language`.

    Only the prefixes depend on `is_invoice`, so a model must tell other numbers apart by their labels.
    """
    pattern = random.choice(_PREFIXED_NUMBER_PATTERNS if random.random() < 0.35 else _NUMBER_PATTERNS)
    if random.random() < 0.3:
        groups = [*random.choices(_GROUP_PATTERNS, k=random.randint(0, 2)), "#" * random.randint(2, 7)]
        pattern = random.choice(["{p}", "{p}", "??", "?????", "%#"])
        for group in groups:
            pattern += random.choice(["/", "/", "-", "-", "", ".", "_"]) + group
    prefix = random.choice(_INVOICE_PREFIXES[language] if is_invoice else _OTHER_PREFIXES)
    date_parts = {
        "y": issue_date.year,
        "s": f"{issue_date:%y}",
        "m": f"{issue_date:%m}",
        "d": f"{issue_date:%d}",
    }
    return fill_wildcards(pattern.format(p=prefix, **date_parts), random)


def generate_iban(country_code: str, random: Random) -> str:
    """Return an IBAN of `country_code` from `random`, with valid check digits."""
    account = fill_wildcards(
        get_iban_structure(country_code)[2:].translate(str.maketrans("nac", "#?#")), random
    )
    return country_code + iban.calc_check_digits(f"{country_code}00{account}") + account


def generate_payment_reference(random: Random, *, is_belgian: bool) -> str:
    """Return a valid reference from `random`: a structured communication if `is_belgian`, else ISO 11649."""
    if is_belgian:
        digits = fill_wildcards("#" * 10, random)
        digits += f"{int(digits) % 97 or 97:02}"
        return f"+++{digits[:3]}/{digits[3:7]}/{digits[7:]}+++"
    digits = fill_wildcards("#" * random.randint(6, 18), random)
    return f"RF{mod_97_10.calc_check_digits(digits + 'RF')}{digits}"
