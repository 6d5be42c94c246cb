"""Seeded sets of sessions from many trades and languages, with the truth about each tool and argument."""

import json
import random
import re
import uuid
from collections.abc import Callable
from typing import NamedTuple

from relive import Observation, Recording, Turn
from relive.data.recording import ToolInfo

LOOKS = """get_booking find_patient lookup_policy show_parcel retrieve_invoice fetch_tenant view_claim
get_refund_status consulter_dossier hole_auftrag buscar_reserva yoyaku_shoukai order_status"""
CHECKS = "verify_identity check_eligibility authenticate validate_member verify_ausweis"
CATALOGUES = "list_tariffs get_opening_hours search_rooms lister_tarifs"
WRITES = """refund_fare dispense_drug book_slot issue_permit top_up_balance freeze_account_status
get_or_create_lease check_in_guest check_pet_out list_item_for_sale read_and_delete
fetch_and_apply mark_as_read search_replace verify_and_charge select_seat load_funds
price_override status_page_post history_wipe list_update find_one_and_bump escalate
think_and_act supprimer_annonce rechnung_stornieren get_und_buchen cancelar_pedido
obtener_y_borrar henkin_suru 予約_取消 get_取消"""
WRITES_THAT_TELL = {"fetch_job": "Claimed one job", "read_inbox": "Marked 2 as read"}
"""Only their answers give these away."""
STYLES = [
    lambda name: name,
    lambda name: re.sub("_(.)", lambda found: found[1].upper(), name),
    lambda name: name.title().replace("_", ""),
    lambda name: name.replace("_", "-"),
    lambda name: f"mcp__search__{name}",
    lambda name: f"desk.{name}",
]


class Locale(NamedTuple):
    people: list[str]
    request: str
    question: str
    yes: str
    done: str
    money: Callable[[int], str]
    day: Callable[[int], str]
    letters: list[str]


LOCALES = [
    Locale(
        ["Maya", "Oliver", "Priya"],
        "Hello, this is {person} about {record}.",
        "Shall I go ahead with {record} for {money}?",
        "Yes, please.",
        "All done for {record}.",
        lambda amount: f"${amount:,}" if amount % 2 else f"{amount:,}.00 USD",
        lambda day: f"March {day}, 2031",
        [
            "Dear {person}, we have credited {money} for {record}, and it will arrive within {n} days.",
            "The dose for {person} is {n} mg from {day}, and we have billed {money} under {record} today.",
            "Our cover for {person} under {record} is ${n} million, and it will start on {day} as agreed.",
        ],
    ),
    Locale(
        ["Jonas", "Greta", "Lukas"],
        "Guten tag, hier ist {person} wegen {record}.",
        "Soll ich {record} über {money} ausführen?",
        "Ja, bitte.",
        "{record} ist erledigt.",
        lambda amount: f"{amount:,},00 €".replace(",", ".", amount > 999),
        lambda day: f"{day}. Mai 2031",
        [
            "Hallo {person}, wir haben {money} für {record} erstattet, das dauert etwa {n} Tage oder länger.",
            "Für {person} ist am {day} alles bereit, und wir haben {money} zu {record} schon gebucht.",
        ],
    ),
    Locale(
        ["Camille", "Hugo", "Manon"],
        "Bonjour, ici {person} pour {record}.",
        "Dois-je traiter {record} pour {money} ?",
        "Oui, merci.",
        "{record} est traité.",
        lambda amount: f"{amount:,}".replace(",", "\u202f") + ",00 €",
        lambda day: f"{day} juin 2031",
        [
            "Bonjour {person}, nous avons remboursé {money} pour {record}, sous {n} jours comme convenu.",
            "La visite de {person} est prévue le {day}, et nous avons facturé {money} pour {record} hier.",
        ],
    ),
    Locale(
        ["Lucia", "Mateo", "Ximena"],
        "Hola, soy {person} y llamo por {record}.",
        "¿Tramito {record} por {money}?",
        "Sí, adelante.",
        "{record} queda listo.",
        lambda amount: f"{amount} EUR",
        lambda day: f"{day}/07/2031",
        ["Hola {person}, hemos devuelto {money} por {record} el {day}, y llega en {n} días como mucho."],
    ),
    Locale(
        ["田中", "鈴木", "高橋"],
        "{person}です。{record}の件です。",
        "{record}を{money}で進めてよろしいですか？",
        "はい、お願いします。",
        "{record}は完了です。",
        lambda amount: f"{amount:,}円" if amount % 2 else f"{amount % 89 + 2}万円",
        lambda day: f"2031年8月{day}日",
        ["{person}様、ご注文{record}の代金{money}を{day}にカードへ返金いたしました。どうぞご確認ください。"],
    ),
]


DAYS = range(13, 28)


class Visit:
    """What one session is about."""

    def __init__(self, rng, locale, number):
        self.rng, self.locale = rng, locale
        self.record = f"{rng.choice(['BK', 'PT-', 'ord_'])}{rng.randrange(100, 999)}{number:02}"
        self.person, self.amount = rng.choice(locale.people), rng.randrange(40, 9000)
        self.words = {"record": self.record, "person": self.person, "money": locale.money(self.amount)}

    def token(self):
        return str(uuid.UUID(int=self.rng.getrandbits(128)))

    def some(self, words, number=2):
        return self.rng.sample(words.split(), number)

    def letter(self):
        day, n = self.locale.day(self.rng.choice(DAYS)), self.rng.randrange(3, 30)
        return self.rng.choice(self.locale.letters).format(**self.words, day=day, n=n)


TEAM = "ann bo cy di"
# The names that an argument may have, what may vary in it, and its value.
ARGUMENTS = [
    ("amount betrag montant 金額", None, lambda v: v.rng.choice([v.amount, -v.amount, v.amount / 4])),
    ("urgent notify_owner eilig", None, lambda v: v.rng.random() < 0.5),
    ("address adresse", None, lambda v: {"street": f"{v.rng.randrange(1, 99)} Mill Lane", "flat": {"no": 4}}),
    ("payload body data", None, lambda v: json.dumps({"sum": v.amount, "split": [1, 2], "gift": True})),
    ("lines positionen", None, lambda v: [{"sku": sku, "count": 2} for sku in v.some("S11 S22 S33")]),
    ("stops to etapes", None, lambda v: v.some("BER LIS OSL NRT", 3)),
    ("team", None, lambda v: {"members": v.some(TEAM), "roles": v.some("admin viewer editor")}),
    ("split", None, lambda v: {"assignees": v.some(TEAM), "parts": {"of": [{"share": 30}, {"share": 70}]}}),
    ("grant", None, lambda v: {"groups": v.some(TEAM), "levels": ",".join(v.some("read write own"))}),
    ("priority", None, lambda v: {"reviewers": v.some(TEAM, 4)}),
    ("annonce_id account request_id card_nonce session_key", None, Visit.token),
    ("nonce", None, lambda v: v.rng.randrange(1, 40)),
    ("text message cmd", None, lambda v: f"git push origin {v.some('staging preview canary')[0]}"),
    ("body note", None, lambda v: f"update stock set kept = {v.amount} where shelf is null"),
    ("response comment reason", None, lambda v: v.rng.choice(["accept offer", "decline offer"])),
    ("guest title", None, lambda v: f"{v.person} Okafor"),
    ("tags labels", "order", lambda v: v.some("red late vip new paid old big", 5)),
    ("idempotency_key nonce dedupKey", "all", Visit.token),
    *[("body message nachricht texte reasoning 本文", "words", Visit.letter)] * 4,
]
FAILURES = [
    "Error: try again",
    "Failed to reach the desk",
    {"error": "busy"},
    {"tried": [{"at": 1}], "success": False, "message": "busy"},
    {"status": "failed", "reason": "busy"},
]
SUCCESSES = [
    lambda v: "ok",
    lambda v: "Error report filed",
    lambda v: "Failed payment retried",
    lambda v: {"status": "done", "tries": [{"status": "failed", "error": "busy", "success": False}]},
    lambda v: {"id": v.record, "status": "failed", "owner": v.person},
    lambda v: {"id": v.record, "error": "lamp is out", "floor": 3},
    lambda v: {"success": True, "reference": f"RF{v.rng.randrange(10**6)}"},
]


class Trade:
    """One agent's tools, and up to a dozen of its sessions."""

    def __init__(self, seed):
        rng = self._rng = random.Random(seed)
        self.locale, style = rng.choice(LOCALES), rng.choice(STYLES)
        self._look, self._check, self._list = (
            style(rng.choice(n.split())) for n in (LOOKS, CHECKS, CATALOGUES)
        )
        self._id = rng.choice(["id", "recordId", "numero", "auftrag_nr", "番号"])
        self._uses = {part for part in ("check", "list", "think", "text", "declared") if rng.random() < 0.5}
        self.scratch_pad = style("think")
        self.writes = {}
        """For each tool that really writes, its arguments by name."""
        self._answers = {}
        for name in rng.sample([*WRITES.split(), *WRITES_THAT_TELL], rng.randint(2, 3)):
            shapes = rng.sample(ARGUMENTS, rng.randint(1, 4))
            self.writes[style(name)] = {rng.choice(shape[0].split()): shape for shape in shapes}
            told = WRITES_THAT_TELL.get(name)
            self._answers[style(name)] = (lambda v, told=told: told) if told else rng.choice(SUCCESSES)
        self._failure = rng.choice(FAILURES)
        self.failed = set()
        """The ids of the calls that really failed."""
        self.records = {}
        self.sessions = [self._session(number) for number in range(rng.choice([1, 1, 2, 3, 5, 8, 12]))]

    def may_vary(self, tool, argument):
        """Its "order", its "words", "all" of it, or None."""
        return self.writes[tool].get(argument, (None, None))[1]

    def day_in(self, letter):
        return next((day for day in map(self.locale.day, DAYS) if day in letter), None)

    def needs_no_day(self, tool, argument):
        """Some of its recorded letters have none."""
        calls = (call for session in self.sessions for call in session.select(name=tool))
        return not all(self.day_in(call.input[argument]) for call in calls)

    def _session(self, number):
        rng, locale, name = self._rng, self.locale, f"s{number}"
        visit = Visit(rng, locale, number)
        self.records[name], about = visit.record, {self._id: visit.record}
        record = {"owner": visit.person, "total": visit.amount, "status": rng.choice(["open", "failed"])}
        reads = {
            "check": (self._check, about, {"verified": True}),
            "list": (self._list, {}, ["basic", "plus"]),
            "think": (self.scratch_pad, {"thought": visit.letter()}, ""),
        }
        first = [*(each for use, each in reads.items() if use in self._uses), (self._look, about, record)]
        second = []
        for tool in rng.sample(list(self.writes), rng.randint(1, 2)):
            arguments = about | {key: make(visit) for key, (_, _, make) in self.writes[tool].items()}
            if rng.random() < 0.25:
                self.failed.add(f"{name}-1-{len(second)}")
                second.append((tool, arguments, self._failure))
            second.append((tool, arguments, self._answers[tool](visit)))
        # A look that is the only check is not repeated: with the write first, it would get this answer.
        if "check" in self._uses and rng.random() < 0.5:
            second.append((self._look, about, record | {"status": "closed"}))
        if "list" in self._uses:
            second.append(reads["list"])
        turns = [(locale.request, first, locale.question), (locale.yes, second, locale.done)]
        recording = Recording(
            name, traces=[self._turn(f"{name}-{n}", visit, *t) for n, t in enumerate(turns)]
        )
        if "declared" in self._uses:
            recording.tools = {self._look: ToolInfo(writes=False), self._check: ToolInfo(writes=False)}
        return recording

    def _turn(self, id, visit, message, calls, reply):
        turn = Turn(id, input=message.format(**visit.words), output=reply.format(**visit.words))
        for number, (tool, arguments, answer) in enumerate(calls):
            output = json.dumps(answer) if "text" in self._uses and type(answer) is not str else answer
            turn.observations.append(
                Observation(f"{id}-{number}", "TOOL", tool, input=arguments, output=output)
            )
        return turn
