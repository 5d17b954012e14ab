"""The phrases that delimit clauses, combined with the terms that assign topics to them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from baobian.text.phrase_matcher import PhraseMatcher
from baobian.text.tokens import tokenize_texts
from baobian.utils.array_types import Int64Array

MAX_TOPICS = 63  # A set of topics is a bit mask in one int64.

# Roles of a phrase. CONTENT can express an opinion, and FUNCTION_WORD cannot. QUANTIFIER ends a list, as 都
# does in "质量，物流都很好". The others are boundaries, weakest first. Cached kernels inline these values.
CONTENT, FUNCTION_WORD, QUANTIFIER, CONJUNCTION, COMMA_CONJUNCTION, COMMA, CONTRAST, SENTENCE_END = range(8)
# Columns of `Lexicon.attributes`.
ROLE, TOPIC_MASK, HINT_MASK = range(3)

_PHRASES_BY_ROLE = {  # An underscore encodes a space.
    # These contain a conjunction as a substring, but are not boundaries.
    CONTENT: """不但 但愿 不过如此 不过关 不过瘾 不过分 不过敏 不过来 再好不过 说不过去 冷却 没有缺点 没缺点
        没什么缺点 没啥缺点 无缺点 就是说 要就是 也就是 这就是 那就是 真的就是 简直就是 完全就是 根本就是 要的就是
        nothing_but anything_but all_but help_but not_yet as_yet have_yet has_yet a_while as_though""",
    FUNCTION_WORD: """the a an this that these those their its our my your his her it they we i you of for to in at on
        as about with or is are was were it's also here there overall frankly honestly especially
        particularly mr. mrs. ms. dr. st. ave. vs. e.g. i.e. a.m. p.m. oz. lb. approx.
        的 了 地 得 是 也 这 那 个 这款 这家 他家 我 我们 你们 他们 家 里 啊 呢 吧 嘛 呀 哦 说 问 让 叫 给
        把 被 对 在 就 方面 至于 关于 来说 的话 感觉 觉得 总体 整体 说实话 说真的 尤其 特别是 和 与 及 以及 或 跟""",
    QUANTIFIER: "all both 都 均",
    # Excludes "or" and 和, because a negation scopes over them: "没有噪音和异味".
    CONJUNCTION: "and & plus as_well_as 还有 、",
    COMMA_CONJUNCTION: ",_and",
    COMMA: ", ( ) -- — ~ 而且 并且",
    CONTRAST: """but yet although though even_though whereas while except despite in_spite_of however unfortunately
        ,_and_yet apart_from aside_from other_than 但 但是 可是 不过 只不过 然而 却 虽然 虽说 尽管 可惜 只是
        就是 唯一 唯独 美中不足 美中不足的是 缺点 不足之处 优点 除了""",
    SENTENCE_END: r". ! ? ; 。 … | \ \n \r 【",  # Scraped text often contains escaped line breaks.
}


class TermAttributes(NamedTuple):
    """The attributes of a term. A term with default attributes only masks the shorter terms inside it.

    Attributes:
        topic_mask: Bit mask of the topics that the term names.
        hint_mask: Bit mask of the topics that it implies in a clause that names none.
        is_opinion: Whether the term itself expresses an opinion, as "overpriced" does.
    """

    topic_mask: int = 0
    hint_mask: int = 0
    is_opinion: bool = False

    @property
    def role(self) -> int:
        """`FUNCTION_WORD` if the term only identifies a topic, or else `CONTENT`."""
        return FUNCTION_WORD if (self.topic_mask or self.hint_mask) and not self.is_opinion else CONTENT


class Lexicon(NamedTuple):
    """The built-in phrases and a set of topic terms.

    Attributes:
        matcher: Matches both kinds of phrase.
        attributes: `ROLE`, `TOPIC_MASK` and `HINT_MASK` by phrase index. The last row is for unmatched tokens.
    """

    matcher: PhraseMatcher
    attributes: Int64Array

    @staticmethod
    def from_terms(terms: Mapping[str, TermAttributes]) -> Lexicon:
        """Return a lexicon with `terms`, which override built-in phrases that have the same tokens."""
        builtin_rows = {
            phrase.replace("_", " "): (role, 0, 0)
            for role, phrases in _PHRASES_BY_ROLE.items()
            for phrase in phrases.split()
        }
        term_rows = [(term.role, term.topic_mask, term.hint_mask) for term in terms.values()]
        attributes = np.array([*builtin_rows.values(), *term_rows, (CONTENT, 0, 0)], np.int64)
        return Lexicon(PhraseMatcher.from_tokens(tokenize_texts([*builtin_rows, *terms])), attributes)
