"""Discovery of complaint and praise themes in reviews, without labels or a list of topics."""
