from .peers import best_time


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size or unit == "µs":
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"


def against(work, peer, peer_time, run):
    """A row that sets a peer's time beside ours. `run` takes `n_jobs`."""
    times = {"One thread": best_time(lambda: run(1)), "All threads": best_time(lambda: run(None))}
    ours = {name: f"{duration(taken)} ({peer_time / taken:.1f}x)" for name, taken in times.items()}
    return {"Work": work, "Peer": peer, "Peer's time": duration(peer_time), **ours}


def print_table(suite):
    """As Markdown, a row as soon as it is measured."""
    print(f"\n### {suite.__doc__}\n")
    for number, row in enumerate(suite()):
        if not number:
            print("| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
        print("| " + " | ".join(row.values()) + " |", flush=True)
