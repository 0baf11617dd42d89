"""The entry point of `copydesk` and `python -m workflows`."""

import sys

from workflows.installation import shadowed


def main() -> None:
    if problems := shadowed():  # The command line itself could not be imported then.
        sys.exit("Error: " + "\n".join(problems))

    from workflows import cli

    cli.main()


if __name__ == "__main__":
    main()
