"""Errors, logging, atomic files, threads, settings and JIT decorators, shared by every layer."""
