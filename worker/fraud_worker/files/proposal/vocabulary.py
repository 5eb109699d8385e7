"""What a column's name suggests about it."""

import re


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


TIME = _set("time timestamp datetime date dt ts step created epoch datum zeit fecha")
OTHER_TIME = _set("expiry expires expiration exp opened signup updated settled settlement posted since")
AMOUNT = ("amount", "amt", "betrag", "montant", "importe", "total", "value", "price", "sum")
TRUTH = _set("fraud isfraud fraudulent class label target truth chargeback")
OUTCOME = _set("fraud isfraud fraudulent truth label chargeback chargebacks dispute disputed flagged outcome verdict")
CODE = _set("mcc code type category bin id mode channel")
NAMES_AN_ID = _set("id uuid guid ref reference key hash token")

_ID = NAMES_AN_ID | _set("number num no nr")
_TRANSACTION = _set("transaction trans tx txn payment order auth authorization authorisation event charge")
_ENTITIES = {
    "card": _set("card cc pan creditcard"),
    "holder": _set("customer cust user client cardholder payer sender orig"),
    "account": _set("account acct iban"),
    "merchant": _set("merchant merch store shop seller payee recipient dest"),
    "terminal": _set("terminal"),
    "device": _set("device"),
    "ip": _set("ip"),
}
ENTITY_KINDS = tuple(_ENTITIES)
_ENTITY_EXTRAS = _ID | _set("credit fingerprint")
_PERSONAL = _set(
    "street address addr email phone mobile dob birth birthday birthdate ssn passport cvv cvc surname firstname "
    "lastname fullname username gender sex race religion"
)
# These are personal only by themselves: `city` is, and `city_pop` and `merchant_city` are not.
_PERSONAL_ALONE = _set("first last name city town state zip zipcode postcode postal lat long lon latitude longitude")
_OWNERS = _ENTITIES["holder"] | _set("card holder account on billing shipping home full given family middle code")


def words(name: str) -> frozenset[str]:
    """`TX_AMOUNT`, `txAmount` and `Tx amount` all give tx and amount."""
    return frozenset(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def is_transaction_id(name: str) -> bool:
    rest = words(name) - _TRANSACTION
    return rest <= _ID and bool(rest or words(name))


def entity_kind(name: str) -> str | None:
    """A dotted name is judged by its last two parts, as in `payment.card.id`."""
    found = words(".".join(name.split(".")[-2:])) - _TRANSACTION
    for kind, nouns in _ENTITIES.items():
        extras = {"name"} if kind == "merchant" or "orig" in found else {"address", "addr"} if kind == "ip" else set()
        if found & nouns and found <= nouns | _ENTITY_EXTRAS | extras:
            return kind
    return None


def is_personal(name: str) -> bool:
    found = words(name)
    if entity_kind(name) or found & {"domain", "match", "is", "has", "same"}:
        return False
    return bool(found & _PERSONAL) or (bool(found & _PERSONAL_ALONE) and found <= _PERSONAL_ALONE | _OWNERS)
