"""A screen for each language that is asked for."""

from functools import lru_cache

from paraph.pad.errors import CannotDisplay
from paraph.pad.languages import Languages
from paraph.pad.prompt import Prompt
from paraph.pad.screen.frames import Screen

_LANGUAGES_KEPT = 4


class Screens:
    def __init__(self, languages: Languages) -> None:
        self._languages = languages
        self.get = lru_cache(_LANGUAGES_KEPT)(self._new)

    def check_labels(self, size: tuple[int, int]) -> None:
        for tag in self._languages.customised():
            self.get(size, tag).check_labels()

    def for_prompt(self, size: tuple[int, int], prompt: Prompt) -> Screen:
        try:
            return self.get(size, prompt.language)
        except CannotDisplay:  # a font for that language's labels is missing
            if prompt.allow_undisplayed:
                return self.get(size, "")
            raise

    def _new(self, size: tuple[int, int], tag: str) -> Screen:
        return Screen(size, self._languages.labels(tag), tag or self._languages.default)
