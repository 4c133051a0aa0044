"""The texts of one invoice: its data in its template's phrases and formats, with the fields annotated."""

import re
from collections.abc import Callable
from datetime import timedelta
from random import Random

from ner_core.invoices import locales
from ner_core.invoices.fields import FIELDS
from ner_core.invoices.generator import formatting, identifiers
from ner_core.invoices.generator.canvas import annotate_text
from ner_core.invoices.generator.identifiers import fill_wildcards
from ner_core.invoices.generator.invoice_data import generate_invoice_data
from ner_core.invoices.generator.names import generate_brand_name, generate_filler_text
from ner_core.invoices.generator.template import Template

type _Placeholders = dict[str, Callable[[], str]]

# These labels may also be composed of a noun that both share and a qualifier.
_QUALIFIER_KEYS = {"total_inclusive": "gross", "total_exclusive": "net"}
_BILINGUAL_KEYS = (*FIELDS, "amount_due", "buyer", "paid", "terms")
_TIME_PATTERNS = [
    " 1#:3#",
    " 1#:4#:2#",
    " %:1# PM",
    " 0%:0#:5# AM",
    ", 1#:0#",
    " 0%:3#AM PST",
    " at 1#:2# GMT",
]
_PHONE_PATTERNS = ["+%# %## ### ###", "0%## ######", "(%##) 555-01##", "0% ## ## ## ##", "0%/###.##.##"]
_FILLER_CODE_PATTERNS = [
    "#" * 13, "??" + "#" * 24, "???" + "#" * 14, "?? ###-##", "#.#.##", "%#####", "??#####", "%.#",
    "0%.30 - 1#.00", "(%#)",
]  # fmt: skip


class TextRenderer:
    """Generates an invoice's `data` and renders its texts.

    `renderer[name]` is the text of the placeholder `{name}` in a phrase. A distractor, which resembles a
    field's value but is not one, is drawn from `random` on each access.
    """

    def __init__(self, template: Template, random: Random) -> None:
        self.template, self.random = template, random
        self.data = generate_invoice_data(template, random)
        self.labels = locales.load_phrases(template.language, "labels")
        self.sentences = locales.load_phrases(template.language, "sentences")
        self._placeholders = self._build_other_placeholders() | self._build_field_placeholders()

    def __getitem__(self, name: str) -> str:
        return self._placeholders[name]()

    def fill_placeholders(self, phrase: str, **values: str) -> str:
        """Return `phrase` with each placeholder replaced, from `values` if it is among them."""
        for name, value in values.items():
            phrase = phrase.replace(f"{{{name}}}", value)
        return phrase.format_map(self)

    def render_label(self, key: str, **values: str) -> str:
        """Return the template's label for `key`. One with `values` for its placeholders gets no noise."""
        template = self.template
        label = self.fill_placeholders(template.skewed_choice(f"label {key}", self.labels[key]), **values)
        if key in _QUALIFIER_KEYS and template.bernoulli(f"composed {key}", 0.25):
            part_keys = ("sum", _QUALIFIER_KEYS[key])
            parts = [template.choice(f"{part_key} in {key}", self.labels[part_key]) for part_key in part_keys]
            label = self.fill_placeholders(" ".join(parts))
        if not values:
            label = self._add_label_noise(key, label)
        return label if template.bernoulli("accents", 0.95) else locales.strip_accents(label)

    def render_sentence(self, key: str, **values: str) -> str:
        """Return the template's sentence for `key`, with `values` for some of its placeholders."""
        return self.fill_placeholders(self.template.choice(f"sentence {key}", self.sentences[key]), **values)

    def render_date_with_remark(self, name: str) -> str:
        """Return the date placeholder `name`. Some templates add a remark after it, such as the weekday."""
        if not self.template.bernoulli(f"remark on {name}", 0.15 if name == "due_date" else 0.06):
            return self[name]
        remarks = self.sentences["remark"]
        if name != "due_date":
            remarks = [remark for remark in remarks if not re.search("terms|days", remark)]
        return f"{self[name]} {self.fill_placeholders(self.template.choice(f'remark {name}', remarks))}"

    def render_amount(self, cents: int, field: str | None = None, *, omit_currency: bool = False) -> str:
        """Return `cents` annotated as `field`. See `formatting.format_amount`, also for `omit_currency`."""
        return formatting.format_amount(self.template, cents, field, omit_currency=omit_currency)

    def render_iban(self, index: int) -> str:
        """Return the seller's IBAN at `index`, annotated."""
        return annotate_text("iban", formatting.format_code(self.template, self.data.ibans[index]))

    def render_seller_address(self, separator: str) -> str:
        """Return the seller's address with `separator` between its lines, annotated."""
        return annotate_text("seller_address", self.data.seller.address.replace("\n", separator))

    def _add_label_noise(self, key: str, label: str) -> str:
        """Add the template's translation, typo, filler word and change of case to `label`, if it has any."""
        template = self.template
        if key in _BILINGUAL_KEYS and template.bernoulli("two languages", 0.04, receipt=0):
            language = template.choice("second language", locales.LANGUAGES)
            translation = template.skewed_choice(
                f"other {key}", locales.load_phrases(language, "labels")[key]
            )
            label += " / " + self.fill_placeholders(translation)
        if template.bernoulli(f"misspelt {key}", 0.04):
            label = _add_typo(label, template.make_random(f"typo {key}"))
        if template.bernoulli(f"unheard-of {key}", 0.08):
            word = generate_filler_text(template.language, template.make_random(f"word {key}"), 1)
            forms = [
                f"{word} {label.lower()}",
                f"{label} {word.lower()}",
                f"{label} ({word})",
                f"{word}-{label}",
            ]
            if template.language in ("de", "nl"):
                compound = word + label.lower()
                forms += [compound, compound]
            label = template.choice(f"form {key}", forms)
        if "'" not in label:
            label = template.skewed_choice("label case", [label, label, label, label.title(), label.upper()])
        return label

    def _build_field_placeholders(self) -> _Placeholders:
        template, data, amounts = self.template, self.data, self.data.amounts
        time_of_day = fill_wildcards(template.choice("time", _TIME_PATTERNS), self.random)
        if not template.bernoulli("timed", 0.06, receipt=0.75):
            time_of_day = ""
        # If nothing is paid, the amount due is the total, and often its only occurrence.
        amount_due_field = None if amounts.paid else "total_inclusive"
        return {
            "invoice_number": lambda: annotate_text("invoice_number", data.number),
            "invoice_date": lambda: (
                annotate_text("invoice_date", formatting.format_date(template, data.issue_date)) + time_of_day
            ),
            "due_date": lambda: annotate_text(
                "due_date", formatting.format_date(template, data.due_date, is_secondary=True)
            ),
            "total_inclusive": lambda: self.render_amount(amounts.total, "total_inclusive"),
            "amount_due": lambda: self.render_amount(amounts.total - amounts.paid, amount_due_field),
            "iban": lambda: self.render_iban(0),
            "communication": lambda: annotate_text(
                "communication", formatting.format_code(template, data.payment_reference or "")
            ),
            "seller_name": lambda: annotate_text("seller_name", data.seller.name),
            "seller_address": lambda: self.render_seller_address(", "),
        }

    def _build_other_placeholders(self) -> _Placeholders:
        template, data, random = self.template, self.data, self.random
        country, language = template.country, template.language
        country_code = country.get("iban", "DE")

        def render_nearby_date(min_days: int, max_days: int) -> str:
            value = data.issue_date + timedelta(random.randint(min_days, max_days))
            return formatting.format_date(template, value, is_secondary=True)

        def render_title() -> str:
            title = self.render_label("credit_title" if data.amounts.total < 0 else "title")
            code = fill_wildcards(" (%##)", random)
            return title + code if template.bernoulli("coded title", 0.03) else title

        def render_weekday() -> str:
            name = random.choice(list(formatting.load_weekday_names(language).values()))
            return name[: template.choice("weekday", [3, 9])]

        def make_pattern_renderer(*patterns: str) -> Callable[[], str]:
            return lambda: fill_wildcards(random.choice(patterns), random)

        return {
            "title": render_title,
            "tax": lambda: template.skewed_choice("tax", country["tax"]),
            "currency": lambda: template.choice("currency", country["currencies"])[1],
            "other_currency": lambda: random.choice(["SEK", "PLN", "DKK", "NOK"]),
            "country": lambda: country["name"],
            "city": lambda: data.city,
            "year": lambda: str(data.issue_date.year),
            "weekday": render_weekday,
            "days": lambda: str(data.payment_term_days),
            "person": lambda: data.contact_name,
            "contact": lambda: data.contact_name,
            "buyer_name": lambda: data.buyer.name,
            "company": lambda: generate_brand_name(random),
            "bank": lambda: f"{generate_brand_name(random)} Bank",
            "email": lambda: (
                f"{template.choice('mailbox', ['billing', 'info', 'support'])}@{data.seller.domain}"
            ),
            "site": lambda: f"www.{data.seller.domain}",
            "other_number": lambda: identifiers.generate_document_number(
                language, data.issue_date, random, is_invoice=False
            ),
            "earlier_invoice": lambda: identifiers.generate_document_number(
                language, data.issue_date - timedelta(40), random, is_invoice=True
            ),
            "other_date": lambda: render_nearby_date(*random.choice([(-30, 2), (-3, 0), (0, 0)])),
            "early_date": lambda: render_nearby_date(1, data.payment_term_days - 1),
            "later_date": lambda: render_nearby_date(20, 365),
            "period": lambda: self.render_sentence(
                "period", start=render_nearby_date(-31, -28), end=render_nearby_date(-1, 0)
            ),
            "terms": lambda: self.render_sentence("terms"),
            "method": lambda: self.render_sentence("method"),
            "other_amount": lambda: self.render_amount(round(10 ** random.uniform(3, 6))),
            "small_amount": lambda: self.render_amount(
                random.choice([4000, 1500, random.randint(100, 9000)])
            ),
            "percent": lambda: formatting.format_percentage(template, random.choice([1, 1.5, 2, 3, 10])),
            "buyer_iban": lambda: formatting.format_code(
                template, identifiers.generate_iban(country_code, random)
            ),
            "masked_iban": make_pattern_renderer(
                f"{country_code}## XXXX XXXX XXXX ####", f"{country_code}##xxxxxxxxxxxx####"
            ),
            "creditor": make_pattern_renderer(f"{country_code}##ZZZ###########"),
            "bic": make_pattern_renderer(f"????{country_code}??", f"????{country_code}?#XXX"),
            "tax_id": make_pattern_renderer(
                country["tax_id"], country["tax_id"], "########", "### ### ### #####"
            ),
            "local_bank": make_pattern_renderer("########", "##-##-##", "#########", "### ### ##"),
            "phone": make_pattern_renderer(*_PHONE_PATTERNS),
            "filler_words": lambda: generate_filler_text(language, random, 2),
            "filler_sentence": lambda: generate_filler_text(language, random, 9),
            "filler_code": make_pattern_renderer(*_FILLER_CODE_PATTERNS),
            "digits": make_pattern_renderer("####"),
            "exchange": make_pattern_renderer("%.####"),
        }


def _add_typo(text: str, random: Random) -> str:
    """Drop, double or transpose one inner character of `text`, or repeat it after the next."""
    if len(text) < 6:
        return text
    index = random.randrange(1, len(text) - 1)
    first, second = text[index], text[index + 1]
    replacement = random.choice([second, first + first + second, second + first, first + second + first])
    return text[:index] + replacement + text[index + 2 :]
