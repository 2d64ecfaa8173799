"""The two ways in which an evaluation stops without a result."""


class BadInput(Exception):
    """A flag or a file is wrong."""


class Broken(Exception):
    """The replay itself went wrong. It must never be scored, or a dead connection would pass for a defence."""
