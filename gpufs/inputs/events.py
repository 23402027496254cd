"""Whether each sample's event happened, from the ways in which tables write it."""

import re
from typing import Any

import numpy as np

from gpufs._utils.errors import Option, OptionError, OptionWarning
from gpufs._utils.names import listing
from gpufs._utils.warnings import warn
from gpufs.inputs.covariates import as_text, letters_of

# What these mean depends on the question that the column's name asks.
_YES = {"1", "true", "t", "yes", "y"}
_NO = {"0", "false", "f", "no", "n"}
# These say it themselves. They are written as `letters_of` leaves them.
_HAPPENED = {
    *("event", "dead", "died", "death", "deceased", "expired", "deadwithtumor"),
    *("relapse", "relapsed", "recurred", "recurrence", "progressed", "progression"),
    "recurred/progressed",
}
_CENSORED = {
    *("censored", "alive", "living", "survived", "aliveordeadtumorfree"),
    *("diseasefree", "eventfree", "progressionfree", "recurrencefree", "relapsefree"),
    *("noevent", "noprogression", "norecurrence", "norelapse", "notrecurred"),
}
_MEANINGS = dict.fromkeys(_YES | _HAPPENED, True) | dict.fromkeys(_NO | _CENSORED, False)

# CNSR is the name in CDISC's data sets. A disease_free_status is usually 1 for a relapse.
_NAME_OF_NO_EVENT = re.compile(
    r"(?<!un)censor|(?<![a-z])(cens|cnsr)(?![a-z])|alive|living|survived|survivor"
    r"|free(?![ _.-]*(status|surv|interval|event))"
    r"|^no[ _.-]?(event|progression|recurrence|relapse)"
)


def names_no_event(name: str) -> bool:
    """Tell whether a flag of this name, such as `censored`, is true where nothing happened."""
    return _NAME_OF_NO_EVENT.search(name.casefold()) is not None


def parse_events(values: np.ndarray, name: str) -> np.ndarray:
    """Return whether each event happened, from 1 and 0 or words such as dead and alive."""
    subject = (f"{name!r} (", Option("event"), ")")
    words = _deciding_words(set(values), subject)
    different = set(words.values())
    if not different <= _MEANINGS.keys():
        hint: list[str | Option] = [" Name any word for a missing value with ", Option("na"), "."]
        if different == {"1", "2"}:
            hint = [" R's coding of 1 and 2 needs 1 taken off."]
        raise OptionError(
            *subject,
            " must be 1 where the event happened and 0 where the sample is censored, or words such "
            f"as yes and no, or dead and alive. It has {listing(sorted(map(as_text, words)))}.",
            *hint,
        )
    if names_no_event(name) and different <= _YES | _NO:
        raise OptionError(
            "By its name, ",
            *subject,
            " may be 1 where the sample is censored, but ",
            Option("event"),
            " needs 1 where the event happened. If so, swap its 0 and 1. Then rename it, as to "
            "'event', or write its values as 'event' and 'censored'.",
        )
    return np.array([_MEANINGS[words[value]] for value in values], bool)


def _deciding_words(values: set[Any], subject: tuple[str | Option, ...]) -> dict[Any, str]:
    """Return the word that decides each value. In cBioPortal's `1:DECEASED`, it is the second.

    The number stands in for a word that is not known, unless another word contradicts its number.
    """
    words, codes = {}, {}
    for value in values:
        code, _, word = letters_of(as_text(value)).partition(":")
        words[value] = re.sub(r"(?<=[a-z])[_-]", "", word or code)
        if word and code in _MEANINGS:
            codes[value] = code
    unknown = [value for value in codes if words[value] not in _MEANINGS]
    known = [value for value in codes if words[value] in _MEANINGS]
    if not unknown or any(_MEANINGS[words[each]] != _MEANINGS[codes[each]] for each in known):
        return words
    advice = f" has {listing(sorted(unknown))}. Check that 1 means that the event happened."
    warn(OptionWarning(*subject, advice))
    return words | {value: codes[value] for value in unknown}
