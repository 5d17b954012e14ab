"""Synthetic reviews whose words determine their labels."""

import random

OPINIONS = {
    "negative": ["太差", "漏水", "噪音大", "退货", "awful", "broken", "refund"],
    "neutral": ["一般", "凑合", "还行", "普通", "average", "okay", "middling"],
    "positive": ["很好", "满意", "推荐", "喜欢", "great", "love", "excellent"],
}
FILLERS = ["空调", "物流", "客服", "包装", "师傅", "这次", "the", "item", "was", "shop", "，", "。"]


def make_reviews(count, seed=0, noise=0.0, classes=tuple(OPINIONS), weights=None):
    """Return `count` texts and their labels. A fraction `noise` of the labels is resampled at random."""
    generator = random.Random(seed)
    texts, labels = [], []
    for label in generator.choices(classes, weights, k=count):
        words = generator.choices(OPINIONS[label], k=2) + generator.choices(FILLERS, k=generator.randint(1, 6))
        generator.shuffle(words)
        texts.append(" ".join(words))
        labels.append(generator.choices(classes, weights)[0] if generator.random() < noise else label)
    return texts, labels
