"""The libraries that baobian is compared with.

fastText and gensim run in this directory's own environment, so these modules support its Python version, do not
import baobian, and import each peer inside a function.
"""
