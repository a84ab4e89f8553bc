"""Text as it reads once its Markdown, LaTeX and footnote marks are rendered."""

import html
import re
import unicodedata
from bisect import bisect_left, bisect_right

SUPERSCRIPT = "\u2070\u00b9\u00b2\u00b3\u2074-\u207e"
SYMBOLS = {
    "times": "\u00d7",
    "cdot": "\u00d7",
    "div": "/",
    "approx": "\u2248",
    "simeq": "\u2248",
    "sim": "~",
    "pm": "\u00b1",
    "euro": "€",
    "texteuro": "€",
    "pounds": "£",
    "textsterling": "£",
    "yen": "¥",
    "textdollar": "$",
    "quad": " ",
    "qquad": "; ",
}
WRAPPERS = (
    r"boxed|fbox|[dt]?frac|text(?:bf|it|rm)?|math(?:bf|rm|it)|mbox|operatorname|underline|num|left|right|[bB]igg?"
)
COMMAND = rf"\\(?:(?P<symbol>{'|'.join(SYMBOLS)})|{WRAPPERS}|displaystyle|(?:begin|end)\{{\w+\*?\}})(?![a-zA-Z])"
HAS_LATEX = re.compile(COMMAND)
# Pandoc's rule, by which `$5 and $6` is no formula.
INLINE_MATH = re.compile(r"(?<![\\\w$])\$(?![\s$])(?:\\.|[^$\\\n]){1,300}(?<![\s(/|A-Z-])\$(?![\w('])")
# Full-width digits and signs, and a no-break space that groups no digits. Each stands for one ordinary character.
STAND_IN = re.compile(r"[\uff04\uff05\uff08\uff09\uff0d-\uff19]|(?<=\d)\uff0c(?=\d{3})|(?<!\d)\u00a0|\u00a0(?!\d)")
MAY_HAVE_MARKUP = re.compile(rf"[*_`~\\{{\[<&^{SUPERSCRIPT}\u00bc-\u00be\u00ad\u200b-\u200f\u2060]|\S\$|://|/[248] ?%")
MARKUP = re.compile(
    rf"""(?=[^a-gi-zA-Z0-9.,]|(?<=\d)x)(?:
    (?P<power>(?<=\d)\ ?(?:[x*\u00d7]|\\times|\\cdot)\ ?10(?:\^[({{]?-?\d\d?[)}}]?|\u207b?[{SUPERSCRIPT}]{{1,2}}))
    |(?P<fraction>(?<=\d)(?:\ ?[\u00bc-\u00be]|\ [1357]/[248](?=\ ?%)))
    |(?P<kept_star>(?<![^\s])\*(?=\s)|(?<=[\d)%])\*\*?(?=[\d(]|\$\d))
    |(?P<entity>&(?:[a-z]{{2,8}}|\#\d{{2,5}}|\#x[0-9a-f]{{2,4}});)
    |(?P<space><br\ ?/?>|\\[;:\ ]|\\\\)
    |(?P<thin_space>\\,)
    |(?P<dollar>\$\$?)
    |\{{(?P<separator>[,.])\}}
    |{COMMAND}
    |(?P<brace>\}}\{{|[{{}}]|&(?=\ ?(?:=|\\approx)))
    |\\(?P<escaped>[-$%&#*_.+~|])
    |\\[!()\[\]]
    |~~[^~\n]{{1,200}}~~
    |<sup>[^<\n]{{0,20}}</sup>|</?(?:b|i|u|em|strong|span|mark)>
    |\[\^\w{{1,20}}\]|(?<=[\w%.,)*\]])\[\d\d?\]|\^\d\d?\^|[{SUPERSCRIPT}]+(?:,[{SUPERSCRIPT}]+)*
    |\[(?=[^\[\]\n]{{1,200}}\]\([^\s)]{{1,500}}\))|\]\([^\s)]{{1,500}}\)|\bhttps?://\S+
    |[*`\u00ad\u200b-\u200f\u2060]+|(?<!\w)_+|(?<!_)_+(?!\w)
    )""",
    re.VERBOSE,
)


class Rendered:
    """A text without its markup, with the way between offsets in the two."""

    def __init__(self, written: str) -> None:
        self.text = written = written if written.isascii() else STAND_IN.sub(_ordinary, written)
        # Where each replacement starts and ends in the rendered text, and where it ends in the written one.
        self._starts: list[int] = []
        self._ends: list[int] = []
        self._written_ends: list[int] = []
        if MAY_HAVE_MARKUP.search(written):
            self._render(written)

    def written_span(self, start: int, end: int) -> tuple[int, int]:
        """Where a span of the rendered text is in the written one, without the markup at either edge."""
        first, last = bisect_right(self._ends, start) - 1, bisect_left(self._starts, end) - 1
        return (
            start if first < 0 else start - self._ends[first] + self._written_ends[first],
            end if last < 0 else max(end - self._ends[last], 0) + self._written_ends[last],
        )

    def _render(self, written: str) -> None:
        delimiters = {at for math in INLINE_MATH.finditer(written) for at in (math.start(), math.end() - 1)}
        has_latex = bool(HAS_LATEX.search(written))
        pieces, done, length = [], 0, 0
        for mark in MARKUP.finditer(written):
            shown = "" if mark.start() in delimiters else _shown(mark, has_latex)
            if shown == mark[0]:
                continue
            pieces += [written[done : mark.start()], shown]
            self._starts.append(length := length + mark.start() - done)
            self._ends.append(length := length + len(shown))
            self._written_ends.append(done := mark.end())
        self.text = "".join([*pieces, written[done:]])


def _ordinary(character: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", character[0])


def _shown(mark: re.Match[str], has_latex: bool) -> str:
    written = mark[0]
    match mark.lastgroup:
        case "power":
            exponent = unicodedata.normalize("NFKC", written).partition("10")[2]
            return "e" + exponent.strip("^(){}").replace("\u2212", "-")
        case "fraction":
            numerator, denominator = map(int, re.findall(r"\d", unicodedata.normalize("NFKC", written)))
            return str(numerator / denominator).removeprefix("0")
        case "entity":
            return html.unescape(written)
        case "space":
            return " "
        case "thin_space":
            return "\u202f"
        case "symbol":
            return SYMBOLS[mark["symbol"]]
        case "separator" | "escaped" as group:
            return mark[group]
        case "brace" if has_latex:
            return " / " if written == "}{" else ""
        case "brace" | "kept_star":
            return written
        case "dollar":
            return "$" if written == "$" else ""
    return ""
