"""The random content of one invoice: parties, items, amounts, dates and numbers. Amounts are in cents."""

from dataclasses import dataclass
from datetime import date, timedelta
from random import Random
from typing import NamedTuple

from ner_core.invoices import locales
from ner_core.invoices.generator import identifiers, names
from ner_core.invoices.generator.names import Party
from ner_core.invoices.generator.template import Template


class LineItem(NamedTuple):
    name: str
    quantity: int
    unit_price: int
    tax_rate: float  # in percent

    @property
    def total(self) -> int:
        return self.quantity * self.unit_price


class TaxLine(NamedTuple):
    rate: float  # in percent
    base: int
    tax: int


@dataclass(frozen=True)
class Amounts:
    items: list[LineItem]
    prices_include_tax: bool
    discount: int
    shipping: int
    tax_lines: list[TaxLine]
    net: int
    vat: int
    total: int
    rounding: int  # the cash rounding that `total` includes
    paid: int


@dataclass(frozen=True)
class InvoiceData:
    seller: Party
    buyer: Party
    contact_name: str
    city: str
    number: str
    issue_date: date
    payment_term_days: int
    due_date: date
    ibans: list[str]
    payment_reference: str | None
    amounts: Amounts


def generate_invoice_data(template: Template, random: Random) -> InvoiceData:
    """Return the content of one invoice of `template`, drawn from `random`."""
    country, language = template.country, template.language
    faker = names.get_faker(country["locale"])
    faker.seed_instance(random.getrandbits(48))
    is_export = template.bernoulli("sells abroad", 0.1, billing=0.35)
    buyer_country = random.choice(list(locales.load_table("countries").values())) if is_export else country
    issue_date = date(2008, 1, 1) + timedelta(random.randrange(25 * 365))
    payment_term_days = random.choice([7, 8, 10, 14, 14, 15, 21, 30, 30, 30, 45, 60, 90])
    (days_until_due,) = random.choices(
        [payment_term_days, 0, -random.randint(1, 40)], [85, 40 if template.kind == "billing" else 8, 1]
    )
    has_seller_country = template.bernoulli("seller's country", 0.3, billing=0.7)
    has_buyer_country = is_export or template.bernoulli("buyer's country", 0.3)
    iban_count, is_belgian = _choose_iban_count(template), country.get("iban") == "BE"
    has_reference = iban_count > 0 and template.bernoulli("communication", 0.8 if is_belgian else 0.1)
    return InvoiceData(
        seller=names.generate_party(language, country, random, has_country_line=has_seller_country),
        buyer=names.generate_party(language, buyer_country, random, has_country_line=has_buyer_country),
        contact_name=f"{faker.first_name()} {faker.last_name()}",
        city=faker.city(),
        number=identifiers.generate_document_number(language, issue_date, random, is_invoice=True),
        issue_date=issue_date,
        payment_term_days=payment_term_days,
        due_date=issue_date + timedelta(days_until_due),
        ibans=[identifiers.generate_iban(country["iban"], random) for _ in range(iban_count)],
        payment_reference=(
            identifiers.generate_payment_reference(random, is_belgian=is_belgian) if has_reference else None
        ),
        amounts=_generate_amounts(template, random),
    )


def _choose_iban_count(template: Template) -> int:
    probability = 0.5 if template.language == "en" else 0.92
    has_iban = template.bernoulli(
        "iban", probability, billing=probability / 2, shop=probability / 2, receipt=0
    )
    if has_iban and "iban" in template.country:
        return template.weighted_choice("accounts", {1: 80, 2: 15, 3: 5})
    return 0


def _generate_amounts(template: Template, random: Random) -> Amounts:
    kind = template.kind
    sells_goods = kind in ("shop", "receipt") or (kind == "trade" and random.random() < 0.5)
    is_taxed = random.random() > (0.35 if template.country["locale"] == "en_US" else 0.1)
    items = _generate_items(template, random, sells_goods, is_taxed)

    amounts_by_rate: dict[float, int] = {}
    for item in items:
        amounts_by_rate[item.tax_rate] = amounts_by_rate.get(item.tax_rate, 0) + item.total
    first_rate = items[0].tax_rate  # the discount and the shipping have this rate
    discount = shipping = 0
    if random.random() < 0.15:
        discount = round(amounts_by_rate[first_rate] * random.choice([0.05, 0.1, 0.2]))
    if sells_goods and kind != "receipt" and random.random() < (0.6 if kind == "shop" else 0.15):
        shipping = random.choice([395, 499, 695, 1000, 2500])
        if items[0].unit_price < 0:  # a credit note
            shipping = -shipping
    amounts_by_rate[first_rate] += shipping - discount

    prices_include_tax = is_taxed and template.bernoulli(
        "tax included", 0.04, shop=0.35, receipt=0.7, billing=0.08
    )
    tax_lines = [
        _compute_tax_line(rate, amount, prices_include_tax) for rate, amount in amounts_by_rate.items()
    ]
    net, vat = sum(line.base for line in tax_lines), sum(line.tax for line in tax_lines)
    total = net + vat
    if vat and random.random() < 0.02:  # a rounding error
        total += random.choice([-1, 1])
    rounding = 2 - (total + 2) % 5 if template.bernoulli("cash rounding", 0.02, receipt=0.5) else 0
    total += rounding
    fully_paid_weight = 35 if kind in ("billing", "shop") else 6
    (paid,) = random.choices([0, total, round(total * random.uniform(0.1, 0.7))], [60, fully_paid_weight, 7])
    if kind == "receipt":
        paid = 0
    return Amounts(items, prices_include_tax, discount, shipping, tax_lines, net, vat, total, rounding, paid)


def _generate_items(template: Template, random: Random, sells_goods: bool, is_taxed: bool) -> list[LineItem]:
    kind, country_rates = template.kind, template.country["rates"]
    products = locales.load_phrases(template.language, "products")["goods" if sells_goods else "services"]
    if random.random() < 0.15:
        tax_rates = random.sample(country_rates, 2)
    else:
        tax_rates = [random.choice([*country_rates, country_rates[0], country_rates[0]])]
    is_credit_note = kind != "receipt" and random.random() < 0.05
    if sells_goods and random.random() < 0.1:
        item_count = random.randint(12, 45)
    else:
        item_count = random.choice([1, 1, 1, 2, 2, 3, 4, 6])
    max_price_exponent = random.choice([3.5, 4.2] if kind in ("receipt", "shop", "billing") else [4, 5, 5.8])
    items = []
    for _ in range(item_count):
        price = round(10 ** random.uniform(2.1, max_price_exponent))
        price = random.choice([price, price // 100 * 100, price // 100 * 100 + 99])
        if random.random() < 0.6:
            name = random.choice(products)
        else:
            name = names.generate_filler_text(template.language, random, 4)
        brand = names.generate_brand_name(random)
        if random.random() < 0.3:
            name = f"{brand} {name}"
        quantity = random.choice([1, 1, 1, 2, 3, random.randint(1, 10 if kind == "receipt" else 60)])
        tax_rate = random.choice(tax_rates) if is_taxed else 0
        items.append(LineItem(name, quantity, -price if is_credit_note else price, tax_rate))
    return items


def _compute_tax_line(rate: float, amount: int, includes_tax: bool) -> TaxLine:
    if includes_tax:
        tax = round(amount * rate / (100 + rate))
        return TaxLine(rate, amount - tax, tax)
    return TaxLine(rate, amount, round(amount * rate / 100))
