"""Show or empty the cache of compiled code."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["info", "clear"], nargs="?", default="info")


def run(arguments: argparse.Namespace) -> int:
    from cupola import cache

    info = cache.info()
    if info.folder is None:
        print("The cache is off. Set CUPOLA_CACHE to a folder to turn it on.")
    elif arguments.action == "clear":
        count = cache.clear()
        print(f"Removed {count} {'entry' if count == 1 else 'entries'} from {info.folder}")
    else:
        print(f"Folder:  {info.folder}")
        print(f"Entries: {info.entries}")
        print(f"Size:    {info.bytes / 2**20:.1f} of {info.limit / 2**20:.1f} MiB")
        if info.problem:
            print(f"Nothing can be stored: {info.problem}")
    return 0
