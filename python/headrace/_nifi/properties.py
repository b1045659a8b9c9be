"""A component's properties between NiFi's spelling and ours, as its declaration says."""

from collections.abc import Callable, Mapping

from headrace._component import Json
from headrace._origin import Finding
from headrace._secret import WITHHELD

LEFT_OUT = WITHHELD + "}"
#: The kinds in which `${...}` is evaluated, or may well be meant as it stands.
_FREE_KINDS = ("expression", "function")


def migrate(
    declaration: Json,
    written: Json,
    parameters: Mapping[str, object],
    has_nifi_default: Callable[[str], bool],
) -> tuple[Json, list[Finding]]:
    """The properties under their current names, and those that cannot be followed."""
    properties = {name: text for name, text in written.items() if text is not None}
    declared = {one["name"]: one for one in declaration["properties"]}
    findings = _follow_selectors(declared, properties, parameters)
    for name, one in declared.items():
        for old in one["formerly"]:
            if old in properties:
                properties.setdefault(name, properties.pop(old))
        if one["nifi_default"] is not None and has_nifi_default(name):
            properties.setdefault(name, one["nifi_default"])
        if one["kind"] not in _FREE_KINDS and not one["sensitive"] and "${" in properties.get(name, ""):
            findings.append(Finding(name, "expressions are not evaluated in this property. Use a parameter"))
    harmless = {one["name"]: one["harmless"] or "" for one in declaration["lacks"]}
    for name in [name for name in properties if name not in declared]:
        if name in harmless or not declaration["dynamic"]:
            tolerated, text = harmless.get(name, ""), properties.pop(name)
            if tolerated != "*" and text.strip().lower() not in ("", tolerated.lower()):
                instead = f" with any value but {tolerated!r}" if tolerated else ""
                findings.append(Finding(name, f"this property is not supported{instead}"))
    return properties, findings


def selector_of(declared: Json) -> Json:
    """What NiFi must be told besides, for it to heed a property."""
    selector, _, value = (declared.get("only_if") or "").partition("=")
    return {selector: value} if selector else {}


def _follow_selectors(declared: Json, properties: Json, parameters: Mapping[str, object]) -> list[Finding]:
    """Where one of NiFi's properties says which of several others counts, keeps only that one."""
    findings = []
    for selector in {key for one in declared.values() for key in selector_of(one)} & properties.keys():
        options = {value: one for one in declared.values() if (value := selector_of(one).get(selector))}
        text = properties.pop(selector)
        value = parameters.get(text[2:-1].strip("'\" ")) if text.startswith("#{") else text
        if (chosen := options.pop(str(value).strip().upper(), None)) is None:
            findings.append(Finding(selector, f"{text!r} is not one of {', '.join(options)}"))
            continue
        for other in options.values():
            properties.pop(other["name"], None)
        for old in properties.keys() & chosen["formerly"]:
            properties.setdefault(chosen["name"], properties.pop(old))
    return findings
