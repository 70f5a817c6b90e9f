"""`junit.xml`: a test case for each gate's result."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from washboard.reports import digest
from washboard.reports.text import printable
from washboard.scoring.results import Results


def junit(results: Results) -> bytes:
    """A failure is a `failure`. An inconclusive result is an `error`, or `skipped` if allowed."""
    tags = {
        "failed": "failure",
        "inconclusive": "skipped" if results.verdict == "passed" else "error",
    }
    name = printable(results.name if results.complete else f"{results.name} (partial run)")
    totals = Counter(tags.get(gate.status) for gate in results.gates)
    counts = {
        "tests": str(len(results.gates)),
        "failures": str(totals["failure"]),
        "errors": str(totals["error"]),
    }
    root = Element("testsuites", counts, name="washboard")
    suite = SubElement(root, "testsuite", counts, skipped=str(totals["skipped"]), name=name)
    seen: Counter[str] = Counter()
    for gate in results.gates:
        title = printable(f"{'scenario ' * gate.is_scenario}{gate.target} {gate.gate}")
        seen[title] += 1
        if seen[title] > 1:  # GitLab keeps one case of each name
            title += f" ({seen[title]})"
        case = SubElement(suite, "testcase", classname=f"washboard.{name}", name=title, time="0")
        message = printable(f"{gate.message} {digest.partial(results)}".strip())
        if tag := tags.get(gate.status):
            SubElement(case, tag, type=gate.status, message=message).text = message
        else:
            SubElement(case, "system-out").text = message
    indent(root)
    return tostring(root, "utf-8", xml_declaration=True) + b"\n"
