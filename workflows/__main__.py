"""The entry point of `copydesk` and `python -m workflows`."""

import atexit
import gc
import sys

from workflows.installation import shadowed

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main() -> None:
    if problems := shadowed():  # The command line itself could not be imported then.
        sys.exit("Error: " + "\n".join(problems))

    # Importing torch, Ray and MLflow makes a million objects, and the collector would walk them again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)

    from workflows import cli

    cli.main()


if __name__ == "__main__":
    main()
