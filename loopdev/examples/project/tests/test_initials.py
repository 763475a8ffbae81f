from textkit.words import initials


def test_initials_are_upper_case():
    assert initials("ada lovelace") == "AL"


def test_extra_spaces_are_ignored():
    assert initials("  Grace  Brewster Hopper ") == "GBH"


def test_no_name_has_no_initials():
    assert initials("") == ""
