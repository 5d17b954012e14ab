"""Reviews of a kettle, with known complaints."""

import random

import numpy as np

from baobian.insight.themes.assignment import assign_themes

PRAISE = ["It boils quickly.", "Beautiful design.", "Very easy to clean.", "Great price.", "Love it!"]
COMPLAINTS = {
    "leak": ["It leaks badly.", "It started leaking.", "Water leaks everywhere.", "It leaked on day one."],
    "noise": ["It is far too noisy.", "The noise is awful.", "It is too loud.", "It makes a horrible noise."],
    "rust": ["It rusted in a week.", "It is already rusty.", "There is nasty rust.", "It rusts badly."],
}
VERDICTS = ["Terrible.", "Very disappointed.", "Awful, do not buy.", "Worst purchase ever."]


def make_kettle_reviews(complaint_names=tuple(COMPLAINTS), seed=0):
    """Return shuffled reviews and the rows of each complaint, of which there are 16."""
    generator = random.Random(seed)
    reviews = [(" ".join(generator.sample(PRAISE, 2)), None) for _ in range(60)]
    reviews += [(verdict, None) for verdict in VERDICTS * 5]
    reviews += [
        (f"{wording} {verdict}", name)
        for name in complaint_names
        for wording in COMPLAINTS[name]
        for verdict in VERDICTS
    ]
    generator.shuffle(reviews)
    rows = {name: {row for row, review in enumerate(reviews) if review[1] == name} for name in complaint_names}
    return [text for text, _ in reviews], rows


def get_theme_rows(reviews, theme_set, sentiment="negative"):
    """Return the rows of each theme of one sentiment, by name."""
    matches = assign_themes(reviews, theme_set)
    return {
        theme.name: set(matches.rows[np.equal(matches.theme_indices, index)].tolist())
        for index, theme in enumerate(theme_set.themes)
        if theme.sentiment == sentiment
    }
