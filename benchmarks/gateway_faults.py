"""Lost replies and SIGKILL at each step of a write to the gateway. The argument is the number of trials."""

import sys
import tempfile
from pathlib import Path

from tests.gateway.trials import running_drill


def main(trials: int) -> int:
    with tempfile.TemporaryDirectory() as folder, running_drill(Path(folder)) as drill:
        for number in range(trials):
            drill.trial(number)
        findings = drill.findings()
        print(f"{trials} trials, {len(drill.wire.keys)} writes sent")
        for name, figure in (*drill.struck.items(), *findings.items()):
            print(f"{figure:5}  {name}")
        return int(any(findings.values()) or drill.struck.total() != trials)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 200))
