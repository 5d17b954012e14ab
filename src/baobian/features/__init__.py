"""Feature extraction: hashed n-grams, TF-IDF, doc2vec and encoded sequences."""
