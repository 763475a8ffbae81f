from textkit.words import reverse_words


def test_words_are_reversed():
    assert reverse_words("one two three") == "three two one"


def test_extra_spaces_are_dropped():
    assert reverse_words("  hello   world ") == "world hello"


def test_empty_text():
    assert reverse_words("") == ""
