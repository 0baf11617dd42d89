import sys

from workflows.installation import shadowed


def main() -> None:
    if problems := shadowed():  # the command line itself could not be imported
        sys.exit("Error: " + "\n".join(problems))

    from workflows import cli

    cli.main()


if __name__ == "__main__":
    main()
