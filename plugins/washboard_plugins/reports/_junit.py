"""`junit.xml`: a test case for each gate's result."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from washboard.reports.page import digest, printable, prose
from washboard.results import GateResult, Results


def junit(results: Results) -> bytes:
    """A failure is a `failure`. An inconclusive result is an `error`, or `skipped` if allowed."""
    tags = {
        "failed": "failure",
        "inconclusive": "skipped" if results.verdict == "passed" else "error",
    }
    name = printable(digest.title(results))
    caveats = [] if results.complete else [digest.partial(results)]
    totals = Counter(tags.get(gate.status) for gate in results.gates)
    counts = {
        "tests": str(len(results.gates)),
        "failures": str(totals["failure"]),
        "errors": str(totals["error"]),
    }
    root = Element("testsuites", counts, name="washboard")
    suite = SubElement(root, "testsuite", counts, skipped=str(totals["skipped"]), name=name)
    properties = SubElement(suite, "properties")
    for key, value in results.fingerprints.items():
        SubElement(properties, "property", name=f"{key} hash", value=value or "unknown")
    seen: Counter[str] = Counter()
    for gate in results.gates:
        title = printable(_case_name(gate))
        seen[title] += 1
        if seen[title] > 1:  # GitLab keeps one case of each name
            title += f" ({seen[title]})"
        case = SubElement(suite, "testcase", classname=f"washboard.{name}", name=title, time="0")
        message = printable(" ".join([prose(gate.message), *caveats]))
        text = message
        if gate.description:
            text += f" Requirement: {printable(prose(gate.description))}"
        if gate.status in tags:
            SubElement(case, tags[gate.status], type=gate.status, message=message).text = text
        else:
            SubElement(case, "system-out").text = text
    notes = [*digest.pairing(results), digest.reuse(results)]
    SubElement(suite, "system-out").text = printable(" ".join(notes).strip())
    indent(root)
    return tostring(root, "utf-8", xml_declaration=True) + b"\n"


def _case_name(gate: GateResult) -> str:
    """Name a test case alike in every run, so that a CI system can follow it."""
    words = [
        gate.id,
        f"scenario {gate.target}" if gate.is_scenario else gate.target,
        gate.slice and f"slice {gate.slice}",
        gate.class_name and f"class {gate.class_name}",
        gate.gate,
    ]
    return " ".join(filter(None, words))
