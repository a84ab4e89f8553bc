"""Words as a reader takes them: the same in any letter case, spacing and typography, and under any markup."""

import html
import re
from unicodedata import normalize

ALIKE = {"'": "\u2018\u2019\u02bc", '"': "\u201c\u201d", "-": "\u2010\u2011\u2012\u2013\u2014\u2212", "x": "\u00d7"}
INVISIBLE = "\u00ad\u200b\u200c\u200d\u2060\ufeff"
LIGATURES = "\ufb00\ufb01\ufb02\ufb03\ufb04\ufb05\ufb06\u2026"
PLAIN = (
    {each: plain for plain, others in ALIKE.items() for each in others}
    | dict.fromkeys(INVISIBLE, "")
    | dict.fromkeys("\u00a0\u2007\u2009\u202f", " ")
    | {each: normalize("NFKC", each) for each in LIGATURES}
)
TYPOGRAPHY = re.compile(f"[{''.join(PLAIN)}]")

JSON_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\n|\\t(?!ext|imes)")
ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")
ENTITY = re.compile(r"&(?:\w{2,8}|#\d{2,6}|#x[0-9a-fA-F]{2,5});")
TAG = re.compile(r"</?(?:[biu]|em|strong|span|mark|code|su[bp])(?: [^<>\n]{0,200})?>|(<br ?/?>)")
LINK = re.compile(r"\[([^\[\]\n]{1,300})\]\([^()\s]{1,500}\)|\\(?:text\w*|mathrm|mathbf|boxed)\{([^{}\n]{0,300})\}")
EMPHASIS = re.compile(r"(?s)(?<![\d\\])(\*{1,3}|`{1,2}|(?<!\w)_{1,3})(?![\s*_`])(.{1,500}?)(?<![\s\\])\1")
QUOTATION = re.compile(r"(?m)^[ \t]*(?:> ?)+")
BROKEN_WORD = re.compile(r"(?<=[^\W\d])-\n([^\W\d]+) ?")


def plain_characters(text: str) -> str:
    """The text with straight quotes, plain hyphens and spaces, no ligatures and nothing invisible."""
    return text if text.isascii() else TYPOGRAPHY.sub(lambda found: PLAIN[found[0]], normalize("NFC", text))


def folded(text: str) -> str:
    """The text in one letter case, spacing and typography, for comparing."""
    return " ".join(plain_characters(text).casefold().split())


def pattern_for(text: str) -> str:
    """A regular expression that finds the text in any spacing and typography. Use it with re.IGNORECASE."""

    def either(character: str) -> str:
        return f"[{re.escape(character)}{ALIKE[character]}]" if character in ALIKE else re.escape(character)

    # A line may be broken after a hyphen.
    words = (
        r"\n?".join("".join(map(either, each)) for each in re.split(r"(?<=\w-)(?=\w)", word))
        for word in plain_characters(text).split()
    )
    return r"\s+".join(words)


def without_markup(text: str) -> str:
    """What a reader sees of Markdown, or of a JSON string. Every line keeps its number.

    This is for finding words. `figures.markup.Rendered` is for reading figures, and so drops addresses and footnote
    marks and rewrites powers and fractions, any of which a phrase may hold.
    """
    text = JSON_ESCAPE.sub(_unescaped, text)
    text = ENTITY.sub(lambda found: html.unescape(found[0]).replace("\n", " "), text)
    text = TAG.sub(lambda found: " " if found[1] else "", QUOTATION.sub("", text))
    text = LINK.sub(lambda found: found[1] or found[2], text)
    # Twice, for emphasis inside emphasis.
    text = EMPHASIS.sub(r"\2", EMPHASIS.sub(r"\2", text))
    return BROKEN_WORD.sub("\\1\n", plain_characters(ESCAPE.sub(r"\1", text).replace("{,}", ",")))


def _unescaped(found: re.Match[str]) -> str:
    units = bytes.fromhex(found[0].replace("\\u", "")) if found[0][1] == "u" else b"\0 "
    return units.decode("utf-16-be", errors="replace").replace("\n", " ")
