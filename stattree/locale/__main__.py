"""List what the catalogues lack: `python -m stattree.locale [--update LANGUAGE]`."""

import argparse

from stattree.locale.catalogues import faults, update
from stattree.messages import languages

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m stattree.locale", description=__doc__)
    parser.add_argument("--update", metavar="LANGUAGE", help="add the new messages to its file")
    if language := parser.parse_args().update:
        update(language)
    found = [f"{language}: {fault}" for language in languages()[1:] for fault in faults(language)]
    print("\n".join(found) or "Every message is translated.")
    raise SystemExit(bool(found))
