"""SnowNLP and VADER, which need no training. They run in baobian's environment."""

from collections.abc import Callable


def is_chinese(texts: list[str]) -> bool:
    """Return whether most of the first 100 `texts` contain a Chinese character."""
    return sum(any("一" <= character <= "鿿" for character in text) for text in texts[:100]) > 50


def create_pretrained_predictor(is_chinese: bool, has_neutral: bool) -> Callable[[list[str]], list[str]]:
    """Return a function from texts to labels that uses SnowNLP for Chinese and VADER otherwise."""
    if is_chinese:
        from snownlp import SnowNLP

        compute_score, neutral_margin = (lambda text: SnowNLP(text).sentiments - 0.5), 0.1
    else:
        from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

        analyzer = SentimentIntensityAnalyzer()
        compute_score, neutral_margin = (lambda text: analyzer.polarity_scores(text)["compound"]), 0.05
    return lambda texts: [
        "neutral" if has_neutral and abs(score) < neutral_margin else "positive" if score >= 0 else "negative"
        for score in map(compute_score, texts)
    ]
