"""The translations, one gettext catalogue a language. `python -m stattree.locale` checks them."""
