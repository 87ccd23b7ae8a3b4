"""Classify the titles of school calendar events by keyword."""

import re
from enum import Enum, auto
from functools import lru_cache

from ..keywords import normalize_words


class TitleCategory(Enum):
    CLOSED = auto()
    STAFF = auto()
    HALF = auto()
    OBSERVANCE = auto()
    """A day on which some schools close and others do not."""
    TERM = auto()
    ROUTINE = auto()
    """Sports, homework and similar events, which indicate that the file is not a list of closures."""
    UNKNOWN = auto()


class Boundary(Enum):
    YEAR_STARTS = auto()
    YEAR_ENDS = auto()
    TERM_STARTS = auto()
    TERM_ENDS = auto()
    BREAK_STARTS = auto()
    BREAK_ENDS = auto()


def _compile_words(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})\b")


_PUPILS = r"(?:students?|pupils?|children|kids)"
_BREAK = r"(?:break|recess|holidays?|vacation|half term)"
_FOREIGN_BREAK = r"(?:\w*ferien?|\w*vakantie|vacances|vacaciones|(?:sommar|jul|host|sport|pask)lov(?:et)?)"
_ANY_BREAK = rf"(?:{_BREAK}|{_FOREIGN_BREAK})"
_START = r"(?:begins?|starts?|first day|beginning|debut|beginn?t?|anfang|erster tag|eerste dag|inicio|starter|borjar)"
_END = r"(?:ends?|last day|fin|ende|endet|letzter tag|einde|laatste dag|slutt|slutter|slutar)"
_OF = r"(?:(?:of|des?|der|van) )?(?:(?:the|las?|de) )?"
_PERIOD = r"(?:term|semester|trimester)"
_PERIOD_BEFORE_A_BREAK = r"(?:term|(?:fall|autumn|winter|spring) semester)"  # a "first semester" may end in midweek

_COURSEWORK = re.compile(r"^(?:hw|cw|homework|classwork|assignment|due|reminder|quiz)\b")
_NO_SCHOOL = _compile_words(
    r"no (?:school|class|classes|lessons)(?! (?:bus|buses|lunch|lunches|meals?|uniform|store))",
    rf"no {_PUPILS}",
    r"(?:schools?|district|campus|campuses|buildings?|academy|college|all offices) (?:is |are |will be |remains? )?"
    r"(?:closed|closure|cancell?ed|not in session)",
    r"^closed|^closure|(?:emergency|weather) (?:closure|closing)|(?:day|holiday|break|recess|eve) closed",
    r"classes cancell?ed|snow day|(?:remote|virtual|distance|e) ?learning(?: day)?$|(?:remote|virtual|e learning) day",
    rf"{_PUPILS} (?:teacher |staff |and staff |and teacher )?(?:holiday|free day|day off)",
    rf"non {_PUPILS}|non (?:attendance|instructional|school|work) day",
    r"schulfrei|unterrichtsfrei|skolefri|fridag|stengt|geschlossen|pas de (?:classe|cours)|no hay clases|sin clases",
)
_STAFF = _compile_words(
    r"inset|in ?service|pre ?planning|post ?planning|clerical day|records day|grading day|institute day",
    r"(?:teachers?|staff|faculty) (?:\w+ )?(?:work ?days?|workshop|planning|training|development|institute|prep|only)",
    r"(?:planning|training|conference|work|development|workshop|pd|pa|plc|staff) ?days?",
    r"professional (?:development|learning|day|activity)|pd|(?:pupil|student) free day",
    r"(?:first|last) day (?:for|of) (?:teachers|staff)|(?:teachers|staff) (?:report|return)",
    r"planleggingsdag|studiedag|studientag|pre ?rentree|rentree (?:scolaire )?des (?:enseignants|professeurs)",
)
_HALF = _compile_words(
    r"half days?|1 2 days?|minimum day|short(?:ened)? day|early (?:release|dismissal|finish|closure|closing|close|out)",
    r"(?:dismiss\w*|releases?d?|clos(?:es?|ed|ing)|finish\w*) (?:\w+ ){0,3}early|noon (?:dismissal|release)",
    r"(?:dismissal|closes|finish(?:es)?) at (?:noon|(?:1[0-3]?|2)(?:pm|am)?)",
    r"(?:1[0-3]?|2)(?: \d\d)? ?(?:[ap]m )?(?:dismissal|finish)",
)
_ROUTINE = _compile_words(
    r"vs|v|game|match|meet|practice|try ?outs?|tournament|varsity|jv|football|soccer|basketball|volleyball|sports?",
    r"concert|play|show|production|rehearsal|performance|assembly|ceremony|parade|party|parties|dance|disco|prom",
    r"fair|fayre|bazaar|market|shop|sale|drive|fundraiser|lunch|luncheon|breakfast|dinner|feast|celebration|program",
    r"programme|camp|club|courses?|trip|visit|photos?|photographs|pictures?|jumper|spirit|appreciation|awareness",
    r"meeting|pta|pto|board|night|evening|exams?|tests?|testing|assessments?|homework|project|packet|reports?|interims",
    r"deadline|due|registration|quarter|marking period|open house|graduation|vote|crafts?|gifts?|cards?|singalong",
    r"delay(?:ed)?|late (?:start|arrival|opening)|summer school",
)
_STILL_OPEN = _compile_words(
    r"(?:schools?|classes) (?:is |are )?(?:open|in session)|make ?up|if needed|regular (?:school )?day|partial",
)
_CLOSURE = _compile_words(
    rf"(?<!coffee )(?<!indoor )(?<!brain ){_BREAK}(?: (?:days?|weeks?|observed|continues|closure|period|\d+))*$",
    r"^days? off$",
    r"labou?r day|memorial day|thanksgiving|christmas(?: day| eve)?$|boxing day|new years?(?: day| eve)?$",
    r"independence day|juneteenth|martin luther king|mlk|presidents? day|good friday|easter monday",
    rf"{_FOREIGN_BREAK}|feiertag|ferientag|bruckentag|pont de l ?ascension",
)
_OBSERVANCE = _compile_words(
    r"veterans? day|columbus|indigenous peoples?|patriots? day|election day|may day|family day|victoria day",
    r"rosh hashanah?|yom kippur|passover|eid|diwali|(?:lunar|chinese) new years?",
)
_TERM = _compile_words(_PERIOD, r"(?:school|academic) year")

_BEFORE_BREAK = _compile_words(rf"last day (?:\w+ ){{0,3}}before|{_BREAK} (?:begins|starts) (?:at|after)|breaks? up")
_BREAK_STARTS = _compile_words(
    rf"{_ANY_BREAK}(?: \d+| d[eh]\w*| de \w+)* {_START}|{_START} {_OF}(?:\w+ )?{_ANY_BREAK}",
    r"\w*ferien(?:beginn|anfang)|erster ferientag",
)
_BREAK_ENDS = _compile_words(
    rf"{_ANY_BREAK}(?: \d+| d[eh]\w*| de \w+)* {_END}|(?<!year ){_END} {_OF}(?:\w+ )?{_ANY_BREAK}",
    r"\w*ferienende|letzter ferientag",
)
_YEAR_ENDS = _compile_words(
    rf"last day (?:of|for) (?:the |all )?(?:school|class|classes|instruction|{_PUPILS})|last (?:school|student) day",
    rf"(?:school|school year|classes) ends?|end of (?:the )?school year|{_PUPILS} last day|^last day$",
    r"letzter schultag|laatste schooldag|siste skoledag|skolavslutning|fin (?:des cours|de clases|del? curso)",
)
_YEAR_STARTS = _compile_words(
    rf"(?:first|1st) day (?:of|for) (?:the |all )?(?:school|class|classes|instruction|{_PUPILS}|grades?)",
    rf"(?:school|school year|classes) (?:begins?|starts?)|{_PUPILS} (?:report|first day)|^first day$",
    r"first (?:school|student) day|^rentree(?: scolaire)?(?: des (?:eleves|classes))?(?: \d+| zones? \w+)*$",
    r"erster schultag|schulbeginn|eerste schooldag|f\wrste skoledag|skole?start|inicio (?:de clases|del? curso)",
)
_TERM_ENDS = _compile_words(
    rf"(?:last day|end) of (?:\w+ ){{0,2}}{_PERIOD_BEFORE_A_BREAK}|{_PERIOD_BEFORE_A_BREAK} (?:\d )?(?:ends|finishes)"
)
_TERM_STARTS = _compile_words(
    rf"(?:first day|start) of (?:\w+ ){{0,2}}{_PERIOD}|{_PERIOD} (?:\d )?(?:begins|starts)|back to school$",
    rf"(?:schools?|classes|{_PUPILS}) (?:resumes?|re ?opens?|opens|returns?)|return to school",
    rf"(?:return|back) (?:from|after) (?:\w+ )?{_BREAK}",
    r"reprise des (?:cours|classes)|unterrichtsbeginn|vuelta a clases?",
)
_BOUNDARY_PATTERNS = {
    _BEFORE_BREAK: Boundary.TERM_ENDS,
    _BREAK_STARTS: Boundary.BREAK_STARTS,
    _BREAK_ENDS: Boundary.BREAK_ENDS,
    _YEAR_ENDS: Boundary.YEAR_ENDS,
    _YEAR_STARTS: Boundary.YEAR_STARTS,
    _TERM_ENDS: Boundary.TERM_ENDS,
    _TERM_STARTS: Boundary.TERM_STARTS,
}
_SUBGROUP = _compile_words(r"summer school|seniors?|club|practice|night|picnic|party")


def _normalize_title(title: str) -> str:
    """Return `title` in lower case, with single spaces and no accents or punctuation."""
    return normalize_words(re.sub("['\N{RIGHT SINGLE QUOTATION MARK}]", "", title.casefold()).replace("½", "half"))


def parse_break_name(title: str) -> str:
    """Return `title` without its start or end marker, so that both markers of one break give the same text."""
    return " ".join(re.sub(rf"\b(?:{_START}|{_END})\b ?{_OF}", "", _normalize_title(title)).split())


def mentions_summer(title: str) -> bool:
    return bool(re.search(r"\b(?:summer|somm[ae]r|zomer|verano|d ?ete\b)", _normalize_title(title)))


def is_explicit_closure(title: str) -> bool:
    """Return whether `title` states a closure, rather than only naming a holiday."""
    return bool(_NO_SCHOOL.search(_normalize_title(title)))


@lru_cache(maxsize=4096)
def parse_boundary(title: str) -> Boundary | None:
    """Return the start or end of a school year, term or break that `title` announces."""
    words = _normalize_title(title)
    if _COURSEWORK.match(words) or _SUBGROUP.search(words):
        return None
    words = re.sub(rf"\b{_BREAK} (?=(?:{_START}|{_END}) of )", "", words)  # in "Holiday - end of term" the term ends
    return next((boundary for pattern, boundary in _BOUNDARY_PATTERNS.items() if pattern.search(words)), None)


@lru_cache(maxsize=4096)
def classify_title(title: str) -> TitleCategory:
    """Apply the first matching rule, so that "Holiday concert" is routine and "No school: board meeting" closed."""
    words = _normalize_title(title)
    if _COURSEWORK.match(words):
        return TitleCategory.ROUTINE
    if _HALF.search(words):
        return TitleCategory.HALF
    if _STILL_OPEN.search(words) and not re.search(r"\bno school\b", words):
        return TitleCategory.ROUTINE
    if _NO_SCHOOL.search(words):
        return TitleCategory.STAFF if _STAFF.search(words) or "conferences" in words else TitleCategory.CLOSED
    # Of several parts, as in "Spring break - no evening clubs", the first recognized one decides.
    parts = re.split(r"\s-|-\s|[\N{EN DASH}\N{EM DASH}/:;|()]", title[:300])
    categories = [_classify_title_part(part) for part in parts]
    if TitleCategory.STAFF in categories:
        return TitleCategory.STAFF
    first = next((category for category in categories if category != TitleCategory.UNKNOWN), TitleCategory.UNKNOWN)
    return TitleCategory.CLOSED if first == TitleCategory.OBSERVANCE and TitleCategory.CLOSED in categories else first


def _classify_title_part(part: str) -> TitleCategory:
    words = _normalize_title(part)
    if _ROUTINE.search(words):
        return TitleCategory.ROUTINE
    if _STAFF.search(words):
        return TitleCategory.STAFF
    if boundary := parse_boundary(part):
        is_break = boundary in (Boundary.BREAK_STARTS, Boundary.BREAK_ENDS)
        return TitleCategory.CLOSED if is_break else TitleCategory.ROUTINE
    if _OBSERVANCE.search(words) and not re.search(rf"\b{_BREAK}\b", words):
        return TitleCategory.OBSERVANCE
    if _CLOSURE.search(words):
        return TitleCategory.CLOSED
    return TitleCategory.TERM if _TERM.search(words) else TitleCategory.UNKNOWN
