"""Writes src/relive/values/text/words.json: months, units and scales, from Babel's copy of the Unicode CLDR.

Run it from the project's root: python tools/make_words.py
"""

import json
import re
from collections import defaultdict
from pathlib import Path

from babel import Locale
from babel.numbers import format_compact_decimal
from babel.units import format_unit

TARGET = Path("src/relive/values/text/words.json")
LOCALES = "en de fr es it pt nl sv da nb pl tr id ru uk el he ar fa hi th ja zh zh_Hant ko"
# Enough numbers to bring out each plural form.
NUMBERS = (1, 2, 3, 5, 11, 21, 100, 1.5)
# After a number, these are far more often ordinary words of another language.
AMBIGUOUS = {"time", "timer", "times", "jam", "bin", "set", "out", "ago", "sie", "gen", "des", "mile", "lat"}

# For each symbol: its name in the CLDR, and the spellings that the CLDR lacks.
DURATIONS = {
    "second": ("duration-second", "s sec secs"),
    "millisecond": ("duration-millisecond", "ms"),
    "minute": ("duration-minute", "min mins 分間"),
    "hour": ("duration-hour", "h hr hrs std 个小时"),
    "day": ("duration-day", "tagen werktage werktagen arbeitstage arbeitstagen werkdagen 営業日 个工作日"),
    "night": (None, "night nights nacht nächte nuit nuits noche noches 泊"),
    "week": ("duration-week", "wk wks неделю"),
    "month": ("duration-month", "monaten ay ヶ月 ヵ月 カ月"),
    "year": ("duration-year", "yr yrs jahren"),
}
MEASURES = {
    "µg": ("mass-microgram", "µg μg ug mcg"),
    "mg": ("mass-milligram", "mg мг"),
    "g": ("mass-gram", "g"),
    "kg": ("mass-kilogram", "kg kgs kilo kilos кг"),
    "lb": (None, "lb lbs"),
    "oz": ("mass-ounce", "oz"),
    "ml": ("volume-milliliter", "ml millilitre millilitres мл"),
    "l": ("volume-liter", "l L litre litres"),
    "mm": ("length-millimeter", "mm"),
    "cm": ("length-centimeter", "cm см"),
    "m": ("length-meter", "m metre metres"),
    "km": ("length-kilometer", "km kilometre kilometres км"),
    "ft": (None, "ft feet"),
    "inch": (None, "inch inches"),
    "mile": (None, "mi mile miles"),
    "kB": ("digital-kilobyte", "kb"),
    "MB": ("digital-megabyte", "mb"),
    "GB": ("digital-gigabyte", "gb"),
    "TB": ("digital-terabyte", "tb"),
    "kbps": (None, "kbps"),
    "Mbps": (None, "mbps"),
    "Gbps": (None, "gbps"),
    "°C": (None, "°c ℃"),
    "°F": (None, "°f ℉"),
}
PERCENT = {"%": ("concentr-percent", "% pct"), "‰": (None, "‰")}
CODES = (
    "USD EUR GBP JPY CNY INR CAD AUD NZD SGD HKD TWD CHF SEK NOK DKK ISK PLN CZK HUF RON TRY RUB UAH ILS AED "
    "SAR QAR KWD EGP ZAR NGN KES BRL MXN ARS CLP COP KRW THB VND IDR MYR PHP PKR BDT BTC ETH"
)
# A spelling that several currencies share lists the usual one first.
MONEY = {
    "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP": "$ dollar dollars bucks dólar dólares dollari доллар "
    "доллара долларов ドル 달러 دولار डॉलर",
    "USD": "US$ usd 美元",
    "EUR": "€ eur euro euros евро ユーロ 欧元 유로 يورو यूरो ευρώ",
    "GBP": "£ gbp quid ポンド 英镑",
    "GBP lb": "pound pounds pfund",
    "JPY CNY": "¥",
    "JPY": "yen 円 日元",
    "CNY": "RMB yuan 元",
    "INR": "₹",
    "INR PKR": "rs rupee rupees रुपये रुपए रुपया",
    "CAD": "C$ CA$",
    "AUD": "A$ AU$",
    "NZD": "NZ$",
    "SGD": "S$",
    "HKD": "HK$",
    "TWD": "NT$",
    "MXN": "MX$",
    "MXN ARS CLP COP PHP": "peso pesos",
    "BRL": "R$ reais",
    "CHF": "franc francs franken",
    "SEK NOK DKK ISK": "kr kronor kroner",
    "PLN": "zł złotych",
    "CZK": "kč",
    "TRY": "₺ TL lira",
    "RUB": "₽ руб рубль рубля рублей",
    "UAH": "₴ грн",
    "ILS": "₪",
    "KRW": "₩ 원",
    "THB": "฿ baht บาท",
    "VND": "₫",
    "IDR": "rp rupiah",
    "SAR QAR": "riyal riyals ريال",
    "AED": "dirham dirhams درهم",
    "cent": "¢ cent cents pence",
}
# By power of ten.
SCALES = {
    2: "hundred 百",
    3: "k K tsd 千 тыс",
    5: "lakh lakhs lac",
    6: "mn mio mln millions млн 百万",
    7: "crore crores cr",
    9: "bn mrd mld billions млрд",
}


def spellings(texts, shortest=3):
    """The texts that are one word once their number is gone."""
    words = {re.sub(r"^[\d\s.,٫\u200e\u200f]+", "", text).rstrip(".").lower() for text in texts}
    words = {word for word in words if word and not re.search(r"[\s\d.]", word)}
    return {word for word in words - AMBIGUOUS if len(word) >= shortest or not word.isascii()}


def table(words_of, added=()):
    """Each meaning with its words. A word with two meanings is dropped, unless one is English."""
    meanings = defaultdict(set)
    for locale in map(Locale.parse, LOCALES.split()):
        for meaning, words in words_of(locale):
            for word in words:
                meanings[word].add(meaning)
    meanings |= {word: {meaning} for meaning, words in words_of(Locale("en")) for word in words}
    meanings |= {word: {meaning} for meaning, words in added for word in words.split()}
    by_meaning = defaultdict(list)
    for word, (meaning, *others) in sorted(meanings.items()):
        if not others:
            by_meaning[meaning].append(word)
    return {meaning: " ".join(words) for meaning, words in sorted(by_meaning.items())}


def months(width):
    def words_of(locale):
        for number in range(1, 13):
            names = [locale.months[use][width][number] for use in ("format", "stand-alone")]
            yield number, spellings(name for name in names if not re.search(r"\d", name))

    return words_of


def units(known):
    def words_of(locale):
        for symbol, (name, _) in known.items():
            if name:
                yield symbol, spellings(format_unit(n, name, "long", locale=locale) for n in NUMBERS)

    return table(words_of, [(symbol, added) for symbol, (_, added) in known.items()])


def scales(locale):
    for power in range(3, 13):
        texts = (format_compact_decimal(n * 10**power, format_type="long", locale=locale) for n in (1, 2, 5))
        yield power, spellings(text for text in texts if re.match(r"\d(?![\d.,٬]|\s\d)", text))


def main():
    english = [(n, name.lower()) for n, name in Locale("en").months["format"]["abbreviated"].items()]
    words = {
        "months": table(months("wide"), [*english, (9, "sept")]),
        "short months": table(months("abbreviated")),
        "scales": table(scales, SCALES.items()),
        "money": {code: f"{code} {MONEY.get(code, '')}".strip() for code in CODES.split()}
        | {codes: words for codes, words in MONEY.items() if codes not in CODES.split()},
        "percent": units(PERCENT),
        "duration": units(DURATIONS),
        "measure": units(MEASURES),
    }
    TARGET.write_text(json.dumps(words, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
