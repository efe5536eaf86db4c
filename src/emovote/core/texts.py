"""Which texts count as equal, and which say nothing."""

import unicodedata

import regex

_NOT_WORDS = regex.compile(r"[^\p{L}\p{M}\p{N}]|\p{Variation_Selector}")
_BLANKS = regex.compile(r"\s|\p{Variation_Selector}")

# Each alternative is anchored and bounded, so that the time stays linear.
_NOT_WRITING = regex.compile(
    r"""(?:https?://|ftp://|www\.)[!-~]++                            # a link
    | (?<![a-z0-9./])[a-z0-9-]{1,63}+\.[a-z]{2,3}/[!-~]++           # one without its scheme
    | (?<![a-z0-9_.+-])[a-z0-9_.+-]{1,64}+@[a-z0-9-]++(?:\.[a-z0-9-]++)++   # an address
    | (?:\brt\s)?@<?[a-z0-9_]++>?                                    # a mention
    | [\[(<](?:url|link|image|photo|video|user|blank|empty|deleted|removed)[\])>]
    | <(style|script)\b.{0,5000}?</\1> | <!--.{0,500}?--> | &\#?\w{2,8};   # markup
    | <[/!?]?[a-z][\w:-]*+(?:\s[^<>]{0,500}?=[^<>]{0,2000}+|\shtml|\s*+/?)>
    | \{\{[^{}]{0,80}+\}\} | \$?\{\w*+\} | \#\#\w++\#\#               # a template's slot
    | (?<![a-z0-9]) (?!(?<=</?|(?<!\d):)3)                          # not the 3 of <3, but
      (?:[a-z]{0,2}+\d++){1,32}+[a-z]{0,2}+(?![a-z])  # a number, or a code
    """,
    regex.VERBOSE | regex.IGNORECASE | regex.DOTALL,
)
_MAY_NOT_BE_WRITING = regex.compile(r"[\d/@\[(<&{#]|[wW]\.")  # each of those has one of these
_EMOTICON = regex.compile(
    r"""[\p{Extended_Pictographic}\p{So}--[©®™°\ufffd]]
    | [:;=]['\-^]?[()\[\]/\\|*@$><3] | [()]-?[:;] | </?3 | [\^>;*@-][_.][\^<;*@-] | \^\^""",
    regex.VERBOSE | regex.VERSION1,
)
# Most texts start so, and need no closer look.
_PLAINLY_WORDS = regex.compile(r"(?!lorem)(?:[\p{L}\p{M}',]++ ){3}", regex.IGNORECASE)
_LETTER = regex.compile(r"\p{L}")
_PLACEHOLDER = regex.compile(
    r"na|nan|nil|none|null|undefined|unknown|tb[acd]|todo|deleted|removed"
    r"|redacted|url|link|name|ref|value|div|notapplicable|notavailable|nocomments?|loremipsum.*"
)


def normalise(text: str) -> str:
    """Letters, marks and digits without case; or the symbols, if the text has nothing else."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return str(_NOT_WORDS.sub("", folded) or _BLANKS.sub("", folded))


def writing(text: str) -> str:
    """Without links, addresses, markup and numbers."""
    return str(_NOT_WRITING.sub(" ", text)) if _MAY_NOT_BE_WRITING.search(text) else text


def says_nothing(text: str) -> bool:
    """Whether it has no words, emoji or emoticons: only digits, links, markup or a placeholder."""
    if _PLAINLY_WORDS.match(text):
        return False
    rest = writing(text)
    if _EMOTICON.search(rest):
        return False
    return not _LETTER.search(rest) or bool(_PLACEHOLDER.fullmatch(normalise(rest)))
