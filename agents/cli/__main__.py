"""The entry point. It installs a silent SIGINT handler before any slow import."""

import os
import signal


def start() -> None:
    signal.signal(signal.SIGINT, lambda *_: os._exit(128 + signal.SIGINT))
    from agents.cli.main import main

    main()


if __name__ == "__main__":
    start()
